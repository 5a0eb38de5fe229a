"""The base of the neighbour embeddings: an affinity, an initialisation, forces and a schedule."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np

from lowdim.affinity.base import Affinity
from lowdim.affinity.given import components_of, set_aside
from lowdim.core import parameters
from lowdim.core.fields import Count, Maybe, Plain, Schema
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.components import connected_components, warn_of_components
from lowdim.graph.edges import directed
from lowdim.layout.backend import Forces, LayoutOptimizer
from lowdim.layout.initialization import Initialization, check_init, given_init, initialize
from lowdim.layout.loop import Callback, check_callback, optimize
from lowdim.methods.base import GRAPH_ATTRIBUTES, WarmUp
from lowdim.methods.graph_embedding import GraphEmbedding
from lowdim.neighbors.knn import KNN


class Schedule(Protocol):
    """The steps by which some forces are descended."""

    @property
    def n_iter(self) -> int:
        """The most iterations, once `prepare` has filled the schedule in."""

    def prepare(self, init: Initialization, forces: Any) -> tuple[Array, "Schedule"]:
        """The initial coordinates, and this schedule with all that depends on them filled in."""


@dataclass(frozen=True)
class Recipe:
    """The settings of a neighbour embedding. With `init`, they define the method."""

    n_components: int
    affinity: Affinity
    forces: Forces
    schedule: Schedule


class NeighborEmbedding(GraphEmbedding):
    """Lays out a graph of affinities by gradient descent. A method supplies only its recipe."""

    init: Any = "auto"
    callback: Callback | None = None

    _ATTRIBUTES: ClassVar[Schema] = {
        **GRAPH_ATTRIBUTES,
        "init_": Maybe(Plain(str)),
        "n_iter_": Maybe(Count()),
    }
    # Each number of coordinates up to 5 has its own kernels, and the rest share one.
    _WARM_UP: ClassVar[Sequence[WarmUp]] = [WarmUp({"n_components": n}) for n in range(1, 7)]

    @abstractmethod
    def _recipe(self, n_components: int) -> Recipe:
        """Check the method's own parameters, and return what they ask for."""

    def _initialize(
        self, name: str, graph: Sparse, labels: Array, recipe: Recipe, seed: int
    ) -> Initialization:
        """The initialisation that `init` names. `labels` are the graph's connected components."""
        return self._initializer(labels, recipe, seed)(name, graph)

    def _initializer(
        self, labels: Array, recipe: Recipe, seed: int
    ) -> Callable[[str, Sparse], Initialization]:
        """The function from a name and a graph to that initialisation."""
        project = partial(self._backend.principal_coordinates, self._nearest)
        rest = labels, recipe.n_components, seed, project
        return lambda name, graph: initialize(name, self._points, graph, *rest)

    def _weights(self, found: KNN, recipe: Recipe) -> Array:
        """The points' directed affinities, where the back end keeps them."""
        return recipe.affinity.weights(self._backend.resident(found.distances), len(self._points))

    def _forces(self, found: KNN, recipe: Recipe, seed: int) -> Forces:
        """The recipe's forces, with whatever they need to know of the points."""
        return recipe.forces

    def _adopt(self, graph: Sparse, recipe: Any) -> tuple[Sparse, Forces]:
        """Given affinities, whose largest is 1, on the scale of the forces; and those forces."""
        return graph, recipe.forces

    def _keep_affinities(self, weights: Sparse) -> None:
        """Set any attribute that holds the affinities. They are otherwise freed early."""

    def _keep_choices(self, recipe: Any, optimizer: LayoutOptimizer) -> None:
        """Set the method's own attributes, from the recipe as it was run."""

    def _check(self, n_components: int) -> Recipe:
        check_callback(self.callback)
        check_init(self.init, n_components)
        return self._recipe(n_components)

    def _needs_features(self) -> str | None:
        return None

    def _neighbors_wanted(self, n_rows: int) -> int:
        recipe = self._recipe(parameters.integer("n_components", self.n_components))
        return min(recipe.affinity.n_neighbors(n_rows), n_rows - 1)

    def _embed(
        self, points: Points, settings: Recipe, seed: int, affinities: Sparse | None = None
    ) -> Array:
        affinity, init = settings.affinity, check_init(self.init, settings.n_components)
        given = None if isinstance(init, str) else given_init(init, points.unique)

        if affinities is None:
            found = affinity.knn_graph(self._nearest)
            self._keep_search(found)
            forces = self._forces(found, settings, seed)
            settings = replace(settings, forces=forces)
            graph = directed(self._backend.resident(found.indices), self._weights(found, settings))
            del found  # each of these is as large as the next, so none is kept longer than needed
            weights, union = affinity.symmetrize(graph)
            del graph
            labels = connected_components(union)
            warn_of_components(labels, affinity.parameter)
        else:
            weights, forces = self._adopt(affinities.astype(np.float32), settings)
            union, settings = weights, replace(settings, forces=forces)
            labels = components_of(union)
        self._keep_components(labels)
        self._keep_affinities(weights)

        if given is None:
            initialization = self._initialize(str(init), union, labels, settings, seed)
        elif isinstance(self.init, Initialization):  # a sketch, which the schedule scales
            initialization = self.init._replace(coordinates=given)
        else:
            initialization = Initialization(given, "given")
        initial, schedule = settings.schedule.prepare(initialization, forces)
        self.init_ = initialization.name
        del initialization, union

        optimizer = self._backend.optimizer(weights, initial, forces, schedule, seed)
        del weights
        self.n_iter_ = optimize(optimizer, schedule.n_iter, self.callback, points.unique).n_iter
        self._keep_choices(replace(settings, schedule=schedule), optimizer)
        Y = optimizer.coordinates()
        return Y if affinities is None or given is not None else set_aside(Y, affinities)

    def _place(self, batch: Batch, settings: Recipe) -> Array:
        affinity, size = settings.affinity, len(self._points)
        found = self._nearest.query(batch, affinity.n_neighbors(size))
        weights = affinity.weights(self._backend.resident(found.distances), size)
        return self._backend.place(
            self._coordinates, found.indices, weights, settings.forces, settings.schedule
        )
