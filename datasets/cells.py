"""Parsing the cells of a table into numbers, categories and missing values."""

import contextlib
import datetime
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

LARGEST = 1e100
"""The largest magnitude of a feature's value."""

Value = float | str
"""A parsed cell: a number, NaN if it is missing, or text."""

_MISSING = ("", "?", "-", "--", "na", "n/a", "#n/a", "<na>", "nat", "null", "none")
_KEYWORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, math.nan)
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]{0,29}([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_GROUPED = re.compile(r"[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")


class InvalidNumber(str):
    """A number whose separators allow more than one reading, or a spreadsheet's formula error."""

    __slots__ = ()


def is_number(cell: object) -> bool:
    """Return whether `cell` is a number, or text written as one with any decimal separator."""
    if isinstance(cell, str):
        return bool(_NUMBER.fullmatch(cell.strip()))
    return isinstance(cell, int | float) and not math.isnan(cell)


def has_decimal_comma(cells: Iterable[Any]) -> bool:
    """Return whether any of `cells` has a comma that cannot be a thousands separator."""
    texts = (cell.strip() for cell in cells if isinstance(cell, str) and "," in cell)
    return any(_DECIMAL_COMMA.fullmatch(text) and not _AMBIGUOUS.fullmatch(text) for text in texts)


def has_thousands_points(columns: Sequence[Sequence[str]]) -> bool:
    """Return whether a column mixes values like 1.228 and 673, and no point is surely decimal."""
    numbers = [[cell.strip() for cell in cells if is_number(cell)] for cells in columns]
    if any("." in text and not _AMBIGUOUS.fullmatch(text) for texts in numbers for text in texts):
        return False
    return any({"." in text for text in texts} == {True, False} for texts in numbers)


def format_cell(cell: object) -> str:
    """Return `cell` as text: empty if it is missing, and a whole number without a fraction."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else str(cell)


def get_category(value: Value) -> str:
    """Return the category that a parsed cell stands for, which is empty for a missing value."""
    return unicodedata.normalize("NFC", format_cell(value)).casefold()


def _parse_cell(cell: Any, decimal_mark: str) -> Value:
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if not isinstance(cell, str):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return float(cell)
    text = str(cell).strip()
    if (keyword := _KEYWORDS.get(text.lower())) is not None:
        return keyword
    if text[0].isalpha() and text.lower() not in ("nan", "inf", "infinity"):
        return text
    if (ambiguous := _AMBIGUOUS.fullmatch(text)) and ambiguous[1] != decimal_mark:
        return InvalidNumber(text)
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        is_invalid = _GROUPED.fullmatch(text) or _FORMULA_ERROR.fullmatch(text)
        return InvalidNumber(text) if is_invalid else text


def parse_cells(cells: Sequence[Any], *, decimal_comma: bool = False) -> list[Value]:
    """Parse one row. Booleans become 0 and 1, and the usual spellings of a missing value NaN.

    Args:
        cells: Text, or the values of a typed source such as a workbook.
        decimal_comma: Whether other rows have shown that the decimal separator is a comma.
    """
    if not decimal_comma:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return list(map(float, cells))
    decimal_mark = "," if decimal_comma or has_decimal_comma(cells) else "."
    return [_parse_cell(cell, decimal_mark) for cell in cells]


def describe_invalid_number(value: Value, location: str) -> str:
    """Return the error message for `value`, found at `location` where a number is required."""
    if not isinstance(value, InvalidNumber) or _FORMULA_ERROR.fullmatch(value):
        return f"{location} is {value!r:.60}, not a number within ±{LARGEST:g}; correct or empty it"
    if ambiguous := _AMBIGUOUS.fullmatch(value):
        return (
            f"{location}: the {'comma' if ambiguous[1] == ',' else 'point'} in {value} is "
            "ambiguous; save with a decimal point and no thousands mark"
        )
    return f"{location} is {value}, with a thousands mark; save without those"
