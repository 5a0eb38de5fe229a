"""The decorators that compile Python functions just in time (JIT), with Numba."""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from numba import njit

from lowdim.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without `nnan` and `ninf`, which would optimise away tests for NaN and infinity.
_OPTIONS = {"fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"}, "error_model": "numpy"}


def jit(function: Function) -> Function:
    """Compile on first use, to serial code that releases the GIL and is cached on disk."""
    # The cache knows a kernel by its name, which must change with any source that it draws on.
    function.__qualname__ += "_" + _source_stamp(function.__module__)
    compiled = njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Function) -> Function:
    """Compile a helper that only kernels call, and that is inlined into them.

    It cannot allocate. In return it counts no references to its arrays, which would take atomic
    operations in inner loops, on memory that all threads share.
    """
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return njit(forceinline=True, **bare, **_OPTIONS)(function)


@functools.cache
def _source_stamp(module_name: str) -> str:
    """A digest of a module's source and of the lowdim modules that it imports, or imports from."""
    module = sys.modules[module_name]
    homes = set(map(_home, vars(module).values()))
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for home in sorted(homes - {module_name}):
        if home.startswith("lowdim."):
            digest.update(_source_stamp(home).encode())
    return digest.hexdigest()[:8]


def _home(value: Any) -> str:
    """The module that a value is, or comes from. A package is none, as what it holds varies."""
    if isinstance(value, ModuleType) and not hasattr(value, "__path__"):
        return value.__name__
    return getattr(value, "__module__", None) or ""
