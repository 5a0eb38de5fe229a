"""What every reader offers: named columns, a look at their first cells, and blocks of rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.matrices import stacked
from lowdim.core.types import Matrix
from lowdim.core.words import listed
from lowdim.files.options import Decimal

Column: TypeAlias = Any  # a NumPy or Arrow array of cells, as the file holds them

BLOCK_CELLS = 1 << 18
ROW_NAMES = ""  # as R and pandas head their row names


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table."""

    numbers: Matrix  # the embedded columns, with NaN for a missing cell
    carried: dict[str, Column]
    gap: str | None = None  # where the first missing or infinite cell is, and what it holds

    def __len__(self) -> int:
        return int(self.numbers.shape[0])


class Source(ABC):
    """An open table. It can be read more than once."""

    name: str  # for messages
    names: list[str]
    named: bool = True  # False if the names only stand for positions
    decimal: Decimal = "."
    remarks: Sequence[str] = ()  # how the file was understood, where that is not plain
    anndata: Any = None  # what an .h5ad input held, which an .h5ad output keeps

    @abstractmethod
    def head(self) -> dict[str, Column]:
        """The first cells of each column that may hold something other than features."""

    @abstractmethod
    def blocks(self, embedded: Sequence[str], carried: Sequence[str]) -> Iterator[Block]:
        """All rows in order, a few at a time, with these columns in the order given."""

    @abstractmethod
    def read(self, embedded: Sequence[str], carried: Sequence[str]) -> Block:
        """All rows at once."""

    def count(self) -> int:
        """The number of rows."""
        return sum(len(block) for block in self.blocks([], self.names[:1]))

    def whole(self) -> dict[str, Column]:
        """Every column that may hold labels, as it is stored."""
        return self.read([], self.names).carried

    def annotations(self) -> set[str]:
        """The columns that the format itself sets apart from the features."""
        return {ROW_NAMES}

    def positions(self, names: Sequence[str]) -> list[int]:
        position = {name: j for j, name in enumerate(self.names)}
        if absent := [name for name in names if name not in position]:
            raise InputError(f"{self.name} has no column {listed(absent)}.")
        return [position[name] for name in names]


def joined(blocks: Sequence[Block]) -> Block:
    carried = {name: joined_column([b.carried[name] for b in blocks]) for name in blocks[0].carried}
    gap = next((block.gap for block in blocks if block.gap), None)
    return Block(stacked([block.numbers for block in blocks]), carried, gap)


def joined_column(parts: Sequence[Column]) -> Column:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pa.concat_arrays(parts)


def first_gap(numbers: Matrix) -> tuple[int, int] | None:
    """The row and column of the first cell that is not finite."""
    finite = np.isfinite(numbers.data if sp.issparse(numbers) else numbers)
    if finite.all():
        return None
    at = int(finite.argmin())
    if sp.issparse(numbers):
        return int(np.searchsorted(numbers.indptr, at, "right")) - 1, int(numbers.indices[at])
    return divmod(at, numbers.shape[1])


def typed_block(
    numbers: Matrix, embedded: Sequence[str], carried: dict[str, Column], start: int
) -> Block:
    """A block from a format that has no lines, and so names a cell by its row alone."""
    if (cell := first_gap(numbers)) is None:
        return Block(numbers, carried)
    place = f"row {start + cell[0] + 1}, column {embedded[cell[1]]!r}"
    return Block(numbers, carried, f"{place} holds {numbers[cell]}")


def numbered(count: int) -> list[str]:
    return [f"column{j + 1}" for j in range(count)]
