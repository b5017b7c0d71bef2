"""The decorators that turn Python functions into machine code.

Compiled code never allocates: its callers hand it every buffer. That lets Numba's reference
counting be switched off, which would otherwise cost two atomic operations each time a tuple of
arrays passes from one function to the next.

Numba is imported only when a kernel is in no cache. Until then the decorators just take notes.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from . import cache, waiting
from .machine_code import MachineCode, entry_for, signature

Function = TypeVar("Function", bound=Callable[..., Any])

# An index that is known to be unsigned needs no test for counting from the end.
unsigned: Any = np.uint64
signed: Any = np.int64

_notes: list[Callable[[Any], object]] = []  # what the compiler has yet to be told


def _compiler() -> Any:
    from . import compiler

    while _notes:
        _notes[0](compiler)
        del _notes[0]  # only now, in case of Ctrl-C
    return compiler


class Kernel:
    """A function that has machine code for each set of argument types that it has met."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self._entries: tuple[Callable[..., Any], ...] = ()
        self.code: dict[str, MachineCode] = {}  # by signature

    def __call__(self, *arguments: Any) -> Any:
        for entry in (tried := self._entries):
            if (result := entry(*arguments)) is not NotImplemented:
                return result
        with waiting.preparing_a_kernel():
            if tried is self._entries:  # or another thread has added one
                code, name = self._code_for(arguments), self.function.__name__
                entry = entry_for(arguments, code, name, lambda: _compiler().register_helpers())
                self._entries = entry, *tried
        return self(*arguments)

    def _code_for(self, arguments: tuple[Any, ...]) -> MachineCode:
        types = signature(arguments)
        if (code := self.code.get(types) or cache.load(self.function, types)) is None:
            if self.function.__module__.startswith("fernwood."):
                waiting.announce_compiling()
            code, can_be_kept = _compiler().compile_for(self._dispatcher, arguments)
            if can_be_kept:
                cache.save(self.function, types, code)
        self.code[types] = code
        return code

    @functools.cached_property
    def _dispatcher(self) -> Any:
        return _compiler().dispatcher_of(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when another kernel calls this one."""
        return self._dispatcher._numba_type_

    def __reduce__(self) -> str:
        return self.function.__qualname__  # by name, as a function is pickled


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and keep the result for later processes."""
    return cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    _notes.append(lambda compiler: compiler.inline(function))
    return function


class Intrinsic:
    """Stands in kernels for a function that a module of `compiler` defines."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    @functools.cached_property
    def _numba_type_(self) -> Any:
        compiler = _compiler()
        return compiler.type_of_function(getattr(getattr(compiler, self._module), self._name))


def intrinsics_of(module: str) -> Callable[[str], Intrinsic]:
    """The `__getattr__` of a module that stands for one of `compiler`."""

    def find(name: str) -> Intrinsic:
        if name.startswith("_"):
            raise AttributeError(name)
        return Intrinsic(module, name)

    return find


never_inline: Any = Intrinsic("control", "never_inline")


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

        _notes.append(lambda compiler: compiler.declare_role(self, choose))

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
