"""Novelty: a row's distance from the fitted ones, on the scale of those nearby."""

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from common import ESTIMATORS, NEW, B
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import lowdim

FEW = B[:100]  # too few for more than one region


def expected_novelty(rows, metric):
    """By brute force. Each fitted row is left out in turn, to be scored as a new one."""

    def isolation(distances, among):
        spacings = np.sort(among)[:, 8]
        return distances.min() / np.median(spacings[np.argsort(distances)[:7]])

    D, others = cdist(FEW, FEW, metric), ~np.eye(len(FEW), dtype=bool)
    usual = [isolation(D[row, kept], D[kept][:, kept]) for row, kept in enumerate(others)]
    limit = np.quantile(usual, 0.95, method="weibull")
    return np.array([isolation(row, D) for row in cdist(rows, FEW, metric)]) / limit


@pytest.mark.parametrize("method", ESTIMATORS)
def test_novelty_is_a_scaled_distance_of_each_row_alone(method):
    brief = {name: 1 for name in ("n_epochs", "max_iter") if name in method().get_params()}
    model, rows = method(**brief).fit(np.r_[FEW, B[:9]]), np.r_[NEW, NEW + 9, B[:2]]
    before, alone = joblib.hash(model), model.novelty(rows[5:6])
    assert_allclose(novelty := model.novelty(rows), expected_novelty(rows, "euclidean"))
    assert_array_equal(novelty[5:6], alone)
    assert joblib.hash(model) == before


@pytest.mark.parametrize("metric", ["cosine", "cityblock"])
def test_novelty_follows_the_metric_in_any_form(metric):
    expected = lowdim.UMAP(metric=metric, n_epochs=0).fit(B).novelty(NEW)
    for given_as, X, rows in [
        (metric, B * 1e-20, NEW * 1e-20),
        (metric, sp.csr_array(B), NEW),
        ("precomputed", cdist(B, B, metric), cdist(NEW, B, metric)),
    ]:
        assert_allclose(lowdim.UMAP(metric=given_as, n_epochs=0).fit(X).novelty(rows), expected)
    few = lowdim.UMAP(metric=metric, n_epochs=0).fit(FEW)
    assert_allclose(few.novelty(NEW), expected_novelty(NEW, metric))


def test_one_usual_row_in_twenty_scores_above_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 8)) @ rng.normal(size=(8, 30))
    model = lowdim.UMAP(n_epochs=0).fit(X[:6000])
    assert 0.035 < (model.novelty(X[6000:]) > 1).mean() < 0.065
    assert (model.novelty(rng.permuted(X[6000:6200], axis=0)) > 1).all()
    assert lowdim.UMAP().fit(np.ones((3, 2))).novelty([[1, 1], [1, 2]]).tolist() == [0, np.inf]


@pytest.mark.parametrize("seed", range(3))
def test_each_group_has_its_own_scale(seed):
    rng, fitted, new = np.random.default_rng(seed), [], []
    for size, dimension, spread in (4000, 20, 0.05), (800, 40, 1), (800, 2, 1), (400, 8, 0.001):
        axes = np.linalg.qr(rng.normal(size=(40, dimension)))[0].T
        rows = 5 * rng.normal(size=40) + spread * rng.normal(size=(size + 1000, dimension)) @ axes
        fitted.append(rows[:size])
        new.append(rows[size:])
    model = lowdim.ClassicalMDS().fit(np.concatenate(fitted))
    alone = model.novelty(new[1][:1])
    for rows in new:
        assert 0.02 < (model.novelty(rows) > 1).mean() < 0.1
    assert model.novelty(new[1])[0] == alone
    # These are far nearer to a fitted row than any two rows of the loose group are.
    assert model.novelty(new[0] + 0.15 * rng.normal(size=(1000, 40))).min() > 1


def test_small_clusters_have_their_own_scale_too():
    rng, spreads = np.random.default_rng(0), np.geomspace(0.001, 1, 30)[:, None]
    rows = 9 * rng.normal(size=(30, 10)) + spreads * rng.normal(size=(120, 30, 10))
    model = lowdim.ClassicalMDS().fit(rows[:20].reshape(-1, 10))
    is_novel = (model.novelty(rows[20:].reshape(-1, 10)) > 1).reshape(100, 3, 10)
    for share in is_novel.mean(axis=(0, 2)):  # of the tight, the middling and the loose
        assert 0.02 < share < 0.1
    assert model.novelty(rows[20] + 5 * spreads).min() > 1
