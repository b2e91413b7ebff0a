"""The encoder's inputs: a query's raw tokens, and the recipe that says how to combine them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.array_types import Ints
from ...core.spans import compute_offsets, concatenate_ranges
from ..answers import Flag

ADJOINT_FLAG = 1 << 15
"""A token is an item's index. With this bit set it selects the item's adjoint, which unbinds."""
SPECIAL_ITEM = 0
"""The index of the wildcard, of the feature transform Q, or of a graph's sum of facts."""
PADDING_TOKEN = 1 << 16
"""Pads a term that is shorter than the others. It is not a factor."""


@dataclass(frozen=True, eq=False)
class Query:
    """A prepared sample. `tokens` are 16-bit item tokens, or signed feature values."""

    tokens: np.ndarray
    flags: Flag = field(default=Flag(0))
    """The flags that the host raised while preparing the sample."""
    unrounded: np.ndarray | None = None
    """The features before rounding, for the floating-point reference."""

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[int]:
        return iter(self.tokens.tolist())


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How tokens are encoded: as a sum of terms, each a left-to-right product of items.

    Attributes:
        window: The number of tokens in a term, or 0 for all tokens of the query.
        stride: The number of tokens from the start of one term to the start of the next.
        wildcard: Whether each term is expanded to one term per position, in which the wildcard
            replaces the item at that position.
        features: Whether tokens are feature values, in which case the other fields are ignored.
            Token f scales item f + 1, the real diagonal of the sum gives phases, and the encoding
            is the transform Q times the diagonal matrix of their phasors.
    """

    window: int = 0
    stride: int = 1
    wildcard: bool = False
    features: bool = False

    def extract_terms(self, queries: Sequence[Query]) -> tuple[np.ndarray, Ints]:
        """Return the tokens of every term, one row per term, and each query's term count."""
        lengths = np.fromiter(map(len, queries), np.int64, len(queries))
        term_lengths = np.full_like(lengths, self.window) if self.window else lengths
        term_counts = np.where(
            (term_lengths > 0) & (term_lengths <= lengths),
            (lengths - term_lengths) // self.stride + 1,
            0,
        )
        max_term_length = int(term_lengths.max(initial=1))
        token_arrays = [
            *(query.tokens for query in queries),
            np.full(max_term_length, PADDING_TOKEN),
        ]
        all_tokens = np.concatenate(token_arrays, dtype=np.int32)
        starts = concatenate_ranges(compute_offsets(lengths), term_counts, self.stride)
        terms = np.array([all_tokens[k:].take(starts) for k in range(max_term_length)]).T
        if not self.window:
            terms[np.arange(max_term_length) >= np.repeat(term_lengths, term_counts)[:, None]] = (
                PADDING_TOKEN
            )
        if self.wildcard:
            repeat_counts = np.repeat(term_lengths, term_counts)
            terms, term_counts = np.repeat(terms, repeat_counts, axis=0), term_counts * term_lengths
            terms[np.arange(len(terms)), concatenate_ranges(0, repeat_counts)] = SPECIAL_ITEM
        return terms, term_counts
