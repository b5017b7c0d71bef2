"""Boxes that were drawn on an image of another size, or before it was turned upright."""

import functools
from collections.abc import Sequence
from pathlib import Path

from PIL import ExifTags

from ..._warnings import warn
from ..images.pictures import image_size, opened, plain_errors
from .marks import Mark

# EXIF orientations that swap the axes, and whether each then reverses x and y.
_SIDEWAYS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
_OVERHANG = 0.05  # the share of the image by which a box may stick out of it


def fitted_to_images(marks: Sequence[Mark]) -> list[Mark]:
    """The marks, with their boxes in the pixels of the upright image files."""
    size_of, orientation_of = functools.cache(image_size), functools.cache(_orientation)
    fitted, changed = [], {}
    for mark in marks:
        size = size_of(mark.image) if any(mark.stated_size) else (0, 0)
        if any(
            stated and stated != side for stated, side in zip(mark.stated_size, size, strict=True)
        ):
            mark = mark._replace(box=_mapped(mark, size, orientation_of(mark.image)))
            changed[mark.image] = mark
        fitted.append(mark)
    if changed:
        first = next(iter(changed.values()))
        warn(
            f"Scaled or turned the boxes of {len(changed):,} image(s) to fit the files: "
            f"{_difference(first, size_of(first.image))}."
        )
    return fitted


def _mapped(mark: Mark, size: tuple[int, int], orientation: int) -> list[float]:
    assert mark.box is not None
    (x, y, width, height), (across, down) = mark.box, mark.stated_size
    is_turned = orientation in _SIDEWAYS and not _same_shape((across, down), size)
    if is_turned:
        x, y, width, height, across, down = y, x, height, width, down, across
    # Another shape may come of stretching, cropping or padding, and a box that lies outside the
    # stated size shows that size to be wrong.
    fits = x + width <= (1 + _OVERHANG) * across and y + height <= (1 + _OVERHANG) * down
    if not (fits and _same_shape((across, down), size)):
        raise ValueError(
            f"{_difference(mark, size)}; use the image that was labelled or, if the boxes do fit "
            "this one, correct the stated size."
        )
    if is_turned:
        reverses_x, reverses_y = _SIDEWAYS[orientation]
        x, y = across - x - width if reverses_x else x, down - y - height if reverses_y else y
    x_scale, y_scale = size[0] / across, size[1] / down
    return [x * x_scale, y * y_scale, width * x_scale, height * y_scale]


def _same_shape(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether the smaller is the larger, shrunk and rounded to whole pixels."""
    small, large = sorted([one, other], key=sum)
    if not all(1 <= side < 2**31 for side in (*small, *large)):
        return False
    return abs(small[0] * large[1] - small[1] * large[0]) <= max(large)


def _difference(mark: Mark, size: tuple[int, int]) -> str:
    (across, down), (width, height) = mark.stated_size, size
    return (
        f"{mark.place} is for an image of size {across:g}x{down:g}, but {mark.image} is "
        f"{width}x{height} upright"
    )


def _orientation(path: Path) -> int:
    with plain_errors(path), opened(path) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
