"""A column of text without a Python object for each cell, and its distinct cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.vectors import lane_bits, load, load_word
from ..arrays import starts_of

LANES = 32  # bytes are read as vectors, so every buffer has this many to spare at its end
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Texts(NamedTuple):
    """Cell `i` is the UTF-8 in `data[starts[i] : ends[i]]`."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        encoded = list(map(str.encode, texts))
        edges = starts_of(list(map(len, encoded)))
        data = np.frombuffer(bytearray().join([*encoded, bytes(LANES)]), np.uint8)
        return cls(data, edges[:-1], edges[1:])

    def take(self, rows: np.ndarray | slice) -> "Texts":
        return Texts(self.data, self.starts[rows], self.ends[rows])

    def tolist(self) -> list[str]:
        data, spans = self.data.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in spans]

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells in order of appearance, and each cell's index among them."""
        n_cells = len(self.starts)
        slots = np.zeros(2 << n_cells.bit_length(), np.int32)
        firsts, codes = np.empty(n_cells, np.int64), np.empty(n_cells, np.int64)
        return self.take(firsts[: _factorize(self, slots, firsts, codes)]).tolist(), codes


@kernel
def _factorize(texts: Texts, slots: np.ndarray, firsts: np.ndarray, codes: np.ndarray) -> int:
    """A hash table with linear probing. A slot holds a code plus 1."""
    count, mask = 0, len(slots) - 1
    for row in range(len(codes)):
        slot = _hash(texts.data, texts.starts[row], texts.ends[row]) & mask
        while slots[slot] and not _are_equal(texts, row, firsts[slots[slot] - 1]):
            slot = slot + 1 & mask
        if not slots[slot]:
            firsts[count] = row
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - 1
    return count


@inline
def _hash(data: np.ndarray, start: int, end: int) -> int:
    mixed = unsigned(end - start)
    for at in range(start, end, 4):
        word = signed(load_word(data, at)) & (1 << 8 * min(end - at, 4)) - 1
        mixed = (mixed ^ mixed >> unsigned(32) ^ unsigned(word)) * _MIXER
    return signed(mixed >> unsigned(32))


@inline
def _are_equal(texts: Texts, one: int, other: int) -> bool:
    first, second = texts.starts[one], texts.starts[other]
    size = texts.ends[one] - first
    if size != texts.ends[other] - second:
        return False
    for at in range(0, size, LANES):
        same = load(texts.data, first + at, LANES) == load(texts.data, second + at, LANES)
        if ~lane_bits(same) & (1 << min(size - at, LANES)) - 1:
            return False
    return True
