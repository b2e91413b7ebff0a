"""Splitting CSV and TSV text into rows of cells."""

import csv
import itertools
import re
from collections.abc import Iterator

from ...core.errors import InputError
from ...core.text_files import MAX_SAMPLE_CHARS
from .source import Source
from .table import WHITE_SPACE, Grid

SEPARATORS = "\t;|,"
"""From the least likely to be part of a cell. A comma may be a decimal separator."""

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_OPEN_QUOTE = re.compile(r'(?:^|\t)"(?:[^"]++|"")*+$')
_CLOSING_QUOTE = re.compile(r'(?:[^"]++|"")*+"(?:\t|[\r\n]*$)')
_TAB_CELL = re.compile(r'\t("(?:[^"]++|"")*+"(?=\t|$)|[^\t]*)')
_SPACED_CELL = re.compile(r'"(?:[^"]++|"")*+"(?!\S)|\S+')
_MAX_CELL_LINES = 2000


class _QuoteError(Exception):
    """Holds the index of the first line of a row whose quotation marks do not pair up."""


def _unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _split_tabs(line: str) -> list[str]:
    """Return the cells of a TSV row.

    Spreadsheets quote cells and other programs write bare quotation marks, so quotes count only
    where they wrap a whole cell.
    """
    line = line.rstrip("\r\n")
    if '"' not in line:
        return line.split("\t")
    return list(map(_unquote_cell, _TAB_CELL.findall("\t" + line)))


def _split_spaces(line: str) -> list[str]:
    """Return the cells of a line that white space separates, some of which may be quoted."""
    return list(map(_unquote_cell, _SPACED_CELL.findall(line))) if '"' in line else line.split()


def _read_to_content(lines: Iterator[str]) -> list[str]:
    """Return the next line that is not blank, after the blank ones before it."""
    result = []
    for line in lines:
        result.append(line)
        if not line.isspace():
            break
    return result


def _parse_tab_rows(lines: Iterator[str], width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of a TSV, in which a quotation mark that is not closed may be text.

    It is text if its line and the next are both complete rows, and otherwise opens a cell that
    spans lines. If the next line is a complete row and also closes the cell, both readings fit.
    """
    index, lookahead = 0, []
    while row := (lookahead.pop(0) if lookahead else next(lines, "")):
        line_count = 1
        while '"' in row and _OPEN_QUOTE.search(row):
            lookahead = _read_to_content(lines)
            following = "".join(lookahead).lstrip("\r\n")
            tab_counts = [text.count("\t") for text in (row, following) if text]
            if line_count == 1 and min(tab_counts) + 1 >= width:
                if _CLOSING_QUOTE.match(following):
                    raise _QuoteError(index)
                break
            if not lookahead or line_count > _MAX_CELL_LINES:
                raise _QuoteError(index)
            row, line_count, lookahead = row + "".join(lookahead), line_count + len(lookahead), []
        yield index, _split_tabs(row)
        index += line_count


def _parse_rows(
    lines: Iterator[str], separator: str, width: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row of a table of `width` columns, after its first line's index."""
    if separator == WHITE_SPACE:
        yield from enumerate(map(_split_spaces, lines))
    elif separator == "\t":
        yield from _parse_tab_rows(lines, width)
    else:
        csv.field_size_limit(MAX_SAMPLE_CHARS)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        index = 0
        try:
            for cells in reader:
                yield index, cells
                index = reader.line_num
        except csv.Error:
            raise _QuoteError(index) from None


def split_cells(line: str, separator: str) -> list[str]:
    """Return the cells of one line."""
    try:
        # No line is a complete row of this width, so a quotation mark must close on it.
        return next(_parse_rows(iter([line]), separator, len(line) + 2), (0, []))[1]
    except _QuoteError:
        raise InputError(f"the line {line[:80]!r} has a stray quotation mark; double it") from None


def split_line(line: str, separators: str) -> list[str]:
    """Return the cells of a line, between the first of `separators` that it has, or else spaces."""
    return split_cells(line, next((mark for mark in separators if mark in line), WHITE_SPACE))


def _split_head(lines: list[str], separator: str) -> list[list[str]]:
    """Return a row for each of `lines`. It is empty for a line that continues a quoted cell."""
    rows: list[list[str]] = [[] for _ in lines]
    start = 0
    while start < len(lines):
        try:
            for index, cells in _parse_rows(iter(lines[start:]), separator):
                rows[start + index] = cells
            break
        except _QuoteError as error:  # a title, another separator, or a cell that the head cuts
            start += error.args[0] + 1
    return rows


def create_grid(source: Source, separator: str) -> Grid:
    """Return `source` as rows of cells between `separator`."""

    def read_rows(start: int, width: int) -> Iterator[tuple[str, list[str]]]:
        lines = itertools.islice(source.read_lines(), start, None)
        try:
            for index, cells in _parse_rows(lines, separator, width):
                yield f"{source.name} line {start + index + 1}", cells
        except _QuoteError as error:
            raise InputError(
                f"{source.name} line {start + error.args[0] + 1} has a stray quotation mark; "
                'wrap the cell in quotes and double those inside it ("")'
            ) from None

    advice = f"complete the row, or quote any text that holds {separator!r}"
    return Grid(
        source.name,
        _split_head(source.head, separator),
        read_rows,
        advice,
        separator,
    )


def create_grids(source: Source) -> list[Grid]:
    """Return one grid for each separator that occurs in the first lines, the likeliest first."""
    text = "".join(source.head)
    return [create_grid(source, mark) for mark in SEPARATORS if mark in text or mark == ","]
