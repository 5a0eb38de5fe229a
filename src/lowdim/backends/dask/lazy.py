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

# A task that waits for the cluster gives up its thread, so without a limit all would start at once.
_BLOCKS_IN_FLIGHT = 4


class Placer:
    """A fitted model that can be sent to the workers, where it places blocks of rows."""

    def __init__(self, model: Any) -> None:
        self.model, self._lock = model, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.model._points.is_remote:
            return Placer, (self.model,)
        with shipping():
            return _unpack, (pickle.dumps(self.model),)

    def place(self, rows: Any) -> Array:
        """Transform a block. One runs at a time, on all threads, so that one index is built."""
        if not rows.shape[0]:
            return np.empty((0, self.model.embedding_.shape[1]), self.model.embedding_.dtype)
        worker = _worker()
        with _cluster_access(worker and _searches_a_cluster(self.model)), self._lock:
            if worker:
                self.model.n_jobs = worker.state.nthreads
            return np.asarray(self.model.transform(rows))


def transform_lazily(model: Any, X: Any) -> Any:
    """The lazy map of X: a Dask array for an array, and for a frame one with the same index."""
    model._points.check_new(header_of(X), type(model).__name__)
    if model._points.is_remote:
        model._nearest.search.check_cluster()
    placed = _placed_collection(_snapshot(model), X if isinstance(X, da.Array) else X.optimize())
    # scikit-learn's set_output asks for a local container, and cannot fill one from Dask's.
    output = getattr(model, "_sklearn_output_config", {}).get("transform")
    return placed if (output or get_config()["transform_output"]) == "default" else placed.compute()


def _searches_a_cluster(model: Any) -> bool:
    return bool(model._points.is_remote and not model._points.space.shards.are_here)


def _snapshot(model: Any) -> Any:
    """A copy of the model that later fits leave alone, without its callback or progress bars."""
    model = copy.copy(model)
    if getattr(model, "_GROWS_IN_PLACE", False) and not model._points.is_remote:
        model = copy.deepcopy(model)
    vars(model).pop("_sklearn_output_config", None)
    return model.set_params(
        verbose=False, **{"callback": None} if hasattr(model, "callback") else {}
    )


def _placed_collection(model: Any, X: Any) -> Any:
    """A collection with one task for each block of X, which places its rows."""
    placer, names = constant(Placer(model)), list(model.get_feature_names_out())
    blocks, dtype = row_blocks(X), model.embedding_.dtype
    lengths = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * len(blocks)
    placed: list[Task] = []
    for number, (block, start) in enumerate(zip(blocks, np.cumsum([0, *lengths]), strict=False)):
        waits = _searches_a_cluster(model) and number >= _BLOCKS_IN_FLIGHT
        after = placed[-_BLOCKS_IN_FLIGHT] if waits else None
        placed.append(delayed(_place)(placer, block, number, start, after))
    if isinstance(X, da.Array):
        shapes = [(length, len(names)) for length in lengths]
        arrays = [da.from_delayed(*pair, dtype) for pair in zip(placed, shapes, strict=True)]
        return da.concatenate(arrays)
    import dask.dataframe as dd

    meta = _as_frame(np.empty((0, len(names)), dtype), X._meta.index, names)
    frames = [delayed(_as_frame)(p, b.index, names) for p, b in zip(placed, blocks, strict=True)]
    return dd.from_delayed(frames, meta, X.divisions if X.known_divisions else None)


def _place(placer: Placer, block: Any, number: int, start: float, after: Any) -> Array:
    """Place one block, naming rows in errors as the caller would. `after` only delays the task."""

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
def _cluster_access(needed: bool) -> Iterator[None]:
    """Let a task submit tasks, as a model that was fitted on the cluster searches there."""
    if not needed:
        yield
        return
    from distributed import worker_client

    with worker_client() as client, client.as_current():
        yield
