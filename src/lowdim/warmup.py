"""Compile the kernels ahead of their first use, by running each path once on made-up data."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import lowdim
from lowdim.core.types import Matrix
from lowdim.runtime.parallel import execution_context
from lowdim.runtime.progress import progress

_QUIET: dict[str, Any] = {"verbose": False}


def warm_up() -> None:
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
    rng = np.random.default_rng(0)
    # Kernels compile for each precision, and large data are the ones held in float32.
    double = rng.normal(size=(5200, 6)) @ rng.normal(size=(6, 100))
    single = (rng.normal(size=(22_000, 100)) / np.arange(1, 101) ** 0.5).astype(np.float32)
    small, sparse = double[:600, :12], sp.csr_array(np.where(double > 3, double, 0))
    for X in double, single, sparse, small:
        for metric in "euclidean", "manhattan":
            yield partial(_search, X, metric)
    for width in range(1, 7):  # each width up to 5 has its own kernels, and the rest share one
        yield partial(_fit, lowdim.UMAP(n_components=width, n_epochs=1, **_QUIET), small)
        yield partial(_fit, lowdim.TSNE(n_components=width, max_iter=1, **_QUIET), small)
    yield partial(_fit, lowdim.TSNE(method="fft", init=small[2:, :2], max_iter=1, **_QUIET), small)
    for X in small, double[:4200, :3]:  # paths and pairs are in float32 for the larger
        yield partial(_grow, lowdim.Isomap(prune_short_circuits=True, **_QUIET), X)
        yield partial(_fit, lowdim.MDS(max_iter=1, **_QUIET), X[:1100])
    yield partial(_fit, lowdim.SPE(max_iter=1, **_QUIET), small)
    yield partial(_fit, lowdim.KernelPCA(**_QUIET), small)
    yield partial(lowdim.sweep, lowdim.ClassicalMDS(**_QUIET), small, random_state=[0, 1])


def _search(X: Matrix, metric: str) -> None:
    rows = np.r_[0, : X.shape[0]]  # with a repeated row
    graph = lowdim.neighbor_graph(X[rows], metric=metric, recall=0.99, verbose=False)
    graph.query(X[:2] * 2)
    Y = np.random.default_rng(0).random((X.shape[0], 2))
    lowdim.evaluate(X, Y, labels=np.arange(len(Y)) % 3, metric=metric)


def _fit(model: Any, X: Matrix) -> None:
    model.fit(X[2:]).transform(X[:2])


def _grow(model: Any, X: Matrix) -> None:
    _fit(model, X)
    model.partial_fit(X[:1])
