"""Landmarks respect copies and far groups, and refusals for memory advise what works."""

import re

import numpy as np
import pytest
from common import B
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist

import lowdim
from lowdim import MDS, ClassicalMDS, Isomap, KernelPCA, LocallyLinearEmbedding, Sammon
from lowdim.spectral.landmarks import Landmarks

_r = np.random.default_rng(0)
_bulk = _r.normal(size=(900, 4)) * [1, 2, 0.5, 0.3]
HARD = {
    "copies": np.r_[_bulk, np.repeat([[6, 0, 0, 0], [-6, 0, 0, 0]], 900, axis=0)],
    "zeros": np.r_[_r.poisson([30, 60, 10, 5], (900, 4)), np.zeros((1400, 4))],
    "far": np.r_[_bulk, _bulk[:2] + np.array([200, 0, 0, 0])],
}


@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize(
    ("method", "params"),
    [(KernelPCA, {}), (ClassicalMDS, {"metric": "l1"}), (Isomap, {}), (MDS, {}), (Sammon, {})],
)
def test_the_landmark_map_is_the_exact_one(method, params, kind):
    exact = method(n_landmarks=None, **params).fit(HARD[kind])
    for seed in range(3):
        model = method(n_landmarks=300, random_state=seed, **params).fit(HARD[kind])
        assert procrustes(exact.embedding_, model.embedding_)[2] < 0.01
        for name in {"eigenvalues_", "stress_"} & set(vars(exact)):
            assert_allclose(getattr(model, name), getattr(exact, name), rtol=0.05)


@pytest.mark.parametrize("model", [KernelPCA(), ClassicalMDS(metric="l1"), MDS(max_iter=0)])
def test_axes_that_nearly_tie_are_fitted_exactly(model):
    X = np.random.default_rng(0).normal(size=(5010, 6))
    assert model.fit(X).n_landmarks_ is None
    assert model.fit(X * [3, 2, 1, 1, 1, 1]).n_landmarks_ is not None


@given(st.integers(0, 999), st.integers(3, 200), st.sampled_from([0, 1, 5]))
def test_landmarks_are_as_many_as_asked_and_stand_for_all_rows(seed, count, tail):
    rng = np.random.default_rng(seed)
    X, counts = rng.lognormal(0, tail, (201, 2)), np.ceil(rng.lognormal(0, tail, 201))
    landmarks = Landmarks.draw(count, counts, lambda pivots: cdist(X, X[pivots]), seed)
    assert len(np.unique(landmarks.indices)) == count
    assert landmarks.weights(counts).sum() == pytest.approx(counts.sum())


def test_weighted_sums_over_landmarks_are_unbiased():
    X, counts = np.random.default_rng(0).lognormal(size=(500, 2)), 1 + np.arange(500) % 4
    samples = [Landmarks.draw(60, counts, lambda p: cdist(X, X[p]), seed) for seed in range(200)]
    sums = [sample.weights(counts) @ X[sample.indices] for sample in samples]
    assert_allclose(np.mean(sums, axis=0), counts @ X, rtol=0.02)


@pytest.fixture
def tight_memory(monkeypatch):
    monkeypatch.setattr("lowdim.runtime.memory.memory_left", lambda: 1e6)
    monkeypatch.setattr("lowdim.runtime.memory._UNCHECKED_BYTES", 0)


@pytest.mark.usefixtures("tight_memory")
@pytest.mark.parametrize("setting", ["auto", None, 800])
@pytest.mark.parametrize(
    "model", [KernelPCA(), ClassicalMDS(metric="l1"), Isomap(), MDS(), Sammon()]
)
def test_a_refusal_advises_landmarks_that_fit(model, setting):
    with pytest.raises(lowdim.InputError, match="GB") as refusal:
        model.set_params(n_landmarks=setting).fit(_bulk)
    advised = int(re.search(r"n_landmarks=(\d+)", str(refusal.value))[1])
    assert model.set_params(n_landmarks=advised).fit(_bulk).n_landmarks_ == advised


@pytest.mark.usefixtures("tight_memory")
def test_a_refusal_of_weights_advises_no_landmarks():
    with pytest.raises(lowdim.InputError, match="Fit a sample"):
        MDS().fit(B, weights=np.ones((300, 300)))


@pytest.mark.usefixtures("tight_memory")
@pytest.mark.parametrize("method", ["hessian", "modified", "ltsa"])
def test_lle_refuses_patches_that_do_not_fit(method):
    with pytest.raises(lowdim.InputError, match=r"GB.*Lower n_neighbors"):
        LocallyLinearEmbedding(method=method, n_neighbors=30).fit(B)
    LocallyLinearEmbedding(method=method, n_neighbors=8).fit(B)


def test_lle_names_a_factor_that_outgrows_memory(monkeypatch):
    def splu(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr("lowdim.spectral.eigensolvers.splu", splu)
    with pytest.raises(lowdim.InputError, match="out of memory"):
        LocallyLinearEmbedding(method="hessian").fit(_bulk)


@pytest.mark.parametrize(
    ("model", "X", "extras"),
    [
        (KernelPCA(), B[:40], {}),
        (MDS(metric="precomputed"), cdist(B[:40], B[:40]), {"weights": np.ones((40, 40))}),
    ],
)
def test_a_graph_that_is_not_needed_is_still_checked(model, X, extras):
    with pytest.raises(lowdim.ParameterError, match="neighbors must come from"):
        model.fit(X, neighbors=5, **extras)
    with pytest.raises(lowdim.InputError, match="graph of 50 rows"):
        model.fit(X, neighbors=lowdim.neighbor_graph(B[:50]), **extras)
    Y = model.fit_transform(X, neighbors=lowdim.neighbor_graph(B[:40]), **extras)
    assert_array_equal(Y, model.fit_transform(X, **extras))
