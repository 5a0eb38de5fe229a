"""densMAP on the card: each kernel against its twin, and a whole fit."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from lowdim import UMAP
from lowdim.affinity.radii import WEAKEST_EDGE
from lowdim.backends.cpu import CPUBackend
from lowdim.layout.sell import from_slices
from lowdim.layout.umap.density import DensityTerm
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule
from lowdim.quality import density_correlation, neighbor_recall

SIZE = 300


@pytest.mark.parametrize("weight", [0.1, 100], ids=["free", "clipped"])
@pytest.mark.parametrize("n_components", [1, 2, 3, 7])
def test_the_radii_the_forces_and_the_steps(card, n_components, weight):
    rng = np.random.default_rng(0)
    W = np.triu(rng.random((SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.05), 1)
    W[0], W[1, 200:] = 0, WEAKEST_EDGE / 2
    graph, Y = sp.csr_array(W + W.T, dtype=np.float32), 5 * rng.normal(size=(SIZE, n_components))
    term = DensityTerm(weight, 1, 0.1, np.r_[np.nan, rng.normal(size=SIZE - 1)])
    forces = UMAPForces(0.4, 0.9, negative_sample_rate=0, spread=2, density=term)
    ours, theirs = (
        backend.optimizer(graph, Y, forces, UMAPSchedule(3, 0.002), 0)
        for backend in (card, CPUBackend())
    )
    terms = ours.epoch(0).terms
    sums = ours.density.measure(ours.heads, terms), theirs.density.measure(theirs.table, terms)
    assert_allclose(*sums, rtol=1e-4)
    found = card.device.download(ours.density_forces(0, ours.heads, terms))
    expected = from_slices(theirs.density_forces(0, theirs.table, terms), SIZE)[theirs.new_number]
    assert np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected)

    for iteration in range(3):
        ours.step(iteration), theirs.step(iteration)
    found, expected = ours.coordinates() - Y, theirs.coordinates() - Y
    assert np.linalg.norm(found - expected) < 2e-3 * np.linalg.norm(expected)
    assert ours.cost() == pytest.approx(theirs.cost(), rel=1e-3)


def test_a_fit_is_as_good_as_the_cpus():
    X = load_digits().data[:900]
    ours, theirs = (UMAP(densmap=True, device=device).fit(X) for device in ("cuda", "cpu"))
    assert_allclose(ours.rad_orig_, theirs.rad_orig_, atol=0.1)  # ties may give other neighbours
    for score in density_correlation, neighbor_recall:
        assert score(X, ours.embedding_) > score(X, theirs.embedding_) - 0.03
    assert_array_equal(ours.transform(X[:5]), ours.embedding_[:5])
    assert np.isfinite(ours.transform(X[:5] + 0.5)).all()
