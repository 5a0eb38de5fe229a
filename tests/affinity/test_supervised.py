"""Supervised affinities, against the formula in the manual."""

import numpy as np
import pytest
from common import B, y
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

import lowdim


@pytest.mark.parametrize("weight", [0.2, 0.5, 0.9])
def test_the_graph_follows_the_manual(weight):
    X, labels = B - 3 * np.eye(20)[y], np.where(np.arange(300) % 4 == 0, -1, y)
    W, r = lowdim.UMAP(n_epochs=0).fit(X).graph_.toarray(), min(weight / (1 - weight), 2)
    is_unknown, plain = (labels < 0) | (labels < 0)[:, None], W.copy()
    W *= np.exp(-np.where(is_unknown, min(r, 1), 5 * r * (labels != labels[:, None])))
    W /= W.max(axis=1, keepdims=True)
    found = lowdim.UMAP(n_epochs=0, target_weight=weight).fit(X, labels).graph_.toarray()
    expected = np.where((labels < 0) & (labels < 0)[:, None], plain, W + W.T - W * W.T)
    assert_allclose(found, expected, atol=1e-5)


def test_some_labels_help_to_find_a_rare_class_among_the_other_rows():
    scores = np.zeros((4, 2))
    for seed in range(4):
        rng, labels = np.random.default_rng(seed), 1 * (np.arange(1500) % 25 == 0)
        X, hidden = rng.normal(size=(1500, 30)), rng.random(1500) < 0.3
        X[labels == 1, :4] += 2
        for column, given in enumerate([None, np.where(hidden, -1, labels)]):
            Y = lowdim.UMAP().fit_transform(X, given)
            voted = KNeighborsClassifier(5).fit(Y[~hidden], labels[~hidden]).predict(Y[hidden])
            scores[seed, column] = f1_score(labels[hidden], voted)
    without, helped = scores.mean(axis=0)
    assert helped >= max(0.68, without)
