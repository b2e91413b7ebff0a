"""Finding the n-grams of a batch of samples, as the input stage of every stream engine does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core.array_types import Ints
from ..answers import Flag
from ..stream import Terms

Symbols = NDArray[np.uint8]


def _rank_keys(keys: Ints, key_limit: int) -> tuple[Ints, int]:
    """Return the dense rank of each of `keys`, all below `key_limit`, and the number of ranks."""
    if key_limit > 8 * len(keys):
        distinct_keys, ranks = np.unique(keys, return_inverse=True)
        return ranks, len(distinct_keys)
    is_present = np.zeros(key_limit, np.bool_)
    is_present[keys] = True
    ranks = np.cumsum(is_present)
    return (ranks - 1)[keys], int(ranks[-1])


def number_distinct_rows(
    columns: Iterable[np.ndarray], row_count: int, base: int
) -> tuple[Ints, Ints]:
    """Number the distinct rows of a table.

    Args:
        columns: The columns of the table, each with `row_count` values.
        row_count: The number of rows.
        base: An exclusive upper bound of the values.

    Returns:
        The ID of each row, which is equal for equal rows, and the index of one row with each ID.
    """
    keys, key_limit = np.zeros(row_count, np.int64), 1
    for column in columns:
        if key_limit * base >= 1 << 63:
            keys, key_limit = _rank_keys(keys, key_limit)
        keys *= base
        keys += column
        key_limit *= base
    ids, id_count = _rank_keys(keys, max(key_limit, 1))
    representative_rows = np.empty(id_count, np.int64)
    representative_rows[ids] = np.arange(row_count)
    return ids, representative_rows


@dataclass(frozen=True, eq=False)
class NgramPositions:
    """The positions of the n-grams in a batch of samples.

    An n-gram is `n` consecutive symbols of one sample, all inside the alphabet and within the
    sample's first `max_length` symbols. Later symbols are ignored.

    Attributes:
        stream: The concatenated samples, each truncated to `max_length` symbols.
        lengths: The truncated length of each sample.
        starts: The index in `stream` of the first symbol of each n-gram.
        offsets: The n-grams of sample `i` start at `starts[offsets[i]:offsets[i + 1]]`.
        flags: The `TOO_SHORT`, `TOO_LONG` and `UNKNOWN_SYMBOL` flags of each sample.
    """

    stream: Symbols
    lengths: Ints
    starts: Ints
    offsets: Ints
    flags: Ints

    @classmethod
    def from_samples(
        cls, samples: Sequence[bytes], *, n: int, symbol_count: int, max_length: int
    ) -> Self:
        """Locate the n-grams of `samples`. Each byte is a code, valid below `symbol_count`."""
        lengths = np.fromiter(map(len, samples), np.int64, len(samples))
        flags = np.where(lengths > max_length, Flag.TOO_LONG, 0)
        lengths = np.minimum(lengths, max_length)
        ends = np.cumsum(lengths)
        stream = np.frombuffer(b"".join([sample[:max_length] for sample in samples]), np.uint8)

        unknown_indices = np.flatnonzero(stream > symbol_count - 1)
        flags[np.searchsorted(ends, unknown_indices, side="right")] |= Flag.UNKNOWN_SYMBOL
        # A start is invalid if its n-gram would cross the end of a sample or an unknown symbol.
        is_valid_start = np.ones(len(stream), np.bool_)
        for distance in range(n):
            invalid = np.concatenate([unknown_indices, ends if distance else ends[:0]]) - distance
            is_valid_start[invalid[invalid >= 0]] = False
        starts = np.flatnonzero(is_valid_start)
        offsets = np.searchsorted(starts, np.concatenate([[0], ends]))
        flags[np.diff(offsets) == 0] |= Flag.TOO_SHORT
        return cls(stream, lengths, starts, offsets, flags)

    def get_column(self, k: int) -> Symbols:
        """Return symbol `k` of every n-gram, where 0 is the oldest."""
        return self.stream[k:][self.starts]

    @property
    def start_indices(self) -> Ints:
        """The index of each n-gram's first symbol, relative to the start of its sample."""
        sample_starts = np.cumsum(self.lengths) - self.lengths
        return self.starts - np.repeat(sample_starts, np.diff(self.offsets))


class Ngrams(Terms):
    """Terms that are n-grams. Each row of `distinct` holds `n` symbols, the oldest first."""

    @classmethod
    def from_samples(
        cls, samples: Sequence[bytes], *, n: int, symbol_count: int, max_length: int
    ) -> Self:
        """Collect the n-grams that `NgramPositions` locates with the same arguments."""
        positions = NgramPositions.from_samples(
            samples, n=n, symbol_count=symbol_count, max_length=max_length
        )
        ids, rows = number_distinct_rows(
            map(positions.get_column, range(n)), len(positions.starts), symbol_count
        )
        distinct = np.stack(
            [positions.stream[k:][positions.starts[rows]] for k in range(n)], axis=1
        )
        return cls(distinct, ids, positions.offsets, positions.flags)
