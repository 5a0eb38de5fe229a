"""`transform` of a Dask collection, as a collection that is computed block by block."""

import copy
import math
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from sklearn import get_config

from lowdim.backends.dask.blocks import header_of, row_blocks, rows_named
from lowdim.backends.dask.search import shipping
from lowdim.backends.dask.tasks import Task, constant
from lowdim.core.types import Array

_LANES = 4


class Placer:
    """A fitted model on its way to the workers."""

    def __init__(self, model: Any) -> None:
        self.model, self._lock = model, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.model._points.is_remote:
            return Placer, (self.model,)
        with shipping():
            return _unpack, (pickle.dumps(self.model),)

    def place(self, rows: Any) -> Array:
        """One block at a time, on all the worker's threads, so that one search index is built."""
        if not rows.shape[0]:
            return np.empty((0, self.model.embedding_.shape[1]), self.model.embedding_.dtype)
        worker = _worker()
        with _asking_the_cluster(worker and self.model._points.is_remote), self._lock:
            if worker:
                self.model.n_jobs = worker.state.nthreads
            return np.asarray(self.model.transform(rows))


def transform_lazily(model: Any, X: Any) -> Any:
    """An array for an array. For a frame, a frame with the same index."""
    model._points.check_new(header_of(X), type(model).__name__)
    if model._points.is_remote:
        model._nearest.search.check_cluster()
    placed = _lazily(_snapshot(model), X if isinstance(X, da.Array) else X.optimize())
    # scikit-learn's set_output asks for a local container, and cannot fill one from Dask's.
    output = getattr(model, "_sklearn_output_config", {}).get("transform")
    return placed if (output or get_config()["transform_output"]) == "default" else placed.compute()


def _snapshot(model: Any) -> Any:
    """The model as it is now, without what only a fit needs."""
    model = copy.copy(model)
    if hasattr(model, "partial_fit") and not model._points.is_remote:  # which works in place
        model = copy.deepcopy(model)
    vars(model).pop("_sklearn_output_config", None)
    return model.set_params(
        verbose=False, **{"callback": None} if hasattr(model, "callback") else {}
    )


def _lazily(model: Any, X: Any) -> Any:
    placer, names = constant(Placer(model)), list(model.get_feature_names_out())
    blocks, dtype = row_blocks(X), model.embedding_.dtype
    lengths = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * len(blocks)
    parts: list[Task] = []
    for number, (block, start) in enumerate(zip(blocks, np.cumsum([0, *lengths]), strict=False)):
        # A task that waits for the cluster gives up its thread, so all would start at once.
        turn = parts[-_LANES] if model._points.is_remote and number >= _LANES else None
        parts.append(delayed(_place)(placer, block, number, start, turn))
    if isinstance(X, da.Array):
        shapes = [(length, len(names)) for length in lengths]
        arrays = [da.from_delayed(*pair, dtype) for pair in zip(parts, shapes, strict=True)]
        return da.concatenate(arrays)
    import dask.dataframe as dd

    meta = _as_frame(np.empty((0, len(names)), dtype), X._meta.index, names)
    frames = [delayed(_as_frame)(p, b.index, names) for p, b in zip(parts, blocks, strict=True)]
    return dd.from_delayed(frames, meta, X.divisions if X.known_divisions else None)


def _place(placer: Placer, block: Any, number: int, start: float, turn: Any) -> Array:
    def name(row: int) -> str:
        return f"row {row} of partition {number}" if math.isnan(start) else f"row {start + row:.0f}"

    with rows_named(name):
        return placer.place(block)


def _as_frame(coordinates: Array, index: Any, names: list[str]) -> Any:
    return import_module("pandas").DataFrame(coordinates, index, names)


def _unpack(model: bytes) -> Placer:
    return Placer(pickle.loads(model))


def _worker() -> Any:
    """The `distributed` worker that runs this task, or None."""
    try:
        from distributed import get_worker

        return get_worker()
    except (ImportError, ValueError):
        return None


@contextmanager
def _asking_the_cluster(needed: bool) -> Iterator[None]:
    """A model that was fitted on the cluster searches there, with tasks of its own."""
    if not needed:
        yield
        return
    from distributed import worker_client

    with worker_client() as client, client.as_current():
        yield
