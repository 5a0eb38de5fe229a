"""Pairwise controlled manifold approximation (Wang et al., 2021), and LocalMAP (2025)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lowdim.affinity.given import joint_probabilities
from lowdim.affinity.scaled import ScaledAffinity
from lowdim.core import parameters
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.layout.backend import Forces
from lowdim.layout.fixed import FixedMap
from lowdim.layout.loop import Callback
from lowdim.layout.pacmap.forces import PaCMAPForces
from lowdim.layout.pacmap.pairs import mid_near_partners
from lowdim.layout.pacmap.schedule import PaCMAPSchedule
from lowdim.methods.neighbor_embedding import NeighborEmbedding, Recipe
from lowdim.neighbors.knn import KNN
from lowdim.runtime.memory import require_memory

_MOST_RATIO = 100  # fifty times the usual push, beyond which near pairs no longer hold
_PAIR_BYTES = 64  # a partner, and both directions as a graph and in slices, while those are built


@dataclass(frozen=True)
class PaCMAPRecipe(Recipe):
    """PaCMAP's settings."""

    affinity: ScaledAffinity
    forces: PaCMAPForces
    schedule: PaCMAPSchedule
    mid_near_ratio: float
    far_ratio: float

    def n_partners(self, n_points: int) -> tuple[int, int]:
        """Each point's number of mid-near partners, and of far ones, of which it needs one."""
        k = self.affinity.n_neighbors(n_points)
        return round(k * self.mid_near_ratio), max(round(k * self.far_ratio), 1)


class PaCMAP(NeighborEmbedding):
    """Pairwise controlled manifold approximation (PaCMAP), and its variant LocalMAP.

    Near pairs of rows pull, and far pairs push. Mid-near pairs pull too at first, which arranges
    the clusters before their insides.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    n_neighbors : int, default=10
        Each row's number of near partners. They are chosen among 20 more of its nearest rows, by
        their distances relative to the density at both ends.
    mid_near_ratio : float, default=0.5
        The mid-near partners for each near one. Each is the second nearest of six random rows.
    far_ratio : float, default=2.0
        The far partners for each near one, which are random rows.
    local : bool, default=False
        Whether to run LocalMAP, which draws clusters that touch further apart. In the last phase it
        weakens the pull of distant near partners, and draws far ones from close by in the map.
    local_radius : float, default=10.0
        The distance in the map within which LocalMAP draws them. It also scales the pull.
    metric : str or callable, default="euclidean"
        A name of SciPy's or umap-learn's, such as "cosine", "manhattan", "jaccard", "hellinger" or
        "haversine"; a function of two rows; or "precomputed" if X holds distances.
    metric_params : dict or None, default=None
        The metric's parameters, such as `p` for "minkowski", or a callable's keyword arguments.
    max_iter : int, default=450
        The number of iterations, which the three phases share as 2 : 2 : 5. A curve or sheet that
        `init` has laid flat takes only the third phase.
    learning_rate : float, default=1.0
        Scales the steps, which fall to zero in the last iterations.
    init : "auto", "pca", "spectral", "random" or array, default="auto"
        The initialisation. "auto" unfolds curves and sheets, takes PCA smoothed along the graph for
        other data, and lays connected components side by side. An array of shape (n_rows,
        n_components) is used as it is.
    callback : callable or None, default=None
        Called with a `lowdim.Step` after each iteration. Returning True stops the fit.
    random_state : int, NumPy generator or None, default=0
        The seed of all random choices. None draws it from NumPy's global state.
    device : "cpu" or "cuda", default="cpu"
        Where `fit` and `transform` run. "cuda" is an NVIDIA card, and needs the `cuda` extra.
    n_jobs : int or None, default=-1
        The number of threads, which never changes the result. -1 uses all cores.
    verbose : bool or None, default=None
        Whether to show progress. None shows it on a terminal or in a notebook only.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map: the coordinates of each fitted row.
    init_ : str
        The initialisation of the largest connected component: "pca", "smoothed_pca", "isomap",
        "spectral", "random", "smoothed_random" or "given".
    n_iter_ : int
        The number of iterations that were run, which is less than `max_iter` if the callback
        stopped the fit.
    component_labels_ : ndarray of shape (n_rows,)
        Each row's connected component of the near pairs, numbered from the largest.
    n_neighbors_ : int
        The number of near partners that each row had.
    recall_ : float or None
        The share of true neighbours that the search found, as measured on a sample. It is 1 if the
        search was exact, and None for another library's graph.
    search_ : dict
        How the neighbours were found: the "method", the "index", and the effort of an approximate
        search.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is set only if they are all strings.

    References
    ----------
    .. [1] Y. Wang, H. Huang, C. Rudin and Y. Shaposhnik, "Understanding how dimension reduction
       tools work: an empirical approach to deciphering t-SNE, UMAP, TriMap, and PaCMAP for data
       visualization", Journal of Machine Learning Research 22, 2021.
    .. [2] Y. Wang, Y. Sun, H. Huang and C. Rudin, "Dimension reduction with locally adjusted
       graphs", AAAI Conference on Artificial Intelligence, 2025.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> model = PaCMAP(n_neighbors=15, local=True).fit(X[:1500])
    >>> model.embedding_.shape, model.transform(X[1500:]).shape
    ((1500, 2), (297, 2))
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        n_neighbors: int = 10,
        mid_near_ratio: float = 0.5,
        far_ratio: float = 2.0,
        local: bool = False,
        local_radius: float = 10.0,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        max_iter: int = 450,
        learning_rate: float = 1.0,
        init: Any = "auto",
        callback: Callback | None = None,
        random_state: Any = 0,
        device: str = "cpu",
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.mid_near_ratio = mid_near_ratio
        self.far_ratio = far_ratio
        self.local = local
        self.local_radius = local_radius
        self.metric = metric
        self.metric_params = metric_params
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.init = init
        self.callback = callback
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _recipe(self, n_components: int) -> PaCMAPRecipe:
        mid_near = parameters.number("mid_near_ratio", self.mid_near_ratio, 0, _MOST_RATIO)
        far = parameters.positive("far_ratio", self.far_ratio, _MOST_RATIO)
        k = parameters.integer("n_neighbors", self.n_neighbors)
        radius = parameters.positive("local_radius", self.local_radius, 1e6)
        forces = PaCMAPForces(radius if parameters.flag("local", self.local) else None)
        schedule = PaCMAPSchedule(
            parameters.integer("max_iter", self.max_iter, 0),
            parameters.positive("learning_rate", self.learning_rate, 1e3),
        )
        affinity = ScaledAffinity(k, 1 + mid_near + far)
        return PaCMAPRecipe(n_components, affinity, forces, schedule, mid_near, far)

    def _needs_distances(self) -> str | None:
        return None if self.mid_near_ratio == 0 else "PaCMAP with a mid_near_ratio above 0"

    def _adopt(self, graph: Sparse, recipe: PaCMAPRecipe) -> tuple[Sparse, Forces]:
        # The edges together weigh as much as the near pairs that the far ones are to balance.
        size = graph.shape[0]
        total = 2 * recipe.affinity.n_neighbors(size) * size
        none, n_far = np.empty((size, 0), np.int32), recipe.n_partners(size)[1]
        near = joint_probabilities(graph) * np.float32(total)
        return near, replace(recipe.forces, mid_near=none, n_far=n_far)

    def _weights(self, found: KNN, recipe: Recipe) -> Array:
        return self._backend.resident(recipe.affinity.weights(found.distances, len(self._points)))

    def _embed(
        self, points: Points, settings: Any, seed: int, affinities: Sparse | None = None
    ) -> Array:
        count = sum(settings.n_partners(size := len(points)))
        work = f"A map of {size:,} rows with {count} random partners each"
        remedy = "Lower n_neighbors, mid_near_ratio or far_ratio, or fit a sample of the rows."
        require_memory(size * count * _PAIR_BYTES, work, remedy)
        return super()._embed(points, settings, seed, affinities)

    def _forces(self, found: KNN, recipe: Any, seed: int) -> Forces:
        n_mid_near, n_far = recipe.n_partners(len(self._points))
        # Mid-near pairs only give a map its large shape, which one that grows has.
        has_shape = recipe.resumption and recipe.resumption.n_old
        mid_near = mid_near_partners(self._points, 0 if has_shape else n_mid_near, seed)
        return replace(recipe.forces, mid_near=mid_near, n_far=n_far)

    def _placed(self, fixed: FixedMap, found: KNN, recipe: Recipe) -> Array:
        weights = self._weights(found, recipe)
        return self._backend.place(fixed, found.indices, weights, recipe.forces, None)
