"""Arrays that stay in a file, and are read and written a box at a time.

Unlike with a memory map, what was read does not go on counting as the process's memory.
"""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

MOST_BYTES_IN_MEMORY = 1 << 26
_LEAST_READ, _MOST_READ = 1 << 16, 1 << 23  # bytes
_MOST_WASTE = 16  # bytes read for each that is wanted
_PIECE = 1 << 21  # values


class _File:
    """It is closed when the last view of it is gone."""

    def __init__(self, handle: BinaryIO) -> None:
        self.handle, self.lock = handle, threading.RLock()
        weakref.finalize(self, handle.close)


@dataclass(frozen=True, eq=False)
class DiskArray:
    """Whole numbers, slices and None index views of it, and `np.asarray` reads one."""

    file: _File
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def within(cls, handle: Any, offset: int, shape: tuple[int, ...], dtype: Any) -> Self:
        """In C order. The array takes over the open file."""
        return cls(_File(handle), offset, (), (), np.dtype(dtype)).reshaped(shape)

    def reshaped(self, shape: tuple[int, ...]) -> Self:
        """Of a whole array in C order."""
        shape, item = tuple(map(int, shape)), self.dtype.itemsize
        strides = tuple(item * math.prod(shape[at + 1 :]) for at in range(len(shape)))
        return replace(self, shape=shape, strides=strides)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def flat(self) -> "_Flat":
        return _Flat(self)

    def transpose(self, order: Any) -> Self:
        shape, strides = (tuple(own[at] for at in order) for own in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[at] for at in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        offset, kept, left = self.offset, [], list(zip(self.shape, self.strides, strict=True))
        for one in index if isinstance(index, tuple) else (index,):
            length, stride = (1, 0) if one is None else left.pop(0)
            chosen = range(length)[slice(None) if one is None else one]
            if isinstance(chosen, range):
                kept.append((len(chosen), stride * chosen.step))
            offset += stride * (chosen.start if isinstance(chosen, range) else chosen)
        shape, strides = (tuple(own[at] for own in kept + left) for at in (0, 1))
        return replace(self, offset=offset, shape=shape, strides=strides)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        values = np.empty(self.shape, dtype or self.dtype.newbyteorder("="))
        self._exchange(values, False)
        return values

    def __setitem__(self, index: Any, values: Any) -> None:
        view = self[index]
        view._exchange(np.broadcast_to(values, view.shape), True)

    def _exchange(self, values: np.ndarray, is_written: bool) -> None:
        """Halves the box until the stretch of the file that it spans is worth reading whole."""
        if not values.size:
            return
        spans = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        span = sum(spans) + self.dtype.itemsize
        if span > min(max(_MOST_WASTE * values.nbytes, _LEAST_READ), _MOST_READ):
            axis = spans.index(max(spans))
            for half in (slice(self.shape[axis] // 2), slice(self.shape[axis] // 2, None)):
                box = (*[slice(None)] * axis, half)
                self[box]._exchange(values[box], is_written)
            return
        stretch, handle = np.empty(span, np.uint8), self.file.handle
        view = np.ndarray(self.shape, self.dtype, stretch, 0, self.strides)
        with self.file.lock:
            handle.seek(self.offset)
            if handle.readinto(stretch) < span:  # type: ignore[attr-defined]
                raise ValueError(f"{handle.name} is incomplete; copy it again.")
            if is_written:
                view[...] = values
                handle.seek(self.offset)
                handle.write(stretch.data)
            else:
                values[...] = view


@dataclass(frozen=True)
class _Flat:
    """Reads single values, so it suits only a sample."""

    array: DiskArray

    def __getitem__(self, some: slice) -> np.ndarray:
        array = self.array
        places = np.unravel_index(np.arange(*some.indices(array.size)), array.shape)
        offsets, values = array.offset + np.dot(array.strides, places), []
        with array.file.lock:
            for offset in offsets.tolist():
                array.file.handle.seek(offset)
                values.append(array.file.handle.read(array.dtype.itemsize))
        return np.frombuffer(b"".join(values), array.dtype)


def is_large(shape: tuple[int, ...], dtype: Any) -> bool:
    return math.prod(shape) * np.dtype(dtype).itemsize > MOST_BYTES_IN_MEMORY


def zeros(shape: tuple[int, ...], dtype: Any, folder: Path | None = None) -> Any:
    """An array in memory, or if it is large, in a file without a name."""
    if not is_large(shape, dtype):
        return np.zeros(shape, dtype)
    array = DiskArray.within(tempfile.TemporaryFile(dir=folder), 0, shape, dtype)  # noqa: SIM115
    array.file.handle.truncate(array.size * array.dtype.itemsize)
    return array


def pieces_of(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Boxes of a few million values that follow each other in C order."""
    axis = next(at for at in range(len(shape)) if math.prod(shape[at + 1 :]) <= _PIECE)
    step = _PIECE // math.prod(shape[axis + 1 :])
    for before in np.ndindex(shape[:axis]):
        for first in range(0, shape[axis], step):
            yield *(slice(at, at + 1) for at in before), slice(first, first + step)
