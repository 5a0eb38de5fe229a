"""t-SNE's similarity in the map: w = q^((ν + 1) / 2), where q = 1 / (1 + r² / ν).

As in scikit-learn, the degrees of freedom ν are one less than the map's dimension, and at least 1.
A larger space needs less of a heavy tail to make room.
"""

from typing import Any

import numpy as np

from lowdim.runtime.jit import inlined
from lowdim.runtime.simd.vector import Vector, sqrt


def degrees_of_freedom(n_components: int) -> int:
    return max(n_components - 1, 1)


@inlined
def inverse_q(axes: Any, squared: Vector) -> Vector:
    """1 / q = 1 + r² / ν, from the squared distances r²."""
    return 1 + squared * np.float32(1 / max(len(axes) - 1, 1))


@inlined
def similarity(axes: Any, q: Vector) -> Vector:
    """w = q^((ν + 1) / 2), by products and at most one root."""
    w = q * sqrt(q) if len(axes) > 2 and len(axes) % 2 else q
    for _ in range(len(axes) // 2 - 1):
        w *= q
    return w
