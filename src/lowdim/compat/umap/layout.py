"""umap-learn's functions from a fuzzy graph to a map."""

from typing import Any

import numpy as np

from lowdim.compat.adapter import require_defaults, seed_of, unsupported
from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.types import Array
from lowdim.layout.initialization import check_init
from lowdim.layout.loop import Step
from lowdim.layout.umap.forces import fit_curve
from lowdim.methods.classical_mds import ClassicalMDS
from lowdim.methods.umap import UMAP

# "tswspectral" is another solver of "spectral", and "recursive" is umap-learn's own best start.
_INITS = {"auto": "auto", "pca": "pca", "spectral": "spectral", "random": "random"}
_INITS |= {"tswspectral": "spectral", "recursive": "auto"}
_INIT_SPAN = 10  # umap-learn stretches each axis of its start from 0 to this

# Options of umap-learn's newer optimisers that change the forces or the start, at their defaults
FIXED_OPTIONS = {
    "negative_sample_scale": None,
    "exclude_graph_neighbors": False,
    "init_rescale": "balance",
    "init_scale_factor": 1.0,
}


def find_ab_params(spread: float, min_dist: float) -> tuple[float, float]:
    """The a and b of the map's similarity 1 / (1 + a d^(2b)).

    Examples
    --------
    >>> [round(value, 3) for value in find_ab_params(1.0, 0.1)]
    [1.577, 0.895]
    """
    return fit_curve(parameters.number("min_dist", min_dist), parameters.positive("spread", spread))


def simplicial_set_embedding(
    data: Any,
    graph: Any,
    n_components: int,
    initial_alpha: float,
    a: float,
    b: float,
    gamma: float,
    negative_sample_rate: int,
    n_epochs: Any,
    init: Any,
    random_state: Any,
    metric: Any,
    metric_kwds: Any,
    densmap: bool,
    densmap_kwds: Any,
    output_dens: bool,
    output_metric: Any = "euclidean",
    output_metric_kwds: Any = None,
    euclidean_output: bool = True,
    parallel: bool = False,
    verbose: bool = False,
    compatibility_layout: bool | None = None,
    optimizer: str | None = None,
    tqdm_kwds: Any = None,
    negative_selection_range: Any = "auto",
    negative_sample_scale: float | None = None,
    exclude_graph_neighbors: bool = False,
    negative_sample_scale_adaptation_samples: int = 128,
    good_initialization: bool | None = None,
    recursive_coarsening_ratio: int = 4,
    coarse_layout_weights: str = "transition",
    coarsen_on_layout_weights: bool = True,
    init_rescale: str = "balance",
    init_scale_factor: float = 1.0,
    recursive_init_kwds: Any = None,
) -> tuple[Array, dict[str, Any]]:
    """Lay out a graph of affinities, as `lowdim.UMAP().fit(None, affinities=graph)` does.

    `initial_alpha` is the learning rate, and `gamma` the repulsion strength. `data` serves only
    `init="pca"`. The other parameters are those of `UMAP`, and `densmap`, `output_dens` and
    `euclidean_output=False` are refused.

    Returns
    -------
    embedding : float32 ndarray of shape (n_rows, n_components)
    aux_data : dict
        It holds "embedding_list" if `n_epochs` is a list.
    """
    require_defaults(locals(), densmap=False, output_dens=False, euclidean_output=True)
    require_defaults(locals(), **FIXED_OPTIONS)
    seed, epochs = seed_of(random_state), Epochs(n_epochs)
    if isinstance(init, str) and init == "pca":
        if data is None:
            raise unsupported("init", init, "It needs data to project.")
        init = ClassicalMDS(n_components=n_components, random_state=seed).fit_transform(data)
    model = UMAP(
        n_components=n_components,
        **epochs.parameters,
        learning_rate=initial_alpha,
        init=native_init(init, n_components),
        negative_sample_rate=negative_sample_rate,
        repulsion_strength=gamma,
        a=a,
        b=b,
        random_state=seed,
        verbose=bool(verbose),
    )
    embedding = model.fit(None, affinities=graph).embedding_.astype(np.float32)
    return embedding, {"embedding_list": epochs.maps(embedding)} if epochs.listed else {}


def native_init(init: Any, n_components: int) -> str | Array:
    """lowdim's `init` for umap-learn's, which rescales an array."""
    start = check_init(init, n_components, tuple(_INITS))
    if isinstance(start, str):
        return _INITS[start]
    spans = np.ptp(start, axis=0)
    return _INIT_SPAN * (start - start.min(axis=0)) / np.where(spans > 0, spans, 1)


class Epochs:
    """umap-learn's `n_epochs`, which may list the epochs, from 0, after which to keep the map."""

    def __init__(self, n_epochs: Any) -> None:
        self.listed: list[int] = []
        self.kept: list[Array] = []
        if not isinstance(n_epochs, list | tuple | np.ndarray):
            self.parameters = {"n_epochs": parameters.count_or("n_epochs", n_epochs, (None,), 0)}
            return
        self.listed = [parameters.integer("n_epochs", epoch, 0) for epoch in n_epochs]
        if not self.listed:
            raise ParameterError("n_epochs must not be an empty list.")
        self.parameters = {"n_epochs": max(self.listed), "callback": self._note}

    def maps(self, final: Array) -> list[Array]:
        """The maps after the listed epochs, of which the last is the final one."""
        return [*self.kept, final.copy()]

    def _note(self, step: Step) -> None:
        if step.iteration - 1 in self.listed:
            self.kept.append(step.coordinates.astype(np.float32))
