"""Parsing a line of features that comes without a header, so that only positions identify them."""

import contextlib
import re
from typing import Any, Protocol

from ..core.errors import InputError
from .cells import get_category, is_number, parse_cells
from .input_schema import CountError, InputSchema, format_names, normalize_column_name
from .readers.delimited import SEPARATORS, split_cells, split_line


class FeatureModel(Protocol):
    """What a trained model knows that shows whether unnamed values are in the right columns."""

    @property
    def input_schema(self) -> InputSchema: ...

    def has_label(self, label: str) -> bool: ...

    def is_out_of_range(self, sample: Any) -> bool: ...


def list_layouts(schema: InputSchema) -> list[tuple[str, ...]]:
    """Return the columns that a line may have: the features, or a row of the training table."""
    layouts = [schema.features, schema.columns]
    return [*layouts, schema.unlabelled_columns] if schema.is_positional else layouts


def split_feature_line(line: str, schema: InputSchema) -> list[str]:
    """Return the cells of `line`, between the first of its separators that gives a layout."""
    widths, options = list(map(len, list_layouts(schema))), []
    for separator in filter(line.__contains__, SEPARATORS):
        with contextlib.suppress(InputError):  # a quoted cell may hold another separator
            cells = split_cells(line, separator)
            options.append(cells if "".join(cells[widths[1] :]).strip() else cells[: widths[1]])
    fitting = [cells for cells in options if len(cells) in widths]
    return (fitting or options or [split_line(line, SEPARATORS)])[0]


def is_record(cells: list[Any], schema: InputSchema) -> bool:
    """Return whether `cells` hold a number or a known category, which a title does not."""
    if any(map(is_number, cells)):
        return True
    values = [value for value in parse_cells(cells) if get_category(value)]
    categories = {category for known in schema.categories.values() for category in known}
    return any(isinstance(value, float) or get_category(value) in categories for value in values)


def describe_layout(schema: InputSchema) -> str:
    """Return the advice that ends a message about columns that do not match."""
    advice = f"give just these, in this order: {format_names(schema.features)}"
    return advice if schema.is_positional else f"add a header with the training names, or {advice}"


def _is_aligned(row: dict[str, str], model: FeatureModel) -> bool:
    """Return whether a line with as many cells as the training table has its columns too.

    A line with an identifier in place of the label has the same length, with every feature one
    position away. So the label must be text, or else a known label beside values in range.

    Raises:
        InputError: The label is known, but the values are out of range.
    """
    schema = model.input_schema
    unused = [schema.label_column] if schema.label_column else row.keys() - {"", *schema.features}
    cells = [row[name].strip() for name in unused if name in row]
    if not cells or (not schema.categories and not all(map(is_number, cells))):
        return True
    if not any(not cell or model.has_label(cell) for cell in cells):
        return False
    if all(map(is_number, cells)) and model.is_out_of_range(row):
        raise InputError(
            f"a line has {len(row)} values, which do not fit the columns "
            f"{format_names(schema.columns)} of training; {describe_layout(schema)}"
        )
    return True


def parse_feature_line(line: str, model: FeatureModel) -> dict[str, str]:
    """Return the cells of `line` by column, or nothing for a title or the training header.

    Raises:
        CountError: The line has too few or too many values.
        InputError: The line is a header with other columns, or is ambiguous.
    """
    schema = model.input_schema
    cells, layouts = split_feature_line(line, schema), list_layouts(schema)
    keys = tuple(map(normalize_column_name, cells))
    if keys in layouts and not schema.is_positional:
        return {}
    shared_count = 0 if schema.is_positional else len(set(schema.features) & set(keys))
    if not is_record(cells, schema):
        is_delimited = any(map(line.__contains__, SEPARATORS))
        if 2 * shared_count > len(schema.features) or (
            is_delimited
            and len(keys) in map(len, layouts)
            and all(keys)
            and not schema.is_positional
        ):
            raise InputError(
                f"the header {format_names(keys)} does not have the columns of training; give "
                f"just these, in this order: {format_names(schema.features)}"
            )
        return {}
    if len(schema.features) == 1 and re.fullmatch(r"[-+]?\d+,\d+", line.strip()):
        raise InputError(f"the comma in {line.strip()} is ambiguous; write it with a point")
    for layout in layouts:
        if len(cells) == len(layout):
            row = dict(zip(layout, cells, strict=True))
            if layout is schema.features or _is_aligned(row, model):
                return row
    raise CountError(
        f"a line has {len(cells)} values, not one for each of {len(schema.features)} features",
        len(cells),
    )
