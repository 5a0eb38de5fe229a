"""Sums and maxima on the card, in an order that no release of CuPy or CUB can change."""

import numpy as np

from lowdim.backends.cuda.device import Device, DeviceArray

_FAN_IN = 128  # rows that a thread folds, so that a million take three launches


def folded(device: Device, table: DeviceArray) -> DeviceArray:
    """One row from a float64 table: the sum of its last column, after the maxima of the others."""
    kernels, width = device.module("fold"), table.shape[1]
    while len(table) > 1:
        fewer = device.empty((-(-len(table) // _FAN_IN), width), np.float64)
        kernels.fold(fewer.size, table, table.size, width, fewer)
        table = fewer
    return table
