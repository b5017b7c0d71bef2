"""The decorators that turn Python functions into machine code.

Compiled code never allocates: its callers hand it every buffer. That lets Numba's reference
counting be switched off, which would otherwise cost two atomic operations each time a tuple of
arrays passes from one function to the next.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import intrinsic, overload, register_jitable

from . import waiting
from .cache import KernelCache

try:
    from .compilers import HELPER_OPTIONS, KERNEL_OPTIONS
except (ImportError, AttributeError):  # Numba has changed; its own compiler is only slower
    HELPER_OPTIONS = KERNEL_OPTIONS = {}

if numba.config.DISABLE_JIT:
    raise ImportError("Fernwood's kernels run only when compiled; unset NUMBA_DISABLE_JIT.")
waiting.announce_compiling()

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}
_KERNEL_OPTIONS = _OPTIONS | KERNEL_OPTIONS | {"nogil": True}
_INLINE_OPTIONS = _OPTIONS | HELPER_OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}

# An index that is known to be unsigned needs no test for counting from the end.
unsigned: Any = np.uint64
signed: Any = np.int64


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and keep the result for later processes."""
    compiled = numba.njit(**_KERNEL_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return compiled


def specialized(compiled: Any, *example: Any) -> Callable[..., Any]:
    """A kernel for arguments of just these types, which it then takes on trust.

    Working out the types of nested tuples holds the GIL for several microseconds in each call.
    """
    return compiled.compile(tuple(map(numba.typeof, example)))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    # Not `njit`, which would compile the helper again for every constant that it is called with.
    return register_jitable(**_INLINE_OPTIONS)(function)


@intrinsic
def never_inline(_: Any) -> Any:
    """Call it in a large kernel that has several callers, so that LLVM compiles it once."""

    def build(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.discard("alwaysinline")  # which it inherits from a helper
        builder.function.attributes.add("noinline")

    return numba.void(), build


class Role:
    """A function of kernels whose code is chosen by the class of its first argument, a NamedTuple.

    Decorate a declaration that states the contract, then each implementation with
    `@declaration.of(TupleClass)`. A class without one gets the declaration's own code. Unlike a
    function passed as an argument, this can be cached.
    """

    def __init__(self, declaration: Callable[..., Any]) -> None:
        self._implementations: dict[type, Callable[..., Any]] = defaultdict(lambda: declaration)

        @functools.wraps(declaration)
        def choose(owner: Any, *_: Any) -> Callable[..., Any]:
            return self._implementations[owner.instance_class]

        overload(self, jit_options=_INLINE_OPTIONS, strict=False)(choose)

    def __call__(self, owner: Any, *arguments: Any) -> Any:
        """Reached only when a kernel's own Python function runs, uncompiled."""
        return self._implementations[type(owner)](owner, *arguments)

    def of(self, owner: type) -> Callable[[Function], Function]:
        def register(implementation: Function) -> Function:
            self._implementations[owner] = implementation
            return implementation

        return register


def read_only(array: np.ndarray, dtype: Any) -> np.ndarray:
    """A user's array in the one form that kernels are compiled for."""
    array = np.ascontiguousarray(array, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view
