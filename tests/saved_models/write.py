"""Write small models into a folder, with what they hold and where they place some rows.

    python tests/saved_models/write.py tests/saved_models/format2

Every later release must open a released format's files, so a file that exists is never written
again. Remove those of an unreleased format to renew them.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import lowdim

U = np.random.default_rng(0).random((28, 2))
X = np.c_[np.cos(3 * U[:, 0]), np.sin(3 * U[:, 0]), 2 * U[:, 1]].round(4)
FITTED, ROWS = X[:20], X[18:]  # two rows that the models know, and eight new ones
METHODS = {
    "umap": lowdim.UMAP(),
    "tsne": lowdim.TSNE(perplexity=5),
    "faithful": lowdim.FaithfulMap(perplexity=5),
    "isomap": lowdim.Isomap(),
    "lle": lowdim.LocallyLinearEmbedding(),
    "laplacian": lowdim.LaplacianEigenmap(),
    "diffusion": lowdim.DiffusionMap(),
    "kpca": lowdim.KernelPCA(),
    "cmds": lowdim.ClassicalMDS(),
    "mds": lowdim.MDS(),
    "sammon": lowdim.Sammon(),
    "spe": lowdim.SPE(),
    "phate": lowdim.PHATE(),
    "pacmap": lowdim.PaCMAP(n_neighbors=5, local=True),
}


def variants():
    """Fitted models that hold what the plain ones do not, each with some rows to place."""
    pieces, astray = np.r_[FITTED, FITTED[:9] + 50, FITTED[:2], [[-900, 0, 0]]], ROWS[:4] + 50
    for name in "isomap", "lle", "diffusion":
        model = type(METHODS[name])(n_neighbors=5).fit(pieces)
        yield f"{name}-components", model, np.r_[ROWS, astray]
    largest = lowdim.LaplacianEigenmap(n_neighbors=5, t=2, disconnected="largest").fit(pieces)
    yield "laplacian-largest", largest, np.r_[ROWS, astray]
    for name, model in {
        "isomap-landmarks": lowdim.Isomap(n_landmarks=8, conformal=True, symmetrize="mutual"),
        "isomap-prototypes": lowdim.Isomap(n_prototypes=12, n_neighbors="adaptive"),
        "isomap-radius": lowdim.Isomap(radius=1.2, n_neighbors=None, max_angle=80),
        "cmds-landmarks": lowdim.ClassicalMDS(
            n_landmarks=8, metric="manhattan", additive_constant=True
        ),
        "kpca-landmarks": lowdim.KernelPCA(kernel="matern", n_landmarks=8),
        "kpca-linear": lowdim.KernelPCA(kernel="linear", fit_inverse_transform=True),
        "mds-landmarks": lowdim.MDS(metric_mds=False, n_landmarks=12, n_init=2),
        "spe-minkowski": lowdim.SPE(metric="minkowski", metric_params={"p": 3}),
    }.items():
        yield name, model.fit(FITTED), ROWS
    sparse, rows = sp.csr_array(FITTED * (FITTED > 0.3)), ROWS * (ROWS > 0.3)
    yield "umap-sparse", lowdim.UMAP(metric="cosine", init=U[:20]).fit(sparse), rows
    yield "kpca-sparse", lowdim.KernelPCA(kernel="poly").fit(sparse), rows
    D, to_rows = cdist(FITTED, FITTED), cdist(ROWS, FITTED)
    yield "sammon-distances", lowdim.Sammon(metric="precomputed").fit(D), to_rows
    near = lowdim.Isomap(metric="precomputed", n_neighbors=5).fit(sp.csr_array(D * (D < 1.5)))
    yield "isomap-sparse-distances", near, to_rows
    yield "kpca-precomputed", lowdim.KernelPCA(kernel="precomputed").fit(-D), -to_rows
    frame = pd.DataFrame(FITTED, columns=list("xyz"))
    yield "cmds-frame", lowdim.ClassicalMDS().set_output(transform="pandas").fit(frame), ROWS
    later = lowdim.UMAP(n_neighbors=5, spread=0.05, min_dist=0.01).fit(FITTED)
    yield "umap-set-later", later.set_params(n_neighbors=9, n_components=3, metric="l1"), ROWS
    yield "tsne-equal-rows", lowdim.TSNE().fit(np.ones((4, 3))), ROWS
    yield "sammon-smile", lowdim.from_properties({"smile.sammon.step": 0.5}).fit(FITTED), ROWS


def write_command_model(file):
    with tempfile.TemporaryDirectory() as scratch:
        table = f"{scratch}/table.csv"
        np.savetxt(table, FITTED, "%.4f", ",", header="x,y,z", comments="")
        steps = ["--method", "cmds", "--scale", "standard", "--pca", "2", "--missing", "median"]
        outputs = ["-o", f"{scratch}/map.csv", "--save-model", file, "--quiet"]
        subprocess.run(
            [sys.executable, "-m", "lowdim", "embed", table, *steps, *outputs], check=True
        )


def plain(value):
    value = value.toarray() if sp.issparse(value) else np.asarray(value)
    return (value.round(9) if value.dtype.kind == "f" else value).tolist()


def write_json(file, entries):
    lines = [f' "{name}": {json.dumps(value)}' for name, value in entries.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_plain_models(folder):
    for name, model in METHODS.items():
        lowdim.save(model.fit(FITTED), folder / f"{name}.lowdim")
    write_command_model(folder / "command.lowdim")
    placed = {f.stem: lowdim.load(f).transform(ROWS) for f in sorted(folder.glob("*.lowdim"))}
    write_json(folder / "expected.json", {k: plain(v) for k, v in {"rows": ROWS, **placed}.items()})


def write_variants(folder):
    expected = {}
    for name, model, rows in variants():
        lowdim.save(model, folder / f"{name}.lowdim")
        names = [name for name in vars(model) if name.endswith("_") and name != "graph_"]
        expected[name] = {
            "repr": repr(model),
            "rows": rows.tolist(),
            "transform": plain(model.transform(rows)),
            "novelty": plain(model.novelty(rows)),
            "attributes": {name: plain(getattr(model, name)) for name in names},
        }
    write_json(folder / "expected.json", expected)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    root = Path(sys.argv[1])
    for folder, write in (root, write_plain_models), (root / "variants", write_variants):
        if not folder.exists():
            folder.mkdir()
            write(folder)
