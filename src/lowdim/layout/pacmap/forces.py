"""PaCMAP's forces: near and mid-near pairs pull, and far pairs push.

With q = 1 + d² at a distance d in the map, a pair costs weight × q / (width + q). A far pair has a
negative weight and a width of 1, which is the paper's 1 / (1 + q), less a constant.
"""

from dataclasses import dataclass

from lowdim.core.types import Array

NEAR, MID_NEAR, FAR = range(3)  # the kinds of pair, in the order that every tuple of three has
WIDTHS = 10.0, 10_000.0, 1.0  # the paper's


@dataclass(frozen=True)
class PaCMAPForces:
    """What the layout needs besides the near pairs. New rows have no others."""

    local_radius: float | None = None  # LocalMAP's τ, or None for plain PaCMAP
    mid_near: Array | None = None  # each point's partners
    n_far: int = 0  # partners for each point, which the optimiser draws
