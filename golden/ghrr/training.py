"""Training in floating point. Its model is also the accuracy reference for fixed point."""

import copy
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from ...core.array_types import Ints
from ...core.errors import InputError
from ...datasets.examples import Example, subsample_evenly
from ...datasets.labels import sort_labels
from ...datasets.schema_inference import encode_training_rows
from ...datasets.split import Mask
from ..answers import Answers, Flag
from ..model import split_batches
from ..training.losses import compute_cross_entropy_gradient
from ..training.optimizer import Adam, generate_minibatches
from ..training.rare_classes import (
    ClassFitter,
    Floats,
    Scorer,
    compute_log_priors,
    subtract_background,
)
from ..training.training_set import MIN_CLASS_SIZE, TrainingSet, find_rare_classes, sample_rows
from .config import GhrrConfig
from .encoder import Encoder
from .facts import GraphSchema, collect_facts
from .features import FeatureSchema, select_scaling_rows
from .fixed import SCORE_BITS
from .queries import SPECIAL_ITEM, Query
from .schema import Schema, check_table_size
from .sequences import SequenceSchema, TextSchema

SCHEMAS: dict[str, type[Schema]] = {
    "sequence": SequenceSchema,
    "text": TextSchema,
    "features": FeatureSchema,
    "graph": GraphSchema,
}

_MAX_RETRAINING_VALUES = 1 << 27  # encoding values kept in memory; larger data is subsampled
_GRAPH_RMS = 0.25  # so that the graph vector saturates at four standard deviations
_MAX_VALIDATION_VALUES = 1 << 14  # leading values of each encoding that validation uses
_BATCH_SIZE = 128
_MIN_THREADED_VALUES = 1 << 16  # in a smaller codebook, BLAS threads slow each step down
_INVERSE_TEMPERATURE = 100.0
_LEARNING_RATE = 0.03

_log = logging.getLogger(__name__)


def normalise_rows(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` with each non-zero row scaled to unit length."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(norms > 0, norms, 1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class FloatModel:
    """A model before rounding. It is a `Backend`, so `evaluate` can measure its accuracy.

    Attributes:
        schema: Converts samples to queries.
        labels: The label of each class.
        items: One flat vector for each item.
        classes: One flat vector for each class.
    """

    schema: Schema
    labels: tuple[str, ...]
    items: np.ndarray
    classes: np.ndarray

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.items, self.schema.config.order, self.schema.recipe, None)

    def classify(self, samples: Sequence[Query], /) -> Answers:
        classes = normalise_rows(self.classes)
        cosines = np.concatenate(
            [normalise_rows(sums) @ classes.T for sums, _ in self.encoder.encode_sums(samples)]
        )
        flags = np.array([query.flags for query in samples]) | ~cosines.any(axis=1) * Flag.NO_MATCH
        scores = np.round(cosines * 2**SCORE_BITS).astype(np.int64)
        return Answers(cosines.argmax(axis=1), scores.max(axis=1), flags, scores)


def _retrain_classes(
    classes: np.ndarray, encodings: np.ndarray, targets: Ints, epochs: int, rng: np.random.Generator
) -> np.ndarray:
    """Return unit-length `classes` after Adam has minimised the cross-entropy of their cosines.

    Each step adds an encoding to its target class, and subtracts it from the other classes in
    proportion to their softmax probability. It needs only dot products of flat vectors.
    """
    classes = normalise_rows(classes)
    log_priors = compute_log_priors(np.bincount(targets, minlength=len(classes)))
    optimizer = Adam(classes)
    minibatches = generate_minibatches(rng, len(targets), batch_size=_BATCH_SIZE, epochs=epochs)
    for rows, decay in minibatches:
        batch = encodings[rows]
        logits = batch @ classes.T * _INVERSE_TEMPERATURE + log_priors
        gradient = compute_cross_entropy_gradient(logits, targets[rows]).T @ batch
        # Remove the radial component, because the classes are constrained to unit length.
        gradient -= classes * np.sum(gradient * classes, axis=1, keepdims=True)
        learning_rate = _LEARNING_RATE * decay / np.sqrt(classes.shape[1])
        classes = normalise_rows(classes - learning_rate * optimizer.compute_direction(gradient))
    return classes


class _GhrrFitter(ClassFitter):
    """Fits the class vectors of `model` to `data`. The items of `model` must already be drawn."""

    def __init__(self, model: FloatModel, data: TrainingSet, rng: np.random.Generator) -> None:
        super().__init__(data.index)
        self._schema, self._encoder, self._data, self._rng = model.schema, model.encoder, data, rng
        self._totals = self._bundle_rows(self.common_rows)
        labels = itertools.compress(model.labels, ~self.is_rare)
        for label, vector in zip(labels, self._totals, strict=True):
            if not vector.any():
                raise InputError(
                    f"no sample of {label!r} has enough known symbols; check the alphabet"
                )
        self._background = normalise_rows(normalise_rows(self._totals).sum(axis=0, keepdims=True))

    def _bundle_rows(self, mask: Mask) -> np.ndarray:
        """Return the sum of the encodings of each common class, over the rows in `mask`."""
        class_count, start = int(np.count_nonzero(~self.is_rare)), 0
        totals = np.zeros((class_count, self._schema.config.value_count), np.float32)
        targets = self.common_targets[mask]
        for batch in split_batches(self._data.select_rows(mask)):
            queries = [self._schema.prepare(sample) for _, sample in batch]
            batch_targets = targets[start : (start := start + len(batch))]
            totals += self._encoder.sum_by_group(queries, batch_targets, class_count)
        return totals

    def _encode_rows(self, rows: Ints, max_values: int | None = None) -> np.ndarray:
        """Return the unit-length encodings of the ascending `rows`, cut to `max_values`."""
        examples = self._data.select_rows(np.isin(np.arange(len(self.common_rows)), rows))
        queries = [self._schema.prepare(sample) for _, sample in examples]
        encodings, start = np.empty((len(rows), self._totals[0, :max_values].size), np.float32), 0
        for sums, _ in self._encoder.encode_sums(queries):
            encodings[start : (start := start + len(sums))] = normalise_rows(sums[:, :max_values])
        return encodings

    @cached_property
    def _retraining_set(self) -> tuple[Ints, np.ndarray]:
        """Evenly spaced common rows plus extra rows of small classes, and their encodings."""
        max_count = _MAX_RETRAINING_VALUES // self._schema.config.value_count
        numbered_rows = list(enumerate(np.flatnonzero(self.common_rows).tolist()))
        rows = np.array([row for _, row in subsample_evenly(numbered_rows, max_count)])
        is_scarce = (self.index.count_rows(rows) < MIN_CLASS_SIZE)[self.index.targets]
        if len(self._totals) * MIN_CLASS_SIZE <= max_count:
            rows = np.union1d(
                rows, np.flatnonzero(sample_rows(self.index, self.common_rows & is_scarce, 0))
            )
        return rows, self._encode_rows(rows)

    @cached_property
    def _rare_encodings(self) -> dict[int, np.ndarray]:
        rows = np.flatnonzero(~self.common_rows)
        return dict(zip(rows.tolist(), self._encode_rows(rows), strict=True))

    def fit_common_classes(self, rows: Mask, *, retrain: bool) -> np.ndarray:
        classes, excluded = self._totals, self.common_rows & ~rows
        if excluded.any():
            classes = classes - self._bundle_rows(excluded)
        if not retrain:
            return classes
        retraining_rows, encodings = self._retraining_set
        targets, epochs = self.common_targets[retraining_rows], self._schema.config.epochs
        if excluded.any():
            encodings, targets = encodings[rows[retraining_rows]], targets[rows[retraining_rows]]
        with threadpool_limits(1 if classes.size < _MIN_THREADED_VALUES else None, "blas"):
            return _retrain_classes(classes, encodings, targets, epochs, copy.deepcopy(self._rng))

    def compute_centroid(self, rows: Ints, common_rows: Mask) -> np.ndarray:
        return normalise_rows(np.sum([self._rare_encodings[row] for row in rows], axis=0)[None])[0]

    def attenuate_centroids(self, centroids: np.ndarray, attenuation: Floats) -> np.ndarray:
        return subtract_background(centroids, self._background, attenuation)

    def create_scorer(self, rows: Ints) -> Scorer:
        encodings = self._encode_rows(rows, _MAX_VALIDATION_VALUES)
        is_nonzero = encodings.any(axis=1, keepdims=True)
        return lambda classes: (
            encodings @ normalise_rows(classes[:, :_MAX_VALIDATION_VALUES]).T + is_nonzero
        )


def _bundle_facts(model: FloatModel, schema: GraphSchema, examples: Iterable[Example]) -> None:
    """Store all facts in the special item of `model`, and use the labels' items as classes."""
    if schema.config.epochs:
        raise InputError("a graph is stored in one pass; set epochs=0")
    fact_queries = [schema.create_fact_query(fact) for fact in collect_facts(examples)]
    if len(fact_queries) > schema.config.value_count // 10:
        _log.warning(
            "%d facts overload a vector of %d values, so many will not be recalled; raise dim",
            len(fact_queries),
            schema.config.value_count,
        )
    (graph_vector,) = model.encoder.sum_by_group(
        fact_queries, np.zeros(len(fact_queries), np.int64), 1
    )
    model.items[SPECIAL_ITEM] = graph_vector * _GRAPH_RMS / np.sqrt(np.mean(graph_vector**2))
    model.classes[:] = model.items[[schema.item_indices[label] for label in model.labels]]


def fit_schema(examples: Iterable[Example], config: GhrrConfig) -> tuple[Schema, set[str]]:
    """Return the schema fitted to `examples`, and their labels.

    The schema's `max_length` is raised to the length of the longest example.
    """
    schema, labels, max_length = SCHEMAS[config.task].fit(examples, config)
    if max_length > (limit := config.max_training_length):
        raise InputError(f"a sample has {max_length} tokens, over max_length ({limit}); split it")
    config = dataclasses.replace(config, max_length=max(config.effective_max_length, max_length))
    check_table_size("items", schema.item_count, config)
    return dataclasses.replace(schema, config=config), labels


def _draw_model(schema: Schema, labels: tuple[str, ...], rng: np.random.Generator) -> FloatModel:
    check_table_size("classes", len(labels), schema.config)
    classes = np.zeros((len(labels), schema.config.value_count), np.float32)
    return FloatModel(schema, labels, schema.draw_items(rng), classes)


def train_float(examples: Iterable[Example], config: GhrrConfig) -> FloatModel:
    """Train a GHRR model, and return it before rounding to fixed point.

    Each class is bundled in one pass, and then retrained for `config.epochs` epochs. For the
    `graph` task, all facts are bundled into one vector instead.

    Args:
        examples: (label, sample) pairs, which can be iterated more than once.
        config: The settings.

    Returns:
        A model that `evaluate` accepts as its `backend`.

    Raises:
        InputError: If the examples do not suit the task, or exceed a size limit.
    """
    rng = np.random.default_rng(config.seed)
    if config.task == "graph":
        schema, labels = fit_schema(examples, config)
        assert isinstance(schema, GraphSchema)
        model = _draw_model(schema, sort_labels(labels), rng)
        _bundle_facts(model, schema, examples)
        return model
    if config.task == "features":
        examples = encode_training_rows(examples)[1]
    data = schema_examples = TrainingSet.build(examples, config).expand_strands(config)
    is_common = ~find_rare_classes(data.index)
    if config.task == "features" and np.count_nonzero(is_common) > 1:
        schema_examples = select_scaling_rows(data, is_common[data.index.targets])
    model = _draw_model(fit_schema(schema_examples, config)[0], data.index.labels, rng)
    fitter = _GhrrFitter(model, data, rng)
    model.classes[:] = fitter.fit(retrain=config.epochs > 0 and fitter.should_retrain())
    return model
