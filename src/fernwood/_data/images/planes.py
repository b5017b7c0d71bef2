"""A user's grey or colour image as 8-bit planes of brightness and tints."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._engine.imaging.colour import planes_of
from .intensities import IntensityStats
from .value_range import TAIL, ValueRange, black_and_white, eight_bit_white

MOST_ARRAY_PIXELS = 1_000_000_000
_LONGEST_SIDE = 1_000_000
_MOST_SURVEYED = 50  # pictures with objects, and as many without
_PALE = 48  # grey levels from white


class UnreadableFile(ValueError):
    """Its message names the file, the cause and a remedy."""


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def grey_pixels(image: Any, channel_order: str = "rgb") -> np.ndarray:
    """An array or a file as (H, W) uint8."""
    return image_planes(image, 1, channel_order)[0]


def image_planes(
    image: Any,
    n_planes: int,
    channel_order: str = "rgb",
    trained: ValueRange | None = None,
    n_threads: int = 1,
) -> np.ndarray:
    """An array or a file as (1, H, W) uint8 brightness, or (3, H, W) with two tints."""
    if str(channel_order).lower() not in ("rgb", "bgr", "rgba", "bgra"):
        raise ValueError(f"channel_order must be 'rgb' or 'bgr', not {channel_order!r}.")
    is_bgr = isinstance(image, np.ndarray) and channel_order.lower().startswith("bgr")
    return planes_of(as_bytes(_checked(image), trained), n_planes, is_bgr, n_threads)


def flattened_planes(
    image: Any, channel_order: str, trained: ValueRange | None, least: tuple[int, int] | None = None
) -> np.ndarray:
    """`image_planes`, with tints only for a colour image, and nothing transparent.

    A large image is shrunk by a whole factor, to no less than the size `least`.
    """
    is_packed = getattr(image, "mode", None) in ("P", "PA", "LA") and image.has_transparency_data
    pixels = _checked(image.convert("RGBA") if is_packed else image, least)
    if not pixels.size:
        raise ValueError(f"An image has the shape {pixels.shape}, and so no pixels; leave it out.")
    if pixels.shape[2:] == (4,):
        pixels = _on_white(as_bytes(pixels[..., :3], trained), pixels[..., 3:])
    pixels = as_bytes(pixels, trained)
    if least and pixels.shape[1] >= 2 * least[0] and pixels.shape[0] >= 2 * least[1]:
        from PIL import Image

        from ..._io.images.pictures import reduced

        pixels = np.array(reduced(Image.fromarray(pixels), least))
    order = channel_order if isinstance(image, np.ndarray) else "rgb"
    return image_planes(pixels, 3 if pixels.ndim == 3 else 1, order, trained)


def _on_white(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """A figure so pale that it would vanish there, as an icon for a dark screen is, turns dark."""
    if not 0 < (opaque := alpha.max()) > alpha.min():
        return colours
    cover = alpha / np.float32(opaque)
    ink = (255 - colours) * cover
    return 255 - ((ink if ink.max() > _PALE else colours * cover) + 0.5).astype(np.uint8)


def size_of(image: Any) -> tuple[int, int]:
    """The width and height of an array or a file."""
    if not is_path(image):
        return flattened_planes(image, "rgb", None).shape[:0:-1]
    from ..._io.images.pictures import image_size

    try:
        return image_size(image)
    except ValueError as error:
        raise UnreadableFile(error) from None


def read_picture(path: str | os.PathLike[str], least: tuple[int, int] | None = None) -> np.ndarray:
    """A file's picture at its own depth. Every error names the file."""
    from ..._io.images.pictures import read_image

    try:
        pixels = read_image(path, least)
    except ValueError as error:
        raise UnreadableFile(error) from None
    try:
        return pixels if pixels.dtype == np.uint8 else _colours(pixels)
    except ValueError as error:
        raise UnreadableFile(f"{path}: {error}") from None


def as_array(image: Any) -> np.ndarray:
    """A Pillow image whose channels are not grey or RGB is converted. Masked values become NaN."""
    if np.ma.is_masked(image):
        return image.astype(np.result_type(image.dtype, np.float32)).filled(np.nan)
    if getattr(image, "mode", "L") in ("P", "PA", "LA", "CMYK", "YCbCr", "HSV"):
        image = image.convert("RGB")
    return np.asarray(image)


def _checked(image: Any, least: tuple[int, int] | None = None) -> np.ndarray:
    if is_path(image):
        return read_picture(image, least)
    if image is None:
        raise ValueError("The image is None; check that the call that read it found the file.")
    pixels = as_array(image)
    if pixels.shape[2:] not in ((), (1,), (3,), (4,)) or pixels.ndim < 2:
        raise ValueError(
            "An image must have the shape (height, width), or (height, width, 3 or 4) for colour; "
            f"got {pixels.shape}."
        )
    height, width = pixels.shape[:2]
    if height * width > MOST_ARRAY_PIXELS or max(height, width) > _LONGEST_SIDE:
        raise ValueError(
            f"The image, {width:,}x{height:,}, is over the limit of {MOST_ARRAY_PIXELS:,} pixels "
            f"and {_LONGEST_SIDE:,} a side; cut it up."
        )
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def as_bytes(pixels: np.ndarray, trained: ValueRange | None = None) -> np.ndarray:
    """Without alpha, unless it is 8-bit already. NaN is black."""
    if pixels.dtype == np.uint8 or not pixels.size:
        return pixels.astype(np.uint8, copy=False)
    colours = _colours(pixels)
    return scaled_to_bytes(colours, *black_and_white(colours, trained))


def scaled_to_bytes(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    result = np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), 64):  # in bands, to need no float copy of the whole
        band = pixels[top : top + 64]
        with np.errstate(over="ignore"):  # a no-data value may be the largest float
            if black or not 1 <= white <= 65535:
                band = (band - np.float64(black)) * (255 / (white - black))
            else:
                band = band.astype(np.float32) * np.float32(255 / white)
        result[top : top + 64] = np.rint(np.fmin(np.fmax(band, 0), 255))
    return result


def value_range_of(pictures: Sequence[Any]) -> ValueRange | None:
    """From some of a detector's training `pictures`. None if the objects are in 8-bit images."""
    objects: list[IntensityStats] = []
    scenes: list[IntensityStats] = []
    is_float = False
    shown = [one for one in pictures if one.boxes is None or len(one.boxes)]
    empty = [one for one in pictures if one.boxes is not None and not len(one.boxes)]
    for some in (shown, empty):
        for picture in some[:: len(some) // _MOST_SURVEYED + 1]:
            pixels = _checked(picture.image)
            if not pixels.size:
                continue
            if pixels.dtype == np.uint8 or eight_bit_white(pixels := _colours(pixels)):
                if some is shown:
                    return None
                continue
            is_float |= pixels.dtype.kind == "f"
            (objects if picture.boxes is None else scenes).append(IntensityStats.of(pixels, TAIL))
            for box in () if picture.boxes is None else picture.boxes[:3]:
                corners = np.array([box[:2], box[:2] + box[2:] + 1]).clip(0, _LONGEST_SIDE)
                (left, top), (right, bottom) = corners.astype(int)
                objects.append(IntensityStats.of(pixels[top:bottom, left:right], TAIL))
    return ValueRange.of(objects, scenes, is_float) if objects else None


def _colours(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"An image must hold numbers, not {pixels.dtype}.")
    colours = pixels[..., :3] if pixels.ndim == 3 else pixels
    if colours.dtype.kind == "f" and not any(np.isfinite(row).any() for row in colours):
        raise ValueError("The image's values are all NaN or infinite; check how it was made.")
    return colours
