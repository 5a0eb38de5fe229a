"""MDS, Sammon's mapping and SPE."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import NEW, B, S, U, accuracy, unrolling
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import manifold
from sklearn.datasets import load_digits
from sklearn.isotonic import isotonic_regression

import lowdim
from lowdim import MDS, SPE, ClassicalMDS, Sammon
from lowdim.datasets import swiss_roll

X = np.r_[B[:80], B[:3]]
W = squareform(np.random.default_rng(0).random(len(pdist(X))))


def sammon_stress(Y, X):
    d, delta = pdist(Y)[pdist(X) > 0], pdist(X)[pdist(X) > 0]
    return ((d - delta) ** 2 / delta).sum() / delta.sum()


def stress_1(Y, delta):
    d = pdist(Y)[np.lexsort((pdist(Y), delta))]
    return np.sqrt(((d - isotonic_regression(d)) ** 2).sum() / (d**2).sum())


def test_metric_stress_is_scikit_learns_and_no_higher():
    model = MDS().fit(X)
    assert model.stress_ == pytest.approx(((pdist(model.embedding_) - pdist(X)) ** 2).sum())
    start = ClassicalMDS().fit_transform(X)
    assert model.stress_ <= manifold.smacof(cdist(X, X), init=start, n_init=1)[1] * 1.001
    normalized = MDS(normalized_stress=True).fit(X).stress_
    assert normalized == pytest.approx(
        (model.stress_ / (pdist(model.embedding_) ** 2).sum()) ** 0.5
    )


def test_the_first_step_is_the_guttman_transform():
    start = B[:80, :2]
    ratios = squareform(pdist(B[:80]) / pdist(start))
    expected = (np.diag(ratios.sum(axis=1)) - ratios) @ start / 80
    Y = MDS(init=start, max_iter=1).fit_transform(B[:80])
    assert_allclose(Y - Y.mean(axis=0), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "weights", "cost"),
    [
        (
            MDS(eps=1e-10),
            W[:40, :40],
            lambda Y: squareform(W[:40, :40]) @ (pdist(Y) - pdist(B[:40])) ** 2,
        ),
        (Sammon(eps=1e-10), None, lambda Y: sammon_stress(Y, B[:40])),
        (MDS(metric_mds=False, eps=1e-10), None, lambda Y: stress_1(Y, pdist(B[:40]))),
    ],
)
def test_a_general_optimiser_cannot_improve_the_map(model, weights, cost):
    Y = model.fit_transform(B[:40], **({} if weights is None else {"weights": weights}))
    assert model.stress_ == pytest.approx(cost(Y))
    polished = minimize(
        lambda flat: cost(flat.reshape(Y.shape)), Y.ravel(), options={"maxiter": 20}
    )
    assert polished.fun > model.stress_ * (1 - 1e-4)


def test_copies_count_in_the_stress():
    model = Sammon().fit(X)
    assert model.stress_ == pytest.approx(sammon_stress(model.embedding_, X))
    model = MDS().fit(X, weights=W)
    assert model.stress_ == pytest.approx(squareform(W) @ (pdist(model.embedding_) - pdist(X)) ** 2)


@given(st.integers(0, 99), st.sampled_from([MDS(), Sammon(), MDS(metric_mds=False, n_init=1)]))
@example(32, MDS(metric_mds=False, n_init=1))
def test_stress_never_rises(seed, model):
    costs = []
    model.set_params(
        callback=lambda step: costs.append(step.cost), init="random", random_state=seed
    )
    model.fit(B[seed : seed + 25])
    assert (np.diff(costs) <= 1e-12).all()


@pytest.mark.parametrize("gap", [np.nan, 0, -99])
def test_missing_distances_are_not_read(gap):
    known = squareform(np.random.default_rng(0).random(100 * 99 // 2) < 0.4)
    D = np.where(known | np.eye(100, dtype=bool), cdist(U[:100], U[:100]), gap)
    model = MDS(metric="precomputed").fit(D, weights=known)
    assert_allclose(pdist(model.embedding_), pdist(U[:100]), atol=1e-4)
    sparse = MDS(metric="precomputed").fit_transform(sp.csr_array(np.where(known, D, 0)))
    assert_allclose(sparse, model.embedding_, atol=1e-4)
    if not np.isnan(gap):
        assert_array_equal(model.transform(D), model.embedding_)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (-W, "negative"),
        (np.triu(W), "symmetric"),
        (W[1:], "shape"),
        (W * np.equal.outer(*[X[:, 0] > 1] * 2), "groups"),
    ],
)
def test_unfit_weights_are_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        MDS().fit(X, weights=weights)


def test_non_metric_scaling_sees_through_any_monotone_change():
    D = np.expm1(4 * cdist(U[:130], U[:100]))
    model = MDS(metric="precomputed", metric_mds=False).fit(D[:100])
    assert model.stress_ < 0.005
    assert procrustes(U[:130], np.r_[model.embedding_, model.transform(D[100:])])[2] < 1e-3


def test_ties_are_free():
    delta = np.ceil(pdist(U[:60]) * 4)
    model = MDS(metric="precomputed", metric_mds=False).fit(squareform(delta))
    assert model.stress_ == pytest.approx(stress_1(model.embedding_, delta), abs=1e-9)
    assert model.stress_ < 0.005  # holding tied distances equal would cost about 0.1


def test_more_starts_find_lower_stress():
    sites = np.random.default_rng(3).poisson(1, (25, 12))
    one, many = (
        MDS(metric="braycurtis", metric_mds=False, n_init=n).fit(sites) for n in (1, "auto")
    )
    assert many.stress_ < one.stress_
    assert many.stress_ == pytest.approx(
        stress_1(many.embedding_, pdist(sites, "braycurtis").round(12))
    )


def test_a_degenerate_solution_is_reported():
    sites = np.random.default_rng(0).random((30, 12))
    sites *= np.arange(30)[:, None] % 3 == np.arange(12) % 3
    with pytest.warns(lowdim.LowdimWarning, match="degenerate"):
        MDS(metric="braycurtis", metric_mds=False).fit(sites)


@pytest.mark.parametrize("method", [MDS, Sammon])
def test_a_new_row_is_at_a_minimum_of_its_own_stress(method):
    model, delta = method().fit(B), cdist(NEW, B)

    def costs(Y):
        return ((cdist(Y, model.embedding_) - delta) ** 2 / delta ** (method is Sammon)).sum(axis=1)

    placed = model.transform(NEW)
    for step in np.r_[np.eye(2), -np.eye(2)] * 0.05:
        assert (costs(placed + step) > costs(placed)).all()


@pytest.mark.parametrize("method", [MDS, Sammon])
def test_landmarks_place_the_rest(method):
    assert_allclose(pdist(method(n_landmarks=30).fit_transform(U)), pdist(U), atol=2e-3)
    with pytest.raises(lowdim.InputError, match=r"GB.*n_landmarks='auto'"):
        method(n_landmarks=None).fit(np.arange(600_000.0)[:, None])


def test_spe_unrolls_the_roll_and_places_new_rows():
    X, truth = swiss_roll(5200, noise=0.05)
    model = SPE().fit(X[:5000])
    Y = np.r_[model.embedding_, model.transform(X[5000:])]
    assert unrolling(Y, truth[:, 0]) > 0.98
    assert procrustes(truth, Y)[2] < 0.001
    assert model.stress_ < SPE(max_iter=0).fit(X[:5000]).stress_ / 2


def test_spe_flattens_a_sheet_from_a_random_start():
    assert procrustes(U * [3, 2], SPE(init="random", cutoff=0.8).fit_transform(S))[2] < 0.01


def test_spe_without_a_cutoff_keeps_all_distances():
    assert_allclose(
        pdist(SPE(init="random", cutoff=1e9, n_components=3).fit_transform(S)), pdist(S), atol=0.01
    )


@pytest.mark.parametrize("k", [10, 30, 100])
def test_spe_keeps_the_classes_of_its_start_under_any_k(k):
    X, labels = load_digits(return_X_y=True)
    start, end = (SPE(n_neighbors=k, max_iter=n).fit_transform(X) for n in (0, 100))
    assert accuracy(end, labels) > accuracy(start, labels) - 0.05


def test_spe_gives_threads_the_same_bits(monkeypatch):
    monkeypatch.setattr("lowdim.stress.spe._BLOCK", 64)
    monkeypatch.setattr("lowdim.stress.spe._RARE_SHUFFLES_FROM", 64)
    assert_array_equal(*(SPE(n_jobs=n_jobs, max_iter=3).fit_transform(B) for n_jobs in (1, 3)))
