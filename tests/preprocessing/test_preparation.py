"""Missing cells, scaling and PCA, against scikit-learn."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import iqr
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from lowdim import InputError, LowdimWarning, ParameterError, TableEncoder

X = np.random.default_rng(0).normal(size=(60, 5)) * [1, 2, 3, 4, 5] + 7
both_storages = pytest.mark.parametrize("store", [np.array, sp.csr_array])


def fit(matrix, **options):
    return TableEncoder(**{"scale": "none", "missing": "error", **options}).fit(matrix)


def prepared(matrix, **options):
    result = fit(matrix, **options).transform(matrix)
    result = result.toarray() if sp.issparse(result) else result
    kept = ~np.isnan(result).all(axis=1)
    return result[kept], kept


@both_storages
@pytest.mark.parametrize(
    ("scale", "peer"), [("standard", StandardScaler), ("robust", RobustScaler)]
)
def test_scaling(store, scale, peer):
    flat = np.c_[X[:, :4], np.full(60, 0.1)]
    result = prepared(store(flat), scale=scale)[0]
    np.testing.assert_allclose(pdist(result), pdist(peer().fit_transform(flat)))


@both_storages
def test_pca(store):
    np.testing.assert_allclose(abs(prepared(store(X), pca=3)[0]), abs(PCA(3).fit_transform(X)))
    with pytest.raises(ParameterError, match="--pca must be at most"):
        fit(store(X), pca=6)


@given(st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_sparse_medians_and_ranges_count_the_zeros(n_rows, density, seed):
    r = np.random.default_rng(seed)
    dense = r.integers(-3, 4, (n_rows, 5)) * (r.random((n_rows, 5)) < density) * 1.0
    dense[1:][r.random((n_rows - 1, 5)) < 0.2] = np.nan
    steps = fit(sp.csr_array(dense), missing="median", scale="robust")._steps
    np.testing.assert_allclose(steps.medians, np.nanmedian(dense, axis=0))
    ranges = iqr(np.where(np.isnan(dense), steps.medians, dense), axis=0)
    np.testing.assert_allclose(steps.scaling.spreads[ranges > 0], ranges[ranges > 0])


def test_a_sparse_column_of_missing_values_has_no_median():
    with pytest.raises(InputError, match="'column5' holds no number"):
        fit(sp.csr_array(np.c_[X[:, :4], np.full(60, np.nan)]), missing="median")


@pytest.mark.parametrize("count", [3, 8])
def test_empty_columns_change_no_principal_component(count):
    wide = sp.hstack([sp.csr_array((60, 10**5)), sp.csr_array(X)], format="csr")
    result = prepared(wide, scale="robust", pca=count)[0]
    expected = make_pipeline(RobustScaler(), PCA(min(count, 5))).fit_transform(X)
    assert result.shape == (60, count)
    np.testing.assert_allclose(pdist(result), pdist(expected))


def test_pca_ignores_an_offset():
    np.testing.assert_allclose(prepared(X + 1e8, pca=2)[0], prepared(X, pca=2)[0], atol=1e-5)


@both_storages
def test_missing_values(store):
    holed = X.copy()
    holed[3, 1], holed[9, 4] = np.nan, np.inf
    with pytest.raises(InputError, match="row 3, column 'column2' holds nan"):
        prepared(store(holed))
    result, kept = prepared(store(holed), missing="drop")
    assert np.flatnonzero(~kept).tolist() == [3, 9]
    np.testing.assert_array_equal(result, X[kept])
    filled = SimpleImputer(strategy="median").fit_transform(np.where(holed < 99, holed, np.nan))
    np.testing.assert_allclose(prepared(store(holed), missing="median")[0], filled)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.integers(0, 59), min_size=1, max_size=70))
def test_a_row_is_prepared_to_the_same_bits_in_any_block(rows):
    encoder = fit(X, scale="standard", pca=3)
    np.testing.assert_array_equal(encoder.transform(X[rows]), encoder.transform(X)[rows])


@both_storages
def test_a_swamping_column_is_named(store):
    with pytest.warns(LowdimWarning, match="'column3' holds 99% of the variance"):
        fit(store(X * [1, 1, 1000, 1, 1]))
    with warnings.catch_warnings(action="error"):
        fit(store(X))


@both_storages
def test_the_standardisations_of_ecology(store):
    counts = np.array([[4, 0, 12], [2, 2, 0], [0, 0, 0], [1, 8, 0]], float)
    hellinger = [[0.5, 0, 0.75**0.5], [0.5**0.5, 0.5**0.5, 0], [0, 0, 0], [1 / 3, 8**0.5 / 3, 0]]
    wisconsin = [[0.5, 0, 0.5], [2 / 3, 1 / 3, 0], [0, 0, 0], [0.2, 0.8, 0]]
    for scale, expected in ("hellinger", hellinger), ("wisconsin", wisconsin):
        with pytest.warns(LowdimWarning, match="Only zeros in 1 row: row 2"):
            np.testing.assert_allclose(prepared(store(counts), scale=scale)[0], expected)
        with pytest.raises(InputError, match="'column2' holds a negative value"):
            prepared(store(counts * [1, -1, 1]), scale=scale)


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard", "canberra"])
def test_a_metric_of_amounts_gets_no_negative_ones(metric):
    amounts = abs(X) * [1, 1, 1000, 1, 1]
    np.testing.assert_array_equal(prepared(amounts, scale="auto", metric=metric)[0], amounts)
    for options in {"scale": "standard"}, {"scale": "robust"}, {"pca": 2}:
        with pytest.raises(ParameterError, match=metric):
            fit(amounts, metric=metric, **options)
