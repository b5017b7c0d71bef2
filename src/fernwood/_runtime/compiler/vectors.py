"""Vector and bit operations for kernels, where LLVM would not find them by itself.

`load(array, index, 4)` gives four neighbouring numbers as one value, which takes operators with
another of its type or with a number: `+ - * /` for floats, `+ - * & | ^ << >>` for integers, and
`< > <= >= ==`, which give a mask for `select` and `lane_bits`.
LLVM lowers these portable types to whatever the processor has.
"""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT32, _INT64, _FALSE = ir.IntType(32), ir.IntType(64), ir.IntType(1)(0)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, of: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        for lane in (index, builder.add(index, index.type(of.count - 1))):
            cgutils.do_boundscheck(context, builder, lane, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), of.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    order = [_INT32(lane) for lane in lanes]
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def _repeat(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, _INT32(0))
    return _shuffle(builder, first, [0] * lanes)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A vector as it is, and a number in every lane."""
    if isinstance(kind, Vector):
        return value
    return _repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index : index + lanes]` of a contiguous array; `lanes` must be a constant."""
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(
            context, builder, array, arguments[0], arguments[1], context.get_value_type(vector)
        )
        return builder.load(address, align=1)

    return vector(array, types.intp, lanes), build


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    """Four bytes of a uint8 array, from any index, as a uint32."""
    word = ir.VectorType(ir.IntType(8), 4)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], word)
        return builder.load(builder.bitcast(address, _INT32.as_pointer()), align=1)

    return types.uint32(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes of `vector` to `array`, starting at `index`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], arguments[2].type)
        builder.store(arguments[2], address, align=1)

    return types.void(array, types.intp, vector), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch `array[index]` from memory. An index out of range is harmless."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        declared = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.void(array, types.intp), build


@intrinsic(prefer_literal=True)
def repeat(_: Any, number: Any, lanes: Any) -> Any:
    """A vector with `number` in every lane."""
    vector = Vector(types.unliteral(number), lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], vector.lanes)

    return vector(vector.dtype, lanes), build


@intrinsic
def pack(_: Any, numbers: Any) -> Any:
    """A tuple of numbers of one type as a vector."""
    vector = Vector(numbers.dtype, numbers.count)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = context.get_value_type(vector)(None)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, arguments[0])):
            packed = builder.insert_element(packed, number, _INT32(lane))
        return packed

    return vector(numbers), build


@intrinsic
def unpack(_: Any, vector: Any) -> Any:
    """The lanes as a tuple."""
    result = types.UniTuple(vector.dtype, vector.lanes)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = [builder.extract_element(arguments[0], _INT32(i)) for i in range(vector.lanes)]
        return context.make_tuple(builder, result, lanes)

    return result(vector), build


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, added in the same order on every processor."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while half := sums.type.count // 2:
            upper = _shuffle(builder, sums, range(half, 2 * half))
            sums = builder.fadd(_shuffle(builder, sums, range(half)), upper)
        return builder.extract_element(sums, _INT32(0))

    return vector.dtype(vector), build


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """The greater of two vectors in each lane; `second` where either is NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_comparison(builder, first.dtype, ">")(*arguments), *arguments)

    return first(first, second), build


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_comparison(builder, first.dtype, "<")(*arguments), *arguments)

    return first(first, second), build


def _reduction(*name: str) -> Any:
    def declare(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, dtype = arguments[0].type, vector.dtype
            full_name = f"llvm.vector.reduce.{name[dtype.signed]}.v{kind.count}{kind.element}"
            declared = ir.FunctionType(kind.element, [kind])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, declared, full_name), arguments
            )

        return vector.dtype(vector), build

    return intrinsic(declare)


# Of integer lanes: their minimum, their maximum and their bitwise or.
least_lane, greatest_lane = _reduction("umin", "smin"), _reduction("umax", "smax")
any_lane = _reduction("or", "or")


@intrinsic
def bits_of_floats(_: Any, vector: Any) -> Any:
    """Float64 lanes viewed as int64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.VectorType(_INT64, vector.lanes))

    return Vector(types.int64, vector.lanes)(vector), build


@intrinsic
def split_exponent(_: Any, vector: Any) -> Any:
    """`(fraction, exponent)` of positive, normal float64 lanes, the fraction in [0.707, 1.414)."""
    result = types.UniTuple(vector, 2)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, integers = arguments[0].type, ir.VectorType(_INT64, vector.lanes)
        bits = builder.bitcast(arguments[0], integers)
        root_of_half, mantissa_bits = integers(0x3FE6A09E667F3BCD), integers(52)
        exponent = builder.ashr(builder.sub(bits, root_of_half), mantissa_bits)
        fraction = builder.bitcast(builder.sub(bits, builder.shl(exponent, mantissa_bits)), floats)
        narrow = builder.trunc(exponent, ir.VectorType(_INT32, vector.lanes))
        return context.make_tuple(builder, result, [fraction, builder.sitofp(narrow, floats)])

    return result(vector), build


@intrinsic
def select(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`np.where`. Either choice may be a number."""
    kind = chosen if isinstance(chosen, Vector) else other
    result = kind if isinstance(kind, Vector) else Vector(types.unliteral(chosen), mask.lanes)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = zip(arguments[1:], signature.args[1:], strict=True)
        return builder.select(
            arguments[0], *(_spread(context, builder, *c, result) for c in choices)
        )

    return result(mask, chosen, other), build


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, the first lane in the lowest bit."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), _INT64)

    return types.int64(mask), build


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """`astype`. Integers wrap around, and floats must fit the integers that they become."""
    old, new = vector.dtype, dtype.instance_type
    result, grows = Vector(new, vector.lanes), new.bitwidth > old.bitwidth
    if isinstance(old, types.Float):
        how = ("fpext" if grows else "fptrunc") if isinstance(new, types.Float) else "fptosi"
    elif isinstance(new, types.Float):
        how = "sitofp" if old.signed else "uitofp"
    else:
        how = ("sext" if old.signed else "zext") if grows else "trunc"

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = context.get_value_type(result)
        return (
            arguments[0]
            if arguments[0].type == target
            else getattr(builder, how)(*arguments[:1], target)
        )

    return result(vector, dtype), build


def _float_function(name: str) -> Any:
    def declare(_: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, suffix = arguments[0].type, f"v{vector.lanes}f{vector.dtype.bitwidth}"
            declared = ir.FunctionType(kind, [kind])
            function = cgutils.get_or_insert_function(builder.module, declared, f"{name}.{suffix}")
            return builder.call(function, arguments)

        return vector(vector), build

    return intrinsic(declare)


square_root, absolute = _float_function("llvm.sqrt"), _float_function("llvm.fabs")


def _define_operator(symbol: Any, emit: Any, gives_mask: bool = False) -> None:
    @type_callable(symbol)
    def declare(_: Any) -> Any:
        def result(first: Any, second: Any) -> Any:
            if isinstance(first, Vector) and (first == second or isinstance(second, types.Number)):
                return Vector(types.boolean, first.lanes) if gives_mask else first
            return None

        return result

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, other = signature.args
        second = _spread(context, builder, arguments[1], other, vector)
        return emit(builder, vector.dtype)(arguments[0], second)


def _define_arithmetic(symbol: Any, for_floats: str = "", for_integers: str = "") -> None:
    def emit(builder: Any, dtype: Any) -> Any:
        return getattr(builder, for_floats if isinstance(dtype, types.Float) else for_integers)

    _define_operator(symbol, emit)


def _comparison(builder: Any, dtype: Any, sign: str) -> Any:
    if isinstance(dtype, types.Float):
        return partial(builder.fcmp_ordered, sign)
    return partial(builder.icmp_signed if dtype.signed else builder.icmp_unsigned, sign)


def _define_comparison(symbol: Any, sign: str) -> None:
    _define_operator(symbol, partial(_comparison, sign=sign), gives_mask=True)


_define_arithmetic(operator.add, "fadd", "add")
_define_arithmetic(operator.sub, "fsub", "sub")
_define_arithmetic(operator.mul, "fmul", "mul")
_define_arithmetic(operator.truediv, "fdiv")
_define_arithmetic(operator.and_, for_integers="and_")
_define_arithmetic(operator.or_, for_integers="or_")
_define_arithmetic(operator.xor, for_integers="xor")
_define_arithmetic(operator.lshift, for_integers="shl")
_define_arithmetic(operator.rshift, for_integers="lshr")
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define_comparison(operator.le, "<=")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.eq, "==")


def _scalar_intrinsic(takes: Any, gives: Any, emit: Any) -> Any:
    def declare(_: Any, number: Any) -> Any:
        return gives(takes), lambda context, builder, signature, values: emit(builder, *values)

    return intrinsic(declare)


# An int64 serves as a set of 64 flags. The lowest and highest bit of 0 are 64 and -1.
lowest_bit = _scalar_intrinsic(types.int64, types.int64, lambda code, x: code.cttz(x, _FALSE))
highest_bit = _scalar_intrinsic(
    types.int64, types.int64, lambda code, x: code.sub(_INT64(63), code.ctlz(x, _FALSE))
)
count_bits = _scalar_intrinsic(types.int64, types.int64, lambda code, x: code.ctpop(x))
without_lowest_bit = _scalar_intrinsic(
    types.int64, types.int64, lambda code, x: code.and_(x, code.sub(x, _INT64(1)))
)
bits_of_float = _scalar_intrinsic(
    types.float64, types.int64, lambda code, x: code.bitcast(x, _INT64)
)
float_of_bits = _scalar_intrinsic(
    types.int64, types.float64, lambda code, x: code.bitcast(x, ir.DoubleType())
)
bits_of_single = _scalar_intrinsic(
    types.float32, types.int32, lambda code, x: code.bitcast(x, _INT32)
)
single_of_bits = _scalar_intrinsic(
    types.int32, types.float32, lambda code, x: code.bitcast(x, ir.FloatType())
)
