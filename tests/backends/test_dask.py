"""Dask collections. Most tests use Dask's threads; test_dask_cluster.py uses processes."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from common import ESTIMATORS, NEW, B, S, U, accuracy, r_squared, recorded, y
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

import lowdim
from lowdim.backends.dask.shards import Shard, Shards
from lowdim.datasets import swiss_roll
from lowdim.layout.ring import draw_ring, measure_ring
from lowdim.spectral.principal import principal_coordinates

_r = np.random.default_rng(1)
LABELS = _r.integers(12, size=6000)
BLOBS = 3 * _r.normal(size=(12, 24))[LABELS] + _r.normal(size=(6000, 24))
NOISE = _r.normal(size=(6000, 12))
FROM_A_GRAPH = [
    lowdim.UMAP,
    lowdim.TSNE,
    lowdim.Isomap,
    lowdim.LaplacianEigenmap,
    lowdim.DiffusionMap,
    lowdim.PHATE,
    lowdim.PaCMAP,
    lowdim.FaithfulMap,
]


def chunked(X, rows=700):
    return da.from_array(X, chunks=(rows, max(X.shape[1] // 2, 1)))


def frame(X, partitions=3):
    table = pd.DataFrame(X, index=10 + 2 * np.arange(len(X))).add_prefix("x")
    return dd.from_pandas(table, npartitions=partitions)


def true_distances(X, k, metric="euclidean", rows=None):
    distances = cdist(X[:rows], X, metric)
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :k]


def recall_of(graph, X, metric="euclidean"):
    reach = true_distances(X, graph.n_neighbors, metric, 1000)[:, -1:]
    measured = np.take_along_axis(cdist(X[:1000], X, metric), graph.indices[:1000], axis=1)
    np.testing.assert_allclose(graph.distances[:1000], measured, rtol=1e-6)
    return (measured <= reach * (1 + 1e-9)).mean()


# The graph


@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", "correlation", "cityblock", "chebyshev", "canberra"]
)
def test_an_exact_graph_is_that_of_brute_force(metric):
    X = np.c_[swiss_roll(1500)[0], NOISE[:1500, 0]]
    graph = lowdim.neighbor_graph(chunked(X), 8, metric=metric, method="exact")
    assert graph.recall == 1 == recall_of(graph, X, metric)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_rows_are_routed_by_their_axes_and_stay_exact(dtype, monkeypatch):
    if dtype == "float32":
        monkeypatch.setattr("lowdim.data.spaces.features._SMALL_CELLS", 0)
    rng = np.random.default_rng(2)
    X = BLOBS[:1500] @ rng.normal(size=(24, 150)) + 3 * rng.normal(size=(1500, 150))
    graph = lowdim.neighbor_graph(chunked(X), method="exact")
    assert graph._nearest.points.space.shards.encoder.rows.dtype == dtype
    np.testing.assert_allclose(graph.distances, true_distances(X, 15), rtol=1e-6)
    other = lowdim.neighbor_graph(chunked(X, 410), method="exact")._nearest.points.space.shards
    np.testing.assert_array_equal(other.shard_of, graph._nearest.points.space.shards.shard_of)


@settings(max_examples=12)
@given(st.integers(2, 900), st.integers(1, 12), st.integers(1, 400), st.integers(0, 99))
def test_ties_copies_and_any_k_are_exact(size, width, k, seed):
    X = np.random.default_rng(seed).integers(5, size=(size, width))
    graph = lowdim.neighbor_graph(chunked(X, 250), min(k, size - 1), random_state=seed)
    np.testing.assert_allclose(graph.distances, true_distances(X, graph.n_neighbors), rtol=1e-7)
    listed = np.take_along_axis(cdist(X, X), graph.indices, axis=1)
    np.testing.assert_allclose(graph.distances, listed, rtol=1e-7)
    assert (np.diff(np.sort(np.c_[graph.indices, np.arange(size)]), axis=1) > 0).all()


@pytest.mark.parametrize(
    ("X", "metric", "target"),
    [(BLOBS, "euclidean", 0.95), (NOISE, "cosine", 0.9), (NOISE, "cityblock", 0.99)],
)
def test_an_approximate_graph_reaches_its_recall(X, metric, target):
    graph = lowdim.neighbor_graph(chunked(X), metric=metric, recall=target)
    measured = recall_of(graph, X, metric)
    assert measured >= target
    assert graph.recall == pytest.approx(measured, abs=0.015)


@pytest.mark.parametrize("X", [BLOBS, swiss_roll(6000)[0]])
def test_rows_of_structured_data_visit_few_shards(X, monkeypatch):
    visits, query = [], Shard.query

    def counted(shard, queries, k, recall):
        visits.append(sum(map(len, queries)) * (k == 15))
        return query(shard, queries, k, recall)

    monkeypatch.setattr(Shard, "query", counted)
    with dask.config.set({"lowdim.shard-size": 4 * X.shape[1] * 400}):
        graph = lowdim.neighbor_graph(chunked(X))
    assert len(graph._nearest.points.space.shards.tasks) >= 15
    assert sum(visits) < 1.5 * len(X)
    assert recall_of(graph, X) >= 0.95


def test_a_cluster_that_fits_a_shard_stays_whole():
    shard_of = lowdim.neighbor_graph(chunked(BLOBS), 1)._nearest.points.space.shards.shard_of
    assert shard_of.max() >= 5
    assert all(np.ptp(shard_of[label == LABELS]) == 0 for label in range(12))


def test_a_crowded_voronoi_cell_fills_several_shards(monkeypatch):
    monkeypatch.setattr("lowdim.backends.dask.shards._n_centroids", lambda *_: 2)
    graph = lowdim.neighbor_graph(chunked(X := NOISE[:2500]))
    shards = graph._nearest.points.space.shards
    assert np.bincount(shards.shard_of).max() < 1.3 * shards.max_rows < len(X) / 2
    assert recall_of(graph, X) == 1


def test_x_is_computed_twice(monkeypatch):
    calls = []
    X = chunked(NOISE).rechunk({1: -1}).map_blocks(lambda b: calls.append(1) or b, meta=NOISE[:0])
    monkeypatch.setattr("lowdim.backends.dask.shards._SAMPLE_CELLS", 0)  # as small as of large data
    lowdim.neighbor_graph(X, 1)
    assert len(calls) == 2 * X.numblocks[0]


def test_a_shard_keeps_its_index_through_a_spill(monkeypatch):
    space = lowdim.neighbor_graph(NOISE, 1)._nearest.points.space
    shard, queries = Shard(space, "auto", 0), [space.rows[:50] + 0.1]
    found, spilled = shard.query(queries, 5, 0.9), pickle.dumps(shard)
    monkeypatch.setattr("lowdim.neighbors.ann.ivf.IVFIndex.fit", None)
    again = pickle.loads(spilled).query(queries, 5, 0.9)
    assert again.search["index"] == "ivf"
    np.testing.assert_array_equal(again.indices, found.indices)


def test_chunks_and_container_change_no_bit():
    first = lowdim.neighbor_graph(chunked(NOISE))
    table = frame(np.r_[np.full((3000, 12), 99), NOISE], 4)
    second = lowdim.neighbor_graph(table[table.x0 < 99])  # the first partition is empty
    np.testing.assert_array_equal(first.indices, second.indices)
    np.testing.assert_array_equal(first.distances, second.distances)


@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1e20, 0), (1, 1e8)])
def test_units_do_not_matter(scale, offset):
    graph = lowdim.neighbor_graph(chunked(BLOBS[:900] * scale + offset))
    np.testing.assert_allclose(graph.distances / scale, true_distances(BLOBS[:900], 15), rtol=1e-6)


def test_a_far_group_that_the_sample_misses_is_not_blurred(monkeypatch):
    monkeypatch.setattr("lowdim.data.spaces.features._SMALL_CELLS", 0)
    X = BLOBS.copy()
    assert lowdim.neighbor_graph(chunked(X))._nearest.points.space.shards.encoder.rows.dtype == "f4"
    X[:8] += 1e9
    graph = lowdim.neighbor_graph(chunked(X), 5)
    np.testing.assert_allclose(graph.distances[:8], true_distances(X[:8], 5), rtol=1e-5)


def test_a_graph_answers_queries():
    found = lowdim.neighbor_graph(chunked(NOISE[:5500])).query(NOISE[5500:], 10)
    reach = np.sort(cdist(NOISE[5500:], NOISE[:5500]), axis=1)[:, 9:10]
    assert (found.distances <= reach * (1 + 1e-6)).mean() >= 0.95


@pytest.mark.parametrize(("wrap", "name"), [(chunked, ""), (frame, r" \('x3'\)")])
def test_the_first_gap_is_named_by_its_row_and_column(wrap, name):
    X = BLOBS[:3000].copy()
    X[[1234, 2900], 3] = np.nan
    with pytest.raises(lowdim.InputError, match=f"NaN.* at row 1234, column 3{name}"):
        lowdim.neighbor_graph(wrap(X))


def test_rows_that_change_between_passes_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(lowdim.InputError, match="persist"):
        lowdim.neighbor_graph(chunked(B).map_blocks(lambda b: rng.permutation(b), dtype=float))


@pytest.mark.parametrize("X", [da.ones(9), da.ones((0, 3)), da.ones((1, 3)), dask.delayed(B)])
def test_what_is_no_table_is_refused(X):
    with pytest.raises(lowdim.InputError, match=r"^X "):
        lowdim.neighbor_graph(X)


# Fitting


@pytest.mark.parametrize("estimator", FROM_A_GRAPH)
def test_a_fit_embeds_every_row_and_places_new_ones(estimator, monkeypatch):
    fetched, fetch = [], Shards.fetch
    monkeypatch.setattr(Shards, "fetch", lambda s, p: fetched.append(len(p)) or fetch(s, p))
    X, labels, new = np.r_[BLOBS[:1200], BLOBS[:50]], LABELS[:1200], BLOBS[1200:1300]
    model = estimator().fit(chunked(X))
    Y, placed = model.embedding_, model.transform(new)
    assert max(fetched) <= 300
    np.testing.assert_array_equal(Y[1200:], Y[:50])
    assert accuracy(Y[:1200], labels) > 0.98
    assert accuracy(Y[:1200], labels, placed, LABELS[1200:1300]) > 0.97
    np.testing.assert_array_equal(model.transform(new[::-7]), placed[::-7])
    lazy = model.transform(chunked(np.r_[new, X[:20]], 50))
    np.testing.assert_array_equal(lazy.compute(), np.r_[placed, Y[:20]])


@pytest.mark.parametrize(
    "model",
    [
        lowdim.FaithfulMap(),
        lowdim.PaCMAP(),
        lowdim.PaCMAP(local=True),
        lowdim.UMAP(densmap=True),
        lowdim.TSNE(exaggeration=4, dof=0.7),
        lowdim.PHATE(),
    ],
    ids=repr,
)
def test_a_map_is_as_good_as_the_local_one(model):
    X, labels = load_digits(return_X_y=True)
    X = X[np.argsort(labels, kind="stable")]  # so that no block is like the whole
    keeps_density = isinstance(model, lowdim.FaithfulMap | lowdim.UMAP)  # the others' is chance

    def scores(Y):
        layout = spearmanr(pdist(X[::5]), pdist(Y[::5]))[0]
        return np.array([trustworthiness(X, Y), layout, lowdim.quality.density_correlation(X, Y)])

    remote, local = (scores(model.fit_transform(data)) for data in (chunked(X), X))
    # The correlations differ by about 0.02 between two seeds.
    assert (remote >= local - [0.003, 0.05, 0.05 if keeps_density else 2]).all()


@pytest.mark.parametrize(("metric", "sources"), [("cosine", 64), ("cityblock", 8)])
def test_random_pairs_are_measured_exactly_and_span_the_data(metric, sources, monkeypatch):
    monkeypatch.setattr("lowdim.backends.dask.ring._MOST_SOURCES", sources)
    X, found = BLOBS[:3000], np.full((3000, 3), np.nan)
    with dask.config.set({"lowdim.shard-size": 1}):
        points = lowdim.neighbor_graph(chunked(X), 1, metric=metric)._nearest.points
    ring, reach = draw_ring(points, np.random.default_rng(0))
    measure_ring(points, ring, offsets := np.array([reach, 1, 40]), found.__setitem__)
    partners, true = ring[(np.arange(3000)[:, None] + offsets) % 3000], cdist(X, X, metric)
    np.testing.assert_array_equal(np.sort(ring), np.arange(3000))
    np.testing.assert_allclose(found * points.space.unit, true[ring[:, None], partners], rtol=1e-6)
    # One pair in `sources` lies within one run of a shard, and is short.
    assert found.mean() * points.space.unit == pytest.approx(true.mean(), rel=2 / sources)
    shard_of = points.space.shards.shard_of
    assert len(np.unique(shard_of[ring[: 2 * reach]])) <= min(2 * sources, shard_of.max() + 1)


@pytest.mark.parametrize("options", [{}, {"radius": 0.5}, {"n_neighbors": "auto"}])
def test_isomap_equals_the_local_one_with_crumbs_and_parts(options):
    X = np.r_[S, S + 100, 1e-3 * S[:5] - 50]
    options = {"n_neighbors": None if "radius" in options else 4, **options}
    remote, local = (lowdim.Isomap(**options).fit(data) for data in (chunked(X, 200), X))
    np.testing.assert_allclose(remote.embedding_, local.embedding_, atol=1e-5)
    np.testing.assert_allclose(remote.transform(X + 1e-4), local.transform(X + 1e-4), atol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_start_is_as_good_as_the_local_one(metric):
    X = BLOBS[:2000] * 0.8 ** np.arange(24)
    X[0] = 1e6
    models = (lowdim.UMAP(n_epochs=0, metric=metric).fit(data) for data in (chunked(X), X))
    remote, local = (principal_coordinates(m._points, 2, np.random.default_rng(0)) for m in models)
    assert r_squared(remote, local) > 0.99


@pytest.mark.parametrize("wrap", [chunked, np.asarray])
def test_a_graph_of_either_kind_serves_data_of_either_kind(wrap):
    graph = lowdim.neighbor_graph(wrap(S), 90)
    for data in chunked(S), S:
        assert r_squared(lowdim.Isomap().fit_transform(data, neighbors=graph), U) > 0.99
    assert (
        r_squared(lowdim.ClassicalMDS(n_components=3).fit(S, neighbors=graph).embedding_, S) > 0.99
    )
    with pytest.raises(lowdim.InputError, match="not those of X"):
        lowdim.UMAP().fit(chunked(B), neighbors=graph)


def test_equal_rows_give_one_point():
    with recorded() as messages:
        model = lowdim.UMAP().fit(da.ones((250, 5), chunks=(100, 5)))
    assert "single point" in messages[0]
    assert not model.embedding_.any()
    assert not model.transform(B[:3, :5]).any()


def untouchable(width=20):
    return da.ones((300, width)).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0)))


@pytest.mark.parametrize(
    "model",
    [
        *(estimator() for estimator in ESTIMATORS if estimator not in FROM_A_GRAPH),
        lowdim.TSNE(method="exact"),
        lowdim.Isomap(n_neighbors="adaptive"),
        lowdim.Isomap(max_angle=20),
        lowdim.Isomap(n_prototypes=20),
        lowdim.UMAP(metric="precomputed"),
        lowdim.UMAP(metric=np.dot),
    ],
    ids=lambda model: type(model).__name__,
)
def test_what_needs_the_features_is_refused_before_any_work(model):
    with pytest.raises(lowdim.InputError, match=r"stay on the workers.*--fit-sample"):
        model.fit(untouchable())


def test_a_model_on_remote_rows_refuses_what_would_gather_them():
    isomap, umap = lowdim.Isomap().fit(chunked(S)), lowdim.UMAP(n_epochs=5).fit(chunked(S))
    np.testing.assert_allclose(umap.novelty(S + 0.1), lowdim.Isomap().fit(S).novelty(S + 0.1))
    for call in (
        lambda: isomap.partial_fit(S + 1),
        lambda: umap.inverse_transform(umap.embedding_),
        lambda: umap.novelty(untouchable(3)),
        lambda: lowdim.neighbor_graph(S).query(untouchable(3)),
    ):
        with pytest.raises(lowdim.InputError, match="--fit-sample"):
            call()
    with pytest.raises(lowdim.InputError, match=r"lowdim\.save"):
        pickle.dumps(isomap)


# Lazy transform


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_transform_is_lazy_and_equals_the_local_one(estimator):
    model, X = estimator().fit(B[:150]), np.r_[NEW, B[140:160]]
    assert model.transform(untouchable()).shape == (300, 2)
    np.testing.assert_array_equal(model.transform(chunked(X, 17)).compute(), model.transform(X))


def test_a_frame_keeps_its_index_and_its_columns_are_checked():
    model, table = lowdim.UMAP().fit(frame(B).compute()), frame(NEW)
    expected = pd.DataFrame(model.transform(table.compute()), table.index, ["dim1", "dim2"])
    pd.testing.assert_frame_equal(model.transform(table).compute(), expected, check_exact=True)
    assert model.transform(table[table.x0 > 99]).compute().shape == (0, 2)
    assert accuracy(model.embedding_, y, expected, y[:45]) > 0.9
    pd.testing.assert_frame_equal(model.set_output(transform="pandas").transform(table), expected)
    with pytest.raises(lowdim.InputError, match="same order"):
        model.transform(table[table.columns[::-1].tolist()])


def test_a_later_fit_leaves_a_lazy_result_alone():
    model = lowdim.Isomap().fit(B)
    lazy, expected = model.transform(chunked(NEW)), model.transform(NEW)
    model.partial_fit(NEW[:20] + 0.1)
    np.testing.assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize(("wrap", "row"), [(chunked, "row 800"), (frame, "row 200 of partition 2")])
def test_a_gap_in_a_lazy_transform_is_named(wrap, row):
    X = np.r_[B, B, B]
    X[800, 2] = np.inf
    with pytest.raises(lowdim.InputError, match=f"infinity at {row}, column 2"):
        lowdim.ClassicalMDS().fit(B).transform(wrap(X)).compute()
