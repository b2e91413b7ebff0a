"""Fitting the vectors of a record encoder, and its binary classes, to a table."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...core.array_types import Ints
from ...datasets.cells import LARGEST
from ...datasets.split import Mask, SampleIndex
from ..backend.bits import Bits, Words, pack, sum_columns, unpack
from ..encoders.levels import Quantiser
from .losses import compute_cross_entropy_gradient
from .optimizer import Adam, generate_minibatches
from .rare_classes import ClassFitter, Floats, Scorer, compute_log_priors, subtract_background
from .training_set import sample_rows

if TYPE_CHECKING:
    from ..engines.dense_features import RecordConfig

_EXTRA_FLIPS = 6.0  # the mean number of additional flips of a level bit, with one feature
_CHANCE_POWER_FACTOR = 1.5  # a feature is informative above this multiple of its power by chance
_HALF_CORRELATION_FEATURES = 100  # with this many features, class correlations have half weight
_MIN_BLAS_OPERATIONS = 1 << 23
_BATCH_SIZE_RANGE = (8, 128)
_INITIAL_WEIGHT_DEVIATION = 0.25
_LEARNING_RATE = 0.03
_MIN_LOGIT = -20
_DITHER_DEVIATIONS = 1.5
_MAX_SELECTION_ROWS = 10_000
_SYNTHETIC_ROWS = 400  # drawn around the mean of a rare class


def _convert_to_bipolar(bits: Bits) -> np.ndarray:
    return bits * np.float32(2) - np.float32(1)


def _group_rows_by_class(targets: Ints) -> list[Ints]:
    """Return the row indices of each class."""
    return np.split(np.argsort(targets, kind="stable"), np.cumsum(np.bincount(targets))[:-1])


def _multiply_matrices(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right`. A small product avoids BLAS, whose threads stall under load."""
    is_small = left.size * right.shape[1] <= _MIN_BLAS_OPERATIONS
    return np.einsum("ij,jk->ik", left, right) if is_small else left @ right


def generate_level_vectors(
    rng: np.random.Generator, level_count: int, dim: int, feature_count: int
) -> Bits:
    """Return `level_count` vectors of `dim` bits, whose distances grow with those of the levels.

    Every bit flips at some level. With a small `feature_count` some bits flip again, because there
    would otherwise be too few distinct bit patterns.
    """
    flip_counts = 1 + rng.poisson(_EXTRA_FLIPS / feature_count**2, dim)
    level_flips = rng.multinomial(flip_counts, np.full(level_count - 1, 1 / (level_count - 1))).T
    return np.pad(level_flips.cumsum(axis=0), ((1, 0), (0, 0))) % 2 == 1


def _compute_class_correlations(
    rng: np.random.Generator, levels: Bits, codes: np.ndarray, targets: Ints, variances: np.ndarray
) -> np.ndarray:
    """Return the correlation of each feature's level bits with random contrasts of the classes.

    The result is by feature and bit. A feature's values have a magnitude of about 1, or are 0 if
    its classes differ by little more than chance.
    """
    sizes, correlations = np.bincount(targets), np.zeros(variances.shape, np.float32)
    contrasts = rng.standard_normal((len(sizes), levels.shape[1]), np.float32)
    class_codes = [codes[rows] for rows in _group_rows_by_class(targets)]
    for level, vector in enumerate(_convert_to_bipolar(levels)):
        counts = np.stack([np.count_nonzero(part == level, axis=0) for part in class_codes], axis=1)
        excess = (counts - counts.sum(axis=1, keepdims=True) * sizes / len(targets)) / np.sqrt(
            sizes
        )
        correlations += _multiply_matrices(excess.astype(np.float32), contrasts) * vector
    power = np.mean(correlations**2, axis=1, keepdims=True) + 1e-9
    chance_power = variances.mean(axis=1, keepdims=True) * (len(sizes) - 1)
    return (
        correlations
        / np.sqrt(power)
        * np.maximum(1 - _CHANCE_POWER_FACTOR * chance_power / power, 0)
    )


def fit_id_vectors(
    rng: np.random.Generator, levels: Bits, codes: np.ndarray, targets: Ints
) -> Bits:
    """Return a random ID vector for each feature, adapted to the training data in two ways.

    The bits are biased towards the class correlations, and more so with more features, whose noise
    would otherwise hide each single feature. Bits are then flipped to cancel the component that all
    rows have in common, since nearly constant features would otherwise decide most majority bits.

    Args:
        rng: The source of the random bits.
        levels: The level vectors, by level and bit.
        codes: The level of each value, by row and feature.
        targets: The class index of each row.
    """
    feature_count = codes.shape[1]
    level_counts = np.stack([np.bincount(column, minlength=len(levels)) for column in codes.T])
    means = (level_counts / len(codes)).astype(np.float32) @ _convert_to_bipolar(levels)
    variances = np.abs(1 - means**2)
    correlations = (
        _compute_class_correlations(rng, levels, codes, targets, variances)
        * feature_count
        / (feature_count + _HALF_CORRELATION_FEATURES)
    )
    ids = correlations + rng.standard_normal(means.shape, np.float32) > 0
    means *= _convert_to_bipolar(ids)
    bias, deviation = means.sum(axis=0), np.sqrt(variances.sum(axis=0))
    for feature in np.argsort(-np.abs(means).mean(axis=1), kind="stable"):
        flipped_bias = bias - 2 * means[feature]
        should_flip = np.abs(bias) > np.maximum(np.abs(flipped_bias), deviation)
        ids[feature] ^= should_flip
        bias = np.where(should_flip, flipped_bias, bias)
    return ids


def _compute_bit_frequencies(queries: Words, targets: Ints, dim: int) -> np.ndarray:
    """Return the fraction of each class's `queries` in which each bit is 1."""
    return np.stack(
        [sum_columns(queries[rows], dim) / len(rows) for rows in _group_rows_by_class(targets)]
    )


def _bundle_classes(rng: np.random.Generator, frequencies: np.ndarray, *, centred: bool) -> Bits:
    """Return each class's majority or, if `centred`, where it exceeds the mean of the classes.

    Centring keeps the bits in which all classes have the same majority, but not the same frequency.
    Its threshold is dithered, so that large differences count for more than small ones.
    """
    if not centred:
        return frequencies > 0.5
    centroids = 2 * frequencies - 1
    centroids /= np.maximum(np.linalg.norm(centroids, axis=1, keepdims=True), 1e-9)
    centroids -= centroids.mean(axis=0)
    return centroids > rng.uniform(-1, 1, centroids.shape[1]) * _DITHER_DEVIATIONS * centroids.std()


def _retrain_classes(
    rng: np.random.Generator, queries: Words, targets: Ints, *, dim: int, epochs: int
) -> Bits:
    """Return binary class vectors that are trained on `queries`, with equal class priors.

    Adam minimises the softmax cross-entropy of the scores. Each bit is the sign of a real weight,
    so the scores in training are those of the hardware.
    """
    frequencies = _compute_bit_frequencies(queries, targets, dim)
    log_priors = compute_log_priors(np.bincount(targets))
    weights = (frequencies - frequencies.mean(axis=0)).astype(np.float32)
    weights *= _INITIAL_WEIGHT_DEVIATION / (weights.std() or 1)
    # Many bits are nearly duplicates. Random offsets keep them from all changing sign in one step.
    weights += rng.uniform(-1, 1, dim).astype(np.float32)

    batch_size = int(np.clip(len(targets) // 16, *_BATCH_SIZE_RANGE))
    optimizer = Adam(weights)
    for rows, decay in generate_minibatches(
        rng, len(targets), batch_size=batch_size, epochs=epochs
    ):
        batch = _convert_to_bipolar(unpack(queries[rows], dim))
        logits = (
            _multiply_matrices(batch, _convert_to_bipolar(weights > 0).T) * dim**-0.5 + log_priors
        )
        logit_gradient = compute_cross_entropy_gradient(logits, targets[rows], min_logit=_MIN_LOGIT)
        weights -= optimizer.compute_step(
            _multiply_matrices(logit_gradient.T, batch), _LEARNING_RATE * decay
        )
        np.clip(weights, -1, 1, out=weights)
    return weights > 0


def _count_agreements(queries: Words, classes: Bits) -> np.ndarray:
    """Return the number of bits in which each of `queries` agrees with each of `classes`."""
    distances = [np.bitwise_count(queries ^ vector).sum(axis=1) for vector in pack(classes)]
    return classes.shape[1] - np.stack(distances, axis=1)


class RecordFitter(ClassFitter):
    """Fits the quantiser, the ID vectors and the classes of a table.

    Args:
        index: The index of `rows`.
        rows: The training table.
        config: The settings, with `features` resolved.
        encode: Returns the packed queries for ID vectors, level vectors and rows of level codes.
    """

    def __init__(
        self,
        index: SampleIndex,
        rows: np.ndarray,
        config: "RecordConfig",
        encode: Callable[[Bits, Bits, np.ndarray], Words],
    ) -> None:
        super().__init__(index)
        self._rng = np.random.default_rng(config.seed)
        self._dim, self._epochs = config.dim, config.epochs
        self._encode, self._centred = encode, False
        self.levels = generate_level_vectors(
            self._rng, config.levels, config.dim, config.effective_max_length
        )
        self.quantiser = Quantiser.from_rows(rows, config.levels)
        common_rows, targets = rows[self.common_rows], self.common_targets[self.common_rows]
        if self.has_single_common_class and self.is_rare.any():
            # The only other classes are the rare ones, so the encoder is fitted to them too.
            residuals = self._sample_residuals(rows)
            means = [rows[index.targets == k].mean(axis=0) for k in np.flatnonzero(self.is_rare)]
            parts = [mean + residuals for mean in (np.median(common_rows, axis=0), *means)]
            targets = np.arange(len(parts)).repeat(len(residuals))
            common_rows = np.concatenate(parts)
            self.quantiser = self.quantiser.refit_edges_by_importance(common_rows, targets)
        else:
            self.quantiser = self.quantiser.sharpen_edges(common_rows, targets)
        self._codes = self.quantiser.quantise_rows(rows)
        if config.epochs or self.has_single_common_class:
            self.ids = fit_id_vectors(
                self._rng, self.levels, self.quantiser.quantise_rows(common_rows), targets
            )
        else:
            self.ids = self._select_one_pass_ids()
        self._queries = encode(self.ids, self.levels, self._codes)

    def _sample_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return some common rows of `values`, each minus the median of its class."""
        mask = sample_rows(self.index, self.common_rows, _SYNTHETIC_ROWS)
        parts = [
            values[mask][rows].astype(np.float64)
            for rows in _group_rows_by_class(self.common_targets[mask])
        ]
        return np.concatenate([part - np.median(part, axis=0) for part in parts])

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self._sample_residuals(self._codes)

    @cached_property
    def _background(self) -> np.ndarray:
        queries, targets = self._queries[self.common_rows], self.common_targets[self.common_rows]
        return 2 * _compute_bit_frequencies(queries, targets, self._dim).mean(axis=0) - 1

    def _select_one_pass_ids(self) -> Bits:
        """Choose random or fitted IDs, and plain or centred classes, by validation accuracy.

        Fitted IDs overweight a group of correlated features, which only retraining corrects.
        """
        rows, codes, levels = np.flatnonzero(self.common_rows), self._codes, self.levels
        index = self.index.select_rows(rows)
        training, validation = (
            rows[sample_rows(index, mask, _MAX_SELECTION_ROWS)] for mask in index.masks
        )
        best_ids = self._rng.random((codes.shape[1], self._dim), np.float32) < 0.5
        if not len(validation):
            return best_ids
        targets, best_score = self.common_targets[validation], -1.0
        row_weights = 1 / len(targets) + 1 / np.bincount(targets)[targets] / len(set(targets))
        for ids in (
            best_ids,
            fit_id_vectors(self._rng, levels, codes[training], self.common_targets[training]),
        ):
            queries = self._encode(ids, levels, codes[training])
            frequencies = _compute_bit_frequencies(
                queries, self.common_targets[training], self._dim
            )
            queries = self._encode(ids, levels, codes[validation])
            for centred in (False, True):
                classes = _bundle_classes(copy.deepcopy(self._rng), frequencies, centred=centred)
                correct = _count_agreements(queries, classes).argmax(axis=1) == targets
                if (score := row_weights[correct].sum()) > best_score:
                    best_ids, self._centred, best_score = ids, centred, score
        return best_ids

    def fit_common_classes(self, rows: Mask, *, retrain: bool) -> Bits:
        rng = copy.deepcopy(self._rng)
        queries, targets = self._queries[rows], self.common_targets[rows]
        if retrain:
            return _retrain_classes(rng, queries, targets, dim=self._dim, epochs=self._epochs)
        frequencies = _compute_bit_frequencies(queries, targets, self._dim)
        return _bundle_classes(rng, frequencies, centred=self._centred)

    def compute_centroid(self, rows: Ints, common_rows: Mask) -> np.ndarray:
        """Bundle synthetic rows that vary around the mean of `rows` as the common classes do."""
        max_codes = np.count_nonzero(self.quantiser.edges < LARGEST, axis=1)
        codes = np.clip(np.rint(self._codes[rows].mean(axis=0) + self._residuals), 0, max_codes)
        queries = self._encode(self.ids, self.levels, codes.astype(np.uint8))
        return 2 * (sum_columns(queries, self._dim) / len(codes)) - 1

    def attenuate_centroids(self, centroids: np.ndarray, attenuation: Floats) -> Bits:
        return subtract_background(centroids, self._background, attenuation) > 0

    def create_scorer(self, rows: Ints) -> Scorer:
        return lambda classes: _count_agreements(self._queries[rows], classes)
