"""Open a table in any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from lowdim.core.errors import InputError
from lowdim.io.options import ReadOptions
from lowdim.io.readers.anndata import AnnDataReader
from lowdim.io.readers.arrays import MatrixReader, load_array
from lowdim.io.readers.base import Source
from lowdim.io.readers.csv import CSVReader
from lowdim.io.readers.excel import ExcelReader
from lowdim.io.readers.json import JSONReader, is_json
from lowdim.io.readers.parquet import ParquetReader
from lowdim.io.readers.sheet import Sheet
from lowdim.io.readers.text import TextFile
from lowdim.io.readers.triangle import read_triangle
from lowdim.io.readers.unpacking import reraise_as_input_error, unpack

Content = Literal["features", "distances", "labels"]
_BINARY = (".npy", ".npz", ".parquet", ".h5ad", ".mtx")
_JSON = (".json", ".jsonl", ".ndjson")


@contextmanager
def open_source(
    path: str, read_options: ReadOptions, holding: Content = "features"
) -> Iterator[Source]:
    """Open a file, a folder of Parquet files, or standard input for "-".

    In a file that is `holding` labels, no table of numbers is looked for.
    """
    name = "standard input" if path == "-" else path
    with TemporaryDirectory(prefix="lowdim-", ignore_cleanup_errors=True) as folder:
        is_folder = path != "-" and Path(path).is_dir()
        file, kind = (Path(path), ".parquet") if is_folder else unpack(path, name, Path(folder))
        if kind == ".csv" and (suffix := Path(path).suffix.lower()) in _BINARY:
            raise InputError(f"{name} does not start as a {suffix} file does.")
        with reraise_as_input_error(name):
            source = _reader(file, kind, name, read_options)
        if isinstance(source, Sheet) and holding != "labels":
            if holding == "distances" and (square := read_triangle(source)):
                source = square
            else:
                source.find_table(holding == "distances")
        yield source


def _reader(file: Path, kind: str, name: str, read_options: ReadOptions) -> Source:
    if kind == ".csv":
        text = TextFile(file, name, read_options.encoding)
        if is_json(text):
            return JSONReader(text)
        if Path(name).suffix.lower() in _JSON:
            raise InputError(f"{name} does not start as JSON records do, with [{{ or {{.")
        return CSVReader(text, read_options)
    if kind == ".xlsx":
        return ExcelReader(file, name, read_options)
    if kind == ".parquet":
        return ParquetReader(file, name)
    if kind == ".h5ad":
        return AnnDataReader(file, name, read_options.sheet)
    return MatrixReader(name, load_array(file, kind, name, read_options.sheet))
