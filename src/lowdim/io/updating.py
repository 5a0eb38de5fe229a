"""A table's rows added to a saved model, and the map of the earlier rows and the new."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from lowdim.core.errors import InputError
from lowdim.core.matrices import float_rows, stacked
from lowdim.core.types import Array, Matrix
from lowdim.io import columns
from lowdim.io.options import ReadOptions
from lowdim.io.placing import Placing
from lowdim.io.readers.opening import open_source
from lowdim.io.readers.unpacking import reraise_as_input_error
from lowdim.io.writers import EmbeddedBlock
from lowdim.preprocessing.block import Block, Column, numbered
from lowdim.preprocessing.headings import matched

_SAME_PLACE = 1e-5  # of the map's radius, which allows for a spreadsheet's rounding


@dataclass
class Adding(Placing):
    """A table's rows on their way into a model. Iterating only prepares them."""

    prepared: list[Matrix] = field(default_factory=list)

    def add(self) -> list[EmbeddedBlock]:
        """Add the rows to the model, and return them with their coordinates."""
        blocks, start = list(self), len(self.model.embedding_)
        if not sum(X.shape[0] for X in self.prepared):
            raise InputError(f"{self.source.name} has no row that can be added.")
        self.model.estimator.partial_fit(stacked(self.prepared))
        for block in blocks:
            count = (kept := ~np.isnan(block.coordinates[:, 0])).sum()
            block.coordinates[kept], start = self.model.embedding_[start:][:count], start + count
        return blocks

    def _placed(self, blocks: list[Block]) -> Iterator[EmbeddedBlock]:
        for block in blocks:
            X, kept, _ = self._prepared(block)
            self.prepared.append(X)
            waiting = np.zeros((X.shape[0], self.model.embedding_.shape[1]))
            yield EmbeddedBlock.from_block(block, kept, waiting)


@dataclass(frozen=True)
class EarlierMap:
    """The rows of a model's map before an update."""

    rows: EmbeddedBlock
    fitted: Array  # for each, the model's row that it is or lies nearest to
    offsets: Array  # from that row, for one that was only placed; NaN for one that was left out

    @classmethod
    def from_model(cls, Y: Array) -> "EarlierMap":
        """A model's own rows, of which it knows only the order."""
        rows = EmbeddedBlock(Block(np.empty((len(Y), 0)), {}), Y)
        return cls(rows, np.arange(len(Y)), np.zeros(Y.shape))

    @classmethod
    def read(cls, path: str, Y: Array) -> "EarlierMap":
        """A file of the map Y. Rows are known by their coordinates, so it may have been sorted."""
        with open_source(path, ReadOptions()) as source, reraise_as_input_error(source.name):
            dims = numbered(Y.shape[1])
            if source.named:
                dims = matched([f"dim{j + 1}" for j in range(len(dims))], source.names, source.name)
            elif len(source.names) != len(dims):
                raise InputError(f"{source.name} must have the map's {len(dims)} columns.")
            block = source.read(dims, columns.others(source, dims))
        places = float_rows(block.numbers, slice(None)).astype(np.float64)
        is_placed, known = np.isfinite(places.sum(axis=1)), np.flatnonzero(~np.isnan(Y[:, 0]))
        fitted = np.zeros(len(places), int)
        gaps, nearest = KDTree(Y[known]).query(places[is_placed])
        fitted[is_placed] = known[nearest]
        radius = np.sqrt(Y[known].var(axis=0).sum())
        is_same = gaps <= _SAME_PLACE * radius
        if 2 * is_same.sum() < max(min(len(gaps), len(known)), 1):
            raise InputError(
                f"{source.name} is not this model's map: its rows are not where the model has "
                "them. Give the output of the last embed or update."
            )
        offsets = np.where(is_placed[:, None], places - Y[fitted], np.nan)
        offsets[np.flatnonzero(is_placed)[is_same]] = 0
        offsets[np.flatnonzero(is_placed)[gaps > radius]] = np.nan  # such as a row of totals
        return cls(EmbeddedBlock(block, places), fitted, offsets)

    def followed_by(self, added: list[EmbeddedBlock], Y: Array) -> EmbeddedBlock:
        """These rows in the grown map Y, and then the added ones, with a column to tell which."""
        blocks = [replace(self.rows, coordinates=Y[self.fitted] + self.offsets), *added]
        names = dict.fromkeys(name for block in blocks for name in block.rows.carried)
        carried = {name: _joined(name, [block.rows for block in blocks]) for name in names}
        coordinates = np.vstack([block.coordinates for block in blocks])
        # An earlier update's column of that name is out of date, but one of the table's is kept.
        mark = "added_2" if "added" in added[0].rows.carried else "added"
        carried[mark] = np.arange(len(coordinates)) >= len(self.fitted)
        return EmbeddedBlock(Block(np.empty((len(coordinates), 0)), carried), coordinates)


def _joined(name: str, blocks: list[Block]) -> Column:
    """A column through all blocks, empty in those that lack it. Its type is kept if it has one."""
    parts = [block.carried.get(name) for block in blocks]
    kinds = {getattr(part, "type", None) for part in parts if part is not None}
    if len(kinds) == 1 and (kind := kinds.pop()) is not None:
        filled = zip(parts, blocks, strict=True)
        return pa.concat_arrays([pa.nulls(len(b), kind) if p is None else p for p, b in filled])
    cells = [
        [None] * len(b) if p is None else p.tolist() for p, b in zip(parts, blocks, strict=True)
    ]
    return np.fromiter((cell for some in cells for cell in some), object)
