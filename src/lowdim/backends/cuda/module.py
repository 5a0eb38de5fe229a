"""A file of CUDA kernels: its source, and launches that are checked against its C signatures.

CuPy passes a kernel whatever bytes it is given. A wrong dtype, a strided view or a Python number of
the wrong width would be read as something else, in silence.
"""

import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

OPTIONS = ("--std=c++17",)
_BLOCK = 128  # threads; so few that a block fits whatever registers a kernel takes
_DTYPES: dict[str, Any] = {
    "int": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "float": np.float32,
    "double": np.float64,
    "Complex": np.complex64,
}


class Parameter(NamedTuple):
    """One parameter of a kernel."""

    name: str
    c_type: str  # of the number, or of the array's entries
    is_array: bool


def source_of(name: str, constants: Mapping[str, Any]) -> str:
    """The text of `kernels/<name>.cu` with its includes, after a #define for each constant."""
    lines = [f"#define {key} {_literal(value)}\n" for key, value in constants.items()]
    return "".join(lines) + _with_includes(f"{name}.cu")


def signatures(source: str) -> dict[str, list[Parameter]]:
    """The parameters of each kernel in a source."""
    real = re.search(r"(?m)^#define real (\w+)", source)
    found = {}
    for kernel, text in re.findall(r"(?m)^KERNEL (\w+)\(([^{]*)\) \{", source):
        found[kernel] = [
            Parameter(name, real[1] if real and entry == "real" else entry or number, bool(entry))
            for entry, number, name in re.findall(r"(?:\w+\((\w+)\)|(\w+))\s+(\w+)", text)
        ]
    return found


def real_type(dtype: Any) -> str:
    """The C type of a floating-point dtype, for the constant `real`."""
    return {"float32": "float", "float64": "double"}[np.dtype(dtype).name]


class Module:
    """Compiled kernels, as attributes that take a number of threads and then their arguments."""

    def __init__(self, cupy: Any, source: str) -> None:
        self._array_type = cupy.ndarray
        compiled = cupy.RawModule(code=source, options=OPTIONS)
        self._kernels = {
            name: partial(self._launch, name, compiled.get_function(name), parameters)
            for name, parameters in signatures(source).items()
        }

    def __getattr__(self, name: str) -> Callable[..., None]:
        return self._kernels[name]

    def _launch(self, name: str, kernel: Any, parameters: list[Parameter], *given: Any) -> None:
        if len(given) != len(parameters):
            raise TypeError(f"{name} takes {len(parameters)} arguments, and got {len(given)}.")
        arguments = tuple(map(partial(self._checked, name), parameters, given))
        if n_threads := int(arguments[0]):
            kernel((-(-n_threads // _BLOCK),), (_BLOCK,), arguments)

    def _checked(self, kernel: str, parameter: Parameter, value: Any) -> Any:
        """An array that is just as the kernel declares it, or a number in the declared type."""
        dtype = _DTYPES[parameter.c_type]
        if not parameter.is_array:
            # NumPy refuses a Python integer that does not fit.
            return dtype(float(value) if issubclass(dtype, np.floating) else operator.index(value))
        if (
            isinstance(value, self._array_type)
            and value.dtype == dtype
            and value.flags.c_contiguous
        ):
            return value
        raise TypeError(
            f"{parameter.name} of {kernel} must be a contiguous {dtype.__name__} array on the card."
        )


def _with_includes(file: str) -> str:
    text = (files(__package__) / "kernels" / file).read_text("ascii")
    return re.sub(r'#include "(.+)"', lambda match: _with_includes(match[1]), text)


def _literal(value: Any) -> str:
    """A name, number or nested tuple of numbers as C spells it."""
    if isinstance(value, tuple):
        return "{" + ", ".join(map(_literal, value)) + "}"
    return value if isinstance(value, str) else f"({value})"
