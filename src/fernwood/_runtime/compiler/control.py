"""Atomic operations for `team`, and a hint to LLVM."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    line = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(line.data, [arguments[1]])


@intrinsic
def atomic_read(_: Any, line: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, *call: Any) -> Any:
        kind = context.get_value_type(types.int64)
        return builder.load_atomic(_at(context, builder, *call), "acquire", 8, typ=kind)

    return types.int64(line, types.intp), build


@intrinsic
def atomic_maximum(_: Any, line: Any, index: Any, value: Any) -> Any:
    """Returns the value before."""

    def build(context: Any, builder: Any, *call: Any) -> Any:
        return builder.atomic_rmw("max", _at(context, builder, *call), call[1][2], "acq_rel")

    return types.int64(line, types.intp, types.int64), build


@intrinsic
def never_inline(_: Any) -> Any:
    """Call it in a large kernel that has several callers, so that LLVM compiles it once."""

    def build(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.discard("alwaysinline")  # which it inherits from a helper
        builder.function.attributes.add("noinline")

    return types.void(), build
