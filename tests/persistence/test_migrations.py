"""The files of every format open whole. tests/saved_models/write.py wrote them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lowdim
from lowdim.core.validation import check_input
from lowdim.persistence.archive import VERSION

SAVED = Path(__file__).parents[1] / "saved_models"
FOLDERS = [SAVED / f"format{version}" for version in range(1, VERSION + 1)]


def files(pattern):
    found = [file for folder in FOLDERS for file in sorted(folder.glob(pattern))]
    assert len(found) >= 12 * len(FOLDERS)
    return pytest.mark.parametrize("file", found, ids=lambda f: str(f.relative_to(SAVED)))


def expected_of(file):
    return json.loads(file.with_name("expected.json").read_text())


def assert_placed_alike(Y, expected, name):
    # UMAP and t-SNE place a row by many steps in float32, which processors round differently.
    tolerances = {"umap": 2e-2, "tsne": 2e-2, "mds": 1e-3, "sammon": 1e-3, "spe": 1e-3}
    tolerances["pacmap"] = tolerances["umap"]
    width = np.nanmax(expected) - np.nanmin(expected)
    assert_allclose(Y, expected, rtol=0, atol=tolerances.get(name.split("-")[0], 1e-6) * width)


def fresh_novelty(model, rows):
    """The novelty in a new fit, on the distances to a model's points."""
    points, data = model._points, check_input(rows)
    fitted, new = np.arange(len(points)), np.arange(len(rows))
    batches = points.batch(), points.encode(data, new)
    D = np.concatenate([points.distances(batch, fitted) for batch in batches])
    metric, X = "precomputed", D
    if not points.is_precomputed:  # a matrix would merge distinct points at distance 0
        metric, X = lambda a, b: D[int(a[0]), int(b[0])], np.arange(len(D))[:, None]
    novelty = lowdim.UMAP(metric=metric, n_epochs=0).fit(X[fitted]).novelty(X[len(fitted) :])
    return np.where(points.find(data) < 0, novelty, 0)


@files("*.lowdim")
def test_each_method_places_rows_as_it_did(file):
    expected = expected_of(file)
    assert_placed_alike(
        lowdim.load(file).transform(expected["rows"]), expected[file.stem], file.stem
    )


@files("variants/*.lowdim")
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_each_variant_is_whole_and_survives_a_second_save(file, tmp_path):
    expected = expected_of(file)[file.stem]
    lowdim.save(first := lowdim.load(file), tmp_path / "again")
    novelty = fresh_novelty(first, expected["rows"])
    for model in first, lowdim.load(tmp_path / "again"):
        assert_placed_alike(model.transform(expected["rows"]), expected["transform"], file.stem)
        assert_allclose(model.novelty(expected["rows"]), novelty, rtol=1e-6, atol=1e-8)
        assert repr(model).split("init=")[0] == expected["repr"].split("init=")[0]
        for name, value in expected["attributes"].items():
            if np.asarray(value).dtype.kind == "f":
                assert_allclose(getattr(model, name), value, rtol=0, atol=1e-9)
            else:
                assert_array_equal(getattr(model, name), value)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_what_is_not_a_number_comes_back_too(folder):
    rows = np.array(expected_of(folder / "any")["rows"])
    framed = lowdim.load(folder / "variants" / "cmds-frame.lowdim")
    assert list(framed.transform(pd.DataFrame(rows, columns=list("xyz")))) == ["dim1", "dim2"]
    with pytest.raises(lowdim.InputError, match="same order"):
        framed.transform(pd.DataFrame(rows, columns=list("zyx")))
    sammon = lowdim.load(folder / "variants" / "sammon-smile.lowdim")
    assert lowdim.to_properties(sammon)["smile.sammon.step"] == "0.5"
    table = lowdim.load(folder / "command.lowdim")
    shuffled = pd.DataFrame(rows, columns=list("xyz")).assign(other="a")[["other", *"zxy"]]
    assert_array_equal(table.transform(shuffled), table.transform(rows))
    assert np.isfinite(table.transform([[np.nan, 0, 0]])).all()  # by the saved medians


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_isomap_goes_on_fitting(folder):
    model, rows = lowdim.load(folder / "isomap.lowdim"), expected_of(folder / "any")["rows"]
    fitted = model._points.decode(model._points.space.rows)
    whole = lowdim.Isomap().fit(np.r_[fitted, rows[2:3]])
    assert_allclose(model.partial_fit(rows[2:3]).embedding_, whole.embedding_, atol=1e-8)


@files("**/*.lowdim")
def test_the_parameters_of_the_fit_are_recovered(file):
    model = getattr(loaded := lowdim.load(file), "estimator", loaded)
    fitted = {"a": model.a_, "b": model.b_} if file.stem.startswith("umap") else {}
    if file.stem == "umap-set-later":
        fitted |= {"n_neighbors": 5}
    again = type(model)(**model.get_params() | fitted)
    # The settings come from the fit's parameters, and only that file's were changed later.
    assert model._settings == again._check(2)


def test_format_1_gives_what_it_recorded_and_none_for_the_rest():
    umap = lowdim.load(FOLDERS[0] / "umap.lowdim")
    assert (umap.a_, umap.b_) == pytest.approx((1.577, 0.895), abs=1e-3)
    assert (umap.recall_, umap.search_, umap.init_) == (None, None, None)
    assert lowdim.load(FOLDERS[0] / "variants" / "kpca-landmarks.lowdim").n_landmarks_ == 8
