"""All that imports Numba. A process whose kernels are cached never imports this package."""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core.registry import cpu_target
from numba.extending import overload

from ..machine_code import MachineCode
from . import control, shuffles, vectors
from .entry import Entry
from .options import FOR_HELPERS, dispatcher_of, inline

__all__ = ["control", "dispatcher_of", "inline", "shuffles", "vectors"]


def declare_role(role: Any, choose: Callable[..., Any]) -> None:
    overload(role, jit_options=FOR_HELPERS, strict=False)(choose)


def type_of_function(function: Any) -> Any:
    return cpu_target.typing_context.resolve_value_type(function)


def register_helpers() -> None:
    """Tell LLVM where Numba's own C functions are."""
    cpu_target.target_context.refresh()


def compile_for(dispatcher: Any, arguments: tuple[Any, ...]) -> tuple[MachineCode, bool]:
    """The code, and whether it suits other processes: it may hold an address in this one."""
    signature = tuple(map(_type_of, arguments))
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    entry, machine = Entry(compiled), compiled.target_context.codegen()._tm
    # A copy, since assembling rewrites a module, and other kernels may yet link this one.
    modules = compiled.library._final_module.clone(), llvm.parse_assembly(str(entry.module))
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.run(modules[1], builder)
    needs = [one.name for one in modules[0].functions if one.is_declaration]
    needs = [name for name in needs if not name.startswith("llvm.")]
    code = MachineCode(list(map(machine.emit_object, modules)), needs, entry.result_classes)
    return code, not compiled.library.has_dynamic_globals


def _type_of(value: Any) -> Any:
    """Unlike Numba's, it does not depend on how large an int is."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, value)), type(value))
    return types.int64 if type(value) is int else numba.typeof(value)
