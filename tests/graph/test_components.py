"""Connected components, against SciPy, and laying them apart."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist

from lowdim.graph.components import connected_components, pushed_apart


@given(st.integers(0, 999), st.integers(1, 300), st.floats(0, 4))
def test_parts_equal_scipys(seed, size, degree):
    graph = sp.random_array((size, size), density=min(degree / size, 1), rng=seed, format="csr")
    labels, expected = connected_components(graph + graph.T), csgraph.connected_components(graph)[1]
    np.testing.assert_array_equal(labels == labels[:, None], expected == expected[:, None])
    assert (np.diff(np.bincount(labels)) <= 0).all()


@given(st.integers(0, 999), st.integers(1, 1500), st.integers(1, 6), st.sampled_from([0, 1, 100]))
def test_no_balls_overlap_once_pushed_apart(seed, count, width, spread):
    rng = np.random.default_rng(seed)
    centers, radii = spread * rng.normal(size=(count, width)), rng.lognormal(size=count)
    first, second = np.triu_indices(count, 1)
    assert (pdist(pushed_apart(centers, radii, rng)) >= radii[first] + radii[second]).all()


def test_pushed_balls_keep_their_arrangement_and_stay_close():
    rng = np.random.default_rng(0)
    centers = rng.random((3000, 2))
    pushed = pushed_apart(centers, np.ones(3000), rng)
    assert np.corrcoef(pdist(pushed), pdist(centers))[0, 1] > 0.95
    assert 3000 * np.pi / np.ptp(pushed, axis=0).prod() > 0.2


def test_balls_that_are_apart_stay_and_a_small_one_gives_way():
    rng, centers = np.random.default_rng(0), np.array([[0, 0], [8, 8], [-8, 8.0]])
    np.testing.assert_allclose(pushed_apart(centers, np.r_[10, 1, 1], rng), centers, atol=0.05)
    pushed = pushed_apart(np.array([[0, 0], [5, 0.0]]), np.r_[10, 0.1], rng)
    np.testing.assert_allclose(pushed, [[0, 0], [10.1, 0]], atol=0.05)
