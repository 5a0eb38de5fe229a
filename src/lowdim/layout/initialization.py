"""The initialisations of a layout. Each has a spread of about 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.maps import check_coordinates
from lowdim.core.parameters import choice
from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Sparse
from lowdim.data.duplicates import UniqueRows
from lowdim.data.points import Points
from lowdim.data.spaces.base import FARTHEST
from lowdim.graph.components import component_means, members_of, pushed_apart, subgraph
from lowdim.graph.traversal import smoothed
from lowdim.layout.unfold import could_be_flat, unfold, without_steps
from lowdim.linalg.eigen import with_columns
from lowdim.neighbors.nearest import NARROW_EDGES
from lowdim.runtime.backend import in_host_memory
from lowdim.runtime.parallel import parallel_for
from lowdim.spectral.laplacian import laplacian_eigenpairs

NAMES = ("auto", "pca", "spectral", "random")

# Rules that switch at a number of points
_MOST_SMOOTHINGS = 20  # rounds of averaging each point with its neighbours
_POINTS_PER_SMOOTHING = 50  # a small graph gets fewer, since they would soon merge all its points

_MOST_SHAPED = 50  # connected components initialised alone; smaller ones keep their projection
# A point's distance from the centre, in root-mean-square ones. A disc reaches 1.4, and a line 1.7.
_FREE_RADIUS = 2.0
_FARTHER_ROOM = 0.5  # all that lies beyond is drawn within so much more
_SCATTER = 0.1  # of random points around their connected component's random centroid
_NOISE = 1e-4  # lets points leave a line, a plane or each other
_SKETCH_NOISE = 1e-2  # a sketch may put a whole cluster on one spot
_SAMPLED_POINTS = 1024  # for the mean edge length, a centre and a unit, which only set a scale
_FARTHEST_CENTROID = 3  # in spreads, so that a remote connected component cannot dwarf the rest
_BLOCK = 16384  # points
_ROOM = 2.2  # the radius kept clear around a connected component, in its own spreads


class Initialization(NamedTuple):
    """The coordinates from which a layout starts, before its schedule scales them."""

    coordinates: Array
    name: str  # how the largest connected component's were made, as `init_` reports it
    edge_length: float | None = None  # set if the start is to scale, as a sheet laid flat is


def check_init(init: Any, n_components: int, names: tuple[str, ...] = NAMES) -> str | Array:
    """Check the `init` parameter, and return it as one of `names` or as an array."""
    if isinstance(init, str) or init is None:
        return choice("init", init, names, "an array")
    if isinstance(init, Initialization):
        return init.coordinates
    try:
        coordinates = check_coordinates(in_host_memory(init), name="init")
    except InputError as error:
        raise ParameterError(str(error)) from None
    if coordinates.shape[1] != n_components:
        raise ParameterError(f"init has {coordinates.shape[1]} columns, but {n_components=}.")
    return coordinates


def given_init(init: Array, unique: UniqueRows, unit: float = 1.0) -> Array:
    """Each point's row of an `init` array, divided by `unit`, of which the map is a few wide."""
    if len(init) != len(unique.inverse):
        raise ParameterError(f"init has {len(init)} rows, but X has {len(unique.inverse)}.")
    if (largest := float(np.abs(init).max())) > FARTHEST * unit:
        raise ParameterError(f"init reaches {largest:.2g}, and the map needs about {unit:.2g}.")
    return init[unique.index] / unit


def initialize(
    name: str,
    points: Points,
    graph: Sparse,
    labels: Array,
    n_components: int,
    seed: int,
    project: Callable[[int, np.random.Generator], Array],
) -> Initialization:
    """The initialisation that `name` asks for.

    `graph` holds symmetric affinities, and `labels` each point's connected component. `project`
    gives the points' principal coordinates.
    """
    rng, unfolded = np.random.default_rng(seed), 0
    if name == "random":
        return Initialization(rng.standard_normal((len(points), n_components)), "random")
    if points.is_fully_measurable:
        Y, used = project(n_components, rng), "pca"
    else:
        Y = rng.standard_normal((labels.max() + 1, n_components))[labels]
        Y, used = Y + _SCATTER * rng.standard_normal(Y.shape), "random"
    if name != "pca" or not points.is_fully_measurable:
        centroids = component_means(Y, labels)
        local = _smoothed(Y - centroids.take(labels, axis=0), graph)
        used, degrees = f"smoothed_{used}", np.diff(graph.indptr)
        for number, members in enumerate(members_of(labels)[:_MOST_SHAPED]):
            if len(members) > n_components + 2:
                shape, is_flat = _shape(name, points, graph, degrees, members, n_components, rng)
                at = members if len(members) < len(local) else slice(None)
                own = local[at] if shape is None else _aligned(shape, local[at])
                local[at] = own if is_flat else drawn_in(own)
                unfolded += len(members) * is_flat
                if shape is not None and number == 0:
                    used = "spectral" if name == "spectral" else "isomap"
        Y = _side_by_side(local, centroids / _spread(Y), labels, rng)
    else:
        Y = drawn_in(Y)
    Y = Y / _spread(Y) + _NOISE * rng.standard_normal(Y.shape)
    return Initialization(Y, used, mean_edge_length(Y, graph) if unfolded > len(Y) / 2 else None)


def from_sketch(Y: Array, n_components: int, name: str) -> Initialization:
    """An initialisation of the rows from a rough picture of them, of any size and width."""
    Y = with_columns(Y[:, :n_components] / (np.abs(Y).max() or 1), n_components)
    Y = drawn_in(Y - Y.mean(axis=0))
    noise = np.random.default_rng(0).standard_normal(Y.shape)
    return Initialization(Y / _spread(Y) + _SKETCH_NOISE * noise, name)


def drawn_in(Y: Array) -> Array:
    """Centred coordinates whose far points are drawn in, so that they cannot set the scale.

    Smoothing shrinks a cloud and leaves a stray group where it is. The unit is therefore the one
    at which the distances, once drawn in, have a root mean square of 1.
    """
    Y = Y - np.median(Y[evenly(_SAMPLED_POINTS, len(Y))], axis=0)
    sample = np.linalg.norm(Y[evenly(_SAMPLED_POINTS, len(Y))], axis=1)
    if not sample.any():
        return Y

    def bounded(x: Array) -> Array:
        beyond = np.maximum(x - _FREE_RADIUS, 0)
        return np.minimum(x, _FREE_RADIUS) + _FARTHER_ROOM * np.tanh(beyond / _FARTHER_ROOM)

    def excess(log_unit: float) -> float:
        return float(np.mean(bounded(sample / np.exp(log_unit)) ** 2)) - 1

    # Where nearly all points coincide, no unit is small enough, and any will do.
    high = np.log(2 * sample.max())
    low = high + np.log(np.finfo(float).eps)
    unit = np.exp(brentq(excess, low, high) if excess(low) > 0 else low)

    def work(start: int, stop: int) -> Array:
        radii = np.linalg.norm(block := Y[start:stop], axis=1)
        block *= (bounded(radii / unit) / np.where(radii > 0, radii, 1))[:, None]
        return block.sum(axis=0)

    Y -= sum(parallel_for(work, len(Y), _BLOCK)) / len(Y)
    return Y


def mean_edge_length(Y: Array, graph: Sparse) -> float:
    """The mean length in Y of a sample of the graph's edges."""
    sample = evenly(_SAMPLED_POINTS, len(Y))
    edges = graph.tocsr()[sample].tocoo()
    lengths = np.linalg.norm(Y[sample[edges.row]] - Y[edges.col], axis=1)
    return float(lengths.sum() / max(len(lengths), 1))


def _shape(
    name: str,
    points: Points,
    whole: Sparse,
    degrees: Array,
    members: Array,
    n_components: int,
    rng: np.random.Generator,
) -> tuple[Array | None, bool]:
    """A connected component's own initialisation, if needed, and whether it is a flat sheet.

    A curve that is laid straight counts as one.
    """
    may_project = name != "spectral" and points.is_fully_measurable
    if whole.nnz >= 2 * NARROW_EDGES or (
        may_project and not could_be_flat(whole, members, degrees[members].mean(), n_components)
    ):
        return None, False
    graph = subgraph(whole.tocsr(), members)
    if name == "spectral":
        return laplacian_eigenpairs(graph, n_components).vectors, False
    unfolded = unfold(graph, n_components, rng)
    # A projection would fold a curve or a sheet onto itself, and no layout undoes that.
    if unfolded.is_flat or not points.is_fully_measurable:
        return _smoothed(without_steps(unfolded.coordinates, graph, rng), graph), unfolded.is_flat
    return None, False


def _smoothed(Y: Array, graph: Sparse) -> Array:
    """Average each point with its neighbours a few times, which gathers what belongs together."""
    return smoothed(graph, Y / _spread(Y), min(_MOST_SMOOTHINGS, len(Y) // _POINTS_PER_SMOOTHING))


def _aligned(shape: Array, like: Array) -> Array:
    """`shape`, centred and turned to face as the coordinates `like` do (Procrustes)."""
    shape = shape - shape.mean(axis=0)
    left, _, right = np.linalg.svd(shape.T @ like)
    return shape @ (left @ right)


def _side_by_side(local: Array, centroids: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Give each connected component room in proportion to its points, towards its centroid."""
    local = local - component_means(local, labels).take(labels, axis=0)
    if len(centroids) == 1:
        return local
    sizes = np.bincount(labels)
    wanted = (sizes / len(labels)) ** (1 / min(local.shape[1], 2))
    actual = np.sqrt(component_means(local**2, labels).mean(axis=1))
    local *= (wanted / np.maximum(actual, 1e-100))[labels, None]
    distances = np.linalg.norm(centroids, axis=1, keepdims=True)
    centroids = centroids / np.maximum(distances / _FARTHEST_CENTROID, 1)
    return local + pushed_apart(centroids, _ROOM * wanted, rng)[labels]


def _spread(Y: Array) -> float:
    """The root-mean-square standard deviation of the first two coordinates, or 1 if it is 0."""
    return float(np.sqrt(np.mean([column.var() for column in Y.T[:2]]))) or 1.0
