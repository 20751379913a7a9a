"""A SIMD vector type for numba, so that hot loops do not depend on automatic vectorisation.

A `SimdVector` value is an LLVM vector, which LLVM maps on to AVX-512, AVX2, SSE or NEON registers.
Its elements are called lanes. Arithmetic and comparisons work lane by lane, and a scalar operand is
broadcast to every lane. A comparison gives a mask: a vector of booleans.

The functions here can be called only from compiled code. Callers leave out an intrinsic's first
parameter, which is numba's typing context. Indices count elements from the start of a contiguous
array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from tuner.kernels.compiling import inlined, intrinsic

LANES = 32
SHORT_LANES = 8  # lanes in a short vector, for work that most pixels do not need
# Adding this to a float32 rounds it to a whole number, which is left in the low mantissa bits.
ROUNDER = 1.5 * 2**23
_INT32 = ir.IntType(32)


class SimdVector(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"SimdVector({dtype}, {count})")


@register_model(SimdVector)
class _DataModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: SimdVector) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


_FLOAT32_VECTOR = SimdVector(types.float32)


def _constant(like: Any, value: float) -> ir.Constant:
    return ir.Constant(like, [value] * like.count)


def _as_integers(builder: Any, vector: Any) -> Any:
    width = 64 if isinstance(vector.type.element, ir.DoubleType) else 32
    return builder.bitcast(vector, ir.VectorType(ir.IntType(width), vector.type.count))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: SimdVector) -> Any:
    """`value` as a vector; a scalar is cast and repeated."""
    if isinstance(given, SimdVector):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, _constant(ir.VectorType(_INT32, lanes.count), 0))


def _common_type(*operands: Any) -> SimdVector | None:
    """The vector type that the operands share, ignoring masks; None if there is not exactly one."""
    vectors = {a for a in operands if isinstance(a, SimdVector) and a.dtype != types.boolean}
    return vectors.pop() if len(vectors) == 1 else None


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `build(builder, *vectors)` as a numba lowering that first broadcasts any scalars."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _common_type(*signature.args) or signature.return_type
        pairs = zip(args, signature.args, strict=True)
        return build(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

    return lower


def _is_float(vector: Any) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


def _call_llvm(builder: Any, name: str, *args: Any) -> Any:
    vector = args[0].type
    signature = ir.FunctionType(vector, [vector] * len(args))
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


def _define_operator(
    functions: tuple[Any, ...], build: Callable[..., Any], dtype: Any = None
) -> None:
    """Makes each two-operand function work on vectors."""

    def result(a: Any, b: Any) -> SimdVector | None:
        lanes = _common_type(a, b)
        return lanes and SimdVector(dtype or lanes.dtype, lanes.count)

    for function in functions:
        type_callable(function)(lambda _: result)
        for operands in (
            (SimdVector, SimdVector),
            (SimdVector, types.Number),
            (types.Number, SimdVector),
        ):
            lower_builtin(function, *operands)(_lowering(build))


_define_operator(
    (operator.add, operator.iadd), lambda ir, a, b: (ir.fadd if _is_float(a) else ir.add)(a, b)
)
_define_operator((operator.sub,), lambda ir, a, b: ir.fsub(a, b))
_define_operator((operator.mul,), lambda ir, a, b: ir.fmul(a, b))
_define_operator((operator.truediv,), lambda ir, a, b: ir.fdiv(a, b))
_define_operator((operator.lt,), lambda ir, a, b: ir.fcmp_ordered("<", a, b), types.boolean)
_define_operator((operator.gt,), lambda ir, a, b: ir.fcmp_ordered(">", a, b), types.boolean)
_define_operator(
    (operator.ne,),
    lambda ir, a, b: (ir.fcmp_unordered if _is_float(a) else ir.icmp_unsigned)("!=", a, b),
    types.boolean,
)


def _lanewise(build: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    return (_common_type(*operands) or _FLOAT32_VECTOR)(*operands), _lowering(build)


def _compare_select(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    # Not llvm.minnum, whose NaN rule takes three instructions on x86.
    compare = builder.fcmp_ordered if _is_float(a) else builder.icmp_unsigned
    return builder.select(compare(comparison, a, b), a, b)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A float32 vector with `value` in every lane."""
    return _lanewise(lambda _, vector: vector, value)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return _lanewise(lambda builder, *args: _call_llvm(builder, "fmuladd", *args), a, b, c)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call_llvm(builder, "sqrt", a), a)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call_llvm(builder, "fabs", a), a)


@intrinsic
def floor(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, a: _call_llvm(builder, "floor", a), a)


@intrinsic
def copysign(_: Any, a: Any, sign: Any) -> Any:
    return _lanewise(lambda builder, *args: _call_llvm(builder, "copysign", *args), a, sign)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The minimum, or `b` where `a` is NaN."""
    return _lanewise(lambda builder, a, b: _compare_select(builder, "<", a, b), a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The maximum, or `b` where `a` is NaN."""
    return _lanewise(lambda builder, a, b: _compare_select(builder, ">", a, b), a, b)


@intrinsic
def saturating_sub(_: Any, a: Any, b: Any) -> Any:
    """max(a - b, 0), for floats or unsigned integers."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        if _is_float(a):
            return _compare_select(builder, ">", builder.fsub(a, b), _constant(a.type, 0))
        return _call_llvm(builder, "usub.sat", a, b)

    return _lanewise(build, a, b)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, *args: builder.select(*args), mask, a, b)


@intrinsic
def power_of_two(_: Any, a: Any) -> Any:
    """The float whose exponent field is the low bits of `a`: 2^n, if those hold n plus the bias."""

    def build(builder: Any, a: Any) -> Any:
        held = _as_integers(builder, a)
        places = _constant(held.type, 23 if held.type.element.width == 32 else 52)
        return builder.bitcast(builder.shl(held, places), a.type)

    return _lanewise(build, a)


@intrinsic
def rounded_to_uint16(_: Any, a: Any) -> Any:
    """The whole number n as uint16, from the float32 sum n + ROUNDER."""
    result = SimdVector(types.uint16, a.count)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.trunc(_as_integers(builder, args[0]), context.get_value_type(result))

    return result(a), lower


@intrinsic
def abs_sort_key(_: Any, a: Any) -> Any:
    """Turns float32 into a uint32 that sorts by absolute value, or turns such a key back.

    The bits are rotated by one place, so that the sign becomes the lowest.
    """
    result, turn = (SimdVector(types.uint32), 1) if a == _FLOAT32_VECTOR else (_FLOAT32_VECTOR, 31)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        held = _as_integers(builder, args[0])
        turned = _call_llvm(builder, "fshl", held, held, _constant(held.type, turn))
        return builder.bitcast(turned, context.get_value_type(result))

    return result(a), lower


@intrinsic
def convert(_: Any, a: Any, to: Any) -> Any:
    """Casts a vector to the element type `to`, a float or an unsigned integer.

    A cast to an integer truncates, and the result must fit.
    """
    result = SimdVector(to.dtype, a.count)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        target = context.get_value_type(result)
        if result == a:
            return args[0]
        if isinstance(a.dtype, types.Integer):
            return builder.uitofp(args[0], target)
        if isinstance(result.dtype, types.Integer):
            return builder.trunc(builder.fptosi(args[0], ir.VectorType(_INT32, a.count)), target)
        widening = result.dtype.bitwidth > a.dtype.bitwidth
        return (builder.fpext if widening else builder.fptrunc)(args[0], target)

    return result(a, to), lower


@intrinsic
def mask_to_bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of the mask."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), lower


def _mask_intrinsic(count: int, number: Any) -> tuple[Any, Any]:
    result = SimdVector(types.boolean, count)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow = builder.trunc(args[0], ir.IntType(count))
        return builder.bitcast(narrow, context.get_value_type(result))

    return result(number), lower


@intrinsic
def bits_to_mask(_: Any, number: Any) -> Any:
    """The mask whose lane i is bit i of `number`: the inverse of `mask_to_bits`."""
    return _mask_intrinsic(LANES, number)


@intrinsic
def bits_to_short_mask(_: Any, number: Any) -> Any:
    return _mask_intrinsic(SHORT_LANES, number)


@inlined
def first_lanes(count: int) -> int:
    """An integer with its lowest `count` bits set. `count` is clipped to 0..LANES."""
    return (1 << (0 if count < 0 else count if count < LANES else LANES)) - 1


@intrinsic
def reduce_min(_: Any, a: Any) -> Any:
    """The smallest lane of a float32 vector that has no negative lane."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # Floats that are not negative sort as their bits do.
        integers = _as_integers(builder, args[0])
        signature = ir.FunctionType(_INT32, [integers.type])
        name = f"llvm.vector.reduce.umin.v{LANES}i32"
        reduce = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.bitcast(builder.call(reduce, [integers]), ir.FloatType())

    return types.float32(a), lower


@intrinsic
def trailing_zeros(_: Any, number: Any) -> Any:
    """The position of the lowest set bit."""
    return number(number), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def bit_count(_: Any, number: Any) -> Any:
    return number(number), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def align_stack(_: Any) -> Any:
    """Aligns the calling function's stack frame to 64 bytes.

    Without it, the vectors that the caller spills to the stack straddle cache lines in most
    processes.
    """

    def lower(context: Any, builder: Any, *_: Any) -> None:
        slot = cgutils.alloca_once(builder, _INT32)
        slot.align = 64
        # This empty assembly uses the slot, so that the optimiser cannot remove it.
        builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], True)

    return types.none(), lower


def _pointer(context: Any, builder: Any, signature: Any, args: Any, to: Any) -> tuple[Any, int]:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    element = builder.gep(data, [context.cast(builder, args[1], index, types.intp)], inbounds=True)
    pointer = builder.bitcast(element, context.get_value_type(to).as_pointer())
    return pointer, array.dtype.bitwidth // 8


def _load_intrinsic(result: Any, array: Any, index: Any) -> tuple[Any, Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, alignment = _pointer(context, builder, signature, args, result)
        return builder.load(pointer, align=alignment)

    return result(array, index), lower


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The LANES elements from `index` on."""
    return _load_intrinsic(SimdVector(array.dtype), array, index)


@intrinsic
def load_short(_: Any, array: Any, index: Any) -> Any:
    """The SHORT_LANES elements from `index` on."""
    return _load_intrinsic(SimdVector(array.dtype, SHORT_LANES), array, index)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts to bring an element that is soon to be written into the cache. It need not exist."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, _ = _pointer(context, builder, signature, args, types.uint8)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [pointer, _INT32(1), _INT32(3), _INT32(1)])  # write, keep, data

    return types.none(array, index), lower


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """One element, without numba's test for a negative index."""
    return _load_intrinsic(array.dtype, array, index)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Stores a vector, or a scalar LANES times."""
    lanes = value if isinstance(value, SimdVector) else SimdVector(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _broadcast(context, builder, args[2], value, lanes)
        builder.store(vector, *_pointer(context, builder, signature, args, lanes))

    return (types.none(array, index, value), lower) if lanes.dtype == array.dtype else None
