"""Data and measures that the tests share."""

import warnings
from contextlib import contextmanager

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import spearmanr

import lowdim
from lowdim.methods.registry import METHODS

# Whatever is registered is held to the promises, with no list to keep up.
ESTIMATORS = [method.load() for method in METHODS.values()]

_r = np.random.default_rng(0)
y = np.arange(300) % 3
B = _r.normal(size=(300, 20)) + 4 * np.eye(20)[y]  # three blobs
U = _r.random((300, 2))
S = np.c_[np.cos(3 * U[:, 0]), np.sin(3 * U[:, 0]), 2 * U[:, 1]]  # a curved sheet
NEW = _r.normal(size=(45, 20)) + 4 * np.eye(20)[y[:45]]
for _array in B, U, S, NEW:
    _array.flags.writeable = False


def having(parameter):
    return [estimator for estimator in ESTIMATORS if parameter in estimator().get_params()]


def accuracy(Y, labels, queries=None, answers=None):
    """How often the five nearest points of a map vote for the right label."""
    own = queries is None
    nearest = KDTree(Y).query(Y if own else queries, 5 + own)[1][:, own:]
    votes = [np.bincount(line).argmax() for line in labels[nearest]]
    return np.mean(votes == (labels if own else answers))


def r_squared(Y, truth):
    """The share of the true coordinates' variance that an affine map of Y explains."""
    Y, truth = Y - Y.mean(axis=0), truth - truth.mean(axis=0)
    residual = truth - Y @ np.linalg.lstsq(Y, truth)[0]
    return 1 - (residual**2).sum() / (truth**2).sum()


def unrolling(Y, position):
    """The rank correlation of the true position with the map's best linear guess at it."""
    Y = Y - Y.mean(axis=0)
    return spearmanr(Y @ np.linalg.lstsq(Y, position - position.mean())[0], position).statistic


def assert_same_up_to_sign(Y, expected, tolerance=1e-6):
    signs = np.sign((Y * expected).sum(axis=0))
    np.testing.assert_allclose(Y * signs, expected, atol=tolerance * np.abs(expected).max())


@contextmanager
def recorded():
    """Collect the messages of lowdim's warnings."""
    messages = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", lowdim.LowdimWarning)
        yield messages
    messages += [str(w.message) for w in caught if w.category is lowdim.LowdimWarning]
