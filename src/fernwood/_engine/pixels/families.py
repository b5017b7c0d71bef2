"""The families of pixel features: their limits, and the tiles that fit them in memory."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import require
from .depth import DepthFeatures
from .intensity import MOST_BOXES, IntensityFeatures, IntensityMaps
from .multiscale import MOST_SCALES, MultiscaleFeatures

Family = IntensityFeatures | MultiscaleFeatures | DepthFeatures
LONGEST_REACH, MOST_CHANNELS = 1000, 512
_TILE_BYTES = 128_000_000
_MOST_BYTES = 2_000_000_000  # of the smallest tile, so that an offset in it fits 32 bits


def family_from_state(state: dict[str, Any], is_depth: bool, n_context: int) -> Family:
    """Raises ValueError if the state is damaged."""
    is_multiscale = not is_depth and "steps" in state
    more = [] if is_depth else state["steps" if is_multiscale else "gaps"]
    triples = tuple(map(tuple, [state["reach"], *more]))
    for number in (state["n_inputs"], *itertools.chain(*triples)):
        require(type(number) is int and 0 <= number <= LONGEST_REACH, "a size is out of range")
    counts = range(1, MOST_SCALES + 1) if is_multiscale else range(MOST_BOXES)
    require(len(more) in counts and {*map(len, triples)} == {3}, "its boxes are wrong")
    require(0 < state["n_inputs"] <= MOST_CHANNELS, "its channels are wrong")
    family: Family = DepthFeatures(triples[0])
    if is_multiscale:
        require(all(max(one) <= 2**at for at, one in enumerate(more)), "a scale is too wide")
        family = MultiscaleFeatures(state["n_inputs"], triples[0], triples[1:])
    elif not is_depth:
        marks_border = state["marks_border"] is True
        family = IntensityFeatures(state["n_inputs"], triples[0], triples[1:], marks_border)
    check_size(family, n_context)
    return family


def check_size(family: Family, n_context: int) -> None:
    side = _least_side(family)
    n_bytes = family.n_bytes(np.array([side if family.reach[0] else 1, side, side]), n_context)
    if not isinstance(family, DepthFeatures) and n_bytes > _MOST_BYTES:
        raise ValueError(
            f"The surroundings of a pixel would take {n_bytes / 1e9:.1f} GB; lower reach, or use "
            "fewer channels or classes."
        )


def tiles_of(
    family: IntensityFeatures, image: np.ndarray, n_context: int, most_pixels: int, n_threads: int
) -> Iterator[tuple[np.ndarray, np.ndarray, IntensityMaps]]:
    """Each tile's corners and feature maps, on which tests respond as in the whole image."""
    size = np.array(image.shape[1:])
    for start, end in parts_of(size, tile_shape(family, size, n_context, most_pixels)):
        yield start, end, maps_of(family, image, start, end, n_context, n_threads)


def maps_of(
    family: Any, image: Any, start: np.ndarray, end: np.ndarray, n_context: int, n_threads: int
) -> IntensityMaps:
    maps = family.new_maps((end - start)[None], n_context)
    maps.set_image(0, *family.around(image, start, end), n_threads)
    return maps


def tile_shape(family: Family, size: np.ndarray, n_context: int, most_pixels: int) -> np.ndarray:
    """Found by halving the longest side, but not far below the reach."""
    shape = size.copy()
    while shape.max() > _least_side(family) and (
        shape.prod() > most_pixels or family.n_bytes(shape, n_context) > _TILE_BYTES
    ):
        shape[shape.argmax()] = -(-shape.max() // 2)
    return shape


def parts_of(size: np.ndarray, shape: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The corners of about equal parts, none larger than `shape`."""
    cuts = [
        np.linspace(0, n, -(-n // most) + 1).astype(int)
        for n, most in zip(size, shape, strict=True)
    ]
    for part in itertools.product(*map(itertools.pairwise, cuts)):
        start, end = np.transpose(part)
        yield start, end


def between(start: np.ndarray, end: np.ndarray) -> tuple[slice, ...]:
    return tuple(map(slice, start, end))


def _least_side(family: Family) -> int:
    return max(*family.reach, 8)
