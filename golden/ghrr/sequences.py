"""The schemas of the `text` and `sequence` tasks, whose samples are strings of symbols."""

import itertools
import logging
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.errors import InputError
from ...datasets.examples import Dataset, Example, ReadOptions, require_text
from ...datasets.readers.labelled import read_texts
from ..model import check_distinct_texts
from ..text.config import RejectedCodes, RepetitiveCodes
from .config import MAX_SEQUENCE, GhrrConfig
from .queries import Query, Recipe
from .schema import FIRST_SYMBOL, UNKNOWN_ITEM, SymbolSchema, check_table_size

_SLOW_TRAINING_VALUES = 1 << 32
_WORD = re.compile(r"[^\s,;]+")
_TEXT_PRESET_ADVICE = "for free text, use the preset ghrr-text"

_log = logging.getLogger(__name__)


def _split_words(sample: object) -> list[str]:
    """Return the first `MAX_SEQUENCE` + 1 words of `sample`, enough to detect excess length."""
    matches = _WORD.finditer(unicodedata.normalize("NFC", require_text(sample)))
    return [word[0] for word in itertools.islice(matches, MAX_SEQUENCE + 1)]


def _split_symbols(sample: object, *, use_words: bool) -> Sequence[str]:
    return _split_words(sample) if use_words else "".join(_split_words(sample))[: MAX_SEQUENCE + 1]


def _generate_random_words(rng: np.random.Generator, letters: str) -> Iterator[Example]:
    for _ in range(200):
        yield "", "".join(rng.choice(list(letters), 5))


class TextSchema(SymbolSchema):
    """A sample is the sum of its n-grams, each the product of its symbols, with no permutation."""

    @staticmethod
    def read_dataset(data: Any, config: GhrrConfig, options: ReadOptions) -> Dataset:
        return read_texts(data, options, alphabet=config.symbols)

    @classmethod
    def fit(cls, examples: Iterable[Example], config: GhrrConfig) -> tuple[Self, set[str], int]:
        schema, labels, max_length = cls(config, {}), set(), 0
        for label, sample in examples:
            labels.add(label)
            max_length = max(max_length, len(config.encode_sample(sample)))
            if max_length > config.max_training_length:
                break  # the caller rejects this length
        return schema, labels, max_length

    @staticmethod
    def generate_synthetic_examples(
        rng: np.random.Generator, config: GhrrConfig
    ) -> Iterator[Example]:
        symbols = config.symbols.symbols[:128]
        return ((label, text * 8) for label, text in _generate_random_words(rng, symbols))

    @property
    def recipe(self) -> Recipe:
        return Recipe(window=self.config.ngram)

    @property
    def names(self) -> list[str]:
        return list(self.config.symbols.symbols)

    @cached_property
    def _item_by_code(self) -> np.ndarray:
        """The item index of each symbol code."""
        codes = np.arange(256, dtype=np.uint16)
        return np.where(codes < len(self.config.symbols), codes + FIRST_SYMBOL, UNKNOWN_ITEM)

    def prepare(self, sample: Any) -> Query:
        codes = self.config.encode_sample(sample)
        tokens = self._item_by_code.take(np.frombuffer(codes, np.uint8))
        query = self.create_query(tokens, tokens == UNKNOWN_ITEM)
        if isinstance(codes, RejectedCodes | RepetitiveCodes):
            return Query(query.tokens, query.flags | codes.flags)
        return query


class SequenceSchema(SymbolSchema):
    """A sample is the product of all its symbols, summed over each choice of one to mask.

    Only the non-commutative binding encodes order, and one wrong symbol corrupts all terms but one.
    Symbols are words if any training sample has more than one word, and otherwise characters.
    """

    @staticmethod
    def read_dataset(data: Any, config: GhrrConfig, options: ReadOptions) -> Dataset:
        return read_texts(data, options)

    @classmethod
    def fit(cls, examples: Iterable[Example], config: GhrrConfig) -> tuple[Self, set[str], int]:
        multiword_sample = next(
            (sample for _, sample in examples if len(_split_words(sample)) > 1), None
        )
        labels, symbols, max_length, factor_count = set(), set(), 0, 0
        for label, sample in examples:
            sample_symbols = _split_symbols(sample, use_words=bool(multiword_sample))
            if len(sample_symbols) < 2:
                unit = (
                    f"words, as {multiword_sample[:40]!r} has" if multiword_sample else "characters"
                )
                raise InputError(f"the sequence {sample[:40]!r} needs two or more {unit}; fix it")
            labels.add(label)
            symbols.update(sample_symbols)
            factor_count += len(sample_symbols) ** 2
            max_length = max(max_length, len(sample_symbols))
            check_table_size("different symbols", len(symbols), config, _TEXT_PRESET_ADVICE)
            if max_length > MAX_SEQUENCE:
                raise InputError(
                    f"a sequence has over {MAX_SEQUENCE} symbols; {_TEXT_PRESET_ADVICE}"
                )
        if factor_count * config.value_count > _SLOW_TRAINING_VALUES:
            _log.warning(
                "Training will be slow: its time is quadratic in the sequence length; %s",
                _TEXT_PRESET_ADVICE,
            )
        return (
            cls(config, {"symbols": sorted(symbols), "words": bool(multiword_sample)}),
            labels,
            max_length,
        )

    @staticmethod
    def generate_synthetic_examples(
        rng: np.random.Generator, config: GhrrConfig
    ) -> Iterator[Example]:
        return _generate_random_words(rng, string.ascii_lowercase)

    @property
    def recipe(self) -> Recipe:
        return Recipe(wildcard=True)

    @cached_property
    def names(self) -> list[str]:  # pyright: ignore[reportIncompatibleMethodOverride]
        if not isinstance(self.fitted_parameters["words"], bool):
            raise InputError("its schema's `words` must be true or false; train again")
        return check_distinct_texts(self.fitted_parameters["symbols"], "symbols")

    def prepare(self, sample: object) -> Query:
        symbols = _split_symbols(sample, use_words=self.fitted_parameters["words"])
        tokens = np.array([self.get_item_index(symbol) for symbol in symbols], np.uint16)
        # masking a single symbol would leave no information
        tokens = tokens if len(tokens) > 1 else tokens[:0]
        return self.create_query(tokens, tokens == UNKNOWN_ITEM)
