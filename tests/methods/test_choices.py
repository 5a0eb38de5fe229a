"""Whatever "auto" decides is a fitted attribute, and is what the fit really used."""

import numpy as np
import pytest
from common import ESTIMATORS, B, S, having, y
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import lowdim
from lowdim.datasets import swiss_roll

ON_GRAPHS = [method for method in ESTIMATORS if method()._neighbors_wanted(1000)]


@pytest.mark.parametrize("method", ESTIMATORS)
def test_every_fitted_attribute_is_declared_and_so_saved(method):
    found = {name for name in vars(method().fit(B)) if name.endswith("_")}
    assert found == {"embedding_", "n_features_in_", *method._ATTRIBUTES}


@pytest.mark.parametrize(
    ("model", "X", "names"),
    [
        (lowdim.UMAP(), B, "n_epochs a b"),
        (lowdim.TSNE(perplexity=[5, 900]), B, "perplexity momentum_switch_iter"),
        (lowdim.Isomap(n_neighbors="auto"), S, "n_neighbors n_landmarks"),
        (lowdim.LocallyLinearEmbedding(n_neighbors=900), S[:40], "n_neighbors"),
        (lowdim.DiffusionMap(), S, "t"),
        (lowdim.PHATE(), S, "t n_landmarks"),
        (lowdim.KernelPCA(), swiss_roll(5100)[0], "gamma n_landmarks"),
        (lowdim.ClassicalMDS(metric="l1"), swiss_roll(5100)[0], "n_landmarks"),
        (lowdim.MDS(metric_mds=False, max_iter=9), B[:150], "n_init n_landmarks"),
        (lowdim.SPE(), S, "cutoff"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_asking_for_what_was_chosen_repeats_the_fit(model, X, names):
    Y, asked = model.fit_transform(X), model.get_params()
    chosen = {name: getattr(model, f"{name}_") for name in names.split()}
    assert not any(np.array_equal(chosen[name], asked[name]) for name in chosen)
    assert_array_equal(type(model)(**asked | chosen).fit_transform(X), Y)


def test_a_kernels_sigma_repeats_the_fit():
    model = lowdim.KernelPCA(kernel="matern").fit(B)
    again = lowdim.KernelPCA(kernel="matern", kernel_params={"sigma": model.sigma_})
    assert_array_equal(again.fit_transform(B), model.embedding_)
    assert lowdim.KernelPCA().fit(B).sigma_ is None


@pytest.mark.parametrize("options", [{}, {"n_components": 5}])
@pytest.mark.parametrize("X", [B, swiss_roll(1000)[0]], ids=["blobs", "sheet"])
def test_umaps_rate_is_the_one_that_it_stepped_by(X, options):
    model = lowdim.UMAP(n_epochs=1, **options).fit(X)
    start = lowdim.UMAP(n_epochs=0, **options).fit_transform(X)
    # Adam's first step has the same length in every point's root-mean-square coordinate.
    steps = np.sqrt(np.mean((model.embedding_ - start) ** 2, axis=1))
    assert_allclose(steps, 2 * model.learning_rate_, rtol=1e-3)


def test_the_initialization_is_named():
    roll, brief = swiss_roll(1000)[0], {"n_epochs": 0}
    assert lowdim.UMAP(**brief).fit(roll).init_ == "isomap"
    assert lowdim.UMAP(**brief).fit(B).init_ == "smoothed_pca"
    assert lowdim.UMAP(init=B[:, :2], **brief).fit(B).init_ == "given"
    for name in "pca", "spectral", "random":
        assert lowdim.UMAP(init=name, **brief).fit(roll).init_ == name
    assert lowdim.TSNE(max_iter=0).fit(roll).init_ == "isomap"
    assert lowdim.TSNE(max_iter=0).fit(B).init_ == "pca"
    assert lowdim.TSNE(max_iter=0).fit(np.r_[B, B + 99]).init_ == "smoothed_pca"
    assert lowdim.SPE(max_iter=0).fit(S).init_ == "isomap"


def test_umap_says_how_it_read_the_targets():
    for targets, expected in (y, "categorical"), (B[:, 0], "euclidean"), (None, None):
        assert lowdim.UMAP(n_epochs=0).fit(B, targets).target_metric_ == expected


def test_tsne_says_how_it_repelled():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    assert lowdim.TSNE(max_iter=5).fit(B).repulsion_ == "exact"
    assert lowdim.TSNE(max_iter=5).fit(X).repulsion_ == "barnes_hut"
    model = lowdim.TSNE(max_iter=5, init=X[:, :2], early_exaggeration=5).fit(X)
    assert model.repulsion_ == "fft"
    assert (model.learning_rate_, model.final_learning_rate_) == (3000 / 5 / 4, 3000 / 4)


def test_the_solver_and_the_landmarks_follow_the_size():
    roll = swiss_roll(2000)[0]
    for method in having("disconnected"):
        assert method().fit(S).eigen_solver_ == "dense"
        large = "block_lanczos" if method is lowdim.Isomap else "shift_invert"
        assert method().fit(roll).eigen_solver_ == large
    for method in having("n_landmarks"):
        assert method().fit(S[:60]).n_landmarks_ is None
        assert method(n_landmarks=20).fit(S[:60]).n_landmarks_ == 20


@pytest.mark.parametrize("method", ON_GRAPHS)
def test_the_search_is_reported_whoever_made_it(method):
    model = method().fit(S)
    assert (model.search_, model.recall_) == ({"method": "exact", "index": "kd_tree"}, 1)
    graph = lowdim.neighbor_graph(B, 90, method="approximate", recall=0.7)
    model.fit(B, neighbors=graph)
    assert (model.search_, model.recall_) == (graph.search, graph.recall)
    model.fit(B, neighbors=lowdim.NeighborGraph(graph.indices, graph.distances))
    assert (model.search_, model.recall_) == ({"method": "given"}, None)


def test_the_measured_recall_is_near_the_true_one():
    X = np.random.default_rng(0).normal(size=(8000, 12))
    model, graph = lowdim.UMAP(n_epochs=0).fit(X), lowdim.neighbor_graph(X)
    true = KDTree(X).query(X, 16)[1][:, 1:]
    recall = (graph.indices[:, :, None] == true[:, None, :]).sum() / true.size
    assert model.recall_ == graph.recall == pytest.approx(recall, abs=0.015)
    assert recall < 1
    assert (model.search_["method"], model.search_["index"]) == ("approximate", "ivf")
    assert model.search_["n_probes"] > 1
