"""Every named metric, against SciPy, scikit-learn or its definition."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from metric_cases import CASES, case_rows, recall_of, true_distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, jensenshannon

import lowdim
from lowdim import InputError, ParameterError, neighbor_graph
from lowdim.data.metrics import ALIASES, NAMES, check_metric

FORMS = np.asarray, sp.csr_array
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)


def test_every_name_has_a_case():
    assert {case.metric for case in CASES} == set(NAMES)


@each_case
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("size", "width", "method"), [(80, 5, "exact"), (80, 30, "exact"), (900, 30, "approximate")]
)
def test_a_search_finds_the_true_neighbours(case, form, size, width, method):
    X, new = np.split(case_rows(case, size + 150, width), [size])
    graph = neighbor_graph(form(X), 6, method=method, **case.options(X))
    # Euclidean neighbours say so little about these that a small search turns exact.
    assert graph.search["method"] == method or case.metric in ("hamming", "canberra")
    least = 1 if method == "exact" else 0.94
    among = true_distances(case, X[:200], X) + np.where(np.eye(size)[:200], np.inf, 0)
    assert recall_of(graph.indices[:200], graph.distances[:200], among) >= least
    assert recall_of(*graph.query(form(new)), true_distances(case, new, X)) >= least


@pytest.mark.parametrize("metric", ["mahalanobis", "hellinger", "rogerstanimoto", "jensenshannon"])
def test_large_data_in_float32(metric):
    case = next(case for case in CASES if case.label == metric)
    X = case_rows(case, 2200, 1000 if metric == "rogerstanimoto" else 40)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lowdim.data.spaces.features._SMALL_CELLS", 0)
        graph = neighbor_graph(X, 6, metric=metric, method="approximate")
    assert graph._nearest.points.space.rows.dtype == np.float32
    among = true_distances(case, X[:100], X) + np.where(np.eye(100, len(X)), np.inf, 0)
    assert recall_of(graph.indices[:100], graph.distances[:100], among, 1e-4) >= 0.94


@pytest.mark.parametrize("metric", ["dice", "yule", "russellrao", "jensenshannon", "hellinger"])
def test_the_inverted_index_is_exact(metric):
    case = next(case for case in CASES if case.label == metric)
    X = case_rows(case, 1500, 60)
    graph = neighbor_graph(sp.csr_array(X), 6, metric=metric, method="exact")
    assert graph.search["index"] == "inverted"
    among = true_distances(case, X[:100], X) + np.where(np.eye(100, len(X)), np.inf, 0)
    assert recall_of(graph.indices[:100], graph.distances[:100], among) == 1


@each_case
@pytest.mark.parametrize("form", FORMS)
def test_models_and_scores_are_those_of_the_true_distances(case, form, tmp_path):
    X, new = np.split(case_rows(case, 66, 24), [60])
    D, to_new, options = true_distances(case, X, X), true_distances(case, new, X), case.options(X)
    np.fill_diagonal(D, 0)
    model = lowdim.ClassicalMDS(**options).fit(form(X))
    lowdim.save(model, tmp_path / "model")
    loaded = lowdim.load(tmp_path / "model")
    assert_array_equal(loaded.transform(form(new)), model.transform(form(new)))
    assert_array_equal(model.transform(form(new[:1])), model.transform(form(new))[:1])
    assert_array_equal(loaded.novelty(form(new)), model.novelty(form(new)))
    Y, given = model.embedding_, {"metric": "precomputed"}
    cosine = np.vdot(cdist(Y, Y), D) / np.linalg.norm(cdist(Y, Y)) / np.linalg.norm(D)
    stress = np.sqrt(1 - cosine**2)  # at the map's best scale
    assert lowdim.quality.stress(form(X), Y, **options) == pytest.approx(stress, rel=1e-6)
    if min(D[np.triu_indices(len(D), 1)].min(), to_new.min()) > 0:  # or precomputed rows merge
        peer = lowdim.ClassicalMDS(**given).fit(D)
        assert_allclose(model.eigenvalues_, peer.eigenvalues_, rtol=1e-6)
        if case.label != "mahalanobis":  # whitened rows have no leading axes
            assert_allclose(model.transform(form(new)), peer.transform(to_new), atol=1e-6 * D.max())
        assert_allclose(model.novelty(form(new)), peer.novelty(to_new), rtol=1e-5)


@pytest.mark.parametrize("alias", ALIASES)
def test_an_alias_is_its_metric(alias):
    assert check_metric(alias, None) == check_metric(ALIASES[alias], None)


def test_umap_learns_names_of_parameters():
    V = np.arange(1.0, 4)
    assert check_metric("seuclidean", {"sigma": V}) == check_metric("seuclidean", {"V": V})
    assert check_metric("seuclidean", {"V": V}) != check_metric("seuclidean", {"V": V + 1})
    VI = np.diag(V)
    assert check_metric("mahalanobis", {"vinv": VI}) == check_metric("mahalanobis", {"VI": VI})


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("form", FORMS)
@given(exponents=st.lists(st.integers(-200, 200), min_size=4, max_size=4))
def test_estimates_count_copies_and_ignore_units(metric, form, exponents):
    X = np.random.default_rng(0).poisson(3, (30, 4))[np.r_[:30, [3] * 10]] + [0, 0, 0, 1e15]
    graph = neighbor_graph(form(X * 2.0 ** (4 * np.array(exponents))), 39, metric=metric)
    X = X - X[0]
    params = {"V": X.var(axis=0, ddof=1)}
    params = params if metric == "seuclidean" else {"VI": np.linalg.inv(np.cov(X.T))}
    assert_allclose(graph.distances, np.sort(cdist(X, X, metric, **params))[:, 1:], rtol=1e-8)


def test_a_file_holds_the_coordinates_that_the_fit_used(tmp_path):
    X, new = np.split(np.random.default_rng(0).normal(size=(40, 3)), [30])
    VI = np.eye(3) + 1
    model = lowdim.ClassicalMDS(metric="mahalanobis", metric_params={"VI": VI}).fit(X)
    VI[0, 0] = 9
    lowdim.save(model, tmp_path / "model")
    assert_array_equal(lowdim.load(tmp_path / "model").transform(new), model.transform(new))


def test_a_pseudo_inverse_measures_within_the_rows_span():
    X = np.random.default_rng(0).normal(size=(40, 3))
    both = np.c_[X, X.sum(axis=1)]
    params = {"VI": np.linalg.pinv(np.cov(both.T))}
    graph = neighbor_graph(both, 5, metric="mahalanobis", metric_params=params)
    assert_allclose(graph.distances, neighbor_graph(X, 5, metric="mahalanobis").distances)
    model = lowdim.UMAP(n_epochs=1, metric="mahalanobis", metric_params=params).fit(both)
    with pytest.raises(ParameterError, match="no weight"):
        model.inverse_transform(model.embedding_)


def test_haversine_from_a_metre_to_the_antipodes():
    places = [[0, 0], [0, 1e-5], [0, 180], [90, 0], [0, -179], [0, 179]]
    graph = neighbor_graph(places, 5, metric="haversine", metric_params={"degrees": True})
    assert_allclose(np.degrees(graph.distances[0]), [1e-5, 90, 179, 179, 180], rtol=1e-7)
    assert_allclose(np.degrees(graph.distances[4, :2]), [1, 2])  # across the date line


def test_jensen_shannon_of_nearly_equal_rows():
    step = 1e-7  # for which the divergence is step² / 2, and SciPy's sum has lost its digits
    rows = [[0.5, 0.5], [0.5 + step, 0.5 - step], [0.504, 0.496]]
    found = neighbor_graph(rows, 2, metric="jensenshannon").distances[0]
    assert_allclose(found, [step / np.sqrt(2), jensenshannon(rows[0], rows[2])], rtol=1e-7)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "metric", ["hellinger", "jensenshannon", "dice", "sokalsneath", "russellrao", "kulsinski"]
)
def test_rows_that_share_nothing_are_no_neighbours(metric, form):
    block = np.random.default_rng(0).poisson(2, (12, 9)) + np.eye(1, 9)
    X = np.r_[np.kron(np.eye(2), block), np.zeros((1, 18))]
    with pytest.warns(lowdim.LowdimWarning):
        model = lowdim.UMAP(n_neighbors=15, n_epochs=1, metric=metric).fit(form(X))
    assert sorted(np.bincount(model.component_labels_)) == [1, 12, 12]


def test_wide_rows_that_share_a_column_are_neighbours():
    chain = sp.eye_array(20, 10**6, format="csr") + sp.eye_array(20, 10**6, k=1, format="csr")
    model = lowdim.UMAP(n_neighbors=4, n_epochs=1, metric="russellrao").fit(chain)
    assert model.graph_.nnz == 2 * 19


@pytest.mark.parametrize(
    "label",
    ["haversine in degrees", "mahalanobis", "seuclidean", "weighted manhattan", "hellinger"],
)
def test_inverse_transform_undoes_the_coordinates(label):
    case = next(case for case in CASES if case.label == label)
    X = case_rows(case, 50, 12)
    model = lowdim.UMAP(n_epochs=5, **case.options(X)).fit(X)
    expected = X / X.sum(axis=1, keepdims=True) if label == "hellinger" else X
    assert_allclose(model.inverse_transform(model.embedding_), expected, atol=1e-8)


X3 = np.random.default_rng(0).random((20, 3)) / 2


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("metric", "width", "value", "message"),
    [
        ("haversine", 2, 51.5, r"51.5 at row 7, column 1.*radians.*'degrees': True"),
        ("hellinger", 3, -1, "-1 at row 7, column 1"),
        ("jensenshannon", 3, -1, "-1 at row 7, column 1"),
        ("symmetric_kl", 3, -1, "-1 at row 7, column 1"),
        ("poincare", 3, 1, "row 7, column 1.*shorter than 1"),
        ("hellinger", 3, np.nan, "NaN"),
        ("mahalanobis", 3, np.nan, "NaN"),
    ],
)
def test_rows_outside_the_domain_are_refused(form, metric, width, value, message):
    good, bad = X3[:, :width], X3[:, :width].copy()
    bad[7, 1] = value
    model = lowdim.Isomap(metric=metric).fit(form(good))
    graph = neighbor_graph(form(good), 3, metric=metric)
    for call in model.fit, model.transform, model.novelty, model.partial_fit, graph.query:
        with pytest.raises(InputError, match=message):
            call(form(bad))


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("haversine", X3, "two columns"),
        ("seuclidean", pd.DataFrame({"a": X3[:, 0], "b": 7.0}), "constant in column 'b'"),
        ("mahalanobis", np.c_[X3, X3[:, 0] - X3[:, 2]], "singular: among columns 0, 2, 3,"),
        ("mahalanobis", X3[:3], "3 columns need more than 3"),
        ("sqeuclidean", X3 * 1e200, "cannot hold the squares"),
    ],
)
def test_data_that_a_metric_cannot_measure(metric, X, message):
    with pytest.raises(InputError, match=message):
        neighbor_graph(X, 2, metric=metric)


@pytest.mark.parametrize(
    ("metric", "params", "message"),
    [
        ("seuclidean", {"V": [1, 1]}, "for 2 columns, and X has 3"),
        ("seuclidean", {"V": [1, 0, 1]}, "0 for column 1"),
        ("seuclidean", {"V": [1, np.nan, 1]}, "holds nan"),
        ("seuclidean", {"V": "unit"}, "a vector"),
        ("seuclidean", {"VI": np.eye(3)}, "It takes 'V'"),
        ("mahalanobis", {"VI": np.ones((3, 2))}, "a square matrix"),
        ("mahalanobis", {"VI": np.diag([1, -1, 1])}, "positive semidefinite"),
        ("mahalanobis", {"V": np.ones((3, 3))}, "positive definite"),
        ("mahalanobis", {"V": np.eye(3), "VI": np.eye(3)}, "only one"),
        ("minkowski", {"w": [1, -1, 1]}, "from 0 up"),
        ("jensenshannon", {"base": 1}, "above 1"),
        ("symmetric_kl", {"z": 0}, "above 0"),
        ("dice", {"w": [1, 1, 1]}, "does not take"),
    ],
)
def test_bad_parameters_are_named(metric, params, message):
    with pytest.raises(ParameterError, match=message):
        neighbor_graph(X3, 2, metric=metric, metric_params=params)


@pytest.mark.parametrize("label", ["haversine in degrees", "mahalanobis", "hellinger", "dice"])
def test_the_command_measures_the_tables_own_values(run, label):
    case = next(case for case in CASES if case.label == label)
    X = case_rows(case, 60, 12)
    pd.DataFrame(X).add_prefix("x").to_csv("in.csv", index=False)
    extra = ' --param metric_params={"degrees":true}' * (case.metric == "haversine")
    run(f"embed in.csv -o out.csv --method cmds --metric {case.metric}{extra}")
    expected = lowdim.ClassicalMDS(**case.options(X)).fit_transform(X)
    assert_allclose(pd.read_csv("out.csv")[["dim1", "dim2"]], expected, atol=1e-5)


@pytest.mark.parametrize("options", [{"scale": "standard"}, {"pca": 1}])
@pytest.mark.parametrize("metric", ["haversine", "jensenshannon", "sokalmichener"])
def test_a_table_is_not_moved_out_of_the_domain(metric, options):
    with pytest.raises(ParameterError, match="--metric"):
        lowdim.TableEncoder(metric=metric, **options).fit(X3[:, :2])
