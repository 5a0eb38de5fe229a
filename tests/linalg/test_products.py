"""The integer micro-kernel is exact, and the search that rests on it is too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from lowdim.data.spaces.base import Batch
from lowdim.linalg.products import multiply_codes
from lowdim.neighbors.ann.ivf import IVFIndex


@pytest.mark.parametrize("adds_neighbors", [True, False], ids=["x86", "ARM"])
def test_each_processors_products_are_numpys(monkeypatch, adds_neighbors):
    monkeypatch.setattr("lowdim.runtime.simd.integers._ADDS_NEIGHBORS", adds_neighbors)
    rng, out = np.random.default_rng(0), np.empty((6, 16), np.float32)
    tile, points = (rng.integers(-7000, 7000, (n, 22), np.int16) for n in (6, 16))
    panels = np.ascontiguousarray(points.reshape(1, 16, 11, 2).transpose(0, 2, 1, 3))
    njit(multiply_codes.py_func)(tile, panels, 0, out)
    assert_array_equal(out, (tile.astype(int) @ points.T).astype(np.float32))


@given(st.integers(0, 2**32), st.integers(1, 70), st.floats(0, 6), st.booleans())
def test_rounding_to_codes_loses_no_neighbour(seed, width, log_tightness, is_single):
    """In tight groups far from their centroid, the codes of all members are nearly the same."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, width)).repeat(20, axis=0)
    X = (X + rng.normal(size=X.shape) / 10**log_tightness).astype("f4" if is_single else "f8")
    found = IVFIndex.fit(X, rng).exact(Batch.from_rows(X), 5)
    true = cdist(X, X)
    assert_allclose(np.take_along_axis(true, found, 1), np.sort(true)[:, :6], rtol=1e-5)
