"""The operations of `compiler/shuffles`, which kernels can import without importing Numba."""

from typing import TYPE_CHECKING

from .kernels import intrinsics_of

if TYPE_CHECKING:
    from .compiler.shuffles import *  # noqa: F403
else:
    __getattr__ = intrinsics_of("shuffles")
