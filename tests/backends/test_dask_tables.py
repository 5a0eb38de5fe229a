"""Large tables without a cluster: folders, --fit-sample, and the memory that reading takes."""

import socket
import tracemalloc
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from common import accuracy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from test_dask import BLOBS, LABELS

import lowdim
from lowdim.io.readers import parquet

X = BLOBS[:1800]
TABLE = pd.DataFrame(X).add_prefix("x").assign(n=range(1800), kind=[f"k{k}" for k in LABELS[:1800]])


def write_folder(table, name="cells", files=12):
    Path(name).mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[rows].to_parquet(f"{name}/part.{number}.parquet", index=False, row_group_size=64)
    table[:0].to_parquet(f"{name}/empty.parquet", index=False)
    Path(name, "_SUCCESS").touch()


def coordinates(path):
    """Having checked that every row came back, in order."""
    table = pd.read_parquet(path)
    pd.testing.assert_frame_equal(table[["n", "kind"]], TABLE[["n", "kind"]])
    return table[["dim1", "dim2"]].to_numpy()


@pytest.fixture
def deaf():
    """An address of our own, at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_folder_is_read_as_one_table(run):
    write_folder(TABLE)
    line = "embed cells -o map.parquet --method cmds --label kind"
    assert "1,800 rows of cells (13 files)" in run(line).err
    assert_array_equal(coordinates("map.parquet"), lowdim.ClassicalMDS().fit_transform(X))
    assert "inside the input" in run("embed cells -o cells/map.parquet", 2).err


def test_folder_names_are_carried_and_types_widened(run):
    for site, kind in ("a%20b", "int32"), ("7", "float64"):
        Path(f"cells/site={site}").mkdir(parents=True)
        table = pd.DataFrame(X[:20, :3] * 9).add_prefix("x").astype(kind)
        table.to_parquet(f"cells/site={site}/0.parquet")
    run("embed cells -o map.csv --method cmds")
    table, rows = pd.read_csv("map.csv"), np.r_[X[:20, :3] * 9, np.trunc(X[:20, :3] * 9)]
    assert list(table.site) == ["7"] * 20 + ["a b"] * 20
    np.testing.assert_allclose(table[["dim1", "dim2"]], lowdim.ClassicalMDS().fit_transform(rows))


def test_a_faulty_folder_is_refused(run):
    Path("none").mkdir()
    assert "without Parquet files" in run("embed none -o map.csv", 1).err
    write_folder(TABLE)
    TABLE.drop(columns="x3").to_parquet("cells/z.parquet")
    assert "z.parquet, only one has the column x3" in run("embed cells -o map.csv", 1).err
    Path("cells/z.parquet").write_text("notes")
    assert "z.parquet cannot be read" in run("embed cells -o map.csv", 1).err


@given(st.integers(1, 60), st.integers(1, 70), st.integers(1, 70))
def test_pieces_hold_every_row_once(tmp_path_factory, size, group, most):
    file = tmp_path_factory.mktemp("pieces") / "t.parquet"
    pq.write_table(pa.table({"a": np.arange(size)}), file, row_group_size=group)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_PIECE_CELLS", most)
        parts = [p.read(["a"], []).numbers[:, 0] for p in parquet.ParquetReader(file, "t").pieces()]
    assert max(map(len, parts)) <= most
    assert_array_equal(np.concatenate(parts), np.arange(size))


@pytest.mark.parametrize("name", ["cells", "cells.csv"])
def test_fit_sample_fits_some_rows_and_places_all(run, name):
    write_folder(TABLE) if name == "cells" else TABLE.to_csv(name, index=False)
    line = f"embed {name} -o map.parquet --fit-sample 400 --label kind --scale standard"
    assert "UMAP of 400 rows" in run(f"{line} --save-model m --report r.html").err
    table, model = pd.read_parquet("map.parquet"), lowdim.load("m")
    Y = table[["dim1", "dim2"]].to_numpy()
    assert list(table.n.astype(int)) == list(range(1800))
    assert_array_equal(Y, model.transform(X))
    fitted = np.flatnonzero(np.isin(Y[:, 0], model.embedding_[:, 0]))
    assert len(fitted) == 400
    assert 800 < fitted.mean() < 1000
    assert accuracy(Y, LABELS[:1800]) > 0.98


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_a_sample_of_all_rows_is_a_plain_fit(run, name):
    np.save(name, X[:200]) if name == "x.npy" else sp.save_npz(name, sp.csr_array(X[:200]))
    run(f"embed {name} -o all.npy --method isomap -q")
    run(f"embed {name} -o some.npy --method isomap --fit-sample 999 -q")
    assert_array_equal(np.load("some.npy"), np.load("all.npy"))


def test_a_gap_outside_the_sample_is_told_before_the_fit(run):
    write_folder(TABLE.assign(x2=TABLE.x2.mask(TABLE.n == 1500)))
    line = "embed cells -o map.parquet --fit-sample 50 --method cmds"
    refusal = run(f"{line} --missing error", 1).err
    assert "row 1501, column 'x2'" in refusal
    assert "Fitted" not in refusal
    assert "1 row left without" in run(f"{line} --missing drop").err
    assert np.flatnonzero(np.isnan(coordinates("map.parquet")[:, 0])).tolist() == [1500]
    assert "1 cell filled" in run(line).err
    assert np.isfinite(coordinates("map.parquet")).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o m.csv --fit-sample 9 --labels l.csv", "--label"),
        ("-o m.csv --fit-sample 9 --metric precomputed", "need features"),
        ("-o m.csv --scheduler {} --save-model -", "save it to a file"),
        ("-o m.h5ad --scheduler {}", "holds the features"),
    ],
)
def test_options_that_need_the_whole_table_are_refused(run, deaf, options, cause):
    assert cause in run(f"embed cells {options.format(deaf)}", 2).err


def test_an_absent_scheduler_is_named(run, deaf):
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        assert "no Dask scheduler" in run(f"embed cells -o map.csv --scheduler {deaf}", 1).err


@pytest.mark.parametrize(
    "options", ["x.npy --exclude 1 --scale standard", "x.npy --pca 9", "x.parquet"]
)
def test_the_command_holds_one_float32_copy(run, options):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((24_000, 6), "f4") @ rng.standard_normal((6, 1000), "f4")
    np.save("x.npy", rows)
    lists = pa.FixedSizeListArray.from_arrays(rows.ravel(), 1000)
    pq.write_table(pa.table({"v": lists}), "x.parquet", use_dictionary=False, compression=None)
    line = f"embed {options} -o map.npy --param n_epochs=1 --jobs 2"
    np.save("few.npy", rows[:6000, :400])
    run("embed few.npy -o map.npy --param n_epochs=1")  # imports and compiles
    tracemalloc.start()
    try:
        run(line)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.8 * rows.nbytes
