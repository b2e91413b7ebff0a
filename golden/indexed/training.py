"""Training the indexed engine: selecting signatures, `positions`, a fit method and a margin."""

import dataclasses
import logging

import numpy as np

from ...core.array_types import Ints
from ...datasets.split import FOLD_COUNT, Mask
from ..training.training_set import find_rare_classes
from .calibration import MIN_CALIBRATION_SAMPLES, MIN_SAMPLES_PER_CLASS, calibrate_margin
from .config import IndexedConfig
from .hashing import Rows, find_ngrams
from .rare_classes import RareClassFitter
from .reference_model import IndexedReferenceModel
from .signatures import optimise_signatures
from .training_data import EncodedSamples, HashedSamples, hash_samples
from .weights import FitMethod, fit_weights, select_window_length

_SIGNATURE_SYMBOLS = 1 << 22  # the approximate size of the subset that signatures are fitted to
_MIN_ALIGNED_FRACTION = 0.9  # of the samples must have one length for `positions` to be tried
_ACCEPTABLE_ERROR = 0.05  # below this balanced error, no further retraining method is tried
_NEGLIGIBLE_ERROR = 0.01  # up to this balanced error, significant counts are not tried
_MIN_COMPARISON_SAMPLES = 8  # validation samples that are needed to compare methods

_log = logging.getLogger(__name__)


def _fit_signatures(data: EncodedSamples, config: IndexedConfig) -> Rows:
    """Return signatures that are optimised on a random subset of `data`."""
    rng = np.random.default_rng(config.seed)
    lengths = np.fromiter(map(len, data.samples), np.int64)
    fraction = min(1, _SIGNATURE_SYMBOLS / max(1, lengths.sum()))
    probabilities = np.maximum(fraction, lengths / _SIGNATURE_SYMBOLS)
    subset = data.select_samples(rng.random(len(lengths)) <= probabilities)
    frames = find_ngrams(
        subset.samples, config, min(config.effective_max_length, _SIGNATURE_SYMBOLS >> 4)
    )
    return optimise_signatures(frames, subset.targets, len(data.labels), config, rng)


def _compute_balanced_error(errors: Mask, targets: Ints) -> float:
    """Return the mean error rate of the classes that occur in `targets`."""
    counts = np.bincount(targets)
    return float(np.mean(np.bincount(targets, errors)[counts > 0] / counts[counts > 0]))


def _is_significantly_better(errors: Mask, baseline_errors: Mask, targets: Ints) -> bool:
    """Whether the balanced error fell by more than the standard error of the paired difference."""
    gains = (baseline_errors.astype(np.int64) - errors) / np.bincount(targets)[targets]
    return bool(gains.sum() > np.linalg.norm(gains))


class _ModelSelection:
    """Selects the best fit method on the validation samples, for one value of `positions`.

    Attributes:
        method: The selected method.
        trial_model: The model that `method` fitted to the training side of the split, or `None`
            if the data cannot be split.
        balanced_error: The validation error of `trial_model`, or 1 if there is none.
    """

    def __init__(
        self, data: EncodedSamples, config: IndexedConfig, signatures: Rows | None
    ) -> None:
        training_mask, validation_mask = data.split_samples()
        if signatures is None:
            signatures = _fit_signatures(data.select_samples(training_mask), config)
        self._config, self._signatures = config, signatures
        self._samples, unknown_count = hash_samples(data, config, signatures)
        ngram_counts = self._samples.ngram_counts
        class_ngram_counts = np.bincount(data.targets, ngram_counts).tolist()
        config.check_ngram_counts(
            dict(zip(data.labels, class_ngram_counts, strict=True)), unknown_count
        )
        self._validation = data.select_samples(validation_mask & (ngram_counts > 0))
        self.method, self.trial_model, self.balanced_error = FitMethod.COUNTS, None, 1.0
        if len(data.labels) > 1 and self._validation.samples and ngram_counts[training_mask].any():
            self._select_method(self._samples.select_samples(training_mask))

    def _fit_model(self, samples: HashedSamples, method: FitMethod) -> IndexedReferenceModel:
        config = self._config
        return IndexedReferenceModel(
            config=config,
            signatures=self._signatures,
            weights=fit_weights(samples, config, len(self._validation.labels), method),
            margin=0,
            max_length=config.effective_max_length,
        )

    def _try_method(
        self, samples: HashedSamples, method: FitMethod, baseline_errors: Mask | None = None
    ) -> Mask:
        """Select `method` if it improves on `baseline_errors`, and return the selection's errors.

        The gain must be significant, because retraining can overfit a small data set.
        """
        model, targets = self._fit_model(samples, method), self._validation.targets
        errors = model.classify(self._validation.samples).best != targets
        if baseline_errors is None or _is_significantly_better(errors, baseline_errors, targets):
            self.method, self.trial_model = method, model
            self.balanced_error = _compute_balanced_error(errors, targets)
            return errors
        return baseline_errors

    def _select_method(self, samples: HashedSamples) -> None:
        """Try the methods in turn on the training `samples`."""
        errors = self._try_method(samples, FitMethod.COUNTS)
        can_compare = len(errors) >= _MIN_COMPARISON_SAMPLES
        methods_by_length = {
            select_window_length(samples, method): method
            for method in (FitMethod.SHORT_WINDOWS, FitMethod.WHOLE_SAMPLES)
        }
        for method in methods_by_length.values() if self._config.epochs and can_compare else ():
            if np.count_nonzero(errors) < 2:  # no gain could exceed its standard error
                break
            errors = self._try_method(samples, method, errors)
            if self.method is method and self.balanced_error < _ACCEPTABLE_ERROR:
                break
        # A label may depend on a few n-grams, such as a status code, which the others outweigh.
        if can_compare and self.balanced_error > _NEGLIGIBLE_ERROR:
            self._try_method(samples, FitMethod.SIGNIFICANT_COUNTS, errors)
        _log.info(
            "Selected method: %s (about %.1f%% balanced accuracy on %d held-out samples)",
            self.method.value,
            100 * (1 - self.balanced_error),
            len(errors),
        )

    def _resolve_margin(self) -> int:
        """Return the margin that was set, or else one that is calibrated on `trial_model`."""
        config, validation, margin = self._config, self._validation, 0
        if config.margin is not None or not config.tolerance:
            return config.margin or 0
        if self.trial_model is not None:
            margin = calibrate_margin(
                self.trial_model, validation.samples, validation.targets, config.tolerance
            )
        if margin:
            _log.info("Calibrated the early exit to margin=%d", margin)
        else:
            _log.info(
                "The early exit is disabled: calibrating its margin needs about %d distinct "
                "samples, and %d of each class",
                FOLD_COUNT * MIN_CALIBRATION_SAMPLES,
                FOLD_COUNT * MIN_SAMPLES_PER_CLASS,
            )
        return margin

    def fit_final_model(self) -> IndexedReferenceModel:
        """Return the model that `method` fits to all samples, with the margin of `trial_model`."""
        margin = self._resolve_margin()
        model = self._fit_model(self._samples, self.method)
        resolved_config = dataclasses.replace(self._config, margin=margin)
        return dataclasses.replace(model, config=resolved_config, margin=margin)


def _select_positions(
    data: EncodedSamples, config: IndexedConfig, signatures: Rows | None
) -> _ModelSelection:
    """Return the selection with the lowest error, among the candidate values of `positions`."""
    lengths = np.fromiter(map(len, data.samples), np.int64)
    candidates = [bool(config.positions)]
    is_aligned = np.mean(lengths == np.median(lengths)) >= _MIN_ALIGNED_FRACTION
    if config.positions is None and is_aligned and len(data.labels) > 1:
        _log.info("The samples are of one length, so trying without `positions` and then with")
        candidates.append(True)
    selections = (
        _ModelSelection(data, dataclasses.replace(config, positions=positions), signatures)
        for positions in candidates
    )
    return min(selections, key=lambda selection: selection.balanced_error)


def train_reference_model(
    data: EncodedSamples, config: IndexedConfig, signatures: Rows | None = None
) -> IndexedReferenceModel:
    """Train a model, and resolve the automatic settings of `config` by validation.

    Rare classes take no part in the validation, and are added last.

    Args:
        data: The training samples. Their `trial_tables` receive the trial model's weights.
        config: The settings, with `alphabet` and `scripts` resolved.
        signatures: Signatures to keep, or `None` to optimise new ones for `data`.

    Raises:
        InputError: A common class has no n-gram.
    """
    config = config.resolve_max_length(max(map(len, data.samples)))
    is_rare = find_rare_classes(data.index)
    common_data = data.select_classes(~is_rare)
    if len(common_data.labels) == 1 and signatures is None:
        signature_config = dataclasses.replace(config, positions=bool(config.positions))
        signatures = _fit_signatures(data, signature_config)
    selection = _select_positions(common_data, config, signatures)
    model = selection.fit_final_model()
    if is_rare.any():
        fitter = RareClassFitter(data, model, selection.method)
        return fitter.create_model(fitter.fit())
    if selection.trial_model is not None:
        data.trial_tables["weights"] = selection.trial_model.weights
    return model
