"""Short cuts through Numba's compiler, which cut the wait for a kernel to a fraction.

They override private steps of Numba's. If one is missing, importing this module fails, and
`options` uses Numba's own compiler.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, SimpleNamespace
from typing import Any, TypeVar

import llvmlite.binding as llvm
from numba.core import ir, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.lowering import Lower
from numba.core.rewrites.static_getitem import RewriteConstGetitems
from numba.cpython.builtins import max_vararg, min_vararg
from numba.extending import register_jitable

Class = TypeVar("Class", bound=type)


def overriding(cls: Class) -> Class:
    """Fail unless Numba still has each step that `cls` replaces."""
    for name, member in vars(cls).items():
        if callable(member) or isinstance(member, property):
            getattr(cls.__mro__[1], name)
    return cls


@overriding
class Library(JITCodeLibrary):
    """Keeps a function as LLVM code. Numba would assemble it, even if only kernels call it."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._verify_declare_only_symbols()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Numba would write to a variable in the assembled function, which does not exist.
        return SimpleNamespace(set_env=lambda name, environment: None)


@overriding
class HelperLibrary(Library):
    """Numba would link and optimise a helper for each caller."""

    def finalize(self) -> None:
        self._finalized = True


@overriding
class KernelLibrary(Library):
    """Optimises once. Numba's two earlier rounds serve reference counting, which kernels lack."""

    def finalize(self) -> None:
        callees = self._linking_libraries
        for library in callees:  # the list grows, so each helper follows a caller of it
            if isinstance(library, HelperLibrary):
                callees += dict.fromkeys(library._linking_libraries)
        # LLVM links only functions that are called, so each must follow its last caller.
        callees[:] = reversed(dict.fromkeys(reversed(callees)))
        super().finalize()

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = True
        # Most loops here run a few times, where unrolled copies only add branches to mispredict.
        options.loop_unrolling = options.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


@overriding
class QuickFlags(Flags):
    """Numba compares flags for each candidate of each operator, through 25 properties."""

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: Any) -> bool:
        return self._values == other._values if isinstance(other, Flags) else NotImplemented


@overriding
class QuickLower(Lower):
    """Skips measuring each variable for a debugger."""

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        return super().alloca_lltype(f"${name}", lltype, datamodel)  # as for a temporary


@register_pass(mutates_CFG=True, analysis_only=False)
@overriding
class Lowering(typed_passes.NativeLowering):
    _name = "fernwood_lowering"

    @property
    def lowering_class(self) -> type:
        return QuickLower


@register_pass(mutates_CFG=False, analysis_only=False)
class AvoidSubcompilations(FunctionPass):
    """Numba compiles a whole function for each `items[0]`, `min` and `max` of new types."""

    _name = "fernwood_avoid_subcompilations"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function, rewrite = state.func_ir, RewriteConstGetitems(state)
        for label, block in function.blocks.items():
            for call in block.find_exprs("call"):
                named = function.get_definition(call.func)
                if len(call.args) > 1 and isinstance(named, ir.Global):
                    named.value = {min: _min, max: _max}.get(named.value, named.value)
            if rewrite.match(function, block, None, None):
                rewrite.getitems = {
                    item: index for item, index in rewrite.getitems.items() if type(index) is int
                }
                function.blocks[label] = rewrite.apply()
        return True


# Of Numba's 25 or so, those that kernels need: they have no closures, `with` or `raise`.
_PASSES = [
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    AvoidSubcompilations,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    Lowering,
    typed_passes.NoPythonBackend,
]
_operator_signatures: dict[Any, Any] = {}


@contextmanager
def _remembering_operators(context: Any) -> Iterator[None]:
    """Numba tries dozens of templates for every `+` and `[]`, however often it has met them."""
    resolve = context.resolve_function_type

    def remembered(function: Any, arguments: Any, keywords: Any) -> Any:
        is_operator = isinstance(function, types.Function) and isinstance(
            function.typing_key, BuiltinFunctionType
        )
        if keywords or not is_operator:
            return resolve(function, arguments, keywords)
        key = function, tuple(arguments)
        if key not in _operator_signatures:
            _operator_signatures[key] = resolve(function, arguments, keywords)
        return _operator_signatures[key]

    context.resolve_function_type = remembered
    try:
        yield
    finally:
        del context.resolve_function_type


@overriding
class HelperCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags = QuickFlags(self.state.flags)

    def define_pipelines(self) -> list[Any]:
        library_class = KernelLibrary if isinstance(self, KernelCompiler) else HelperLibrary
        state = self.state
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        pipeline = PassManager("nopython")
        for step in _PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


@overriding
class KernelCompiler(HelperCompiler):
    def compile_extra(self, function: Any) -> Any:
        if "resolve_function_type" in vars(self.state.typingctx):  # called by another kernel
            return super().compile_extra(function)
        was_collecting = gc.isenabled()
        gc.disable()  # searching a large process for garbage takes a tenth of the time
        try:
            with _remembering_operators(self.state.typingctx):
                return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


KERNEL_OPTIONS: dict[str, Any] = {"pipeline_class": KernelCompiler}
HELPER_OPTIONS: dict[str, Any] = {"pipeline_class": HelperCompiler}
_inline = register_jitable(
    **HELPER_OPTIONS, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@_inline
def _min(*values: Any) -> Any:
    return min_vararg(values)


@_inline
def _max(*values: Any) -> Any:
    return max_vararg(values)
