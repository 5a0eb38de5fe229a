"""scanpy's `pp.neighbors` and `tl.umap` on 70,000 rows of 50 components: `make bench-scanpy`.

    python -m benchmarks.single_cell [ROWS]

Each entry runs twice in a process of its own. The first run is what a script pays, with whatever
the two calls import and compile, and the second what a notebook pays afterwards. lowdim's kernels
are on disk by then, as are those that the peers keep. It prints a Markdown table.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.neighbors import NearestNeighbors

from benchmarks.scores import SLACK, K, score_maps
from benchmarks.workloads import load

PEER = "scanpy's default"
# The arguments of `lowdim.compat.install`, or None if it is not called
ENTRIES = {PEER: None, "`install()`": {}, "`install(search=False)`": {"search": False}}
CHECKED_ROWS = 2000  # whose true neighbours measure a search


def work(label: str, rows: int, n_runs: int, out: str) -> None:
    """Time one entry, and save its map and its seconds."""
    import scanpy as sc

    warnings.simplefilter("ignore")
    # pynndescent 0.7 and later return a sparse array, on which scanpy 1.11 calls this.
    sp.csr_array.getnnz = sp.csr_matrix.getnnz
    X, runs = load("images-50", rows)[0], []
    for _ in range(n_runs):
        adata = sc.AnnData(obsm={"X_pca": X}, shape=(len(X), 100))
        marks = [(time.perf_counter(), time.process_time())]
        if ENTRIES[label] is not None:
            import lowdim.compat

            lowdim.compat.install(**ENTRIES[label])
        for step in sc.pp.neighbors, sc.tl.umap:
            step(adata)
            marks.append((time.perf_counter(), time.process_time()))
        runs.append(np.diff(marks, axis=0))
    listed = adata.obsp["distances"][:CHECKED_ROWS].indices.reshape(CHECKED_ROWS, -1)
    np.savez(out, seconds=runs, embedding=adata.obsm["X_umap"], listed=listed)


def measure(label: str, rows: int, n_runs: int, out: Path) -> dict[str, np.ndarray]:
    arguments = json.dumps([label, rows, n_runs, str(out)])
    code = f"from benchmarks.single_cell import work; work(*{arguments})"
    subprocess.run([sys.executable, "-c", code], check=True)
    return dict(np.load(out))


def main(rows: str = "70000") -> None:
    X, labels = load("images-50", int(rows))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result.npz")
        for label in list(ENTRIES)[:2]:  # fills each side's cache of kernels
            measure(label, len(X), 1, out)
        results = {label: measure(label, len(X), 2, out) for label in ENTRIES}
    maps = [result["embedding"] for result in results.values()]
    scores = dict(zip(ENTRIES, score_maps(X, labels, maps), strict=True))
    times = ["`pp.neighbors`", "`tl.umap`", "Both", "Faster by", "CPU seconds"]
    true = NearestNeighbors(n_neighbors=K + 1).fit(X).kneighbors(X[:CHECKED_ROWS])[1][:, 1:]
    columns = ["Entry", "Run", *times, "Neighbours found", *SLACK, "Equal quality"]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for run, name in enumerate(["first", "second"]):
        for label, result in results.items():
            (wall, cpu), own = result["seconds"][run].T, scores[label]
            ratio = results[PEER]["seconds"][run, :, 0].sum() / wall.sum()
            lower = [key for key in SLACK if own[key] < scores[PEER][key] - SLACK[key]]
            cells = [label, name, *(f"{seconds:.1f} s" for seconds in (*wall, wall.sum()))]
            cells += [f"{ratio:.1f}×", f"{cpu.sum():.1f}"]
            found = (true[:, :, None] == result["listed"][:, None]).any(axis=2).mean()
            cells += [f"{score:.3f}" for score in (found, *(own[key] for key in SLACK))]
            print("| " + " | ".join([*cells, f"no: {', '.join(lower)}" if lower else "yes"]) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
