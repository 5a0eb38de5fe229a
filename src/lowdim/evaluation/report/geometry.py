"""The maps and the true neighbours, as the page takes them."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lowdim.core.maps import standardized
from lowdim.core.types import Array
from lowdim.evaluation.report.packing import packed, size_of
from lowdim.quality.neighborhoods import share_nearby

_MOST_COORDINATES = 3_000_000  # of a map of more than three dimensions
_BINS, _BLUR = 512, 40  # of the outline of a map of one coordinate; more rows need less blur
_LEAST_HEIGHT = 0.03


def coordinates_kept(n_rows: int) -> int:
    """How many of a map's first coordinates the page carries."""
    return max(_MOST_COORDINATES // n_rows, 3)


def encode_map(name: str, Y: Array, neighbors: Array, torn: Array) -> dict[str, Any]:
    """One map's entry. A coordinate is its `center`, and `unit` times a float32."""
    drawn = standardized(Y)
    unit = float(np.ptp(Y, axis=0).max() / (np.ptp(drawn, axis=0).max() or 1)) or 1.0
    middle = np.abs(drawn).argmin(axis=0), np.arange(Y.shape[1])
    kept = drawn.T[: coordinates_kept(len(Y))]
    return {
        "name": name,
        "coordinates": [packed(values.astype(np.float32)) for values in kept],
        "center": (Y[middle] - unit * drawn[middle]).tolist(),
        "unit": unit,
        "heights": packed(_heights(drawn[:, 0])) if Y.shape[1] == 1 else None,
        "reliability": packed(share_nearby(drawn, neighbors).round(2)),
        "torn": packed(torn),
    }


def encode_neighbors(neighbors: Array, room: int) -> list[dict[str, Any]]:
    """Each row's nearest neighbour, then its second, and so on while `room` bytes last."""
    first = packed(neighbors[:, 0])
    return [first, *map(packed, neighbors.T[1 : max(room // size_of(first), 1)])]


def _heights(x: Array) -> Array:
    """Random heights under the outline of a histogram, so that points do not hide each other."""
    counts, edges = np.histogram(x, _BINS)
    density = gaussian_filter1d(counts.astype(float), _BLUR * len(x) ** -0.2)
    outline = np.interp(x, (edges[:-1] + edges[1:]) / 2, density / density.max())
    return (np.random.default_rng(0).random(len(x)) * outline.clip(_LEAST_HEIGHT)).round(3)
