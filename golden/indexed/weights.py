"""Fitting the weights by one of several methods: counting, optionally followed by retraining."""

import enum

import numpy as np
from numpy.typing import NDArray

from .config import IndexedConfig
from .counting import (
    compute_log_frequencies,
    count_rows,
    find_significant_rows,
    quantise_weights,
    scale_log_ratios,
)
from .retraining import MIN_WINDOW_LENGTH, retrain_weights
from .training_data import MAX_WINDOW_LENGTH, HashedSamples


class FitMethod(enum.Enum):
    """How the weights are fitted. A value is the method's description in the log."""

    COUNTS = "n-gram counts without retraining"
    SIGNIFICANT_COUNTS = "counts of significant n-grams only"
    SHORT_WINDOWS = "retraining on short windows"
    WHOLE_SAMPLES = "retraining on whole samples"


def select_window_length(samples: HashedSamples, method: FitMethod) -> int:
    """Return the number of n-grams in the windows with which `method` retrains.

    A short window is about as long as a decision needs, so training on it gives earlier exits.
    """
    lengths = samples.ngram_counts[samples.ngram_counts > 0]
    is_short = method is FitMethod.SHORT_WINDOWS
    length = np.median(lengths) // 4 if is_short else np.quantile(lengths, 0.9)
    return int(min(np.clip(length, MIN_WINDOW_LENGTH, MAX_WINDOW_LENGTH), lengths.max()))


def fit_weights(
    samples: HashedSamples, config: IndexedConfig, class_count: int, method: FitMethod
) -> NDArray[np.uint8]:
    """Return the weights that `method` fits to `samples`, by block, row and class."""
    samples = samples.select_samples(samples.ngram_counts > 0)
    counts = count_rows(samples, config, class_count)
    log_frequencies = compute_log_frequencies(counts, counts)
    log_ratios = log_frequencies - log_frequencies.mean(axis=2, keepdims=True)
    shadow_weights = scale_log_ratios(log_ratios).reshape(-1, class_count)
    if method is FitMethod.SIGNIFICANT_COUNTS:
        # This quantises to equal weights above 0, which give no class a lead but count as a match.
        shadow_weights[~find_significant_rows(counts).ravel()] = 0
    elif method is not FitMethod.COUNTS:
        retrain_weights(shadow_weights, samples, config, select_window_length(samples, method))
    return quantise_weights(shadow_weights, config.max_weight).reshape(counts.shape)
