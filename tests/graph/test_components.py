"""Connected components, against SciPy."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

from lowdim.graph.components import connected_components


@given(st.integers(0, 999), st.integers(1, 300), st.floats(0, 4))
def test_parts_equal_scipys(seed, size, degree):
    graph = sp.random_array((size, size), density=min(degree / size, 1), rng=seed, format="csr")
    labels, expected = connected_components(graph + graph.T), csgraph.connected_components(graph)[1]
    np.testing.assert_array_equal(labels == labels[:, None], expected == expected[:, None])
    assert (np.diff(np.bincount(labels)) <= 0).all()
