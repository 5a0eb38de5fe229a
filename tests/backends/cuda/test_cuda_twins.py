"""Each kernel after the search, against its twin on the CPU or against the formula itself."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from lowdim.affinity.fuzzy import smooth_knn
from lowdim.affinity.perplexity import conditionals
from lowdim.backends.cpu import CPUBackend
from lowdim.backends.cuda.fold import folded
from lowdim.backends.cuda.graph import DeviceGraph
from lowdim.backends.cuda.tsne import DeviceRepulsion
from lowdim.graph.components import connected_components
from lowdim.graph.edges import directed, symmetrized
from lowdim.graph.traversal import reaches, smoothed
from lowdim.layout.fixed import FixedMap
from lowdim.layout.tsne.edges import strong_graph
from lowdim.layout.tsne.forces import TSNEForces
from lowdim.layout.tsne.schedule import TSNESchedule
from lowdim.layout.tsne.student import Student
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule

CPU = CPUBackend()


def lists(size=300, k=12, padded=True):
    """Neighbour lists. Padded ones have every length from 0, and some ties and zeros."""
    rng = np.random.default_rng(0)
    D = cdist(*[rng.normal(size=(size, 4))] * 2) + np.diag(np.full(size, np.inf))
    indices, distances = np.argsort(D)[:, :k].astype(np.int32), np.sort(D)[:, :k]
    if padded:
        distances[20:30, :3], distances[30:35], distances[35:40] = 0, 0, 1
        distances[40:50] *= 1e-9
        is_padding = np.arange(k) >= np.arange(size)[:, None]
        indices[is_padding], distances[is_padding] = -1, np.inf
    return indices, distances


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        *((smooth_knn, connectivity) for connectivity in (0, 0.5, 1, 2.5, 1e9)),
        *((conditionals, perplexities) for perplexities in ([1], [4], [2, 6])),
    ],
)
def test_affinities(card, dtype, rule, setting):
    distances = lists()[1].astype(dtype)
    ours = card.device.download(rule(card.resident(distances), setting).array)
    assert_allclose(ours, rule(distances, setting), rtol=1e-3, atol=1e-5)
    assert_array_equal(ours > 0, np.isfinite(distances))


@pytest.mark.parametrize("factors", [(1, -1), (0.25, 0), (0, 1)])
def test_a_symmetric_graph(card, factors):
    indices, distances = lists()
    weights = smooth_knn(distances, 1)
    theirs = symmetrized(directed(indices, weights), *factors)
    ours = symmetrized(directed(card.resident(indices), card.resident(weights)), *factors)
    for graph in ours, theirs:
        graph.eliminate_zeros()
    assert_array_equal(ours.indptr, theirs.indptr)
    assert_array_equal(ours.tocsr().indices, theirs.indices)
    assert_allclose(ours.tocsr().data, theirs.data, rtol=1e-6)
    assert not (ours.tocsr() != ours.tocsr().T).nnz


def test_passes_over_a_graph():
    indices, distances = lists()
    theirs = symmetrized(directed(indices, conditionals(distances, [4])), 0.5)
    ours, Y = DeviceGraph.from_graph(theirs), np.random.default_rng(0).normal(size=(300, 3))
    assert_allclose(smoothed(ours, Y, 5), smoothed(theirs, Y, 5), atol=1e-5)
    strong = [strong_graph(graph, 0.9).tocsr().toarray() for graph in (ours, theirs)]
    assert_allclose(*strong, rtol=1e-6)
    hops = int(csgraph.shortest_path(theirs, unweighted=True, indices=7).max())
    assert [reaches(ours, 7, count) for count in (0, hops, hops + 1)] == [True, True, False]


@pytest.mark.parametrize("n_cuts", [0, 40, 2999])
def test_the_connected_components_of_shuffled_paths(n_cuts):
    rng = np.random.default_rng(n_cuts)
    order, links = rng.permutation(3000), rng.permutation(2999)[n_cuts:]
    graph = sp.csr_array((np.ones(len(links)), (order[links], order[links + 1])), (3000, 3000))
    labels = connected_components(DeviceGraph.from_graph(graph + graph.T))
    assert labels.max() == n_cuts
    assert_array_equal(labels, connected_components(graph + graph.T))


@pytest.mark.parametrize("size", [1, 128, 129, 20_000])
def test_a_fold(card, size):
    table = np.random.default_rng(size).normal(size=(size, 3))
    ours = card.device.download(folded(card.device, card.device.upload(table)))
    assert_allclose(ours, [[*table[:, :2].max(axis=0), table[:, 2].sum()]])


def descents(card, graph, initial, forces, schedule, n_steps):
    """The card's and the CPU's optimisers after some steps."""
    both = [backend.optimizer(graph, initial, forces, schedule, 3) for backend in (card, CPU)]
    for iteration in range(n_steps):
        assert both[0].step(iteration) == both[1].step(iteration)
    return both


@pytest.mark.parametrize("n_components", [1, 2, 3, 7])
def test_umaps_epochs(card, n_components):
    # With equal degrees the CPU keeps the points in order, and so draws the same negatives.
    indices, distances = lists(padded=False)
    graph, Y = (
        directed(indices, smooth_knn(distances, 1)),
        np.random.default_rng(0).normal(size=(300, n_components)),
    )
    forces, schedule = UMAPForces(0.4, 0.9, 1.5, 3, spread=2), UMAPSchedule(12, 0.002, True)
    ours, theirs = descents(card, graph, 10 * Y, forces, schedule, 6)
    assert relative_error(ours.coordinates() - 10 * Y, theirs.coordinates() - 10 * Y) < 2e-3
    assert ours.cost() == pytest.approx(theirs.cost(), rel=1e-4)


@pytest.mark.parametrize(
    ("n_components", "method", "scale"),
    [(1, "exact", 1), (2, "exact", 1e-6), (2, "fft", 3), (3, "exact", 3), (4, "exact", 1)],
)
@pytest.mark.parametrize("dof", [None, 0.6])
def test_tsnes_iterations(card, n_components, method, scale, dof):
    indices, distances = lists()
    P = symmetrized(directed(indices, conditionals(distances, [4])), 0.5 / 299)
    Y = scale * np.random.default_rng(0).normal(size=(300, n_components))
    schedule = TSNESchedule(8, 4, 10, 0.5, 0.8, 4, 0.01, 0, 300)
    ours, theirs = descents(card, P, Y, TSNEForces(method, dof), schedule, 8)
    assert relative_error(ours.coordinates() - Y, theirs.coordinates() - Y) < 5e-3
    assert ours.cost() == pytest.approx(theirs.cost(), rel=1e-3)
    assert ours.choices == theirs.choices == {"repulsion": method}


@pytest.mark.parametrize(("method", "width"), [("fft", 2), *(("barnes_hut", n) for n in (1, 2, 3))])
def test_the_repulsion_at_every_scale(card, method, width):
    rng, device = np.random.default_rng(0), card.device
    shape = rng.random((12, width))[np.arange(1100) % 12] + 0.02 * rng.normal(size=(1100, width))
    for size, outlier in (1e-4, 0), (0.6, 0), (11, 0), (30, 0), (200, 0), (30, 1e8):
        Y = (shape * size).astype(np.float32)
        Y[0] += outlier
        repulsion = DeviceRepulsion(device, device.upload(Y), method, Student.from_dof(width))
        repulsion.compute(Y.min(axis=0), Y.max(axis=0))
        freedom, Y = max(width - 1, 1), Y.astype(float)
        q = 1 / (1 + cdist(Y, Y, "sqeuclidean") / freedom)
        W = q ** ((freedom + 1) / 2)
        push = (W * q).sum(axis=1)[:, None] * Y - W * q @ Y
        assert relative_error(device.download(repulsion.push), push) < 0.08, size
        assert repulsion.normalizer == pytest.approx(W.sum() - len(Y), rel=0.025), size


@pytest.mark.parametrize("n_components", [2, 3])
@pytest.mark.parametrize("forces", [UMAPForces(1.5, 0.9), TSNEForces()], ids=["umap", "tsne"])
def test_new_rows(card, forces, n_components):
    indices, distances = (part[1:] for part in lists())
    fixed = 5 * np.random.default_rng(0).normal(size=(300, 4))[:, :n_components]
    weights = conditionals(distances, [4])
    ours, theirs = (
        backend.place(FixedMap(fixed), indices, backend.resident(weights), forces, UMAPSchedule())
        for backend in (card, CPU)
    )
    assert np.quantile(np.linalg.norm(ours - theirs, axis=1), 0.95) < 0.03
