"""A GHRR model in fixed point: the specification of the accelerator's answers."""

import dataclasses
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.array_types import Ints
from ...core.errors import InputError
from ...datasets.examples import Dataset, Example, ReadOptions, subsample_evenly
from ...datasets.feature_lines import parse_feature_line
from ...datasets.input_schema import InputSchema
from ...datasets.labels import create_numbered_labels
from ...datasets.schema_inference import encode_training_rows
from ..answers import Answers, Flag
from ..model import Model
from . import fixed
from .config import GhrrConfig
from .encoder import Encoder
from .queries import Query
from .schema import Schema, check_table_size
from .sequences import TextSchema
from .training import SCHEMAS, FloatModel, fit_schema, train_float

_CALIBRATION_SAMPLES = 64


def _get_clip_deviations(bits: int) -> float:
    """Return the clip level, in standard deviations, with the minimum `bits`-bit Gaussian error."""
    return 0.4 * bits + 0.9


def _quantise_classes(classes: np.ndarray, bits: int) -> np.ndarray:
    """Scale each class separately to fill `bits` bits. The search is invariant to that scale."""
    result = np.empty(classes.shape, np.int16)
    for row, vector in zip(result, classes, strict=True):
        clip_level = min(
            np.abs(vector).max(), _get_clip_deviations(bits) * np.sqrt(np.mean(vector**2))
        )
        row[:] = fixed.convert_to_fixed(vector / clip_level * (1 - 2.0 ** (1 - bits)), bits)
    return result


def _calibrate_shift(encoder: Encoder, queries: Sequence[Query], config: GhrrConfig) -> int:
    """Return the right shift at which the median query best fills the `search_bits` range."""
    rms_values = [
        np.sqrt(np.mean(np.square(sums, dtype=np.float64), axis=1))
        / 2.0 ** fixed.compute_growth_bits(term_counts)
        for sums, term_counts in encoder.encode_sums(queries)
    ]
    nonzero_rms = [rms for rms in np.concatenate(rms_values) if rms] or [
        2 ** (config.encode_bits - 2)
    ]
    clip_level = _get_clip_deviations(config.search_bits) * float(np.median(nonzero_rms))
    return min(max(0, round(math.log2(clip_level)) + 1), fixed.MAX_SHIFT)


def add_input_flags(answers: Answers, queries: Sequence[Query]) -> Answers:
    """Return `answers` with the flags that were raised while `queries` were prepared."""
    input_flags = np.array([query.flags for query in queries], np.int64)
    return dataclasses.replace(answers, flags=answers.flags | input_flags)


@dataclass(frozen=True, eq=False)
class GhrrModel(Model):
    """A trained GHRR model in fixed point.

    Attributes:
        config: The settings.
        items: The item table: one flat vector of `encode_bits`-bit integers for each item.
        classes: The codebook: one flat vector of `search_bits`-bit integers for each class.
        shift: The right shift that scales an encoding to a query.
        fitted_parameters: The fitted parameters of the task's schema, as JSON values.
    """

    config: GhrrConfig  # pyright: ignore[reportIncompatibleVariableOverride]
    items: np.ndarray
    classes: np.ndarray
    shift: int
    fitted_parameters: dict[str, Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        config = self.config
        for name, row_count, bits in (
            ("items", self.schema.item_count, config.encode_bits),
            ("classes", len(self.labels), config.search_bits),
        ):
            table, max_value = getattr(self, name), fixed.get_max_value(bits)
            has_valid_shape = table.dtype.kind == "i" and table.shape == (
                row_count,
                config.value_count,
            )
            if not (has_valid_shape and -max_value - 1 <= table.min() and table.max() <= max_value):
                raise InputError(
                    f"{name} must be {row_count} by {config.value_count} {bits}-bit integers"
                )
        if not 0 <= self.shift <= fixed.MAX_SHIFT:
            raise InputError(f"shift must be between 0 and {fixed.MAX_SHIFT}, got {self.shift}")
        if self.capacity < len(self.labels):
            raise InputError(
                f"capacity must be at least the {len(self.labels)} classes, got {self.capacity}"
            )

    @classmethod
    def read(cls, data: Any, config: GhrrConfig, options: ReadOptions) -> Dataset:
        return SCHEMAS[config.task].read_dataset(data, config, options)

    def read_samples(self, data: Any, options: ReadOptions) -> Iterator[object]:
        return self.schema.read_samples(data, options, self)

    @classmethod
    def encode_dataset(cls, examples: Dataset, config: GhrrConfig) -> Dataset:
        return encode_training_rows(examples)[1] if config.task == "features" else examples

    @classmethod
    def from_float_model(cls, model: FloatModel, examples: Iterable[Example]) -> Self:
        """Round `model` to fixed point, and calibrate the query scale on `examples`."""
        schema, config = model.schema, model.schema.config
        items = np.stack([fixed.convert_to_fixed(item, config.encode_bits) for item in model.items])
        encoder = Encoder(items, config.order, schema.recipe, config.encode_bits)
        queries = [
            schema.prepare(sample) for _, sample in subsample_evenly(examples, _CALIBRATION_SAMPLES)
        ]
        shift = _calibrate_shift(encoder, queries, config)
        classes = _quantise_classes(model.classes, config.search_bits)
        return cls(
            config,
            model.labels,
            items,
            classes,
            shift,
            schema.fitted_parameters,
            input_schema=schema.input_schema,
        )

    @classmethod
    def resolve_config(cls, examples: Dataset, config: GhrrConfig) -> GhrrConfig:
        return config.resolve_text_settings(examples) if config.task == "text" else config

    @classmethod
    def train(cls, examples: Iterable[Example], config: GhrrConfig) -> Self:
        return cls.from_float_model(train_float(examples, config), examples)

    @classmethod
    def create_random(cls, config: GhrrConfig, classes: int) -> Self:
        labels, rng = create_numbered_labels(classes), np.random.default_rng(config.seed)
        check_table_size("classes", classes, config)
        examples = list(SCHEMAS[config.task].generate_synthetic_examples(rng, config))
        schema, _ = fit_schema(examples, dataclasses.replace(config, max_length=None))
        schema = dataclasses.replace(schema, config=config)
        vectors = rng.standard_normal((classes, config.value_count), np.float32)
        return cls.from_float_model(
            FloatModel(schema, labels, schema.draw_items(rng), vectors), examples
        )

    @classmethod
    def from_tables(
        cls, config: GhrrConfig, labels: tuple[str, ...], tables: Mapping[str, np.ndarray]
    ) -> Self:
        fitted_parameters = json.loads(tables["schema"].tobytes())
        schema = (
            InputSchema.from_name_lists(fitted_parameters)
            if config.task == "features"
            else InputSchema()
        )
        items, classes, shift = tables["items"], tables["classes"], int(tables["shift"][0])
        return cls(config, labels, items, classes, shift, fitted_parameters, input_schema=schema)

    def get_tables(self) -> dict[str, np.ndarray]:
        config = self.config
        return {
            "items": self.items.astype(np.int8 if config.encode_bits <= 8 else np.int16),
            "classes": self.classes.astype(np.int8 if config.search_bits <= 8 else np.int16),
            "shift": np.array([self.shift], np.uint8),
            "schema": np.frombuffer(json.dumps(self.fitted_parameters).encode(), np.uint8),
        }

    @cached_property
    def schema(self) -> Schema:
        """The task's schema, which converts samples to queries."""
        return SCHEMAS[self.config.task](self.config, self.fitted_parameters, self.input_schema)

    @property
    def capacity(self) -> int:
        """The maximum number of candidates that the hardware can search in one job."""
        return self.config.capacity or len(self.labels)

    @property
    def memory_bits(self) -> int:
        return self.classes.size * self.config.search_bits

    @property
    def binary(self) -> bool:
        return isinstance(self.schema, TextSchema) and self.config.symbols.is_bytes

    def prepare(self, sample: object) -> Query:
        """Convert `sample` to the raw tokens that the accelerator reads."""
        if isinstance(sample, str) and self.input_schema.features:
            sample = parse_feature_line(sample, self)
            if not sample:
                return Query(np.empty(0, np.int16), Flag.TOO_SHORT)
        return self.schema.prepare(sample)

    def generate_random_samples(self, count: int) -> list[Query]:
        rng, schema = np.random.default_rng(self.config.seed), self.schema
        return [Query(schema.draw_random_tokens(rng)) for _ in range(count)]

    def encode(self, queries: Sequence[Query], shift: int | None = None) -> Iterator[Ints]:
        """Yield the queries' flat `search_bits` vectors in batches, scaled by `shift` if given."""
        config, shift = self.config, self.shift if shift is None else shift
        encoder = Encoder(self.items, config.order, self.schema.recipe, config.encode_bits)
        for sums, term_counts in encoder.encode_sums(queries):
            yield fixed.quantise(sums, term_counts, shift, config.search_bits)

    def classify(self, samples: Sequence[Query], /) -> Answers:
        codebook = fixed.Codebook(self.classes)
        batch_answers = list(map(codebook.search, self.encode(samples))) or [
            codebook.search(self.classes[:0])
        ]
        return add_input_flags(Answers.join(batch_answers), samples)

    def updated(self, index: int, query: Query, sign: int, shift: int | None = None) -> Self:
        """Return a copy of the model after the accelerator's update of one class.

        Args:
            index: The index of the class.
            query: A prepared sample.
            sign: 1 to add the query's encoding to the class, or -1 to subtract it.
            shift: The right shift of the encoding. The default is the model's `shift`.
        """
        classes = self.classes.copy()
        (encoding,) = next(self.encode([query], shift))
        classes[index] = fixed.update_class(classes[index], encoding, sign, self.config.search_bits)
        return dataclasses.replace(self, classes=classes)
