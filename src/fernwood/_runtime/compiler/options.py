"""How Numba compiles kernels and their helpers."""

from typing import Any

import numba
from numba.extending import register_jitable

try:
    from .short_cuts import HELPER_OPTIONS, KERNEL_OPTIONS
except (ImportError, AttributeError):  # Numba has changed; its own compiler is only slower
    HELPER_OPTIONS = KERNEL_OPTIONS = {}

if numba.config.DISABLE_JIT:
    raise ImportError("Fernwood's kernels run only when compiled; unset NUMBA_DISABLE_JIT.")

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_rewrites": True}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
FOR_HELPERS: dict[str, Any] = _OPTIONS | HELPER_OPTIONS | {"forceinline": True}

dispatcher_of = numba.njit(**_OPTIONS | KERNEL_OPTIONS)
# Not `njit`, which would compile the helper again for every constant that it is called with.
inline = register_jitable(**FOR_HELPERS)
