"""Rows that share nothing, and infinite distances, give no edge."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import ESTIMATORS, NEW, B
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

import lowdim

ON_GRAPHS = [method for method in ESTIMATORS if method()._neighbors_wanted(1000)]
METRICS = ["jaccard", "braycurtis", "cosine"]

# Rows 0 to 59 share columns, rows 60 and 61 share one with each other, and row 62 shares none.
ROWS = np.zeros((63, 25))
ROWS[:60, :20] = np.random.default_rng(0).poisson(1, (60, 20))
ROWS[60, 20:22], ROWS[61, 21:23], ROWS[62, 23] = 1, 2, 3
STRANGER = np.eye(25)[[24]]


def brief(method, **options):
    names = [name for name in ("n_epochs", "max_iter") if name in method().get_params()]
    return method(**dict.fromkeys(names, 5), **options)


@pytest.mark.parametrize("method", ON_GRAPHS)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_row_that_shares_nothing_is_a_component(method, metric, form):
    model = brief(method, metric=metric).fit(form(ROWS))
    assert model.component_labels_.tolist() == [0] * 60 + [1, 1, 2]
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.transform(np.r_[STRANGER, ROWS[60:] + STRANGER])).all()


@pytest.mark.parametrize(
    ("method", "metric"),
    # A matrix that holds too few distances for a perplexity is refused.
    [(method, "precomputed") for method in ON_GRAPHS if not hasattr(method(), "perplexity")]
    + [(method, "jaccard") for method in ON_GRAPHS],
)
@pytest.mark.parametrize("size", [2, 40])
def test_all_rows_may_be_unrelated(method, metric, size):
    X, new = np.split(np.eye(size + 1), [size])
    if metric == "precomputed":
        X, new = np.where(np.eye(size), 0, np.inf), np.where(np.eye(size)[:1], 1, np.inf)
    model = brief(method, metric=metric).fit(X)
    assert len(set(model.component_labels_)) == size
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.transform(new)).all()
    assert not np.isnan(model.novelty(new)).any()


@given(st.integers(0, 10**6), st.sampled_from(METRICS))
def test_components_are_the_groups_that_share_columns(seed, metric):
    rng = np.random.default_rng(seed)
    X = np.zeros((14, 30))
    np.put_along_axis(X, rng.integers(30, size=(14, 2)), rng.random((14, 2)) + 0.1, axis=1)
    labels = lowdim.UMAP(metric=metric, n_epochs=0).fit(X).component_labels_
    truth = csgraph.connected_components(sp.csr_array(X @ X.T))[1]
    assert_array_equal(labels == labels[:, None], truth == truth[:, None])


@pytest.mark.parametrize("metric", METRICS)
def test_a_graph_lists_unrelated_rows_and_a_fit_on_it_drops_them(metric):
    graph = lowdim.neighbor_graph(ROWS, metric=metric)
    assert (np.r_[graph.indices, graph.query(STRANGER).indices] >= 0).all()
    assert_allclose(graph.distances[62], 1)
    model = lowdim.UMAP(metric=metric, n_epochs=0).fit(ROWS, neighbors=graph)
    assert model.component_labels_.max() == 2


def test_a_right_angle_among_wider_ones_is_an_edge():
    X = [[1, 0], [0, 1], [-1, 0], [0, -1], [0, 0]]
    assert not lowdim.UMAP(metric="cosine", n_epochs=0).fit(X).component_labels_.any()


def test_an_appended_row_that_shares_nothing_is_a_component():
    model = lowdim.Isomap(metric="jaccard").fit(ROWS).partial_fit(STRANGER)
    assert model.component_labels_.tolist() == [0] * 60 + [1, 1, 2, 3]


def with_gaps(D):
    """The larger distances as infinity, as stored infinity, and left out."""
    D = np.where(np.quantile(D, 0.6) < D, np.inf, D)
    return D, sp.csr_array(D), sp.csr_array(np.where(np.isinf(D), 0, D))


@pytest.mark.parametrize("method", [*ON_GRAPHS, lowdim.MDS, lowdim.Sammon])
def test_an_infinite_distance_is_a_missing_one(method, tmp_path):
    fitted, new = with_gaps(cdist(B[:90], B[:90])), with_gaps(cdist(NEW[:5], B[:90]))
    expected = brief(method, metric="precomputed").fit(fitted[2])
    for D, rows in zip(fitted[:2], new[:2], strict=True):
        model = brief(method, metric="precomputed").fit(D)
        assert_allclose(model.embedding_, expected.embedding_, atol=1e-6)
        assert_array_equal(model.transform(D), model.embedding_)
        lowdim.save(model, tmp_path / "model")
        placed = lowdim.load(tmp_path / "model").transform(rows)
        assert_allclose(placed, expected.transform(new[2]), atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([np.float32, np.float64]), st.booleans())
def test_a_graph_holds_the_finite_distances_of_either_triangle(seed, dtype, is_own_infinite):
    rng = np.random.default_rng(seed)
    D = np.where(rng.random((12, 12)) < 0.7, np.inf, cdist(B[:12], B[:12])).astype(dtype)
    np.fill_diagonal(D, np.inf if is_own_infinite else 0)
    graph = lowdim.neighbor_graph(D, 4, metric="precomputed")
    expected = np.sort(np.minimum(D, D.T) + np.diag(np.full(12, np.inf)))[:, :4]
    assert_allclose(graph.distances, expected, rtol=1e-6)
    assert_array_equal(graph.indices < 0, np.isinf(expected))


def test_a_distance_that_is_known_for_one_copy_counts():
    inf = np.inf
    D = [[0, 0, 1, inf], [0, 0, inf, 2], [1, inf, 0, inf], [inf, 2, inf, 0]]
    graph = lowdim.neighbor_graph(D, 3, metric="precomputed")
    assert graph.distances[0].tolist() == [0, 1, 2]
    assert graph.query([[inf, 3, inf, 5]]).distances.tolist() == [[3, 3, 5]]


def test_what_infinity_cannot_stand_for_is_refused():
    D = cdist(B[:90], B[:90])
    for use, full in ("fit", D), ("transform", cdist(NEW, B[:90])):
        for gaps in with_gaps(full)[:2]:
            with pytest.raises(lowdim.InputError, match="needs every distance"):
                getattr(lowdim.ClassicalMDS(metric="precomputed").fit(D), use)(gaps)
    model = lowdim.Isomap(metric="precomputed").fit(D)
    with pytest.raises(lowdim.InputError, match="Row 0 of X holds no distance"):
        model.transform(np.full((1, 90), np.inf))
    for value in np.nan, -np.inf:
        D[3, 1], D[3, 7] = np.inf, value
        with pytest.raises(lowdim.InputError, match="row 3, column 7"):
            model.fit(D)
