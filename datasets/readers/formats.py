"""Opening a file or a DataFrame with the reader of its format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.files import StrPath
from .arff_table import read_arff_table
from .dataframe import is_dataframe, read_dataframe
from .delimited import create_grid, create_grids
from .json_table import read_json_table
from .npz import read_sample_arrays
from .sequences import SEQUENCE_FORMATS, read_sequences
from .source import Format, Source, check_supported, get_suffix_format, open_source
from .table import WHITE_SPACE, Grid, Table
from .workbook import read_worksheets


def get_binary_format(source: StrPath | int) -> Format | None:
    """Return `WORKBOOK` or `NPZ` for a file that is not text, and refuse an unsupported one."""
    if isinstance(source, int):
        return None
    check_supported(path := Path(source))
    declared = get_suffix_format(path)
    if declared not in (Format.WORKBOOK, Format.NPZ):
        return None
    if not path.is_file():
        raise InputError(f"{path} does not exist; check the path to the data")
    return declared


def parse_tabular_text(source: Source, file_format: Format) -> Table | list[Grid]:
    """Return the table of a format that declares its columns, and otherwise the possible grids."""
    if file_format is Format.ARFF:
        return read_arff_table(source)
    if file_format in (Format.JSON, Format.JSON_LINES):
        return read_json_table(source)
    grids = create_grids(source)
    spaced = create_grid(source, WHITE_SPACE)
    is_regular = spaced.count_full_rows() >= max(2, len(source.content_lines) - 2)
    if is_regular and all(2 * grid.count_full_rows() <= spaced.count_full_rows() for grid in grids):
        grids.append(spaced)
    return grids


def open_tabular_file(path: Path, *, binary: bool) -> Table | list[Grid]:
    """Return the table or the grids of a file that should hold labelled rows."""
    if get_binary_format(path) is Format.WORKBOOK:
        return read_worksheets(path)
    source = open_source(path, binary=binary)
    check_not_fasttext(source)
    if (file_format := source.detect_format()) in SEQUENCE_FORMATS:
        raise InputError(
            f"{path} is {file_format.value}, which has no labels; give a directory with one "
            f"such file for each label, named <label>.{file_format.name.lower()}"
        )
    return parse_tabular_text(source, file_format)


def open_samples(
    data: Any, *, binary: bool
) -> tuple[Source | None, Table | list[Grid] | np.ndarray | Iterator[str]]:
    """Open a path, a file descriptor or a DataFrame whose records need no labels.

    Returns:
        The text source if there is one, and the content: a table, the grids of a file whose
        header is still to be found, the array `X`, or the sequences of a FASTA or FASTQ file.
    """
    if is_dataframe(data):
        return None, read_dataframe(data)
    if (binary_format := get_binary_format(data)) is Format.NPZ:
        return None, read_sample_arrays(Path(data)).samples
    if binary_format is Format.WORKBOOK:
        return None, read_worksheets(Path(data))
    source = open_source(data, binary=binary)
    if (file_format := source.detect_format()) in SEQUENCE_FORMATS:
        return source, read_sequences(source, file_format)
    return source, parse_tabular_text(source, file_format)


def check_not_fasttext(source: Source) -> None:
    """Refuse a file in which every line starts with its own label, as fastText writes it."""
    lines = source.content_lines
    if lines and all(line.startswith("__label__") for line in lines):
        raise InputError(
            f"{source.name} is in fastText's format, which hdcgen does not read; "
            "save it as a CSV or TSV with the columns label and text"
        )
