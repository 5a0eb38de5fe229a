"""Open a table in any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from lowdim.core.errors import InputError
from lowdim.files.delimited import Delimited
from lowdim.files.matrices import Annotated, Stored, load_array
from lowdim.files.options import Spelling
from lowdim.files.parquet import Parquet
from lowdim.files.sheet import Sheet
from lowdim.files.table import Source
from lowdim.files.unpacking import blaming, unpack
from lowdim.files.workbook import Workbook

Content = Literal["features", "distances", "labels"]
_BINARY = (".npy", ".npz", ".parquet", ".h5ad", ".mtx")


@contextmanager
def open_source(path: str, spelling: Spelling, holding: Content = "features") -> Iterator[Source]:
    """Open a file, a folder of Parquet files, or standard input for "-".

    Among labels, no table of numbers is looked for.
    """
    name = "standard input" if path == "-" else path
    with TemporaryDirectory(prefix="lowdim-", ignore_cleanup_errors=True) as folder:
        is_folder = path != "-" and Path(path).is_dir()
        file, kind = (Path(path), ".parquet") if is_folder else unpack(path, name, Path(folder))
        if kind == ".csv" and (suffix := Path(path).suffix.lower()) in _BINARY:
            raise InputError(f"{name} does not start as a {suffix} file does.")
        with blaming(name):
            source = _reader(file, kind, name, spelling, Path(folder))
        if isinstance(source, Sheet) and holding != "labels":
            source.lay_out(holding == "distances")
        yield source


def _reader(file: Path, kind: str, name: str, spelling: Spelling, scratch: Path) -> Source:
    if kind == ".csv":
        return Delimited(file, name, spelling, scratch)
    if kind == ".xlsx":
        return Workbook(file, name, spelling)
    if kind == ".parquet":
        return Parquet(file, name)
    if kind == ".h5ad":
        return Annotated(file, name, spelling.sheet)
    return Stored(name, load_array(file, kind, name, spelling.sheet))
