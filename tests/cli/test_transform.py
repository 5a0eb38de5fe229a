"""lowdim embed --save-model and --params, and lowdim transform."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lowdim
from lowdim.io import placing
from lowdim.io.readers.anndata import using_anndata
from lowdim.methods.registry import METHODS

X = (np.random.default_rng(0).normal(size=(80, 5)) * [1, 2, 3, 4, 5]).round(3)
TABLE = pd.DataFrame(X, columns=list("abcde")).assign(id=[f"{i:03d}" for i in range(80)])
NUMBERS = "dim1", "dim2", "novelty"
SAVE = "embed fit.csv -o fit_map.csv --save-model m --quiet"


@pytest.fixture(autouse=True)
def tables(run):
    TABLE[:60].to_csv("fit.csv", index=False)
    TABLE[60:].to_csv("new.csv", index=False)


def exactly(cell):
    return float(cell or "nan")


def read(path="map.csv"):
    return pd.read_csv(path, dtype={"id": str}, converters=dict.fromkeys(NUMBERS, exactly))


def coordinates(path="map.csv"):
    return read(path)[["dim1", "dim2"]].to_numpy()


@pytest.mark.parametrize("method", METHODS)
def test_fitted_rows_return_to_their_places(run, method):
    run(f"{SAVE} --method {method} --scale robust --pca 4")
    TABLE.iloc[::-1, ::-1].assign(extra=1.5).to_csv("all.csv", index=False, sep=";", decimal=",")
    assert "5 columns by name" in run("transform m all.csv -o map.csv").err
    assert list(read().columns) == ["id", "extra", "novelty", "dim1", "dim2"]
    assert list(read().id) == list(TABLE.id[::-1])
    assert_array_equal(coordinates()[::-1][:60], coordinates("fit_map.csv"))
    assert_array_equal(coordinates()[::-1], lowdim.load("m").transform(X))


def test_the_columns_scaling_and_pca_are_the_fits(run):
    run(f"{SAVE} --method isomap --exclude b --scale standard --pca 3")
    run("transform m new.csv -o map.csv --novelty")
    steps, chosen = make_pipeline(StandardScaler(), PCA(3)), X[:, [0, 2, 3, 4]]
    isomap, new = (
        lowdim.Isomap().fit(steps.fit_transform(chosen[:60])),
        steps.transform(chosen[60:]),
    )
    assert_allclose(coordinates(), isomap.transform(new), atol=1e-8)
    assert_allclose(read().novelty, isomap.novelty(new))
    model = lowdim.load("m")
    for rows in TABLE[60:].iloc[:, ::-1], pl.DataFrame(TABLE[60:].to_dict("list")), chosen[60:]:
        assert_array_equal(model.transform(rows), coordinates())
        assert_array_equal(model.novelty(rows), read().novelty)
    for rows, cause in (X, "needs these 4: a, c, d, e"), (TABLE.drop(columns="c"), "needs: c"):
        with pytest.raises(lowdim.InputError, match=cause):
            model.transform(rows)


@pytest.mark.parametrize("fitted", [X[:60], TABLE.iloc[:60, :5]], ids=["array", "frame"])
def test_a_model_from_python_reads_any_format(run, fitted):
    model = lowdim.ClassicalMDS().fit(fitted)
    lowdim.save(model, "m")
    np.save("new.npy", X[60:])
    sp.save_npz("new.npz", sp.csr_array(X[60:]))
    TABLE[60:].to_parquet("new.parquet")
    TABLE[60:].to_excel("new.xlsx", index=False)
    TABLE[60:].to_csv("bare.csv", index=False, header=False)
    for name in "new.csv", "new.npy", "new.npz", "new.parquet", "new.xlsx", "bare.csv":
        run(f"transform m {name} -o map.npy")
        assert_array_equal(np.load("map.npy"), model.transform(X[60:]))
    np.save("wide.npy", np.c_[X[60:, :1] * 2, X[60:]])
    assert "the model needs 5" in run("transform m wide.npy -o map.npy", 1).err
    run("transform m wide.npy -o map.csv --exclude 1")
    assert_array_equal(coordinates(), model.transform(X[60:]))


def test_columns_without_names_keep_their_places(run):
    np.save("fit.npy", X[:60])
    run("embed fit.npy -o fit_map.csv --save-model m --method cmds --exclude 2")
    for rows in X[:60], X[:60, [0, 2, 3, 4]]:
        np.save("new.npy", rows)
        assert "by position" in run("transform m new.npy -o map.csv").err
        assert_array_equal(coordinates(), coordinates("fit_map.csv"))


def test_distances_are_matched_by_the_rows_names(run):
    names = [f"town{i}" for i in range(80)]
    D = pd.DataFrame(cdist(X, X), names, names)
    D.iloc[:60, :60].to_csv("fit.csv")
    D.iloc[60:, 59::-1].to_csv("new.csv")
    run(f"{SAVE} --method cmds --metric precomputed")
    run("transform m new.csv -o map.csv")
    expected = lowdim.ClassicalMDS().fit(X[:60]).transform(X[60:])
    assert_allclose(abs(coordinates()), abs(expected), atol=1e-7)


def test_new_novelty_takes_the_name_and_an_earlier_one_is_kept(run):
    run(f"{SAVE} --method cmds")
    with using_anndata() as anndata:
        cells = anndata.AnnData(X[60:, ::-1], obs={"novelty": np.full(20, 7.0)})
        cells.var_names = list("edcba")
        cells.write_h5ad("new.h5ad")
    run("transform m new.h5ad -o map.h5ad --novelty")
    cells, model = anndata.read_h5ad("map.h5ad"), lowdim.load("m")
    assert_array_equal(cells.obsm["X_cmds"], model.transform(X[60:]))
    assert_array_equal(cells.obs["novelty"], model.novelty(X[60:]))
    assert set(cells.obs["novelty_2"]) == {7}
    assert "coordinates alone" in run("transform m new.h5ad -o map.npy --novelty", 2).err


def test_missing_cells_follow_the_fit_unless_told_otherwise(run):
    TABLE[60:62].assign(c=[np.nan, 1.0]).to_csv("new.csv", index=False)
    run(f"{SAVE} --method cmds --missing median")
    run("transform m new.csv -o map.csv")
    filled = TABLE[60:62].assign(c=[np.median(X[:60, 2]), 1.0])
    assert_allclose(coordinates(), lowdim.load("m").transform(filled))
    assert "1 row left without" in run("transform m new.csv -o map.csv --missing drop").err
    assert np.isnan(coordinates()).tolist() == [[True, True], [False, False]]
    assert "no rows to fill" in run("transform m new.csv -o map.csv --missing auto", 2).err
    run(f"{SAVE} --method cmds --missing error")
    assert "row 1 (line 2), column 'c' is empty" in run("transform m new.csv -o map.csv", 1).err
    assert "no medians" in run("transform m new.csv -o map.csv --missing median", 2).err


def test_a_fault_leaves_every_file_whole(run):
    run(f"{SAVE} --method cmds")
    Path("map.csv").write_text("earlier")
    Path("cut").write_bytes(Path("m").read_bytes()[:-40])
    TABLE.drop(columns=["b", "e"]).to_csv("narrow.csv")
    Path("late.csv").write_text("a,b,c,d,e\n" + "1.5,2,3,4,5\n" * 60_000 + "1,2\n")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert "needs: b, e" in run("transform m narrow.csv -o map.csv", 1).err
    assert "cut is damaged" in run("transform cut new.csv -o map.csv", 1).err
    assert "line 60002" in run("transform m late.csv -o map.csv", 1).err
    assert "is an input" in run("transform m new.csv -o new.csv", 2).err
    assert "is an input" in run("embed fit.csv -o map.csv --save-model fit.csv", 2).err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize("out", ["map.npy", "map.parquet"])
def test_memory_does_not_grow_with_the_rows(run, monkeypatch, out):
    monkeypatch.setattr(placing, "_BATCH_ROWS", 60_000)  # so a batch holds two blocks
    model, peaks = lowdim.ClassicalMDS().fit(X), []
    lowdim.save(model, "m")
    for count in 1000, 250_000, 1_000_000:
        rows = np.random.default_rng(1).normal(size=(count, 5))
        np.save("new.npy", rows)
        tracemalloc.start()
        run(f"transform m new.npy -o {out} --no-novelty")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
    written = np.load(out) if out == "map.npy" else pd.read_parquet(out).to_numpy()
    assert_array_equal(written[::997], model.transform(rows[::997]))


def test_params_choose_the_method_and_param_goes_on_top(run):
    Path("keys").write_text(
        "\ufeff# c\r\n! d\r\n  smile.isomap.k : 9\r\nsmile.isomap.d=3\r\n", "utf-8"
    )
    run("embed fit.csv -o map.npy --scale none --params keys --param n_components=1")
    expected = lowdim.Isomap(n_neighbors=9, conformal=True, n_components=1).fit_transform(X[:60])
    assert_array_equal(np.load("map.npy"), expected)
    assert "no key for" in run("embed fit.csv -o map.npy --params keys --method lle", 2).err
    Path("keys").write_text("smile.isomap.k=9\nsmile.lle.k=11\n")
    assert "isomap and lle" in run("embed fit.csv -o map.npy --params keys", 2).err
    run("embed fit.csv -o map.npy --scale none --params keys --method lle")
    expected = lowdim.LocallyLinearEmbedding(n_neighbors=11).fit_transform(X[:60])
    assert_array_equal(np.load("map.npy"), expected)
    Path("keys").write_text("smile.isomap.k 9\n")
    assert "is not a key" in run("embed fit.csv -o map.npy --params keys", 2).err
