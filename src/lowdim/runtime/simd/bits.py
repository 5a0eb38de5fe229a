"""Bit-level helpers for kernels: floats as integers, and random numbers without state."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from lowdim.runtime.jit import inlined
from lowdim.runtime.simd.intrinsics import Code, instruction


@instruction(types.uint64)
def bits_of(code: Code, value: Any) -> Any:
    """A float64's bits, as an integer."""
    return code.build.bitcast(code.cast(value, types.float64), ir.IntType(64))


@instruction(types.float64)
def float_of(code: Code, bits: Any) -> Any:
    """The float64 with these bits."""
    return code.build.bitcast(bits[0], ir.DoubleType())


@instruction(types.none)
def prefetch(code: Code, array: Any, position: Any) -> Any:
    """Start loading an element's cache line. Gathers from large arrays otherwise wait for each."""
    address = code.build.bitcast(code.address(array, position), ir.IntType(8).as_pointer())
    options = [ir.IntType(32)(value) for value in (0, 3, 1)]  # to read, into all caches, as data
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *options)])
    function = cgutils.get_or_insert_function(code.build.module, kind, "llvm.prefetch.p0")
    code.build.call(function, [address, *options])
    return code.context.get_dummy_value()


@inlined
def mix(counter: Any) -> Any:
    """Hash a counter to 64 random-looking bits, with the SplitMix64 finaliser."""
    z = (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
