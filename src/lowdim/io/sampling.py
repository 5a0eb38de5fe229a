"""A random sample of a table's rows, read in bounded memory."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.io import columns
from lowdim.io.dataset import Dataset, warn_of_doubts
from lowdim.io.options import ColumnSelection
from lowdim.io.readers.base import Source, joined
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.preprocessing.block import Block

Reader = Callable[[Source, Sequence[str], Sequence[str], Array], Block]


def some_rows(
    source: Source, embedded: Sequence[str], carried: Sequence[str], rows: Array
) -> Block:
    """Read the rows with these ascending numbers.

    `first_missing` is that of the whole table, even if it is in none of them.
    """
    return joined([*_take_rows(source.blocks(embedded, carried), rows)])


def read_sample(
    source: Source, selection: ColumnSelection, size: int, seed: int, read: Reader = some_rows
) -> tuple[Dataset, int]:
    """Read `size` random rows, and count the rows of the whole table."""
    with reraise_as_input_error(source.name):
        head, count = source.head(), source.count()
        rows = draw(size, count, seed)

        def divided(reasons: dict[str, str]) -> tuple[list[str], Block]:
            embedded = [name for name in source.names if name not in reasons]
            return embedded, read(source, embedded, list(reasons), rows)

        first = columns.carried_columns(source, selection, head)
        embedded, table = divided(first)
        # The first rows can mislead, but only they can show that a column counts the rows.
        counting = {name: head[name] for name, why in first.items() if why == columns.ROW_NUMBERS}
        reasons = columns.carried_columns(source, selection, {**table.carried, **counting})
        if list(reasons) != list(first):
            embedded, table = divided(reasons)
    if not selection.columns:
        warn_of_doubts(embedded, reasons, table)
    return Dataset.from_source(source, table, reasons, selection, embedded), count


def _take_rows(blocks: Iterable[Block], rows: Array) -> Iterable[Block]:
    """Cut each block down to those of the table's `rows` that it holds."""
    start = 0
    for block in blocks:
        low, high = np.searchsorted(rows, [start, start + len(block)])
        chosen, start = rows[low:high] - start, start + len(block)
        carried = {name: cells.take(chosen) for name, cells in block.carried.items()}
        yield Block(block.numbers[chosen], carried, block.first_missing)
