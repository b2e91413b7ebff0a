"""Turning text into the symbol codes that the golden model and the hardware both consume."""

import string
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...core.errors import InputError
from .characters import CharacterTable, is_letter
from .nucleotides import get_base_aliases

UNKNOWN_CODE = 255
"""The code of a character that is not in a user's alphabet."""

_TRANSLITERATED_SYMBOLS = {
    "text": string.ascii_lowercase + " ",
    "alphanumeric": string.ascii_lowercase + " " + string.digits,
}
_MAX_SPLIT_CHARS = 4096  # a longer text is processed as an array, and not word by word
_APOSTROPHES = b"'`"  # inside a word: "couldn't", and the soft sign in transliterated Cyrillic


def _transliterate(character: str) -> str:
    """Return the ASCII form of `character`. An emoji or another symbol becomes a space."""
    from anyascii import anyascii  # imported lazily, since only non-ASCII text needs it

    replacement = anyascii(character)
    if is_letter(character) or character.isdecimal():
        return replacement
    is_apostrophe = replacement.encode() in (b"'", b"`")
    is_invisible = not replacement and unicodedata.category(character) in ("Cc", "Cf")
    return replacement if is_apostrophe or is_invisible else " "


_TO_ASCII = CharacterTable(_transliterate)


def _create_transliterating_encoder(symbols: str) -> Callable[[str], bytes]:
    lowered = bytes(range(256)).lower()
    fold_table = bytes(byte if chr(byte) in symbols else ord(" ") for byte in lowered)
    code_table = bytes.maketrans(symbols.encode(), bytes(range(len(symbols))))

    def encode_text(text: str) -> bytes:
        if not text.isascii():
            text = unicodedata.normalize("NFC", text).translate(_TO_ASCII)
        folded = text.encode().translate(fold_table, _APOSTROPHES)
        if len(folded) <= _MAX_SPLIT_CHARS:
            return b" ".join(folded.split()).translate(code_table)
        codes = np.frombuffer(folded.strip().translate(code_table), np.uint8)  # no object per word
        keep_mask = codes != symbols.index(" ")
        keep_mask[1:] |= keep_mask[:-1]
        return codes[keep_mask].tobytes()

    return encode_text


def _encode_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _create_list_encoder(symbols: str, aliases: Mapping[str, str]) -> Callable[[str], bytes]:
    # Case matters only if the alphabet contains both cases of a letter.
    fold = str.lower if len({s.lower() for s in symbols}) == len(symbols) else str
    codes = {fold(symbol): code for code, symbol in enumerate(symbols)}
    codes |= {fold(alias): codes[fold(symbol)] for alias, symbol in aliases.items()}

    def encode_character(character: str) -> str:
        if fold(character) in codes:
            return chr(codes[fold(character)])
        return "" if character.isspace() else chr(UNKNOWN_CODE)

    table = CharacterTable(encode_character)
    return lambda text: unicodedata.normalize("NFC", text).translate(table).encode("latin-1")


@dataclass(frozen=True)
class Alphabet:
    """The symbols of a model. A symbol's code is its position in `symbols`.

    - `text`: a to z, then the space. Letters are transliterated to ASCII and lower-cased.
      Apostrophes are removed, other runs of non-letters become one space, and the ends are trimmed.
    - `alphanumeric`: as `text`, followed by the digits 0 to 9.
    - `bytes`: the 256 byte values. Text is taken as UTF-8.
    - Anything else lists its own symbols, as in `ACGT`. White space outside the list is skipped,
      and any other character that is not in `aliases` gets the code `UNKNOWN_CODE`.
    """

    symbols: str
    encode: Callable[[str], bytes]
    is_bytes: bool = False
    """Whether a sample is raw bytes, and not text."""
    is_explicit: bool = False
    """Whether the `alphabet` setting lists the symbols, rather than naming a built-in alphabet."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Maps an unlisted character to the symbol whose code it gets, such as U to T."""

    def __len__(self) -> int:
        return len(self.symbols)

    @classmethod
    def from_name(cls, name: str) -> "Alphabet":
        """Return the alphabet that `name`, a value of the `alphabet` setting, stands for."""
        if symbols := _TRANSLITERATED_SYMBOLS.get(name.lower()):
            return cls(symbols, _create_transliterating_encoder(symbols))
        if name.lower() in ("bytes", "byte"):
            return cls("".join(map(chr, range(256))), _encode_bytes, is_bytes=True)
        symbols = unicodedata.normalize("NFC", name)
        if not 1 <= len(symbols) <= UNKNOWN_CODE:
            raise InputError(
                f"alphabet must list 1 to {UNKNOWN_CODE} symbols, got {len(symbols)}; "
                "use alphabet=bytes for a larger script"
            )
        if any(unicodedata.category(symbol) == "Cs" for symbol in symbols):
            raise InputError(f"alphabet {name!r} is not UTF-8 text; for raw bytes, give bytes")
        if repeated := [symbol for symbol in symbols if symbols.count(symbol) > 1]:
            raise InputError(
                f"alphabet {name!r} lists {repeated[0]!r} twice; "
                "give text, alphanumeric, bytes, or each symbol once with no separator, as in ACGT"
            )
        aliases = get_base_aliases(symbols)
        return cls(
            symbols, _create_list_encoder(symbols, aliases), is_explicit=True, aliases=aliases
        )
