"""A finished map, with what is needed to place new rows in it at a cost that ignores its size."""

from functools import cached_property
from typing import Any

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.tsne.barnes_hut import BarnesHutTree


class FixedMap:
    """Coordinates that no longer move. A pickle leaves out what follows from them."""

    def __init__(self, coordinates: Array) -> None:
        self.coordinates = coordinates

    def __reduce__(self) -> tuple[Any, ...]:
        return FixedMap, (self.coordinates,)

    @cached_property
    def table(self) -> Array:
        return np.ascontiguousarray(self.coordinates, np.float32)

    @cached_property
    def tree(self) -> BarnesHutTree:
        return BarnesHutTree.build(self.table)

    def around(self, indices: Array) -> tuple[Array, Array]:
        """The coordinates of just these neighbours, and their numbers among those."""
        if indices.size >= len(self.coordinates):
            return self.coordinates, indices
        numbers = np.arange(indices.size, dtype=indices.dtype).reshape(indices.shape)
        return self.coordinates[indices.ravel()], np.where(indices < 0, indices, numbers)
