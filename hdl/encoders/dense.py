"""The front end of the dense n-gram encoder."""

from ...golden.engines.dense import DenseModel
from ..ngram.xor_binder import XorBinder
from .base import Blocks
from .ngram import NgramFrontEnd


class DenseFrontEnd(NgramFrontEnd[DenseModel]):
    """Binds an n-gram by rotating its item vectors and combining them with XOR."""

    def create_binding_blocks(self) -> Blocks:
        config = self.model.config
        memory = self.create_item_memory(self.model.items[:, None], overlap=config.ngram - 1)
        binder = XorBinder(
            ngram=config.ngram, width=config.slice_width, density=config.term_density
        )
        return {"item_memory": memory, "binder": binder}
