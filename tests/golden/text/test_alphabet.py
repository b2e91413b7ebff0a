import unicodedata

import pytest

from hdcgen.golden import InputError
from hdcgen.golden.text.alphabet import UNKNOWN_CODE, Alphabet


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("  Hello,\tWORLD! 42 ", "hello world"),
        ("couldn't couldn’t", "couldnt couldnt"),
        ("Γειά σου", "geia soy"),
        ("Жена", "zhena"),
        (unicodedata.normalize("NFD", "Größe й"), "grosse y"),
        ("...", ""),
        ("good😀day 👍🏽 ❤️ 👨‍👩‍👧 🩷 ℹ️ 〽️", "good day"),
        ("5€ ¥ → ∞ ™ © § ° № Ⓜ️ 1️⃣ #️⃣ 🇫🇷 🆗", ""),
        ("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", ""),
        ("𝐁𝐨𝐥𝐝 ｗｉｄｅ hy\u00adphen", "bold wide hyphen"),
    ],
)
def test_text_is_transliterated_to_letters_and_single_spaces(text, plain):
    alphabet = Alphabet.from_name("text")
    assert "".join(alphabet.symbols[code] for code in alphabet.encode(text)) == plain


def test_alphanumeric_is_text_with_digits():
    alphabet = Alphabet.from_name("alphanumeric")
    codes = alphabet.encode("HTTP/1.1 ４04 🎉 Größe")
    assert "".join(alphabet.symbols[code] for code in codes) == "http 1 1 404 grosse"


def test_bytes_are_kept_as_they_are():
    assert Alphabet.from_name("bytes").encode("é \udcff") == b"\xc3\xa9 \xff"


def test_user_alphabet_folds_case_skips_space_and_marks_the_rest():
    assert list(Alphabet.from_name("ACGT").encode(" ac\nGT N")) == [0, 1, 2, 3, UNKNOWN_CODE]


def test_user_alphabet_may_be_case_sensitive_and_include_the_space():
    assert list(Alphabet.from_name("aA β").encode("Aa βb")) == [1, 0, 2, 3, UNKNOWN_CODE]


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "1 to 255"), ("A,C,G", "',' twice"), ("".join(map(chr, range(0x4E00, 0x4F00))), "bytes")],
)
def test_bad_alphabet_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        Alphabet.from_name(name)


@pytest.mark.parametrize("piece", [" It's  a -- b, 12 c! ", "?! "])
def test_a_long_text_is_encoded_as_its_short_pieces_are(piece):
    encode = Alphabet.from_name("text").encode
    assert encode(piece * 2000) == b"\x1a".join(filter(None, [encode(piece)] * 2000))


def test_an_alphabet_of_undecodable_bytes_is_refused():
    with pytest.raises(InputError, match="not UTF-8"):
        Alphabet.from_name("ab\udcff")
