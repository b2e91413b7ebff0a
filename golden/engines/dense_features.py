"""The `dense-features` engine: the record encoder with the majority back end."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ...core.errors import InputError
from ...core.settings import declare_setting
from ...datasets.examples import Dataset, Example, ReadOptions
from ...datasets.feature_lines import parse_feature_line
from ...datasets.input_schema import CountError, InputSchema, number_columns
from ...datasets.labels import create_numbered_labels
from ...datasets.readers.feature_samples import read_feature_samples
from ...datasets.readers.labelled import read_features
from ...datasets.schema_inference import encode_training_rows
from ...datasets.split import SampleIndex
from ..answers import Flag
from ..backend.bits import Bits, Words, pack
from ..backend.config import MAX_DIM, BackendConfig
from ..backend.majority import MajorityModel, threshold_by_majority
from ..backend.model import pack_table, unpack_table
from ..encoders.levels import Quantiser
from ..encoders.records import RecordEncoder
from ..text.alphabet import Alphabet
from ..training.ngram import check_distinct_classes
from ..training.records import RecordFitter, generate_level_vectors
from ..training.training_set import TrainingSet

MAX_FEATURES = (1 << 16) - 1
MAX_ID_BITS = 1 << 27
DEFAULT_FEATURE_COUNT = 16


@dataclass(frozen=True, kw_only=True)
class RecordConfig(BackendConfig):
    """The settings of the `dense-features` engine. A sample has one level code per feature."""

    engine: ClassVar[str] = "dense_features"

    dim: int = declare_setting(2048, between=(2, MAX_DIM))
    seed: int = declare_setting(0, between=(0, 2**63 - 1))
    levels: int = declare_setting(16, between=(2, 256))
    epochs: int = declare_setting(30, between=(0, 10_000))
    features: int | None = declare_setting(None, between=(1, MAX_FEATURES))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (feature_count := self.effective_max_length) * self.dim > MAX_ID_BITS:
            raise InputError(
                f"{feature_count} features of {self.dim} bits pass the limit of {MAX_ID_BITS} "
                "bits; lower dim"
            )

    @cached_property
    def symbols(self) -> Alphabet:
        """The level codes, from 0 to `levels - 1`."""
        codes = Alphabet.from_name("bytes")
        return Alphabet(codes.symbols[: self.levels], codes.encode)

    @property
    def span(self) -> int:
        return 1

    @property
    def term_density(self) -> float:
        return 0.5

    @property
    def effective_max_length(self) -> int:
        """The number of values in a sample."""
        return self.features or DEFAULT_FEATURE_COUNT

    @property
    def length_limit(self) -> int:
        return self.effective_max_length


def _read_training_rows(
    examples: Iterable[Example], config: RecordConfig
) -> tuple[RecordConfig, InputSchema, SampleIndex, np.ndarray]:
    """Return `config` with its feature count, the input schema, the index and the encoded rows."""
    schema, encoded = encode_training_rows(examples)
    if config.features not in (None, count := len(schema.input_names)):
        raise InputError(f"features is {config.features}, but the data has {count}; leave it unset")
    config = dataclasses.replace(config, features=count)
    data = TrainingSet.build(encoded, config)
    config.check_class_memory_size(len(data.index.labels))
    return config, schema, data.index, np.array([row.values for _, row in data])


@dataclass(frozen=True, eq=False)
class RecordModel(MajorityModel):
    """A model of rows of numbers, whose `items` are the level vectors.

    Attributes:
        ids: One ID vector of `dim` booleans for each feature.
        quantiser: Converts the values of a row to level codes, on the host.
    """

    config: RecordConfig
    ids: Bits
    quantiser: Quantiser

    def __post_init__(self) -> None:
        super().__post_init__()
        config = self.config
        self.check_table("items", (config.levels, config.dim), np.bool_)
        self.check_table("ids", (config.effective_max_length, config.dim), np.bool_)
        self.quantiser.check_tables(config.effective_max_length, config.levels)
        if len(self.input_schema.input_names) != config.effective_max_length:
            raise InputError(
                f"the {config.effective_max_length} features need a different name each"
            )

    @classmethod
    def read(cls, data: object, config: RecordConfig, options: ReadOptions) -> Dataset:
        return read_features(data, options)

    def read_samples(self, data: object, options: ReadOptions) -> Iterator[object]:
        return read_feature_samples(data, options, self)

    @classmethod
    def encode_dataset(cls, examples: Dataset, config: RecordConfig) -> Dataset:
        return encode_training_rows(examples)[1]

    @classmethod
    def train(cls, examples: Iterable[Example], config: RecordConfig) -> Self:
        config, schema, index, rows = _read_training_rows(examples, config)

        def encode_queries(ids: Bits, levels: Bits, codes: np.ndarray) -> Words:
            encoder = RecordEncoder(config, ids, levels)
            batches = encoder.bundle_samples(list(map(bytes, codes)), config.effective_max_length)
            return np.concatenate(
                [pack(threshold_by_majority(bundles, config)) for bundles in batches]
            )

        fitter = RecordFitter(index, rows, config, encode_queries)
        retrain = config.epochs > 0 and fitter.should_retrain()
        if config.epochs and not retrain:  # one pass chooses its ID vectors differently
            fitter = RecordFitter(
                index, rows, dataclasses.replace(config, epochs=0), encode_queries
            )
        classes = fitter.fit(retrain=retrain)
        common_labels = list(itertools.compress(index.labels, ~fitter.is_rare))
        check_distinct_classes(
            common_labels, classes[~fitter.is_rare], "raise dim, levels or epochs", is_text=False
        )
        tables = (fitter.levels, classes, fitter.ids, fitter.quantiser)
        return cls(config, index.labels, *tables, input_schema=schema)

    @classmethod
    def create_random(cls, config: RecordConfig, classes: int) -> Self:
        """Return an untrained model whose features range from 0 to 1."""
        labels, rng = create_numbered_labels(classes), np.random.default_rng(config.seed)
        config.check_class_memory_size(len(labels))
        count = config.effective_max_length
        levels = generate_level_vectors(rng, config.levels, config.dim, count)
        vectors = rng.random((len(labels), config.dim), np.float32) < 0.5
        ids = rng.random((count, config.dim), np.float32) < 0.5
        quantiser = Quantiser.from_rows(
            np.array([[0.0], [1.0]]).repeat(count, axis=1), config.levels
        )
        config = dataclasses.replace(config, features=count)
        schema = InputSchema.from_names(number_columns(count))
        return cls(config, labels, levels, vectors, ids, quantiser, input_schema=schema)

    @classmethod
    def from_tables(
        cls, config: RecordConfig, labels: tuple[str, ...], tables: Mapping[str, np.ndarray]
    ) -> Self:
        levels = unpack_table(tables, "items", config.levels, config.dim)
        classes = unpack_table(tables, "classes", len(labels), config.dim)
        ids = unpack_table(tables, "ids", config.effective_max_length, config.dim)
        quantiser = Quantiser(tables["edges"], tables["ranges"])
        schema = InputSchema.from_name_lists(json.loads(tables["columns"].tobytes()))
        return cls(config, labels, levels, classes, ids, quantiser, input_schema=schema)

    def get_tables(self) -> dict[str, np.ndarray]:
        vectors = {name: pack_table(getattr(self, name)) for name in ("items", "classes", "ids")}
        columns = np.frombuffer(json.dumps(self.input_schema.get_name_lists()).encode(), np.uint8)
        return vectors | {
            "edges": np.ascontiguousarray(self.quantiser.edges),
            "ranges": np.ascontiguousarray(self.quantiser.ranges),
            "columns": columns,
        }

    def prepare(self, sample: object) -> bytes:
        """Return a level code for each value. A row of the wrong length becomes zero codes."""
        try:
            if isinstance(sample, str) and not (sample := parse_feature_line(sample, self)):
                return b""
            row = self.input_schema.encode_row(sample)
        except CountError as error:
            # One-hot inputs outnumber the columns, so keep the sign of the difference.
            length_error = error.count - len(self.input_schema.features)
            return bytes(self.config.effective_max_length + length_error)
        return self.quantiser.quantise_row(row.values, Flag(Flag.IMPUTED * row.is_imputed))

    def generate_random_samples(self, count: int) -> list[bytes]:
        config, rng = self.config, np.random.default_rng(self.config.seed)
        return list(
            map(
                bytes,
                rng.integers(config.levels, size=(count, config.effective_max_length), dtype="u1"),
            )
        )

    def create_encoder(self) -> RecordEncoder:
        return RecordEncoder(self.config, self.ids, self.items)
