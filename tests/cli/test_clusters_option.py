"""lowdim embed --clusters."""

import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

GROUPS = np.repeat([0, 1, 2], [150, 90, 60])
X = np.random.default_rng(0).normal(size=(300, 4)) + 15 * np.eye(4)[GROUPS]
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(id=[f"R{i}" for i in range(300)])
EMBED = "embed t.csv --method cmds --scale none --clusters"


@pytest.mark.parametrize(
    ("out", "read"),
    [("m.csv", pd.read_csv), ("m.parquet", pd.read_parquet)],
)
def test_the_column_comes_last_and_a_carried_one_is_kept(run, out, read):
    TABLE.assign(cluster="old", d=TABLE["d"].mask(TABLE.index == 3)).to_csv("t.csv", index=False)
    printed = run(f"{EMBED} --missing drop -o {out}")
    written = read(out)
    assert list(written) == ["id", "cluster_2", "dim1", "dim2", "cluster"]
    assert written["cluster"].tolist() == np.where(TABLE.index == 3, -1, GROUPS).tolist()
    assert "Clusters 3 groups are apart in the data" in printed.err


def test_a_sample_labels_every_row_and_explain_reads_the_column(run):
    TABLE.to_csv("t.csv", index=False)
    assert "in the sample, 3 groups" in run(f"{EMBED} --fit-sample 200 -o m.csv --plot m.svg").err
    assert pd.read_csv("m.csv")["cluster"].tolist() == GROUPS.tolist()
    assert Path("m.svg").read_text().count('id="legend_') == 1
    found = json.loads(run("explain t.csv --labels m.csv --json").out)["groups"]
    assert [group["n_rows"] for group in found] == [150, 90, 60]


def test_anndata_keeps_its_own_clusters(run):
    obs = pd.DataFrame({"cluster": pd.Categorical(["old"] * 300)}, TABLE["id"].astype(object))
    anndata.AnnData(X, obs).write_h5ad("t.h5ad")
    run("embed t.h5ad --method cmds --scale none --clusters -o m.h5ad")
    obs = anndata.read_h5ad("m.h5ad").obs
    assert obs["cluster"].tolist() == GROUPS.astype(str).tolist()
    assert set(obs["cluster_2"]) == {"old"}


def test_what_cannot_hold_or_give_clusters_is_refused(run):
    TABLE.to_csv("t.csv", index=False)
    assert "only the coordinates" in run(f"{EMBED} -o m.npy", 2).err
    kernel = "embed t.csv --method kpca --param kernel=precomputed --clusters -o m.csv"
    assert "not a kernel matrix" in run(kernel, 2).err
    assert [file.name for file in Path().iterdir()] == ["t.csv"]
