"""The interface that every engine's model implements, and that every flow uses."""

import abc
import dataclasses
import hashlib
import json
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from ..core.errors import InputError
from ..datasets.examples import Dataset, Example, ReadOptions
from ..datasets.input_schema import InputSchema
from ..datasets.labels import check_class_count, clean_label, normalize_label
from .answers import Answers, Flag
from .config import Config

_BATCH_LENGTH = 1 << 22  # characters or features
_BATCH_SCORES = 1 << 21


class Backend(Protocol):
    """A classifier of prepared samples: a golden model, or hardware that was built from one."""

    def classify(self, samples: Sequence[Any], /) -> Answers: ...


def compute_digest(description: object, tables: Mapping[str, np.ndarray]) -> str:
    """Return the SHA-256 of a JSON value followed by each table's name, type, shape and bytes."""
    hasher = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, table in sorted(tables.items()):
        hasher.update(f"{name} {table.dtype.name} {list(table.shape)}".encode())
        hasher.update(np.ascontiguousarray(table).data)
    return hasher.hexdigest()


def check_distinct_texts(values: Any, description: str) -> list[str]:
    """Return `values` from a model file, if they are a non-empty list of distinct strings."""
    is_text_list = isinstance(values, list) and all(isinstance(value, str) for value in values)
    if not (is_text_list and 0 < len(set(values)) == len(values)):
        raise InputError(f"its {description} are not a list of different texts; train again")
    return values


def split_batches(
    examples: Iterable[Example], *, class_count: int = 1, length: int = _BATCH_LENGTH
) -> Iterator[list[Example]]:
    """Yield `examples` in batches of about `length` symbols and a bounded number of scores."""
    batch: list[Example] = []
    batch_length = 0
    for example in examples:
        batch.append(example)
        batch_length += operator.length_hint(example[1]) + 8
        if batch_length >= length or len(batch) * class_count >= _BATCH_SCORES:
            yield batch
            batch, batch_length = [], 0
    if batch:
        yield batch


@dataclass(frozen=True, eq=False)
class Model(abc.ABC):
    """A configuration, class labels and tables. Class `i` is `labels[i]`."""

    class_memory_field: ClassVar[str] = "classes"
    """The field that holds the class memory, in which `flip_bits` injects faults."""

    config: Config
    labels: tuple[str, ...]
    fault_free_model: "Self | None" = dataclasses.field(default=None, kw_only=True, repr=False)
    """For a model from `flip_bits`, the fault-free model from which the hardware is built."""
    input_schema: InputSchema = dataclasses.field(default_factory=InputSchema, kw_only=True)
    """The columns that training read, and how their values are encoded."""

    def __post_init__(self) -> None:
        check_class_count(len(self.labels))
        for label in self.labels:
            clean_label(label, "the model")
        if len(set(self.labels)) != len(self.labels):
            raise InputError("two classes have the same label; rename one")

    def check_table(self, name: str, shape: tuple[int, ...], dtype: type) -> None:
        """Raise an `InputError` unless the field `name` has `shape` and `dtype`."""
        table = getattr(self, name)
        if table.shape != shape or table.dtype != dtype:
            raise InputError(
                f"{name} must be {np.dtype(dtype)} of shape {shape}, "
                f"got {table.dtype} of shape {table.shape}"
            )

    @classmethod
    @abc.abstractmethod
    def read(cls, data: Any, config: Any, options: ReadOptions) -> Dataset:
        """Return the labelled examples in a path or a DataFrame, for an engine with `config`."""

    @abc.abstractmethod
    def read_samples(self, data: Any, options: ReadOptions) -> Iterator[Any]:
        """Return one sample for each record of a path, a file descriptor or a DataFrame."""

    @classmethod
    def encode_dataset(cls, examples: Dataset, config: Any) -> Dataset:
        """Return `examples` after the step that must see all the data before it is split."""
        return examples

    @classmethod
    def resolve_config(cls, examples: Dataset, config: Any) -> Any:
        """Return `config` with the settings that must be chosen from `examples` before training."""
        return config

    @classmethod
    @abc.abstractmethod
    def train(cls, examples: Iterable[Example], config: Any) -> Self:
        """Return a model with `config` that is trained on `examples`."""

    @classmethod
    @abc.abstractmethod
    def create_random(cls, config: Any, classes: int) -> Self:
        """Return an untrained model with `classes` random class vectors, for hardware studies."""

    @classmethod
    @abc.abstractmethod
    def from_tables(
        cls, config: Any, labels: tuple[str, ...], tables: Mapping[str, np.ndarray]
    ) -> Self:
        """Return the model that a model file with these `tables` describes."""

    @abc.abstractmethod
    def get_tables(self) -> dict[str, np.ndarray]:
        """Return every array that the answers depend on, as the model file stores it."""

    @property
    @abc.abstractmethod
    def memory_bits(self) -> int:
        """The number of bits in the class memory."""

    @cached_property
    def _label_keys(self) -> frozenset[str]:
        return frozenset(map(normalize_label, self.labels))

    def has_label(self, label: str) -> bool:
        """Return whether `label` is one of `labels`, ignoring case and the form of a number."""
        return normalize_label(label) in self._label_keys

    @property
    def binary(self) -> bool:
        """Whether input files hold raw bytes rather than UTF-8 text."""
        return False

    @abc.abstractmethod
    def prepare(self, sample: Any) -> Any:
        """Convert a sample, such as a text, into the form that `classify` and the hardware take.

        Raises:
            InputError: `sample` is not of the type or the shape that the model reads.
        """

    def is_out_of_range(self, sample: Any) -> bool:
        """Return whether a feature of `sample` is far outside its training range."""
        return Flag.CLIPPED in getattr(self.prepare(sample), "flags", ())

    @abc.abstractmethod
    def classify(self, samples: Sequence[Any], /) -> Answers:
        """Return the answers to prepared `samples`, which the hardware must equal exactly."""

    @abc.abstractmethod
    def generate_random_samples(self, count: int) -> list[Any]:
        """Return `count` random prepared samples, which are the same in every call."""

    @property
    def fingerprint(self) -> int:
        """A 32-bit hash of the labels and tables, which the hardware reports in a register."""
        tables = (self.fault_free_model or self).get_tables()
        return int(compute_digest([self.config.engine, self.labels], tables)[:8], 16)

    def with_hardware(self, /, **changes: object) -> Self:
        """Return the same model for other hardware, as in `model.with_hardware(width=256)`.

        Args:
            **changes: Hardware settings, which never change an answer, or settings that need no
                training, such as `margin`.

        Raises:
            InputError: A setting is unknown or invalid, or can only be set when training.
        """
        config = self.config.apply_changes(changes)
        mutable_keys = config.list_mutable_keys()
        for key in changes:
            if key not in mutable_keys and getattr(config, key) != getattr(self.config, key):
                raise InputError(
                    f"{key} changes the answers, so set it when training; "
                    f"a trained model takes {', '.join(mutable_keys)}"
                )
        return dataclasses.replace(self, config=config)
