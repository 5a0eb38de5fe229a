"""lowdim update."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from common import B, y
from numpy.testing import assert_allclose, assert_array_equal

import lowdim

TABLE = pd.DataFrame(B[:120, :6].round(3), columns=list("abcdef"))
TABLE = TABLE.assign(id=[f"{i:03d}" for i in range(120)], kind=np.array(list("xyz"))[y[:120]])
DIMS = ["dim1", "dim2"]
SAVE = "embed fit.csv --label kind --save-model m --quiet -o"


@pytest.fixture(autouse=True)
def tables(run):
    TABLE[:100].to_csv("fit.csv", index=False)
    TABLE[100:].iloc[:, ::-1].assign(note="=1+1").to_csv("new.csv", index=False)


def read(path):
    if path.endswith(".csv"):
        return pd.read_csv(path, dtype={"id": str}, float_precision="round_trip")
    return (
        pd.read_parquet(path)
        if path.endswith("parquet")
        else pd.read_excel(path, dtype={"id": str}, engine="calamine")
    )


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_the_model_grows_as_in_python_and_the_map_keeps_its_columns(run, suffix):
    run(f"{SAVE} old.{suffix}")
    expected = lowdim.load("m").partial_fit(TABLE[100:]).embedding_
    summary = run(f"update m new.csv --map old.{suffix} -o all.{suffix} --jobs 1").err
    assert "20 rows to 100" in summary
    assert_array_equal(lowdim.load("m").embedding_, expected)
    assert lowdim.load("m").estimator.n_jobs == -1
    grown = read(f"all.{suffix}")
    assert_allclose(grown[DIMS], expected, rtol=1e-12)
    assert grown[["id", "kind"]].equals(TABLE[["id", "kind"]])
    assert grown["added"].tolist() == grown["note"].notna().tolist() == [False] * 100 + [True] * 20
    assert grown["note"][100] == ("'=1+1" if suffix == "csv" else "=1+1")


def test_a_sorted_map_with_rows_left_out_follows_through_two_updates(run):
    holed = TABLE.assign(a=TABLE["a"].mask(TABLE.index % 25 == 3))
    for name, rows in ("fit", holed[:100]), ("new", holed[100:110]), ("more", holed[110:]):
        rows.to_csv(f"{name}.csv", index=False)
    run(f"{SAVE} old.csv --missing drop --method tsne")
    read("old.csv").sort_values("dim1").rename(columns={"dim1": "Dim1"}).to_csv(
        "sorted.csv", index=False
    )
    run("update m new.csv --map sorted.csv -o second.csv")
    run("update m more.csv --map second.csv -o third.csv")
    grown = read("third.csv").sort_values("id")
    assert grown["dim1"].isna().tolist() == holed["a"].isna().tolist()
    assert_array_equal(grown[DIMS].dropna(), lowdim.load("m").embedding_)
    assert grown["added"].tolist() == [False] * 110 + [True] * 10


def test_rows_that_were_only_placed_move_with_their_neighbours(run):
    run(f"{SAVE} old.csv --fit-sample 60")
    run("update m new.csv --map old.csv -o all.csv")
    old, grown = read("old.csv")[DIMS].to_numpy(), read("all.csv")[DIMS].to_numpy()
    moves = np.linalg.norm(grown[:100] - old, axis=1)
    assert moves.all()
    assert np.median(moves) < 0.06 * np.sqrt(old.var(axis=0).sum())


def test_an_estimator_saved_from_python_stays_one(run):
    lowdim.save(lowdim.Isomap().fit(B[:100]), "m")
    np.save("new.npy", B[100:120])
    before = Path("m").read_bytes()
    run("update m new.npy --save-model grown -o all.npy")
    assert Path("m").read_bytes() == before
    assert isinstance(lowdim.load("grown"), lowdim.Isomap)
    assert_array_equal(np.load("all.npy"), lowdim.load("m").partial_fit(B[100:120]).embedding_)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("m old.csv", 1, "lacks"),
        ("m new.csv --map fit.csv -o all.csv", 1, "dim1, dim2"),
        ("m new.csv --map other.csv -o all.csv", 1, "not this model's map"),
        ("m new.csv --map old.csv -o old.csv", 2, "is an input"),
        ("m new.csv --map old.csv", 2, "-o"),
        ("m new.csv -o all.h5ad", 2, "features of all rows"),
        ("m new.csv -o nowhere/all.csv", 1, "no folder"),
        ("fixed new.csv", 2, "cannot grow"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(run, line, code, message):
    run(f"{SAVE} old.csv")
    run("embed fit.csv --label kind --method cmds --save-model fixed --quiet -o other.csv")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert message in run(f"update {line}", code).err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
