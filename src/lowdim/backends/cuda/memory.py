"""What a fit needs of the card's memory, and how a search shares out the rest."""

from typing import NamedTuple

from lowdim.backends.cuda.device import Device
from lowdim.backends.cuda.rows import PANEL, row_bytes
from lowdim.core.types import Array
from lowdim.layout.tsne.distances import N_OFFSETS

_SEARCH_EDGE_BYTES = 20  # a key, and the index and distance that it becomes
_SEARCH_POINT_BYTES = 128  # a point's nearest lists, its slot and its reach
_LAYOUT_EDGE_BYTES = 48  # an edge, its mirror while that is sorted, and both in the symmetric graph
_BLEND_EDGE_BYTES = 16  # a second symmetric graph, to which `set_op_mix_ratio` leads
_LAYOUT_POINT_BYTES, _LAYOUT_AXIS_BYTES = (
    128,
    96,
)  # t-SNE's state, tree and lanes, which is the most
_GRID_NODE_BYTES = 256  # up to nine padded nodes, in each of the arrays of a convolution

# Of the memory that is spare, blocks of queries take one share, and features two. The last is left
# for the gaps between allocations.
_SHARES = 4
_MOST_WORKSPACE = 1 << 33  # blocks of this size fill any card, and larger ones would delay Ctrl-C


class Budget(NamedTuple):
    """A search's part of the card's memory. It decides how work is cut up, and changes no bit."""

    workspace: int  # for a block of queries
    room: int  # for the lists
    keeps_rows: bool  # whether the rows fit on the card beside those

    @classmethod
    def plan(cls, device: Device, rows: Array, k: int, n_lists: int, reserved: int) -> "Budget":
        """Share out what is left beside the graph and `reserved` bytes, or refuse the search."""
        size, each = len(rows), row_bytes(rows)
        centroids = (n_lists + PANEL) * each
        needed = max(size * (k * _SEARCH_EDGE_BYTES + _SEARCH_POINT_BYTES), reserved) + centroids
        work = f"A search for {k} neighbours of {size:,} rows"
        device.require_memory(needed + _SHARES * PANEL * each, work)
        share = (device.memory_left() - needed) // _SHARES
        keeps_rows = (size + PANEL * n_lists) * each <= share
        return cls(min(share, _MOST_WORKSPACE), share if keeps_rows else 2 * share, keeps_rows)


def layout_bytes(n_points: int, k: int, n_components: int, blends: bool, n_nodes: int) -> int:
    """The most that affinities and a layout hold at once. `n_nodes` is t-SNE's largest grid."""
    edges = k * (_LAYOUT_EDGE_BYTES + blends * _BLEND_EDGE_BYTES)
    state = _LAYOUT_POINT_BYTES + _LAYOUT_AXIS_BYTES * n_components
    return n_points * (edges + state) + n_nodes * _GRID_NODE_BYTES


def pairs_bytes(shape: tuple[int, int]) -> int:
    """What FaithfulMap adds: the targets, the ring, three sums, two tables and the stitches."""
    return shape[0] * (8 * N_OFFSETS + 64 + 8 * shape[1])


def partners_bytes(n_points: int, n_partners: int) -> int:
    """What PaCMAP's random pairs add: two graphs' offsets, and a tail and a count at both ends."""
    return n_points * (16 + 16 * n_partners)
