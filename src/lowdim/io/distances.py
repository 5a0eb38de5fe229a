"""A table of distances between its rows."""

from dataclasses import replace

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.text import counted, unique
from lowdim.io.readers.base import Source
from lowdim.preprocessing.block import Block


def as_distance_matrix(
    source: Source, reasons: dict[str, str], embedded: list[str], table: Block
) -> tuple[dict[str, str], list[str], Block]:
    """Check that a table of distances is square, and put its columns in the order of its rows.

    Its rows may be named by numbers, and the table is then read again.
    """
    if len(embedded) == len(table) + 1 and embedded[0] == source.names[0] in source.head():
        reasons = {embedded[0]: "row names", **reasons}
        embedded, table = source.read_apart(reasons)
    if len(embedded) != len(table):
        raise InputError(
            f"{source.name} has {counted(len(table), 'row')} and {len(embedded):,} columns of "
            "numbers, but --metric precomputed needs a square matrix of distances."
        )
    for cells in table.carried.values():
        names = [str(cell).strip() for cell in cells.tolist()]
        if names != embedded and sorted(names) == sorted(embedded):
            return reasons, names, source.read(names, list(reasons))
    if not table.carried and source.named:
        names = unique(["name"], taken=embedded)
        reasons = {names[0]: "from the header"}
        table = replace(table, carried={names[0]: np.array(embedded, object)})
    return reasons, embedded, table
