"""Weights of rows, against repeated rows and against the definitions."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from common import ESTIMATORS, NEW, B, assert_same_up_to_sign
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import clone

import lowdim
from lowdim import MDS, ClassicalMDS, InputError, KernelPCA, Sammon

X = B[:60, :6]
QUERIES = NEW[:9, :6]
COPIES = np.random.default_rng(0).integers(0, 4, len(X))
WEIGHTED = [ClassicalMDS, KernelPCA, MDS, Sammon]
MODELS = [
    *(method() for method in WEIGHTED),
    *(method(n_landmarks=20) for method in WEIGHTED),
    ClassicalMDS(metric="manhattan", additive_constant=True),
    ClassicalMDS(metric="seuclidean"),
    KernelPCA(kernel="linear", threshold=2.5, n_components=1),
    KernelPCA(kernel="poly"),
    MDS(metric_mds=False, n_init=2),
    MDS(metric="mahalanobis", init="random"),
]


def test_the_manual_names_the_methods_that_take_weights():
    taking = {m for m in ESTIMATORS if "sample_weight" in inspect.signature(m.fit).parameters}
    assert taking == set(WEIGHTED)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_whole_weights_are_repeated_rows(model, form, tmp_path):
    rows = np.where(np.abs(X) < 0.3, 0, X)
    repeated = clone(model).fit(form(rows.repeat(COPIES, axis=0)))
    lowdim.save(clone(model).fit(form(rows), sample_weight=COPIES), tmp_path / "model")
    weighted = lowdim.load(tmp_path / "model")
    assert_allclose(weighted.embedding_, repeated.transform(rows), atol=1e-6)
    assert_allclose(weighted.transform(QUERIES), repeated.transform(QUERIES), atol=1e-6)
    assert weighted.n_landmarks_ == repeated.n_landmarks_
    for name in "stress_", "eigenvalues_", "explained_variance_ratio_", "gamma_":
        if getattr(repeated, name, None) is not None:
            assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-6)


@pytest.mark.parametrize("method", WEIGHTED)
def test_precomputed_rows_take_weights(method):
    key, between = ("kernel", np.inner) if method is KernelPCA else ("metric", cdist)
    copies, model = X.repeat(COPIES, axis=0), method(**{key: "precomputed"})
    expected = clone(model).fit(between(copies, copies)).transform(between(X, copies))
    assert_allclose(model.fit_transform(between(X, X), sample_weight=COPIES), expected, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"n_landmarks": 60}])
@given(seed=st.integers(0, 99), spread=st.sampled_from([0.1, 3, 30]), scale=st.integers(-30, 30))
def test_classical_scaling_is_weighted_pca(options, seed, spread, scale):
    weights = np.exp(-spread * np.random.default_rng(seed).random(len(X))) * 10.0**scale
    centered = X - np.average(X, axis=0, weights=weights)
    values, axes = np.linalg.eigh(centered.T * weights @ centered)
    model = ClassicalMDS(**options).fit(X, sample_weight=weights)
    assert_same_up_to_sign(model.embedding_, centered @ axes[:, :-3:-1], 1e-5)
    assert_allclose(model.eigenvalues_, values[:-3:-1], rtol=1e-6)


@pytest.mark.parametrize("method", [MDS, Sammon])
@pytest.mark.parametrize("spread", [1, 15, 100])
def test_every_row_however_light_is_at_a_minimum_of_the_weighted_stress(method, spread):
    weights = np.exp(-spread * np.random.default_rng(0).random(len(X)) ** 3)
    model = method(eps=1e-12).fit(X, sample_weight=weights)
    Y, true = model.embedding_, squareform(pdist(X))
    mapped, off = squareform(pdist(Y)), np.eye(len(X))
    pulls = weights / (true + off if method is Sammon else 1) * (1 - off)
    stress = weights @ (pulls * (mapped - true) ** 2).sum(axis=1) / 2
    size = weights @ true @ weights / 2 if method is Sammon else 1
    assert model.stress_ == pytest.approx(stress / size, rel=1e-6)
    steps = ((pulls * (true / (mapped + off) - 1))[:, :, None] * (Y[:, None] - Y)).sum(axis=1)
    assert np.abs(steps / pulls.sum(axis=1, keepdims=True)).max() < 1e-3


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_pair_weighs_as_its_own_weight_times_its_rows(metric):
    rng, rows = np.random.default_rng(0), np.r_[:30, 0, 1]
    pairs, own = squareform(rng.random(len(rows) * (len(rows) - 1) // 2)), rng.random(len(rows))
    data = cdist(X[rows], X[rows]) if metric == "precomputed" else X[rows]
    model = MDS(metric=metric, init=X[rows, :2], eps=1e-12)
    both = clone(model).fit(data, weights=pairs, sample_weight=own)
    product = model.fit(data, weights=pairs * np.outer(own, own))
    assert both.stress_ == pytest.approx(product.stress_, rel=1e-8)
    assert_allclose(pdist(both.embedding_), pdist(product.embedding_), atol=1e-3)


def test_a_row_without_weight_needs_a_distance_to_one_with():
    D = np.abs(np.subtract.outer(*[np.arange(5.0)] * 2))
    D[D > 1] = np.inf
    assert MDS(metric="precomputed").fit(D, sample_weight=[1, 1, 1, 1, 0]).stress_ < 1e-9
    with pytest.raises(InputError, match="Row 4 has no known distance"):
        MDS(metric="precomputed").fit(D, sample_weight=[1, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], "each of the 3 rows"),
        ([1, -1, 1], "-1 at row 1"),
        ([1, 1, np.nan], "nan at row 2"),
        ([1, None, 1], "must hold numbers"),
        ([0, 0, 0], "zero for every row"),
        ([1, 1e-12, 0], "two different rows"),
        ([1e200, 1e200, 1], "nearer to 1"),
    ],
)
@pytest.mark.parametrize("method", WEIGHTED)
def test_bad_weights_are_named_and_change_nothing(method, weights, message):
    model = method().fit(X[:9])
    before = model.embedding_.copy()
    with pytest.raises(InputError, match=message):
        model.fit(X[:3], sample_weight=weights)
    assert_array_equal(model.embedding_, before)
