"""The `features` task: rows of numbers, projected to phases."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.array_types import Ints
from ...core.errors import InputError
from ...datasets.examples import Dataset, Example, ReadOptions, subsample_evenly
from ...datasets.readers.feature_samples import read_feature_samples
from ...datasets.readers.labelled import read_features
from ...datasets.schema_inference import encode_training_rows
from ...datasets.split import Mask
from ..answers import Flag
from ..encoders.levels import compute_edges, find_step
from ..model import Model
from ..training.training_set import TrainingSet
from . import algebra, fixed
from .config import GhrrConfig
from .queries import SPECIAL_ITEM, Query, Recipe
from .schema import Schema, check_table_size

_MAX_FITTING_VALUES = 1 << 22
# the fraction of rows at each extreme that is excluded from a feature's scale
_TAIL_FRACTION = 0.005
_MAX_CLIPPED_FRACTION = 0.1
# The ratio of the representable range to the training range. At exactly 2, extreme values would be
# tokens of one half, whose products with the weights are rounding ties, and the bias of hundreds of
# those would shift every phase.
_HEADROOM = 2.1
_MOSTLY_CONSTANT_FRACTION = 0.9  # if more rows than this are equal, no value is an outlier
_MIN_DEVIATION = 0.3  # as a fraction of the feature's range
_MIN_SPARSE_DEVIATION = 0.6  # likewise, for a feature that is mostly constant
_MAX_TAIL_RATIO = 1.1  # of deviation to interquartile range; a normal distribution has 0.74
_MIN_KNOT_VALUES = 20  # distinct values
_MIN_STEP_FRACTION = 0.25
_MIN_STEP_CLASS_SIZE = 20  # with fewer rows in a class, a threshold is too uncertain
_KNOT_LEVELS = 32


def _is_heavy_tailed(column: np.ndarray) -> bool:
    """Return whether the tails dominate the deviation of `column`, excluding its mode."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) < _MIN_KNOT_VALUES:
        return False
    column = column[column != values[counts.argmax()]]
    low, first_quartile, third_quartile, high = np.quantile(
        column, [_TAIL_FRACTION, 0.25, 0.75, 1 - _TAIL_FRACTION]
    )
    return np.clip(column, low, high).std() > _MAX_TAIL_RATIO * (third_quartile - first_quartile)


def _fit_knots(column: np.ndarray, targets: Ints) -> list[float]:
    """Return the knots of a feature that is skewed, or that separates `targets` at a threshold."""
    threshold, step_fraction = find_step(column, targets) if targets.any() else (0.0, 0.0)
    has_step = step_fraction > _MIN_STEP_FRACTION and len(np.unique(column)) >= _MIN_KNOT_VALUES
    if not (has_step or _is_heavy_tailed(column)):
        return []
    edges = compute_edges(column, _KNOT_LEVELS, threshold, step_fraction)
    return np.unique([column.min(), *edges, column.max()]).tolist()


def _are_valid_knots(knots: object) -> bool:
    if not isinstance(knots, list) or len(knots) == 1:
        return False
    is_finite = all(type(knot) is float and math.isfinite(knot) for knot in knots)
    return is_finite and all(low < high for low, high in itertools.pairwise(knots))


def _interpolate_knots(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Map knot k to k, linearly between the `knots`, and extrapolate the end segments."""
    segments = np.clip(np.searchsorted(knots, values, "right") - 1, 0, len(knots) - 2)
    return segments + (values - knots[segments]) / (knots[segments + 1] - knots[segments])


def _fit_scaling(rows: np.ndarray, bandwidth: float) -> dict[str, np.ndarray]:
    """Return each feature's centre, its scale to the token range, and its scaled deviation."""
    clipped_rows = np.clip(
        rows, *np.quantile(rows, [_TAIL_FRACTION, 1 - _TAIL_FRACTION], axis=0, method="nearest")
    )
    mostly_constant = np.mean(rows == np.median(rows, axis=0), axis=0) > _MOSTLY_CONSTANT_FRACTION
    # keep the values of a sparse feature
    clipped_rows = np.where(mostly_constant, rows, clipped_rows)
    ranges = np.ptp(clipped_rows, axis=0)
    if not (is_varying := ranges > 0).any():
        raise InputError("no feature varies in the training data; check the columns")
    centres = clipped_rows.min(axis=0) + ranges / 2
    # Dividing a nearly constant feature by its tiny deviation would make it dominate the others.
    raw_deviations = clipped_rows.std(axis=0)
    min_deviation_fractions = np.where(mostly_constant, _MIN_SPARSE_DEVIATION, _MIN_DEVIATION)
    deviations = np.maximum(raw_deviations, ranges * min_deviation_fractions)
    deviations *= np.sqrt(np.mean((raw_deviations[is_varying] / deviations[is_varying]) ** 2))
    # With larger spans, weights within three standard deviations would overflow the item format.
    max_spans = (
        deviations
        * bandwidth
        * math.sqrt(is_varying.sum())
        * 2
        * np.pi
        * fixed.TURNS_PER_UNIT_PHASE
        / 3
    )
    spans = np.minimum(_HEADROOM * np.abs(rows - centres).max(axis=0), max_spans)
    spans[~is_varying] = np.inf  # a constant feature gets a scale of 0
    if np.mean(np.any(np.abs(rows - centres) > spans, axis=1)) > _MAX_CLIPPED_FRACTION:
        raise InputError(f"bandwidth {bandwidth} is too narrow for the features' range; raise it")
    return {"centres": centres, "scales": 1 / spans, "deviations": deviations / spans}


def select_scaling_rows(data: TrainingSet, common_rows: Mask) -> Dataset:
    """Return the encoded rows of `data` to which the scaling of the features is fitted.

    Rare classes must not change the scale of a feature that varies in `common_rows`. A feature that
    varies only in rare rows would get a scale of 0, so those rows are added with only that feature.
    """
    if common_rows.all():
        return data
    common, rare = (list(data.select_rows(mask)) for mask in (common_rows, ~common_rows))
    values = np.array([row.values for _, row in common])
    is_constant, medians = np.ptp(values, axis=0) == 0, np.median(values, axis=0)
    label, _ = common[0]
    for _, row in rare:
        if np.any((masked := np.where(is_constant, row.values, medians)) != medians):
            common.append((label, dataclasses.replace(row, values=masked)))
    return Dataset(common.__iter__)


class FeatureSchema(Schema):
    """Encodes a row x as Q·diag(exp(i w·x)), so that similarity is a Gaussian kernel of rows.

    A skewed feature is first mapped through its `knots`. Each feature is then scaled so that its
    training range, without outliers, fills half of the token range. The weights compensate for that
    scale, so the kernel is `bandwidth`·√features standard deviations wide.
    """

    @staticmethod
    def read_dataset(data: Any, config: GhrrConfig, options: ReadOptions) -> Dataset:
        return read_features(data, options)

    def read_samples(self, data: Any, options: ReadOptions, model: Model) -> Iterator[object]:
        return read_feature_samples(data, options, model)

    @classmethod
    def fit(cls, examples: Iterable[Example], config: GhrrConfig) -> tuple[Self, set[str], int]:
        input_schema, encoded = encode_training_rows(examples)
        feature_count = len(input_schema.input_names)
        check_table_size("features", feature_count, config)
        labels = {label for label, _ in encoded}
        sampled_rows = list(
            subsample_evenly(encoded, max(2, _MAX_FITTING_VALUES // max(1, feature_count)))
        )
        rows = np.array([row.values for _, row in sampled_rows], order="F")
        targets = np.unique([label for label, _ in sampled_rows], return_inverse=True)[1]
        if np.bincount(targets).min() < _MIN_STEP_CLASS_SIZE:
            targets[:] = 0
        knots = [_fit_knots(column, targets) for column in rows.T]
        for column, feature_knots in zip(rows.T, knots, strict=True):
            if feature_knots:
                column[:] = _interpolate_knots(column, np.array(feature_knots))
        scaling = {
            key: values.tolist() for key, values in _fit_scaling(rows, config.bandwidth).items()
        }
        fitted_parameters = (
            input_schema.get_name_lists() | scaling | ({"knots": knots} if any(knots) else {})
        )
        return cls(config, fitted_parameters, input_schema), labels, feature_count

    @staticmethod
    def generate_synthetic_examples(
        rng: np.random.Generator, config: GhrrConfig
    ) -> Iterator[Example]:
        return (("", row) for row in rng.normal(size=(50, 16)).tolist())

    @property
    def recipe(self) -> Recipe:
        return Recipe(features=True)

    @cached_property
    def names(self) -> list[str]:  # pyright: ignore[reportIncompatibleMethodOverride]
        names = self.input_schema.input_names
        for parameters in (self.fitted_parameters["centres"], self.fitted_parameters["scales"]):
            is_finite = all(type(value) is float and math.isfinite(value) for value in parameters)
            if not (is_finite and len(parameters) == len(names)):
                raise InputError("its scaling does not fit its features; train again")
        knot_lists = self.fitted_parameters.get("knots", [[]] * len(names))
        if len(knot_lists) != len(names) or not all(map(_are_valid_knots, knot_lists)):
            raise InputError("its knots do not fit its features; train again")
        return names

    @cached_property
    def _knots(self) -> dict[int, np.ndarray]:
        """The knots of each feature that has any, by index."""
        knot_lists = enumerate(self.fitted_parameters.get("knots", ()))
        return {feature: np.array(knots) for feature, knots in knot_lists if knots}

    @property
    def item_count(self) -> int:
        return 1 + len(self.names)

    def draw_items(self, rng: np.random.Generator) -> np.ndarray:
        config, deviations = self.config, np.array(self.fitted_parameters["deviations"])
        is_varying = deviations > 0
        kernel_widths = (
            config.bandwidth
            * math.sqrt(is_varying.sum())
            * np.where(is_varying, deviations, np.inf)
        )
        radians = (
            rng.normal(size=(len(kernel_widths), config.dim, config.order))
            / kernel_widths[:, None, None]
        )
        items = np.zeros((self.item_count, config.dim, config.values_per_matrix), np.float32)
        items[1:, :, :: 2 * config.order + 2] = np.clip(
            radians / (2 * np.pi * fixed.TURNS_PER_UNIT_PHASE), -1, 1
        )
        items = items.reshape(self.item_count, -1)
        items[SPECIAL_ITEM] = algebra.flatten(
            algebra.random_unitaries(rng, (config.dim,), config.order)
        )
        return items

    def draw_random_tokens(self, rng: np.random.Generator) -> np.ndarray:
        return fixed.convert_to_fixed(
            rng.uniform(-0.5, 0.5, len(self.names)), self.config.encode_bits
        )

    def prepare(self, sample: object) -> Query:
        row = self.input_schema.encode_row(sample)
        with np.errstate(over="ignore"):  # values that overflow are clipped below
            values = row.values.copy()
            for feature, knots in self._knots.items():
                values[feature] = _interpolate_knots(values[feature], knots)
            scaled = (values - self.fitted_parameters["centres"]) * self.fitted_parameters["scales"]
            unrounded = scaled.astype(np.float32)
        flags = Flag(Flag.IMPUTED * row.is_imputed)
        flags = flags | Flag.CLIPPED if np.any(np.abs(scaled) > 1) else flags
        tokens = fixed.convert_to_fixed(np.clip(scaled, -1, 1), self.config.encode_bits)
        return Query(tokens, flags, unrounded)
