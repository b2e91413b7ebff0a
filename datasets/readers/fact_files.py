"""Reading of fact files: tables of triples or paths, and JSON records."""

import itertools
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

from ...core.errors import InputError
from ...core.text_files import open_text, read_lines, strip_compression_suffix
from ..input_schema import normalize_column_name
from ..labels import clean_label
from .delimited import split_line
from .source import Format, check_supported, get_suffix_format
from .table import HEADER_WITHIN

BLANK = "?"
MAX_FIELDS = 64
MAX_FILE_BYTES = 1 << 26
_SEPARATORS = "\t;|,"  # ordered from least to most likely to occur within a name
_ROLE_COLUMN_NAMES = (
    ("head", "subject", "source", "from", "h", "src", "entity1", "node1"),
    ("relation", "predicate", "edge", "rel", "r", "relationship"),
    ("tail", "object", "target", "to", "t", "dst", "entity2", "node2"),
)
_COMMENT = re.compile(r"#+( |$)")
Fact = tuple[str, ...]

_log = logging.getLogger(__name__)


def trim_cells(cells: Iterable[str]) -> list[str]:
    """Return `cells` without surrounding whitespace, and without trailing empty cells."""
    fields = [cell.strip() for cell in cells]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def validate_fact(fields: Iterable[str], location: object) -> Fact:
    """Return the cleaned `fields` as a fact, or raise an `InputError` that names `location`."""
    fact = tuple(clean_label(field, location) for field in fields)
    if not 2 <= len(fact) <= MAX_FIELDS or BLANK in fact:
        raise InputError(
            f"{location} is not a fact; give head, relation and tail, or a path of up to "
            f"{MAX_FIELDS - 1} keys and a value, none of them {BLANK!r}"
        )
    return fact


def find_role_columns(row: Iterable[str]) -> list[list[int]]:
    """Return the indices of the cells in `row` that name the head, the relation and the tail."""
    names = [re.sub(r"[ _-](id|name|entity)$", "", normalize_column_name(cell)) for cell in row]
    return [
        [index for index, name in enumerate(names) if name in role] for role in _ROLE_COLUMN_NAMES
    ]


def _is_header(row: list[str]) -> bool:
    return all(len(indices) == 1 for indices in find_role_columns(row))


def _read_content_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location and the text of each line that is neither blank nor a comment."""
    for line_number, line in enumerate(read_lines(path), 1):
        if not (line.isspace() or _COMMENT.match(line)):
            yield f"{path} line {line_number}", line


def _split_cells(line: str, separator: str, location: str) -> list[str]:
    if not separator:
        return line.rstrip().removesuffix(" .").split()  # N-Triples end in a full stop
    try:
        return split_line(line, separator) if separator in line else [line]
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def _detect_layout(lines: list[str]) -> tuple[str, int]:
    """Return the separator (empty for whitespace) and the most frequent field count of `lines`."""

    def count_votes(separator: str) -> tuple[int, int]:
        line_counts: Counter[int] = Counter()
        for line in lines:
            try:
                row = trim_cells(_split_cells(line, separator, ""))
            except InputError:
                continue
            if _is_header(row):
                return len(lines) + 1, len(row)
            line_counts[len(row)] += len(row) > 1
        return max(
            ((count, field_count) for field_count, count in line_counts.items()), default=(0, 0)
        )

    separator = max(_SEPARATORS, key=count_votes)
    is_common = 2 * sum(separator in line for line in lines) >= len(lines)
    if not (count_votes(separator)[0] > len(lines) or (is_common and count_votes(separator)[0])):
        separator = ""
    return separator, count_votes(separator)[1]


def _read_table_facts(path: Path) -> Iterator[Fact]:
    first_lines = list(itertools.islice(_read_content_lines(path), HEADER_WITHIN))
    separator, field_count = _detect_layout([line for _, line in first_lines])
    rows = (trim_cells(_split_cells(line, separator, location)) for location, line in first_lines)
    header_index, header = next(
        ((n, row) for n, row in enumerate(rows) if _is_header(row)), (0, [])
    )
    if len(header) > len(_ROLE_COLUMN_NAMES):
        _log.warning("Reading only the head, relation and tail columns of %s", path)
    columns = (
        [indices[0] for indices in find_role_columns(header)] if header else range(field_count)
    )
    has_facts = False
    for line_index, (location, line) in enumerate(_read_content_lines(path)):
        cells = _split_cells(line, separator, location)
        row = trim_cells(cells)
        has_valid_length = len(row) <= field_count <= len(cells)
        if (
            not row
            or row == header
            or (line_index < header_index and not (len(row) == field_count and all(row)))
        ):
            continue
        if not (has_facts or header):
            if (
                len(row) == 1 < field_count
                and len(trim_cells(split_line(row[0], _SEPARATORS))) != field_count
            ):
                continue  # a title
            if 1 < len(row) == sum(map(len, find_role_columns(row))):
                raise InputError(
                    f"{location} is a header that lacks head, relation or tail; "
                    "add that column, or for pairs remove the line"
                )
        if not has_valid_length:
            raise InputError(
                f"{location} has {len(row)} fields where others have {field_count}; give every "
                f"fact as many, between {separator or ' '!r}, start a title with '# ', or use "
                "JSON if they vary"
            )
        has_facts = True
        yield validate_fact((cells[index] for index in columns), location)


def _flatten_record(value: object, path: Fact, location: object) -> Iterator[Fact]:
    """Yield a fact per leaf of `value`. Objects are tuples of pairs, to keep repeated keys."""
    if isinstance(value, tuple):
        for key, child in value:
            yield from _flatten_record(child, (*path, key), location)
    elif isinstance(value, list):
        for child in value:
            yield from _flatten_record(child, path, location)
    else:
        leaf = value if isinstance(value, str) else json.dumps(value)
        yield validate_fact((*path, leaf), f"{location} at {'/'.join(path) or 'the top level'}")


def _parse_json_facts(
    text: str, location: object, number_literals: dict[Decimal, str]
) -> Iterator[Fact]:
    def canonicalise_number(literal: str) -> str:
        """Map equal numbers, such as 1, 1.0 and 1e0, to the first such literal in the file."""
        return number_literals.setdefault(Decimal(literal), literal)

    try:
        records = json.loads(
            text,
            object_pairs_hook=tuple,
            parse_int=canonicalise_number,
            parse_float=canonicalise_number,
        )
        yield from _flatten_record(records, (), location)
    except (json.JSONDecodeError, RecursionError, ArithmeticError) as error:
        raise InputError(f"{location} is not JSON records: {error}") from None


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if path != strip_compression_suffix(path):
        with open_text(path) as file:
            size = len(file.read(MAX_FILE_BYTES + 1))
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is over {MAX_FILE_BYTES >> 20} MiB, too much for one vector; split it"
        )


def read_facts(path: Path) -> Iterator[Fact]:
    """Yield the facts in a `.json` file, a `.jsonl` file or a table, which may be compressed.

    Raises:
        InputError: If the file has another format, exceeds `MAX_FILE_BYTES`, or is malformed.
    """
    check_supported(path)
    file_format = get_suffix_format(path)
    if file_format not in (None, Format.TEXT, Format.DELIMITED, Format.JSON, Format.JSON_LINES):
        raise InputError(f"{path} is {file_format.value}; give facts as a CSV, TSV or JSON file")
    _check_size(path)
    number_literals: dict[Decimal, str] = {}
    if file_format is Format.JSON:
        with open_text(path) as file:
            text = file.read()
        yield from _parse_json_facts(text, path, number_literals)
    elif file_format is Format.JSON_LINES:
        for location, line in _read_content_lines(path):
            yield from _parse_json_facts(line, location, number_literals)
    else:
        yield from _read_table_facts(path)
