"""SIMD shuffles: operations that move numbers between the lanes of `vectors`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .options import inline
from .vectors import _INT32, _INT64, Vector, _address, _shuffle, convert, load

# For each mask of eight lanes: those that are set, and then the others.
_SET_FIRST = (
    np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype("u1").ravel()
)


def _mix(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = [_INT32(lane) for lane in lanes]
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(order))(order))


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    """The lanes of `first`, then those of `second`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _mix(builder, arguments[0], arguments[1], range(2 * first.lanes))

    return Vector(first.dtype, 2 * first.lanes)(first, second), build


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    """The lanes of two vectors in turn: the inverse of `evens_and_odds`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = np.arange(2 * first.lanes).reshape(2, -1).T.ravel().tolist()
        return _mix(builder, arguments[0], arguments[1], lanes)

    return Vector(first.dtype, 2 * first.lanes)(first, second), build


def _splitter(choose: Any) -> Any:
    def declare(_: Any, vector: Any) -> Any:
        result = types.UniTuple(Vector(vector.dtype, vector.lanes // 2), 2)

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            parts = [_shuffle(builder, arguments[0], lanes) for lanes in choose(vector.lanes)]
            return context.make_tuple(builder, result, parts)

        return result(vector), build

    return intrinsic(declare)


halves = _splitter(lambda lanes: (range(lanes // 2), range(lanes // 2, lanes)))
evens_and_odds = _splitter(lambda lanes: (range(0, lanes, 2), range(1, lanes, 2)))


@intrinsic
def viewed_as(_: Any, vector: Any, dtype: Any) -> Any:
    """`view`: the same bits, as lanes of another type."""
    new = dtype.instance_type
    result = Vector(new, vector.lanes * vector.dtype.bitwidth // new.bitwidth)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), build


@intrinsic
def repeat_last(_: Any, vector: Any) -> Any:
    """The last lane in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], [vector.lanes - 1] * vector.lanes)

    return vector(vector), build


@intrinsic
def running_sums(_: Any, vector: Any) -> Any:
    """`np.cumsum` of eight integer lanes. Only the last step crosses the middle, which is slow."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, zeros, zero = arguments[0], arguments[0].type(None), 8
        for lanes in (
            [zero, 0, 1, 2, zero, 4, 5, 6],
            [zero, zero, 0, 1, zero, zero, 4, 5],
            [zero, zero, zero, zero, 3, 3, 3, 3],
        ):
            sums = builder.add(sums, _mix(builder, sums, zeros, lanes))
        return sums

    return vector(vector), build


@intrinsic
def look_up(_: Any, table: Any, places: Any) -> Any:
    """`table[places]` of two vectors of one length. The places must be in range."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = arguments[0]
        for lane in map(_INT32, range(places.lanes)):
            item = builder.extract_element(
                arguments[0], builder.extract_element(arguments[1], lane)
            )
            result = builder.insert_element(result, item, lane)
        return result

    return table(table, places), build


@inline
def compress(vector: Any, mask: int) -> Any:
    """Of eight uint32 lanes, those whose bit is set in `mask`, and then the others."""
    return look_up(vector, convert(load(_SET_FIRST, mask * 8, 8), np.uint32))


@intrinsic
def gather(_: Any, array: Any, stride: Any, places: Any, first: Any, last: Any) -> Any:
    """`array.flat[stride * places[first : first + 8]]`, repeating `places[last]` past that.

    From bytes, it reads four at each place, as a uint32. These are plain loads, since gather
    instructions are slower on many processors.
    """
    vector = Vector(types.uint32 if array.dtype == types.uint8 else array.dtype, 8)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, one = context.get_value_type(vector)(None), ir.VectorType(_INT32, 1)
        read = ir.VectorType(
            context.get_value_type(array.dtype), vector.dtype.bitwidth // array.dtype.bitwidth
        )
        for lane in range(8):
            index = builder.add(arguments[3], _INT64(lane), flags=["nsw"])
            index = builder.select(
                builder.icmp_signed("<", index, arguments[4]), index, arguments[4]
            )
            at = _address(context, builder, places, arguments[2], index, one)
            place = builder.zext(builder.load(builder.bitcast(at, _INT32.as_pointer())), _INT64)
            at = _address(
                context, builder, array, arguments[0], builder.mul(place, arguments[1]), read
            )
            item = builder.load(builder.bitcast(at, result.type.element.as_pointer()), align=1)
            result = builder.insert_element(result, item, _INT32(lane))
        return result

    return vector(array, types.intp, places, types.intp, types.intp), build


@inline
def take_eight(array: np.ndarray, stride: int, places: np.ndarray, first: int) -> Any:
    """`gather`, up to the last of the uint32 `places`."""
    if first + 8 < len(places):  # where the repeating compiles away
        return gather(array, stride, places, first, first + 8)
    return gather(array, stride, places, first, len(places) - 1)


@intrinsic
def gather_pairs(_: Any, array: Any, places: Any, start: Any) -> Any:
    """For eight of `places` from `start`: `array[place] | array[place + 1] << 16`, of uint16."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, pair = ir.VectorType(_INT32, 8)(None), ir.VectorType(ir.IntType(16), 2)
        first = _address(context, builder, places, arguments[1], arguments[2], result.type)
        for lane in map(_INT32, range(8)):
            place = builder.load(builder.gep(builder.bitcast(first, _INT32.as_pointer()), [lane]))
            at = _address(context, builder, array, arguments[0], builder.zext(place, _INT64), pair)
            item = builder.load(builder.bitcast(at, _INT32.as_pointer()), align=1)
            result = builder.insert_element(result, item, lane)
        return result

    return Vector(types.uint32, 8)(array, places, types.intp), build
