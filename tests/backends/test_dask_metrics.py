"""Metrics with their own coordinates, searched in shards."""

import dask.array as da
import numpy as np
import pytest
from metric_cases import CASES, case_rows, recall_of, true_distances

import lowdim

LABELS = "haversine", "given precision", "hellinger", "jensenshannon", "rogerstanimoto", "dice"


@pytest.mark.parametrize("method", ["exact", "approximate"])
@pytest.mark.parametrize("case", [c for c in CASES if c.label in LABELS], ids=lambda c: c.label)
def test_shards_find_the_true_neighbours(case, method):
    X = case_rows(case, 700, 20)
    graph = lowdim.neighbor_graph(da.from_array(X, 250), 6, method=method, **case.options(X))
    among = true_distances(case, X, X) + np.diag(np.full(len(X), np.inf))
    assert recall_of(graph.indices, graph.distances, among) >= (1 if method == "exact" else 0.94)


def test_a_row_outside_the_domain_is_named_across_blocks():
    X = np.ones((600, 3))
    X[450, 2] = -1
    with pytest.raises(lowdim.InputError, match="-1 at row 450, column 2"):
        lowdim.UMAP(metric="hellinger").fit(da.from_array(X, 200))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_estimating_is_refused(metric):
    with pytest.raises(lowdim.ParameterError, match="Give them as metric_params"):
        lowdim.UMAP(metric=metric).fit(da.ones((600, 3)))
