"""Draw the pictures of docs/reading-a-map.md: python docs/pictures/reading_a_map.py [FOLDER]"""

import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_digits, make_swiss_roll

import lowdim
from lowdim import plot


def packed(rows, columns):
    size = (4 * columns, 3.7 * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained")


def sizes_and_gaps():
    group = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 10)) * np.array([0.2, 1, 0.2])[group, None]
    X[:, 0] += np.array([0, 6, 40])[group]
    names = np.array(["tight", "wide", "far"])[group]
    figure, axes = packed(2, 2)
    for (top, bottom), model in zip(axes.T, (lowdim.ClassicalMDS(), lowdim.TSNE()), strict=True):
        Y = model.fit_transform(X)
        plot.scatter(Y, names, title=type(model).__name__, size=3, legend=top is axes[0, 1], ax=top)
        plot.shepard(X, Y, ax=bottom)
    return figure


def false_gaps():
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 12, 600)
    lineage = np.c_[along, 7 + np.sin(along / 2)] + 0.3 * rng.normal(size=(600, 2))
    places = np.r_[np.repeat([2, 11], 300), rng.uniform(4, 9, 12)]
    X = np.r_[lineage, np.c_[places, 0 * places] + 0.7 * rng.normal(size=(612, 2))]
    names = np.repeat(["lineage", "clusters"], [600, 612])
    moved = np.outer((names == "lineage") & (X[:, 0] > 7), [3, 1])
    figure, axes = packed(1, 2)
    figure.set_size_inches(11, 4.3)
    for ax, Y, title in zip(axes, (X, X + moved), ("Faithful", "Cut"), strict=True):
        plot.tears(X, Y, names, title=title, ax=ax)
        ax.margins(y=0.2)
    return figure


def clumps():
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(600, 20)) + 8 * np.eye(20)[np.arange(600) % 3]
    figure, axes = packed(2, 3)
    cases = ("Noise", rng.random((600, 20)), [2, 30, 50]), ("Blobs", blobs, [5, 30, 50])
    for row, (name, X, perplexities) in zip(axes, cases, strict=True):
        plot.grid(lowdim.sweep(lowdim.TSNE(), X, perplexity=perplexities), axes=row)
        row[0].set_ylabel(name, size="x-large")
    return figure


def reliable_rows():
    X, digit = load_digits(return_X_y=True)
    Y = lowdim.UMAP().fit_transform(X)
    figure, (left, right) = packed(1, 2)
    figure.set_size_inches(10, 4.3)
    plot.scatter(Y, digit, title="Digits", ax=left)
    plot.reliability(X, Y, title="The same map, by reliability", ax=right)
    return figure


def short_circuits():
    X, along = make_swiss_roll(1000, noise=0.35, random_state=0)
    figure, axes = packed(1, 3)
    graph = lowdim.neighbor_graph(X, 14)
    for ax, prune in zip(axes[:2], (False, True), strict=True):
        model = lowdim.Isomap(n_components=5, n_neighbors=14, prune_short_circuits=prune)
        marked = model.fit(X, neighbors=graph).short_circuits_
        title = f"prune_short_circuits={prune}"
        plot.graph(model.embedding_, graph, along, short_circuits=marked, title=title, ax=ax)
    plot.residual_variance(model, title=title, ax=axes[2])
    figure.set_size_inches(13, 3.9)
    return figure


def main(folder):
    warnings.filterwarnings("ignore", "The neighbour graph", lowdim.LowdimWarning)
    for draw in false_gaps, sizes_and_gaps, clumps, reliable_rows, short_circuits:
        figure = draw()
        figure.savefig(Path(folder, f"{draw.__name__.replace('_', '-')}.png"), dpi=80)
        plt.close(figure)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent)
