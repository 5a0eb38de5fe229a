"""Matrix Market files, checked for what would make SciPy's reader crash or misread them."""

from functools import partial
from pathlib import Path
from typing import IO

import scipy.io

from lowdim.core.errors import InputError
from lowdim.core.types import Matrix

_MOST_DIGITS = 18  # of a count; more could overflow 64 bits
_CHUNK_BYTES = 1 << 20  # trades memory against the number of reads


def read_matrix_market(file: Path, name: str) -> Matrix:
    """The matrix of a Matrix Market file, sparse if the file lists coordinates."""
    with file.open("rb") as stream:
        banner = stream.readline().lower().split()
        entries = _count_entries(stream, banner, file.stat().st_size, name)
        body = stream.tell()
        for chunk in iter(partial(stream.read, _CHUNK_BYTES), b""):
            if b"\0" in chunk or b"," in chunk:  # the reader would take 1,5 for 1
                found = "a zero byte" if b"\0" in chunk else "a comma"
                raise InputError(f"{name} has {found} among its entries, which are plain numbers.")
        if b"array" in banner and b"general" not in banner:  # SciPy counts all other entries
            stream.seek(body)
            if (count := sum(not line.isspace() for line in stream)) != entries:
                raise InputError(f"{name} has {count:,} entries, and its size line {entries:,}.")
        stream.seek(0)
        return scipy.io.mmread(_WholeLines(stream), spmatrix=False)


class _WholeLines:
    """A stream that ends with a line feed, without which SciPy may read beyond its end.

    It cannot seek, since SciPy would do so after an error, and abort on the closed file.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._endings = stream, [b"\n"]

    def read(self, size: int) -> bytes:
        return self._stream.read(size) or (self._endings.pop() if self._endings else b"")


def _count_entries(stream: IO[bytes], banner: list[bytes], n_bytes: int, name: str) -> int:
    """Read up to the size line. Refuse sizes that the file cannot have, before any is allocated."""
    lines = ((number, line.split()) for number, line in enumerate(stream, 2))
    found = next((line for line in lines if line[1] and not line[1][0].startswith(b"%")), None)
    if found is None:
        raise InputError(f"{name} has no size line.")
    number, words = found
    counts = ["rows", "columns", "entries"] if b"coordinate" in banner else ["rows", "columns"]
    line = f"{name}: the size line (line {number})"
    if len(words) != len(counts) or not all(w.isdigit() and len(w) <= _MOST_DIGITS for w in words):
        raise InputError(f"{line} must hold the counts of {', '.join(counts)}.")
    rows, columns, *listed = map(int, words)
    if not rows or not columns:
        raise InputError(f"{line} gives an empty matrix, of {rows:,} × {columns:,}.")
    entries = rows * columns
    if {b"symmetric", b"skew-symmetric", b"hermitian"} & set(banner):
        if rows != columns:
            raise InputError(f"{line} gives {rows:,} × {columns:,} for a symmetric matrix.")
        entries = (entries + (-rows if b"skew-symmetric" in banner else rows)) // 2
    entries = listed[0] if listed else entries
    if entries > n_bytes:
        raise InputError(f"{line} gives {entries:,} entries, but the file has {n_bytes:,} bytes.")
    return entries
