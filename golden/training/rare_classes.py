"""Adding rare classes to a model without changing what it has learnt of the common classes.

The common classes are fitted as if the rare rows were absent. Each rare class then starts from
its centroid, and is attenuated until it wins almost no held-out sample of a common class.
"""

import abc
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.array_types import Ints
from ...core.progress import track_progress
from ...datasets.split import FOLD_COUNT, Mask, SampleIndex
from .training_set import find_rare_classes, sample_rows

Floats = NDArray[np.float64]
Scorer = Callable[[np.ndarray], np.ndarray]
"""Maps a class table to the non-negative scores of some rows, by row and class."""


class _Trial(NamedTuple):
    """The tables of a model before attenuation, and some `rows` to score with it."""

    common: np.ndarray
    centroids: np.ndarray
    rows: Ints
    scorer: Scorer


_DEFAULT_LOSS = 0.001  # the fraction of the common classes' samples that a rare class may win
_MAX_LOSS = 0.006  # the same fraction, if held-out rare samples show that the class needs it
_RELAXATION_ROWS = (100, 600)  # held-out rows, over which the limit rises to `_MAX_LOSS`
_MAX_LOSS_DIVISOR = 4  # those fractions are divided among up to this many rare classes
# A rare class's mean lead on its held-out rows, in standard deviations, at which the class is
# taken to generalise, and at which it recognises nearly all its samples.
_MIN_LEAD_DEVIATIONS = 0.5
_RELIABLE_LEAD_DEVIATIONS = 3.0
_CALIBRATION_ROWS = 1000
_MIN_TAIL_COUNT = 8
_TAIL_FRACTION = 0.02
_BISECTION_STEPS = 11
_LARGE_CLASS_ROWS = 500  # retraining cannot memorise a class with this many rows
_SIGNIFICANT_GAIN_ERRORS = 1.5  # standard errors, at which no further fold is needed

_log = logging.getLogger(__name__)


class ClassFitter(abc.ABC):
    """The base class with which an engine fits its class table, for a fixed encoder.

    A class table is an array whose first axis is the class. The `rows` that the methods take are
    training samples, numbered as in `index`.
    """

    def __init__(self, index: SampleIndex) -> None:
        self.index = index
        self.is_rare = find_rare_classes(index)
        """Marks the rare classes."""
        self.common_rows = ~self.is_rare[index.targets]
        """Marks the rows of the classes that are not rare."""
        self.has_single_common_class = np.count_nonzero(~self.is_rare) == 1
        self.common_targets = (np.cumsum(~self.is_rare) - 1)[index.targets]
        """Each common row's class index among the common classes."""

    @abc.abstractmethod
    def fit_common_classes(self, rows: Mask, *, retrain: bool) -> np.ndarray:
        """Return the table of the common classes, by class, from one pass or with retraining."""

    @abc.abstractmethod
    def compute_centroid(self, rows: Ints, common_rows: Mask) -> np.ndarray:
        """Return a summary of `rows` of one rare class, for a table fitted to `common_rows`."""

    @abc.abstractmethod
    def attenuate_centroids(self, centroids: np.ndarray, attenuation: Floats) -> np.ndarray:
        """Return the table of the rare classes. An `attenuation` of 1 gives the lowest scores."""

    @abc.abstractmethod
    def create_scorer(self, rows: Ints) -> Scorer:
        """Return a function that scores the ascending `rows` with a table of any classes."""

    def generate_folds(self) -> Iterator[tuple[Mask, Ints]]:
        """Yield the training mask and some validation rows of each fold of the common rows."""
        rows = np.flatnonzero(self.common_rows)
        index, eligible = self.index.select_rows(rows), np.ones(len(rows), np.bool_)
        for _ in range(FOLD_COUNT):
            training, validation = index.split_rows(eligible)
            if not validation.any():
                return
            eligible &= training
            training_mask = self.common_rows.copy()
            training_mask[rows] = training
            yield training_mask, rows[sample_rows(index, validation, 2 * _CALIBRATION_ROWS)]

    def should_retrain(self) -> bool:
        """Cross-validate whether retraining keeps the balanced accuracy of one pass.

        It can memorise a small class among large ones, and then miss that class's new samples.
        """
        if self.has_single_common_class:
            return False
        class_sizes = self.index.count_rows()[~self.is_rare]
        if class_sizes.min() >= min(_LARGE_CLASS_ROWS, class_sizes.max() / 2):
            return True
        targets, gains = np.empty(0, np.int64), np.empty(0)
        weighted_gains = gains
        for training_mask, rows in self.generate_folds():
            scorer, fold_targets = self.create_scorer(rows), self.common_targets[rows]
            one_pass_correct, retrained_correct = (
                scorer(self.fit_common_classes(training_mask, retrain=retrain)).argmax(axis=1)
                == fold_targets
                for retrain in (False, True)
            )
            targets = np.append(targets, fold_targets)
            gains = np.append(gains, retrained_correct.astype(np.int64) - one_pass_correct)
            weighted_gains = gains / np.bincount(targets)[targets]
            if weighted_gains.sum() >= _SIGNIFICANT_GAIN_ERRORS * np.linalg.norm(weighted_gains):
                break
        if weighted_gains.sum() >= 0:
            return True
        _log.info("Retraining lowers the balanced accuracy on held-out samples, so it is left out")
        return False

    def merge_tables(self, common: np.ndarray, rare: np.ndarray) -> np.ndarray:
        """Return the table of all classes, in the order of the labels."""
        table = np.empty((len(self.is_rare), *common.shape[1:]), common.dtype)
        table[~self.is_rare], table[self.is_rare] = common, rare
        return table

    def fit(self, *, retrain: bool = False) -> np.ndarray:
        """Return the table of all classes, from one pass or with retraining."""
        common = self.fit_common_classes(self.common_rows, retrain=retrain)
        if not self.is_rare.any():
            return common
        return _AttenuationSearch(self, common, retrain=retrain).fit_table()


def _estimate_upper_quantile(leads: np.ndarray, fraction: float) -> np.ndarray:
    """Estimate the value that `fraction` of each column exceeds, from an exponential tail."""
    tail_count = min(max(_MIN_TAIL_COUNT, int(_TAIL_FRACTION * len(leads))), len(leads) - 1)
    if tail_count < 1:
        return leads.max(axis=0, initial=-np.inf)
    descending = np.sort(leads, axis=0)[::-1]
    scale = np.mean(descending[:tail_count] - descending[tail_count], axis=0)
    return descending[tail_count] + scale * np.log((tail_count + 1) / (len(leads) + 1) / fraction)


class _AttenuationSearch:
    """Chooses the attenuation of each rare class, given the table of the `common` classes."""

    def __init__(self, fitter: ClassFitter, common: np.ndarray, *, retrain: bool) -> None:
        self._fitter, self._common, index = fitter, common, fitter.index
        self._class_rows = [
            np.flatnonzero(index.targets == k) for k in np.flatnonzero(fitter.is_rare)
        ]
        self._centroids = self._compute_centroids(self._class_rows, fitter.common_rows)
        training_rows = np.flatnonzero(sample_rows(index, fitter.common_rows, _CALIBRATION_ROWS))
        self._training_trials = [self._create_trial(common, self._centroids, training_rows)]
        self._held_out_trials = list(self._fit_trials(retrain=retrain))
        self._rare_trials = list(self._hold_out_rare_rows())

    def _compute_centroids(self, class_rows: list[Ints], common_rows: Mask) -> np.ndarray:
        return np.stack([self._fitter.compute_centroid(rows, common_rows) for rows in class_rows])

    def _create_trial(self, common: np.ndarray, centroids: np.ndarray, rows: Ints) -> _Trial:
        return _Trial(common, centroids, rows, self._fitter.create_scorer(rows))

    def _fit_trials(self, *, retrain: bool) -> Iterator[_Trial]:
        """Cross-validate the common classes, whose scores on their training rows are too high."""
        row_count = 0
        folds = track_progress(self._fitter.generate_folds(), "Calibrating rare classes")
        for training_mask, rows in folds:
            common = self._fitter.fit_common_classes(training_mask, retrain=retrain)
            centroids = self._compute_centroids(self._class_rows, training_mask)
            yield self._create_trial(common, centroids, rows)
            if (row_count := row_count + len(rows)) >= _CALIBRATION_ROWS:
                return

    def _hold_out_rare_rows(self) -> Iterator[_Trial]:
        """Cross-validate the rare classes that have more than one distinct sample."""
        fitter, folds = self._fitter, np.full(len(self._fitter.index.targets), -1)
        for rows in self._class_rows:
            sample_ids = np.unique(fitter.index.hashes[rows], return_inverse=True)[1]
            if sample_ids.any():
                folds[rows] = sample_ids % FOLD_COUNT
        for fold in range(folds.max() + 1):
            class_rows = [rows[folds[rows] != fold] for rows in self._class_rows]
            centroids = self._compute_centroids(class_rows, fitter.common_rows)
            yield self._create_trial(self._common, centroids, np.flatnonzero(folds == fold))

    def _compute_leads(self, trial: _Trial, attenuation: Floats) -> tuple[np.ndarray, Ints]:
        """For each row of `trial`, return the rare classes' leads and the best common class.

        A lead is a rare class's score minus the best common score, as a fraction of the latter.
        """
        fitter = self._fitter
        table = fitter.merge_tables(
            trial.common, fitter.attenuate_centroids(trial.centroids, attenuation)
        )
        scores = trial.scorer(table).astype(np.float64)
        common_scores = scores[:, ~fitter.is_rare]
        best_scores = common_scores.max(axis=1, keepdims=True)
        # Relative leads are comparable between long and short samples.
        leads = (scores[:, fitter.is_rare] - best_scores) / np.maximum(best_scores, 1)
        # A row that matches no class has no correct answer to lose.
        return leads, np.where(scores.any(axis=1), common_scores.argmax(axis=1), -1)

    def _exceeds_loss(self, attenuation: Floats, loss: float) -> Mask:
        """Mark the rare classes that win over `loss` of the correctly classified common rows."""
        fitter, exceeded = self._fitter, np.zeros(len(attenuation), np.bool_)
        fraction = loss / min(len(attenuation), _MAX_LOSS_DIVISOR)
        for trials in filter(None, (self._training_trials, self._held_out_trials)):
            leads = []
            for trial in trials:
                row_leads, predictions = self._compute_leads(trial, attenuation)
                leads.append(row_leads[predictions == fitter.common_targets[trial.rows]])
            exceeded |= _estimate_upper_quantile(np.concatenate(leads), fraction) >= 0
        return exceeded

    def _wins_class_rows(
        self, attenuation: Floats, trials: list[_Trial], deviations: float
    ) -> Mask:
        """Mark the rare classes that lead on their rows of `trials` by over `deviations`."""
        fitter = self._fitter
        leads_by_class: list[list[float]] = [[] for _ in attenuation]
        for trial in trials:
            leads, _ = self._compute_leads(trial, attenuation)
            columns = (np.cumsum(fitter.is_rare) - 1)[fitter.index.targets[trial.rows]]
            for row_leads, column in zip(leads, columns, strict=True):
                leads_by_class[column].append(row_leads[column])
        return np.array(
            [
                bool(class_leads) and np.mean(class_leads) > deviations * np.std(class_leads)
                for class_leads in leads_by_class
            ]
        )

    def _bisect(self, is_too_low: Callable[[Floats], Mask]) -> Floats:
        """Return the lowest attenuation of each rare class that `is_too_low` does not mark."""
        low, high = np.zeros(len(self._centroids)), np.ones(len(self._centroids))
        for _ in range(_BISECTION_STEPS):
            too_low = is_too_low(middle := (low + high) / 2)
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        return high

    def fit_table(self) -> np.ndarray:
        """Return the table of all classes."""
        rare_rows = np.flatnonzero(~self._fitter.common_rows)
        resubstitution_trials = [self._create_trial(self._common, self._centroids, rare_rows)]
        min_safe = self._bisect(lambda values: self._exceeds_loss(values, _DEFAULT_LOSS))
        upper_bound = self._bisect(
            lambda values: self._wins_class_rows(values, resubstitution_trials, 0)
        )
        # A class that misses its training rows at `min_safe` loses nothing by more attenuation.
        lower_bound, upper_bound = min_safe, np.where(upper_bound < min_safe, 1, upper_bound)
        if trials := self._rare_trials:
            # The estimate of a loss is less reliable from fewer rows.
            row_count = sum(len(trial.rows) for trial in self._held_out_trials)
            max_loss = np.interp(row_count, _RELAXATION_ROWS, (_DEFAULT_LOSS, _MAX_LOSS))
            min_relaxed = self._bisect(lambda values: self._exceeds_loss(values, float(max_loss)))
            generalises = self._wins_class_rows(min_relaxed, trials, _MIN_LEAD_DEVIATIONS)
            max_reliable = self._bisect(
                lambda values: self._wins_class_rows(values, trials, _RELIABLE_LEAD_DEVIATIONS)
            )
            lower_bound = np.where(generalises, min_relaxed, min_safe)
            recognises_some = self._wins_class_rows(
                min_safe, trials, -_RELIABLE_LEAD_DEVIATIONS / 2
            )
            upper_bound = np.where(generalises | recognises_some, max_reliable, upper_bound)
        # The midpoint of the two limits leaves a margin for samples unlike the training data.
        attenuation = np.maximum(lower_bound, np.minimum(upper_bound, (min_safe + upper_bound) / 2))
        rare = self._fitter.attenuate_centroids(self._centroids, attenuation)
        return self._fitter.merge_tables(self._common, rare)


def subtract_background(centroids: np.ndarray, background: np.ndarray, weights: Floats) -> Floats:
    """Move each of `centroids` towards the negated `background`, by its weight from 0 to 1."""
    return (1 - weights[:, None]) * centroids - weights[:, None] * background


def compute_log_priors(class_sizes: np.ndarray) -> NDArray[np.float32]:
    """Return the offsets of the training logits that make retraining treat the classes as equal.

    A class at least half as large as the largest has no offset.
    """
    ratios = 2 * np.maximum(class_sizes, 1) / class_sizes.max()
    return np.log(np.minimum(ratios, 1)).astype(np.float32)
