"""PaCMAP's pairs and forces, against their definitions in plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import chisquare, rankdata

from lowdim.affinity.scaled import ScaledAffinity
from lowdim.backends.cpu import CPUBackend
from lowdim.backends.cuda.device import ON_HOST
from lowdim.layout.fixed import FixedMap
from lowdim.layout.pacmap.forces import PaCMAPForces
from lowdim.layout.pacmap.pairs import draw_far_partners, mid_near_partners, pair_graph
from lowdim.layout.pacmap.schedule import ADAM_WEIGHTS, PaCMAPSchedule
from lowdim.neighbors.search import SearchOptions
from lowdim.runtime.backend import backend_for

devices = pytest.mark.parametrize("device", ["cpu", "cuda"])


@pytest.fixture(autouse=True)
def on_host(monkeypatch):
    monkeypatch.setenv(ON_HOST, "1")


def search(X, metric="euclidean"):
    return CPUBackend().nearest_neighbors(X, metric, None, SearchOptions())


def others(size, count, rng):
    return (np.arange(size)[:, None] + rng.integers(1, size, (size, count))) % size


def loss(Y, near, mid_near, far, weights, radius=None):
    """The paper's loss over directed lists. LocalMAP's near term is the integral of its force."""
    a, b, c = (1 + np.square(Y[:, None] - Y[pairs]).sum(axis=2) for pairs in (near, mid_near, far))
    pull = a / (10 + a)
    if radius:
        pull = radius / 2 * (np.sqrt(a) / (10 + a) + np.arctan(np.sqrt(a / 10)) / np.sqrt(10))
    return np.dot(weights, [pull.sum(), (b / (10_000 + b)).sum(), (1 / (1 + c)).sum()])


def first_moments(optimizer, device):
    if device == "cuda":
        return optimizer.device.download(optimizer.moments[0])
    slices = optimizer.adam.mean
    return slices.transpose(0, 2, 1).reshape(-1, slices.shape[1])[optimizer.new_number]


@devices
@pytest.mark.parametrize("n_components", [2, 3])
@pytest.mark.parametrize(
    ("iteration", "weights", "radius", "is_local"),
    [
        (0, (2, 1000, 1), None, False),
        (50, (2, 501.5, 1), None, False),
        (100, (3, 3, 1), 7, False),
        (200, (1, 0, 1), 7, False),
        (201, (1, 0, 1), None, False),
        (201, (1, 0, 1), 7, True),
    ],
)
def test_the_forces_are_the_gradient_of_the_loss(
    device, n_components, iteration, weights, radius, is_local
):
    rng = np.random.default_rng(0)
    Y, near, mid_near = (
        3 * rng.normal(size=(45, n_components)),
        *(others(45, k, rng) for k in (1, 3)),
    )
    near = np.c_[near, (near + np.where((near + 1) % 45 == np.c_[:45], 2, 1)) % 45]
    forces, schedule = PaCMAPForces(radius, mid_near, 6), PaCMAPSchedule(450, 1e-9)
    optimizer = backend_for(device=device).optimizer(pair_graph(near), Y, forces, schedule, 0)
    optimizer.step(iteration)

    rest = near, mid_near, optimizer.far, weights, radius if is_local else None
    nudges = 1e-5 * np.eye(Y.size).reshape(-1, *Y.shape)
    gradient = [(loss(Y + nudge, *rest) - loss(Y - nudge, *rest)) / 2e-5 for nudge in nudges]
    force = first_moments(optimizer, device) / ADAM_WEIGHTS[0]
    assert_allclose(-force.ravel(), gradient, atol=1e-5 * np.abs(gradient).max())
    assert optimizer.cost() == pytest.approx(loss(Y, *rest[:-1]) / 45, rel=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_near_partners_are_nearest_for_the_density_at_both_ends(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)) * rng.lognormal(size=(300, 1))
    D = cdist(X, X, metric.replace("manhattan", "cityblock")) + np.diag(np.full(300, np.inf))
    D = np.sqrt(2 * D) if metric == "cosine" else D
    ranked = np.sort(D)
    scales = ranked[:, 3:6].mean(axis=1)
    scaled = np.where(ranked[:, [29]] >= D, D**2 / np.outer(scales, scales), np.inf)
    affinity, nearest = ScaledAffinity(10, 3.5), search(X, metric)
    found = affinity.chosen(affinity.knn_graph(nearest), nearest.points)
    assert_array_equal(np.sort(found.indices), np.sort(np.argsort(scaled)[:, :10]))


def test_a_mid_near_partner_is_the_second_nearest_of_six():
    X = np.sort(np.random.default_rng(0).normal(size=(1500, 3)), axis=0)  # order must not matter
    partners = mid_near_partners(search(X).points, 5, 0)
    ranks = np.take_along_axis(rankdata(cdist(X, X), axis=1), partners, axis=1)
    assert ranks.min() > 1
    assert np.diff(np.sort(partners)).all()
    # The second least of six uniform numbers follows Beta(2, 5).
    assert_allclose(
        [ranks.mean(), ranks.std()], [1500 * 2 / 7, 1500 * (10 / 392) ** 0.5], rtol=0.04
    )


@pytest.mark.parametrize("radius", [np.inf, 0.5])
def test_far_partners_are_distinct_strangers_within_the_radius(radius):
    rng = np.random.default_rng(0)
    Y, near = rng.random((400, 2)), pair_graph(others(400, 10, rng))
    Y[0] = 99
    partners = np.full((400, 20), -1, np.int32)
    draw_far_partners(near, Y, radius, 5, partners)
    if radius == np.inf:
        # Points that follow each other on the ring are drawn together, so test one slot.
        assert chisquare(np.bincount(partners[:, 0] // 20)).pvalue > 1e-3
        assert len(np.unique(partners)) == 400
    else:
        assert (partners[0] == -1).all()  # nothing is near enough, so it keeps what it had
    rows, partners = np.c_[1:400], partners[1:]
    assert partners.min() >= 0
    assert (partners != rows).all()
    assert np.diff(np.sort(partners)).all()
    assert not near.toarray()[rows, partners].any()
    assert cdist(Y, Y)[rows, partners].max() <= radius + 1e-6


@devices
def test_a_new_row_rests_where_its_near_pairs_cost_least(device):
    rng, backend = np.random.default_rng(0), backend_for(device=device)
    fixed = rng.normal(size=(200, 2)) + 40 * (np.c_[:200] >= 100)
    # The four nearest neighbours are in one cluster, and six in another.
    indices = np.c_[rng.integers(100, size=(30, 4)), rng.integers(100, 200, size=(30, 6))]
    weights = backend.resident(np.ones((30, 10), np.float32))
    placed = backend.place(FixedMap(fixed), indices, weights, PaCMAPForces(), None)
    for place, around in zip(placed, fixed[indices], strict=True):
        best = minimize(
            lambda y, around: -np.sum(10 / (11 + np.square(y - around).sum(axis=1))),
            [40, 40],
            around,
        )
        assert_allclose(place, best.x, atol=0.05)


def test_the_card_follows_the_cpu_through_a_new_draw_of_far_pairs():
    rng = np.random.default_rng(0)
    Y, near = 3 * rng.normal(size=(200, 2)), pair_graph(others(200, 1, rng))
    forces, schedule = PaCMAPForces(2, None, 4), PaCMAPSchedule(14, 0.01, has_shape=True)
    moves = []
    for device in "cpu", "cuda":
        optimizer = backend_for(device=device).optimizer(near, Y, forces, schedule, 0)
        first = optimizer.far.copy()
        for iteration in range(14):
            optimizer.step(iteration)
        assert (optimizer.far != first).mean() > 0.8
        moves.append(optimizer.coordinates() - Y)
    assert np.linalg.norm(moves[0] - moves[1]) < 2e-3 * np.linalg.norm(moves[0])
