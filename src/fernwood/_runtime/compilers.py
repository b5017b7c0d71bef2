"""Short cuts through Numba's compiler, which more than halve the wait for the first fit.

They override private steps of Numba's. The tests check that those steps still exist.
"""

import gc
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class KernelLibrary(JITCodeLibrary):
    """Optimises once. Numba's two earlier rounds serve reference counting, which kernels lack."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = True
        # Most loops here run a few times, where unrolled copies only add branches to mispredict.
        options.loop_unrolling = options.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class HelperLibrary(KernelLibrary):
    """Keeps a helper as LLVM code. Numba would optimise and assemble it at every level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Numba would write to a variable in the assembled helper, which does not exist.
        return SimpleNamespace(set_env=lambda name, environment: None)


class KernelCompiler(Compiler):
    library_class = KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        was_collecting = gc.isenabled()
        gc.disable()  # searching a large process for garbage takes a tenth of the time
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(KernelCompiler):
    library_class = HelperLibrary
