"""The operations of `compiler/vectors`, which kernels can import without importing Numba."""

from typing import TYPE_CHECKING

from .kernels import intrinsics_of

if TYPE_CHECKING:
    from .compiler.vectors import *  # noqa: F403
else:
    __getattr__ = intrinsics_of("vectors")
