"""An image at several sizes, each smoothed so that single pixels can be compared."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, read_only
from ..._runtime.vectors import convert, load, store
from ..imaging.resize import resized

PATCH = 32  # the side of the square around a corner, which is its pixel (16, 16)
SMALLEST_SIDE = PATCH + 4
LEVEL_RATIO = 2**0.5
WINDOW = (1, 2, 3, 4, 3, 2, 1)  # sums to 16, so that both passes fit in 16 bits
REACH = len(WINDOW) // 2
_LANES = 16


class Level(NamedTuple):
    pixels: np.ndarray
    scale: np.ndarray  # the image's pixels to one of these, along x and y

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) * self.scale - 0.5

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) / self.scale - 0.5


def pyramid(grey: np.ndarray, max_levels: int) -> list[Level]:
    """Largest first, as long as a level has room for a patch."""
    images: list[np.ndarray] = []
    size = np.array(grey.shape[::-1])
    for index in range(max_levels):
        width, height = np.rint(size / LEVEL_RATIO**index).astype(int)
        if min(width, height) < SMALLEST_SIDE:
            break
        # From the level of twice the size where there is one: halving averages, and cannot alias.
        images.append(resized(images[max(index - 2, 0)], (width, height)) if index else grey)
    return [Level(smoothed(image), size / image.shape[::-1]) for image in images]


def smoothed(grey: np.ndarray) -> np.ndarray:
    """A uint8 image, at least 16 wide, under `WINDOW` both ways. The border is repeated."""
    result = np.empty(grey.shape, np.uint8)
    _smooth(read_only(grey, np.uint8), np.empty(grey.shape[1] + 2 * REACH, np.uint16), result)
    return result


@kernel
def _smooth(grey: np.ndarray, line: np.ndarray, result: np.ndarray) -> None:
    """A separable triangular filter. `line` holds one row after the vertical pass."""
    height, width = grey.shape
    for y in range(height):
        for start in range(0, width, _LANES):
            x = min(start, width - _LANES)  # the last vector overlaps the one before it
            total = convert(load(grey, max(y - REACH, 0) * width + x, _LANES), np.uint16)
            for tap in range(1, len(WINDOW)):
                row = min(max(y + tap - REACH, 0), height - 1)
                pixels = convert(load(grey, row * width + x, _LANES), np.uint16)
                total = total + pixels * WINDOW[tap]
            store(line, REACH + x, total)
        for x in range(REACH):
            line[x], line[REACH + width + x] = line[REACH], line[REACH + width - 1]
        for start in range(0, width, _LANES):
            x = min(start, width - _LANES)
            total = load(line, x, _LANES) + 128
            for tap in range(1, len(WINDOW)):
                total = total + load(line, x + tap, _LANES) * WINDOW[tap]
            store(result, y * width + x, convert(total >> 8, np.uint8))
