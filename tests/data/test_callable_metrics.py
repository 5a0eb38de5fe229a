"""What a callable must be to serve as a metric."""

import numpy as np
import pytest
from common import having
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

import lowdim

SHARES = np.random.default_rng(0).dirichlet(np.ones(6), 40)


def divergence(p, q):
    return rel_entr(p, q).sum()


@pytest.mark.parametrize("method", having("metric"))
def test_an_asymmetric_callable_is_refused_as_its_matrix_is(method):
    for X, metric in (SHARES, divergence), (cdist(SHARES, SHARES, divergence), "precomputed"):
        with pytest.raises(lowdim.InputError, match=r"row \d+.*must be symmetric"):
            method(metric=metric).fit(X)


def test_round_off_is_no_asymmetry():
    def rounded(p, q):
        return divergence(p, q) + float(np.float32(divergence(q, p)))

    graph = lowdim.neighbor_graph(SHARES, 1, metric=rounded)
    assert (graph.indices[:, 0] == cdist(SHARES, SHARES, rounded).argsort()[:, 1]).all()
