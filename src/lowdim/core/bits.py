"""Bit-level helpers for kernels: floats as integers, and random numbers without state."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from lowdim.core.kernels import inlined
from lowdim.core.lanes import Code, instruction


@instruction(types.uint64)
def bits_of(code: Code, value: Any) -> Any:
    return code.build.bitcast(code.cast(value, types.float64), ir.IntType(64))


@instruction(types.float64)
def float_of(code: Code, bits: Any) -> Any:
    return code.build.bitcast(bits[0], ir.DoubleType())


@inlined
def mix(counter: Any) -> Any:
    """64 random-looking bits that depend on the counter alone (the SplitMix64 finaliser)."""
    z = (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
