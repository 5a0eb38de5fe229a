"""What is timed. A contender takes the rows, does any untimed preparation, and returns the work."""

import importlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Work = Callable[[], dict]
Contender = Callable[[np.ndarray], Work]


def make(path: str, params: dict):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)(**params)


def fit(path: str, **params) -> Contender:
    def work(X):
        if path == "fastumap.umap_project":
            return {"map": make(path, {"matrix": X} | params)}
        model = make(path, params)
        if path.startswith("openTSNE"):
            return {"map": np.array(model.fit(X))}
        return {"map": model.fit_transform(X)}

    return lambda X: lambda: work(X)


def transform(path: str, **params) -> Contender:
    """Place the last seventh of the rows in a map of the others."""

    def prepare(X):
        known, new = np.split(X, [len(X) * 6 // 7])
        fitted = make(path, params).fit(known)
        Y = np.array(getattr(fitted, "embedding_", fitted))
        return lambda: {"fitted": Y, "placed": np.array(fitted.transform(new))}

    return prepare


def transform_one(path: str) -> Contender:
    """Place one of the last seventh of the rows in a map of the others, another each time."""

    def prepare(X):
        known, new = np.split(X, [len(X) * 6 // 7])
        model, rows = make(path, {}).fit(known), itertools.cycle(new[:, None])
        model.transform(next(rows))  # builds what all later rows share
        return lambda: {"rows": len(model.transform(next(rows)))}

    return prepare


def partial_fit(X: np.ndarray) -> Work:
    """Each repeat adds another row."""
    model, rows = make("lowdim.Isomap", {}).fit(X[:-20]), iter(X[-20:])
    return lambda: {"rows": len(model.partial_fit(next(rows)[None]).embedding_)}


def search(X: np.ndarray) -> Work:
    """The kNN graph that Isomap asks for."""
    return lambda: {"recall": make("lowdim.neighbor_graph", {"X": X, "recall": 0.999}).recall}


def judging(path: str, **params) -> Contender:
    """Score a map of the rows: their first two principal components."""

    def prepare(X):
        module, _, name = path.rpartition(".")
        judge = getattr(importlib.import_module(module), name)
        Y = X @ np.linalg.eigh(np.cov(X[:2000].T))[1][:, -2:].astype(X.dtype)
        return lambda: {
            "value": score if isinstance(score := judge(X, Y, **params), float) else np.nan
        }

    return prepare


def with_csv(work: Callable[[Path], object]) -> Contender:
    """Work on the rows as a CSV file of whole pixel values."""

    def prepare(X):
        import polars

        folder = tempfile.TemporaryDirectory()
        polars.DataFrame(np.rint(X * 255).astype(np.uint8)).write_csv(Path(folder.name, "in.csv"))
        return lambda: work(Path(folder.name, "in.csv")) and {}

    return prepare


def embed_command(*options: str) -> Contender:
    def run(file: Path) -> bool:
        command = [sys.executable, "-m", "lowdim", "embed", file, "-o", file.with_name("out.csv")]
        return bool(subprocess.run([*command, *options], check=True, capture_output=True))

    return with_csv(run)


def read_and_fit(X: np.ndarray) -> Work:
    """The allowance for the command: a fit, and one and a half times what pandas needs."""
    import pandas

    def run(file: Path) -> bool:
        began = time.perf_counter()
        pandas.read_csv(file)
        time.sleep((time.perf_counter() - began) / 2)
        return bool(make("lowdim.UMAP", {}).fit(X))

    return with_csv(run)(X)


def process(program: str, compiled: bool) -> Contender:
    """A whole Python process, with an empty kernel cache or with the one that it has filled."""
    code = f"from sklearn.datasets import load_digits; X = load_digits().data; {program}"

    def run() -> dict:
        with tempfile.TemporaryDirectory() as empty:
            cache = {} if compiled else {"NUMBA_CACHE_DIR": empty}
            # An installed package has its bytecode.
            environment = os.environ | cache | {"PYTHONDONTWRITEBYTECODE": ""}
            subprocess.run([sys.executable, "-c", code], check=True, env=environment)
        return {}

    return lambda X: run
