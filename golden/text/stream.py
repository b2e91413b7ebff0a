"""The settings and the sample readers of the symbol-stream engines that classify text."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.errors import InputError
from ...core.settings import declare_setting
from ...datasets.examples import Dataset, ReadOptions
from ...datasets.readers.labelled import read_texts
from ...datasets.readers.text_samples import read_text_samples
from ..answers import Flag
from ..stream import SymbolStreamConfig, SymbolStreamModel
from .config import TextConfig

MAX_LENGTH = (1 << 24) - 1
DEFAULT_MAX_LENGTH = 4095

_RANDOM_SAMPLE_LENGTH = 150  # symbols, which is about one sentence

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TextStreamConfig(TextConfig, SymbolStreamConfig):
    """The settings of a symbol-stream engine whose symbols come from an alphabet."""

    max_length: int | None = declare_setting(None, between=(1, MAX_LENGTH))
    seed: int = declare_setting(0, between=(0, 2**63 - 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.effective_max_length < self.span:
            raise InputError(
                f"max_length must be at least ngram ({self.span}), got {self.effective_max_length}"
            )

    @property
    def effective_max_length(self) -> int:
        return self.max_length or DEFAULT_MAX_LENGTH

    @property
    def max_training_length(self) -> int:
        return self.max_length or MAX_LENGTH

    def resolve_max_length(self, sample_length: int) -> Self:
        """Return a copy whose `max_length`, if it was unset, is at least `sample_length`."""
        sufficient_length = max(self.effective_max_length, 2 ** sample_length.bit_length() - 1)
        return dataclasses.replace(self, max_length=self.max_length or sufficient_length)

    def check_ngram_counts(self, ngram_counts: Mapping[str, int], unknown_count: int) -> None:
        """Check that every label has an n-gram, and warn about unknown symbols.

        Args:
            ngram_counts: The number of n-grams in the training samples of each label.
            unknown_count: The number of training samples that contain an unknown symbol.

        Raises:
            InputError: A label has no n-gram.
        """
        if unknown_count:
            _log.warning("%d training samples: %s", unknown_count, Flag.UNKNOWN_SYMBOL.describe())
        if empty_labels := [label for label, count in ngram_counts.items() if not count]:
            raise InputError(
                f"no sample of {min(empty_labels)!r} has {self.span} symbols of the alphabet "
                f"{self.alphabet_name!r} in a row; lower ngram, check scripts, or set another "
                "alphabet such as bytes"
            )


@dataclass(frozen=True, eq=False)
class TextStreamModel(SymbolStreamModel):
    """A model that reads text, and prepares a sample by looking it up in the alphabet."""

    config: TextStreamConfig

    @classmethod
    def read(cls, data: object, config: TextStreamConfig, options: ReadOptions) -> Dataset:
        return read_texts(data, options, alphabet=config.symbols)

    def read_samples(self, data: object, options: ReadOptions) -> Iterator[str]:
        return read_text_samples(data, options, binary=self.binary)

    @classmethod
    def resolve_config(cls, examples: Dataset, config: TextStreamConfig) -> TextStreamConfig:
        return config.resolve_text_settings(examples)

    @property
    def binary(self) -> bool:
        return self.config.symbols.is_bytes

    def prepare(self, sample: str | bytes) -> bytes:
        return self.config.encode_sample(sample)

    def generate_random_samples(self, count: int) -> list[bytes]:
        """Return `count` random symbol sequences, each about as long as a sentence."""
        config, rng = self.config, np.random.default_rng(self.config.seed)
        shape = (count, min(_RANDOM_SAMPLE_LENGTH, config.effective_max_length))
        return [row.tobytes() for row in rng.integers(len(config.symbols), size=shape, dtype="u1")]
