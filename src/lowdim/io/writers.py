"""A map as a table: the carried columns, then dim1, dim2 and so on."""

import csv
import datetime
import io
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from lowdim.core.atomic import is_stream
from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.extras import optional
from lowdim.core.matrices import stacked
from lowdim.core.text import counted, unique
from lowdim.core.types import Array
from lowdim.io.readers.anndata import compression_of, using_anndata
from lowdim.io.readers.nanoseconds import as_stored
from lowdim.io.readers.unpacking import COMPRESSORS
from lowdim.preprocessing.block import Block, Column
from lowdim.preprocessing.numbers import number

CLUSTER = "cluster"  # the column of the groups, which `lowdim explain` looks for
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_LIBRARIES = {
    ".xlsx": ("xlsxwriter", "excel"),
    ".h5ad": ("anndata", "anndata"),
}
_FORMULA = re.compile(r"\s*[-+=@].*\w", re.DOTALL)
# The limits of the xlsx format, with one row left for the header.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
# Sheets count days from 1900, and their programs disagree on whether that was a leap year.
_FIRST_DAY = datetime.date(1900, 3, 1)


@dataclass(frozen=True)
class EmbeddedBlock:
    """Rows and their coordinates, which are NaN for a row that was left out of the map."""

    rows: Block
    coordinates: Array
    clusters: Array | None = None  # each row's group, or -1

    @classmethod
    def from_block(cls, rows: Block, kept: Array, placed: Array) -> "EmbeddedBlock":
        """Give the `kept` rows the coordinates `placed`, and the others NaN."""
        coordinates = np.full((len(rows), placed.shape[1]), np.nan)
        coordinates[kept] = placed
        return cls(rows, coordinates)

    def columns(self, unnamed: str = "row") -> dict[str, Column]:
        """The output's columns. The new ones keep their names, so a carried dim1 is dim1_2."""
        new = {f"dim{j + 1}": column for j, column in enumerate(self.coordinates.T)}
        if self.clusters is not None:
            new[CLUSTER] = self.clusters
        names = unique([name or unnamed for name in self.rows.carried], taken=list(new))
        return dict(zip(names, self.rows.carried.values(), strict=True)) | new


@dataclass(frozen=True)
class Format:
    """An output's file format, which writes it."""

    suffix: str
    compression: str | None = None
    verbatim: bool = False  # leave formulas in text files as they are

    @classmethod
    def from_path(cls, path: str, verbatim: bool = False) -> "Format":
        """The format that a name asks for, if it can be written here."""
        file = Path(path.lower())
        compression = file.suffix if file.suffix in COMPRESSORS else None
        suffix = Path(file.stem).suffix if compression else file.suffix
        if not suffix and is_stream(path):
            suffix = ".csv"
        if suffix not in (
            _DELIMITERS if compression else (*_DELIMITERS, *_LIBRARIES, ".parquet", ".npy")
        ):
            raise ParameterError(
                f"{path} must end in .csv or .tsv (and perhaps .gz, .bz2 or .xz), "
                ".parquet, .xlsx, .npy or .h5ad."
            )
        if suffix in _LIBRARIES:
            optional(*_LIBRARIES[suffix])
        return cls(suffix, compression, verbatim)

    def check(self, rows: Block, start: int = 0) -> None:
        """Refuse what the format would cut short."""
        if self.suffix != ".xlsx":
            return
        if start + len(rows) > _SHEET_ROWS or len(rows.carried) >= _SHEET_COLUMNS:
            raise InputError(
                f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. "
                "Write .csv or .parquet instead."
            )
        for name, cells in rows.carried.items():
            if any(len(str(cell)) > _CELL_CHARACTERS for cell in cells.tolist()):
                raise InputError(
                    f"Column {name!r} holds text longer than a sheet's {_CELL_CHARACTERS:,} "
                    "characters. Write .csv or .parquet instead."
                )

    def write(
        self,
        file: Path,
        blocks: Iterable[EmbeddedBlock],
        method: str,
        features: Iterable[str],
        anndata: Any = None,
    ) -> None:
        """Write one or more blocks. Text, Parquet and .npy hold only one in memory at a time."""
        if self.suffix in _DELIMITERS:
            self._write_text(file, iter(blocks))
        elif self.suffix == ".parquet":
            _write_parquet(file, iter(blocks))
        elif self.suffix == ".xlsx":
            self._write_workbook(file, iter(blocks))
        elif self.suffix == ".h5ad":
            _write_anndata(file, list(blocks), method, features, anndata)
        else:
            _write_array(file, blocks)

    def _write_text(self, file: Path, blocks: Iterator[EmbeddedBlock]) -> None:
        """Write CSV or TSV, with a ' before text that a spreadsheet would run, unless verbatim."""
        formulas = 0

        def spelled(cell: Any) -> Any:
            nonlocal formulas
            if isinstance(cell, str) and not self.verbatim and _is_formula(cell):
                formulas += 1
                return f"'{cell}"
            return None if _is_absent(cell) else cell

        opener: Any = COMPRESSORS.get(self.compression or "", io)
        with opener.open(file, "wt", encoding="utf-8", newline="") as stream:
            # The writer quotes the characters of its own line end, so that must have both.
            writer = csv.writer(_UnixLines(stream), delimiter=_DELIMITERS[self.suffix])
            writer.writerows(map(spelled, row) for row in _rows(blocks, unnamed=""))
        if formulas:
            warn(
                f"{counted(formulas, 'cell')} that a spreadsheet would run as a formula got a "
                "leading '. --verbatim, .xlsx and .parquet keep such text as it is."
            )

    def _write_workbook(self, file: Path, blocks: Iterator[EmbeddedBlock]) -> None:
        """Write xlsx, with numbers and dates as such, and all else marked as text."""
        whole = io.BytesIO()  # the library would wrap a full disk's error in one of its own
        options = {"in_memory": True, "remove_timezone": True}
        with optional(*_LIBRARIES[".xlsx"]).Workbook(whole, options) as book:
            sheet = book.add_worksheet("map")
            styles = {
                datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
                datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            }
            for i, row in enumerate(_rows(self._checked(blocks), unnamed="")):
                for j, cell in enumerate(row):
                    if _is_absent(cell) or cell == "":
                        continue
                    if type(cell) in styles and _fits_a_date_cell(cell):
                        sheet.write_datetime(i, j, cell, styles[type(cell)])
                    elif _fits_a_number_cell(cell):
                        sheet.write(i, j, cell)
                    else:
                        sheet.write_string(i, j, str(cell))
        file.write_bytes(whole.getbuffer())

    def _checked(self, blocks: Iterator[EmbeddedBlock]) -> Iterator[EmbeddedBlock]:
        start = 0
        for block in blocks:
            self.check(block.rows, start)
            start += len(block.rows)
            yield block


@dataclass(frozen=True)
class _UnixLines:
    """A stream that ends the CSV writer's lines with a line feed alone."""

    stream: Any

    def write(self, line: str) -> None:
        self.stream.write(line.removesuffix("\r\n") + "\n")


def _rows(blocks: Iterator[EmbeddedBlock], unnamed: str) -> Iterator[Iterable[Any]]:
    """The header, and then every row's cells."""
    first = next(blocks)
    yield first.columns(unnamed)
    for block in chain([first], blocks):
        yield from zip(*(cells.tolist() for cells in block.columns().values()), strict=True)


def _is_absent(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and all(math.isnan(number(text, mark)) for mark in (".", ","))


def _fits_a_number_cell(cell: Any) -> bool:
    """Whether a sheet keeps the cell as a number. Its fifteen digits would change a longer ID."""
    return (
        abs(cell) < 1e15 if isinstance(cell, int) else isinstance(cell, float) and cell - cell == 0
    )


def _fits_a_date_cell(cell: datetime.date) -> bool:
    """Whether a sheet keeps the cell as a date. It has no time zones, and ends at milliseconds."""
    is_exact = not getattr(cell, "tzinfo", None) and not getattr(cell, "microsecond", 0) % 1000
    return is_exact and cell.toordinal() >= _FIRST_DAY.toordinal()


def _with_one_type(cells: Column) -> Column:
    """The column, as text if it mixes numbers and text, which a sheet can and Parquet cannot."""
    if not isinstance(cells, np.ndarray) or cells.dtype != object:
        return cells
    kinds = {type(cell) for cell in cells} - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        return cells
    return np.array([None if cell is None else str(cell) for cell in cells], object)


def _write_array(file: Path, blocks: Iterable[EmbeddedBlock]) -> None:
    """Write .npy block by block. NumPy pads its header so that the count of rows can grow."""
    count = 0
    with file.open("wb") as stream:
        for block in blocks:
            count, width = count + len(block.coordinates), block.coordinates.shape[1]
            stream.seek(0)
            header = {"descr": "<f8", "fortran_order": False, "shape": (count, width)}
            np.lib.format.write_array_header_1_0(stream, header)
            stream.seek(0, os.SEEK_END)
            stream.write(block.coordinates.astype("<f8").tobytes())


def _write_parquet(file: Path, blocks: Iterator[EmbeddedBlock]) -> None:
    """Write Parquet block by block, with the first block's types."""
    tables = (
        pa.table(
            {
                name: pa.array(_with_one_type(cells), from_pandas=True)
                if isinstance(cells, np.ndarray)
                else as_stored(cells)
                for name, cells in block.columns().items()
            }
        )
        for block in blocks
    )
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_anndata(
    file: Path, blocks: list[EmbeddedBlock], method: str, features: Iterable[str], data: Any
) -> None:
    """Write .h5ad, with the map where scanpy looks for it, beside all that an .h5ad input held."""
    pd = optional("pandas", "anndata")
    rows = [block.rows for block in blocks]
    with using_anndata() as anndata:
        names = list(rows[0].carried)
        if data is None:
            data = anndata.AnnData(stacked([block.numbers for block in rows]))
            data.var_names = pd.Index(list(features), dtype=object)
        else:
            names = [name for name in names[1:] if name not in {*data.obs, *data.var_names}]
        for name in names:
            cells = [cell for block in rows for cell in block.carried[name].tolist()]
            texts = [None if cell is None else str(cell) for cell in cells]
            if not name:
                data.obs_names = pd.Index(texts, dtype=object)
            elif {type(cell) for cell in cells} in ({int}, {float}, {int, float}, {bool}):
                data.obs[name.replace("/", "_")] = cells
            else:
                data.obs[name.replace("/", "_")] = pd.Categorical(texts)
        if clusters := [block.clusters for block in blocks if block.clusters is not None]:
            if CLUSTER in data.obs:
                data.obs[unique([CLUSTER], taken=list(data.obs))[0]] = data.obs[CLUSTER]
            # As scanpy keeps its own: categories of text, in the order of their numbers.
            data.obs[CLUSTER] = pd.Categorical(np.concatenate(clusters)).rename_categories(str)
        data.obsm[f"X_{method}"] = np.concatenate([block.coordinates for block in blocks])
        try:
            data.write_h5ad(file, compression=compression_of(data))
        except (OSError, RuntimeError) as error:
            # HDF5 tells of a full disk only in the text of its error.
            if not (found := re.search(r"errno = (\d+)", str(error))):
                raise
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
