"""Graphs on the card, and the twins of the stages that take them.

Each twin is registered with the CPU's function, which a graph or an array on the card then reaches
from the same line of the same method.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.affinity.supervised import Targets, supervised
from lowdim.backends.cuda.device import Device, DeviceArray, current_device
from lowdim.core.types import Array, Sparse
from lowdim.graph.components import component_roots
from lowdim.graph.edges import directed, symmetrized
from lowdim.graph.traversal import reaches, smoothed
from lowdim.layout.tsne.edges import strong_graph
from lowdim.neighbors.nearest import NARROW_EDGES


class Resident(NamedTuple):
    """An array of neighbour lists on a card. It has a type of its own for stages to dispatch on."""

    device: Device
    array: DeviceArray


class DeviceGraph:
    """A weighted graph in CSR form, with 64-bit offsets. Only those are also kept on the host."""

    def __init__(
        self, device: Device, indptr: Array, tails: DeviceArray, weights: DeviceArray, width: int
    ) -> None:
        self.device, self.indptr, self.shape = device, indptr, (len(indptr) - 1, width)
        self.offsets, self.tails, self.weights = device.upload(indptr, np.int64), tails, weights
        self.kernels, self._on_host = device.module("graph"), None

    @classmethod
    def from_graph(cls, graph: Any) -> "DeviceGraph":
        """A graph on the card, which it is copied to if it is SciPy's."""
        if isinstance(graph, DeviceGraph):
            return graph
        device = current_device()
        edges = device.upload(graph.indices, np.int32), device.upload(graph.data, np.float32)
        copy = cls(device, graph.indptr.astype(np.int64), *edges, graph.shape[1])
        copy._on_host = graph
        return copy

    @property
    def nnz(self) -> int:
        return int(self.indptr[-1])

    @property
    def arrays(self) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """The offsets, tails and weights, as kernels take them."""
        return self.offsets, self.tails, self.weights

    def tocsr(self) -> Sparse:
        """The graph on the host. It is copied there once."""
        if self._on_host is None:
            index = np.int32 if self.nnz < 2 * NARROW_EDGES else np.int64
            tails, weights = (self.device.download(a).ravel() for a in (self.tails, self.weights))
            arrays = weights, tails.astype(index, copy=False), self.indptr.astype(index)
            self._on_host = sp.csr_array(arrays, self.shape)
        return self._on_host

    def eliminate_zeros(self) -> None:
        """Drop the edges that weigh 0, in place."""
        device, size = self.device, self.shape[0]
        counts = device.full(size + 1, 0, np.int32)
        self.kernels.count_nonzero(size, self.offsets, self.weights, counts)
        offsets = device.offsets(counts)
        indptr = device.download(offsets)
        if indptr[-1] < self.nnz:
            kept = offsets, *_empty_edges(device, indptr)
            self.kernels.copy_nonzero(size, *self.arrays, *kept)
            self.indptr, self._on_host = indptr, None
            self.offsets, self.tails, self.weights = kept


def _empty_edges(device: Device, indptr: Array) -> tuple[DeviceArray, DeviceArray]:
    return device.empty(int(indptr[-1]), np.int32), device.empty(int(indptr[-1]), np.float32)


@directed.register
def _directed(indices: Resident, values: Resident, n_points: int | None = None) -> DeviceGraph:
    count, k = indices.array.shape
    indptr = np.arange(count + 1, dtype=np.int64) * k
    graph = DeviceGraph(indices.device, indptr, indices.array, values.array, n_points or count)
    graph.eliminate_zeros()  # padding has no affinity
    return graph


@symmetrized.register
def _symmetrized(graph: DeviceGraph, of_sum: float, of_product: float = 0.0) -> DeviceGraph:
    device, size, kernels = graph.device, graph.shape[0], graph.kernels
    back, added = device.empty(graph.nnz, np.float32), device.empty(graph.nnz, np.uint64)
    counts = device.full(size + 1, 0, np.int32)
    kernels.mirror(graph.nnz, *graph.arrays, size, back, added, counts)
    device.sort(added)
    added_ptr = device.offsets(counts)
    indptr = graph.indptr + device.download(added_ptr)
    edges = _empty_edges(device, indptr)
    mirrored = back, added, added_ptr
    kernels.merge(graph.nnz, *graph.arrays, size, *mirrored, of_sum, of_product, *edges)
    return DeviceGraph(device, indptr, *edges, size)


@supervised.register
def _supervised(graph: DeviceGraph, targets: Targets, weight: float) -> DeviceGraph:
    """Targets are weighed on the host, by the CPU's own code."""
    return DeviceGraph.from_graph(supervised(graph.tocsr(), targets, weight))


@strong_graph.register
def _strong_graph(P: DeviceGraph, share: float) -> DeviceGraph:
    device, size = P.device, P.shape[0]
    limits, weights = device.empty(size, np.float32), device.empty(P.nnz, np.float32)
    P.kernels.strong_limits(size, P.offsets, P.weights, share, limits)
    P.kernels.strong_weights(size, *P.arrays, limits, weights)
    strong = DeviceGraph(device, P.indptr, P.tails, weights, size)
    strong.eliminate_zeros()
    return strong


@component_roots.register
def _component_roots(graph: DeviceGraph) -> Array:
    device, size = graph.device, graph.shape[0]
    parents = device.upload(np.arange(size, dtype=np.int32))
    while True:
        changed = device.full(1, 0, np.int32)
        graph.kernels.hook(size, graph.offsets, graph.tails, parents, changed)
        if not device.download(changed)[0]:
            return device.download(parents)
        graph.kernels.compress(size, parents)


@reaches.register
def _reaches(graph: DeviceGraph, first: int, hops: int) -> bool:
    device, size = graph.device, graph.shape[0]
    levels, deepest = device.full(size, 0, np.int32), device.full(1, 1, np.int32)
    levels[first : first + 1].fill(1)
    for level in range(1, hops + 1):
        graph.kernels.visit(size, graph.offsets, graph.tails, level, levels, deepest)
        if device.download(deepest)[0] == level:
            return False
    return True


@smoothed.register
def _smoothed(graph: DeviceGraph, Y: Array, rounds: int) -> Array:
    now, after = graph.device.upload(Y, np.float32), graph.device.empty(Y.shape, np.float32)
    for _ in range(rounds):
        graph.kernels.average(Y.size, *graph.arrays, now, Y.shape[1], after)
        now, after = after, now
    return graph.device.download(now).astype(np.float64)
