"""Reading the texts to predict: one for each line, table row or sequence record."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..cells import format_cell, is_number
from ..column_roles import is_identifier_name
from ..examples import ReadOptions
from ..input_schema import InputSchema, format_names, normalize_column_name
from .columns import (
    LABEL_NAMES,
    TEXT_NAMES,
    has_column_name,
    open_numbered_table,
    select_text_column,
)
from .formats import open_samples
from .source import Format, Source
from .table import (
    WHITE_SPACE,
    Grid,
    Table,
    find_header,
    is_name_row,
    parse_column_number,
    select_regular_grid,
)

_MAX_TITLE_ROWS = 3  # above a header, where the file's name does not declare a table
_ONE_WORD_HEADERS = ("text", "sentence", "sequence")
_PROSE_PUNCTUATION = re.compile(r"[,;] ")


def _list_header_names(options: ReadOptions) -> list[str]:
    """Return the names that mark a row as the header, with the expected text column first."""
    if options.text:
        return [normalize_column_name(options.text)]
    schema = options.schema
    names = [] if schema.is_positional else [schema.text_column, *schema.columns]
    return [name for name in (*names, *TEXT_NAMES, *LABEL_NAMES) if name and not is_number(name)]


def _is_header(grid: Grid, index: int, names: Sequence[str]) -> bool:
    """Return whether row `index` has one of `names`, or is a first row that names an identifier."""
    keys = grid.head_keys[index]
    starts_with_identifier = len(keys) > 1 and (not keys[0] or is_identifier_name(keys[0]))
    return has_column_name(grid, index, names) or (
        starts_with_identifier
        and is_name_row(keys)
        and index == grid.find_first_row()
        and not grid.repeats_cell(index, keys[0])
    )


def _is_undeclared_header(source: Source, grid: Grid, index: int, names: Sequence[str]) -> bool:
    """Return whether row `index` is a header in input that could also be lines of text."""
    keys, title_count = grid.head_keys[index], sum(map(bool, grid.head_keys[:index]))
    if title_count > _MAX_TITLE_ROWS or not (row_count := len(grid.list_rows_below(index))):
        return False
    if len(keys) == 1:
        return not title_count and keys[0] in (names[0], *_ONE_WORD_HEADERS)
    if sum(key in names or is_identifier_name(key) for key in keys) > 1:
        return is_name_row(keys)
    return (
        is_name_row(keys)
        and not _PROSE_PUNCTUATION.search(source.head[index])
        and _is_header(grid, index, names)
        and 2 * grid.count_fitting_rows(index) > row_count
    )


def _open_unnamed_table(grid: Grid, schema: InputSchema) -> Table | None:
    """Return `grid` as a table, if it has the columns of a training table that had no header."""
    rows = list(filter(None, grid.head_keys))
    if not (schema.is_positional and {len(keys) for keys in rows} == {len(schema.columns)}):
        return None
    label_index = schema.columns.index(schema.label_column or schema.columns[0])
    is_labelled = is_name_row([keys[label_index] for keys in rows])
    return grid.create_table(grid.find_first_row(), has_header=False) if is_labelled else None


def _open_declared_table(grids: Sequence[Grid], options: ReadOptions) -> Table | None:
    """Return the table in a file that should have one, or `None` if it is lines of sentences."""
    if options.text and parse_column_number(options.text) is not None:
        return open_numbered_table(grids, options.text, options)
    names = _list_header_names(options)
    if header := find_header(grids, lambda grid, index: _is_header(grid, index, names)):
        return header[0].create_table(header[1])
    grid = select_regular_grid(grids)
    start, rows = grid.find_first_row(), list(filter(None, grid.head_keys))
    if not options.text and (table := _open_unnamed_table(grid, options.schema)):
        return table
    if not (options.text or is_name_row(rows[0])):
        if all(len(keys) == 1 for keys in rows):
            return grid.create_table(start, has_header=False)
        if grid.separator and any(len(keys) == 1 for keys in rows):
            return None
    raise InputError(
        f"{grid.name} has no header row with a {names[0]!r} column, and starts with "
        f"{format_names(grid.head_keys[start])[:120]!r}; give --text the name or the number of "
        "the column, or for one sample a line use a .txt file or standard input"
    )


def _find_undeclared_table(
    source: Source, content: Table | list[Grid], options: ReadOptions
) -> Table | None:
    """Return the table in a text file or a stream, or `None` if each line is a sample."""
    if isinstance(content, Table):
        is_json = source.detect_format() is Format.JSON_LINES
        # Without a text field, JSON objects are the lines of a log, and are classified whole.
        has_text = options.schema.text_column or "text" in content.columns
        return content if has_text or not is_json else None
    names = _list_header_names(options)
    if header := find_header(
        content, lambda grid, i: _is_undeclared_header(source, grid, i, names)
    ):
        return header[0].create_table(header[1])
    grid = select_regular_grid(content)
    is_prose = grid.separator != "\t" and all(map(_PROSE_PUNCTUATION.search, source.content_lines))
    return None if is_prose else _open_unnamed_table(grid, options.schema)


def read_text_samples(data: Any, options: ReadOptions, *, binary: bool = False) -> Iterator[str]:
    """Return the text of each line, table row or sequence record of `data`.

    Args:
        data: A path, a file descriptor or a DataFrame.
        options: The column that was given, and the model's schema.
        binary: Whether the input is raw bytes, and need not be UTF-8.
    """
    source, content = open_samples(data, binary=binary)
    if isinstance(content, np.ndarray):
        if content.dtype.kind != "U" or content.ndim != 1:
            raise InputError(f"{data} holds numbers in X, and the model reads text")
        return iter(content.tolist())
    if isinstance(content, Iterator):
        return content
    if isinstance(content, list):
        content = [grid for grid in content if grid.separator != WHITE_SPACE]
    if source and source.declared_format in (None, Format.TEXT) and not options.text:
        table = _find_undeclared_table(source, content, options)
    else:
        table = content if isinstance(content, Table) else _open_declared_table(content, options)
    if table is None:
        assert source is not None  # a worksheet has no separator, and so is always a table
        return source.read_plain_lines()
    index = table.get_index(select_text_column(table, options, None))
    return (format_cell(cells[index]) for _, cells in table.read_rows())
