"""Reading spreadsheets with python-calamine."""

from collections.abc import Iterator
from pathlib import Path

from ...core.errors import InputError
from .archive import check_unpacked_size
from .table import HEADER_WITHIN, SURVEYED_ROWS, Grid, Row


def _create_grid(name: str, rows: list[list]) -> Grid:
    def read_rows(start: int, width: int) -> Iterator[Row]:
        return ((f"{name} row {index + 1}", rows[index]) for index in range(start, len(rows)))

    return Grid(name, rows[: HEADER_WITHIN + SURVEYED_ROWS], read_rows, "name every column")


def read_worksheets(path: Path) -> list[Grid]:
    """Return a grid for each visible worksheet, with the value that was saved for each formula."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    check_unpacked_size(path)
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            ]
            return [
                _create_grid(
                    f"{path} sheet {name!r}",
                    workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                        skip_empty_area=False
                    ),
                )
                for name in names
            ]
    except CalamineError as error:
        raise InputError(f"{path} is not a readable spreadsheet ({error}); save it again") from None
