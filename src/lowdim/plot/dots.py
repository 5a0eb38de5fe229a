"""An artist that draws very many dots, each in its own colour and in a given order."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from mpl_toolkits.mplot3d.proj3d import proj_transform  # type: ignore[import-untyped]
from scipy.ndimage import maximum_filter1d

from lowdim.core.types import Array

_SMOOTH_DOT = 6  # pixels across; a smaller dot is drawn at twice the resolution, and averaged


class Dots(Artist):
    """Dots that are turned into an image of the axes at each draw, so zooming keeps them sharp.

    Later dots cover earlier ones. In three dimensions nearer ones do, except for the last
    `n_on_top`. Matplotlib is slow to colour dots one by one, and drawing them colour by colour
    would hide a class under the next.
    """

    zorder = 1

    def __init__(self, Y: Array, shades: Array, colors: Array, size: float, n_on_top: int) -> None:
        super().__init__()
        self._Y, self._shades, self._size, self._n_on_top = Y, shades, size, n_on_top
        self._colors = np.rint(255 * np.r_[colors, np.zeros((1, 4))]).astype(np.uint8)

    def add_to(self, ax: Any) -> None:
        """Add the dots to some axes, whose limits grow to hold them."""
        corners, had_data = np.array([self._Y.min(axis=0), self._Y.max(axis=0)]), ax.has_data()
        ax.add_artist(self)
        if ax.name == "3d":
            ax.set_zmargin(ax.margins()[0])
            ax.auto_scale_xyz(*corners.T, had_data)
        else:
            ax.update_datalim(corners)
            ax.autoscale_view()

    def draw(self, renderer: Any) -> None:
        if not self.get_visible():
            return
        ax: Any = self.axes
        zoom = renderer.get_image_magnification()
        diameter = renderer.points_to_pixels(self._size) * zoom
        fine = 2 if diameter < _SMOOTH_DOT else 1
        corner = np.floor(ax.bbox.p0 * zoom)
        width, height = (np.ceil(ax.bbox.p1 * zoom) - corner).astype(int) * fine
        Y, shades = self._as_seen(ax)
        pixels = (ax.transData.transform(Y) * zoom - corner) * fine
        top = _topmost(pixels, width, height, diameter * fine / 2)
        image = self._colors[np.r_[shades, -1]].view(np.uint32)[top].view(np.uint8)
        context = renderer.new_gc()
        context.set_clip_rectangle(ax.bbox)
        renderer.draw_image(context, *corner / zoom, _halved(image) if fine == 2 else image)
        context.restore()
        self.stale = False

    def _as_seen(self, ax: Any) -> tuple[Array, Array]:
        """The dots' places in the plane, and their shades, from the bottom to the top."""
        if ax.name != "3d":
            return self._Y, self._shades
        x, y, depths = proj_transform(*self._Y.T, ax.get_proj())
        depths[len(depths) - self._n_on_top :] = -np.inf
        order = np.argsort(-depths, kind="stable")
        return np.c_[x, y][order], self._shades[order]


def _topmost(pixels: Array, width: int, height: int, radius: float) -> Array:
    """For each pixel of an image, the number of the last dot that covers it, or -1."""
    shown = np.flatnonzero(((pixels >= 0) & (pixels < [width, height])).all(axis=1))
    x, y = pixels[shown].astype(np.intp).T
    centers = np.full((height, width), -1, np.int32)
    np.maximum.at(centers.ravel(), y * width + x, shown.astype(np.int32))
    top = centers.copy()
    for shift in range(min(int(radius), height - 1) + 1):  # a disc, as two chords at a time
        chords = maximum_filter1d(centers, 2 * int(math.sqrt(radius**2 - shift**2)) + 1)
        np.maximum(top[shift:], chords[: height - shift], out=top[shift:])
        np.maximum(top[: height - shift], chords[shift:], out=top[: height - shift])
    return top


def _halved(image: Array) -> Array:
    """An RGBA image at half the resolution. Its pixels must be opaque, or all zero."""
    rows = image[::2].astype(np.uint16) + image[1::2]
    sums = rows[:, ::2] + rows[:, 1::2]
    halved = sums // np.maximum(sums[..., 3:] // 255, 1)
    halved[..., 3] = sums[..., 3] // 4
    return halved.astype(np.uint8)
