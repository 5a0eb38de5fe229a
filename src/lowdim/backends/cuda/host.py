"""A stand-in for the part of CuPy that the back end calls, for `LOWDIM_CUDA_ON_HOST=1`.

The host's C++ compiler builds the kernels, and a launch runs their threads one after another. It
is stricter than CuPy, so that what would fail on a card fails here: an array does no arithmetic and
mixes with no NumPy array, new memory holds rubbish, and the pool keeps to its limit.
"""

import ctypes
import os
import shlex
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import scipy.fft

from lowdim.backends.cuda.module import Parameter, signatures
from lowdim.core.errors import LowdimError
from lowdim.core.types import Array
from lowdim.runtime.memory import memory_left

_FLAGS = "-O3", "-march=native", "-fno-math-errno", "-fno-strict-aliasing", "-shared", "-fPIC"
_RUBBISH = 0xFF  # in every byte, it makes NaN of a float and -1 of an integer
_MOST_BYTES = 1 << 36  # the size of the card, where the host's memory is not known


class _Pool:
    """Counts the bytes of the arrays that are alive."""

    def __init__(self) -> None:
        self._used, self._limit, self._lock = 0, 0, threading.RLock()

    def lend(self, values: Array) -> Array:
        """Count an array, until it and all its views have gone."""
        if self._limit and self._used + values.nbytes > self._limit:
            raise MemoryError(f"Out of memory allocating {values.nbytes:,} bytes.")
        self._add(values.nbytes)
        weakref.finalize(values, self._add, -values.nbytes)
        return values

    def _add(self, n_bytes: int) -> None:
        with self._lock:
            self._used += n_bytes

    def set_limit(self, size: int) -> None:
        self._limit = size

    def get_limit(self) -> int:
        return self._limit

    def used_bytes(self) -> int:
        return self._used

    def free_bytes(self) -> int:
        return 0


_pool = _Pool()


class ndarray:
    """An array on the make-believe card. It can be sliced, filled, sorted and copied across."""

    __array_ufunc__ = None

    def __init__(self, values: Array) -> None:
        self._values, self._address = values, values.ctypes.data
        self.shape, self.dtype, self.flags = values.shape, values.dtype, values.flags
        self.size, self.nbytes = values.size, values.nbytes

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice) -> "ndarray":
        if not isinstance(rows, slice):
            self._refuse()
        return ndarray(self._values[rows])

    def fill(self, value: float) -> None:
        self._values.fill(value)

    def sort(self) -> None:
        if self._values.ndim != 1 or self.dtype.kind not in "iu" or not self.flags.c_contiguous:
            raise TypeError("Only contiguous vectors of integers are sorted on the card.")
        _pool.lend(np.empty_like(self._values))  # a radix sort needs as much again
        self._values.sort()

    def get(self) -> Array:
        return self._values.copy()

    def set(self, values: Array) -> None:
        if (type(values), values.dtype, values.shape) != (np.ndarray, self.dtype, self.shape):
            raise TypeError("Only a NumPy array of the same dtype and shape can be set.")
        self._values[...] = values

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0  # the first CUDA card

    def __dlpack__(self, **options: Any) -> Any:
        return self._values.__dlpack__(**options)

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("An array on the card is for kernels alone. Download it first.")

    __array__ = __bool__ = __eq__ = __iter__ = __reduce_ex__ = _refuse


def empty(shape: int | tuple[int, ...], dtype: Any) -> ndarray:
    values = _pool.lend(np.empty(shape, dtype))
    ctypes.memset(values.ctypes.data, _RUBBISH, values.nbytes)
    return ndarray(values)


def _on_card(
    function: Callable[..., Array], n_arrays: int = 1, order: Any = "C"
) -> Callable[..., ndarray]:
    """A function of NumPy arrays, as one whose first arguments must be on the card."""

    def call(*given: Any, **options: Any) -> ndarray:
        if not all(isinstance(array, ndarray) for array in given[:n_arrays]):
            raise TypeError(f"{function.__name__} takes arrays on the card.")
        arrays = (array._values for array in given[:n_arrays])
        return ndarray(_pool.lend(function(*arrays, *given[n_arrays:], **options).copy(order)))

    return call


def from_dlpack(array: Any) -> ndarray:
    return ndarray(np.from_dlpack(array))


def get_default_memory_pool() -> _Pool:
    return _pool


cumsum, matmul = _on_card(np.cumsum), _on_card(np.matmul, 2)
ascontiguousarray = _on_card(np.asarray)
# CuPy may let cuFFT choose the layout of its result.
fft = SimpleNamespace(
    rfft2=_on_card(scipy.fft.rfft2, order="F"), irfft2=_on_card(scipy.fft.irfft2, order="F")
)
cuda = SimpleNamespace(
    Event=lambda disable_timing: SimpleNamespace(record=lambda: None, synchronize=lambda: None),
    runtime=SimpleNamespace(memGetInfo=lambda: (int(min(memory_left(), _MOST_BYTES)), _MOST_BYTES)),
)


def run_threads(run: Callable[[Array | None, int], None], count: int) -> None:
    """Run a launch's threads in order. Tests replace this, to `run` arrays of them as they like."""
    run(None, count)


class RawModule:
    """Kernels that `$CXX` has built into a shared library."""

    def __init__(self, *, code: str, options: tuple[str, ...]) -> None:
        code += "".join(_entry(*kernel) for kernel in signatures(code).items())
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        with tempfile.TemporaryDirectory() as folder:
            library = str(Path(folder, "kernels.so"))
            command = [*compiler, *options, *_FLAGS, "-x", "c++", "-", "-o", library]
            try:
                subprocess.run(command, input=code, text=True, capture_output=True, check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                cause = getattr(error, "stderr", error)
                raise LowdimError(f"{compiler[0]} could not build the kernels: {cause}") from None
            self._library = ctypes.CDLL(library)

    def get_function(self, name: str) -> Callable[..., None]:
        entry = self._library[f"run_{name}"]
        entry.argtypes = ctypes.c_void_p, ctypes.c_longlong, ctypes.c_char_p

        def launch(grid: tuple[int], block: tuple[int], arguments: tuple[Any, ...]) -> None:
            # As on a card, the kernel gets each argument's bytes, whatever its type.
            values = (np.uint64(a._address) if isinstance(a, ndarray) else a for a in arguments)
            packed = b"".join(value.tobytes().ljust(8, b"\xff") for value in values)

            def run(threads: Array | None, count: int) -> None:
                entry(None if threads is None else threads.ctypes.data, count, packed)

            run_threads(run, grid[0] * block[0])

        return launch


def _entry(name: str, parameters: list[Parameter]) -> str:
    """The C++ that runs some threads of a kernel, given eight bytes for each of its arguments."""
    types = (one.c_type + "*" * one.is_array for one in parameters)
    loads = "".join(f"auto a{at} = *({kind}*)(packed + {8 * at});" for at, kind in enumerate(types))
    return f"""
extern "C" void run_{name}(const i64* threads, i64 count, char* packed) {{
    {loads}
    for (i64 at = 0; at < count; at++) {{
        running_thread = threads ? threads[at] : at;
        {name}({", ".join(f"a{at}" for at in range(len(parameters)))});
    }}
}}
"""
