"""densMAP's forces, against finite differences of its objective in plain NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from lowdim.affinity.radii import WEAKEST_EDGE
from lowdim.layout.sell import from_slices
from lowdim.layout.umap.density import MOST_FORCE, DensityTerm
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.optimizer import UMAPOptimizer
from lowdim.layout.umap.schedule import UMAPSchedule

SIZE, A, SHIFT = 45, 1.5, 0.2


def problem(n_components):
    """Affinities with one isolated point and some weak edges, a map, and radii in the data."""
    rng = np.random.default_rng(n_components)
    W = np.triu(rng.uniform(0.2, 1, (SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.3), 1)
    W[0], W[1, 20:] = 0, WEAKEST_EDGE / 2
    radii = np.r_[np.nan, rng.normal(3, 2, SIZE - 1)]
    return (W + W.T).astype(np.float32), rng.normal(size=(SIZE, n_components)), radii


def correlation(W, Y, radii, b):
    squares = np.square(Y[:, None] - Y).sum(axis=2)[1:]
    similarities = (W[1:] >= WEAKEST_EDGE) / (1 + A * squares**b)
    r = np.log((similarities * squares).sum(axis=1) / similarities.sum(axis=1))
    R = (radii[1:] - radii[1:].mean()) / radii[1:].std()
    return np.mean(r * R) / np.sqrt(r.var() + SHIFT)


def forces_of(W, Y, radii, b, weight):
    """The term's forces, and its share of the cost."""
    forces = UMAPForces(A, b, density=DensityTerm(weight, 1, SHIFT, radii))
    optimizer = UMAPOptimizer(sp.csr_array(W), Y, forces, UMAPSchedule(1), 0)
    found = optimizer.density_forces(0, optimizer.table, optimizer.epoch(0).terms)
    return from_slices(found, SIZE)[optimizer.new_number], optimizer.density_cost


# The kernels' power is exact at 1, and otherwise within some percent.
@pytest.mark.parametrize(("b", "tolerance"), [(1, 1e-4), (0.9, 0.03), (0.6, 0.05)])
@pytest.mark.parametrize("n_components", [1, 2, 3, 7])
def test_the_forces_are_the_gradient(n_components, b, tolerance):
    W, Y, radii = problem(n_components)
    weight, expected = 1e-3, np.empty_like(Y)  # so small that no edge's force is clipped
    for at in np.ndindex(Y.shape):
        step = np.zeros_like(Y)
        step[at] = 1e-6
        rise = correlation(W, Y + step, radii, b) - correlation(W, Y - step, radii, b)
        expected[at] = weight * W.sum() * rise / 2e-6
    found, cost = forces_of(W, Y, radii, b, weight)
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)
    assert cost == pytest.approx(-weight * correlation(W, Y, radii, b), abs=weight * tolerance)


def test_an_edges_force_is_clipped_by_its_length():
    W, Y, radii = problem(2)
    found, _ = forces_of(W, Y, radii, 1, 1e6)
    assert 0.1 < (np.linalg.norm(found, axis=1)[1:] / W.sum(axis=1)[1:]).max() / MOST_FORCE <= 1
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    assert_allclose(forces_of(W, Y @ turn, radii, 1, 1e6)[0], found @ turn, atol=1e-2)


@pytest.mark.parametrize(
    ("weight", "share", "first"), [(2, 0.25, 6), (2, 1, 0), (2, 0, 8), (0, 1, 8)]
)
def test_the_term_acts_in_the_last_epochs(weight, share, first):
    term = DensityTerm(weight, share, SHIFT, np.empty(0))
    assert [epoch for epoch in range(8) if term.acts_in(epoch, 8)] == list(range(first, 8))


def test_round_off_in_even_radii_is_not_magnified():
    radii = 3 + 1e-7 * np.random.default_rng(0).normal(size=SIZE)
    assert np.abs(DensityTerm(2, 1, SHIFT, radii).standardized()).max() < 1e-2
