"""Working rows for the search's kernels: kept on the card if they fit, and otherwise streamed."""

from collections.abc import Iterator
from typing import Any

from lowdim.backends.cuda.device import Device, DeviceArray
from lowdim.backends.cuda.module import Module, real_type
from lowdim.core.types import Array
from lowdim.neighbors import topk

PANEL = 32  # points that a thread measures at a time: as many as a mask has bits
NO_KEY = 0x7FF0000000000000  # an infinite distance, in an entry of a top-k buffer
_RADIUS_SLACK = 1.001  # covers the round-off in squared distances to centroids
_QUAD = 4  # columns, which a thread loads at once


def search_kernels(device: Device, dtype: Any) -> Module:
    """The search's kernels, for rows of this dtype."""
    return device.module(
        "search",
        real=real_type(dtype),
        PANEL=PANEL,
        NO_KEY=f"{NO_KEY}ULL",
        RADIUS_SLACK=_RADIUS_SLACK,
        KEY_SLACK=topk.KEY_SLACK,
        MULTIPLIER=topk.MULTIPLIER,
        INVERSE=topk.INVERSE,
    )


def padded_width(values: Array) -> int:
    """The columns that these rows have on the card."""
    return -(-values.shape[1] // _QUAD) * _QUAD


def row_bytes(values: Array) -> int:
    """The bytes that one of these rows takes on the card."""
    return padded_width(values) * values.itemsize


class Rows:
    """Rows that are handed to kernels in blocks, which may take `workspace` bytes."""

    def __init__(self, device: Device, values: Array, workspace: int, stays: bool = False) -> None:
        self.device, self.values, self.workspace = device, values, workspace
        self.kernels, self.width = search_kernels(device, values.dtype), padded_width(values)
        self.resident = None
        if stays:
            resident = device.empty((len(values), self.width), values.dtype)
            for span in self.spans():
                self._copy(span, resident[span])
            self.resident = resident

    def __len__(self) -> int:
        return len(self.values)

    def spans(self, extra_bytes: int = 0) -> list[slice]:
        """The ranges of the blocks, if each row brings `extra_bytes` of other arrays."""
        # A streamed row is there before and after its padding, and the last block still is.
        size = max(self.workspace // (3 * row_bytes(self.values) + extra_bytes), 1)
        return [slice(at, min(at + size, len(self))) for at in range(0, len(self), size)]

    def block(self, span: slice) -> DeviceArray:
        """A range of the rows, padded and on the card."""
        if self.resident is not None:
            return self.resident[span]
        block = self.device.empty((span.stop - span.start, self.width), self.values.dtype)
        self._copy(span, block)
        return block

    def blocks(self, extra_bytes: int = 0) -> Iterator[tuple[slice, DeviceArray]]:
        return ((span, self.block(span)) for span in self.spans(extra_bytes))

    def _copy(self, span: slice, block: DeviceArray) -> None:
        bare = self.device.upload(self.values[span])
        self.kernels.pad_rows(block.size, bare, bare.shape[1], self.width, block)
