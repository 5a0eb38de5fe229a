"""UMAP(densmap=True): its maps, its radii, and the promises."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import lowdim
from lowdim import UMAP
from lowdim.affinity.radii import WEAKEST_EDGE
from lowdim.integrations.smile import to_properties
from lowdim.quality import density_correlation, neighbor_recall

pytestmark = pytest.mark.filterwarnings("ignore:.*connected components")

GROUPS = np.arange(600) % 3


def blobs(seed=0):
    """Three groups, each about twice as wide as the last."""
    noise = np.random.default_rng(seed).normal(size=(len(GROUPS), 8))
    return noise * np.array([0.5, 1, 2.5])[GROUPS, None] + 30 * np.eye(8)[GROUPS]


def widths(Y):
    return np.array([Y[group == GROUPS].std(axis=0).mean() for group in range(3)])


def radii_by_formula(graph, distances):
    W = graph.toarray().astype(float)
    W[W < WEAKEST_EDGE] = 0
    return np.log((W * distances**2).sum(axis=1) / W.sum(axis=1))


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lowdim.LowdimWarning)
        return UMAP(densmap=True).fit(blobs())


def test_digits_score_as_in_umap_learn():
    # Its densMAP scores 0.87 and 0.45, and plain UMAP about 0.25 and 0.55.
    X = load_digits().data
    Y = UMAP(densmap=True).fit_transform(X)
    assert density_correlation(X, Y) > 0.84
    assert neighbor_recall(X, Y) > 0.45


@pytest.mark.parametrize(("seed", "n_components"), [(1, 2), (2, 2), (3, 3)])
def test_wider_groups_are_drawn_wider(seed, n_components):
    X = blobs(seed)
    Y = UMAP(densmap=True, n_components=n_components, random_state=seed).fit_transform(X)
    assert (widths(Y)[1:] > 1.3 * widths(Y)[:-1]).all()
    assert density_correlation(X, Y) > 0.8


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_the_radii_in_the_data(metric):
    X = 1000 * blobs()
    fitted = UMAP(densmap=True, n_epochs=0, metric=metric.replace("cityblock", "manhattan")).fit(X)
    expected = radii_by_formula(fitted.graph_, cdist(X, X, metric))
    assert_allclose(fitted.rad_orig_, expected, atol=1e-4)


def test_the_radii_in_the_map(model):
    Y = model.embedding_
    expected = radii_by_formula(UMAP(n_epochs=0).fit(Y).graph_, cdist(Y, Y))
    assert_allclose(model.rad_emb_, expected, atol=1e-4)
    assert np.corrcoef(model.rad_orig_, model.rad_emb_)[0, 1] > 0.8


@pytest.mark.parametrize("idle", [{"dens_lambda": 0}, {"dens_frac": 0}])
def test_without_the_term_it_is_umap_with_more_epochs(idle):
    plain = UMAP(n_epochs=700).fit(blobs())
    assert plain.rad_orig_ is plain.rad_emb_ is None
    assert_array_equal(UMAP(densmap=True, **idle).fit_transform(blobs()), plain.embedding_)


def test_threads_change_no_bit():
    X = np.random.default_rng(0).normal(size=(16_000, 3))  # enough for several blocks
    one, three = (UMAP(densmap=True, n_epochs=10, n_jobs=n).fit(X) for n in (1, 3))
    for name in "embedding_", "rad_orig_", "rad_emb_":
        assert_array_equal(getattr(one, name), getattr(three, name))


@pytest.mark.parametrize("factor", [2.0**-400, 2.0**400])
def test_units_only_shift_the_radii(model, factor):
    scaled = UMAP(densmap=True).fit(blobs() * factor)
    assert_allclose(scaled.rad_orig_, model.rad_orig_ + 2 * np.log(factor))
    assert_allclose(widths(scaled.embedding_), widths(model.embedding_), rtol=0.1)


def test_the_spread_only_scales_the_map(model):
    Y = UMAP(densmap=True, spread=1000, min_dist=100).fit_transform(blobs())
    assert_allclose(widths(Y) / 1000, widths(model.embedding_), rtol=0.1)


def test_copies_share_their_radii(model):
    rows = np.r_[:600, [5] * 40]
    fitted = UMAP(densmap=True).fit(blobs()[rows])
    for name in "embedding_", "rad_orig_", "rad_emb_":
        assert_array_equal(getattr(fitted, name), getattr(model, name)[rows])


@pytest.mark.parametrize("form", ["sparse", "precomputed", "graph"])
def test_other_forms_of_input(model, form):
    X, other = blobs(), UMAP(densmap=True)
    if form == "sparse":
        other.fit(sp.csr_array(X))
    elif form == "precomputed":
        other.set_params(metric="precomputed").fit(cdist(X, X))
    else:
        other.fit(X, neighbors=lowdim.neighbor_graph(X, 20))
    assert_allclose(other.rad_orig_, model.rad_orig_, atol=1e-4)
    assert density_correlation(X, other.embedding_) > 0.8


def test_new_rows_spread_as_their_groups_do(model):
    new = blobs(9)
    Y = model.transform(new)
    assert_array_equal(GROUPS[cdist(Y, model.embedding_).argmin(axis=1)], GROUPS)
    assert (widths(Y)[1:] > 1.3 * widths(Y)[:-1]).all()
    assert_array_equal(model.transform(new[7:8]), Y[7:8])
    assert_array_equal(model.transform(blobs()), model.embedding_)


def test_a_row_without_an_edge_has_no_radius(tmp_path):
    X = np.r_[blobs(), np.full((1, 8), 1e3)]
    fitted = UMAP(densmap=True, set_op_mix_ratio=0).fit(X)  # no row lists the last
    is_isolated = fitted.graph_.max(axis=1).toarray().ravel() < WEAKEST_EDGE
    assert is_isolated[-1]
    assert_array_equal(np.isnan(fitted.rad_orig_), is_isolated)
    assert density_correlation(X, fitted.embedding_) > 0.7
    lowdim.save(fitted, tmp_path / "model.lowdim")
    loaded = lowdim.load(tmp_path / "model.lowdim")
    assert loaded.get_params() == fitted.get_params()
    assert_array_equal([loaded.rad_orig_, loaded.rad_emb_], [fitted.rad_orig_, fitted.rad_emb_])
    assert_array_equal(loaded.transform(blobs(9)), fitted.transform(blobs(9)))


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(2, 60),
    st.sampled_from(["euclidean", "cosine", "hamming"]),
    st.sampled_from([0, 0.4, 1e6]),
    st.sampled_from([2, 1e6]),
    st.sampled_from([{}, {"a": 1e6, "b": 10}, {"a": 1e-6, "b": 0.01}]),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore::lowdim.LowdimWarning")
def test_any_fit_is_finite(seed, size, metric, shift, weight, curve, is_collapsed):
    X = np.round(np.random.default_rng(seed).standard_cauchy((size, 3)), seed % 2)
    X[0] = 1.25, 0, 0  # so that not all rows are equal
    init = np.zeros((size, 2)) if is_collapsed else "auto"
    term = {"densmap": True, "dens_frac": 1, "dens_lambda": weight, "dens_var_shift": shift}
    fitted = UMAP(n_epochs=20, metric=metric, init=init, **term, **curve).fit(X)
    assert np.isfinite(fitted.embedding_).all()
    assert not np.isinf([fitted.rad_orig_, fitted.rad_emb_]).any()


@pytest.mark.parametrize(
    ("name", "value"),
    [("densmap", "yes"), ("dens_lambda", -1), ("dens_frac", 1.5), ("dens_var_shift", np.nan)],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(lowdim.ParameterError, match=name):
        UMAP(**{name: value}).fit(blobs())


def test_smile_has_no_key_for_it():
    with pytest.warns(lowdim.LowdimWarning, match="cannot hold this estimator's densmap"):
        to_properties(UMAP(densmap=True))
