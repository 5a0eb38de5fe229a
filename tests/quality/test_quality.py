"""The scores against scikit-learn, SciPy and brute force."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.spatial
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import pearsonr, rankdata, spearmanr
from sklearn import manifold
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

import lowdim
from lowdim import quality
from lowdim.quality.ranks import rank_neighbors
from lowdim.quality.rows import Rows
from lowdim.runtime.parallel import execution_context

NEIGHBORHOOD = [quality.trustworthiness, quality.continuity, quality.neighbor_recall]
PAIRWISE = [quality.distance_correlation, quality.stress, quality.residual_variance]


def blurred(n=200, width=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    return X, X[:, :2] + 0.2 * rng.normal(size=(n, 2))


def nearest(D, k):
    return np.argsort(D + np.diag(np.full(len(D), np.inf)), axis=1)[:, :k]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "cityblock", "canberra"])
def test_trustworthiness_equals_scikit_learns(metric, form):
    X, Y = blurred(width=20)
    X[X < -1] = 0
    expected = manifold.trustworthiness(X, Y, n_neighbors=12, metric=metric)
    score = quality.trustworthiness(form(X), Y, n_neighbors=12, metric=metric)
    assert score == pytest.approx(expected, abs=1e-12)
    assert score.standard_error == 0


@pytest.mark.parametrize("metric", ["jaccard", "hamming", "braycurtis", "chebyshev"])
def test_other_metrics_score_as_their_matrix_of_distances(metric):
    X, Y = blurred(width=30)
    X = X > 0.5 if metric == "jaccard" else X.round().clip(min=0)
    expected = quality.trustworthiness(cdist(X, X, metric), Y, metric="precomputed")
    for form in X, sp.csr_array(X):
        assert quality.trustworthiness(form, Y, metric=metric) == expected


def test_continuity_and_the_defaults_equal_scikit_learns():
    X, Y = blurred()
    assert quality.trustworthiness(X, Y) == pytest.approx(manifold.trustworthiness(X, Y))
    assert quality.continuity(X, Y) == pytest.approx(manifold.trustworthiness(Y, X))


@pytest.mark.parametrize("score", NEIGHBORHOOD + PAIRWISE)
def test_every_form_and_unit_of_the_data_gives_one_score(score):
    X, Y = blurred(80)
    expected = pytest.approx(score(X, Y), abs=1e-7)
    assert score(cdist(X, X), Y, metric="precomputed") == expected
    assert score(X, Y, metric=lambda a, b: np.linalg.norm(a - b)) == expected
    assert score(sp.csr_array(X), Y, n_jobs=1) == expected
    assert score(X + 1e6, Y * 1e-200) == expected
    assert score(X * 1e200, Y - 1e6) == expected


def test_recall_per_point_equals_brute_force():
    X, Y = blurred()
    pairs = zip(nearest(cdist(X, X), 15), nearest(cdist(Y, Y), 15), strict=True)
    expected = [len(set(a) & set(b)) / 15 for a, b in pairs]
    np.testing.assert_allclose(quality.neighbor_recall(X, Y, per_point=True), expected)


@pytest.mark.parametrize("score", NEIGHBORHOOD)
def test_a_misplaced_row_has_the_lowest_score(score):
    X = blurred(width=2)[0]
    Y, row = X.copy(), X[:, 0].argmin()
    Y[row] = 1.1 * X[X[:, 0].argmax()]
    values = score(X, Y, per_point=True)
    assert values.argmin() == row
    assert values.mean() == pytest.approx(score(X, Y))


@given(
    st.integers(0, 999), st.integers(3, 300), st.integers(1, 7), st.integers(1, 5), st.booleans()
)
def test_ranks_count_ties_and_copies_exactly(seed, n, width, levels, sparse):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(n, width)) + 10**6 * rng.integers(2, size=(n, 1))
    others = (np.arange(n)[:, None] + rng.integers(1, n, size=(n, 4))) % n
    D = cdist(X % 10**6, X % 10**6) if seed % 2 else cdist(X, X)
    X, k = (X % 10**6 if seed % 2 else X), min(5, n - 1)
    np.fill_diagonal(D, np.inf)
    with execution_context():
        found = rank_neighbors(
            Rows.from_data(sp.csr_array(X) if sparse else X), np.arange(n), k, others.astype("i4")
        )
    np.testing.assert_allclose(np.take_along_axis(D, found.nearest, 1), np.sort(D)[:, :k], 1e-9)
    own = np.take_along_axis(D, others, 1)[:, :, None]
    close = own[..., 0] < 1000  # the far cluster's distances agree to nine digits
    assert (found.nearer == (D[:, None] < own).sum(axis=2))[close].all()
    assert (found.tied == (D[:, None] == own).sum(axis=2))[close].all()


def test_float32_products_give_exact_ranks_far_from_the_origin():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(2200, 1000)) + 300 * rng.integers(2, size=(2200, 1))
    which, others = np.arange(20), rng.integers(20, 2200, size=(20, 6), dtype="i4")
    with execution_context():
        rows = Rows.from_data(X)
        found = rank_neighbors(rows, which, 5, others)
    assert rows.points.space.rows.dtype == np.float32
    D = cdist(X[which], X, "sqeuclidean")
    D[which, which] = np.inf
    ranks = np.take_along_axis(rankdata(D, "min", axis=1), others, 1)
    np.testing.assert_array_equal(found.nearer + 1, ranks)
    np.testing.assert_array_equal(np.take_along_axis(D, found.nearest, 1), np.sort(D)[:, :5])


@pytest.mark.parametrize("score", NEIGHBORHOOD)
def test_a_perfect_map_of_tied_data_scores_exactly_one(score):
    grid = np.mgrid[:12, :12].reshape(2, -1).T
    turned = 0.1 * grid @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    assert score(grid, grid) == score(grid, turned) == 1
    assert score(np.tile(grid, (3, 4)), np.tile(turned, (3, 1))) == 1


def test_ties_do_not_flatter_a_useless_map():
    rng = np.random.default_rng(0)
    X = np.repeat(np.eye(20), 20, axis=0)  # all rows but a row's 19 copies are equally far
    assert quality.trustworthiness(X, rng.random((400, 2))) == pytest.approx(0.5, abs=0.04)
    ordered = np.arange(400.0)[:, None]
    assert quality.trustworthiness(ordered, np.zeros((400, 2))) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_subset_finds_neighbours_among_its_own_rows(metric, copies):
    X = np.tile(blurred()[0], (copies, 1))
    D, which = cdist(X, X), np.random.default_rng(0).permutation(len(X))[:150]
    with execution_context():
        found = (
            Rows.from_data(D if metric == "precomputed" else X, metric).subset(which).neighbors(5)
        )
    D = D[np.ix_(which, which)]
    np.testing.assert_allclose(np.take_along_axis(D, found, 1), np.sort(D)[:, 1:6])


def test_copies_count_as_rows():
    X, Y = (np.repeat(values, 2, axis=0) for values in blurred(100))
    expected = manifold.trustworthiness(X, Y, n_neighbors=7)  # an odd count splits no pair
    assert quality.trustworthiness(X, Y, n_neighbors=7) == pytest.approx(expected, abs=1e-12)


def test_sparse_distances_give_the_scores_that_they_can():
    X, Y = blurred()
    D = kneighbors_graph(X, 20, mode="distance")
    for score in quality.continuity, quality.neighbor_recall:
        assert score(D, Y, metric="precomputed") == pytest.approx(score(X, Y))
    for score in quality.trustworthiness, quality.stress:
        with pytest.raises(lowdim.InputError, match="distances between far rows"):
            score(D, Y, metric="precomputed")
    with pytest.warns(lowdim.LowdimWarning, match="lowered to 20"):
        quality.continuity(D, Y, metric="precomputed", n_neighbors=40)


def test_label_accuracy_equals_leave_one_out_voting():
    X, Y = blurred()
    labels = np.array(list("abc"))[np.digitize(X[:, 0], [-0.5, 0.5])]
    expected = KNeighborsClassifier(6).fit(Y, labels).predict(None) == labels
    found = quality.label_accuracy(Y, labels, n_neighbors=6, per_point=True)
    np.testing.assert_array_equal(found, expected)


def test_unlabelled_rows_neither_vote_nor_count():
    labels = ["a", None, "a", float("nan"), "", "b", "b"]
    found = quality.label_accuracy([0, 1, 2, 3, 50, 51, 52], labels, n_neighbors=3, per_point=True)
    np.testing.assert_array_equal(found, [1, np.nan, 1, np.nan, np.nan, 1, 1])


def test_distance_scores_equal_scipys_and_scikit_learns():
    X, Y = blurred(60)
    X = X.round()
    true, drawn = pdist(X), pdist(Y)
    assert quality.distance_correlation(X, Y) == pytest.approx(spearmanr(true, drawn)[0])
    assert quality.residual_variance(X, Y) == pytest.approx(1 - pearsonr(true, drawn)[0] ** 2)
    least = min(quality.stress(X, Y * s, rescale=False) for s in np.linspace(2, 3, 51))
    assert quality.stress(X, Y) == pytest.approx(least, abs=1e-4)
    Z, expected = manifold.smacof(cdist(X, X), normalized_stress=True, random_state=0, n_init=1)
    assert quality.stress(X, Z, rescale=False) == pytest.approx(expected)


@pytest.mark.parametrize("score", NEIGHBORHOOD + PAIRWISE)
def test_the_standard_error_is_the_spread_of_sampled_scores(score):
    X, Y = blurred(400)
    size = {"sample": 150} if score in NEIGHBORHOOD else {"n_pairs": 3000}
    samples = [score(X, Y, random_state=seed, **size) for seed in range(60)]
    error = np.mean([sample.standard_error for sample in samples])
    assert np.sqrt(np.mean((np.array(samples) - score(X, Y)) ** 2)) == pytest.approx(error, rel=0.3)
    assert pickle.loads(pickle.dumps(samples[0])).standard_error == samples[0].standard_error


def test_many_rows_are_sampled_in_little_memory():
    X, Y = blurred(25_000)
    quality.trustworthiness(X[:50], Y[:50])
    tracemalloc.start()
    score = quality.trustworthiness(X, Y, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < score.standard_error < 0.005
    assert peak < 50e6


def test_reliability_marks_the_rows_that_are_torn_from_their_neighbours():
    X = np.random.default_rng(0).random((4000, 2))
    Y = X.copy()
    Y[:20] = (X[:20] + 0.5) % 1
    values = quality.reliability(X, Y)
    assert values[:20].max() < 0.2
    assert values[20:].min() > 0.7


@given(st.integers(0, 999), st.integers(1, 4))
def test_procrustes_undoes_a_similarity_and_equals_scipys(seed, width):
    rng = np.random.default_rng(seed)
    A, B = rng.normal(size=(2, 20, width))
    moved = A @ np.linalg.qr(rng.normal(size=(width, width)))[0] * 1e5 + 7
    np.testing.assert_allclose(quality.procrustes(A, moved).aligned, A, atol=1e-9)
    assert quality.procrustes(A, B).disparity == pytest.approx(scipy.spatial.procrustes(A, B)[2])
    np.testing.assert_allclose(pdist(quality.procrustes(A[:, :2], B, rescale=False)[0]), pdist(B))


def test_stability_equals_its_definition():
    X, Y = blurred(90)
    maps = [X[:, :2], Y, X[:, 1:4]]
    orders = [nearest(cdist(Z, Z), 45) for Z in maps]

    def share(row, m):
        sets = [set(order[row, :m]) for order in orders]
        common = np.mean([len(sets[i] & sets[i - 1]) for i in range(3)]) / m
        return (common - m / 89) / (1 - m / 89)

    expected = [max(0, *(share(row, m) for m in range(15, 46))) for row in range(90)]
    np.testing.assert_allclose(quality.stability(maps), expected, atol=0.02)


def test_stability_sees_clusters_through_their_shuffled_insides():
    rng = np.random.default_rng(0)
    maps = [
        30 * rng.permutation(8)[np.arange(5000) % 8, None] + rng.random((5000, 2)) for _ in "ab"
    ]
    assert quality.stability(maps).min() == 1
    assert quality.stability(rng.random((2, 5000, 2))).mean() < 0.15


def test_mistakes_are_named():
    X, Y = blurred(20)
    with pytest.raises(lowdim.InputError, match="Y has 19 rows, but there are 20"):
        quality.stress(X, Y[1:])
    with pytest.raises(lowdim.InputError, match="Y holds nan at row 0, column 0"):
        quality.continuity(X, Y * np.nan)
    with pytest.raises(lowdim.InputError, match="labels must hold one value for each"):
        quality.label_accuracy(Y, [1, 2])
    with pytest.raises(lowdim.ParameterError, match="sample must be"):
        quality.trustworthiness(X, Y, sample=0.5)
    with pytest.warns(lowdim.LowdimWarning, match="n_neighbors=10 was lowered to 9"):
        quality.trustworthiness(X, Y, n_neighbors=10)
