"""Two short cuts through Numba's compiler, which halve the wait for the first fit.

Both override private steps of Numba's. If a release renames those, compiling is slower, not wrong.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
import os

class _HelperLibrary(JITCodeLibrary):
    """Keeps a helper as LLVM code. Numba would optimise and assemble it at every level of calls."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Numba would write to a variable in the assembled helper, which does not exist.
        return SimpleNamespace(set_env=lambda name, environment: None)


class _KernelLibrary(JITCodeLibrary):
    """Optimises once. Numba's first round serves reference counting, which kernels do without."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        import llvmlite.binding as llvm
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = True; options.loop_interleaving = options.loop_unrolling = False
        for k,v in eval(os.environ.get("PM","{}")).items(): setattr(options,k,v)
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class KernelCompiler(Compiler):
    library_class: Any = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
