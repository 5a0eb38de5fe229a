"""Draw the pictures of the gallery and the README: python docs/pictures/gallery.py [FOLDER]"""

import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_digits

import lowdim
from lowdim import datasets

METHODS = {
    "UMAP": lowdim.UMAP(),
    "TSNE": lowdim.TSNE(),
    "FaithfulMap": lowdim.FaithfulMap(),
    "PaCMAP": lowdim.PaCMAP(),
    "UMAP, densmap=True": lowdim.UMAP(densmap=True),
    "Isomap": lowdim.Isomap(),
    "SPE": lowdim.SPE(),
    "LLE": lowdim.LocallyLinearEmbedding(),
    'LLE, method="ltsa"': lowdim.LocallyLinearEmbedding(method="ltsa"),
    "LaplacianEigenmap": lowdim.LaplacianEigenmap(),
    "DiffusionMap": lowdim.DiffusionMap(),
    "PHATE": lowdim.PHATE(),
    "KernelPCA": lowdim.KernelPCA(),
    "ClassicalMDS": lowdim.ClassicalMDS(),
    "MDS": lowdim.MDS(),
    "Sammon": lowdim.Sammon(),
}


def draw(packed, columns):
    """Each panel is a title, an estimator, rows and their colours."""
    rows = -(-len(packed) // columns)
    size = 10 / columns
    figure, axes = plt.subplots(
        rows, columns, figsize=(10, 0.9 * size * rows), layout="constrained"
    )
    for ax in axes.flat[len(packed) :]:
        ax.remove()
    for ax, (title, model, X, color) in zip(axes.flat[: len(packed)], packed, strict=True):
        lowdim.plot.scatter(model.fit_transform(X), color, title=title, size=3, legend=False, ax=ax)
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    return figure


def isomap_variants():
    roll, truth = datasets.swiss_roll(1500, noise=0.05)
    angle = np.array([5.0, 6.0, 7.0])  # three rows halfway between two layers
    strays = np.c_[(angle + np.pi) * np.cos(angle), [4, 17, 10], (angle + np.pi) * np.sin(angle)]
    noisy, position = datasets.swiss_roll(6000, noise=0.8)
    bowl, disc = datasets.fishbowl()
    cases = [
        (
            "Three stray rows",
            {"prune_short_circuits": True},
            np.r_[roll, strays],
            np.r_[truth[:, 0], [40] * 3],
        ),
        ("Heavy noise", {"n_prototypes": 300, "n_neighbors": "auto"}, noisy, position[:, 0]),
        ("A fishbowl", {"conformal": True}, bowl, np.hypot(*disc.T)),
    ]
    plain = [(title, lowdim.Isomap(), X, color) for title, _, X, color in cases]
    mended = [
        (
            "\n".join(f"{key}={value!r}" for key, value in params.items()),
            lowdim.Isomap(**params),
            X,
            color,
        )
        for _, params, X, color in cases
    ]
    return draw(plain + mended, 3)


def main(folder):
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    roll, truth = datasets.swiss_roll(2000, noise=0.05)
    digits = [(name, model, *load_digits(return_X_y=True)) for name, model in METHODS.items()]
    figures = {
        "gallery-roll": draw(
            [(name, model, roll, truth[:, 0]) for name, model in METHODS.items()], 4
        ),
        "gallery-digits": draw(digits, 4),
        "gallery-isomap": isomap_variants(),
        "front": draw([*digits[:2], ("Isomap", lowdim.Isomap(), roll, truth[:, 0])], 3),
    }
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
