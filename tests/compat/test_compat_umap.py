"""lowdim.compat.umap, against the definitions. tests/clients compares it with umap-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import NEW, B, accuracy, recorded, y
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import lowdim
from lowdim.compat.umap import UMAP, umap_
from lowdim.compat.umap.utils import disconnected_vertices

X, QUICK = B[:150], {"n_epochs": 30, "random_state": 0}


def fuzzy_graph(D, k):
    """UMAP's graph by its definition, where k counts the row."""
    W = np.zeros_like(D)
    for i, row in enumerate(D):
        near = np.argsort(row)[1:k]
        excess = row[near] - row[near[0]]
        rate = brentq(lambda r, e: np.exp(-r * e).sum() - np.log2(k), 0, 1e7, (excess,))
        W[i, near] = np.exp(-rate * excess)
    return W + W.T - W * W.T


def test_the_first_lines_of_a_program_for_umap_learn_run():
    assert UMAP(15, 5, low_memory=False, **QUICK).fit_transform(X).shape == (150, 5)
    model = UMAP(10, 2, "minkowski", {"p": 3}, **QUICK).fit(X)
    expected = fuzzy_graph(cdist(X, X, "minkowski", p=3), 10)
    assert_allclose(model.graph_.toarray(), expected, atol=1e-3)
    places = np.random.default_rng(0).uniform([-1.5, -3], [1.5, 3], (150, 2))
    model = UMAP(metric="haversine", **QUICK).fit(places)
    assert_allclose(model.graph_.toarray(), fuzzy_graph(haversine_distances(places), 15), atol=1e-3)


def test_it_is_the_native_estimator_with_one_neighbour_fewer():
    ours, native = UMAP(16, **QUICK).fit(X), lowdim.UMAP(n_neighbors=15, **QUICK).fit(X)
    assert_array_equal(ours.embedding_, native.embedding_.astype(np.float32))
    assert_allclose(ours.transform(NEW), native.transform(NEW), atol=1e-3)
    assert_array_equal(ours.transform(X[::-1]), ours.embedding_[::-1])
    assert_allclose(ours.inverse_transform(ours.embedding_[:9]), X[:9], atol=1e-4)
    assert sp.isspmatrix_csr(ours.graph_)
    assert ours.graph_.has_canonical_format


@pytest.mark.parametrize("mode", ["embedding", "graph"])
@pytest.mark.parametrize("metric", ["haversine", "hellinger", "poincare"])
def test_new_rows_outside_the_metrics_domain_are_refused(metric, mode):
    rows = np.random.default_rng(0).random((60, 2)) / 2
    model = UMAP(metric=metric, transform_mode=mode, **QUICK).fit(rows)
    with pytest.raises(lowdim.InputError, match=metric):
        model.transform([[-51.5, 0.1]])


def test_a_result_is_float64_only_for_an_array_of_those():
    for rows, dtype in (X, "float64"), (X.astype("f4"), "float32"), (X.tolist(), "float32"):
        model = UMAP(n_epochs=1)
        assert model.fit_transform(rows).dtype == model.transform(rows[:2]).dtype == dtype
        assert model.embedding_.dtype == "float32"


def test_choices_of_search_and_optimiser_change_nothing():
    choices = {
        "low_memory": False,
        "angular_rp_forest": True,
        "force_approximation_algorithm": True,
        "nearest_neighbor_backend": "pynndescent",
        "compatibility_layout": False,
        "optimizer": "adam",
        "tqdm_kwds": {"disable": True},
        "n_jobs": 1,
    }
    assert_array_equal(UMAP(**choices, **QUICK).fit_transform(X), UMAP(**QUICK).fit_transform(X))


@pytest.mark.parametrize(
    "options",
    [
        {"output_metric": "haversine"},
        {"output_metric_kwds": {"p": 1}},
        {"umato": True},
        {"negative_sample_scale": 2.0},
        {"exclude_graph_neighbors": True},
        {"init_rescale": "per_axis"},
        {"init_scale_factor": 3},
        {"target_n_neighbors": 5, "target_metric": "l2"},
        {"target_metric_kwds": {"p": 3}, "target_metric": "l2"},
        {"target_metric": "string"},
        {"metric": "ll_dirichlet"},
        {"transform_mode": "map"},
        {"precomputed_knn": np.zeros((150, 15))},
        {"n_neighbors": 1},
        {"n_epochs": []},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_cannot_be_honoured_is_refused_by_name_and_keeps_the_fit(options):
    model = UMAP(n_epochs=1).fit(X[:30])
    with pytest.raises(lowdim.ParameterError, match=next(iter(options))):
        model.set_params(**options).fit(X, y[:150])
    assert len(model.embedding_) == 30


@pytest.mark.parametrize("weight", [0, 0.5, 0.7])
def test_edges_between_classes_weaken_by_umap_learns_rule(weight):
    labels = np.arange(150) % 2
    W = fuzzy_graph(cdist(X, X), 15) * np.exp(-2.5 / (1 - weight) * (labels != labels[:, None]))
    W /= W.max(axis=1, keepdims=True)
    model = UMAP(target_weight=weight, n_epochs=0).fit(X, labels)
    assert_allclose(model.graph_.toarray(), W + W.T - W * W.T, atol=2e-3)


def test_an_array_as_init_is_stretched_and_listed_epochs_are_kept():
    start = X[:, :2] * [1e-3, 1e3]
    Y = UMAP(init=start, n_epochs=0).fit_transform(X)
    assert_allclose(Y, 10 * (start - start.min(axis=0)) / np.ptp(start, axis=0), atol=1e-5)
    model = UMAP(n_epochs=[0, 10, 30], random_state=0).fit(X)
    first, middle, last = model.embedding_list_
    assert_array_equal(last, UMAP(**QUICK).fit(X).embedding_)
    assert abs(first - last).mean() > abs(middle - last).mean() > 0


def test_rows_beyond_the_disconnection_distance_are_nan():
    far = np.r_[X, X[:1] + 100]
    with recorded() as messages:
        model = UMAP(disconnection_distance=9, **QUICK).fit(far)
    assert any("A few of your vertices (1)" in message for message in messages)
    assert np.flatnonzero(disconnected_vertices(model)).tolist() == [150]
    assert np.flatnonzero(np.isnan(model.embedding_).any(axis=1)).tolist() == [150]
    placed = model.transform(np.r_[NEW[:2], far[-1:] + 0.1, X[:1] - 100])
    assert np.isnan(placed).any(axis=1).tolist() == [False, False, True, True]
    assert np.isfinite(model.inverse_transform(placed[:2])).all()
    assert np.isnan(UMAP(disconnection_distance=1e-9, **QUICK).fit_transform(X)).all()


def test_given_neighbours_replace_the_search():
    other = np.random.default_rng(1).normal(size=X.shape)
    found = umap_.nearest_neighbors(other, 25, "euclidean", {}, False, np.random)
    model = UMAP(precomputed_knn=found, **QUICK).fit(X)
    assert_allclose(model.graph_.toarray(), fuzzy_graph(cdist(other, other), 15), atol=1e-3)
    assert_array_equal(model.transform(X[:5]), model.embedding_[:5])
    with recorded() as messages:
        model = UMAP(30, precomputed_knn=found, **QUICK).fit(X)
    assert "precomputed_knn will be ignored" in messages[0]
    assert_allclose(model.graph_.toarray(), fuzzy_graph(cdist(X, X), 30), atol=1e-3)


def test_graph_mode_links_new_rows_to_their_neighbours():
    model = UMAP(8, transform_mode="graph")
    assert model.fit_transform(X) is model.graph_ is model.transform(X)
    assert not hasattr(model, "embedding_")
    links, D = model.transform(NEW).toarray(), cdist(NEW, X)
    assert_array_equal(links > 0, np.sort(D)[:, [7]] >= D)
    assert_allclose(links.sum(axis=1) - links.max(axis=1), 3, atol=1e-3)


def test_unique_gives_a_graph_of_the_distinct_rows():
    rows = np.r_[np.arange(60), np.arange(30)]
    model = UMAP(unique=True, **QUICK).fit(X[rows])
    inverse = model._unique_inverse_
    expected = fuzzy_graph(cdist(X[:60], X[:60]), 15)[rows][:, rows]
    assert_allclose(model.graph_[inverse][:, inverse].toarray(), expected, atol=1e-3)
    assert_array_equal(model.embedding_[60:], model.embedding_[:30])
    assert disconnected_vertices(model).shape == (90,)


@pytest.mark.parametrize("limit", [None, 4.5])
def test_copies_of_rows_take_no_room_among_a_rows_neighbours(limit):
    options = {"n_neighbors": 6, "disconnection_distance": limit, **QUICK}
    once, repeated = UMAP(**options).fit(X), UMAP(**options).fit(np.r_[X, np.tile(X, (5, 1))])
    assert_array_equal(repeated.graph_[:150, :150].toarray(), once.graph_.toarray())
    repeated.embedding_ = np.tile(once.embedding_, (6, 1))
    assert_array_equal(repeated.transform(NEW), once.transform(NEW))


def test_radii_come_with_a_plain_map():
    Y, in_data, in_map = UMAP(output_dens=True, **QUICK).fit_transform(X)
    assert_array_equal(Y, UMAP(**QUICK).fit_transform(X))
    for rows, radii in (X, in_data), (Y, in_map):
        D = cdist(rows, rows)
        W = fuzzy_graph(D, 15)
        assert_allclose(radii, np.log((W * D**2).sum(axis=1) / W.sum(axis=1)), atol=0.05)


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_update_gives_the_graph_of_all_rows(container):
    model = UMAP(**QUICK).fit(container(X[:100]))
    model.update(X[100:])
    assert_allclose(model.graph_.toarray(), fuzzy_graph(cdist(X, X), 15), atol=1e-3)
    assert accuracy(model.embedding_, y[:150]) > 0.9


def test_callables_are_called_as_umap_learn_calls_them():
    def with_gradient(x, y, scale):
        return scale * np.abs(x - y).sum(), np.sign(x - y)

    def of_entries(x_columns, x_values, y_columns, y_values):
        difference = np.bincount(x_columns, x_values, 20) - np.bincount(y_columns, y_values, 20)
        return np.abs(difference).sum()

    rows = X[:40] * (X[:40] > 0)
    expected = fuzzy_graph(cdist(rows, rows, "cityblock"), 15)
    for model, data in (
        (UMAP(metric=with_gradient, metric_kwds={"scale": 2}, n_epochs=0), rows),
        (UMAP(metric=of_entries, n_epochs=0), sp.csr_matrix(rows)),
    ):
        assert_allclose(model.fit(data).graph_.toarray(), expected, atol=1e-3)


def test_missing_values_reach_a_callable_only_if_allowed():
    def metric(x, y):
        return np.sqrt(np.nanmean((x - y) ** 2) * len(x))

    rows = np.where(np.random.default_rng(0).random((45, 20)) < 0.1, np.nan, X[:45])
    model = UMAP(metric=metric, **QUICK).fit(rows[:40], ensure_all_finite="allow-nan")
    expected = fuzzy_graph(nan_euclidean_distances(rows[:40]), 15)
    assert_allclose(model.graph_.toarray(), expected, atol=1e-3)
    assert np.isfinite(model.transform(rows[40:], "allow-nan")).all()
    with pytest.raises(lowdim.InputError, match=r"nan at row .* ensure_all_finite=True"):
        model.transform(rows[40:])
    with pytest.raises(lowdim.InputError, match="inf at row"):
        model.fit(np.nan_to_num(rows, nan=-np.inf), ensure_all_finite="allow-nan")


def test_an_intersection_of_two_views_parts_what_either_view_parts():
    rng, first, second = np.random.default_rng(0), np.arange(200) % 2, np.arange(200) // 100
    views = [rng.normal(size=(200, 3)) + 20 * labels[:, None] for labels in (first, second)]
    a, b = (UMAP(50, **QUICK).fit(view) for view in views)
    assert accuracy((a * b).embedding_, first + 2 * second) > 0.95
    assert (a + b).graph_.toarray()[(a.graph_.maximum(b.graph_) == 1).toarray()].min() > 0.999
    with pytest.raises(lowdim.ParameterError, match="combination"):
        (a - b).transform(views[0])


@given(st.integers(4, 20), st.floats(0, 2), st.floats(-8, 8), st.integers(0, 99))
def test_smooth_distances_sum_to_their_target_at_any_scale(k, certain, log_scale, seed):
    distances = np.sort(np.random.default_rng(seed).random((20, k + 3)), axis=1) * 10**log_scale
    distances[:, 0], distances[0, -1] = 0, np.inf
    sigmas, rhos = umap_.smooth_knn_dist(distances, k + 1, local_connectivity=certain)
    expected = [np.interp(certain, range(k), row[:k]) for row in distances]
    assert_allclose(rhos, expected, rtol=1e-5, atol=1e-30)
    weights = np.exp(-(distances[:, 1:] - rhos[:, None]).clip(min=0) / sigmas[:, None])
    is_free = sigmas > 1.1e-3 * distances[:, :-1].max(axis=1)
    assert_allclose(weights.sum(axis=1)[is_free], np.log2(k + 1), rtol=1e-3)


def test_the_functions_lead_from_rows_to_a_map():
    graph, _, rhos, lengths = umap_.fuzzy_simplicial_set(X, 15, 0, "cosine", return_dists=True)
    D = cdist(X, X, "cosine")
    assert_allclose(graph.toarray(), fuzzy_graph(D, 15), atol=1e-3)
    assert_allclose(lengths.toarray(), D * (graph.toarray() > 0), atol=1e-5)
    assert_allclose(rhos, np.sort(D)[:, 1], atol=1e-5)
    before, curve = graph.copy(), umap_.find_ab_params(1, 0.1)
    for init in "spectral", "pca", X[:, :3]:
        rest = 1.0, 5, 50, init, np.random.RandomState(0), "cosine", {}, False, {}, False
        Y, extras = umap_.simplicial_set_embedding(X, graph.tocoo(), 3, 1.0, *curve, *rest)
        assert (Y.shape, Y.dtype, extras) == ((150, 3), np.float32, {})
        assert accuracy(Y, y[:150]) > 0.9
    assert (graph != before).nnz == 0
    with pytest.raises(lowdim.ParameterError, match="densmap"):
        umap_.simplicial_set_embedding(X, graph, 3, 1.0, *curve, *rest[:-3], True, {}, False)
