"""Estimating weights in one pass, from how often each class reads each row.

A shadow weight is a real number from -1 to 1, which `quantise_weights` rounds to a stored weight.
"""

import numpy as np
from numpy.typing import NDArray

from ...core.spans import concatenate_ranges
from .config import IndexedConfig
from .training_data import HashedSamples

_SIGNIFICANT_DEVIATIONS = 4.2  # standard deviations, which one row in 75,000 reaches by chance
_MAX_PRIOR_NGRAMS = 1000  # pseudo-counts from the pooled distribution that are added to each class
_BATCH_NGRAMS = 1 << 20


def count_rows(samples: HashedSamples, config: IndexedConfig, class_count: int) -> np.ndarray:
    """Return the number of reads by block, row and class."""
    counts = np.zeros((config.blocks, config.rows, class_count))
    # A batch has samples of one class, so its key also gives the class index.
    batch_keys = np.cumsum(samples.ngram_counts) // _BATCH_NGRAMS * class_count + samples.targets
    for batch_key in np.unique(batch_keys):
        batch = samples.select_samples(batch_keys == batch_key)
        columns = concatenate_ranges(batch.starts, batch.ngram_counts)
        for block, rows in enumerate(samples.rows):
            row_counts = np.bincount(rows.take(columns), minlength=config.rows)
            counts[block, :, batch_key % class_count] += row_counts
    return counts


def compute_log_frequencies(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the smoothed log frequency of each row in each class of `counts`.

    The counts are smoothed towards the pooled `reference` counts, so that an n-gram which is new to
    a small class is weak evidence against it. The floor is the same for all classes: a floor that
    rose as a class shrank would give the smallest class the highest weight in almost every row.
    """
    pooled = reference.sum(axis=2, keepdims=True) + 0.05
    prior = np.minimum(_MAX_PRIOR_NGRAMS, 1 + counts.sum(axis=1, keepdims=True) / 3)
    smoothed = counts + prior * pooled / pooled.sum(axis=1, keepdims=True)
    largest_total = reference.sum(axis=1, keepdims=True).max(axis=2, keepdims=True) + 1
    floor = np.maximum(0.05 / counts.shape[1], 0.1 / largest_total)
    return np.log(smoothed / smoothed.sum(axis=1, keepdims=True) + floor)


def scale_log_ratios(log_ratios: np.ndarray) -> NDArray[np.float32]:
    """Return the shadow weights for log frequencies that are centred over the classes."""
    return np.clip((log_ratios - 0.2) / 2, -1, 1).astype(np.float32)


def quantise_weights(shadow_weights: np.ndarray, max_weight: int) -> NDArray[np.uint8]:
    """Map `shadow_weights` to integers from 0 to `max_weight`, in intervals of equal width."""
    scaled = shadow_weights + 1
    scaled *= (max_weight + 1) / 2
    weights = scaled.astype(np.uint8)
    weights -= weights > max_weight
    return weights


def find_significant_rows(counts: np.ndarray) -> NDArray[np.bool_]:
    """Mark the rows, by block and row, whose `counts` differ between classes by more than chance.

    This is a G-test, with the Wilson-Hilferty approximation of its chi-squared threshold.
    """
    class_fractions = counts.sum(axis=1, keepdims=True) / counts.sum(axis=(1, 2), keepdims=True)
    expected = counts.sum(axis=2, keepdims=True) * class_fractions
    ratios = np.divide(counts, expected, out=np.ones_like(counts), where=counts > 0)
    degrees = max(1, counts.shape[2] - 1)
    variance = 2 / (9 * degrees)
    threshold = degrees * (1 - variance + _SIGNIFICANT_DEVIATIONS * np.sqrt(variance)) ** 3
    return 2 * np.sum(counts * np.log(ratios), axis=2) > threshold
