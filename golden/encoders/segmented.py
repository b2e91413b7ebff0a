"""The segmented n-gram encoder: a sparse block code, bound by adding positions."""

import numpy as np
from numpy.typing import NDArray

from ..backend.bits import Bits, Words, pack
from ..text.ngrams import Symbols
from .ngram import NgramConfig, NgramEncoder

Positions = NDArray[np.uint8]
"""The position of the single 1 in each segment. The last axis is the segment."""


def encode_one_hot(positions: Positions, segment_bits: int) -> Bits:
    """Return each row of `positions` as a vector, with one row of bits for each position."""
    vector_count, segment_count = positions.shape
    one_hot = positions[:, None] == np.arange(segment_bits, dtype=np.uint8)[:, None]
    return one_hot.reshape(vector_count, segment_bits * segment_count)


class SegmentedEncoder(NgramEncoder):
    """Binds an n-gram by adding its symbols' positions in each segment, modulo `segment_bits`.

    Symbol `k` (0 is the oldest) is first rotated by `k` whole segments.
    """

    def __init__(self, config: NgramConfig, items: Positions, segment_bits: int) -> None:
        super().__init__(config)
        self._segment_bits = segment_bits
        self._rotated_items = [np.roll(items, k, axis=1) for k in range(config.ngram)]

    def bind(self, terms: Symbols) -> Words:
        positions = self._rotated_items[0][terms[:, 0]]
        for k in range(1, self.config.ngram):
            positions += self._rotated_items[k][terms[:, k]]
            # For a sum that is already in range, the subtraction underflows to a larger byte.
            np.minimum(positions, positions - np.uint8(self._segment_bits), out=positions)
        return pack(encode_one_hot(positions, self._segment_bits))
