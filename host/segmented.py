"""The driver of the segmented accelerator."""

from typing import Any

from .ngram import NgramDriver


class SegmentedDriver(NgramDriver):
    """An n-gram driver whose item ROMs hold one position for each segment."""

    @classmethod
    def count_item_word_bits(cls, model: Any) -> int:
        config = model.config
        segment_count = config.slice_width // config.segment_bits + config.ngram - 1
        return (config.segment_bits - 1).bit_length() * segment_count
