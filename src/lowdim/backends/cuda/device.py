"""The card. Every call into CuPy is here or in `module`, and kernels do all the arithmetic."""

import os
from collections import deque
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from lowdim.backends.cuda import host
from lowdim.backends.cuda.module import Module, source_of
from lowdim.core.errors import InputError, LowdimError
from lowdim.core.extras import optional
from lowdim.core.types import Array
from lowdim.data.points import FIT_A_SAMPLE

DeviceArray: TypeAlias = Any  # a cupy.ndarray, or the host's stand-in for one

ON_HOST = "LOWDIM_CUDA_ON_HOST"
USE_THE_CPU = "To work without a card, set device='cpu'."
_STEPS_AHEAD = 8  # enough to keep the card busy, and few enough for a true progress bar and Ctrl-C


def current_device() -> "Device":
    """CuPy's current card, or an error that says why there is none."""
    if os.environ.get(ON_HOST) == "1":
        return _device(host, 0)
    try:
        cupy = optional("cupy", "cuda", "device='cuda'")
    except LowdimError as error:
        raise LowdimError(f"{error}. {USE_THE_CPU}") from None
    try:
        cupy.cuda.runtime.memGetInfo()  # the first call that needs a driver, a card and a context
        return _device(cupy, cupy.cuda.runtime.getDevice())
    except RuntimeError as error:
        raise LowdimError(f"device='cuda' found no card to use: {error}. {USE_THE_CPU}") from None


class Device:
    """One card, with the kernels that have been compiled for it."""

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self._modules: dict[tuple[Any, ...], Module] = {}

    def module(self, name: str, **constants: Any) -> Module:
        """The kernels of one file, compiled with these constants."""
        key = name, *constants.items()
        if key not in self._modules:
            self._modules[key] = Module(self.cupy, source_of(name, constants))
        return self._modules[key]

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> DeviceArray:
        return self.cupy.empty(shape, dtype)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any) -> DeviceArray:
        array = self.empty(shape, dtype)
        array.fill(value)
        return array

    def upload(self, values: Array, dtype: Any = None) -> DeviceArray:
        """A C-ordered copy on the card. `cupy.asarray` would also pin a second one on the host."""
        values = np.ascontiguousarray(values, dtype)
        array = self.empty(values.shape, values.dtype)
        if values.size:
            array.set(values)
            self.wait()  # the copy is asynchronous, and `values` may be freed
        return array

    def download(self, array: DeviceArray) -> Array:
        """A copy on the host, once all earlier work has ended."""
        return array.get()

    def fetch(self, X: Any) -> Array:
        """A copy on the host of any library's array on a card."""
        try:
            return self.download(self.cupy.from_dlpack(X))
        except (BufferError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"An array on the card cannot be read through DLPack: {error}"
            ) from None

    def sort(self, keys: DeviceArray) -> None:
        """Sort integers in place. Equal ones are alike, so stability does not matter."""
        if len(keys) > 1:  # a search often has no further pairs
            keys.sort()

    def offsets(self, counts: DeviceArray) -> DeviceArray:
        """The running sum of integers, which is exact in any order."""
        return self.cupy.cumsum(counts, dtype=np.int64)

    def product(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        """A matrix product by cuBLAS, which rounds a row differently in another batch."""
        return self.cupy.matmul(left, right)

    def rfft2(self, grid: DeviceArray) -> DeviceArray:
        """The spectrum of a real grid, in C order, which CuPy's transforms do not promise."""
        return self.cupy.ascontiguousarray(self.cupy.fft.rfft2(grid))

    def irfft2(self, waves: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
        """The grid of a spectrum, times its size. To divide by that would take another pass."""
        return self.cupy.ascontiguousarray(self.cupy.fft.irfft2(waves, shape, norm="forward"))

    def mark(self) -> Any:
        """An event whose `synchronize` waits for all the work that has been asked for so far."""
        event = self.cupy.cuda.Event(disable_timing=True)
        event.record()
        return event

    def wait(self) -> None:
        self.mark().synchronize()

    def memory_left(self) -> int:
        """The bytes that the card, and any limit on CuPy's pool, still allow."""
        pool = self.cupy.get_default_memory_pool()
        left = self.cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        return min(left, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else left

    def require_memory(self, n_bytes: float, work: str, remedy: str = FIT_A_SAMPLE) -> None:
        """Raise an InputError, naming the work and a remedy, unless `n_bytes` are available."""
        if n_bytes > (left := self.memory_left()):
            raise InputError(
                f"{work} needs about {n_bytes / 1e6:,.0f} MB on the card, which has "
                f"{left / 1e6:,.0f} MB left. {remedy} {USE_THE_CPU}"
            )


class Pacer:
    """Keeps a loop of launches a few steps ahead of the card, and never lets its queue run dry."""

    def __init__(self, device: Device) -> None:
        self.device, self._marks = device, deque[Any]()

    def step(self) -> None:
        self._marks.append(self.device.mark())
        if len(self._marks) > _STEPS_AHEAD:
            self._marks.popleft().synchronize()


@cache
def _device(cupy: Any, number: int) -> Device:
    return Device(cupy)
