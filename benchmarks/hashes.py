"""Check that a change alters no bit of any map: make same-bits REF=<commit>.

Bits repeat only on one machine, so no hash is committed. `record` runs under the reference
commit, and writes its hashes and saved models into a folder. `check` repeats the fits with the
working tree, and also places rows with the reference's files and with files of its own.
Only public names are used, so that any commit can be the reference.
"""

import hashlib
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import lowdim
from lowdim.datasets import swiss_roll

NEW_ROWS = 60
SHORT = {"n_epochs": 30, "max_iter": 30}
# Attributes that are computed when they are read.
PROPERTIES = "residual_variance_", "short_circuits_", "graph_", "eigenvectors_"


class Case(NamedTuple):
    model: Any
    X: Any
    new: Any
    options: dict[str, Any] | None = None  # for fit
    can_be_saved: bool = True


def digest(value: Any) -> str:
    if sp.issparse(value):
        return digest(np.r_[value.indptr, value.indices, value.data])
    array = np.ascontiguousarray(value)
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:16]


def blobs(size: int, width: int, rank: int | None = None) -> np.ndarray:
    rng = np.random.default_rng([size, width])
    X = rng.normal(size=(size + NEW_ROWS, rank or width))
    X[:, :3] += 3 * np.eye(3)[np.arange(len(X)) % 3]
    return X if rank is None else X @ rng.normal(size=(rank, width))


def split(X: Any) -> tuple[Any, Any]:
    return X[:-NEW_ROWS], X[-NEW_ROWS:]


def inputs() -> dict[str, tuple[Any, Any, str]]:
    """Fitted rows, new rows and the metric, for each form of input."""
    X, new = split(blobs(300, 20))
    D = cdist(np.r_[X, new], X)
    nearest = sp.csr_array(np.where(np.sort(D, axis=1)[:, [100]] >= D, D, 0))
    sheet = swiss_roll(500)[0]
    pieces = np.r_[sheet[:300], sheet[:140] + 200, sheet[:3] - 300, [[900, 0, 0]], sheet[:9]]
    large = blobs(5300, 24, 6)
    return {
        "dense": (X, new, "euclidean"),
        "cosine": (X, new, "cosine"),
        "hamming": (X > 0, new > 0, "hamming"),
        "sparse": (sp.csr_array(X * (X > 0.5)), sp.csr_array(new * (new > 0.5)), "euclidean"),
        "sparse cosine": (sp.csr_array(X * (X > 0.5)), new * (new > 0.5), "correlation"),
        "precomputed": (*split(D), "precomputed"),
        "sparse precomputed": (*split(nearest), "precomputed"),
        "components": (pieces, np.r_[sheet[440:], sheet[440:] + 200], "euclidean"),
        "equal rows": (np.ones((5, 20)), new, "euclidean"),
        "large": (*split(large), "euclidean"),
        "large sparse": (*split(sp.csr_array(large * (large > 1))), "manhattan"),
    }


def every_estimator() -> Iterator[tuple[str, Case]]:
    kinds = [getattr(lowdim, name) for name in sorted(lowdim.__all__)]
    for kind in [kind for kind in kinds if hasattr(kind, "novelty") and hasattr(kind, "fit")]:
        known = kind().get_params()
        for form, (X, new, metric) in inputs().items():
            given = {"metric": metric, **(SHORT if "large" in form else {})}
            given = {name: value for name, value in given.items() if name in known}
            uses_graph = "n_neighbors" in known or "perplexity" in known
            if form == "sparse precomputed" and not (uses_graph or "init" in known):
                continue
            if form == "large sparse" and kind is lowdim.LocallyLinearEmbedding:
                continue  # a minute of solving, by a path that "large" takes too
            if metric == "precomputed" and "kernel" in known:
                given, X, new = {"kernel": metric}, np.exp(-X), np.exp(-new)
            yield f"{kind.__name__}, {form}", Case(kind(**given), X, new)
            if uses_graph and form in ("dense", "sparse", "cosine"):
                graph = lowdim.neighbor_graph(X, 90, metric=metric, method="approximate")
                case = Case(kind(**given), X, new, {"neighbors": graph})
                yield f"{kind.__name__}, {form}, approximate", case


def variants() -> Iterator[tuple[str, Case]]:
    U, T, Iso, K = lowdim.UMAP, lowdim.TSNE, lowdim.Isomap, lowdim.KernelPCA
    C, LLE = lowdim.ClassicalMDS, lowdim.LocallyLinearEmbedding
    cloud, roll = split(blobs(300, 20)), split(swiss_roll(900)[0])
    groups = {
        "cloud": (cloud, [
            U(n_components=7, set_op_mix_ratio=0.4, init="spectral"), U(init="random", spread=3),
            U(init="pca", a=1, b=1), U(init=cloud[0][:, :2]), T(method="exact", n_components=3),
            T(method="fft", perplexity=[5, 200]), T(method="barnes_hut", n_components=1),
            T(init=cloud[0][:, :2], learning_rate=30), K(kernel="poly", n_landmarks=40),
            K(kernel="linear", fit_inverse_transform=True), K(kernel="matern", threshold=0.02),
            K(kernel="cosine"), C(metric="manhattan", additive_constant=True, n_landmarks=50),
            C(n_landmarks=30), lowdim.MDS(metric_mds=False, n_landmarks=60, n_init=2),
            lowdim.Sammon(init="random", n_landmarks=70), lowdim.SPE(init="pca", cutoff=5),
        ]),
        "roll": (roll, [
            U(), T(), Iso(n_neighbors="auto"), Iso(n_neighbors="adaptive", max_angle=60),
            Iso(radius=2.2, n_neighbors=None, disconnected="largest"), Iso(n_prototypes=150),
            Iso(n_landmarks=40, conformal=True, prune_short_circuits=True, symmetrize="mutual"),
            LLE(method="modified"), LLE(method="hessian"), LLE(method="ltsa"),
            lowdim.LaplacianEigenmap(t=9), lowdim.DiffusionMap(alpha=1, diffusion_time=5),
        ]),
        "long roll": (split(swiss_roll(10_500)[0]), [Iso(), U(n_epochs=20), T(max_iter=200)]),
        "float32 paths": (split(swiss_roll(4300)[0]), [Iso(), K(), C(metric="chebyshev")]),
        "sketched": (split(blobs(22_000, 120, 14).astype("f4")), [U(n_epochs=9), T(max_iter=20)]),
        "descent": (split(blobs(25_000, 48, 24)), [U(n_epochs=5, metric="cosine")]),
        "long steps": (split(blobs(120_000, 6)), [U(n_epochs=4)]),
    }  # fmt: skip
    for title, (rows, models) in groups.items():
        for number, model in enumerate(models):
            yield f"{type(model).__name__}, {title} {number}", Case(model, *rows)
    X, new = cloud
    yield "UMAP, classes", Case(U(), X, new, {"y": np.arange(300) % 3})
    yield "UMAP, quantities", Case(U(set_op_mix_ratio=0.5), X, new, {"y": X[:, :2]})
    yield "UMAP, callable", Case(U(metric=_manhattan), X[:80], new, can_be_saved=False)
    weights = {"weights": cdist(X, X) < 7}
    yield (
        "MDS, weights",
        Case(lowdim.MDS(metric="precomputed"), cdist(X, X), cdist(new, X), weights),
    )
    X, new = split(blobs(5300, 24, 6))
    for model in U(n_epochs=20), T(max_iter=20), lowdim.LaplacianEigenmap(), Iso(n_landmarks=30):
        case = Case(model, da.from_array(X, (1000, -1)), new, can_be_saved=False)
        yield f"{type(model).__name__}, Dask", case


def _manhattan(x: np.ndarray, y: np.ndarray) -> float:
    return np.abs(x - y).sum()


def outputs(model: Any, case: Case, names: list[str]) -> dict[str, str]:
    """The hashes of some attributes, and of all that a fitted model computes."""
    found = {name: getattr(model, name) for name in names}
    found |= {"transform": model.transform(case.new), "novelty": model.novelty(case.new)}
    has_features = case.can_be_saved and "precomputed" not in repr(model)
    if has_features and hasattr(model, "inverse_transform"):
        found["inverse_transform"] = model.inverse_transform(found["transform"])
    if has_features and hasattr(model, "partial_fit"):
        found["partial_fit"] = model.partial_fit(case.new[:2]).embedding_
    return {name: digest(value) for name, value in found.items()}


def attributes(model: Any, case: Case) -> list[str]:
    names = [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]
    names += PROPERTIES if case.can_be_saved else ()
    values = {name: getattr(model, name, None) for name in names}
    return [name for name, value in values.items() if not isinstance(value, str | dict | None)]


def main(action: str, folder: Path, pattern: str = "") -> None:
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    folder.mkdir(parents=True, exist_ok=True)
    count, faults = 0, []
    for name, case in (*every_estimator(), *variants()):
        if pattern not in name:
            continue
        model, pins, saved = case.model, folder / f"{name}.json", folder / f"{name}.lowdim"
        if action == "check" and not pins.exists():
            continue  # a method that the reference lacks
        fitted, count = digest(model.fit_transform(case.X, **case.options or {})), count + 1
        if action == "record":
            if case.can_be_saved:
                lowdim.save(model, saved)
            hashes = outputs(model, case, attributes(model, case)) | {"fit_transform": fitted}
            pins.write_text(json.dumps(hashes))
            continue
        expected, models = json.loads(pins.read_text()), {"this fit": model}
        if case.can_be_saved:
            lowdim.save(model, again := folder / "again.lowdim")
            models |= {"its file": lowdim.load(again), "the reference's file": lowdim.load(saved)}
        for source, one in models.items():
            names = [key for key in expected if key.endswith("_")]
            hashes = outputs(one, case, names) | {"fit_transform": fitted}
            if changed := [key for key in expected if hashes[key] != expected[key]]:
                faults.append(name)
                print(f"{name}, from {source}: {', '.join(changed)} changed", flush=True)
    print(f"{count} cases, {len(set(faults))} changed, with {Path(lowdim.__file__).parent}")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
