"""Models in other libraries' formats."""

from ._opencv import to_opencv

__all__ = ["to_opencv"]
