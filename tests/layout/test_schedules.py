"""The optimisers take the steps that their schedules state."""

import numpy as np
import pytest
import scipy.sparse as sp
from common import B
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lowdim
from lowdim.layout.initialization import Initialization, drawn_in
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule


def steps_of(model, X):
    """Each iteration's coordinates."""
    seen = []
    model.set_params(callback=lambda step: seen.append(step.coordinates)).fit(X)
    return np.array(seen)


def test_umaps_steps_shrink_with_the_square_of_the_epochs_left():
    # So far apart that the pull stays the same, and Adam's step is then the rate itself.
    init = np.array([[0.0], [1e4]])
    model = lowdim.UMAP(n_components=1, init=init, n_epochs=8, negative_sample_rate=0)
    moves = np.diff(steps_of(model, [[0], [1]])[:, 0, 0], prepend=0)
    assert_allclose(moves, 2 * (1 - np.arange(8) / 8) ** 2, rtol=0.01)


@pytest.mark.parametrize(("size", "factor"), [(99_000, 1), (400_000, 4), (1_500_000, 10)])
def test_a_large_umap_takes_longer_steps_from_a_wider_map(size, factor):
    init = Initialization(np.ones((size, 2)), "pca")
    coordinates, schedule = UMAPSchedule().prepare(init, UMAPForces(1, 1))
    assert (schedule.learning_rate, schedule.n_epochs) == (factor, 200)
    assert coordinates[0, 0] == pytest.approx(5 * factor**0.5)


def test_tsne_steps_by_its_final_rate_once_exaggeration_ends():
    options = {
        "init": B[:, :2],
        "early_exaggeration": 1.25,
        "momentum_switch_iter": 0,
        "max_iter": 1,
    }
    model = lowdim.TSNE(**options).fit(B)
    assert model.final_learning_rate_ > model.learning_rate_
    asked = lowdim.TSNE(learning_rate=model.final_learning_rate_, **options)
    assert_array_equal(model.embedding_, asked.fit_transform(B))


def test_weak_edges_pull_too_when_they_take_turns(monkeypatch):
    X = np.random.default_rng(0).normal(size=(5100, 4))
    model = lowdim.TSNE(init=X[:, :2], max_iter=1, learning_rate=100)
    lazy = model.fit_transform(X) - X[:, :2]
    monkeypatch.setattr("lowdim.layout.tsne.optimizer.LAZY_ABOVE", len(X))
    plain = model.fit_transform(X) - X[:, :2]
    assert np.linalg.norm(lazy - plain) < 1e-3 * np.linalg.norm(plain)


def test_tsne_exaggeration_fades_as_the_rate_rises():
    schedule = lowdim.TSNE(momentum_switch_iter=190)._check(2).schedule
    factors = [schedule.exaggeration(at) for at in (0, 90, 140, 190, 700)]
    assert factors == pytest.approx([12, 12, 12**0.5, 1, 1])
    rates = [schedule.rate(48_000, at) for at in (0, 140, 190)]
    assert rates == pytest.approx([1000, 1000 * 12**0.5, 12_000])


@given(st.integers(0, 2**32 - 1), st.floats(1, 12), st.integers(1, 20))
def test_far_points_do_not_set_the_scale_of_an_initialization(seed, log_distance, n_far):
    Y = np.random.default_rng(seed).normal(size=(1000, 2))
    Y[:n_far] += 10**log_distance
    drawn = drawn_in(Y)
    assert drawn[n_far:].std() > 0.6 * drawn.std()
    assert np.linalg.norm(drawn[:n_far], axis=1).min() > 2 * drawn.std()


def test_tsne_builds_its_tree_for_new_rows_once(monkeypatch):
    model = lowdim.TSNE(max_iter=30).fit(B[5:])
    together = model.transform(B[:5])
    monkeypatch.setattr("lowdim.layout.tsne.barnes_hut._split", None)
    assert_array_equal(np.vstack([model.transform(row[None]) for row in B[:5]]), together)


def test_a_large_graph_may_have_no_edge_in_the_rows_that_are_sampled():
    W = sp.csr_array((np.ones(4), ([1, 2, 2, 3], [2, 1, 3, 2])), (5200, 5200))
    assert np.isfinite(lowdim.TSNE(max_iter=3).fit(affinities=W).embedding_[1:4]).all()
