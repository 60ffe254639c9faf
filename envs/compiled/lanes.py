"""`Lanes`: 16 float32 values that compiled code treats as one number.

Arithmetic and comparisons work lane by lane and become SIMD instructions. So a kernel reads like
scalar code, and does not rely on LLVM to vectorise it. A plain number as an operand is copied to
every lane. No operation is reordered or approximated, so a lane's result never depends on the
other lanes.

Callers leave out the first parameter of each function here, `typing_context`, which numba supplies.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes: TypeAlias = Any  # 16 float32, in compiled code only.
Mask: TypeAlias = Any  # 16 booleans, in compiled code only.
Buffer: TypeAlias = Any  # A contiguous array, or a pointer.

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)


class _Vector(types.Type):
    """The numba type of `Lanes` and of `Mask`."""


_LANES, _MASK = _Vector("Lanes"), _Vector("Mask")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        bits = ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, numba_type, _FLOATS if numba_type == _LANES else bits)


def _widened(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return an operation's arguments as vectors, with each plain number copied to all lanes."""
    vectors = []
    for value, kind in zip(arguments, signature.args, strict=True):
        if not isinstance(kind, _Vector):
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(None), scalar, _INT(0))
            value = builder.shuffle_vector(first, first, _INTS(None))
        vectors.append(value)
    return vectors


def _define_operator(symbol: Any, result: Any, instruction: Callable[..., Any]) -> None:
    """Register a binary operator on lanes with numba, as an LLVM `instruction`."""

    def typer(left: Any, right: Any) -> Any:
        return result if isinstance(left, _Vector) or isinstance(right, _Vector) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return instruction(builder, *_widened(context, builder, signature, arguments))

    type_callable(symbol)(lambda context: typer)
    for operands in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(symbol, *operands)(emit)


def _compare(relation: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(relation, left, right)


for _symbol, _result, _instruction in (
    (operator.add, _LANES, ir.IRBuilder.fadd),
    (operator.sub, _LANES, ir.IRBuilder.fsub),
    (operator.mul, _LANES, ir.IRBuilder.fmul),
    (operator.truediv, _LANES, ir.IRBuilder.fdiv),
    (operator.and_, _MASK, ir.IRBuilder.and_),
    (operator.or_, _MASK, ir.IRBuilder.or_),
    (operator.lt, _MASK, _compare("<")),
    (operator.le, _MASK, _compare("<=")),
    (operator.gt, _MASK, _compare(">")),
    (operator.ge, _MASK, _compare(">=")),
):
    _define_operator(_symbol, _result, _instruction)


def _operation(result: Any, kinds: tuple[Any, ...], instruction: Callable[..., Any]) -> Any:
    """Return the signature and the code generator of an intrinsic that emits `instruction`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return instruction(builder, *_widened(context, builder, signature, arguments))

    return result(*kinds), emit


def _llvm(name: str) -> Callable[..., Any]:
    """Return an instruction that calls the LLVM intrinsic `name` on vectors."""

    def call(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, vectors)

    return call


def _pick(relation: str) -> Callable[..., Any]:
    """Return an instruction that selects a where `a relation b` holds, and otherwise b."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


@intrinsic
def spread(typing_context: Any, number: Any) -> Any:
    """Return lanes that all hold `number`."""
    return _operation(_LANES, (number,), lambda builder, vector: vector)


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Return `chosen` in the lanes where `mask` is true, and `otherwise` in the rest."""
    return _operation(_LANES, (mask, chosen, otherwise), ir.IRBuilder.select)


@intrinsic
def minimum(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the smaller value in each lane, or `second` where either is NaN."""
    return _operation(_LANES, (first, second), _pick("<"))


@intrinsic
def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the larger value in each lane, or `second` where either is NaN."""
    return _operation(_LANES, (first, second), _pick(">"))


@intrinsic
def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return first × second + addend, in one instruction where the processor has it."""
    return _operation(_LANES, (first, second, addend), _llvm("fmuladd"))


@intrinsic
def absolute(typing_context: Any, value: Any) -> Any:
    """Return the absolute value of each lane."""
    return _operation(_LANES, (value,), _llvm("fabs"))


@intrinsic
def square_root(typing_context: Any, value: Any) -> Any:
    """Return the square root of each lane."""
    return _operation(_LANES, (value,), _llvm("sqrt"))


@intrinsic
def nearest_integer(typing_context: Any, value: Any) -> Any:
    """Return each lane rounded to a whole number, with halves going to the even one."""
    return _operation(_LANES, (value,), _llvm("rint"))


@intrinsic
def power_of_two(typing_context: Any, exponent: Any) -> Any:
    """Return 2 ** exponent for whole exponents from -126 to 127, by setting the exponent bits."""

    def assemble(builder: Any, vector: Any) -> Any:
        biased = builder.add(builder.fptosi(vector, _INTS), _INTS([127] * WIDTH))
        return builder.bitcast(builder.shl(biased, _INTS([23] * WIDTH)), _FLOATS)

    return _operation(_LANES, (exponent,), assemble)


@intrinsic
def mask_bits(typing_context: Any, mask: Any) -> Any:
    """Return an integer in which bit i is set if lane i of `mask` is true."""

    def gather(builder: Any, bits: Any) -> Any:
        return builder.zext(builder.bitcast(bits, ir.IntType(WIDTH)), ir.IntType(64))

    return _operation(types.int64, (mask,), gather)


@intrinsic
def total(typing_context: Any, value: Any) -> Any:
    """Return the sum of the lanes as one float32, added pairwise."""

    def fold(builder: Any, vector: Any) -> Any:
        for shift in (8, 4, 2, 1):
            partners = _INTS([lane ^ shift for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, _INT(0))

    return _operation(types.float32, (value,), fold)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = arguments[0]
    if isinstance(signature.args[0], types.Array):
        pointer = context.make_array(signature.args[0])(context, builder, pointer).data
    return builder.bitcast(builder.gep(pointer, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, buffer: Any, start: Any) -> Any:
    """Return `buffer.flat[start : start + WIDTH]` of a float32 buffer. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return _LANES(buffer, types.intp), emit


@intrinsic
def store(typing_context: Any, buffer: Any, start: Any, value: Any) -> Any:
    """Write lanes to `buffer.flat[start : start + WIDTH]`. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(buffer, types.intp, _LANES), emit


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit of an integer, which must not be 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit
