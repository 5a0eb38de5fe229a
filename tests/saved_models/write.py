"""Write a small model of each method, and where it places some rows.

Every later release must open a released format's files, so once a format is released its folder
is never written again. Until then: python tests/saved_models/write.py
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import lowdim
from lowdim.cli.app import app
from lowdim.methods.registry import METHODS
from lowdim.persistence.archive import VERSION

rng = np.random.default_rng(0)
U = rng.random((28, 2))
X = np.c_[np.cos(3 * U[:, 0]), np.sin(3 * U[:, 0]), 2 * U[:, 1]].round(4)
FITTED, ROWS = X[:20], X[18:]  # two rows that the models know, and eight new ones


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, title in METHODS.items():
        model = getattr(lowdim, title)(**{"perplexity": 5} if name == "tsne" else {})
        lowdim.save(model.fit(FITTED), folder / f"{name}.lowdim")
    with tempfile.TemporaryDirectory() as scratch:
        table = f"{scratch}/table.csv"
        np.savetxt(table, FITTED, "%.4f", ",", header="x,y,z", comments="")
        steps = ["--method", "cmds", "--scale", "standard", "--pca", "2", "--missing", "median"]
        outputs = ["-o", f"{scratch}/map.csv", "--save-model", str(folder / "command.lowdim")]
        app(["embed", table, "--quiet", *steps, *outputs], standalone_mode=False)
    expected = {"rows": ROWS} | {
        file.stem: lowdim.load(file).transform(ROWS) for file in sorted(folder.glob("*.lowdim"))
    }
    lines = [f' "{name}": {json.dumps(Y.round(9).tolist())}' for name, Y in expected.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(Path(__file__).parent / f"format{VERSION}")
