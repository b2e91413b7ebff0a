"""The settings that every text engine shares, and how they turn a sample into symbol codes."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ...core.errors import InputError
from ...core.settings import declare_setting
from ...datasets.examples import Dataset, Example, require_text
from ..answers import Flag
from ..config import Config
from .alphabet import Alphabet
from .alphabet_selection import NUCLEOTIDE_ALPHABET, SampleSubset, select_alphabet
from .nucleotides import is_nucleotide_alphabet, reverse_complement
from .scripts import ANY_SCRIPT, ScriptFilter, ScriptStatistics, normalize_scripts

_BOTH_STRANDS_NGRAM = 4
_MIN_REPEAT_COUNT = 3
_PRECHECK_LENGTH = 8  # symbols, which rule out a repetition in nearly every text

_log = logging.getLogger(__name__)


class RejectedCodes(bytes):
    """The empty sample that replaces text in an unknown script, so that no class matches it."""

    flags = Flag.UNKNOWN_SCRIPT


class RepetitiveCodes(bytes):
    """The codes of a text that repeats one or two letters, which is not language."""

    flags = Flag.REPETITIVE


def _is_repetitive(codes: bytes, space_code: int) -> bool:
    """Return whether `codes` has at most two letters, and `_MIN_REPEAT_COUNT` symbols for each."""
    if len(set(codes[:_PRECHECK_LENGTH])) > 3:
        return False
    letter_count = len(set(codes) - {space_code})
    symbol_count = len(codes) - codes.count(space_code)
    return 0 < letter_count <= 2 and symbol_count >= _MIN_REPEAT_COUNT * letter_count


def _decode_sample(sample: object) -> str:
    """Return `sample` as text. Bytes that are not UTF-8 become surrogates."""
    if isinstance(sample, bytes):
        return sample.decode("utf-8", "surrogateescape")
    return require_text(sample)


@dataclass(frozen=True, kw_only=True)
class TextConfig(Config):
    """See docs/text.md. Training resolves an `alphabet` or `scripts` that is `None`."""

    alphabet: str | None = declare_setting(None)
    scripts: str | None = declare_setting(None, host=True)
    strand: str = declare_setting("forward", choices=("forward", "both"))

    def __post_init__(self) -> None:
        super().__post_init__()
        symbols = self.symbols.symbols  # raises for an invalid alphabet
        if self.scripts is not None:
            object.__setattr__(self, "scripts", normalize_scripts(self.scripts))
        if self.strand == "both" and not is_nucleotide_alphabet(symbols):
            raise InputError(
                f"strand=both needs a nucleotide alphabet, got {self.alphabet!r}; set alphabet=ACGT"
            )

    def apply_changes(self, changes: Mapping[str, object]) -> Self:
        """Return a copy with `changes`. Turning on `strand=both` also sets the default `ngram`.

        An n-gram and its reverse complement are then one feature, which leaves 32 trigrams.
        """
        config = super().apply_changes(changes)
        enables_both_strands = config.strand == "both" and self.strand != "both"
        if enables_both_strands and "ngram" not in changes and config.span < _BOTH_STRANDS_NGRAM:
            return config.apply_changes({"ngram": _BOTH_STRANDS_NGRAM})
        return config

    @property
    def span(self) -> int:
        """The symbols in the longest n-gram."""
        raise NotImplementedError

    @property
    def max_training_length(self) -> int:
        """The most symbols that training accepts in one sample."""
        raise NotImplementedError

    @property
    def alphabet_name(self) -> str:
        """The `alphabet` setting or, if that is unresolved, the alphabet of an untrained model."""
        if self.alphabet is not None:
            return self.alphabet
        return NUCLEOTIDE_ALPHABET if self.strand == "both" else "text"

    @cached_property
    def symbols(self) -> Alphabet:
        """The alphabet that `alphabet_name` names."""
        return Alphabet.from_name(self.alphabet_name)

    @cached_property
    def _script_filter(self) -> ScriptFilter | None:
        if self.scripts is None or self.scripts == ANY_SCRIPT:
            return None
        # A listed alphabet already gives every other character the code UNKNOWN.
        return ScriptFilter(self.scripts, blanks_unknown=not self.symbols.is_explicit)

    def encode_sample(self, sample: str | bytes) -> bytes:
        """Return the symbol codes of `sample`, or `RejectedCodes` if its script is unknown."""
        text = _decode_sample(sample) if self.symbols.is_bytes else require_text(sample)
        if self._script_filter and (text := self._script_filter.filter_text(text)) is None:
            return RejectedCodes()
        codes = self.symbols.encode(text)
        if self.alphabet_name.lower() == "text" and _is_repetitive(codes, len(self.symbols) - 1):
            return RepetitiveCodes(codes)
        return codes

    def check_length(self, label: str, length: int) -> None:
        """Refuse a training sample that is longer than a `max_length` that was set."""
        if length > (limit := self.max_training_length):
            raise InputError(
                f"a sample of {label!r} has {length} symbols, over max_length "
                f"({limit}); split it or raise max_length"
            )

    def resolve_text_settings(self, examples: Iterable[Example]) -> Self:
        """Return a copy with an unset `alphabet` and `scripts` chosen from `examples`."""
        selects_alphabet = self.alphabet is None and self.strand != "both"
        subset, statistics, has_bytes = SampleSubset(), ScriptStatistics(), False
        max_length = self.max_training_length
        for label, sample in examples if selects_alphabet or self.scripts is None else ():
            text = sample
            if not isinstance(sample, str):
                text, has_bytes = _decode_sample(sample), True
            if selects_alphabet:
                subset.add_sample(label, text)
            if self.scripts is None:
                statistics.add_sample(label, text)
            if len(text) > max_length and len(self.encode_sample(text)) > max_length:
                break  # the engine refuses this sample, so the rest need not be read
        name = self.alphabet_name
        if selects_alphabet:
            name = "bytes" if has_bytes else select_alphabet(subset, self.span)
            if name != "text":
                _log.info("Chose the alphabet %s from the training data", name)
        alphabet = Alphabet.from_name(name)
        keeps_symbols = alphabet.is_bytes or alphabet.is_explicit
        scripts = self.scripts or statistics.get_setting(keeps_symbols=keeps_symbols)
        return dataclasses.replace(self, alphabet=name, scripts=scripts)

    def expand_strands(self, examples: Iterable[Example]) -> Iterable[Example]:
        """Return `examples` or, with `strand=both`, each one followed by its reverse complement."""

        def read_both_strands() -> Iterator[Example]:
            for label, sample in examples:
                yield label, sample
                yield label, reverse_complement(require_text(sample))

        return Dataset(read_both_strands) if self.strand == "both" else examples

    @cached_property
    def _complement_codes(self) -> bytes:
        complements = self.symbols.encode(reverse_complement(self.symbols.symbols))[::-1]
        return bytes.maketrans(bytes(range(len(complements))), complements)

    def serialize_text(self, sample: str | bytes) -> bytes:
        return self.get_split_key(self.encode_sample(sample))

    def get_split_key(self, codes: bytes) -> bytes:
        """Return a key that is equal for samples that a validation split must keep together.

        With `strand=both`, those include a read and its reverse complement.
        """
        if self.strand != "both":
            return codes
        return min(codes, codes[::-1].translate(self._complement_codes))


def get_text_config(config: Config) -> TextConfig | None:
    """Return `config` if its model reads text through an alphabet, and otherwise `None`."""
    is_text_task = getattr(config, "task", "text") == "text"
    return config if isinstance(config, TextConfig) and is_text_task else None
