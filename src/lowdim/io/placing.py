"""The out-of-sample extension of a saved model to a new table, a few blocks at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.matrices import stacked
from lowdim.core.text import counted, listed, unique
from lowdim.core.types import Array
from lowdim.io import columns
from lowdim.io.options import ColumnSelection
from lowdim.io.readers.anndata import AnnDataReader
from lowdim.io.readers.base import Source
from lowdim.io.readers.excel import ExcelReader
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.io.writers import EmbeddedBlock
from lowdim.preprocessing.block import Block
from lowdim.preprocessing.table_model import TableModel

# Blocks are gathered up to one of these, since a call to `transform` has a fixed cost.
_BATCH_ROWS, _BATCH_CELLS = 1 << 14, 1 << 22


def matched_columns(source: Source, model: TableModel, exclude: Sequence[str]) -> list[str]:
    """The table's name for each of the model's columns. Without names, their order decides."""
    needed, named = model.columns, model.preparation.named
    if named and source.named:
        model.check_has_columns(source.names, source.name)
        return list(needed)
    has_same_columns = {*needed} <= {*source.names} <= {*needed, *model.carried}
    if not named and not source.named and not exclude and has_same_columns:
        return list(needed)
    choice = ColumnSelection(exclude=exclude, distances=model.estimator._points.is_precomputed)
    reasons = columns.carried_columns(source, choice, source.head())
    found = [name for name in source.names if name not in reasons]
    if len(found) != len(needed):
        raise InputError(
            f"{source.name} has {counted(len(found), 'column')} of numbers ({listed(found)}), and "
            f"the model needs {len(needed):,}. Without names on both sides they are taken in "
            "order, so give just those, or carry the others with --exclude."
        )
    return found


@dataclass
class Placing:
    """A table's rows with their positions in a model's map. Iterating places and counts them."""

    source: Source
    model: TableModel
    embedded: list[str]
    with_novelty: bool = False
    n_rows: int = 0
    n_dropped: int = 0
    first_missing: str | None = None

    @property
    def carried(self) -> list[str]:
        embedded = set(self.embedded)
        return [name for name in self.source.names if name not in embedded]

    def __iter__(self) -> Iterator[EmbeddedBlock]:
        if self.with_novelty and self.source.anndata is not None:
            # An earlier column of that name is carried, and so written again under another.
            self.source.anndata.obs.drop(columns="novelty", errors="ignore", inplace=True)
        waiting: list[Block] = []
        for block in self._blocks():
            waiting.append(block)
            rows, cells = sum(map(len, waiting)), sum(b.numbers.size for b in waiting)
            if rows >= _BATCH_ROWS or cells + rows * len(block.carried) >= _BATCH_CELLS:
                yield from self._placed(waiting)
                waiting = []
        if waiting:
            yield from self._placed(waiting)

    def _blocks(self) -> Iterator[Block]:
        with reraise_as_input_error(self.source.name):
            # These are in memory already, and only all of a column's cells tell its type.
            if isinstance(self.source, ExcelReader | AnnDataReader):
                yield self.source.read(self.embedded, self.carried)
            else:
                yield from self.source.blocks(self.embedded, self.carried)

    def _placed(self, blocks: list[Block]) -> Iterator[EmbeddedBlock]:
        """Prepare and transform some blocks as one batch, and yield each with its coordinates."""
        steps, estimator = self.model.preparation, self.model.estimator
        remedy = "Go on with --missing drop."
        matrices, masks = zip(
            *(steps.apply(b, self.source.name, remedy) for b in blocks), strict=True
        )
        X, kept = stacked(matrices), np.concatenate(masks)
        Y = np.full((len(kept), self.model.embedding_.shape[1]), np.nan)
        novelty = np.full(len(kept), np.nan)
        if kept.any():
            Y[kept] = np.asarray(estimator.transform(X))
            if self.with_novelty:
                novelty[kept] = estimator.novelty(X)
        self.n_rows, self.n_dropped = self.n_rows + len(kept), self.n_dropped + int((~kept).sum())
        start = 0
        for block in blocks:
            rows, start = slice(start, start + len(block)), start + len(block)
            self.first_missing = self.first_missing or block.first_missing
            yield EmbeddedBlock(
                _with_novelty(block, novelty[rows]) if self.with_novelty else block, Y[rows]
            )


def _with_novelty(block: Block, novelty: Array) -> Block:
    """The block with a column "novelty". A carried column of that name is renamed."""
    carried = zip(unique(block.carried, taken=["novelty"]), block.carried.values(), strict=True)
    return replace(block, carried={**dict(carried), "novelty": novelty})
