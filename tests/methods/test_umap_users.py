"""Supervised fits, and the way back from a map."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from common import B, S, accuracy, recorded, y
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import lowdim

MIXED = B - 2.5 * np.eye(20)[y]  # the three blobs, overlapping
NAMES = np.array(["ant", "bee", "cat"])[y]
IS_KNOWN = np.arange(300) % 2 == 0


def fitted(X, target=None, **settings):
    return lowdim.UMAP(n_epochs=100, **settings).fit_transform(X, target)


def unexplained(rows, truth):
    return np.mean((rows - truth) ** 2) / truth.var(axis=0).mean()


def test_labels_part_the_classes_as_far_as_they_weigh():
    scores = [accuracy(fitted(MIXED, y, target_weight=w), y) for w in (0, 0.1, 0.5, 1)]
    assert scores[0] < 0.75
    assert scores[0] < scores[1] < scores[2]
    assert min(scores[2:]) > 0.98
    assert_array_equal(fitted(MIXED, y, target_weight=0), fitted(MIXED))


def test_labels_in_any_form_give_one_map():
    expected = fitted(MIXED, np.where(IS_KNOWN, y, -1))
    named = [name if known else None for name, known in zip(NAMES.tolist(), IS_KNOWN, strict=True)]
    for labels in (
        named,
        [name or -1 for name in named],
        np.where(IS_KNOWN, NAMES, "-1"),
        np.where(IS_KNOWN, y, np.nan)[:, None],
        np.ma.array(y, mask=~IS_KNOWN),
        pd.Series(named, dtype="category"),
        pd.DataFrame({"kind": named}),
        pl.Series(named),
    ):
        assert_array_equal(fitted(MIXED, labels), expected)
    assert accuracy(expected[IS_KNOWN], y[IS_KNOWN]) > accuracy(fitted(MIXED), y) + 0.1


def test_labels_that_tell_nothing_apart_change_nothing():
    assert_array_equal(fitted(B, np.full(300, -1)), fitted(B))
    with recorded() as messages:
        assert_array_equal(fitted(B, np.where(y, 1, -1)), fitted(B))
    assert any("-1 is unknown" in message for message in messages)


def test_copies_that_disagree_have_no_class():
    X, unknown = np.r_[MIXED, MIXED[:20]], np.r_[[-1] * 10, y[10:]]
    labels = np.r_[y, (y[:10] + 1) % 3, [-1] * 10]
    assert_array_equal(fitted(X, labels)[:300], fitted(MIXED, unknown))


def test_a_continuous_target_orders_the_map_in_any_units():
    t = MIXED[:, 5:10].sum(axis=1)

    def explained(Y):
        return cross_val_score(KNeighborsRegressor(), Y, t).mean()

    Y = fitted(MIXED, t)
    assert explained(fitted(MIXED)) < 0.4 < 0.8 < explained(Y)
    assert_array_equal(fitted(MIXED, t * 2.0**600), Y)
    assert explained(fitted(MIXED, t.round(), target_metric="l2")) > 0.8
    assert explained(fitted(MIXED, np.c_[t, np.where(y + t > 4, np.nan, -t)])) > 0.6


@pytest.mark.parametrize(
    ("target", "metric", "cause"),
    [
        (y[1:], "auto", "y must hold a target for each of the 300"),
        (B[1:], "auto", r"its shape is \(299, 20\)"),
        (NAMES, "euclidean", "y is not a table of numbers"),
        (np.r_[B[1:, 0], np.inf], "auto", "inf at row 299"),
    ],
)
def test_a_bad_target_is_named(target, metric, cause):
    with pytest.raises(lowdim.InputError, match=cause):
        fitted(B, target, target_metric=metric)


@given(st.integers(2, 40), st.floats(0, 1), st.sampled_from([0, 1]), st.data())
def test_any_targets_give_a_finite_map(count, weight, ratio, data):
    cells = st.sampled_from([-1, 0, 1, np.nan]) | st.floats(-1e300, 1e300)
    target = data.draw(st.lists(cells, min_size=count, max_size=count))
    Y = fitted(S[:count].round(), target, target_weight=weight, set_op_mix_ratio=ratio)
    assert np.isfinite(Y).all()


@pytest.mark.parametrize("n_components", [1, 2, 3, 12])
def test_held_out_digits_come_back(n_components):
    X = load_digits().data[np.random.default_rng(0).permutation(1797)]
    model = lowdim.UMAP(n_components=n_components, n_epochs=100).fit(X[:1500])
    assert_allclose(model.inverse_transform(model.embedding_[:50]), X[:50], atol=1e-4)
    rows = model.inverse_transform(model.transform(X[1500:]))
    assert rows.min() > -1e-9
    error = unexplained(rows, X[1500:])
    pca = PCA(min(3 * n_components, 8)).fit(X[:1500])
    assert error < unexplained(pca.inverse_transform(pca.transform(X[1500:])), X[1500:])


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_a_curved_sheet_comes_back_row_by_row(form):
    model = lowdim.UMAP().fit(form(S[:250] * 1e-9 + 1e-7))
    Y = model.transform(S[250:] * 1e-9 + 1e-7)
    rows = model.inverse_transform(Y)
    assert unexplained((rows - 1e-7) * 1e9, S[250:]) < 0.02
    assert_array_equal(rows[3:4], model.inverse_transform(Y[3:4]))
    assert abs(model.inverse_transform([[1e300, -1e9], [1e3, 0]]) - 1e-7).max() < 1e-8


def test_what_the_way_back_gives_under_other_metrics():
    model = lowdim.UMAP(metric="cosine", n_epochs=20).fit(B)
    directions = B / np.linalg.norm(B, axis=1, keepdims=True)
    assert_allclose(model.inverse_transform(model.embedding_), directions, atol=1e-6)
    assert_allclose(lowdim.UMAP().fit(np.full((4, 3), 7)).inverse_transform([[1, 2]]), [[7] * 3])
    with pytest.raises(lowdim.InputError, match="3 columns, and the map 2"):
        model.inverse_transform(S)
    with pytest.raises(lowdim.ParameterError, match="no features"):
        lowdim.UMAP(metric="precomputed", n_epochs=0).fit(cdist(B, B)).inverse_transform([[0, 0]])


def test_a_target_that_is_not_used_must_still_match_the_rows():
    with pytest.raises(lowdim.InputError, match="y must hold a target for each of the 300"):
        fitted(B, y[1:], target_weight=0)
    anything = [[name, None] for name in NAMES]
    assert lowdim.UMAP(target_weight=0).fit(B, anything).target_metric_ is None


def test_sparse_or_flat_coordinates_are_refused():
    model = lowdim.UMAP(n_components=1).fit(B)
    for wrong, cause in (B[:, 0], "2D array"), (sp.csr_array(B[:, :1]), "must be dense"):
        with pytest.raises(lowdim.ParameterError, match=cause):
            fitted(B, None, n_components=1, init=wrong)
        with pytest.raises(lowdim.InputError, match=cause):
            model.inverse_transform(wrong)
    with pytest.raises(lowdim.InputError, match="y must be dense"):
        fitted(B, sp.csr_array(B))
