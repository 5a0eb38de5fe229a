"""lowdim.save and lowdim.load."""

import io
import json
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from common import ESTIMATORS, NEW, B, S, y
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import lowdim
from lowdim.methods.registry import METHODS
from lowdim.persistence.archive import VERSION
from lowdim.persistence.schema import RECORDS

SAVED = Path(__file__).parents[1] / "saved_models"
SMALL = SAVED / f"format{VERSION}" / "lle.lowdim"
X = B[:120]
INPUTS = {
    "dense": (X, NEW),
    "sparse": (sp.csr_array(X * (X > 0.5)), sp.csr_array(NEW * (NEW > 0.5))),
    "distances": (cdist(X, X), cdist(NEW, X)),
    "parts": (np.r_[S[:80], S[:80] + 100, S[:3]], np.r_[S[80:90], S[80:90] + 100]),
    "equal": (np.ones((5, 20)), NEW),
}
VARIANTS = [
    lowdim.Isomap(n_landmarks=30, conformal=True),
    lowdim.Isomap(n_prototypes=40),
    lowdim.Isomap(n_neighbors="adaptive", max_angle=80),
    lowdim.Isomap(radius=7.0, n_neighbors=None, disconnected="largest"),
    lowdim.LocallyLinearEmbedding(method="ltsa"),
    lowdim.ClassicalMDS(metric="manhattan", additive_constant=True, n_landmarks=40),
    lowdim.KernelPCA(kernel="linear", fit_inverse_transform=True),
    lowdim.KernelPCA(kernel="matern", kernel_params={"nu": 2.5}, n_landmarks=40),
    lowdim.KernelPCA(kernel="poly"),
    lowdim.MDS(metric_mds=False, n_init=1, n_landmarks=40),
    lowdim.TSNE(perplexity=[5, 10], max_iter=20, init=X[:, :2]),
    lowdim.UMAP(metric="minkowski", metric_params={"p": np.inf}, n_neighbors=np.int64(9)),
]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.lowdim"


def reloaded(model, file):
    lowdim.save(model, file)
    return lowdim.load(file)


def assert_same_model(loaded, model, rows):
    assert type(loaded) is type(model)
    assert repr(loaded) == repr(model)
    assert_array_equal(loaded.transform(rows), model.transform(rows))
    assert_array_equal(loaded.novelty(rows), model.novelty(rows))
    for name, value in vars(model).items():
        if name.endswith("_"):
            both = [v.toarray() if sp.issparse(v) else v for v in (getattr(loaded, name), value)]
            assert_array_equal(*both, strict=True)


def rewritten(change, source=SMALL):
    """An archive with sound checksums, whose members `change` has edited."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["model.json"])
    change(index, members)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(index)}.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("form", INPUTS)
@pytest.mark.parametrize("method", ESTIMATORS)
def test_a_loaded_model_transforms_as_the_original(method, form, file):
    model, (fitted, rows) = method(), INPUTS[form]
    names = model.get_params()
    model.set_params(**{name: 20 for name in ("n_epochs", "max_iter") if name in names})
    if form == "distances" and method is lowdim.KernelPCA:
        model, fitted, rows = method(kernel="precomputed"), X @ X.T, NEW @ X.T
    elif form == "distances":
        model.set_params(metric="precomputed")
    assert_same_model(reloaded(model.fit(fitted), file), model, rows)


@pytest.mark.parametrize("model", VARIANTS, ids=lambda model: type(model).__name__)
def test_every_variant_is_saved(model, file):
    assert_same_model(reloaded(model.fit(X), file), model, NEW)


def test_an_approximate_search_is_rebuilt_to_the_bit(file):
    graph = lowdim.neighbor_graph(B, method="approximate", recall=0.6, random_state=3)
    model = lowdim.UMAP(n_epochs=20).fit(B, y, neighbors=graph)
    loaded = reloaded(model, file)
    assert_same_model(loaded, model, NEW)
    assert_array_equal(loaded.inverse_transform([[0, 1]]), model.inverse_transform([[0, 1]]))


def test_a_loaded_isomap_shares_its_parts_and_goes_on_fitting(file):
    model = lowdim.Isomap().fit(S[:280])
    loaded = reloaded(model, file)
    assert loaded._points.space is loaded._unrolling.points.space
    assert_array_equal(*(m.partial_fit(S[280:]).embedding_ for m in (loaded, model)))


@pytest.mark.parametrize(
    "names",
    [list("abc"), [0, 1, 2], pd.date_range("2020", periods=3), [("a", 1), ("a", 2), ("b", 1)]],
)
def test_a_frames_columns_are_remembered(names, file):
    frame = pd.DataFrame(S, columns=names)
    loaded = reloaded(lowdim.ClassicalMDS().set_output(transform="pandas").fit(frame), file)
    assert list(loaded.transform(frame).columns) == ["dim1", "dim2"]
    with pytest.raises(lowdim.InputError, match="same order"):
        loaded.transform(frame.iloc[:, ::-1])


def test_a_callback_is_left_out_and_a_generator_becomes_its_seed(file):
    model = lowdim.UMAP(n_epochs=9, callback=lambda _: None, random_state=np.random.default_rng(1))
    loaded = reloaded(model.fit(X), file)
    assert loaded.callback is None
    assert_array_equal(loaded.fit_transform(X), model.embedding_)


def test_what_cannot_be_saved_leaves_an_earlier_file_whole(file):
    file.write_text("earlier")
    for model, error, cause in [
        (lowdim.ClassicalMDS(metric=lambda a, b: abs(a - b).sum()).fit(S[:9]), None, "metric.*fun"),
        (lowdim.KernelPCA(kernel=lambda a, b: a @ b).fit(S[:9]), None, "kernel holds a function"),
        (make_pipeline(lowdim.ClassicalMDS()).fit(X), None, "got a Pipeline"),
        (lowdim.UMAP(), NotFittedError, "not fitted"),
    ]:
        with pytest.raises(error or lowdim.ParameterError, match=cause):
            lowdim.save(model, file)
    assert [(f.name, f.read_text()) for f in file.parent.iterdir()] == [(file.name, "earlier")]


def test_a_file_is_json_and_plain_arrays_and_repeats(file):
    model = lowdim.Isomap().fit(X)
    before, loaded = joblib.hash(model), reloaded(model, file)
    assert joblib.hash(model) == before
    with np.load(file, allow_pickle=False) as members:
        entries = json.loads(members["model.json"])["objects"]
        stored = members[entries[entries[-1]["state"]["embedding_"]["object"]]["array"]]
    assert_array_equal(stored, model.embedding_)
    first = file.read_bytes()
    lowdim.save(loaded, file)
    assert file.read_bytes() == first


@pytest.mark.parametrize("name", [*METHODS, "command"])
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_files_of_every_release_open(version, name):
    expected = json.loads((SAVED / f"format{version}" / "expected.json").read_text())
    Y = lowdim.load(SAVED / f"format{version}" / f"{name}.lowdim").transform(expected["rows"])
    # UMAP and t-SNE place a row by many steps in float32, which processors round differently.
    tolerance = (
        2e-2 if name in ("umap", "tsne") else 1e-3 if name in ("mds", "sammon", "spe") else 1e-6
    )
    assert_allclose(Y, expected[name], rtol=0, atol=tolerance * np.ptp(expected[name]))


def test_the_manual_names_every_record():
    text = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    assert [name for name in RECORDS if f"`{name}`" not in text] == []


@settings(max_examples=150)
@given(st.integers(0, SMALL.stat().st_size - 1), st.integers(0, 7), st.booleans())
def test_damage_is_caught_or_changes_nothing(tmp_path_factory, at, bit, is_cut):
    content, file = bytearray(SMALL.read_bytes()), tmp_path_factory.getbasetemp() / "damaged"
    content[at] ^= 1 << bit
    file.write_bytes(content[:at] if is_cut else content)
    try:
        outcome = joblib.hash(lowdim.load(file))
    except lowdim.InputError as error:
        outcome = str(error)
    assert "is damaged" in outcome or outcome == joblib.hash(lowdim.load(SMALL))


def test_newer_and_foreign_files_are_refused(file):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    for content, cause in [
        (rewritten(lambda index, _: index.update(version=VERSION + 1)), "Upgrade lowdim"),
        (rewritten(lambda index, _: index["objects"][-1].update(record="dict")), "unknown record"),
        (rewritten(lambda _, m: m.update(dict.fromkeys(m, pickled.getvalue()))), "allow_pickle"),
        (rewritten(lambda index, _: index["objects"].pop()), "no estimator"),
        (b"a,b\n1,2\n", "not a lowdim model"),
    ]:
        file.write_bytes(content)
        with pytest.raises(lowdim.InputError, match=cause):
            lowdim.load(file)
    with pytest.raises(FileNotFoundError):
        lowdim.load(file.with_name("absent"))
