"""A map as a scatter plot."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt


def scatter(Y: Any, color: Any = None, *, title: str | None = None, ax: Any = None) -> Any:
    """Draw the first two coordinates, coloured by class, and return the axes."""
    Y = np.pad(np.asarray(Y, float), ((0, 0), (0, 1)))
    ax = ax or plt.subplots(figsize=(7, 6), layout="constrained")[1]
    classes, codes = np.unique(np.zeros(len(Y)) if color is None else color, return_inverse=True)
    size = float(np.clip(20_000 / len(Y), 0.3, 20))
    dots = ax.scatter(Y[:, 0], Y[:, 1], c=codes, s=size, cmap="tab10", linewidths=0)
    if 1 < len(classes) <= 10:
        legend = ax.legend(dots.legend_elements(num=None)[0], map(str, classes), loc=(1.02, 0))
        plt.setp(legend.get_texts(), parse_math=False)
    ax.set_title(title or "", parse_math=False)
    ax.set(xlabel="dim1", ylabel="dim2", aspect="equal")
    return ax
