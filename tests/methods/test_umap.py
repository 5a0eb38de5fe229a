"""UMAP, against its definition and against data with a known shape."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import B, S, U, accuracy, r_squared, unrolling, y
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll
from sklearn.manifold import trustworthiness
from sklearn.metrics import silhouette_score

from lowdim import UMAP
from lowdim.layout.umap.forces import UMAPForces, fit_curve
from lowdim.layout.umap.optimizer import UMAPOptimizer
from lowdim.layout.umap.schedule import UMAPSchedule

DIGITS, LABELS = load_digits(return_X_y=True)


@pytest.mark.parametrize(("connectivity", "ratio"), [(1, 1), (2.5, 0.3), (0, 0)])
def test_the_graph_follows_the_paper(connectivity, ratio):
    D, k = cdist(B, B), 10
    W = np.zeros_like(D)
    for i, near in enumerate(np.argsort(D, axis=1)[:, 1 : k + 1]):
        gaps = np.maximum(D[i, near] - np.interp(connectivity, range(k + 1), [0, *D[i, near]]), 0)
        sigma = brentq(lambda s, gaps=gaps: np.exp(-gaps / s).sum() - np.log2(k + 1), 1e-4, 1e3)
        W[i, near] = np.exp(-gaps / sigma)
    expected = ratio * (W + W.T - W * W.T) + (1 - ratio) * W * W.T
    model = UMAP(n_neighbors=k, local_connectivity=connectivity, set_op_mix_ratio=ratio).fit(B)
    assert_allclose(model.graph_.toarray(), expected, atol=1e-3)


def test_the_graph_covers_copies():
    graph = UMAP().fit(np.r_[B, B[:2]]).graph_.toarray()
    assert_array_equal(graph, graph.T)
    assert_array_equal(graph[:300, :300], UMAP().fit(B).graph_.toarray())
    assert_array_equal(graph[300, :300], graph[0, :300])


def test_the_curve_has_its_published_constants():
    assert fit_curve(0.1, 1.0) == pytest.approx((1.577, 0.895), abs=1e-3)
    assert fit_curve(0.001, 1.0) == pytest.approx((1.929, 0.7915), abs=1e-3)


@pytest.mark.parametrize("n_components", [1, 2, 3, 7])
def test_the_mean_force_is_the_cross_entropys_gradient(n_components):
    """With b = 1 the kernel's power is exact, and Adam's first moment is half the force."""
    rng = np.random.default_rng(0)
    Y = rng.permuted(np.tile(np.arange(20.0), (n_components, 1)), axis=1).T / n_components**0.5
    W = np.triu(rng.random((20, 20)) * (rng.random((20, 20)) < 0.3), 1)
    W += W.T

    def cost(i, position):
        odds = 1.3 * np.square(position - np.delete(Y, i, 0)).sum(axis=1)
        pushes = 2 * 0.5 * 200 * W[i].sum() / 20 * np.log1p(1 / odds).sum() / 100
        return 2 * np.delete(W[i], i) @ np.log1p(odds) + pushes

    steps = 1e-5 * np.eye(n_components)
    expected = [[(cost(i, Y[i] - h) - cost(i, Y[i] + h)) / 2e-5 for h in steps] for i in range(20)]
    forces = []
    for seed in range(20):
        layout = UMAPOptimizer(
            sp.csr_array(W), Y, UMAPForces(1.3, 1.0, 0.005, 200), UMAPSchedule(1), seed
        )
        layout.step(0)
        forces.append(
            np.concatenate(2 * layout.movers.adam.mean.transpose(0, 2, 1))[layout.new_number]
        )
    assert np.linalg.norm(np.mean(forces, axis=0) - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize("init", ["auto", "pca", "spectral", "random"])
def test_digits(init):
    Y = UMAP(init=init).fit_transform(DIGITS)
    assert trustworthiness(DIGITS, Y, n_neighbors=15) > 0.983
    assert accuracy(Y, LABELS) > 0.98


def test_the_topic_modelling_setting():
    Y = UMAP(n_components=5, min_dist=0, metric="cosine").fit_transform(DIGITS)
    assert silhouette_score(Y, LABELS) > 0.62


def test_new_digits_land_among_their_kind():
    model = UMAP().fit(DIGITS[::2])
    assert (
        accuracy(model.embedding_, LABELS[::2], model.transform(DIGITS[1::2]), LABELS[1::2]) > 0.96
    )


@pytest.mark.parametrize("size", [1000, 2000, 20_000])
def test_the_roll_is_unrolled(size):
    X, position = make_swiss_roll(size, noise=0.05, random_state=size)
    assert unrolling(UMAP().fit_transform(X), position) > 0.98


def test_a_helix_stays_in_one_piece():
    t = np.linspace(0, 1, 1500)
    Y = UMAP().fit_transform(np.c_[np.cos(20 * t), np.sin(20 * t), 5 * t])
    assert unrolling(Y, t) > 0.99
    assert np.linalg.norm(np.diff(Y, axis=0), axis=1).max() < 0.02 * np.ptp(Y)


@pytest.mark.parametrize("init", ["auto", "spectral"])
def test_many_parts_do_not_mix(init):
    X, labels = make_blobs(3000, 10, centers=70, center_box=(-50, 50), random_state=0)
    model = UMAP(init=init).fit(X)
    assert len(set(zip(model.component_labels_, labels, strict=True))) == 70
    assert accuracy(model.embedding_, labels) > 0.995


def test_the_spectral_start_is_the_graphs_eigenvectors():
    X = np.random.default_rng(0).random((900, 2)) * [3, 2]
    start = UMAP(init="spectral", n_epochs=0).fit_transform(X)
    assert r_squared(start, np.cos(np.pi * X / [3, 2])) > 0.9


def spacing(Y):
    return np.median(KDTree(Y).query(Y, 2)[0][:, 1])


def test_options_act_as_documented():
    plain = UMAP().fit_transform(B)
    assert spacing(UMAP(min_dist=0.8).fit_transform(B)) > 1.5 * spacing(plain)
    assert spacing(UMAP(repulsion_strength=0.1).fit_transform(B)) < 0.7 * spacing(plain)
    assert spacing(UMAP(negative_sample_rate=25).fit_transform(B)) > 1.2 * spacing(plain)
    assert spacing(UMAP(spread=100, min_dist=10).fit_transform(B)) == pytest.approx(
        100 * spacing(plain), rel=0.2
    )
    assert_allclose(UMAP(init=U, learning_rate=1e-9).fit_transform(S), U, atol=1e-4)
    assert_array_equal(
        UMAP(min_dist=1, **dict(zip("ab", fit_curve(0.1, 1.0), strict=True))).fit_transform(B),
        plain,
    )
    other = UMAP(random_state=1).fit_transform(B)
    assert not np.allclose(other, plain)
    assert accuracy(other, y) > 0.95
