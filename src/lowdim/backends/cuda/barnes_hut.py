"""The Barnes–Hut tree on the card, which also places t-SNE's new rows. It is split by sorts."""

import numpy as np

from lowdim.backends.cuda.device import Device, DeviceArray
from lowdim.core.types import Array
from lowdim.layout.tsne import barnes_hut, transform
from lowdim.layout.tsne.student import Student
from lowdim.runtime.simd.vector import WIDTH

_MOST_PLACE_BITS = 32  # of a coordinate in a key, which is finer than float32


def constants_of(student: Student) -> dict[str, float]:
    """The constants of `student.cuh`."""
    inverse_width, power, is_usual = student
    return {"INVERSE_WIDTH": float(inverse_width), "POWER": float(power), "IS_USUAL": int(is_usual)}


class DeviceTree:
    """A ball tree over the rows of `table`, of the same form as the CPU's."""

    def __init__(self, device: Device, table: DeviceArray, student: Student) -> None:
        self.device, self.table, (self.size, width) = device, table, table.shape
        self.kernels = device.module(
            "barnes_hut",
            DIM=width,
            **constants_of(student),
            WIDTH=WIDTH,
            EXTENT_SAMPLE=barnes_hut.EXTENT_SAMPLE,
            FLAT_SQUARE=barnes_hut.FLAT_SQUARE,
            ANGLE=transform.ANGLE,
            ROUNDS=transform.ROUNDS,
            STEPS=transform.STEPS,
            REACH=transform.REACH,
            CANDIDATES=transform.CANDIDATES,
            MOMENTUM=transform.MOMENTUM,
            LONGEST_STEP=transform.LONGEST_STEP,
        )
        self.depth = (-(-self.size // WIDTH) - 1).bit_length()
        self.leaves, self.point_bits = 1 << self.depth, self.size.bit_length()
        self.order = device.upload(np.arange(self.size, dtype=np.uint64))
        self.points = device.empty((self.size, width + 1), np.float32)
        self.nodes = device.empty((2 * self.leaves, width + 1), np.float32)
        self.radii = device.empty(2 * self.leaves, np.float32)
        self.split()
        self.refit()

    def split(self) -> None:
        """Regroup the points: level by level, sort each node's along its widest axis."""
        device, table, order, bits = self.device, self.table, self.order, self.point_bits
        axes = device.empty(self.leaves, np.int32), device.empty((self.leaves, 2), np.float32)
        for level in range(self.depth):
            span, place_bits = (
                WIDTH * self.leaves >> level,
                min(64 - bits - level, _MOST_PLACE_BITS),
            )
            n_nodes = -(-self.size // span)
            self.kernels.widest_axes(n_nodes, table, order, self.size, bits, span, *axes)
            self.kernels.split_keys(self.size, table, bits, place_bits, span, *axes, order)
            device.sort(order)

    def refit(self) -> None:
        """Update the centroids and radii for points that have moved, and keep the grouping."""
        self.kernels.gather_points(self.size, self.table, self.order, self.point_bits, self.points)
        for level in range(self.depth, -1, -1):
            self.kernels.refit(1 << level, *self._arguments)

    def repel(self, angle: float, push: DeviceArray) -> DeviceArray:
        """Write each point's Σ w q (y − x) into `push`, and return a column of each leaf's Σ w."""
        sums = self.device.empty((-(-self.size // WIDTH), 1), np.float64)
        order = self.order, self.point_bits
        self.kernels.repel(len(sums), *self._arguments, *order, angle**2, push, sums)
        return sums

    def place(self, indices: Array, affinities: DeviceArray) -> Array:
        """The coordinates of new rows, each of which minimises its own KL divergence."""
        count, k = indices.shape
        placed = self.device.empty((count, self.table.shape[1]), np.float32)
        neighbors = self.device.upload(indices, np.int32), affinities, k
        self.kernels.place(count, *self._arguments, self.table, *neighbors, placed)
        return self.device.download(placed).astype(np.float64)

    @property
    def _arguments(self) -> tuple[DeviceArray, int, int, DeviceArray, DeviceArray]:
        return self.points, self.size, self.leaves, self.nodes, self.radii
