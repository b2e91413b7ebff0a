"""Reading the rows of features to predict, by name wherever there is a header."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..cells import is_number
from ..examples import ReadOptions
from ..feature_lines import (
    FeatureModel,
    describe_layout,
    is_record,
    parse_feature_line,
    split_feature_line,
)
from ..input_schema import CountError, InputSchema, format_names, number_columns
from .columns import LABEL_NAMES
from .formats import open_samples
from .source import Source
from .table import Grid, Table, find_header, select_regular_grid

_MIN_COUNTER_ROWS = 4


def _find_table(grids: Sequence[Grid], schema: InputSchema) -> Table | None:
    """Return the table in `grids` if it has a header, whether or not its names are the model's."""
    features = set() if schema.is_positional else set(schema.features)

    def has_feature_names(grid: Grid, index: int) -> bool:
        keys = grid.head_keys[index]
        if 2 * len(features.intersection(keys)) <= len(features):
            return False
        return index <= grid.find_first_row() or not all(map(is_number, keys))

    if header := find_header(grids, has_feature_names):
        return header[0].create_table(header[1])
    grid = select_regular_grid(grids)
    if not any(grid.head_keys):
        return None
    keys = grid.head_keys[start := grid.find_first_row()]
    if not grid.list_rows_below(start) or len(keys) < min(2, len(schema.features)):
        return None
    has_other_names = bool(features) and grid.has_name_above_numbers(start)
    is_header = has_other_names or not is_record(keys, schema) or grid.has_numbered_header(start)
    return grid.create_table(start) if is_header else None


def _starts_with_counter(rows: list[list[str]]) -> bool:
    if len(rows) < _MIN_COUNTER_ROWS or not all(row[0].strip().isdecimal() for row in rows):
        return False
    return all(float(row[0]) + 1 == float(after[0]) for row, after in itertools.pairwise(rows))


def _has_numeric_header(source: Source, model: FeatureModel) -> bool:
    """Return whether a model whose features are named by numbers was given other such names."""
    schema = model.input_schema
    if schema.is_positional or not all(map(is_number, schema.features)):
        return False
    return model.is_out_of_range(source.content_lines[0])


def _check_unnamed_columns(source: Source, model: FeatureModel) -> None:
    """Refuse input without a header whose first rows, taken together, do not fit the model."""
    schema, rows, fitting_count = model.input_schema, [], 0
    for line in source.content_lines:
        if is_record(cells := split_feature_line(line, schema), schema):
            rows.append(cells)
            with contextlib.suppress(CountError):  # a single such line is flagged instead
                fitting_count += bool(parse_feature_line(line, model))
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return
    has_extra_counter = (
        len(rows[0]) > len(schema.features)
        and schema.columns[0] in (*schema.features, schema.label_column)
        and _starts_with_counter(rows)
    )
    if fitting_count < len(rows) or has_extra_counter or _has_numeric_header(source, model):
        raise InputError(
            f"{source.name} has no matching header, and its {len(rows[0])} columns do not fit "
            f"the {len(schema.features)} features of the model; {describe_layout(schema)}"
        )


def _read_rows(table: Table, schema: InputSchema) -> Iterator[Any]:
    width = len(table.columns)
    if table.columns == number_columns(width) and width == len(schema.features):
        return (list(cells[:width]) for _, cells in table.read_rows())
    schema.check_columns(table.columns, table.name)
    excluded = LABEL_NAMES if schema.is_positional else set(table.columns) - set(schema.features)
    return (row for row, _ in table.read_parsed_rows(excluded))


def read_feature_samples(data: Any, options: ReadOptions, model: FeatureModel) -> Iterator[Any]:
    """Return the features of each record of `data`.

    Args:
        data: A path, a file descriptor or a DataFrame.
        options: The model's schema.
        model: Gives the labels and the ranges that a row without column names must fit.

    Raises:
        InputError: The columns are not those of training.
    """
    if options.text is not None:
        raise InputError("--text does not apply to features, which are matched by name")
    schema = options.schema
    source, content = open_samples(data, binary=False)
    if isinstance(content, np.ndarray):
        layouts = [schema.features, *[schema.unlabelled_columns] * schema.is_positional]
        if content[0].size not in map(len, layouts):
            raise InputError(
                f"{data} has {content[0].size} values in each row of X, and the model takes "
                f"{len(schema.features)}: {format_names(schema.features)}"
            )
        return iter(content)
    if isinstance(content, Iterator):
        raise InputError("the input holds FASTA or FASTQ records, and the model reads features")
    if isinstance(content, Table):
        return _read_rows(content, schema)
    if table := _find_table(content, schema):
        return _read_rows(table, schema)
    if source is None:
        grid = select_regular_grid(content)
        return _read_rows(grid.create_table(grid.find_first_row(), has_header=False), schema)
    _check_unnamed_columns(source, model)
    return source.read_plain_lines()
