"""The top level of the `segmented` engine."""

from ...golden.engines.segmented import SegmentedModel
from ..encoders.segmented import SegmentedFrontEnd
from ..ngram.match_array import AndArray
from ..ngram.segment_picker import SegmentPicker
from .backend import BackendTop


class SegmentedTop(BackendTop):
    """Classify texts by n-gram hypervectors that have one 1 in each segment.

    Symbols come in on `s_axis`, where TLAST ends a sample. Each sample gives one packet on
    `m_axis`, whose last beat holds the class, its score and flags. Registers are on `s_axil`.
    """

    match_array_class = AndArray

    def __init__(self, model: SegmentedModel) -> None:
        self._segment_bits = model.config.segment_bits
        super().__init__(model, SegmentedFrontEnd(model))

    def create_thinner(self) -> SegmentPicker:
        return SegmentPicker(
            segment_count=self.config.slice_width // self._segment_bits,
            segment_bits=self._segment_bits,
            count_bits=self.config.counter_bits,
        )
