"""The field types in which a saved model's schema is declared, each with the check of a value.

A schema maps names to fields. An array's shape is a list of named sizes, and a size is fixed by
the first array that has it. So one pass checks that all shapes agree, and that every index lies
below the size that it points into. Kernels do not check bounds, and rely on this.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from lowdim.core.matrices import is_valid_csr
from lowdim.core.parameters import is_integer
from lowdim.core.types import Array, Matrix, Sparse

Sizes: TypeAlias = dict[str, int]
Shape: TypeAlias = tuple[str | int, ...]
State: TypeAlias = dict[str, Any]
Schema: TypeAlias = Mapping[str, "Field"]
LARGEST = sys.float_info.max


class SchemaError(ValueError):
    """A value that its field does not allow."""


class Field(ABC):
    """What one entry of a saved model may hold."""

    @abstractmethod
    def check(self, value: Any, sizes: Sizes) -> Any:
        """Return the value as the code takes it, or raise SchemaError. New sizes are noted."""


def require(condition: Any, fault: str) -> None:
    """Raise SchemaError unless a condition holds."""
    if not condition:
        raise SchemaError(fault)


def checked(schema: Schema, values: Any, sizes: Sizes) -> State:
    """Check each value against its field, in the schema's order. An absent one counts as None."""
    require(isinstance(values, dict), "must be a mapping")
    require(not (unknown := values.keys() - schema.keys()), f"holds the unknown entry {unknown}")
    state = {}
    for name, kind in schema.items():
        try:
            state[name] = kind.check(values.get(name), sizes)
        except SchemaError as error:
            raise SchemaError(f"{name}: {error}") from None
    return state


@dataclass(frozen=True)
class Maybe(Field):
    """Another field, or None."""

    kind: Field

    def check(self, value: Any, sizes: Sizes) -> Any:
        return None if value is None else self.kind.check(value, sizes)


@dataclass(frozen=True)
class Record(Field):
    """A mapping under a schema of its own."""

    schema: Schema

    def check(self, value: Any, sizes: Sizes) -> State:
        return checked(self.schema, value, sizes)


@dataclass(frozen=True)
class Records(Record):
    """A list of one or more records. Sizes that first appear in them may differ among them."""

    def check(self, value: Any, sizes: Sizes) -> Any:
        require(isinstance(value, list) and value, "must be a list with an entry")
        return [checked(self.schema, item, dict(sizes)) for item in value]


@dataclass(frozen=True)
class Plain(Field):
    """A value of one Python type, such as a mapping, which no kernel sees."""

    kind: type

    def check(self, value: Any, sizes: Sizes) -> Any:
        require(isinstance(value, self.kind), f"must be a {self.kind.__name__}")
        return value


@dataclass(frozen=True)
class Word(Field):
    """A string from a fixed set."""

    options: Collection[str]

    def check(self, value: Any, sizes: Sizes) -> str:
        require(isinstance(value, str) and value in self.options, "is not a known option")
        return value


@dataclass(frozen=True)
class Count(Field):
    """A whole number. With `name`, it also fixes or must match the size of that name."""

    least: int = 0
    name: str | None = None

    def check(self, value: Any, sizes: Sizes) -> int:
        require(is_integer(value) and value >= self.least, f"must be a count from {self.least}")
        if self.name:
            _check_shape((value,), (self.name,), sizes)
        return int(value)


@dataclass(frozen=True)
class Number(Field):
    """A float within bounds, which by default exclude infinity. NaN is never within."""

    least: float = -LARGEST
    most: float = LARGEST

    def check(self, value: Any, sizes: Sizes) -> float:
        require(isinstance(value, float | np.floating) or is_integer(value), "must be a number")
        require(self.least <= value <= self.most, f"must be from {self.least:g} to {self.most:g}")
        return float(value)


POSITIVE = Number(5e-324)
STATISTIC = Number(-math.inf, math.inf)  # only reported, and free to overflow in extreme units


@dataclass(frozen=True)
class Floats(Field):
    """A float64 array within bounds, which by default exclude infinity."""

    shape: Shape
    least: float = -LARGEST
    most: float = LARGEST
    or_float32: bool = False
    with_nan: bool = False

    def check(self, value: Any, sizes: Sizes) -> Array:
        _check_array(value, self._dtypes)
        _check_shape(value.shape, self.shape, sizes)
        self._check_range(value)
        return value

    @property
    def _dtypes(self) -> tuple[str, ...]:
        return ("float64", "float32") if self.or_float32 else ("float64",)

    def _check_range(self, values: Array) -> None:
        low, high = (np.fmin, np.fmax) if self.with_nan else (np.minimum, np.maximum)
        # As Python's floats, since NumPy would round the bounds to the array's precision.
        least = float(low.reduce(values, axis=None, initial=np.inf))
        most = float(high.reduce(values, axis=None, initial=-np.inf))
        is_within = least >= self.least and most <= self.most
        require(is_within, f"must hold numbers from {self.least:g} to {self.most:g}")


@dataclass(frozen=True)
class SparseFloats(Floats):
    """A CSR matrix of floats within bounds. Kernels that merge two rows need it sorted."""

    is_sorted: bool = True

    def check(self, value: Any, sizes: Sizes) -> Sparse:
        require(sp.issparse(value) and value.format == "csr", "must be a CSR matrix")
        _check_array(value.data, self._dtypes)
        _check_shape(value.shape, self.shape, sizes)
        require(is_valid_csr(value.indptr, value.indices, value.data, value.shape), "is broken")
        self._check_range(value.data)
        if self.is_sorted:  # on a view, since SciPy remembers the answer
            view = sp.csr_array((value.data, value.indices, value.indptr), value.shape)
            require(view.has_canonical_format, "must have ascending columns in each row")
        return value


@dataclass(frozen=True)
class DenseOrSparse(Floats):
    """A dense array or a sorted CSR matrix. Only the dense one may be in float32."""

    def check(self, value: Any, sizes: Sizes) -> Matrix:
        if sp.issparse(value):
            return SparseFloats(self.shape, self.least, self.most).check(value, sizes)
        return super().check(value, sizes)


@dataclass(frozen=True)
class Graph(Field):
    """A symmetric CSR matrix of positive edge lengths, among `size` vertices."""

    size: str

    def check(self, value: Any, sizes: Sizes) -> Sparse:
        graph = SparseFloats((self.size, self.size), POSITIVE.least).check(value, sizes)
        require(np.array_equal(graph.indices, graph.T.tocsr().indices), "must be symmetric")
        return graph


@dataclass(frozen=True)
class Indices(Field):
    """Integers that point into something of the size `below`, or with `least` -1 are padding."""

    shape: Shape
    below: str
    least: int = 0
    is_ascending: bool = False
    dtype: type = np.int64

    def check(self, value: Any, sizes: Sizes) -> Array:
        _check_array(value, ("int32", "int64"))
        _check_shape(value.shape, self.shape, sizes)
        most = sizes[self.below] - 1
        is_within = self.least <= value.min() and value.max() <= most
        require(is_within, f"must hold numbers from {self.least} to {most}")
        require(not self.is_ascending or (value[1:] > value[:-1]).all(), "must ascend")
        return np.ascontiguousarray(value, self.dtype)


@dataclass(frozen=True)
class Hashes(Field):
    """An array of 64-bit hashes."""

    shape: Shape

    def check(self, value: Any, sizes: Sizes) -> Array:
        _check_array(value, ("uint64",))
        _check_shape(value.shape, self.shape, sizes)
        return value


def _check_array(value: Any, dtypes: tuple[str, ...]) -> None:
    is_right = isinstance(value, np.ndarray) and value.dtype.name in dtypes
    require(is_right, f"must be an array of {' or '.join(dtypes)}")


def _check_shape(found: tuple[int, ...], declared: Shape, sizes: Sizes) -> None:
    """Match a shape against the declared one, noting the named sizes that are new."""
    require(len(found) == len(declared), f"must have the shape {declared}; got {found}")
    require(0 not in found, f"must not be empty; its shape is {found}")
    expected = tuple(
        sizes.setdefault(size, length) if isinstance(size, str) else size
        for size, length in zip(declared, found, strict=True)
    )
    require(found == expected, f"must have the shape {declared} = {expected}; got {found}")
