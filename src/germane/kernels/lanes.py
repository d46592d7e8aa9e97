"""Short float32 vectors that compiled code keeps in SIMD registers.

Numba vectorises only long loops, and only through memory. These values add, subtract, multiply
and divide with each other or with a number. Each function below is both the
definition, which runs when the JIT is off, and the name of its LLVM version. Nothing is fused or
reordered, so every processor gets the same bits.
"""

# mypy: disable-error-code="untyped-decorator, attr-defined"

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

from germane.kernels.state import Matrix

Lanes: TypeAlias = Any

BLOCK = 16
WIDE = 64


def padded(count: int) -> int:
    """`count`, rounded up to whole blocks."""
    return -(-count // BLOCK) * BLOCK


def block(matrix: Matrix[np.float32], row: int, start: int) -> Lanes:
    return matrix[row, start : start + BLOCK].copy()


def wide(matrix: Matrix[np.float32], row: int) -> Lanes:
    return matrix[row, :WIDE].copy()


def put(matrix: Matrix[np.float32], row: int, start: int, lanes: Lanes) -> None:
    matrix[row, start : start + len(lanes)] = lanes


def where_positive(test: Lanes, lanes: Lanes) -> Lanes:
    """`lanes` where `test` is above zero, and zero elsewhere."""
    return np.where(test > 0, lanes, np.float32(0))


def root(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def larger(lanes: Lanes, other: Lanes) -> Lanes:
    return np.maximum(lanes, other)


def smaller(lanes: Lanes, other: Lanes) -> Lanes:
    return np.minimum(lanes, other)


def bits_of(lanes: Lanes) -> Lanes:
    """Each float's bit pattern, read as a whole number."""
    return lanes.view(np.int32).astype(np.float32)


def from_bits(lanes: Lanes) -> Lanes:
    return lanes.astype(np.int32).view(np.float32)


def floor(lanes: Lanes) -> Lanes:
    return np.floor(lanes)


def highest(lanes: Lanes) -> tuple[int, float]:
    """The place of the first highest number, and the number."""
    return int(lanes.argmax()), float(lanes.max())


def total(lanes: Lanes) -> float:
    return float(lanes.sum())


class LanesType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"lanes{width}")


def _vector(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _shuffle(builder: Any, vector: Any, picks: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


@extending.register_model(LanesType)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, _vector(lanes.width))


def _define(function: Any, result: Callable[..., Any], *kinds: Any) -> Callable[[Any], Any]:
    """Give `function` a result type for arguments of `kinds`, and the decorated code generator."""

    def typer(*arguments: Any) -> Any:
        fits = len(arguments) == len(kinds) and all(map(isinstance, arguments, kinds))
        return result(*arguments) if fits else None

    by_count = {
        1: lambda a: typer(a),
        2: lambda a, b: typer(a, b),
        3: lambda a, b, c: typer(a, b, c),
        4: lambda a, b, c, d: typer(a, b, c, d),
    }
    extending.type_callable(function)(lambda _: by_count[len(kinds)])
    return extending.lower_builtin(function, *kinds)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """Of the lanes at (matrix, row) or (matrix, row, start)."""
    matrix, *indices = zip(arguments[:3], signature.args[:3], strict=True)
    row, start, *_ = [context.cast(builder, *index, types.intp) for index in indices] + [
        cgutils.intp_t(0)
    ]
    array = context.make_array(matrix[1])(context, builder, matrix[0])
    element = cgutils.get_item_pointer(context, builder, matrix[1], array, [row, start])
    return builder.bitcast(element, _vector(width).as_pointer())


@_define(block, lambda *_: LanesType(BLOCK), types.Array, types.Integer, types.Integer)
@_define(wide, lambda *_: LanesType(WIDE), types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    width = signature.return_type.width
    return builder.load(_address(context, builder, signature, arguments, width), align=4)


@_define(put, lambda *_: types.none, types.Array, types.Integer, types.Integer, LanesType)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    width = signature.args[3].width
    builder.store(arguments[3], _address(context, builder, signature, arguments, width), align=4)
    return context.get_dummy_value()


@_define(where_positive, lambda _, lanes: lanes, LanesType, LanesType)
def _select(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    test, lanes = arguments
    zero = ir.Constant(lanes.type, None)
    return builder.select(builder.fcmp_ordered(">", test, zero), lanes, zero)


def _call(builder: Any, intrinsic: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, intrinsic), arguments)


def _larger(builder: Any, lanes: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", lanes, other), lanes, other)


def _smaller(builder: Any, lanes: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", lanes, other), lanes, other)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the two halves until one lane is left."""
    while half := lanes.type.count // 2:
        lanes = combine(*(_shuffle(builder, lanes, range(at, at + half)) for at in (0, half)))
    return lanes


def _number(builder: Any, lane: Any) -> Any:
    return builder.fpext(builder.extract_element(lane, ir.IntType(32)(0)), ir.DoubleType())


@_define(total, lambda _: types.float64, LanesType)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _number(builder, _fold(builder, arguments[0], builder.fadd))


@_define(highest, lambda _: types.Tuple((types.int64, types.float64)), LanesType)
def _highest(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (lanes,), width = arguments, signature.args[0].width
    top = _fold(builder, lanes, functools.partial(_larger, builder))
    matches = builder.fcmp_unordered("==", lanes, _shuffle(builder, top, [0] * width))
    first = builder.cttz(builder.bitcast(matches, ir.IntType(width)), cgutils.true_bit)
    found = builder.zext(first, ir.IntType(64)), _number(builder, top)
    return context.make_tuple(builder, signature.return_type, found)


def _define_unary(function: Any, generate: Callable[[Any, Any, Any], Any]) -> None:
    @_define(function, lambda lanes: lanes, LanesType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return generate(
            builder, arguments[0], ir.VectorType(ir.IntType(32), signature.args[0].width)
        )


_define_unary(root, lambda b, x, _: _call(b, f"llvm.sqrt.v{x.type.count}f32", x.type, x))
_define_unary(floor, lambda b, x, _: _call(b, f"llvm.floor.v{x.type.count}f32", x.type, x))
_define_unary(bits_of, lambda b, x, whole: b.sitofp(b.bitcast(x, whole), x.type))
_define_unary(from_bits, lambda b, x, whole: b.bitcast(b.fptosi(x, whole), x.type))


def _define_binary(combine: Callable[[Any, Any, Any], Any], *functions: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            if isinstance(kind, LanesType):
                return value
            number = context.cast(builder, value, kind, types.float32)
            alone = builder.insert_element(ir.Constant(_vector(1), None), number, ir.IntType(32)(0))
            return _shuffle(builder, alone, [0] * signature.return_type.width)

        return combine(builder, *map(spread, arguments, signature.args))

    for function in functions:
        _define(function, lambda lanes, _: lanes, LanesType, LanesType)(lower)
        for number in (types.Number, types.Boolean):
            _define(function, lambda lanes, _: lanes, LanesType, number)(lower)
            _define(function, lambda _, lanes: lanes, number, LanesType)(lower)


_define_binary(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define_binary(ir.IRBuilder.fsub, operator.sub)
_define_binary(ir.IRBuilder.fmul, operator.mul)
_define_binary(ir.IRBuilder.fdiv, operator.truediv)
_define_binary(_larger, larger)
_define_binary(_smaller, smaller)
