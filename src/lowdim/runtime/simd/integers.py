"""SIMD dot products of 16-bit integers, of which x86 multiplies twice as many as of floats.

A lane holds two integers. Their products are summed exactly, so every processor gets one result.
"""

import platform
from typing import Any

from llvmlite import ir
from numba.core import types

from lowdim.runtime.simd.intrinsics import FLOATS, INTEGERS, VECTOR, WIDTH, Code, instruction

_SHORT = ir.IntType(16)
_PAIRS = ir.VectorType(_SHORT, 2 * WIDTH)
# x86 multiplies and adds neighbours in one instruction. ARM instead widens as it accumulates.
_ADDS_NEIGHBORS = platform.machine().lower() in ("x86_64", "amd64")


@instruction(VECTOR)
def add_pair_products(code: Code, sums: Any, table: Any, position: Any, row: Any, at: Any) -> Any:
    """Add each of the sixteen pairs at `table[position:]`, times the one pair at `row[at:]`.

    `sums` holds int32 in a vector's bits. It starts as `splat(0)`, and ends in `as_floats`.
    """
    build = code.build
    pairs = build.load(code.vector_at(table, position, _PAIRS), align=2)
    code.check(row, at, 2)
    pair = build.load(build.bitcast(code.address(row, at), ir.IntType(32).as_pointer()), align=2)

    def halves(vector: Any) -> list[Any]:
        return [code.shuffle(vector, vector, range(first, 2 * WIDTH, 2)) for first in (0, 1)]

    total = build.bitcast(sums[0], INTEGERS)
    if _ADDS_NEIGHBORS:
        wide = ir.VectorType(ir.IntType(32), 2 * WIDTH)
        factors = build.bitcast(code.repeat(pair, WIDTH), _PAIRS)
        products = build.mul(build.sext(pairs, wide), build.sext(factors, wide))
        total = build.add(total, build.add(*halves(products)))
    else:
        for half, shift in zip(halves(pairs), (0, 16), strict=True):
            factor = code.repeat(build.trunc(build.lshr(pair, pair.type(shift)), _SHORT), WIDTH)
            product = build.mul(build.sext(half, INTEGERS), build.sext(factor, INTEGERS))
            total = build.add(total, product)
    return build.bitcast(total, FLOATS)


@instruction(VECTOR)
def as_floats(code: Code, sums: Any) -> Any:
    """The sums of `add_pair_products`, converted to float32."""
    return code.build.sitofp(code.build.bitcast(sums[0], INTEGERS), FLOATS)


@instruction(types.none)
def store_rounded(code: Code, array: Any, position: Any, value: Any) -> Any:
    """Store a vector in an array of int16, rounded to the nearest."""
    build, kind = code.build, ir.VectorType(_SHORT, WIDTH)
    whole = build.fptosi(code.call(f"llvm.rint.v{WIDTH}f32", value[0]), INTEGERS)
    build.store(build.trunc(whole, kind), code.vector_at(array, position, kind), align=2)
    return code.context.get_dummy_value()
