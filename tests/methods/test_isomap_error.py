"""Isomap's reconstruction error and its infinite radius, against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import NEW, B, S, assert_same_up_to_sign
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.exceptions import NotFittedError

import lowdim
from lowdim import Isomap
from lowdim.datasets import swiss_roll


@pytest.mark.parametrize("scale", [1e-20, 1, 300])
@pytest.mark.parametrize(
    "options", [{"n_neighbors": 8}, {"n_neighbors": 12, "n_components": 1, "metric": "manhattan"}]
)
def test_the_error_is_scikit_learns(options, scale, tmp_path):
    expected = manifold.Isomap(**options).fit(S).reconstruction_error()
    lowdim.save(Isomap(**options).fit(S[:-3] * scale).partial_fit(S[-3:] * scale), tmp_path / "m")
    error = lowdim.load(tmp_path / "m").reconstruction_error()
    assert error / scale**2 == pytest.approx(expected, rel=1e-6)


def test_the_error_counts_copies():
    X = B[np.r_[:40, [0] * 15]]
    expected = manifold.Isomap(n_neighbors=54).fit(X).reconstruction_error()
    assert Isomap(radius=np.inf).fit(X).reconstruction_error() == pytest.approx(expected, rel=1e-6)


def test_landmarks_estimate_the_error():
    X = swiss_roll(1200)[0]
    exact = Isomap().fit(X).reconstruction_error()
    for seed in range(3):
        estimate = Isomap(n_landmarks=200, random_state=seed).fit(X).reconstruction_error()
        assert estimate == pytest.approx(exact, rel=0.15)


def test_the_error_is_that_of_the_largest_component():
    with pytest.warns(lowdim.LowdimWarning):
        both = Isomap().fit(np.r_[S[:50] + 100, S])
    assert both.reconstruction_error() == pytest.approx(Isomap().fit(S).reconstruction_error())
    with pytest.warns(lowdim.LowdimWarning):
        assert Isomap().fit(np.ones((4, 2))).reconstruction_error() == 0
    with pytest.raises(NotFittedError):
        Isomap().reconstruction_error()


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])  # the second has shorter detours
def test_an_infinite_radius_links_all_pairs(metric, tmp_path):
    options = {"n_neighbors": None, "radius": np.inf, "metric": metric}
    peer = manifold.Isomap(**options).fit(B[:80])
    lowdim.save(Isomap(**options).fit(B[:75]).partial_fit(B[75:80]), tmp_path / "m")
    model = lowdim.load(tmp_path / "m")
    np.testing.assert_allclose(model.dist_matrix_, peer.dist_matrix_, rtol=1e-8)
    assert_same_up_to_sign(model.transform(NEW), peer.transform(NEW))


def test_an_infinite_radius_takes_the_distances_that_are_known():
    D = cdist(S[:100], S[:100])
    known = Isomap(radius=np.inf, metric="precomputed").fit(sp.csr_array(D * (D < 0.7)))
    assert_same_up_to_sign(known.embedding_, Isomap(radius=0.7).fit_transform(S[:100]))


def test_an_infinite_radius_is_refused_for_too_many_rows():
    with pytest.raises(lowdim.InputError, match="radius=inf on 1,000,000 rows"):
        Isomap(radius=np.inf).fit(np.arange(1e6)[:, None])
