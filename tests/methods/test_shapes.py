"""The default maps of UMAP, t-SNE and PaCMAP, on data whose shape is known."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits

import lowdim
from benchmarks import shapes
from benchmarks.shapes import fill, tear
from lowdim.datasets import swiss_roll

DIGITS = load_digits().data
both = pytest.mark.parametrize("method", [lowdim.UMAP, lowdim.TSNE, lowdim.PaCMAP])


@both
@pytest.mark.parametrize("seed", [0, 4])
def test_a_lineage_stays_whole_beside_cell_types(method, seed):
    X, lineage = shapes.atlas(seed)
    Y = method().fit_transform(X)
    assert tear(Y[lineage]) <= 0.15
    assert fill(Y) >= 0.03


@both
def test_branches_stay_joined(method):
    assert np.median([tear(method().fit_transform(shapes.tree(s)[0])) for s in range(3)]) <= 0.06


@both
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("offset", [3, 1e4])
def test_strays_do_not_empty_the_map(method, metric, offset):
    rng = np.random.default_rng(1)
    X = np.r_[rng.normal(size=(2000, 30)), rng.normal(size=(10, 30)) + offset]
    assert fill(method(metric=metric).fit_transform(X)) >= 0.05


@both
def test_strays_do_not_squeeze_real_images(method):
    strays = np.random.default_rng(0).normal(size=(12, 64)) + np.repeat([[90], [-900]], 6, axis=0)
    with_strays, without = (
        np.mean([fill(method(random_state=seed).fit_transform(X)) for seed in range(4)])
        for X in (np.r_[DIGITS, strays], DIGITS)
    )
    assert with_strays >= without / 2


@both
@pytest.mark.parametrize("size", [700, 5000])
@pytest.mark.parametrize("turns", [0, 3])
def test_a_curve_is_drawn_whole_and_in_order(method, size, turns):
    t = np.linspace(0, 1, size)
    Y = method().fit_transform(np.c_[np.cos(6 * turns * t), np.sin(6 * turns * t), 5 * t])
    assert tear(Y) <= 0.02
    assert spearmanr(pdist(Y[::20]), pdist(t[::20, None])).statistic > 0.95


@both
def test_a_ring_stays_closed(method):
    rng = np.random.default_rng(2)
    angles = np.sort(rng.uniform(0, 2 * np.pi, 2500))
    X = np.c_[np.cos(angles), np.sin(angles), np.zeros((2500, 8))]
    Y = method().fit_transform(X + 0.03 * rng.normal(size=X.shape))
    # One cut would leave the ring in one piece, so follow it round.
    arcs = Y.reshape(100, 25, 2).mean(axis=1)
    steps = np.linalg.norm(arcs - np.roll(arcs, 1, axis=0), axis=1)
    assert steps.max() < 2.5 * np.median(steps)


@both
def test_a_roll_is_unrolled(method):
    X, truth = swiss_roll(2000)
    Y = method().fit_transform(X)
    assert spearmanr(pdist(Y[:300]), pdist(truth[:300])).statistic > 0.9


@both
def test_hundreds_of_components_are_drawn_apart(method):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(300), 16)
    Y = method().fit_transform(
        30 * rng.normal(size=(300, 10))[labels] + rng.normal(size=(4800, 10))
    )
    assert (labels[KDTree(Y).query(Y, 6)[1]] == labels[:, None]).mean() >= 0.95


@both
@pytest.mark.parametrize("axis", [0, 3])
def test_an_island_is_drawn_outside_the_bulk(method, axis):
    X = np.random.default_rng(axis).normal(size=(3040, 10))
    X[3000:, axis] += 100
    Y = method().fit_transform(X)
    radii = np.linalg.norm(Y - Y[:3000].mean(axis=0), axis=1)
    assert radii[3000:].min() > np.quantile(radii[:3000], 0.9)
    assert fill(Y) >= 0.03
