"""Reading JSON Lines, or a JSON array of objects, as a table."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.errors import InputError
from ..cells import is_number
from .source import Format, Source, is_json_object
from .table import Row, Table

MAX_JSON_CHARS = 1 << 28
MAX_COLUMNS = 1 << 17

_Records = Iterator[tuple[str, dict[str, Any]]]


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a cell for each field. Objects give `key.inner`, and lists of numbers `key[0]`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(v is None or is_number(v) for v in value):
            yield from ((f"{prefix}{key}[{index}]", item) for index, item in enumerate(value))
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value


def _parse_json(text: str, location: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{location} is not JSON ({error}); correct it") from None


def _create_record(value: Any, location: str) -> tuple[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise InputError(f'{location} is not a JSON object; write {{"label": ..., "text": ...}}')
    return location, dict(_flatten_record(value))


def _parse_lines(name: str, lines: Iterable[str]) -> _Records:
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            location = f"{name} line {number}"
            yield _create_record(_parse_json(line, location), location)


def _parse_array(source: Source) -> list[tuple[str, dict[str, Any]]]:
    lines, char_count = [], 0
    for line in source.read_lines():
        lines.append(line)
        if (char_count := char_count + len(line)) > MAX_JSON_CHARS:
            raise InputError(f"{source.name} has over {MAX_JSON_CHARS} characters; use JSON Lines")
    values = _parse_json("".join(lines), source.name)
    numbered = enumerate(values if isinstance(values, list) else [values], 1)
    return [_create_record(value, f"{source.name} record {number}") for number, value in numbered]


def read_json_table(source: Source) -> Table:
    """Return the records of `source` as rows. A key that a record lacks is a missing value."""
    first_line = next(iter(source.content_lines), "")
    is_array = source.detect_format() is Format.JSON and not is_json_object(first_line)
    array = _parse_array(source) if is_array else []

    def read_records() -> _Records:
        return iter(array) if is_array else _parse_lines(source.name, source.read_lines())

    is_single_pass = source.is_stream and not is_array
    surveyed = _parse_lines(source.name, source.head) if is_single_pass else read_records()
    titles: dict[str, None] = {}
    for _, record in surveyed:
        titles.update(zip(record, itertools.repeat(None)))
        if len(titles) > MAX_COLUMNS:
            raise InputError(f"{source.name} has over {MAX_COLUMNS} different keys; check them")
    if not titles:
        raise InputError(f"{source.name} is empty; give one JSON object for each sample")

    def read_rows() -> Iterator[Row]:
        return ((location, list(map(record.get, titles))) for location, record in read_records())

    return Table(source.name, list(titles), read_rows)
