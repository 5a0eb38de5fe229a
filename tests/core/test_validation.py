"""What is checked before any kernel sees it."""

from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse as sp

import lowdim
from lowdim.core.fields import Floats, Indices, SchemaError, checked


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [("indices", 1, 3), ("indices", 1, -1), ("indptr", 1, 3), ("indptr", -1, 0)],
)
def test_a_sparse_matrix_with_false_indices_is_refused(array, place, value):
    X = sp.csr_array(np.eye(3))
    getattr(X, array)[place] = value
    with pytest.raises(lowdim.InputError, match="not a valid sparse matrix"):
        lowdim.neighbor_graph(X, 1)


@pytest.mark.parametrize(("index", "is_valid"), [(-1, False), (0, True), (3, True), (4, False)])
def test_an_index_may_reach_its_last_place_and_no_farther(index, is_valid):
    schema = {"values": Floats(("places",)), "at": Indices((1,), "places")}
    with nullcontext() if is_valid else pytest.raises(SchemaError, match="from 0 to 3"):
        checked(schema, {"values": np.ones(4), "at": np.array([index])}, {})
