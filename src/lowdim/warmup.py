"""Compile the kernels ahead of their first use, by running each path once on made-up data."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import lowdim
from lowdim.affinity.thinning import thinned
from lowdim.core.types import Matrix
from lowdim.graph.edges import lengths, symmetrized
from lowdim.methods.registry import METHODS
from lowdim.neighbors.knn import KNN
from lowdim.runtime.parallel import execution_context
from lowdim.runtime.progress import progress

# Rows of the made-up data. Kernels compile for each precision, and large data are held in float32.
_FLOAT64_ROWS = 5200  # at least any method's `WarmUp.n_rows`
_FLOAT32_ROWS = 22_000  # of 100 columns, which is over the 2 million cells of large data
_SMALL_ROWS = 600


def warm_up() -> None:
    """Compile every kernel into the cache on disk, with a progress bar."""
    tasks = list(_tasks())
    with (
        execution_context(),
        progress("Compiling", len(tasks)) as report,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", lowdim.LowdimWarning)
        for done, task in enumerate(tasks, 1):
            task()
            report(done)


def _tasks() -> Iterator[Callable[[], Any]]:
    """Small searches and fits that between them reach every kernel."""
    rng = np.random.default_rng(0)
    double = rng.normal(size=(_FLOAT64_ROWS, 6)) @ rng.normal(size=(6, 100))
    single = (rng.normal(size=(_FLOAT32_ROWS, 100)) / np.arange(1, 101) ** 0.5).astype(np.float32)
    small, sparse = double[:_SMALL_ROWS, :12], sp.csr_array(np.where(double > 3, double, 0))
    for X in double, single, sparse, small:
        for metric in "euclidean", "manhattan":
            yield partial(_search, X, metric)
    # The sparse rows above hold so many copies that their search is exact.
    yield partial(lowdim.neighbor_graph, sparse, method="approximate", verbose=False)
    for method in METHODS.values():
        for case in method.load()._WARM_UP:
            # Few columns keep the larger fits brief.
            X = double[: case.n_rows, : 12 if case.n_rows <= len(small) else 3]
            yield partial(_fit, method.load(), case.parameters, X)
    # SciPy solves small eigenproblems. These reach multigrid, the factor of a sheet, and GMRES.
    yield partial(_fit, lowdim.LaplacianEigenmap, {}, single[:, :2])
    for X in single[:, :2], single[:_FLOAT64_ROWS]:
        yield partial(_fit, lowdim.LocallyLinearEmbedding, {}, X)
    yield _large_graph
    yield partial(lowdim.sweep, lowdim.ClassicalMDS(verbose=False), small, random_state=[0, 1])


def _search(X: Matrix, metric: str) -> None:
    """Reach the kernels of the kNN search and of the scores, for one kind of X."""
    rows = np.r_[0, : X.shape[0]]  # with a repeated row
    graph = lowdim.neighbor_graph(X[rows], metric=metric, recall=0.99, verbose=False)
    graph.query(X[:2] * 2)
    Y = np.random.default_rng(0).random((X.shape[0], 2))
    lowdim.evaluate(X, Y, labels=np.arange(len(Y)) % 3, metric=metric)


def _large_graph() -> None:
    """Reach the kernels that only a graph with many edges takes."""
    indices = (np.arange(_FLOAT32_ROWS)[:, None] + np.arange(1, 17)) % _FLOAT32_ROWS
    found = KNN(indices.astype(np.int32), np.ones(indices.shape, np.float32))
    symmetrized(thinned(found.indices, found.distances), 1.0)
    lengths(found)


def _fit(estimator: Any, given: dict[str, Any], X: Matrix) -> None:
    """Reach an estimator's kernels: a brief fit, a transform, and `partial_fit` if it has one."""
    model = estimator(verbose=False)
    brief = {name: 1 for name in ("n_epochs", "max_iter") if name in model.get_params()}
    model.set_params(**brief | given).fit(X[2:]).transform(X[:2])
    if hasattr(model, "partial_fit"):
        model.partial_fit(X[:1])
