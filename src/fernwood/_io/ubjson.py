"""The part of Universal Binary JSON that XGBoost writes. Its own reader crashes on damage."""

import io
from typing import Any

import numpy as np

_NUMBERS = {
    b"i": ">i1",
    b"U": ">u1",
    b"I": ">i2",
    b"l": ">i4",
    b"L": ">i8",
    b"d": ">f4",
    b"D": ">f8",
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(data: bytes) -> Any:
    """What `json.loads` would give. Raises ValueError or KeyError if it is damaged."""
    stream = io.BytesIO(data)

    def take(size: int) -> bytes:
        if not 0 <= size <= len(data) - stream.tell():
            raise ValueError("The file is cut short.")
        return stream.read(size)

    def numbers(marker: bytes, count: int) -> list[Any]:
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(take(count * dtype.itemsize), dtype).tolist()

    def text(marker: bytes) -> str:
        return take(numbers(marker, 1)[0]).decode()

    def value(marker: bytes) -> Any:
        if marker == b"{":
            return {text(one): value(take(1)) for one in iter(lambda: take(1), b"}")}
        if marker == b"[":  # a type for all items, if there is one; then "#" and their count
            item = take(2)[:1] if take(1) == b"$" else None
            count = numbers(take(1), 1)[0]
            return numbers(item, count) if item else [value(take(1)) for _ in range(count)]
        if marker == b"S":
            return text(take(1))
        return _CONSTANTS[marker] if marker in _CONSTANTS else numbers(marker, 1)[0]

    return value(take(1))
