"""Running a compiled kernel without Numba, which takes far longer to import than a kernel to load.

A kernel's *entry* is a C function of Python's, which `compiler/entry` writes. It checks the types
of its arguments against a tuple of Python objects, and returns NotImplemented if any differs.
"""

import ctypes
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

ENTRY = "fernwood_entry"
_METH_VARARGS = 1
_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_keep_for_ever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


class MachineCode(NamedTuple):
    """A kernel, compiled for one `signature`."""

    object_files: list[bytes]
    needs: list[str]  # the functions that they call, and do not define
    result_classes: list[type]  # of the NamedTuples in what it returns


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def signature(value: Any) -> str:
    """Is the same for two values only if the same machine code serves both."""
    kind = type(value)
    if isinstance(value, tuple):
        name = f"{kind.__module__}.{kind.__qualname__}{getattr(kind, '_fields', '')}"
        return f"{name}({', '.join(map(signature, value))})"
    if isinstance(value, np.ndarray):
        order = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return f"{value.dtype}[{value.ndim}, {order}, {value.flags.writeable}]"
    if kind in (bool, int, float) or isinstance(value, np.bool_ | np.integer | np.floating):
        return np.dtype(kind).name
    raise TypeError(f"A kernel takes arrays, numbers and tuples of them, and no {kind.__name__}.")


def entry_for(
    arguments: tuple[Any, ...], code: MachineCode, name: str, find_helpers: Callable[[], object]
) -> Callable[..., Any]:
    """`find_helpers` is called if the code needs more than Python and the C library have."""
    llvm.check_jit_execution()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    # An engine of its own, since the names in code from different processes can clash.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    if not all(map(llvm.address_of_symbol, code.needs)):
        find_helpers()
    for object_file in code.object_files:
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    method = _PyMethodDef(name.encode(), engine.get_function_address(ENTRY), _METH_VARARGS)
    _keep_for_ever((engine, method))  # the function points into both, even while Python exits
    objects = NotImplemented, _raise, *_types(arguments), *code.result_classes  # as it reads them
    return _new_function(ctypes.addressof(method), objects, None)


def _types(value: Any) -> Iterator[Any]:
    yield type(value)
    if isinstance(value, np.ndarray):
        yield value.dtype
    elif isinstance(value, tuple):
        for item in value:
            yield from _types(item)


def _raise(pickled: bytes) -> None:
    """An error in a kernel, such as from the tests' bounds checks."""
    kind, arguments, *_ = pickle.loads(pickled)
    raise kind(*arguments or ())
