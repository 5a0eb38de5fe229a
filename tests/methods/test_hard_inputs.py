"""Inputs that break other libraries, over every estimator that they apply to."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from common import ESTIMATORS, NEW, B, S, U, accuracy, having, r_squared, recorded, y
from numpy.testing import assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist

import lowdim

every = pytest.mark.parametrize("method", ESTIMATORS)
with_metric = pytest.mark.parametrize("method", having("metric"))
ON_GRAPHS = [method for method in ESTIMATORS if method()._neighbors_wanted(1000)]
on_graphs = pytest.mark.parametrize("method", ON_GRAPHS)
# Each method with its own search and, if it uses neighbours, with an approximate graph.
both_searches = pytest.mark.parametrize(
    ("method", "approximate"), [(m, False) for m in ESTIMATORS] + [(m, True) for m in ON_GRAPHS]
)


def embed(method, X, approximate=False, **params):
    model, graph = method(**params), None
    if approximate:
        k, metric = model._neighbors_wanted(X.shape[0]), params.get("metric", "euclidean")
        graph = lowdim.neighbor_graph(X, k, metric=metric, method="approximate")
    return model.fit_transform(X, neighbors=graph)


@both_searches
def test_equal_rows_give_one_point_and_a_warning(method, approximate):
    with pytest.warns(lowdim.LowdimWarning, match="equal"):
        assert_array_equal(embed(method, np.ones((250, 5)), approximate), np.zeros((250, 2)))


@both_searches
def test_units_do_not_matter(method, approximate):
    plain = accuracy(embed(method, B, approximate), y)
    assert plain > 0.88
    for X in B + 1e8, (B + 1e4).astype("f4"), B * 1e-25, B * 1e20, B * 100, sp.csr_array(B + 1e8):
        Y = embed(method, X, approximate)
        assert accuracy(Y / np.abs(Y).max(), y) > plain - 0.04


@both_searches
def test_copies_share_one_position(method, approximate):
    Y = embed(method, np.r_[B, np.tile(B[0], (100, 1))], approximate)
    assert (Y[300:] == Y[0]).all()
    assert accuracy(Y[:300], y) > 0.85


@both_searches
def test_doubled_rows_give_the_same_map_twice(method, approximate):
    once, twice = embed(method, S), embed(method, np.r_[S, S], approximate)
    assert_array_equal(twice[:300], twice[300:])
    if not approximate:
        np.testing.assert_allclose(twice[:300], once, atol=1e-6 * np.abs(once).max())


@on_graphs
@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("extra", [[[50, 50, 50]], np.tile(S[0], (20, 1))], ids=["far", "copies"])
def test_a_sheet_survives_an_outlier_or_copies(method, approximate, extra):
    plain = r_squared(embed(method, S), U)
    # Where the plain sheet is below 0.98, the method bends it by design.
    assert r_squared(embed(method, np.r_[S, extra], approximate)[:300], U) > min(0.95, plain - 0.03)


@on_graphs
@pytest.mark.parametrize("approximate", [False, True])
def test_parts_are_unfolded_apart_with_one_warning(method, approximate):
    with recorded() as messages:
        Y = embed(method, np.r_[S, S + 100], approximate)
    assert len(messages) == 1
    assert "2 connected components" in messages[0]
    assert min(r_squared(Y[:300], U), r_squared(Y[300:], U)) > 0.9
    assert accuracy(Y, np.arange(600) // 300) == 1
    assert Y[:300].std(axis=0).max() > 0.05 * Y.std(axis=0).max()


@both_searches
@pytest.mark.parametrize("kind", ["faint", "binary", "one-hot"])
def test_row_order_leaves_no_trace(method, approximate, kind):
    rng = np.random.default_rng(0)
    X = {
        "faint": 1 + 1e-9 * rng.random((600, 16)),
        "binary": sp.csr_array(rng.random((600, 300)) < 0.01),
        "one-hot": sp.eye_array(600, format="csr"),
    }[kind]
    Y = embed(method, X, approximate)
    Y = Y / np.abs(Y).max() + 1e-9 * rng.random(Y.shape)  # so that this check favours no tie
    gaps = np.abs(KDTree(Y).query(Y, 6)[1][:, 1:] - np.arange(600)[:, None])
    assert gaps.mean() > 175  # 200 by chance


@with_metric
@pytest.mark.parametrize("metric", ["cosine", "correlation", "braycurtis", "jaccard"])
def test_empty_and_unrelated_rows_stay_finite(method, metric):
    X = np.pad(np.maximum(B[:90] - 0.5, 0), ((0, 3), (0, 1)))
    X[-1, -1] = 1
    for form in X, sp.csr_array(X):
        assert np.isfinite(embed(method, form, metric=metric)).all()


@every
@pytest.mark.parametrize("size", [2, 3, 10])
def test_very_few_rows(method, size):
    model = method()
    params = model.get_params()
    with recorded() as messages:
        assert np.isfinite(model.fit_transform(B[:size])).all()
    assert model.get_params() == params
    assert np.isfinite(model.transform(NEW)).all()
    if "perplexity" in params or params.get("n_neighbors", 0) >= size:
        assert any("lowered" in message for message in messages)


@every
def test_more_components_than_rows(method):
    Y = embed(method, B[:6], n_components=10)
    assert Y.shape == (6, 10)
    assert np.isfinite(Y).all()


@every
def test_one_feature(method):
    Y = embed(method, B[:, :1])
    assert accuracy(Y, (B[:, 0] > 2).astype(int)) > 0.95


@every
@pytest.mark.parametrize("n_components", [1, 4, 40])
def test_any_number_of_components(method, n_components):
    model = method(n_components=n_components).fit(B)
    assert model.embedding_.shape == (300, n_components)
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.transform(NEW)).all()


@every
def test_even_points_on_a_circle_give_equal_fits(method):
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    X = np.c_[np.cos(angles), np.sin(angles)]
    assert_array_equal(embed(method, X), embed(method, X))


@every
@pytest.mark.parametrize("names", [list("abc"), [0, 1, 2]])
def test_reordered_columns_are_refused_by_name(method, names):
    frame = pd.DataFrame(S[:60], columns=names)
    with pytest.raises(lowdim.InputError, match=f"- {names[0]}\n- {names[2]}"):
        method().fit(frame).transform(frame[names[::-1]])


@with_metric
def test_round_off_in_distances_is_accepted(method):
    D = cdist(B, B) * (1 + 1e-7 * np.random.default_rng(0).random((300, 300))) - 1e-7 * np.eye(300)
    model = method(metric="precomputed").fit(D)
    assert accuracy(model.embedding_, y) > 0.88
    assert_array_equal(model.transform(D[5:]), model.embedding_[5:])
    assert_array_equal(model.transform(cdist(B[:9], B)), model.embedding_[:9])
    assert accuracy(model.embedding_, y, model.transform(cdist(NEW, B)), y[:45]) > 0.85


@with_metric
def test_false_distances_are_refused(method):
    D = cdist(S, S)
    for wrong, cause in (
        (np.exp(-D), "similarities"),
        (-D, "negative"),
        (D + np.triu(D), "symmetric"),
        (D[:, 1:], "square"),
    ):
        with pytest.raises(lowdim.InputError, match=cause):
            method(metric="precomputed").fit(wrong)


@on_graphs
def test_sparse_distances_serve_as_a_graph(method):
    new = np.random.default_rng(1).normal(size=B.shape) + 4 * np.eye(20)[y]
    D = cdist(np.r_[B, new], B)
    D = sp.csr_array(np.where(np.sort(D, axis=1)[:, [100]] >= D, D, 0))
    model = method(metric="precomputed").fit(D[:300])
    assert accuracy(model.embedding_, y) > 0.88
    assert_array_equal(model.transform(D[3:300]), model.embedding_[3:])
    assert accuracy(model.embedding_, y, model.transform(D[300:]), y) > 0.85


@every
def test_dtype_and_layout_do_not_matter(method):
    counts = np.abs(B[:120] * 8).astype("u1")
    locked = B[:120]
    for X in (
        locked.astype("f2"),
        counts,
        counts > 6,
        np.asfortranarray(locked),
        locked,
        locked.astype(">f4"),
    ):
        assert_array_equal(embed(method, X), embed(method, np.array(X, float, order="C")))


@every
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_cell_is_located(method, value):
    X = B.copy()
    X[17, 4] = value
    model = method().fit(B[:40])
    for form in X, sp.csc_array(X), pd.DataFrame(X).astype("Float64"), pl.DataFrame(X):
        for use in method().fit, model.transform:
            with pytest.raises(lowdim.InputError, match="row 17, column 4"):
                use(form)


@every
def test_text_is_located(method):
    with pytest.raises(lowdim.InputError, match=r"'b' at row 1, column 1 \('name'\)"):
        method().fit(pd.DataFrame({"x": [1.0, 2.0], "name": ["7", "b"]}))


@pytest.mark.parametrize("method", having("n_neighbors"))
def test_a_fractional_count_is_named(method):
    with pytest.raises(lowdim.ParameterError, match=r"n_neighbors.*5\.5"):
        method(n_neighbors=5.5).fit(B)


@every
def test_generators_and_text_labels_are_accepted(method):
    labels = np.array(["a", "b", "c"])[y]
    first, second = (
        method(random_state=np.random.default_rng(3)).fit_transform(B, labels) for _ in range(2)
    )
    assert_array_equal(first, second)
    assert pdist(first).max() > 0
