"""t-SNE's similarity in the map: w = q^power, where q = 1 / (1 + r² / width).

By default it is Student's t with ν degrees of freedom, one less than the map's dimension and at
least 1, as in scikit-learn: a larger space needs less of a heavy tail to make room. `dof` gives
the kernel of Kobak et al. (2019) instead, as in openTSNE.
"""

from typing import Any, NamedTuple

import numpy as np

from lowdim.runtime.jit import inlined
from lowdim.runtime.simd.vector import Vector, exp, log, sqrt


class Student(NamedTuple):
    """The numbers of the similarity."""

    inverse_width: np.float32
    power: np.float32
    is_usual: bool  # the power is the dimension's own, which needs no logarithm

    @classmethod
    def from_dof(cls, n_components: int, dof: float | None = None) -> "Student":
        nu = max(n_components - 1, 1)
        width, power = (nu, (nu + 1) / 2) if dof is None else (dof, dof)
        return cls(np.float32(1 / width), np.float32(power), power == (nu + 1) / 2)

    @property
    def slope(self) -> float:
        """The constant factor of the gradient of KL(P ‖ Q)."""
        return 4 * float(self.power * self.inverse_width)


@inlined
def inverse_q(student: Student, squared: Vector) -> Vector:
    """1 / q, from the squared distances r²."""
    return 1 + squared * student.inverse_width


@inlined
def similarity(axes: Any, student: Student, q: Vector) -> Vector:
    """w from q: for the usual power, by products and at most one root."""
    if not student.is_usual:
        return exp(log(q) * student.power)
    w = q * sqrt(q) if len(axes) > 2 and len(axes) % 2 else q
    for _ in range(len(axes) // 2 - 1):
        w *= q
    return w
