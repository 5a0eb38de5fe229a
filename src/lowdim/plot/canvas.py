"""Drawing a map: its axes, dots and key."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt

from lowdim.core.parameters import positive
from lowdim.core.types import Array
from lowdim.plot.coloring import Coloring, drawable

_ONE_BY_ONE = 20_000  # up to so many points, Matplotlib colours each on its own quickly enough
_LAYERS = 16  # above that; trades the mixing of colours against the number of calls
_LEGEND_CLASSES = 12  # more colours are hard to tell apart, so names also go on the map


def draw_map(
    Y: Array, coloring: Coloring, title: str | None, size: float | None, legend: bool, ax: Any
) -> Any:
    """Draw a checked map with its labels and key, and return the axes."""
    size = dot_size(len(Y)) if size is None else positive("size", size)
    if ax is None:
        ax = _new_axes(Y.shape[1], coloring.key_inches * legend)
    drawn, placed = on_axes(Y, ax), ~np.isnan(Y.sum(axis=1))
    # In random order, so that no class hides another just by coming last in the file.
    order = np.random.default_rng(0).permutation(np.flatnonzero(placed))
    _dots(ax, drawn[order], coloring.shades[order], coloring.colors, size)
    ax.set_xlabel("dim1")
    if ax.name == "3d":
        ax.set(ylabel="dim2", zlabel="dim3")
        ax.set_aspect("equal", adjustable="datalim")
        ax.set_box_aspect(None, zoom=0.9)
    elif Y.shape[1] == 1:
        ax.set_yticks([])
    else:
        ax.set(ylabel="dim2")
        ax.set_aspect("equal", adjustable="datalim")
    if title is not None:
        ax.set_title(drawable(title), parse_math=False)
    if legend:
        coloring.explain([ax])
        has_many_classes = len(coloring.names) > _LEGEND_CLASSES
        if has_many_classes and ax.name != "3d" and Y.shape[1] > 1 and placed.any():
            coloring.name_clusters(ax, drawn, placed)
    return ax


def _new_axes(width: int, key_inches: float) -> Any:
    """The axes of a new figure, for a map of `width` coordinates and its key."""
    if width != 3:
        inches = (6.5 + key_inches, 6 if width > 1 else 3.5)
        return plt.subplots(figsize=inches, layout="constrained")[1]
    # Matplotlib's layouts misjudge the room that three dimensions take.
    figure = plt.figure(figsize=(7 + key_inches, 6.4), layout="none")
    return figure.add_axes((0.01, 0.02, 6.3 / (7 + key_inches), 0.92), projection="3d")


def on_axes(Y: Array, ax: Any) -> Array:
    """The map with as many columns as the axes have. A single one gets random heights."""
    if ax.name == "3d":
        return np.pad(Y, ((0, 0), (0, 2)))[:, :3]
    return Y[:, :2] if Y.shape[1] > 1 else np.c_[Y, np.random.default_rng(0).random(len(Y))]


def dot_size(n_rows: int) -> float:
    """The diameter of a dot, in points."""
    return float(np.clip(150 / n_rows**0.5, 0.7, 6))


def _dots(ax: Any, Y: Array, shades: Array, colors: Array, size: float) -> None:
    """Draw the dots, each in the colour of its shade."""
    if len(Y) <= _ONE_BY_ONE:
        flat = {"depthshade": False} if ax.name == "3d" else {}
        ax.scatter(*Y.T, c=colors[shades], s=size**2, linewidths=0, **flat)
        return
    # Dots of one colour are stamped many times faster. Thin layers keep the colours mixed.
    style = {"ls": "", "marker": "o", "ms": size, "mew": 0, "rasterized": True, "zorder": 1}
    rng = np.random.default_rng(0)
    order = np.arange(len(Y))
    if ax.name == "3d":  # from back to front, as first seen
        turn, tilt = np.radians([ax.azim, ax.elev])
        order = np.argsort(Y @ [np.cos(turn), np.sin(turn), np.tan(tilt)])
    for layer in np.array_split(order, _LAYERS):
        points, own = Y[layer], shades[layer]
        for shade in rng.permutation(np.flatnonzero(np.bincount(own))):
            ax.plot(*points[own == shade].T, color=colors[shade], **style)
