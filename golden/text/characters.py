"""Unicode properties of single characters. The script data is imported on first use."""

import unicodedata
from collections.abc import Callable

_SHARED_SCRIPT_CODES = ("Zyyy", "Zinh", "Zzzz")  # Common, Inherited and Unknown
_LETTER_EMOJI = "\N{INFORMATION SOURCE}"  # the only emoji whose general category is a letter's


class CharacterTable(dict[int, str]):
    """A `str.translate` table that calls `translate` once for each distinct character."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, point: int) -> str:
        self[point] = self._translate(chr(point))
        return self[point]


def _get_script_property(character: str) -> str | None:
    if character.isascii():
        return "Latin" if character.isalpha() else None
    from fontTools.unicodedata import script, script_name

    code = script(character)
    return None if code in _SHARED_SCRIPT_CODES else script_name(code).replace(" ", "_")


def is_letter(character: str) -> bool:
    """Return whether `character` is a letter, or a combining mark such as a vowel sign."""
    category = unicodedata.category(character)
    if category == "Cn":  # unassigned in this Python's Unicode version: a new letter or emoji
        return _get_script_property(character) is not None
    return category[0] in "LM" and character != _LETTER_EMOJI


def get_letter_script(character: str) -> str | None:
    """Return the script of a letter, or `None` for a non-letter or one that scripts share.

    A styled letter, such as mathematical bold A, has the script of its plain form.
    """
    if not is_letter(character):
        return None
    return _get_script_property(unicodedata.normalize("NFKC", character)[0])


def find_script_name(name: str) -> str | None:
    """Return the Unicode spelling of the script `name`, or `None` if there is no such script."""
    from fontTools.unicodedata import script_code, script_name

    try:
        return script_name(script_code(name)).replace(" ", "_")
    except KeyError:
        return None
