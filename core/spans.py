"""Concatenating runs of evenly spaced indices without a Python loop."""

import numpy as np

from .array_types import Ints


def compute_offsets(sizes: Ints) -> Ints:
    """Return the offset of each run, when runs of `sizes` follow one another from 0."""
    return np.cumsum(sizes) - sizes


def concatenate_ranges(starts: Ints | int, sizes: Ints, step: int = 1) -> Ints:
    """Return `sizes[0]` indices from `starts[0]`, then `sizes[1]` from `starts[1]`, and so on."""
    indices = np.repeat(starts - step * compute_offsets(sizes), sizes)
    indices += np.arange(0, step * len(indices), step)
    return indices
