"""One sheet of a workbook."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.extras import optional
from lowdim.core.text import listed
from lowdim.io.options import ReadOptions
from lowdim.io.readers.grid import Row
from lowdim.io.readers.sheet import Sheet
from lowdim.preprocessing.numbers import numbers

_SAMPLED_ROWS = 100  # enough to tell a sheet of notes from a table, without converting it all


class ExcelReader(Sheet):
    """The reader of a workbook: of the named sheet, or else the only visible one with a table."""

    def __init__(self, file: Path, name: str, read_options: ReadOptions) -> None:
        self.name, self.read_options = name, read_options
        calamine = optional("python_calamine", "excel")
        with file.open("rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        titles = book.sheet_names
        if read_options.sheet is None:
            visible = calamine.SheetVisibleEnum.Visible
            titles = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        elif read_options.sheet in titles:
            titles = [read_options.sheet]
        else:
            raise InputError(f"{name} has no sheet {read_options.sheet!r}, only {listed(titles)}.")
        sheets = [book.get_sheet_by_name(title) for title in titles]
        sheets = [sheet for sheet in sheets if sheet.height] or sheets[:1]
        if len(sheets) > 1:
            sheets = [sheet for sheet in sheets if _holds_rows_of_numbers(sheet)] or sheets
        if len(sheets) > 1:
            filled = listed([sheet.name for sheet in sheets])
            raise InputError(f"{name} has several sheets: {filled}. Choose one with --sheet.")
        self._cells = sheets[0].to_python(skip_empty_area=False)
        self.remarks = [f"sheet {sheets[0].name!r}"]

    def rows(self) -> Iterator[Row]:
        for line, cells in enumerate(self._cells, 1):
            row = Row(line, [_as_shown(cell) for cell in cells])
            if line > self.read_options.skip and not row.is_empty():
                yield row


def _holds_rows_of_numbers(sheet: Any) -> bool:
    """Whether several of a sheet's first rows hold numbers, as those of notes do not."""
    rows = sheet.to_python(nrows=_SAMPLED_ROWS)
    return sum(bool(np.isfinite(numbers(row, ".")).any()) for row in rows) > 1


def _as_shown(cell: Any) -> Any:
    """The cell as a spreadsheet shows it: a workbook stores 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18 else cell
