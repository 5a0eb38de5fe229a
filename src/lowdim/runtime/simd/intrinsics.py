"""The compiler's side of SIMD vectors: their type, their operators, and LLVM intrinsics."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

WIDTH = 16  # lanes in a vector: one AVX-512 register, or one cache line, of float32


class VectorType(types.Type):  # type: ignore[misc]
    """Numba's type for a `Vector`."""


FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
VECTOR = VectorType("Vector")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic of `emit(code, *arguments)`, which writes LLVM IR."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                arguments = zip(cgutils.unpack_tuple(builder, values[0]), kinds, strict=True)
                return emit(Code(context, builder), *arguments)

            kinds = tuple(map(types.unliteral, kinds))
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__, typed.__module__ = emit.__name__, emit.__module__
        return intrinsic(typed)

    return define


class Code:
    """An IR builder, with conversions of arguments, which are (value, Numba type) pairs."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.build = context, builder

    def cast(self, argument: Any, kind: Any) -> Any:
        return self.context.cast(self.build, *argument, kind)

    def lanes(self, argument: Any) -> Any:
        """An argument as a vector. A scalar is broadcast to every lane."""
        if argument[1] == VECTOR:
            return argument[0]
        return self.repeat(self.cast(argument, types.float32), WIDTH)

    def repeat(self, scalar: Any, width: int) -> Any:
        """A vector with a scalar in each of `width` lanes."""
        vector = self.build.insert_element(
            ir.VectorType(scalar.type, width)(ir.Undefined), scalar, ir.IntType(32)(0)
        )
        return self.shuffle(vector, vector, [0] * width)

    def shuffle(self, first: Any, second: Any, order: Any) -> Any:
        """The lanes `order` of two vectors laid end to end."""
        mask = ir.VectorType(ir.IntType(32), len(order))(list(order))
        return self.build.shuffle_vector(first, second, mask)

    def address(self, array: Any, position: Any) -> Any:
        """A pointer to an array's element at a flat position."""
        view = self.context.make_array(array[1])(self.context, self.build, array[0])
        return self.build.gep(view.data, [self.cast(position, types.intp)])

    def check(self, array: Any, position: Any, count: int) -> None:
        """Check that `count` elements are in bounds if NUMBA_BOUNDSCHECK is set, as Numba does."""
        if self.context.enable_boundscheck:
            size = self.context.make_array(array[1])(self.context, self.build, array[0]).nitems
            first = self.cast(position, types.intp)
            for end in (first, self.build.add(first, first.type(count - 1))):
                cgutils.do_boundscheck(self.context, self.build, end, size)

    def vector_at(self, array: Any, position: Any, kind: Any) -> Any:
        """A pointer to the vector of type `kind` that starts at a flat position."""
        self.check(array, position, kind.count)
        return self.build.bitcast(self.address(array, position), kind.as_pointer())

    def call(self, name: str, *values: Any) -> Any:
        """Call an LLVM intrinsic whose result has the type of its first argument."""
        kind = ir.FunctionType(values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.build.module, kind, name)
        return self.build.call(function, values)

    def pick(self, comparison: str, first: Any, second: Any) -> Any:
        """In each lane, `first` if the comparison holds, and otherwise `second`."""
        return self.build.select(self.build.fcmp_ordered(comparison, first, second), first, second)


def _define_operator(function: Any, name: str) -> None:
    """Overload an operator for vectors, and for a vector and a number, with an LLVM opcode."""

    def result(a: Any, b: Any) -> Any:
        known = all(kind == VECTOR or isinstance(kind, types.Number) for kind in (a, b))
        return VECTOR if known and VECTOR in (a, b) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = map(Code(context, builder).lanes, zip(values, signature.args, strict=True))
        return getattr(builder, name)(*operands)

    type_callable(function)(lambda context: result)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *kinds)(generate)


for _name, _opcode in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_operator(getattr(operator, _name), _opcode)
    _define_operator(getattr(operator, "i" + _name), _opcode)
