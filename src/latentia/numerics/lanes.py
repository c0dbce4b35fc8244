"""Short vectors of numbers for kernels, so that speed does not hang on the auto-vectoriser.

`load` gives `WIDTH` neighbouring values, on which + - * / work as on numbers. LLVM maps them to the
processor's own registers. Arrays read this way need room for a whole vector past their last
value: size them with `padded`.

In single precision the same registers hold twice as many values, as `width_of` tells. A kernel
that steps by it serves both precisions. Stores convert to the array's own.
"""

import math
import operator
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model

from latentia.numerics.primitives import declare_type, primitive

WIDTH = 16
QUAD = 4
REGISTER = 8 if binding.get_host_cpu_features().get("avx512f") else QUAD
"""The doubles in one register, for loops that hold so many sums that each can have no more."""

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_FUSED = ("contract",)


def padded(length: int) -> int:
    """A length with room for a vector that starts at any of `length` places."""
    return (length + 2 * WIDTH - 1) // WIDTH * WIDTH


def long_padded(length: int) -> int:
    """The same for either precision. Rows of this length also fall in different cache sets."""
    return ((length + 4 * WIDTH - 1) // (2 * WIDTH) | 1) * 2 * WIDTH


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, dtype: Any) -> None:
        self.width, self.dtype = width, dtype
        super().__init__(f"lanes{width}x{dtype}")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


register_model(_Lanes)(_LanesModel)


def _filling(doubles: int, dtype: Any) -> _Lanes:
    """Lanes that take the room of this many doubles; singles only for singles."""
    return _Lanes(2 * doubles, dtype) if dtype == types.float32 else _Lanes(doubles, types.float64)


@primitive(lambda array: types.int64)
def width_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`width_of(array)`: how many values `load` takes from it."""
    return _INT64(_filling(WIDTH, signature.args[0].dtype).width)


@primitive(lambda array: types.int64)
def register_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`register_of(array)`: how many values `load_register` takes from it."""
    return _INT64(_filling(REGISTER, signature.args[0].dtype).width)


def _constant(value: float, element: Any = _DOUBLE) -> Any:
    return ir.Constant(ir.VectorType(element, WIDTH), [value] * WIDTH)


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(picks)), list(picks))
    return builder.shuffle_vector(first, second, mask)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    """Lanes as they are, or a number copied into every lane."""
    if isinstance(kind, _Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, lanes.dtype), _INT32(0)
    )
    return _shuffle(builder, first, empty, [0] * lanes.width)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(values, signature.args, strict=True)
    return [_spread(context, builder, value, kind, signature.return_type) for value, kind in pairs]


def _converted(builder: Any, lanes: Any, element: Any) -> Any:
    if lanes.type.element == element:
        return lanes
    convert = builder.fpext if element == _DOUBLE else builder.fptrunc
    return convert(lanes, ir.VectorType(element, lanes.type.count))


def _first_lanes(*args: Any) -> Any:
    return next((arg for arg in args if isinstance(arg, _Lanes)), None)


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=_FUSED)

    for function in operators:
        declare_type(function, _first_lanes)
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(function, *kinds)(emit)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, lanes: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    pairs = zip(values[1:], kinds[1:], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    item = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    element = context.get_value_type(kinds[0].dtype)
    return builder.bitcast(item, ir.VectorType(element, lanes.width).as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`load(array, *index)`: the values from that element on, along the last axis."""
    pointer = _pointer(context, builder, signature.args, values, signature.return_type)
    return builder.load(pointer, align=4)


load = primitive(lambda array, *index: _filling(WIDTH, array.dtype))(_load)
load_quad = primitive(lambda array, *index: _filling(QUAD, array.dtype))(_load)
load_register = primitive(lambda array, *index: _filling(REGISTER, array.dtype))(_load)
load_two = primitive(lambda array, *index: _filling(2 * REGISTER, array.dtype))(_load)


@primitive(lambda array, *rest: _filling(WIDTH, array.dtype))
def pick(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`pick(vector, places, i)`: the vector's values at the unsigned `places` from `i` on."""
    kinds, picked = signature.args, ir.Constant(context.get_value_type(signature.return_type), None)
    source, places = (
        context.make_array(kinds[n])(context, builder, values[n]).data for n in (0, 1)
    )
    places = builder.gep(places, [values[2]])
    for lane in range(signature.return_type.width):
        place = builder.zext(builder.load(builder.gep(places, [_INT64(lane)])), _INT64)
        value = builder.load(builder.gep(source, [place]))
        picked = builder.insert_element(picked, value, _INT32(lane))
    return picked


@primitive(lambda *args: types.none)
def store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`store(array, *index, lanes)`."""
    pointer = _pointer(context, builder, signature.args[:-1], values[:-1], signature.args[-1])
    builder.store(_converted(builder, values[-1], pointer.type.pointee.element), pointer, align=4)
    return context.get_dummy_value()


@primitive(lambda *args: types.none)
def add_to(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`add_to(array, *index, lanes)` adds in place."""
    pointer = _pointer(context, builder, signature.args[:-1], values[:-1], signature.args[-1])
    before = builder.load(pointer, align=4)
    summed = builder.fadd(
        before, _converted(builder, values[-1], before.type.element), flags=_FUSED
    )
    builder.store(summed, pointer, align=4)
    return context.get_dummy_value()


@primitive(lambda *args: types.none)
def prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`prefetch(array, *index)`: begin to fetch what `load` would. Any index is safe."""
    lanes = _filling(WIDTH, signature.args[0].dtype)
    start = builder.bitcast(
        _pointer(context, builder, signature.args, values, lanes), cgutils.voidptr_t
    )
    kind = ir.FunctionType(ir.VoidType(), [start.type, _INT32, _INT32, _INT32])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for line in range(0, 8 * WIDTH, 64):
        builder.call(fetch, [builder.gep(start, [_INT32(line)]), _INT32(0), _INT32(2), _INT32(1)])
    return context.get_dummy_value()


def _splat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`splat(number)`: the number in every lane."""
    return _operands(context, builder, signature, values)[0]


splat = primitive(lambda number: _filling(WIDTH, number))(_splat)
splat_quad = primitive(lambda number: _filling(QUAD, number))(_splat)
splat_register = primitive(lambda number: _filling(REGISTER, number))(_splat)
splat_two = primitive(lambda number: _filling(2 * REGISTER, number))(_splat)


def _folded(builder: Any, lanes: Any, width: int) -> Any:
    """`width` doubles with the sum of these lanes."""
    while (count := lanes.type.count) > width:
        low = _shuffle(builder, lanes, lanes, range(count // 2))
        lanes = builder.fadd(low, _shuffle(builder, lanes, lanes, range(count // 2, count)))
    return _converted(builder, lanes, _DOUBLE)


@primitive(lambda lanes: types.float64)
def total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`total(lanes)`: the sum, always in the same order."""
    return builder.extract_element(_folded(builder, values[0], 1), _INT32(0))


@primitive(lambda *registers: _Lanes(QUAD, types.float64))
def totals(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`totals(a, b, c, d)`: the sums of four registers, as a quad of doubles."""

    def pair_sums(first: Any, second: Any, apart: int) -> Any:
        """Sums of the lanes this far apart: `first`'s in the lower places, `second`'s in the upper.
        One blend and one shuffle are faster than the processor's own horizontal sum."""
        count = first.type.count
        own = [at + count * bool(at & apart) for at in range(count)]
        other = _shuffle(builder, first, second, [at ^ apart for at in own])
        return builder.fadd(_shuffle(builder, first, second, own), other)

    a, b, c, d = values
    return _folded(builder, pair_sums(pair_sums(a, c, 2), pair_sums(b, d, 2), 1), QUAD)


@primitive(_first_lanes)
def maximum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`maximum(a, b)`; `b` where either is NaN."""
    a, b = _operands(context, builder, signature, values)
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(_first_lanes)
def where_less(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`where_less(a, b, then, otherwise)`."""
    a, b, then, otherwise = _operands(context, builder, signature, values)
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@primitive(_first_lanes)
def if_observed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`if_observed(x, value)`: zero where `x` is NaN, else `value`."""
    x, value = _operands(context, builder, signature, values)
    return builder.select(builder.fcmp_ordered("ord", x, x), value, ir.Constant(x.type, None))


@primitive(_first_lanes)
def head(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`head(lanes, count)`: the first `count` lanes, and zero in the rest."""
    lanes, count = _operands(context, builder, signature, values)
    places = ir.Constant(lanes.type, [float(place) for place in range(lanes.type.count)])
    zeros = ir.Constant(lanes.type, None)
    return builder.select(builder.fcmp_ordered("<", places, count), lanes, zeros)


@primitive(lambda *quads: types.UniTuple(quads[0], QUAD))
def transpose(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`transpose(a, b, c, d)`: the columns of four quads."""
    halves = [
        [_shuffle(builder, a, b, picks) for a, b in (values[:2], values[2:])]
        for picks in ((0, 4, 2, 6), (1, 5, 3, 7))
    ]
    columns = [
        _shuffle(builder, half[0], half[1], picks)
        for picks in ((0, 1, 4, 5), (2, 3, 6, 7))
        for half in halves
    ]
    return context.make_tuple(builder, signature.return_type, columns)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=_FUSED), c, flags=_FUSED)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule in x^2 on pairs of terms, which halves the chain of dependent steps."""
    square, result = builder.fmul(x, x), None
    for low, high in zip(coefficients[-2::-2], coefficients[::-2], strict=True):
        pair = _multiply_add(builder, _constant(high), x, _constant(low))
        result = pair if result is None else _multiply_add(builder, result, square, pair)
    return result


_BITS = ir.VectorType(_INT64, WIDTH)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_LIMIT = 690.0


@primitive(_first_lanes)
def sqrt(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`sqrt(lanes)`, of doubles."""
    kind = ir.FunctionType(values[0].type, [values[0].type])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64")
    return builder.call(root, values)


@primitive(_first_lanes)
def exp(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`exp(lanes)` to 1e-14, with the argument held within +-690: never zero, never infinite."""
    x = values[0]
    for test, limit in (("<", _constant(-_EXP_LIMIT)), (">", _constant(_EXP_LIMIT))):
        x = builder.select(builder.fcmp_ordered(test, x, limit), limit, x)
    shifted = _multiply_add(builder, x, _constant(1 / math.log(2)), _constant(_ROUNDER))
    power = builder.fsub(shifted, _constant(_ROUNDER))
    for part in (_LOG2_HIGH, _LOG2_LOW):
        x = _multiply_add(builder, power, _constant(-part), x)
    series = _polynomial(builder, x, [1 / math.factorial(n) for n in range(12)])
    exponent = builder.add(builder.bitcast(shifted, _BITS), _constant(1023, _INT64))
    return builder.fmul(
        series, builder.bitcast(builder.shl(exponent, _constant(52, _INT64)), x.type)
    )


@primitive(_first_lanes)
def log(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`log(lanes)` to 1e-15 for positive normal numbers; about -709 at zero; NaN stays NaN."""
    x, root_half = values[0], 0x3FE6A09E667F3BCD
    bits = builder.add(builder.bitcast(x, _BITS), _constant((1023 << 52) - root_half, _INT64))
    exponent = builder.or_(
        builder.lshr(bits, _constant(52, _INT64)), _constant(0x433 << 52, _INT64)
    )
    power = builder.fsub(builder.bitcast(exponent, x.type), _constant(2.0**52 + 1023))
    fraction = builder.and_(bits, _constant((1 << 52) - 1, _INT64))
    mantissa = builder.bitcast(builder.add(fraction, _constant(root_half, _INT64)), x.type)
    one = _constant(1.0)
    ratio = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / (2 * n + 1) for n in range(10)])
    whole = _multiply_add(builder, power, _constant(math.log(2)), builder.fsub(x, x))
    return _multiply_add(builder, ratio, series, whole)
