"""FaithfulMap against its targets, and the trade-off between neighbours and distances.

    python -m benchmarks.faithful [DATA ...]

It updates the table in docs/faithful.md, and draws docs/pictures/trade-off.png.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import lowdim
from benchmarks import record, shapes, tables
from benchmarks.scores import score_maps
from benchmarks.workloads import load
from lowdim.layout.loop import optimize
from lowdim.layout.sell import to_slices
from lowdim.layout.tsne.optimizer import TSNEOptimizer

DOCS, FIGURES = Path(__file__).parents[1] / "docs", Path(__file__).with_name("faithful.json")
TIMED = "FaithfulMap", "TSNE"
OTHERS = "UMAP", "PaCMAP", "PHATE"
WEIGHTS = 0.1, 0.4, 4, 12  # beside the default
ANCHORS = 0.001, 0.003, 0.01, 0.03, 0.1  # DREAMS' λ
DRAWN = "images-50, 5,000", "text, 5,000", "cells, 8,000", "houses, 2,000"


def houses() -> np.ndarray:
    table = tables.catalogue(unseen=False)["modeldata/ames"]
    return lowdim.TableEncoder(exclude=[table.label]).fit_transform(table.load())


DATA = {
    "digits, 500": lambda: load_digits().data[:500],
    "houses, 2,000": houses,
    "cells, 8,000": lambda: shapes.atlas(20)[0],
    "text, 5,000": lambda: load("text", 5000)[0],
    "text, 40,000": lambda: load("text", None)[0],
    "images-50, 5,000": lambda: load("images-50", 5000)[0],
    "images-50, 70,000": lambda: load("images-50", None)[0],
    "million": lambda: load("million", None)[0],
}


class Anchor:
    """DREAMS' term (arXiv 2508.13747): λ/n |Y − αZ|² for a PCA Z, against (1 − λ) KL."""

    def __init__(self, optimizer: TSNEOptimizer, Z: np.ndarray, weight: float) -> None:
        self.optimizer, self.weight, self.Z = optimizer, weight / (1 - weight), np.empty_like(Z)
        self.Z[optimizer.new_number] = Z / np.linalg.norm(Z)

    def residuals(self) -> np.ndarray:
        Y = self.optimizer.table - self.optimizer.table.mean(axis=0)
        return Y - np.linalg.norm(Y) * self.Z

    def cost(self) -> float:
        return self.weight * np.sum(self.residuals() ** 2) / len(self.Z)

    def pull(self, iteration: int | None, factor: float) -> None:
        gradient = 2 * self.weight / len(self.Z) * self.residuals()
        self.optimizer.state.strong_pull[:] += to_slices(factor * gradient)


class DREAMS(lowdim.TSNE):
    """lowdim's t-SNE with that term, so that only the objectives differ."""

    weight = 0.0

    def _keep_affinities(self, weights) -> None:
        self.P = weights

    def fit_transform(self, X: np.ndarray) -> np.ndarray:
        recipe, unique = self._check(2), self.set_params(max_iter=0).fit(X)._points.unique
        Z = lowdim.ClassicalMDS().fit_transform(X[unique.index])
        optimizer = TSNEOptimizer(self.P, 1e-4 * Z / Z.std(), recipe.forces, recipe.schedule)
        optimizer.term = Anchor(optimizer, Z, self.weight)
        optimize(optimizer, recipe.schedule.n_iter, None, unique)
        return optimizer.coordinates()[unique.inverse]


def measure(name: str) -> dict[str, dict]:
    X, maps, seconds = DATA[name](), {}, {}
    models = {title: getattr(lowdim, title)() for title in (*TIMED, *OTHERS)}
    models["PCA"] = lowdim.ClassicalMDS()
    if name in DRAWN:
        models |= {str(w): lowdim.FaithfulMap(global_weight=w) for w in WEIGHTS}
        for weight in ANCHORS:
            models[f"DREAMS {weight}"] = DREAMS()
            models[f"DREAMS {weight}"].weight = weight
    for title, model in models.items():
        times = []
        for _ in range(3 if title in TIMED and len(X) < 10_000 else 1):
            start = time.perf_counter()
            maps[title] = model.fit_transform(X)
            times.append(time.perf_counter() - start)
        seconds[title] = min(times)
    scores = dict(zip(maps, score_maps(X, None, list(maps.values())), strict=True))
    scores["FaithfulMap"]["density"] = lowdim.quality.density_correlation(X, maps["FaithfulMap"])
    return {
        title: {k: round(float(v), 3) for k, v in (found | {"seconds": seconds[title]}).items()}
        for title, found in scores.items()
    }


def table_row(name: str, found: dict[str, dict]) -> str:
    ours, tsne = (found[title] for title in TIMED)
    rival = max(("TSNE", *OTHERS), key=lambda title: found[title]["global"])
    share, cost = ours["recall"] / tsne["recall"], ours["seconds"] / tsne["seconds"]
    cells = [
        (f"{ours['recall']:.3f} ({share:.0%})", share >= 0.9),
        (f"{ours['global']:.2f}", True),
        (f"{found['PCA']['global']:.2f}", ours["global"] >= found["PCA"]["global"] - 0.05),
        (f"{found[rival]['global']:.2f} {rival}", ours["global"] > found[rival]["global"]),
        (f"{ours['density']:.2f}", ours["density"] >= 0.75),
        (f"{ours['seconds']:.3g} ({cost:.2f})", cost <= 1.5),
    ]
    texts = (text + ", **missed**" * (not is_met) for text, is_met in cells)
    return f"| {name} | {' | '.join(texts)} |"


def draw(figures: dict[str, dict]) -> None:
    figure, axes = plt.subplots(1, len(DRAWN), figsize=(13, 3.4), layout="constrained")
    for ax, name in zip(axes, DRAWN, strict=True):
        points = {title: (s["global"], s["recall"]) for title, s in figures[name].items()}
        along = [*map(str, WEIGHTS[:2]), "FaithfulMap", *map(str, WEIGHTS[2:])]
        ax.plot(*zip(*(points[title] for title in along), strict=True), ".-", color="C0")
        anchored = (points[f"DREAMS {weight}"] for weight in ANCHORS)
        ax.plot(*zip(*anchored, strict=True), ".--", color="gray", label="DREAMS")
        for number, title in enumerate((*TIMED, *OTHERS, "PCA")):
            ax.scatter(*points[title], color=f"C{number}", label=title, zorder=3)
        ax.set(title=name, xlabel="global", ylim=(0, None))
    axes[0].set_ylabel("recall")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(DOCS / "pictures" / "trade-off.png", dpi=90)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    figures = json.loads(FIGURES.read_text()) if FIGURES.exists() else {}
    lowdim.FaithfulMap().fit(load("images-50", 25_000)[0])  # compiles
    for name in sys.argv[1:] or DATA:
        figures[name] = measure(name)
        print(table_row(name, figures[name]), flush=True)
        FIGURES.write_text(json.dumps(figures, indent=1) + "\n")
    head = "| Data | Recall (of t-SNE's) | Global | PCA's | The next best | Density "
    head += "| Seconds (over t-SNE's) |"
    rows = [table_row(name, figures[name]) for name in DATA if name in figures]
    record.replace_section("faithful", [head, "|---" * 7 + "|", *rows], DOCS / "faithful.md")
    draw(figures)
