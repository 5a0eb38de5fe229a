"""Transposing and symmetrising a graph, against SciPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lowdim.graph.edges import only, symmetrized
from lowdim.graph.transposition import transposed
from lowdim.runtime.parallel import execution_context


@st.composite
def graphs(draw):
    """Graphs with unsorted rows, empty ones, a hub, and edges that are listed both ways."""
    rng, size = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(1, 700))
    is_edge = rng.random((size, size)) < draw(st.sampled_from([0.002, 0.03, 0.6]))
    is_edge[:, rng.integers(size)] = True
    is_edge[rng.random(size) < 0.1] = False
    graph = sp.csr_array(is_edge * (rng.random((size, size), np.float32) + 0.1))
    order = np.lexsort((rng.random(graph.nnz), graph.tocoo().row))
    return sp.csr_array((graph.data[order], graph.indices[order], graph.indptr), graph.shape)


@given(graphs(), st.sampled_from([0, 3, 8]))
def test_the_parallel_transpose_is_scipys(graph, bucket_bits):
    with pytest.MonkeyPatch.context() as patch, execution_context(3):
        patch.setattr("lowdim.graph.transposition._PARALLEL_FROM", 0)
        patch.setattr("lowdim.graph.transposition._BUCKET_BITS", bucket_bits)
        found = transposed(graph)
    true = graph.tocsc()
    for ours, theirs in zip(found, (true.indptr, true.indices, true.data), strict=True):
        assert_array_equal(ours, theirs)


@given(graphs())
def test_symmetrizing_follows_its_formula(graph):
    W, found = graph.toarray(), symmetrized(graph, 0.7, -0.2)
    assert_allclose(found.toarray(), 0.7 * (W + W.T) - 0.2 * W * W.T, rtol=1e-6)
    assert found.nnz == np.count_nonzero(W + W.T)


@given(graphs())
def test_a_mask_keeps_just_its_edges(graph):
    W, found = graph.toarray(), only(graph, graph.data > 0.8)
    assert_array_equal(found.toarray(), W * (W > 0.8))
    assert found.data.all()
