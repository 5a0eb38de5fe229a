"""What a neighbour embedding needs of a back end."""

from typing import Any, Protocol, TypeAlias

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.layout.fixed import FixedMap
from lowdim.layout.loop import Optimizer
from lowdim.layout.pacmap.forces import PaCMAPForces
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.umap.forces import UMAPForces
from lowdim.neighbors.nearest import NearestNeighbors

Forces: TypeAlias = UMAPForces | TSNEForces | PaCMAPForces


class LayoutOptimizer(Optimizer, Protocol):
    """An optimiser of a neighbour embedding."""

    @property
    def choices(self) -> dict[str, Any]:
        """What the optimiser decided as it ran, for the fitted attributes."""


class LayoutBackend(Protocol):
    """Moves points under given forces. `schedule` is the one that goes with those forces."""

    def resident(self, array: Array) -> Any:
        """An array of neighbour lists, in the memory where this back end works on it.

        The stages from there to the initialisation dispatch on their input's type. A graph that
        they return has `shape`, `nnz` and `indptr`, and its `tocsr()` gives SciPy's form.
        """

    def principal_coordinates(
        self, nearest: NearestNeighbors, n_components: int, rng: np.random.Generator
    ) -> Array:
        """The points' coordinates along the directions in which they vary most."""

    def optimizer(
        self, graph: Sparse, initial: Array, forces: Forces, schedule: Any, seed: int
    ) -> LayoutOptimizer:
        """An optimiser of the initial coordinates `initial`, under the symmetric `graph`."""

    def place(
        self, fixed: FixedMap, indices: Array, weights: Array, forces: Forces, schedule: Any
    ) -> Array:
        """The coordinates of new rows in a fixed map, from their neighbours and affinities."""
