"""The card's search, against brute force and the CPU."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from metric_cases import CASES, case_rows, recall_of, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import lowdim
from benchmarks.rare import far_from_blobs, group_recalls, off_a_subspace
from lowdim.backends.cuda.lists import Lists


def on_card(X, k=15, **options):
    return lowdim.neighbor_graph(X, k, device="cuda", **options)


def cloud(size, width, rank=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, rank)) @ rng.normal(size=(rank, width))
    return (X + 0.1 * rng.normal(size=X.shape)).astype(np.float32)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
@pytest.mark.parametrize(
    ("size", "width", "k"), [(2, 3, 1), (33, 5, 32), (1500, 3, 7), (900, 30, 200)]
)
def test_an_exact_search_is_brute_force(metric, size, width, k):
    X, new = np.split(cloud(size + 40, width).astype(float), [size])
    graph = on_card(X, k, metric=metric)
    assert graph.search == {"method": "exact", "index": "ivf", "device": "cuda"}
    among = cdist(X, X, metric) + np.diag(np.full(size, np.inf))
    for found, D in (graph, among), (graph.query(new), cdist(new, X, metric)):
        assert_allclose(found.distances, np.sort(D)[:, :k], rtol=1e-7, atol=1e-13)
        assert_allclose(np.take_along_axis(D, found.indices, 1), found.distances, 1e-7, 1e-13)


def test_ties_and_copies_fall_as_on_the_cpu():
    X = np.random.default_rng(0).integers(4, size=(1200, 5))
    assert_array_equal(on_card(X).indices, lowdim.neighbor_graph(X).indices)


def test_tight_groups_far_apart_keep_their_precision():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 12)) + 1e9 * rng.normal(size=(6, 12))[np.arange(1200) % 6]
    assert_allclose(on_card(X).distances, np.sort(cdist(X, X))[:, 1:16], rtol=1e-6)


@pytest.mark.parametrize("method", ["exact", "approximate"])
@pytest.mark.parametrize(
    "label", ["haversine", "hellinger", "mahalanobis", "sqeuclidean", "matching", "rogerstanimoto"]
)
def test_metrics_that_rank_as_euclidean_are_searched_on_the_card(label, method):
    case = next(case for case in CASES if case.label == label)
    X, new = np.split(case_rows(case, 700, 30), [600])
    graph, least = on_card(X, 6, metric=label, method=method), 1 if method == "exact" else 0.94
    assert graph.search["device"] == "cuda"
    among = true_distances(case, X, X) + np.diag(np.full(len(X), np.inf))
    assert recall_of(graph.indices, graph.distances, among) >= least
    assert recall_of(*graph.query(new), true_distances(case, new, X)) >= least


@pytest.mark.parametrize(("metric", "recall"), [("euclidean", 0.95), ("cosine", 0.99)])
def test_an_approximate_search_reaches_its_recall(metric, recall, is_real):
    X, new = np.split(cloud(300_000 if is_real else 12_000, 180, rank=12), [-300])
    graph = on_card(X, metric=metric, recall=recall)
    assert graph.search["method"] == "approximate"
    assert graph.search["n_probes"] < len(X) ** 0.5 / 2
    assert graph.recall >= recall
    for recalls in group_recalls(graph, X, np.arange(300)[None], new, metric):
        assert recalls[0] >= recall - 0.015


@pytest.mark.parametrize(
    ("build", "options", "metric", "k"),
    [
        (off_a_subspace, {"offset": 3, "spread": 1}, "euclidean", 15),
        (off_a_subspace, {"offset": 0.3, "n_groups": 25}, "cosine", 15),
        (far_from_blobs, {"offset": 1}, "euclidean", 15),
        (far_from_blobs, {"spread": 5}, "cosine", 15),
        (far_from_blobs, {"offset": 3}, "euclidean", 40),
    ],
)
def test_every_planted_group_has_its_neighbours(build, options, metric, k):
    X, groups, queries = build(8000, seed=7, **options)
    graph = on_card(X, k, metric=metric)
    assert graph.search["method"] == "approximate"
    for recalls in group_recalls(graph, X, groups, queries, metric):
        assert recalls.min() >= 0.9


def test_a_query_is_searched_alone():
    X, new = np.split(cloud(6200, 20), [6000])
    graph = on_card(X)
    together, fresh = graph.query(new), pickle.loads(pickle.dumps(graph))
    for row in range(0, 200, 41):
        for alone, whole in zip(fresh.query(new[[row]]), together, strict=True):
            assert_array_equal(alone[0], whole[row])


def test_features_beyond_the_memory_are_streamed_to_the_same_bits(memory, monkeypatch):
    X, new = np.split(cloud(6050, 700), [6000])
    whole = on_card(X, 5)
    expected, chunks, each = whole.query(new), set(), Lists.chunks
    monkeypatch.setattr(Lists, "chunks", lambda self: chunks.add(len(self.spans)) or each(self))
    with memory(X.nbytes / 2):
        streamed = on_card(X, 5)
        found = streamed.query(new)
    assert max(chunks) > 3
    for ours, theirs in (streamed, whole), (found, expected):
        assert_array_equal(ours.indices, theirs.indices)
        assert_array_equal(ours.distances, theirs.distances)


def test_a_graph_beyond_the_memory_is_refused(memory):
    with memory(1e6), pytest.raises(lowdim.InputError, match=r"needs about 1\d MB on the card"):
        on_card(cloud(3000, 4), 200)


@pytest.mark.parametrize(
    ("form", "metric"),
    [(np.asarray, "manhattan"), (sp.csr_array, "cosine"), (np.asarray, "jaccard")],
)
def test_other_searches_are_the_cpus_and_say_so(form, metric):
    X = form(cloud(200, 10).clip(min=0))
    graph = on_card(X, metric=metric)
    assert "device" not in graph.search
    assert_array_equal(graph.indices, lowdim.neighbor_graph(X, metric=metric).indices)
