"""Text that holds only plain numbers, through Arrow's reader, which is ten times the faster.

It accepts only what it reads exactly as the row reader does, and leaves other text to that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv

from lowdim.core.types import Array
from lowdim.io.readers.dialect import Dialect
from lowdim.preprocessing.options import DecimalMark

_MISSING_MARKS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "?"]


@dataclass(frozen=True)
class PlainReader:
    """The fast parser of a chunk of text. Columns go by their places in a row."""

    dialect: Dialect
    decimal: DecimalMark
    width: int
    numeric: Sequence[int]
    named: Sequence[int]  # the others are margins, which must be empty

    def read(self, text: str) -> tuple[Array, dict[int, Array]] | None:
        """The numbers, with NaN where missing, and the other cells. None if it is not plain."""
        mark, raw = self.dialect.delimiter, text.encode()
        if self.dialect.escape or not mark.isascii() or not self.numeric:
            return None
        if mark == " ":
            spaced, raw = raw, b"".join(b" ".join(row.split()) + b"\n" for row in raw.splitlines())
            if b'"' in raw and raw != spaced.replace(b"\r\n", b"\n"):
                return None
        if b'"' in raw and not _quotes_whole_cells(raw, mark):
            return None
        names = [str(j) for j in range(self.width)]
        kinds = dict.fromkeys(names, pa.string()) | {names[j]: pa.float64() for j in self.numeric}
        try:
            (batch,) = (
                csv.read_csv(
                    pa.py_buffer(raw),
                    csv.ReadOptions(use_threads=False, block_size=len(raw) + 1, column_names=names),
                    csv.ParseOptions(delimiter=mark, newlines_in_values=True),
                    csv.ConvertOptions(
                        column_types=kinds, null_values=_MISSING_MARKS, decimal_point=self.decimal
                    ),
                )
                .combine_chunks()
                .to_batches()
            )
        except ValueError:
            return None
        numbers = np.array(batch.select(self.numeric).to_tensor(null_to_nan=True))
        others = set(range(self.width)) - set(self.numeric)
        cells = {j: batch[j].to_numpy(zero_copy_only=False) for j in others}
        if any(cells[j].any() for j in others - set(self.named)) or np.isnan(numbers).all(1).any():
            return None  # a row without numbers may be an empty one, which is passed over
        return numbers, cells


def _quotes_whole_cells(raw: bytes, mark: str) -> bool:
    """Whether quotes only enclose whole cells. Arrow would silently take a stray or open one."""
    codes = np.frombuffer(b"\n" + raw + b"\n", np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.r_[codes[quotes[::2] - 1], codes[quotes[1::2] + 1]]
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{mark}"\r\n'.encode())).all())
