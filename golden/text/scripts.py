"""Finding the scripts of training text, and rejecting text that is in other scripts."""

import itertools
import re
import string
import unicodedata
from collections import Counter, defaultdict
from functools import cached_property

from ...core.errors import InputError
from .characters import CharacterTable, find_script_name, get_letter_script

ANY_SCRIPT = "any"
SYMBOLS = "Symbols"
"""A pseudo-script for emoji and other symbols outside ASCII."""
DIGITS = "Digits"
"""A pseudo-script that a model records only if its training text has no letters."""

_LATIN = "Latin"
_UNDECODABLE = "Undecodable"  # the surrogates that stand for bytes that are not UTF-8
_BUILT_IN_NAMES = {name.lower(): name for name in (_LATIN, "Greek", "Cyrillic", SYMBOLS, DIGITS)}

# A run of one script weighs its length, up to one word's weight unless it is unusually long.
_WORD_WEIGHT = 4
_LONG_WORD_DIVISOR = 3
# Scripts that have no spaces or whose characters are syllables have a weight per character.
_CHARACTER_WEIGHTS = {
    **dict.fromkeys(("Han", "Hiragana", "Katakana", "Hangul", "Yi", SYMBOLS), 2),
    **dict.fromkeys(("Thai", "Lao", "Khmer", "Myanmar", "Tibetan"), 1),
}
_HTML_MARKUP = re.compile(r"</?[A-Za-z][ -;=?-~]*>|&[A-Za-z]+;")
_ASCII_TOKEN = re.compile(r"[!-~]+")
_ADDRESS_MARKER = re.compile(r"://|[@#]\w|\w\.[a-z]{2}")
_ASCII_LETTER = re.compile(r"[A-Za-z]")

_MIN_CLASS_FRACTION = 0.05
_MIN_CONTAINING_COUNT = 3
_MIN_DOMINATED_COUNT = 10


def _classify_character(character: str) -> str:
    """Return the script or pseudo-script of `character`, or "" for spaces and punctuation."""
    category = unicodedata.category(character)
    if script := get_letter_script(character):
        return script
    if category == "Cs":
        return _UNDECODABLE
    if category == "Nd":
        return DIGITS
    return SYMBOLS if not character.isascii() and (category[0] == "S" or category == "Cn") else ""


_SCRIPTS = CharacterTable(_classify_character)


def _find_scripts(text: str) -> set[str]:
    return {_SCRIPTS[ord(character)] for character in set(text)} - {""}


def _weigh_scripts(text: str) -> Counter[str]:
    """Estimate how much of `text` is in each script. URLs, handles and HTML tags do not count."""
    text = _HTML_MARKUP.sub(" ", unicodedata.normalize("NFC", text))
    text = _ASCII_TOKEN.sub(
        lambda token: "" if _ADDRESS_MARKER.search(token[0]) else token[0], text
    )
    weights: Counter[str] = Counter()
    for script, run in itertools.groupby(map(_SCRIPTS.__getitem__, map(ord, text))):
        length = sum(1 for _ in run)
        if script in _CHARACTER_WEIGHTS:
            weights[script] += length * _CHARACTER_WEIGHTS[script]
        elif script:
            weights[script] += max(min(length, _WORD_WEIGHT), length // _LONG_WORD_DIVISOR)
    return weights


def normalize_scripts(setting_value: str) -> str:
    """Return the `scripts` setting as `any`, or as sorted Unicode script names with commas."""
    names = set()
    for name in map(str.strip, setting_value.split(",")):
        if name.lower() == ANY_SCRIPT:
            return ANY_SCRIPT
        if not (script := _BUILT_IN_NAMES.get(name.lower()) or find_script_name(name)):
            raise InputError(
                f"scripts has {name!r}, which is not a Unicode script; "
                "give any, or names with commas, as in Latin,Han"
            )
        names.add(script)
    return ",".join(sorted(names))


class ScriptStatistics:
    """Counts, for each label, the training samples that contain each script."""

    def __init__(self) -> None:
        self._sample_counts: defaultdict[object, int] = defaultdict(int)
        self._ascii_counts: defaultdict[object, int] = defaultdict(int)  # those with letters
        self._containing_counts: defaultdict[object, Counter[str]] = defaultdict(Counter)
        self._dominated_counts: defaultdict[object, Counter[str]] = defaultdict(Counter)

    def add_sample(self, label: object, text: str) -> None:
        """Count one training sample."""
        self._sample_counts[label] += 1
        if text.isascii():
            self._ascii_counts[label] += _ASCII_LETTER.search(text) is not None
            return
        containing, dominated = self._containing_counts[label], self._dominated_counts[label]
        scripts = _find_scripts(text) - {DIGITS}
        containing.update(scripts)
        letter_scripts = scripts - {SYMBOLS}
        if _UNDECODABLE in letter_scripts:
            letter_scripts = {_UNDECODABLE}
        if len(letter_scripts) > 1 and any(
            dominated[script] < _MIN_DOMINATED_COUNT for script in letter_scripts
        ):
            weights = _weigh_scripts(text)
            letter_scripts = {max(sorted(letter_scripts), key=weights.__getitem__)}
        if len(letter_scripts) == 1:
            dominated[letter_scripts.pop()] += 1

    def get_setting(self, *, keeps_symbols: bool) -> str:
        """Return the `scripts` setting: every script that is more than a stray occurrence.

        Args:
            keeps_symbols: Whether the model's alphabet can encode emoji and other symbols.
        """
        scripts: set[str] = set()
        total_counts: Counter[str] = Counter()
        for label, sample_count in self._sample_counts.items():
            ascii_counts = Counter({_LATIN: self._ascii_counts[label]})
            dominated = self._dominated_counts[label] + ascii_counts
            total_counts += dominated
            min_count = _MIN_CLASS_FRACTION * sample_count
            scripts.update(
                script
                for script, count in (self._containing_counts[label] + ascii_counts).items()
                if script == SYMBOLS
                or count >= max(min_count, min(_MIN_CONTAINING_COUNT, sample_count))
                or dominated[script] >= min_count
            )
        scripts.update(
            name for name, count in total_counts.items() if count >= _MIN_DOMINATED_COUNT
        )
        if _UNDECODABLE in scripts:
            return ANY_SCRIPT  # in binary data, a letter is an accident of the bytes
        if scripts <= {SYMBOLS}:
            scripts.add(DIGITS)
        return ",".join(sorted(scripts if keeps_symbols else scripts - {SYMBOLS}))


class ScriptFilter:
    """Applies a normalized `scripts` setting to samples.

    Args:
        setting_value: The known scripts, with commas.
        blanks_unknown: Whether to replace the characters of other scripts with spaces.
    """

    def __init__(self, setting_value: str, *, blanks_unknown: bool) -> None:
        self._known_scripts = set(setting_value.split(","))
        self._blanks_unknown = blanks_unknown
        self._accepts_ascii = _LATIN in self._known_scripts
        self._accepted_characters = set(string.digits + string.punctuation + string.whitespace)

    @cached_property
    def _blanking_table(self) -> CharacterTable:
        accepted_scripts = self._known_scripts | {"", DIGITS}

        def blank_character(character: str) -> str:
            if SYMBOLS not in accepted_scripts and character in "\ufe0f\u200d\u20e3":
                return ""  # the invisible parts of an emoji sequence
            return character if _SCRIPTS[ord(character)] in accepted_scripts else " "

        return CharacterTable(blank_character)

    def filter_text(self, text: str) -> str | None:
        """Return the known part of `text`, or `None` if at least half is in unknown scripts."""
        if (self._accepts_ascii and text.isascii()) or self._accepted_characters.issuperset(text):
            return text
        scripts = _find_scripts(text)
        unknown_scripts = scripts - self._known_scripts - {DIGITS}
        if _UNDECODABLE in scripts:
            return text
        if not unknown_scripts:
            self._accepted_characters.update(text)
            return text
        if unknown_letter_scripts := unknown_scripts - {SYMBOLS}:
            weights = _weigh_scripts(text)
            known_weight = sum(weights[script] for script in self._known_scripts)
            if sum(weights[script] for script in unknown_letter_scripts) >= known_weight:
                return None
        return text.translate(self._blanking_table).strip() if self._blanks_unknown else text
