"""Supervised affinities, against the formula in the manual."""

import numpy as np
import pytest
from common import B, y
from numpy.testing import assert_allclose

import lowdim


@pytest.mark.parametrize("weight", [0.2, 0.5, 0.9])
def test_the_graph_follows_the_manual(weight):
    X, labels = B - 3 * np.eye(20)[y], np.where(np.arange(300) % 4 == 0, -1, y)
    W, r = lowdim.UMAP(n_epochs=0).fit(X).graph_.toarray(), min(weight / (1 - weight), 2)
    is_unknown = (labels < 0) | (labels < 0)[:, None]
    W *= np.exp(-np.where(is_unknown, min(r, 1), 5 * r * (labels != labels[:, None])))
    W /= W.max(axis=1, keepdims=True)
    found = lowdim.UMAP(n_epochs=0, target_weight=weight).fit(X, labels).graph_.toarray()
    assert_allclose(found, W + W.T - W * W.T, atol=1e-5)
