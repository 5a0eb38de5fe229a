"""The density correlation, against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from lowdim.quality import density_correlation


def radii(X, k, metric="euclidean"):
    return np.sort(cdist(X, X, metric), axis=1)[:, 1 : k + 1].mean(axis=1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_it_is_the_rank_correlation_of_local_radii(metric):
    X = np.random.default_rng(0).standard_t(3, (200, 6))
    X = np.r_[X, X[:30], X[:30]]
    expected = spearmanr(radii(X, 7, metric).round(9), radii(X[:, :2], 7).round(9)).statistic
    for given, name in (X, metric), (cdist(X, X, metric).round(12), "precomputed"):
        score = density_correlation(given, X[:, :2], n_neighbors=7, metric=name)
        assert (score, score.standard_error) == (pytest.approx(expected, abs=1e-3), 0)


def test_the_standard_error_is_that_of_the_samples():
    X = np.random.default_rng(0).normal(size=(1500, 4))
    scores = [density_correlation(X, X[:, :2], sample=300, random_state=s) for s in range(20)]
    assert np.mean(scores) == pytest.approx(density_correlation(X, X[:, :2]), abs=0.03)
    assert np.mean([s.standard_error for s in scores]) == pytest.approx(np.std(scores), rel=0.5)


def test_round_off_does_not_rank_an_even_grid():
    grid = np.mgrid[:20, :20].reshape(2, -1).T * 0.1
    turned = grid @ [[0.6, 0.8], [-0.8, 0.6]] + 7
    assert density_correlation(grid, turned) == pytest.approx(1)
