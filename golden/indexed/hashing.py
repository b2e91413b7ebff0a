"""Hashing the n-grams of samples to rows of the weight table."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.array_types import Ints
from ...core.spans import compute_offsets
from ..text.ngrams import NgramPositions
from .config import IndexedConfig

Rows = NDArray[np.uint16]
"""Row indices of the weight table, or the signatures whose XOR gives them."""

BATCH_SYMBOLS = 1 << 16
"""The number of symbols in a batch whose arrays fit the processor's cache."""


def find_ngrams(samples: Sequence[bytes], config: IndexedConfig, max_length: int) -> NgramPositions:
    """Locate the n-grams of `config.span` known symbols in each sample's first `max_length`."""
    return NgramPositions.from_samples(
        samples, n=config.span, symbol_count=len(config.symbols), max_length=max_length
    )


def find_ngrams_in_batches(
    samples: Sequence[bytes],
    config: IndexedConfig,
    max_length: int,
    batch_symbols: int = BATCH_SYMBOLS,
) -> Iterator[NgramPositions]:
    """Yield `find_ngrams` of consecutive batches of `samples`, of about `batch_symbols` symbols."""
    lengths = np.fromiter(map(len, samples), np.int64, len(samples))
    batch_indices = compute_offsets(np.minimum(lengths, max_length) + 8) // batch_symbols
    boundaries = np.flatnonzero(np.diff(batch_indices, prepend=-1, append=-1))
    for start, stop in itertools.pairwise(boundaries.tolist()):
        yield find_ngrams(samples[start:stop], config, max_length)


def compute_position_terms(frames: NgramPositions, config: IndexedConfig) -> Ints:
    """Return the position of each n-gram's newest symbol in its sample, modulo `config.rows`."""
    return (frames.start_indices + config.span - 1) % config.rows


def hash_ngrams(frames: NgramPositions, config: IndexedConfig, signatures: Rows) -> Rows:
    """Return the row that each block reads for each n-gram of `frames`, by block and n-gram.

    A row is the XOR of `signatures[block, age, symbol]` over the block's last n symbols, of which
    the newest has age 0. With `config.positions`, the n-gram's position term is XORed in too.
    """
    rows = np.zeros((config.blocks, len(frames.starts)), np.uint16)
    if config.positions:
        rows[:] = compute_position_terms(frames, config)
    for age in range(config.span):
        symbols = frames.get_column(config.span - 1 - age)
        for block, ngram_length in enumerate(config.ngram):
            if age < ngram_length:
                rows[block] ^= signatures[block, age].take(symbols)
    return rows
