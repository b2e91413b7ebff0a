"""Estimating a new model's accuracy with a trial model that has not seen the validation samples."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...datasets.examples import Dataset
from ...datasets.split import FOLD_COUNT, Mask
from ..config import Config
from ..evaluation import Evaluation, evaluate
from ..model import Model
from .training_set import TrainingSet, find_rare_classes, sample_rows

MIN_VALIDATION_SAMPLES = 10

_MAX_TRIAL_ROWS = 10_000
_MAX_TRIAL_LENGTH = 1 << 22  # symbols or features, in all the rows together
_MAX_VALIDATION_ROWS = 5000
_SMALL_CLASS_ROWS = 10  # a class with fewer rows is reported even if it is not rare


@dataclass(frozen=True, kw_only=True)
class TrainingReport:
    """A `model` that was trained on all the data, and the held-out accuracy of a trial model."""

    model: Model
    validation: Evaluation | None = None
    """`None` if the data could not be validated."""
    validation_note: str
    """How `validation` was measured, or why it could not be."""
    trial_samples: int | None = None
    """The number of samples that the validated model was trained on."""
    small_classes: dict[str, int] = field(default_factory=dict)
    """The number of distinct samples of each class that has very few."""

    def as_json(self) -> dict[str, Any]:
        """Return the validation keys that `train` prints, with `None` for what was not measured."""
        keys = {
            "validation_accuracy": "accuracy",
            "validation_balanced_accuracy": "balanced_accuracy",
            "majority_accuracy": "majority_accuracy",
            "validation_samples": "samples",
        }
        return {key: getattr(self.validation, name, None) for key, name in keys.items()} | {
            "trial_samples": self.trial_samples,
            "validation_note": self.validation_note,
            "small_classes": self.small_classes,
        }


@contextlib.contextmanager
def _suppress_log() -> Iterator[None]:
    """Suppress log messages below ERROR, so that a trial does not repeat those of training."""
    logger = logging.getLogger(__name__.partition(".")[0])
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _find_small_classes(data: TrainingSet) -> dict[str, int]:
    index = data.index
    is_small = find_rare_classes(index) | (index.count_rows() < _SMALL_CLASS_ROWS)
    sizes = index.count_rows(index.copy_ranks == 0)
    return {index.labels[k]: int(sizes[k]) for k in np.flatnonzero(is_small)}


def _train_trial(model: Model, data: TrainingSet, config: Config) -> tuple[Model, Mask]:
    """Return the engine's trial model or a new one of bounded cost, and its training mask."""
    training_mask = data.index.masks[0]
    if data.trial_tables:
        return dataclasses.replace(model, **data.trial_tables), training_mask
    total_length = sum(len(sample) + 1 for _, sample in data)
    max_rows = min(_MAX_TRIAL_ROWS, _MAX_TRIAL_LENGTH * len(training_mask) // total_length)
    training_mask = sample_rows(data.index, training_mask, max_rows)
    with _suppress_log():
        return model.train(data.select_rows(training_mask), config), training_mask


def validate_model(model: Model, data: Dataset, config: Config) -> TrainingReport:
    """Return the report on `model`, which was trained on `data` with the resolved `config`."""
    if not isinstance(data, TrainingSet):
        recall = evaluate(model, data, limit=_MAX_VALIDATION_ROWS // FOLD_COUNT)
        note = f"Recall of {recall.samples:,} stored facts, since a graph answers no others"
        return TrainingReport(model=model, validation=recall, validation_note=note)

    index, small_classes = data.index, _find_small_classes(data)
    report = TrainingReport(model=model, validation_note="", small_classes=small_classes)
    unit = "samples" if index.groups is None else "samples of whole groups"
    if (distinct_count := len(np.unique(index.hashes[index.masks[1]]))) < MIN_VALIDATION_SAMPLES:
        note = (
            f"Too little data to validate: {distinct_count} different {unit} can be held out, "
            f"and {MIN_VALIDATION_SAMPLES} are needed"
        )
        return dataclasses.replace(report, validation_note=note)
    try:
        trial_model, training_mask = _train_trial(model, data, config)
    except InputError as error:
        note = f"Too little data to validate: without the held-out samples, {error}"
        return dataclasses.replace(report, validation_note=note)

    validation_mask = sample_rows(index, index.masks[1], _MAX_VALIDATION_ROWS)
    validation = evaluate(trial_model, Dataset(data.select_rows(validation_mask).read))
    trial_count, available_count = int(training_mask.sum()), int(index.masks[0].sum())
    subset_note = f"only {trial_count:,} of " * (trial_count < available_count)
    note = (
        f"Measured on {validation.samples:,} held-out {unit}, with a separate model trained on "
        f"{subset_note}the other {available_count:,}"
    )
    return dataclasses.replace(
        report, validation=validation, validation_note=note, trial_samples=trial_count
    )
