"""The function through which Python calls a kernel: see `machine_code`.

It stands in for Numba's dispatcher and wrapper, and needs nothing of Numba's to run. It reads the
fields of arrays itself, so checking all types takes less time than Numba took to look them up.
"""

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..machine_code import ENTRY

_OBJECT, _INT32, _INT64 = cgutils.voidptr_t, ir.IntType(32), ir.IntType(64)
# Every object starts with a header that ends in its type. NumPy's ABI fixes what follows.
_HEADER = [ir.ArrayType(ir.IntType(8), object.__basicsize__ - 8), _OBJECT]
_SIZES = _INT64.as_pointer()
_ARRAY = ir.LiteralStructType([*_HEADER, _OBJECT, _INT32, _SIZES, _SIZES, _OBJECT, _OBJECT, _INT32])
_TYPE, _DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(1, 9)
_C_CONTIGUOUS, _F_CONTIGUOUS, _WRITEABLE = 0x1, 0x2, 0x400
_ORDERS = {"C": _C_CONTIGUOUS, "F": _F_CONTIGUOUS, "A": 0}
_NOT_IMPLEMENTED, _RAISE, _FIRST_TYPE = range(3)
_EQUAL = 2  # Py_EQ


class Entry:
    """Writes the entry of what Numba has `compiled` into a new LLVM `module`."""

    def __init__(self, compiled: Any) -> None:
        self._context, description = compiled.target_context, compiled.fndesc
        self.module = self._context.create_module("entry")
        self.result_classes: list[type] = []
        entry = ir.Function(self.module, ir.FunctionType(_OBJECT, [_OBJECT, _OBJECT]), ENTRY)
        self._objects, arguments = entry.args
        self._places = itertools.count(_FIRST_TYPE)
        self._builder = builder = ir.IRBuilder(entry.append_basic_block())
        self._python = python = self._context.get_python_api(builder)
        self._mismatch = entry.append_basic_block()
        with builder.goto_block(self._mismatch):
            python.incref(refusal := python.tuple_getitem(self._objects, _NOT_IMPLEMENTED))
            builder.ret(refusal)

        taken, given = description.argtypes, description.restype
        values = self._unbox_items(arguments, taken)
        convention = self._context.call_conv
        kernel_type = convention.get_function_type(given, taken)
        kernel = ir.Function(self.module, kernel_type, description.llvm_func_name)
        thread = python.save_thread()
        status, result = convention.call_function(builder, kernel, given, taken, values)
        python.restore_thread(thread)
        with builder.if_then(status.is_error, likely=False):
            error = builder.load(status.excinfoptr)
            start, size = (builder.extract_value(error, index) for index in range(2))
            pickled = python.bytes_from_string_and_size(start, builder.sext(size, _INT64))
            python.call_function_objargs(python.tuple_getitem(self._objects, _RAISE), [pickled])
            python.decref(pickled)
            builder.ret(python.get_null_object())
        builder.ret(self._box(result, given))

    def _unbox_items(self, items: Any, kinds: Any) -> list[Any]:
        self._require_equal(self._field(items, _TYPE), self._next_object())
        self._require_equal(self._python.tuple_size(items), _INT64(len(kinds)))
        item = self._python.tuple_getitem
        return [self._unbox(item(items, index), kind) for index, kind in enumerate(kinds)]

    def _unbox(self, value: Any, kind: Any) -> Any:
        builder, python, cast = self._builder, self._python, self._context.cast
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(builder, kind, self._unbox_items(value, kind))
        self._require_equal(self._field(value, _TYPE), self._next_object())
        if isinstance(kind, types.Array):
            return self._unbox_array(value, kind)
        if isinstance(kind, types.Boolean):
            return cgutils.is_not_null(builder, python.object_istrue(value))
        if isinstance(kind, types.Float):
            return cast(builder, python.float_as_double(value), types.float64, kind)
        convert = "PyLong_AsLongLong" if kind.signed else "PyLong_AsUnsignedLongLongMask"
        number = self._call(convert, _INT64, value)
        with builder.if_then(builder.icmp_signed("==", number, _INT64(-1)), likely=False):  # noqa: SIM117
            with builder.if_then(python.c_api_error()):  # an int of more than 64 bits
                builder.ret(python.get_null_object())
        return cast(builder, number, types.int64, kind)

    def _unbox_array(self, value: Any, kind: Any) -> Any:
        builder, context = self._builder, self._context
        dtypes = self._field(value, _DTYPE), self._next_object()
        is_same = self._call("PyObject_RichCompareBool", _INT32, *dtypes, _INT32(_EQUAL))
        self._require_equal(is_same, _INT32(1))
        self._require_equal(self._field(value, _NDIM), _INT32(kind.ndim))
        tested = _WRITEABLE | _C_CONTIGUOUS | _F_CONTIGUOUS * (kind.layout != "C")
        wanted = _WRITEABLE * kind.mutable | _ORDERS[kind.layout]
        flags = builder.and_(self._field(value, _FLAGS), _INT32(tested))
        self._require_equal(flags, _INT32(wanted))

        shape, strides = (
            [builder.load(builder.gep(sizes, [_INT64(axis)])) for axis in range(kind.ndim)]
            for sizes in (self._field(value, _SHAPE), self._field(value, _STRIDES))
        )
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        context.populate_array(
            array,
            data=builder.bitcast(self._field(value, _DATA), item.as_pointer()),
            shape=shape,
            strides=strides,
            itemsize=context.get_abi_sizeof(item),
            meminfo=None,
        )
        return array._getvalue()

    def _box(self, value: Any, kind: Any) -> Any:
        python, kind = self._python, types.unliteral(kind)
        if isinstance(kind, types.NoneType | types.Boolean | types.Integer | types.Float):
            return python.from_native_value(kind, value)
        if not isinstance(kind, types.BaseTuple):
            raise TypeError(f"A kernel returns numbers and tuples of them, and no {kind}.")
        items = python.tuple_new(len(kind))
        for index, item in enumerate(kind):
            boxed = self._box(self._builder.extract_value(value, index), item)
            python.tuple_setitem(items, index, boxed)
        if not isinstance(kind, types.BaseNamedTuple):
            return items
        self.result_classes.append(kind.instance_class)
        named = python.call(self._next_object(), items)
        python.decref(items)
        return named

    def _next_object(self) -> Any:
        return self._python.tuple_getitem(self._objects, next(self._places))

    def _field(self, value: Any, field: int) -> Any:
        fields = self._builder.bitcast(value, _ARRAY.as_pointer())
        return self._builder.load(self._builder.gep(fields, [_INT32(0), _INT32(field)]))

    def _require_equal(self, found: Any, wanted: Any) -> None:
        builder, rest = self._builder, self._builder.append_basic_block()
        builder.cbranch(builder.icmp_unsigned("==", found, wanted), rest, self._mismatch)
        builder.position_at_end(rest)

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        declared = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.module, declared, name)
        return self._builder.call(function, arguments)
