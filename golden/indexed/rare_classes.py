"""Adding rare classes to an indexed model that was fitted to the common classes."""

import dataclasses

import numpy as np

from ...core.array_types import Ints
from ...datasets.split import Mask
from ..training.rare_classes import ClassFitter, Floats, Scorer
from .counting import compute_log_frequencies, count_rows, quantise_weights, scale_log_ratios
from .reference_model import IndexedReferenceModel
from .training_data import EncodedSamples, hash_samples
from .weights import FitMethod, fit_weights

_LOG_FREQUENCY_OFFSET = 1.0  # added before attenuation, since a few samples miss many rows


class RareClassFitter(ClassFitter):
    """Fits the weights of the rare classes. Its class tables are by class, block and row.

    Args:
        data: The samples of all classes.
        common_model: The model of the common classes of `data`.
        method: The method that fitted the weights of `common_model`.
    """

    def __init__(
        self, data: EncodedSamples, common_model: IndexedReferenceModel, method: FitMethod
    ) -> None:
        super().__init__(data.index)
        self._data, self._common_model, self._method = data, common_model, method
        self._config = config = common_model.config
        samples, _ = hash_samples(data, config, common_model.signatures)
        self._samples = dataclasses.replace(samples, targets=self.common_targets * self.common_rows)
        self._common_class_count = int(np.count_nonzero(~self.is_rare))
        self._common_counts = self._count_common_rows(self.common_rows)
        # Dithering makes weights with equal counts drop a level at different attenuations.
        rng = np.random.default_rng(config.seed)
        self._dither = rng.uniform(0.5, 1.5, self._common_counts.shape[:2])

    def _count_common_rows(self, mask: Mask) -> np.ndarray:
        samples = self._samples.select_samples(mask)
        return count_rows(samples, self._config, self._common_class_count)

    def fit_common_classes(self, rows: Mask, *, retrain: bool) -> np.ndarray:
        """Fit with the method that validation selected, and ignore `retrain`."""
        weights, samples = self._common_model.weights, self._samples.select_samples(rows)
        if not np.array_equal(rows, self.common_rows) and samples.ngram_counts.any():
            weights = fit_weights(samples, self._config, self._common_class_count, self._method)
        return np.moveaxis(weights, 2, 0)

    def compute_centroid(self, rows: Ints, common_rows: Mask) -> np.ndarray:
        """Return the class's log frequencies, minus the mean of those of the common classes."""
        reference = self._common_counts - self._count_common_rows(self.common_rows & ~common_rows)
        class_samples = self._samples.select_samples(np.isin(np.arange(len(common_rows)), rows))
        counts = count_rows(class_samples, self._config, 1)
        # A row's prior is the class's mean count in rows that the common classes use as often, so
        # a class with many unique n-grams also gets weight in the rows that no class has read.
        log_bins = np.log2(1 + reference.sum(axis=2, keepdims=True)).astype(np.int64)
        bin_totals = np.bincount(log_bins.ravel(), counts.ravel())
        counts += bin_totals[log_bins] / np.bincount(log_bins.ravel())[log_bins]
        mean_log_frequencies = compute_log_frequencies(reference, reference).mean(axis=2)
        return compute_log_frequencies(counts, reference)[..., 0] - mean_log_frequencies

    def attenuate_centroids(self, centroids: np.ndarray, attenuation: Floats) -> np.ndarray:
        penalties = -np.log(np.maximum(1 - attenuation, 1e-30))[:, None, None] * 2 * self._dither
        shadow_weights = scale_log_ratios(centroids + _LOG_FREQUENCY_OFFSET - penalties)
        return quantise_weights(shadow_weights, self._config.max_weight)

    def merge_tables(self, common: np.ndarray, rare: np.ndarray) -> np.ndarray:
        if self.has_single_common_class:  # centring over one class made its weights constant
            common = self._config.max_weight - rare.max(axis=0, keepdims=True)
        return super().merge_tables(common, rare)

    def create_model(self, table: np.ndarray) -> IndexedReferenceModel:
        """Return a copy of the common classes' model with the weights of `table`."""
        weights = np.ascontiguousarray(np.moveaxis(table, 0, 2))
        return dataclasses.replace(self._common_model, weights=weights)

    def create_scorer(self, rows: Ints) -> Scorer:
        samples = [self._data.samples[row] for row in rows.tolist()]
        return lambda table: self.create_model(table).classify(samples).scores
