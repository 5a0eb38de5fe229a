"""Names for the array types that the stages pass to each other."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array; SciPy ships no types
Matrix: TypeAlias = Any  # an Array or a Sparse
