"""The SIMD vector: sixteen float32 lanes as one value inside kernels.

Arithmetic on `Vector` is SIMD code by construction, stays in registers, and gives each lane
the same bits wherever it sits. LLVM maps it to whatever vector width the processor has.
Arrays are C-contiguous, and positions count their elements as if they were flat.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import carray
from numba.core import cgutils, types
from numba.extending import (
    overload,
)

from lowdim.runtime.simd.intrinsics import FLOATS, INTEGERS, VECTOR, Code, instruction
from lowdim.runtime.simd.intrinsics import WIDTH as WIDTH

Vector: TypeAlias = Any


def scratch(axes: Any) -> Any:
    """A vector for each axis. If `axes` is a tuple they are on the stack, and so in registers."""
    raise NotImplementedError("only kernels can call this")


@overload(scratch, inline="always")
def _scratch(axes):  # type: ignore[no-untyped-def]
    if isinstance(axes, types.BaseTuple):
        return lambda axes: carray(_on_stack(axes), (len(axes), WIDTH))
    return lambda axes: np.empty((len(axes), WIDTH), np.float32)


@instruction(types.CPointer(types.float32))
def _on_stack(code: Code, axes: Any) -> Any:
    room = cgutils.alloca_once(code.build, ir.ArrayType(FLOATS, len(axes[1])))
    return code.build.bitcast(room, ir.FloatType().as_pointer())


@instruction(VECTOR)
def splat(code: Code, value: Any) -> Any:
    """A number broadcast to every lane."""
    return code.lanes(value)


@instruction(VECTOR)
def splat_from(code: Code, array: Any, position: Any) -> Any:
    """An array's element broadcast to every lane."""
    code.check(array, position, 1)
    return code.repeat(code.build.load(code.address(array, position)), WIDTH)


@instruction(VECTOR)
def load(code: Code, array: Any, position: Any) -> Any:
    return code.build.load(code.vector_at(array, position, FLOATS), align=4)


@instruction(types.none)
def store(code: Code, array: Any, position: Any, value: Any) -> Any:
    code.build.store(value[0], code.vector_at(array, position, FLOATS), align=4)
    return code.context.get_dummy_value()


@instruction(VECTOR)
def load_difference(code: Code, a: Any, at_a: Any, b: Any, at_b: Any, count: Any) -> Any:
    """The differences of `count` elements, at most a vector's, and then zeros.

    They are taken in the arrays' own precision, and only then rounded to float32.
    """
    build, is_wide = code.build, types.float64 in (a[1].dtype, b[1].dtype)
    limit = code.repeat(code.cast(count, types.int32), WIDTH)
    mask = build.icmp_signed("<", INTEGERS(list(range(WIDTH))), limit)
    values = []
    for array, position in (a, at_a), (b, at_b):
        code.check(array, position, 1)
        kind = ir.VectorType(code.context.get_value_type(array[1].dtype), WIDTH)
        given = build.bitcast(code.address(array, position), kind.as_pointer())
        arguments = [given, ir.IntType(32)(4), mask, kind(0.0)]
        name = f"llvm.masked.load.v{WIDTH}f{array[1].dtype.bitwidth}.p0"
        signature = ir.FunctionType(kind, [argument.type for argument in arguments])
        value = build.call(cgutils.get_or_insert_function(build.module, signature, name), arguments)
        values.append(
            build.fpext(value, ir.VectorType(ir.DoubleType(), WIDTH)) if is_wide else value
        )
    return build.fptrunc(build.fsub(*values), FLOATS)


@instruction(types.none)
def store_pairs(code: Code, table: Any, position: Any, x: Any, y: Any) -> Any:
    """Store two vectors as sixteen rows of a two-column table."""
    pairs = code.shuffle(x[0], y[0], [lane + side for lane in range(WIDTH) for side in (0, WIDTH)])
    code.build.store(pairs, code.vector_at(table, position, pairs.type), align=4)
    return code.context.get_dummy_value()


def _quarters(code: Code, table: Any, position: Any, stride: Any) -> list[Any]:
    """Pointers to four cells in each of four rows of a table."""
    first, step = code.cast(position, types.intp), code.cast(stride, types.intp)
    places = (code.build.add(first, code.build.mul(step, step.type(row))) for row in range(4))
    return [
        code.vector_at(table, (at, types.intp), ir.VectorType(ir.FloatType(), 4)) for at in places
    ]


@instruction(VECTOR)
def load_square(code: Code, table: Any, position: Any, stride: Any) -> Any:
    """Load a 4 × 4 square of a table's cells, row by row."""
    rows = [code.build.load(at, align=4) for at in _quarters(code, table, position, stride)]
    halves = [code.shuffle(rows[first], rows[first + 1], range(8)) for first in (0, 2)]
    return code.shuffle(halves[0], halves[1], range(WIDTH))


@instruction(types.none)
def store_square(code: Code, table: Any, position: Any, stride: Any, value: Any) -> Any:
    """Store a vector as a 4 × 4 square of a table's cells, row by row."""
    for row, at in enumerate(_quarters(code, table, position, stride)):
        code.build.store(code.shuffle(value[0], value[0], range(4 * row, 4 * row + 4)), at, align=4)
    return code.context.get_dummy_value()


def _gather(code: Code, kind: Any, order: Any, table: Any, indices: Any, *places: Any) -> Any:
    """Gather a vector with scalar loads, which beat the gather instruction on most processors.

    `order` gives the lane that each index fills.
    """
    position, width, column = places
    build, vector = code.build, ir.VectorType(kind, WIDTH)(ir.Undefined)
    code.check(indices, position, WIDTH)
    first, width, column = (
        code.address(indices, position),
        *(code.cast(n, types.intp) for n in (width, column)),
    )
    for index, lane in enumerate(order):
        row = build.zext(build.load(build.gep(first, [ir.IntType(32)(index)])), ir.IntType(64))
        at = build.add(build.mul(row, width), column), types.intp
        code.check(table, at, 1)
        value = build.load(build.bitcast(code.address(table, at), kind.as_pointer()), align=4)
        vector = build.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


@instruction(VECTOR)
def gather(code: Code, table: Any, indices: Any, position: Any, width: Any, column: Any) -> Any:
    """Gather one column of the rows `indices[position:][:WIDTH]` of a table `width` wide."""
    return _gather(code, ir.FloatType(), range(WIDTH), table, indices, position, width, column)


@instruction(types.UniTuple(VECTOR, 2))
def gather_pairs(
    code: Code, table: Any, indices: Any, position: Any, width: Any, column: Any
) -> Any:
    """Gather that column and the next, with one load a row."""
    # In this order, parting the columns moves nothing between the halves of an AVX register.
    order = [first + lane for first in (0, 8) for lane in (0, 1, 4, 5, 2, 3, 6, 7)]
    pairs = _gather(code, ir.DoubleType(), order, table, indices, position, width, column)
    flat = code.build.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * WIDTH))
    columns = [code.shuffle(flat, flat, [2 * lane + first for lane in order]) for first in (0, 1)]
    return cgutils.pack_array(code.build, columns)


@instruction(VECTOR)
def minimum(code: Code, a: Any, b: Any) -> Any:
    return code.pick("<", code.lanes(a), code.lanes(b))


@instruction(VECTOR)
def maximum(code: Code, a: Any, b: Any) -> Any:
    return code.pick(">", code.lanes(a), code.lanes(b))


@instruction(VECTOR)
def sqrt(code: Code, x: Any) -> Any:
    return code.call(f"llvm.sqrt.v{WIDTH}f32", x[0])


@instruction(VECTOR)
def power(code: Code, x: Any, exponent: Any) -> Any:
    """x ** exponent for positive x, saturating at 2 ** ±60.

    A float's bits, read as an integer, are a piecewise linear logarithm. The result is
    continuous, monotonic and within 6.2 % for exponents up to 1, and exact at 1. Correcting
    it with polynomials would double the time of a force and change no map's scores.
    """
    build, one = code.build, FLOATS(127.0 * 2**23)
    log = build.sitofp(build.sub(build.bitcast(x[0], INTEGERS), INTEGERS(127 << 23)), FLOATS)
    bits = build.fadd(build.fmul(log, code.lanes(exponent)), one)
    bits = code.pick("<", code.pick(">", bits, FLOATS(67.0 * 2**23)), FLOATS(187.0 * 2**23))
    return build.bitcast(build.fptosi(bits, INTEGERS), FLOATS)


@instruction(VECTOR)
def log(code: Code, x: Any) -> Any:
    """The natural logarithm of positive x, within 1e-6, from a series in (m − 1) / (m + 1)."""
    build = code.build
    bits = build.bitcast(x[0], INTEGERS)
    # Split x into 2^whole × m, with m between √½ and √2.
    whole = build.ashr(build.sub(bits, INTEGERS(0x3F3504F3)), INTEGERS(23))
    m = build.bitcast(build.sub(bits, build.shl(whole, INTEGERS(23))), FLOATS)
    s = build.fdiv(build.fsub(m, FLOATS(1.0)), build.fadd(m, FLOATS(1.0)))
    series = FLOATS(2 / 7)
    for coefficient in 2 / 5, 2 / 3, 2.0:
        series = build.fadd(build.fmul(series, build.fmul(s, s)), FLOATS(coefficient))
    octaves = build.fmul(build.sitofp(whole, FLOATS), FLOATS(math.log(2)))
    return build.fadd(octaves, build.fmul(series, s))


@instruction(VECTOR)
def exp(code: Code, x: Any) -> Any:
    """e ** x within 1e-5, saturating at e ** ±80."""
    build = code.build
    clipped = code.pick("<", code.pick(">", x[0], FLOATS(-80.0)), FLOATS(80.0))
    whole = code.call(f"llvm.rint.v{WIDTH}f32", build.fmul(clipped, FLOATS(1 / math.log(2))))
    rest = build.fsub(clipped, build.fmul(whole, FLOATS(math.log(2))))
    series = FLOATS(1 / 720)
    for order in range(5, -1, -1):
        series = build.fadd(build.fmul(series, rest), FLOATS(1 / math.factorial(order)))
    shift = build.shl(build.fptosi(whole, INTEGERS), INTEGERS(23))
    return build.bitcast(build.add(build.bitcast(series, INTEGERS), shift), FLOATS)


@instruction(types.float32)
def total(code: Code, x: Any) -> Any:
    """The sum of the lanes."""
    vector, width = x[0], WIDTH
    while width := width // 2:
        halves = (code.shuffle(vector, vector, range(at, at + width)) for at in (0, width))
        vector = code.build.fadd(*halves)
    return code.build.extract_element(vector, ir.IntType(32)(0))


@instruction(types.int64)
def not_above(code: Code, a: Any, b: Any) -> Any:
    """A mask with a bit set for each lane where a <= b."""
    flags = code.build.fcmp_ordered("<=", code.lanes(a), code.lanes(b))
    return code.build.zext(code.build.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


@instruction(types.int64)
def lowest_bit(code: Code, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not zero."""
    return code.build.cttz(mask[0], ir.IntType(1)(1))


@instruction(VECTOR)
def if_negative(code: Code, x: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if x is negative, and `otherwise` if not."""
    flags = code.build.fcmp_ordered("<", x[0], FLOATS(0.0))
    return code.build.select(flags, code.lanes(then), code.lanes(otherwise))
