"""A random sample of a table's rows, read in bounded memory."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.io import columns
from lowdim.io.dataset import Dataset
from lowdim.io.options import ColumnSelection
from lowdim.io.readers.base import Source, joined
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.preprocessing.block import Block
from lowdim.preprocessing.roles.codes import ROW_NUMBERS
from lowdim.preprocessing.roles.decide import decide
from lowdim.preprocessing.roles.decision import Decision, numeric_columns
from lowdim.preprocessing.table import Table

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
        choices, count = columns.choices_for(source, selection), source.count()
        rows = draw(size, count, seed)

        def divided(decisions: dict[str, Decision]) -> Table:
            numeric = numeric_columns(decisions)
            block = read(source, numeric, columns.others(source, numeric), rows)
            return columns.table_of(source, numeric, block)

        first = columns.first_decisions(source, choices)
        table = divided(first)
        # The first rows can mislead, but only they can show that a column counts the rows.
        counting = {name: found for name, found in first.items() if found.reason == ROW_NUMBERS}
        decisions = decide(table, choices) | counting
        if tuple(numeric_columns(decisions)) != table.numeric:
            table = divided(decisions)
    label = columns.label_column(source, selection)
    return Dataset.from_source(source, table, decisions, choices, label), count


def _take_rows(blocks: Iterable[Block], rows: Array) -> Iterable[Block]:
    """Cut each block down to those of the table's `rows` that it holds."""
    start = 0
    for block in blocks:
        low, high = np.searchsorted(rows, [start, start + len(block)])
        chosen, start = rows[low:high] - start, start + len(block)
        carried = {name: cells.take(chosen) for name, cells in block.carried.items()}
        yield Block(block.numbers[chosen], carried, block.first_missing)
