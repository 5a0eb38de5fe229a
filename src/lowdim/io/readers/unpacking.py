"""From a path or a pipe to a plain file on disk whose format is known."""

import bz2
import gzip
import lzma
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lowdim.core.errors import InputError, LowdimError

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_SIGNATURES = {
    b"\x1f\x8b": ".gz",
    **{b"BZh%d1AY" % level: ".bz2" for level in range(1, 10)},
    b"\xfd7zXZ": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
    b"PK\x03\x04": ".zip",
    b"\xd0\xcf\x11\xe0": ".xlsx",  # the older workbook, which the same library reads
    b"\x93NUMPY": ".npy",
    b"PAR1": ".parquet",
    b"\x89HDF": ".h5ad",
    b"%%MatrixMarket": ".mtx",
}


def unpack(path: str, name: str, scratch: Path) -> tuple[Path, str]:
    """A plain file with the input's contents, and its format.

    The contents decide the format, as a pipe has no suffix and a suffix may lie.
    """
    file = Path(path)
    if path == "-":
        if sys.stdin.isatty():
            raise InputError("The input is -, but nothing is piped in.")
        file = _copy(sys.stdin.buffer, scratch / "piped")
    elif not file.is_file():
        with file.open("rb") as stream:
            file = _copy(stream, scratch / "piped")
    with reraise_as_input_error(name):
        if (kind := _format(file)) in COMPRESSORS:
            with COMPRESSORS[kind].open(file) as stream:
                file = _copy(stream, scratch / "unpacked")
        elif kind == ".zip":
            file = _only_member(file, name, scratch)
        if (kind := _format(file)) in (*COMPRESSORS, ".zip", ".zst"):
            raise InputError(f"{name} is packed as {kind}. Unpack it, or pipe it in unpacked.")
    return file, kind


@contextmanager
def reraise_as_input_error(name: str) -> Iterator[None]:
    """Turn any error into an InputError: on a damaged file, libraries raise every type."""
    try:
        yield
    except (LowdimError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{name} cannot be read: {cause}") from error


def _format(file: Path) -> str:
    """The usual suffix of a file with these first bytes, or ".csv" if they are unknown."""
    with file.open("rb") as stream:
        start = stream.read(16)
    kind = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), ".csv")
    if kind == ".zip":
        with zipfile.ZipFile(file) as archive:
            members = archive.namelist()
        if "[Content_Types].xml" in members or "content.xml" in members:
            return ".xlsx"
        if all(member.endswith(".npy") for member in members):
            return ".npz"
    return kind


def _only_member(file: Path, name: str, scratch: Path) -> Path:
    """Extract the one file of a ZIP archive."""
    with zipfile.ZipFile(file) as archive:
        members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
        if len(members) != 1:
            raise InputError(f"{name} holds {len(members)} files. Unpack the one to embed.")
        with archive.open(members[0]) as stream:
            return _copy(stream, scratch / "unpacked")


def _copy(stream: IO[bytes], target: Path) -> Path:
    with target.open("wb") as out:
        shutil.copyfileobj(stream, out)
    return target
