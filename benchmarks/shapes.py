"""Data whose true shape is known, and two scores for what recall and trustworthiness cannot see."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.decomposition import PCA

GENES = 1200


def fill(Y):
    """The share of a 64 × 64 grid, over the map's bounding square, that holds a point."""
    squares = ((Y - Y.min(axis=0)) / np.ptp(Y, axis=0).max() * 63.999).astype(int)
    return len(np.unique(squares, axis=0)) / 64**2


def tear(Y):
    """The widest gap with 5 % of the rows on each side, over the map's RMS radius.

    Give it the rows of one continuous structure, where any gap is false.
    """
    merges = linkage(Y, "single")
    sizes = np.r_[np.ones(len(Y)), merges[:, 3]]
    smaller = sizes[merges[:, :2].astype(int)].min(axis=1)
    return merges[smaller >= 0.05 * len(Y), 2].max(initial=0) / np.sqrt(Y.var(axis=0).sum())


def _program(rng, genes, strength):
    return rng.permutation(np.r_[rng.normal(0.3, 1, genes) * strength, np.zeros(GENES - genes)])


def _branches(rng, n):
    parents, steps = [-1, 0, 0, 1, 1, 2, 2, 2], [_program(rng, 120, 1.3) for _ in range(8)]
    ends = [np.zeros(GENES)]
    for parent, step in zip(parents, steps, strict=True):
        ends.append(ends[parent + 1] + step)
    branch = rng.choice(8, n, p=np.array([6, 4, 4, 4, 2, 4, 2, 1]) / 27)
    starts = np.array(ends)[np.array(parents)[branch] + 1]
    return starts + rng.beta(0.8, 0.8, (n, 1)) * np.array(steps)[branch]


def _sequenced(rng, expression, doublets=0):
    rates = np.exp(rng.normal(0, 1.2, GENES) + expression)
    rates *= rng.lognormal(8, 0.35, (len(rates), 1)) / rates.sum(axis=1, keepdims=True)
    counts = rng.poisson(rates * rng.gamma(8, 1 / 8, rates.shape))
    counts = np.r_[counts, counts[rng.integers(len(counts), size=(2, doublets))].sum(axis=0)]
    X = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 3000)
    X = ((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)).clip(-10, 10)
    return PCA(30, random_state=0).fit_transform(X)


# Each case returns its rows, and which of them form one continuous structure, or None.


def tree(seed):
    """Cells along eight branches."""
    rng = np.random.default_rng(seed)
    return _sequenced(rng, _branches(rng, 4000)), slice(None)


def atlas(seed):
    """A branching lineage beside cell types from large to rare, with 1 % doublets."""
    rng = np.random.default_rng(seed)
    groups = [_branches(rng, 1600) + _program(rng, 100, 1.2)]
    for n in 2400, 1300, 1200, 700, 400, 150, 100, 16, 16, 10:
        axes = np.array([_program(rng, 50, 0.5) for _ in range(4)])
        groups.append(
            _program(rng, 150, 1.3) + rng.uniform(0.1, 1.2) * rng.normal(size=(n, 4)) @ axes
        )
    return _sequenced(rng, np.vstack(groups), doublets=80), slice(1600)


def strays(seed):
    """One blob, and a group smaller than a neighbourhood some way off."""
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(size=(2000, 30)), rng.normal(size=(10, 30)) + 3], None


def line(seed):
    """Evenly spaced points on a straight line."""
    return np.c_[np.arange(5000.0 + seed), np.zeros((5000 + seed, 2))], slice(None)


SHAPES = tree, atlas, strays, line
