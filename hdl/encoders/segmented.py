"""The front end of the segmented n-gram encoder."""

import numpy as np

from ...golden.engines.segmented import SegmentedModel
from ..ngram.segment_adder import SegmentAdder
from .base import Blocks
from .ngram import NgramFrontEnd


class SegmentedFrontEnd(NgramFrontEnd[SegmentedModel]):
    """Binds an n-gram by adding positions, which the item ROM stores as bit planes."""

    def create_binding_blocks(self) -> Blocks:
        config = self.model.config
        adder = SegmentAdder(
            ngram=config.ngram,
            segment_count=config.slice_width // config.segment_bits,
            segment_bits=config.segment_bits,
        )
        planes = self.model.items[:, None] >> np.arange(adder.plane_count)[:, None] & 1 == 1
        memory = self.create_item_memory(planes, overlap=config.ngram - 1)
        return {"item_memory": memory, "binder": adder}
