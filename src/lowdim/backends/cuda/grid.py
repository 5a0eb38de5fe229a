"""t-SNE's repulsion in two dimensions on the card, by cuFFT on the grid that the CPU plans."""

from typing import Any

import numpy as np

from lowdim.backends.cuda.device import Device, DeviceArray
from lowdim.core.types import Array
from lowdim.layout.tsne import fft
from lowdim.layout.tsne.student import Student

_MOST_COPIES = 64  # of a small grid, on whose nodes the points' atomics would otherwise queue


class DeviceGrid:
    """The grid and its buffers, for the points in `table`."""

    def __init__(self, device: Device, table: DeviceArray, student: Student) -> None:
        self.device, self.table, self.student = device, table, student
        pieces = tuple(tuple(f"{value}f" for value in row) for row in fft.PIECES)
        self.kernels = device.module("grid", PIECES=pieces)
        self.planned: Any = None
        self.transformed: Any = None

    def repel(self, low: Array, high: Array, push: DeviceArray) -> DeviceArray:
        """Write each point's Σ w q (y − x) into `push`, and return a column of their Σ w."""
        device, kernels, size = self.device, self.kernels, len(self.table)
        spacing, (rows, columns) = self._cover(high - low)
        frame, copies, stride = (*low, 1 / spacing), len(self.masses), self.padded.shape[1]
        kernels.spread(size, self.table, *frame, rows, columns, copies, self.masses)
        self.padded.fill(0)
        kernels.collect(rows * columns, columns, copies, stride, self.masses, self.padded)
        waves = device.rfft2(self.padded)
        kernels.convolve(waves.size, self.spectrum, *self.blurs, waves.shape[1], waves)
        potential, sums = (
            device.irfft2(waves, self.padded.shape),
            device.empty((size, 1), np.float64),
        )
        kernels.interpolate(size, self.table, *frame, potential, stride, push, sums)
        return sums

    def _cover(self, extent: Array) -> tuple[float, tuple[int, ...]]:
        """Plan the grid for a map with sides of these lengths, and keep buffers that still fit."""
        device = self.device
        spacing, nodes = planned = fft.plan(extent, self.student)
        if planned != self.planned:
            shape = tuple(_transform_length(2 * count) for count in nodes)
            if (spacing, shape) != self.transformed:
                self.padded = device.empty(shape, np.float32)
                form = spacing, self.student.inverse_width, self.student.power
                self.kernels.similarities(self.padded.size, *shape, *form, self.padded)
                self.spectrum = device.rfft2(self.padded)
                across, along = fft.blurs(shape)
                divisors = across * self.padded.size, along  # the inverse transform does not divide
                self.blurs = [device.upload(divisor, np.float32) for divisor in divisors]
            copies = int(np.clip(len(self.table) // (nodes[0] * nodes[1]), 1, _MOST_COPIES))
            self.masses = device.full((copies, *nodes), 0, np.uint64)
            self.planned, self.transformed = planned, (spacing, shape)
        return planned


def _transform_length(least: int) -> int:
    """A power of two, or three quarters of one. Each new length costs a plan, so they are few."""
    power = 1 << (least - 1).bit_length()
    return power * 3 // 4 if power * 3 // 4 >= least else power
