"""Points in lists on the card, and the top-k buffers that scans of them fill."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lowdim.backends.cuda.device import Device, DeviceArray
from lowdim.backends.cuda.rows import NO_KEY, PANEL, Rows, row_bytes, search_kernels
from lowdim.core.types import Array
from lowdim.neighbors.topk import number_bits

PAIR_BYTES = 16  # a query and a list to scan for it, and as much again to sort them


class DeviceTopK:
    """The k nearest candidates of each query, in keys like those of the CPU's `TopK`."""

    def __init__(self, device: Device, query_ids: DeviceArray, k: int, n_points: int) -> None:
        self.device, self.query_ids, self.k, self.bits = device, query_ids, k, number_bits(n_points)
        self.keys = device.full((len(query_ids), k), NO_KEY, np.uint64)

    def unpacked(self, dtype: Any, takes_root: bool) -> tuple[DeviceArray, DeviceArray]:
        """The candidates' numbers, and their squared distances or the roots of those."""
        found = [self.device.empty(self.keys.shape, kind) for kind in (np.int32, dtype)]
        search_kernels(self.device, dtype).unpack(
            self.keys.size, self.keys, self.query_ids, self.k, self.bits, takes_root, *found
        )
        return found[0], found[1]


class Chunk(NamedTuple):
    """A range of panels that is on the card, and the range of the lists that have points in it."""

    first_panel: int
    end_panel: int
    panels: DeviceArray
    first_list: int
    end_list: int


class Lists:
    """Rows packed into panels, list by list. More than `room` bytes are streamed in chunks."""

    def __init__(
        self, rows: Rows, sizes: Array, slots: DeviceArray, points: DeviceArray, room: float
    ) -> None:
        """`slots` has each row's place among the panels, and `points` the row in each place."""
        self.device, self.kernels, self.slots, self.points = (
            rows.device,
            rows.kernels,
            slots,
            points,
        )
        self.bounds = panel_bounds(sizes)
        self.panel_ptr, n_panels = self.device.upload(self.bounds), int(self.bounds[-1])
        size = int(np.clip(room / (PANEL * row_bytes(rows.values)), 1, n_panels))
        self.spans = [(at, min(at + size, n_panels)) for at in range(0, n_panels, size)]
        self.panels = self.device.empty((size, rows.width, PANEL), rows.values.dtype)
        # Panels that all stay on the card have no more use for the rows.
        self.streamed = rows if len(self.spans) > 1 else None
        if self.streamed is None:
            self._pack(rows, 0, n_panels)

    @classmethod
    def from_nearest(cls, rows: Rows, near: DeviceArray, sizes: Array, room: float) -> "Lists":
        """Put each row into the first of its `near` lists, which thereby get these sizes."""
        device, starts = rows.device, panel_bounds(sizes) * PANEL
        slots, points = (
            device.empty(len(rows), np.int64),
            device.full(int(starts[-1]), -1, np.int32),
        )
        next_slots = device.upload(starts, np.uint64)
        rows.kernels.take_slots(len(rows), near, near.shape[1], next_slots, slots, points)
        return cls(rows, sizes, slots, points, room)

    @classmethod
    def single(cls, rows: Rows) -> "Lists":
        """One list of all the rows in their order, which stays on the card."""
        size = len(rows)
        points = np.r_[np.arange(size), np.full(-size % PANEL, -1)]
        places = rows.device.upload(points[:size], np.int64), rows.device.upload(points, np.int32)
        return cls(rows, np.array([size]), *places, np.inf)

    def chunks(self) -> Iterator[Chunk]:
        """Each chunk in turn. It is valid until the next, which takes its memory."""
        for first, end in self.spans:
            if self.streamed is not None:
                self._pack(self.streamed, first, end)
            lists = np.searchsorted(self.bounds, [first, end - 1], "right")
            yield Chunk(first, end, self.panels, int(lists[0]) - 1, int(lists[1]))

    def near_pairs(self, near: DeviceArray, chunk: Chunk) -> DeviceArray:
        """The pairs of each query with those of its `near` lists that are in a chunk."""
        pairs, lists = self.device.empty(near.size, np.uint64), (chunk.first_list, chunk.end_list)
        self.kernels.near_pairs(near.size, near, near.shape[1], *lists, pairs)
        return pairs

    def scan(
        self, pairs: DeviceArray, queries: DeviceArray, chunk: Chunk, best: DeviceTopK, span: slice
    ) -> None:
        """Offer the queries, which are the range `span` of `best`, their lists' points."""
        self.device.sort(pairs)  # so that the threads of a warp read the same list
        lists = self.panel_ptr, self.points, chunk.first_panel, chunk.end_panel, chunk.panels
        top = best.query_ids[span], best.k, best.bits, best.keys[span]
        self.kernels.scan(len(pairs), pairs, queries, queries.shape[1], *lists, *top)

    def _pack(self, rows: Rows, first: int, end: int) -> None:
        self.panels.fill(0)
        for span, block in rows.blocks():
            slots = self.slots[span]
            self.kernels.pack(block.size, block, rows.width, slots, first, end, self.panels)


def panel_bounds(sizes: Array) -> Array:
    """Each list's first panel, and then the number of panels."""
    return np.r_[0, np.cumsum(-(-sizes // PANEL))].astype(np.int64)
