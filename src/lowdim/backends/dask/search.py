"""The Dask back end's kNN search, which is tied to the life of one cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from lowdim.backends.dask.router import Router
from lowdim.backends.dask.saving import export_shards, shard_rows
from lowdim.core.errors import InputError
from lowdim.core.fields import State
from lowdim.core.types import Array
from lowdim.data.spaces.base import Batch
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import SearchOptions

_shipping: ContextVar[bool] = ContextVar("shipping", default=False)


@contextmanager
def shipping() -> Iterator[None]:
    """Allow pickles of remote points, which mean something only within their cluster."""
    token = _shipping.set(True)
    try:
        yield
    finally:
        _shipping.reset(token)


class RemoteSearch:
    """A `NeighborSearch` whose router sends the queries to the workers."""

    def __init__(self, router: Router, recall: float, client: Any = None) -> None:
        self.router, self._client = router, client
        self.options = SearchOptions(router.method, recall, router.seed)

    def __reduce__(self) -> tuple[Any, ...]:
        if not _shipping.get():
            raise InputError(
                "The fitted rows are in Dask's shards, which a pickle or a copy cannot hold. "
                "Keep a model with lowdim.save, which writes them beside it."
            )
        return RemoteSearch, (self.router, self.options.recall)

    def knn_graph(self, k: int) -> KNN:
        self.check_cluster()
        return self.router.knn_graph(k, self.options.recall)

    def query(self, batch: Batch, k: int) -> KNN:
        self.check_cluster()
        return self.router.query(batch, k, self.options.recall)

    def query_among(self, members: Array, batch: Batch, k: int) -> KNN:
        self.check_cluster()
        return self.router.query_among(members, batch, k)

    def with_recall(self, recall: float) -> "RemoteSearch":
        return RemoteSearch(self.router, recall, self._client)

    def export_shards(self) -> State:
        """What a saved model holds of the shards."""
        self.check_cluster()
        return export_shards(self.router.shards)

    def shard_rows(self) -> Iterator[Array]:
        """Each shard's working rows, fetched when they are asked for."""
        return shard_rows(self.router.shards)

    def check_cluster(self) -> None:
        """Refuse to search once the workers that hold the points are gone."""
        if self._client is not None and self._client.status != "running":
            raise InputError(
                "The fitted rows were on a Dask cluster, and its client is closed. "
                "To keep a model, call lowdim.save while its client is open, and lowdim.load later."
            )
