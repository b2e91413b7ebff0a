"""The base classes of the task schemas, which convert a task's samples to queries."""

import abc
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.errors import InputError
from ...datasets.examples import Dataset, Example, ReadOptions
from ...datasets.input_schema import InputSchema
from ...datasets.labels import normalize_label
from ...datasets.readers.text_samples import read_text_samples
from ..answers import Flag
from ..model import Model
from . import algebra
from .config import GhrrConfig
from .queries import Query, Recipe

MAX_TABLE_VALUES = 1 << 28
MAX_SYMBOLS = 32_000
UNKNOWN_ITEM = 1
"""The item of unknown symbols. It is a zero vector, so a term that contains it adds nothing."""
FIRST_SYMBOL = 2

_NO_FLAGS = Flag(0)


def check_table_size(
    description: str, count: int, config: GhrrConfig, advice: str = "lower dim"
) -> None:
    """Raise `InputError` if a table of `count` vectors is too large for `config`.

    Args:
        description: What the vectors represent, such as `classes`, for the error message.
        count: The number of vectors.
        config: Gives the size of a vector.
        advice: The remedy that the error message suggests.
    """
    limit = min(MAX_SYMBOLS, MAX_TABLE_VALUES // config.value_count)
    if count > limit:
        raise InputError(f"there are over {limit} {description}, the maximum at this dim; {advice}")


@dataclass(frozen=True)
class Schema(abc.ABC):
    """Describes the input of one GHRR task, and converts its samples to queries.

    Attributes:
        config: The model's settings.
        fitted_parameters: What was fitted to the training data, stored as JSON in a model file.
        input_schema: The columns of the training table, and how they are encoded.
    """

    config: GhrrConfig
    fitted_parameters: dict[str, Any]
    input_schema: InputSchema = field(default_factory=InputSchema)

    @staticmethod
    @abc.abstractmethod
    def read_dataset(data: Any, config: GhrrConfig, options: ReadOptions) -> Dataset:
        """Read the labelled examples in `data`, which is a path or a DataFrame."""

    def read_samples(self, data: Any, options: ReadOptions, model: Model) -> Iterator[object]:
        """Yield one sample for each record of `data`, for `model` to classify."""
        return read_text_samples(data, options, binary=model.binary)

    @classmethod
    @abc.abstractmethod
    def fit(cls, examples: Iterable[Example], config: GhrrConfig) -> tuple[Self, set[str], int]:
        """Return the schema fitted to `examples`, their labels, and their maximum token count."""

    @staticmethod
    @abc.abstractmethod
    def generate_synthetic_examples(
        rng: np.random.Generator, config: GhrrConfig
    ) -> Iterator[Example]:
        """Generate random examples, to which the schema of an untrained model is fitted."""

    @property
    @abc.abstractmethod
    def recipe(self) -> Recipe:
        """How this task's tokens are combined into an encoding."""

    @property
    @abc.abstractmethod
    def names(self) -> list[str]:
        """The names of the symbols or features, in the order of their items."""

    @property
    @abc.abstractmethod
    def item_count(self) -> int:
        """The number of vectors in the item table."""

    @abc.abstractmethod
    def draw_items(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the item table, as flat vectors of real numbers between -1 and 1."""

    @abc.abstractmethod
    def prepare(self, sample: object) -> Query:
        """Convert `sample` to tokens, with flags for any irregular input."""

    @abc.abstractmethod
    def draw_random_tokens(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the tokens of a random query of typical length."""


class SymbolSchema(Schema):
    """A schema whose items are `SPECIAL_ITEM`, `UNKNOWN_ITEM`, and then one for each symbol."""

    @property
    def item_count(self) -> int:
        return FIRST_SYMBOL + len(self.names)

    @cached_property
    def item_indices(self) -> dict[str, int]:
        """The item index of each symbol."""
        return {name: index for index, name in enumerate(self.names, FIRST_SYMBOL)}

    @cached_property
    def _case_insensitive_indices(self) -> dict[str, int]:
        key_counts = Counter(map(normalize_label, self.names))
        return {
            normalize_label(name): index
            for name, index in self.item_indices.items()
            if key_counts[normalize_label(name)] == 1
        }

    def get_item_index(self, name: str) -> int:
        """Return the item of `name`. Case is ignored unless two symbols differ only in case."""
        return self.item_indices.get(name) or self._case_insensitive_indices.get(
            normalize_label(name), UNKNOWN_ITEM
        )

    def draw_items(self, rng: np.random.Generator) -> np.ndarray:
        config = self.config
        items = np.empty((self.item_count, config.value_count), np.float32)
        for item in items:
            vector = algebra.random_vectors(rng, 1, config.dim, config.order, config.commutativity)
            item[:] = algebra.flatten(vector)[0]
        items[UNKNOWN_ITEM] = 0
        return items

    def draw_random_tokens(self, rng: np.random.Generator) -> np.ndarray:
        length = min(150 if self.recipe.window else 5, self.config.effective_max_length)
        return rng.integers(FIRST_SYMBOL, self.item_count, size=length, dtype=np.uint16)

    def create_query(self, tokens: np.ndarray, is_unknown: np.ndarray) -> Query:
        """Truncate and flag `tokens`. `is_unknown` marks the tokens of unknown symbols."""
        max_length, flags = self.config.effective_max_length, _NO_FLAGS
        if len(tokens) > max_length:
            flags |= Flag.TOO_LONG
        if np.count_nonzero(is_unknown[:max_length]):
            flags |= Flag.UNKNOWN_SYMBOL
        if len(tokens) < self._min_length:
            flags |= Flag.TOO_SHORT
        return Query(tokens[:max_length].astype(np.uint16), flags)

    @cached_property
    def _min_length(self) -> int:
        return max(1, self.recipe.window)
