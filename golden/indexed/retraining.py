"""Retraining shadow weights by gradient descent on random windows of the samples.

The blocks' tables are stacked here, so block b starts at row `b * config.rows`. The row after the
last block is a padding row, whose weights are 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...core.array_types import Ints
from ...core.progress import track_progress
from ..training.losses import compute_cross_entropy_gradient
from ..training.optimizer import BETA2, Adam
from ..training.rare_classes import compute_log_priors
from .config import IndexedConfig
from .counting import quantise_weights
from .training_data import HashedSamples

MIN_WINDOW_LENGTH = 28
"""The minimum number of n-grams in a window, unless all samples have fewer."""

_NGRAMS_PER_STEP = 40_960
_STEPS_PER_EPOCH_RANGE = (25, 800)
_LEARNING_RATE = 0.015
_INVERSE_TEMPERATURE = 3.2  # of the softmax, per standard deviation of a score
_MIN_LOGIT_GRADIENT = 0.01  # most classes have less, and skipping them saves most of the time
_RELAXED_MAX_WEIGHT = 15  # 1-bit weights are trained with this many intermediate steps


class _WindowBatch(NamedTuple):
    """The windows of one step."""

    rows: Ints
    """A column for each window, with the rows that it reads in all blocks, and then padding."""
    ngram_counts: Ints
    targets: Ints


class _WindowSampler:
    """Draws windows: random runs of at most `length` consecutive n-grams of a sample."""

    def __init__(
        self, samples: HashedSamples, config: IndexedConfig, length: int, rng: np.random.Generator
    ) -> None:
        self._samples, self.length, self._rng = samples, length, rng
        self._batch_size = _NGRAMS_PER_STEP // max(length, MIN_WINDOW_LENGTH)
        # Each sample has an interval as long as its weight, and a random point selects a sample.
        sample_weights = np.maximum(samples.ngram_counts, length)
        self._interval_ends = np.cumsum(sample_weights)
        # No interval is shorter than `length`, so a point lies in the listed one or the next.
        grid_points = np.arange(0, self._interval_ends[-1], length)
        self._guide_table = np.searchsorted(self._interval_ends, grid_points, "right")
        self._windows = sliding_window_view(samples.rows, length, axis=1)
        self._block_offsets = config.rows * np.arange(config.blocks)
        self._padding_row = config.blocks * config.rows
        self.class_sizes = np.bincount(samples.targets, sample_weights)
        """Proportional to the number of windows drawn from each class."""

    def draw_batch(self) -> _WindowBatch:
        samples, rng = self._samples, self._rng
        points = rng.integers(self._interval_ends[-1], size=self._batch_size)
        sample_indices = self._guide_table[points // self.length]
        sample_indices += points >= self._interval_ends[sample_indices]
        sample_lengths = samples.ngram_counts[sample_indices]
        ngram_counts = np.minimum(sample_lengths, self.length)
        starts = samples.starts[sample_indices] + rng.integers(sample_lengths - ngram_counts + 1)
        rows = self._windows[:, starts].swapaxes(1, 2).astype(np.int64, order="C")
        rows[1:] += self._block_offsets[1:, None, None]
        short_windows = np.flatnonzero(ngram_counts < self.length)
        is_padding = np.arange(self.length)[:, None] >= ngram_counts[short_windows]
        positions, short_indices = np.nonzero(is_padding)
        rows[:, positions, short_windows[short_indices]] = self._padding_row
        targets = samples.targets[sample_indices]
        return _WindowBatch(rows.reshape(-1, self._batch_size), ngram_counts, targets)


def _score_windows(weights: NDArray[np.uint8], max_weight: int, rows: Ints) -> np.ndarray:
    """Return the sum of `weights` over each column of `rows`, by window and class."""
    row_count, class_count = weights.shape
    padded_class_count = -(-class_count // 32) * 32  # whole vector words copy faster
    table = np.zeros((row_count + 1, padded_class_count), np.uint8)
    table[:-1, :class_count] = weights
    chunk_length = 255 // max_weight  # bytes add fastest, and this many weights cannot overflow one
    scores = np.zeros((rows.shape[1], padded_class_count), np.float32)
    for start in range(0, len(rows), chunk_length):
        scores += table.take(rows[start : start + chunk_length], axis=0).sum(axis=0, dtype=np.uint8)
    return scores[:, :class_count]


def _compute_gradient(
    shadow_weights: np.ndarray, max_weight: int, logit_scale: float, sampler: _WindowSampler
) -> np.ndarray:
    """Return the straight-through gradient of the cross-entropy of a new batch of windows.

    Args:
        shadow_weights: The weights by stacked row and class.
        max_weight: The upper limit of the integer weights with which the windows are scored.
        logit_scale: The logit of a window that reads one row, whose weight is `max_weight`.
        sampler: The source of the windows.
    """
    rows, ngram_counts, targets = sampler.draw_batch()
    row_count, class_count = shadow_weights.shape
    weights = quantise_weights(shadow_weights, max_weight)
    # The logits are by class and window, since NumPy is slow along a short last axis.
    logits = np.ascontiguousarray(_score_windows(weights, max_weight, rows).T)
    logits *= logit_scale / max_weight / np.sqrt(ngram_counts * len(rows) / sampler.length)
    logits[: len(sampler.class_sizes)] += compute_log_priors(sampler.class_sizes)[:, None]
    logit_gradient = compute_cross_entropy_gradient(logits.T, targets)

    # Add each large entry of `logit_gradient` to every weight that contributed to its logit.
    large_entries = np.flatnonzero(np.abs(logit_gradient) > _MIN_LOGIT_GRADIENT)
    window_indices, class_indices = np.divmod(large_entries, class_count)
    weight_indices = rows.T[window_indices]
    weight_indices *= class_count
    weight_indices += class_indices[:, None]
    terms = np.repeat(logit_gradient.take(large_entries).astype(np.float64), len(rows))
    gradient = np.bincount(weight_indices.ravel(), terms, (row_count + 1) * class_count)
    return gradient.reshape(-1, class_count)[:-1].astype(np.float32)


def retrain_weights(
    shadow_weights: np.ndarray, samples: HashedSamples, config: IndexedConfig, window_length: int
) -> None:
    """Update `shadow_weights` in place with Adam, for `config.epochs` epochs.

    For 1-bit weights, the quantiser is a ramp that is annealed to a step function.

    Args:
        shadow_weights: The initial weights by stacked row and class.
        samples: The training samples, each with at least one n-gram.
        config: The settings of the model.
        window_length: The maximum number of n-grams in a window.
    """
    steps_per_epoch = samples.ngram_counts.sum() // _NGRAMS_PER_STEP
    step_count = config.epochs * int(np.clip(steps_per_epoch, *_STEPS_PER_EPOCH_RANGE))
    sampler = _WindowSampler(samples, config, window_length, np.random.default_rng(config.seed))
    optimizer = Adam(shadow_weights, epsilon=1e-3, bias_correction=False)
    max_weight = config.max_weight
    for step in track_progress(range(step_count), "Retraining"):
        if max_weight == 1:
            ramp_slope = np.float32(1 / max(1e-3, 1 - step / step_count / 0.9))
            annealed = np.clip(shadow_weights * ramp_slope, -1, 1)
            gradient = _compute_gradient(
                annealed, _RELAXED_MAX_WEIGHT, _INVERSE_TEMPERATURE, sampler
            )
        else:
            gradient = _compute_gradient(
                shadow_weights, max_weight, 2 * _INVERSE_TEMPERATURE, sampler
            )
        cosine_rate = _LEARNING_RATE * (1 + np.cos(np.pi * step / step_count)) / 2
        warmup_factor = np.sqrt(1 - BETA2 ** (step + 1))
        shadow_weights -= optimizer.compute_step(gradient, float(cosine_rate * warmup_factor))
        np.clip(shadow_weights, -1, 1, out=shadow_weights)
