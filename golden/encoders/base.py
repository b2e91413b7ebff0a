"""The interface between an encoder and a back end, and the summation of term vectors."""

import abc
from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from ...core.array_types import Ints
from ..answers import Answers, Flag
from ..backend.bits import CACHE_WORDS, Words, pack, sum_columns
from ..backend.config import BackendConfig
from ..stream import Terms

_MAX_TABLE_WORDS = 1 << 23  # for the vectors of one batch's distinct terms
_BLOCK_WORDS = 8 * CACHE_WORDS
_BATCH_SYMBOLS = 1 << 20
_SAMPLE_OVERHEAD_SYMBOLS = 32  # charged to each sample of a batch for its row of counts
_MAX_YIELDED_COUNTS = 1 << 22  # in one `Bundles`

_ConfigT = TypeVar("_ConfigT", bound=BackendConfig, covariant=True)


class Bundles(NamedTuple):
    """The bundled terms of some samples, with one row for each sample.

    Attributes:
        counts: For each bit of the vector, the number of the sample's terms that set it.
        sizes: The number of terms in the sample.
        flags: The input flags of the sample.
    """

    counts: np.ndarray
    sizes: Ints
    flags: Ints


class Encoder(abc.ABC, Generic[_ConfigT]):
    """Converts a sample to counts, by summing the vectors of its terms.

    A subclass defines how a sample is split into terms, and how a term is bound into a vector.

    Attributes:
        zero_score_flags: If a sample has any of these flags, every class scores 0.
        mask: The packed vector of `dim` ones.
        word_count: The number of 64-bit words in a packed vector.
    """

    zero_score_flags: ClassVar[Flag] = Flag.TOO_SHORT

    def __init__(self, config: _ConfigT) -> None:
        self.config = config
        self.mask = pack(np.ones(config.dim, np.bool_))
        self.word_count = len(self.mask)

    @abc.abstractmethod
    def find_terms(self, samples: Sequence[bytes], max_length: int) -> Terms:
        """Return the terms in the first `max_length` symbols of each of `samples`."""

    @abc.abstractmethod
    def bind(self, terms: np.ndarray) -> Words:
        """Return the packed vector of each row of `terms`."""

    def apply_host_flags(self, answers: Answers, samples: Sequence[bytes]) -> Answers:
        """Return `answers` with any flags that the driver adds to the core's for `samples`."""
        return answers

    def sum_terms(self, terms: Terms) -> Ints:
        """Return the `dim` counts of all the samples of `terms` together."""
        frequencies = np.bincount(terms.ids, minlength=len(terms.distinct))
        counts = np.zeros(self.config.dim, np.int64)
        order, step = np.argsort(frequencies), self._block_vector_count
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            vectors, weights = self.bind(terms.distinct[rows]), frequencies[rows]
            for bit in range(int(weights[-1]).bit_length()):
                addends = vectors[weights >> bit & 1 == 1]
                counts += sum_columns(addends, self.config.dim).astype(np.int64) << bit
        return counts

    def bundle_samples(self, samples: Sequence[bytes], max_length: int) -> Iterator[Bundles]:
        """Yield the bundles of `samples` in order, in batches of bounded size."""
        ends = np.cumsum([0, *(len(sample) + _SAMPLE_OVERHEAD_SYMBOLS for sample in samples)])
        start, budget = 0, self._get_batch_symbol_limit()
        while start < len(samples):
            stop = max(start + 1, int(np.searchsorted(ends, ends[start] + budget, "right")) - 1)
            terms = self.find_terms(samples[start:stop], max_length)
            sizes, row_count = np.diff(terms.offsets), 0
            # A single sample may exceed the budget, so it takes the path with bounded memory use.
            is_single = stop == start + 1
            for counts in (
                [self.sum_terms(terms)[None]] if is_single else self._sum_per_sample(terms)
            ):
                rows = slice(row_count, row_count := row_count + len(counts))
                yield Bundles(counts, sizes[rows], terms.flags[rows])
            start = stop

    @property
    def _block_vector_count(self) -> int:
        return max(256, _BLOCK_WORDS // self.word_count)

    def _get_batch_symbol_limit(self) -> float:
        table_rows = _MAX_TABLE_WORDS / self.word_count
        # If every possible term fits the table, a larger batch binds each one less often.
        all_terms_fit = len(self.config.symbols) ** self.config.span <= table_rows
        return max(table_rows, _BATCH_SYMBOLS * all_terms_fit)

    def _sum_per_sample(self, terms: Terms) -> Iterator[np.ndarray]:
        """Yield the counts of the samples of `terms` in order, several rows at a time."""
        dim, distinct = self.config.dim, terms.distinct
        # Samples are padded to one length with the table's last row, which is the zero vector.
        table = np.zeros((len(distinct) + 1, self.word_count), np.uint64)
        ids = np.append(terms.ids, -1)
        step = max(1, CACHE_WORDS // self.word_count)
        for start in range(0, len(distinct), step):
            table[:-1][start : start + step] = self.bind(distinct[start : start + step])
        step, block_size = max(1, _MAX_YIELDED_COUNTS // dim), self._block_vector_count
        for start in range(0, len(terms.flags), step):
            offsets = terms.offsets[start : start + step + 1]
            sizes = np.diff(offsets)
            counts = np.zeros((len(sizes), dim), np.min_scalar_type(sizes.max()))
            order = np.argsort(-sizes)
            while len(order):
                max_size = int(sizes[order[0]])
                rows, order = np.split(order, [1 + block_size // (max_size + 1)])
                indices = np.arange(max_size)[:, None]
                padded_ids = ids.take(np.where(indices < sizes[rows], offsets[rows] + indices, -1))
                for first in range(0, max_size, block_size):
                    vectors = table.take(padded_ids[first : first + block_size], axis=0)
                    counts[rows] += sum_columns(vectors, dim)
            yield counts
