"""The dense n-gram encoder: rotate and XOR."""

import numpy as np

from ..backend.bits import Bits, Words, pack
from ..text.ngrams import Symbols
from .ngram import NgramConfig, NgramEncoder


class DenseEncoder(NgramEncoder):
    """Binds an n-gram as the XOR of its item vectors, with symbol `k` rotated by `k` bits.

    Symbol 0 is the oldest. `items` has one vector of `dim` booleans for each symbol.
    """

    def __init__(self, config: NgramConfig, items: Bits) -> None:
        super().__init__(config)
        self._rotated_items = [pack(np.roll(items, k, axis=1)) for k in range(config.ngram)]

    def bind(self, terms: Symbols) -> Words:
        vectors = self._rotated_items[0][terms[:, 0]]
        for k in range(1, self.config.ngram):
            vectors ^= self._rotated_items[k][terms[:, k]]
        return vectors
