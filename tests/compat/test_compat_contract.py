"""The adapters as scikit-learn estimators, and `install`."""

import importlib
import pickle
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from common import NEW, B, recorded, y
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lowdim import compat
from lowdim.compat import manifold, umap
from lowdim.compat.pynndescent import PyNNDescentTransformer

ADAPTERS = [
    umap.UMAP(10, n_epochs=30, random_state=0),
    manifold.Isomap(n_neighbors=10),
    manifold.LocallyLinearEmbedding(n_neighbors=10),
    manifold.TSNE(perplexity=10, max_iter=250, random_state=0),
    manifold.SpectralEmbedding(),
    manifold.MDS(random_state=0),
    manifold.ClassicalMDS(),
]
FRAME = pd.DataFrame(B[:90]).add_prefix("x")


def named(model):
    return type(model).__name__


@pytest.mark.parametrize("model", ADAPTERS, ids=named)
def test_an_adapter_clones_pickles_and_ends_a_pipeline(model):
    pipeline = make_pipeline(StandardScaler(), clone(model)).set_output(transform="pandas")
    Y = pipeline.fit_transform(FRAME)
    assert list(Y) == [f"{named(model).lower()}{axis}" for axis in range(2)]
    assert pipeline[-1].get_params() == model.get_params()
    assert list(pipeline[-1].feature_names_in_) == list(FRAME)
    assert_array_equal(clone(pipeline).fit_transform(FRAME), Y)
    restored = pickle.loads(pickle.dumps(pipeline))
    assert_array_equal(restored[-1].embedding_, Y)
    if hasattr(model, "transform"):
        assert_array_equal(restored.transform(FRAME + 0.1), pipeline.transform(FRAME + 0.1))
        with pytest.raises(ValueError, match="same order"):
            restored[-1].transform(FRAME.iloc[:, ::-1])


@pytest.mark.parametrize("model", ADAPTERS[:3], ids=named)
def test_an_adapter_is_tuned_before_a_classifier(model):
    grid = {f"{named(model).lower()}__n_components": [1, 4]}
    search = GridSearchCV(make_pipeline(model, KNeighborsClassifier()), grid, cv=2)
    assert search.fit(B[:150], y[:150]).score(NEW, y[:45]) > 0.85


@pytest.mark.parametrize(
    "model",
    [umap.UMAP(n_epochs=5, random_state=0), manifold.Isomap(), manifold.MDS(max_iter=5)],
    ids=named,
)
def test_an_adapter_passes_scikit_learns_checks(model):
    check_estimator(model, on_skip=None)


def test_pynndescents_transformer_counts_the_row_only_in_a_fit():
    ours, fitted = (
        PyNNDescentTransformer(7, n_trees=3, n_iters=5),
        KNeighborsTransformer(n_neighbors=7),
    )
    assert_allclose(ours.fit_transform(B).toarray(), fitted.fit_transform(B).toarray(), atol=1e-5)
    assert_array_equal(ours.fit_transform(B).indices, fitted.fit_transform(B).indices)
    expected = fitted.kneighbors_graph(NEW, 7, "distance").toarray()
    assert_allclose(pickle.loads(pickle.dumps(ours)).transform(NEW).toarray(), expected, atol=1e-5)


@pytest.fixture
def peers(tmp_path, monkeypatch):
    """Stand-ins for the two packages on the path, and the table of modules put back afterwards."""
    for name, text in {
        "umap/__init__.py": "from . import plot",
        "umap/plot.py": "",
        "pynndescent/__init__.py": "PyNNDescentTransformer = 'theirs'",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(sys.modules):
        for name in [n for n in sys.modules if n.split(".")[0] in ("umap", "pynndescent")]:
            del sys.modules[name]
        yield


def test_install_makes_every_form_of_import_give_the_adapters(peers):
    with recorded() as messages:
        compat.install()
        compat.install()
    names = {}
    exec("import umap.umap_, umap.utils as utils\nfrom umap.umap_ import UMAP", names)
    assert (names["umap"], names["utils"], names["UMAP"]) == (umap, umap.utils, umap.UMAP)
    assert messages == []
    with pytest.raises(ImportError, match="does not offer umap-learn's AlignedUMAP"):
        exec("from umap import AlignedUMAP")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("umap.plot")


def test_install_gives_scanpy_an_index(peers):
    compat.install()
    assert callable(importlib.import_module("pynndescent.rp_trees").make_forest)
    index = importlib.import_module("pynndescent").NNDescent(B, "cosine", n_neighbors=6, n_trees=2)
    exact = NearestNeighbors(n_neighbors=6, metric="cosine").fit(B)
    for (indices, distances), rows in (index.neighbor_graph, B), (index.query(NEW, 6, 0.2), NEW):
        assert_array_equal(indices, exact.kneighbors(rows)[1])
        assert_allclose(distances, exact.kneighbors(rows)[0], atol=1e-5)
    with pytest.raises(ValueError, match="bit_metric"):
        type(index)(B, bit_metric=True)


def test_nothing_is_patched_before_install_which_then_warns(peers):
    assert importlib.import_module("umap") is not umap
    with recorded() as messages:
        compat.install(search=False)
    assert "before any other import" in messages[0]
    assert (importlib.import_module("umap"), "umap.plot" in sys.modules) == (umap, False)
    assert importlib.import_module("pynndescent").PyNNDescentTransformer == "theirs"


def test_a_model_that_scanpy_assembles_by_hand_places_rows():
    fitted, model = umap.UMAP(random_state=0).fit(B), umap.UMAP(metric="euclidean", random_state=0)
    model._validate_parameters()
    for name in "_raw_data", "embedding_", "_metric_kwds", "_n_neighbors", "_a", "_b":
        setattr(model, name, getattr(fitted, name))
    assert_array_equal(model.transform(NEW.astype(np.float32)), fitted.transform(NEW.astype("f4")))
