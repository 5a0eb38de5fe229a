"""Reading one array in NumPy's format from a file that nobody vouches for."""

import math
from typing import IO

import numpy as np

from lowdim.core.fields import require
from lowdim.core.types import Array


def read_array(stream: IO[bytes], size: int, name: str) -> Array:
    """An array in native C order, as kernels take it. NumPy would allocate what a header claims."""
    require(np.lib.format.read_magic(stream) == (1, 0), f"{name} has an unknown header")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    is_whole = math.prod(shape) * dtype.itemsize <= size
    require(is_whole and dtype.itemsize, f"{name} is shorter than its header says")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
