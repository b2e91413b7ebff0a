"""The sparse n-gram encoder: rotation by signatures, and a bitwise majority."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.array_types import Ints
from ...core.spans import compute_offsets, concatenate_ranges
from ..backend.bits import CACHE_WORDS, Bits, Words, find_set_bits, pack
from ..stream import Terms
from ..text.ngrams import Symbols
from .ngram import NgramConfig, NgramEncoder

_MAX_INDEXED_DENSITY = 0.004  # of an n-gram vector, for counting its ones by index
_BATCH_ONES = 1 << 24  # n-gram bits that one batch is expected to hold
_BLOCK_COUNTS = 1 << 19  # counters summed by one NumPy call


class SparseEncoder(NgramEncoder):
    """Binds an n-gram as the bitwise majority of its symbols' rotated item vectors.

    In an n-gram, symbol `k` (0 is the oldest) has its item vector rotated by `k` plus the XOR of
    the other symbols' signatures. Rotating by `s` moves bit `i` to bit `(i + s) % dim`. The
    n-gram's vector has a 1 where strictly more than half of the rotated vectors do.

    At a low density the ones are counted by index, which is faster than adding whole vectors.
    """

    def __init__(self, config: NgramConfig, items: Bits, signatures: Ints) -> None:
        super().__init__(config)
        self.items = items
        self.signatures = signatures
        self._counts_by_index = config.term_density <= _MAX_INDEXED_DENSITY

    @cached_property
    def _windows(self) -> np.ndarray:
        """`[symbol, b % 8, b // 8]` is the packed item vector read cyclically from bit `b`."""
        dim, octets = self.config.dim, self.mask.nbytes
        cyclic = np.tile(self.items, 16 * octets // dim + 2)
        phases = [pack(cyclic[:, phase : phase + 16 * octets]) for phase in range(8)]
        return sliding_window_view(np.stack(phases, axis=1).view(np.uint8), octets, axis=2)

    def bind(self, terms: Symbols) -> Words:
        n = self.config.ngram
        signatures = self.signatures[terms]
        other_signatures = np.bitwise_xor.reduce(signatures, axis=1, keepdims=True) ^ signatures
        first_bit = -(other_signatures + np.arange(n)) % self.config.dim
        majority = n // 2 + 1
        at_least: dict[int, Words] = {}  # the bits set in at least that many vectors so far
        for k in range(n):
            vector = self._windows[terms[:, k], first_bit[:, k] % 8, first_bit[:, k] // 8]
            vector = vector.view("<u8")
            # Counts too low to reach `majority` with the vectors that remain are not updated.
            for count in range(min(k + 1, majority), max(0, majority - (n - k)), -1):
                qualifying = vector if count == 1 else vector & at_least[count - 1]
                if count in at_least:
                    at_least[count] |= qualifying
                else:
                    at_least[count] = qualifying
        at_least[majority][:, -1] &= self.mask[-1]
        return at_least[majority]

    def sum_terms(self, terms: Terms) -> Ints:
        if not self._counts_by_index:
            return super().sum_terms(terms)
        frequencies = np.bincount(terms.ids, minlength=len(terms.distinct))
        counts = np.zeros(self.config.dim, np.int64)
        for rows, positions in self._iterate_set_bits(terms.distinct):
            np.add.at(counts, positions, frequencies[rows])
        return counts

    def _get_batch_symbol_limit(self) -> float:
        if not self._counts_by_index:
            return super()._get_batch_symbol_limit()
        return _BATCH_ONES / max(1.0, self.config.term_density * self.config.dim)

    def _iterate_set_bits(self, terms: Symbols) -> Iterator[tuple[Ints, Ints]]:
        """Yield the row and bit index of every 1 in the vectors of `terms`, in blocks."""
        step = max(1, CACHE_WORDS // self.word_count)
        for start in range(0, max(1, len(terms)), step):
            rows, positions = find_set_bits(self.bind(terms[start : start + step]))
            yield rows + start, positions

    def _sum_per_sample(self, terms: Terms) -> Iterator[np.ndarray]:
        if not self._counts_by_index:
            return super()._sum_per_sample(terms)
        return self._sum_per_sample_by_index(terms)

    def _sum_per_sample_by_index(self, terms: Terms) -> Iterator[np.ndarray]:
        dim = self.config.dim
        blocks = self._iterate_set_bits(terms.distinct)
        rows, positions = map(np.concatenate, zip(*blocks, strict=True))
        sizes = np.bincount(rows, minlength=len(terms.distinct))
        term_starts = compute_offsets(sizes)
        step = max(1, _BLOCK_COUNTS // dim)
        for start in range(0, len(terms.flags), step):
            offsets = terms.offsets[start : start + step + 1]
            ids = terms.ids[offsets[0] : offsets[-1]]
            sample_count = len(offsets) - 1
            # Concatenate the bit indices of all occurrences, then offset each by its sample's row.
            occurrence_sizes = sizes.take(ids)
            edges = np.concatenate([[0], np.cumsum(occurrence_sizes)])
            cells = positions.take(concatenate_ranges(term_starts.take(ids), occurrence_sizes))
            cells += np.repeat(np.arange(sample_count) * dim, np.diff(edges[offsets - offsets[0]]))
            counts = np.zeros(sample_count * dim, np.min_scalar_type(np.diff(offsets).max()))
            np.add.at(counts, cells, counts.dtype.type(1))
            yield counts.reshape(sample_count, dim)
