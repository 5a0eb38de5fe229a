"""A file's bytes as text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from lowdim.core.errors import InputError, ParameterError

_SAMPLE_BYTES = 1 << 16  # trades the detection's time against its evidence
# Windows' other code pages cannot be told from cp1252 by the few words that a table holds.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class TextFile:
    """A text file in the given encoding, or else in the one that chardet finds."""

    def __init__(self, file: Path, name: str, encoding: str | None) -> None:
        self.file, self.name = file, name
        found = encoding or chardet.detect(_sample(file), include_encodings=_ENCODINGS)["encoding"]
        if found is None:
            raise InputError(f"{name} is neither text nor any other format that lowdim reads.")
        try:
            "".encode(found)  # a codec such as hex is not for text
        except LookupError:
            raise ParameterError(f"--encoding {found} is not an encoding.") from None
        self.encoding = codecs.lookup(found).name.removesuffix("-sig")
        is_plain = encoding or self.encoding == "utf-8"
        self.remarks = [] if is_plain else [f"taken as --encoding {self.encoding}"]

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The text, without a byte-order mark, and with its own line ends."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.file.open(encoding=encoding, newline="") as stream:
                yield stream
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {self.encoding} text. Name its encoding with --encoding."
            ) from None


def count_lines(text: str) -> int:
    """The number of line ends, of any system."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _sample(file: Path) -> bytes:
    """The file's first lines that are not plain ASCII, which alone tell encodings apart."""
    with file.open("rb") as stream:
        runs = iter(lambda: stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES), b"")
        return next((run for run in runs if not run.isascii() or b"\0" in run), b"")
