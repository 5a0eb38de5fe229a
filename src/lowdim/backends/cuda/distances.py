"""FaithfulMap's global term and its stitches on the card."""

import numpy as np

from lowdim.backends.cuda.device import Device, DeviceArray
from lowdim.backends.cuda.fold import folded
from lowdim.backends.cuda.module import Module
from lowdim.core.types import Array, Sparse
from lowdim.layout.tsne.distances import LEAST_SQUARE, DistancePairs, DistanceTerm, Springs
from lowdim.layout.tsne.stitches import Seams, Stitches


class DeviceDistanceTerm(DistanceTerm):
    """The term for the points in `table`, whose attraction is in several lanes of `pulls` each."""

    def __init__(
        self, pairs: DistancePairs, device: Device, table: DeviceArray, pulls: DeviceArray
    ) -> None:
        super().__init__(pairs)
        self.device, self.table, self.pulls, self.size = device, table, pulls, len(table)
        self.kernels = _kernels(device, table, pulls)
        self.ring, self.targets = device.upload(pairs.ring, np.int32), device.upload(pairs.targets)
        self.offsets = device.upload(pairs.offsets, np.int64)
        self.places, self.gradient = (device.empty(table.shape, np.float32) for _ in range(2))

    def _sums(self) -> Array:
        device, once = self.device, len(self.offsets) // 2
        columns = [device.empty((self.size, 1), np.float64) for _ in range(3)]
        self.kernels.gather(self.size, self.table, self.ring, self.places)
        self.kernels.moments(self.size, self.places, self.offsets, once, self.targets, *columns)
        return np.array([device.download(folded(device, column)).item() for column in columns])

    def _renew(self, springs: Springs) -> None:
        pairs = self.offsets, len(self.offsets), self.targets
        self.kernels.differentiate(
            self.size, self.places, *pairs, *springs, self.ring, self.gradient
        )

    def _add(self, factor: float) -> None:
        self.kernels.add(self.size, self.gradient, factor, self.pulls)


class DeviceStitches(Stitches):
    """The stitches of the points in `table`. The host chooses them, and the card pulls."""

    def __init__(
        self, seams: Seams, device: Device, table: DeviceArray, pulls: DeviceArray
    ) -> None:
        super().__init__(seams, lambda: device.download(table))
        self.device, self.table, self.pulls = device, table, pulls
        self.kernels = _kernels(device, table, pulls)

    def _keep(self, springs: Sparse) -> None:
        typed = (springs.indptr, np.int64), (springs.indices, np.int32), (springs.data, np.float32)
        self.edges = [self.device.upload(*each) for each in typed]

    def _add(self) -> None:
        self.kernels.stitch(len(self.table), *self.edges, self.table, self.pulls)


def _kernels(device: Device, table: DeviceArray, pulls: DeviceArray) -> Module:
    lanes = len(pulls) // len(table)
    return device.module("distances", DIM=table.shape[1], LANES=lanes, LEAST_SQUARE=LEAST_SQUARE)
