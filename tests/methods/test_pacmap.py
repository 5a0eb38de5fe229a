"""PaCMAP and LocalMAP as estimators. The shared tests hold them to the promises."""

import numpy as np
import pytest
from common import B, accuracy, y
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

import lowdim
from benchmarks import shapes
from benchmarks.scores import SLACK, score_maps

DIGITS, LABELS = load_digits(return_X_y=True)


@pytest.mark.parametrize(
    ("local", "scores"),
    # What pacmap 0.9.1 scores, as a mean of the same seeds, in the order of SLACK
    [
        (False, (0.4868, 0.9817, 0.4991, 0.9874, 0.6363)),
        (True, (0.5459, 0.9880, 0.4968, 0.9881, 0.5893)),
    ],
)
def test_the_digits_score_as_in_the_authors_package(local, scores):
    maps = [lowdim.PaCMAP(local=local, random_state=s).fit_transform(DIGITS) for s in range(3)]
    ours = score_maps(DIGITS, LABELS, maps)
    for (name, slack), theirs in zip(SLACK.items(), scores, strict=True):
        assert np.mean([found[name] for found in ours]) >= theirs - slack, name


@pytest.mark.parametrize("seed", [2, 9])
def test_the_last_phase_tears_no_thin_branch_off(seed):
    assert shapes.tear(lowdim.PaCMAP().fit_transform(shapes.tree(seed)[0])) < 0.3


def test_localmap_gives_the_same_bits_on_any_threads():
    X = np.random.default_rng(0).normal(size=(5000, 5))
    one, three = (lowdim.PaCMAP(local=True, max_iter=40, n_jobs=n).fit(X) for n in (1, 3))
    assert_array_equal(one.embedding_, three.embedding_)


def test_few_rows_lower_all_partners_in_proportion():
    with pytest.warns(lowdim.LowdimWarning, match="n_neighbors=10 was lowered to 5: X has 20"):
        model = lowdim.PaCMAP().fit(B[:60:3])
    assert model.n_neighbors_ == 5
    assert model.embedding_.std(axis=0).max() > 0.5


def test_a_given_graph_needs_only_the_near_partners():
    narrow, wide = (lowdim.neighbor_graph(B, k) for k in (10, 90))
    model = lowdim.PaCMAP()
    assert_array_equal(model.fit_transform(B, neighbors=wide), model.fit_transform(B))
    assert accuracy(model.fit_transform(B, neighbors=narrow), y) > 0.9
    with pytest.raises(lowdim.ParameterError, match="n_neighbors=11, but the graph holds 10"):
        lowdim.PaCMAP(n_neighbors=11).fit(B, neighbors=narrow)


def test_too_many_partners_are_refused_before_any_work():
    X = np.arange(1e6)[:, None]
    with pytest.raises(lowdim.InputError, match=r"random partners each.*far_ratio"):
        lowdim.PaCMAP(n_neighbors=4000, far_ratio=100).fit(X)
