"""Time the card against its targets, the CPU on all cores, and cuML if it is there: make bench-gpu.

The data are made here, so nothing is downloaded. Each fit runs in a process of its own, the card's
first, and one that would pass the deadline is left out. On the host the sizes are tiny, and the
times say nothing of a card.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

import lowdim
from benchmarks.scores import SLACK, score_maps
from lowdim.backends.cuda.device import ON_HOST
from lowdim.runtime.backend import backend_for

DEADLINE = 450  # seconds, so that the whole ends within eight minutes
HOST_ONE_IN = 500  # rows
WARM_UP_ROWS = 50_000  # enough to reach the kernels of large data
SCORED_ROWS = 10_000  # the same sample of every map, scored as if it were all


class Case(NamedTuple):
    method: str
    n_rows: int
    n_columns: int
    metric: str
    target: float  # seconds on an H100


CASES = [
    Case("UMAP", 1_000_000, 50, "euclidean", 2),
    Case("TSNE", 1_000_000, 50, "euclidean", 5),
    Case("UMAP", 1_000_000, 768, "cosine", 5),
    Case("UMAP", 10_000_000, 50, "euclidean", 20),
]


def clusters(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty overlapping classes in sixteen dimensions, bent into more columns, with noise."""
    rng = np.random.default_rng(0)
    centers, spreads = 1.2 * rng.normal(size=(20, 16)), rng.uniform(0.3, 1.2, (20, 16))
    bend = rng.normal(size=(16, n_columns)).astype(np.float32) / 6
    X, labels = np.empty((n_rows, n_columns), np.float32), rng.integers(20, size=n_rows)
    for start in range(0, n_rows, 20_000):
        some = labels[start : start + 20_000]
        latent = centers[some] + spreads[some] * rng.standard_normal((len(some), 16), np.float32)
        noise = rng.random((len(some), n_columns), np.float32) - 0.5
        X[start : start + 20_000] = np.tanh(latent.astype(np.float32) @ bend) + 0.2 * noise
    return X, labels


def measure(case: Case, runner: str) -> dict[str, float]:
    """The seconds of a warm fit from host memory, and its map's scores."""
    X, labels = clusters(case.n_rows, case.n_columns)

    def fit(rows: np.ndarray) -> np.ndarray:
        if runner == "cuml":
            import cuml

            return np.asarray(getattr(cuml, case.method)(metric=case.metric).fit_transform(rows))
        model = getattr(lowdim, case.method)(metric=case.metric, device=runner, verbose=False)
        return model.fit_transform(rows)

    # A card is warm once its memory pool and its FFT plans are those of the whole.
    fit(X[:WARM_UP_ROWS] if runner == "cpu" else X)
    began = time.perf_counter()
    Y = fit(X)
    seconds = time.perf_counter() - began
    sample = X[:SCORED_ROWS]
    if case.metric == "cosine":
        sample = sample / np.linalg.norm(sample, axis=1, keepdims=True)
    return {"seconds": seconds, **score_maps(sample, labels[:SCORED_ROWS], [Y[:SCORED_ROWS]])[0]}


def main() -> None:
    """Print a line for each case and runner. Fail if the card gave no map."""
    ends, on_host = time.monotonic() + DEADLINE, os.environ.get(ON_HOST) == "1"
    cupy = backend_for(device="cuda").device.cupy
    runtime = cupy.cuda.runtime
    name = b"the host" if on_host else runtime.getDeviceProperties(runtime.getDevice())["name"]
    print(f"'cuda' is {name.decode()}, and 'cpu' has {os.cpu_count()} cores.")
    cases = [c._replace(n_rows=c.n_rows // HOST_ONE_IN) for c in CASES] if on_host else CASES
    others = ["cpu", "cuml"] if find_spec("cuml") else ["cpu"]
    runs = [(case, "cuda") for case in cases] + [(case, one) for case in cases for one in others]
    print(f"{'':36}{'':6}{'seconds':>9}{'target':>8}" + "".join(f"{s:>12}" for s in SLACK))
    has_failed = False
    for case, runner in runs:
        title = f"{case.method} {case.n_rows:,} x {case.n_columns}, {case.metric}"
        print(f"{title:36}{runner:6}", end="", flush=True)
        command = [sys.executable, "-m", "benchmarks.gpu", json.dumps([case, runner])]
        try:
            printed = subprocess.check_output(command, timeout=max(ends - time.monotonic(), 0))
        except subprocess.SubprocessError as error:
            print("out of time" if isinstance(error, subprocess.TimeoutExpired) else "failed")
            has_failed |= runner == "cuda"
            continue
        result = json.loads(printed.splitlines()[-1])
        target = f"{case.target:g}" if runner == "cuda" and not on_host else ""
        scores = "".join(f"{result[score]:12.4f}" for score in SLACK)
        print(f"{result['seconds']:9.2f}{target:>8}{scores}", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    if sys.argv[1:]:
        fields, chosen = json.loads(sys.argv[1])
        print(json.dumps(measure(Case(*fields), chosen)))
    else:
        main()
