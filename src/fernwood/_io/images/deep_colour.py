"""Colour of 16 bits a channel, of which Pillow keeps only the high bytes."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from PIL import ImageOps

_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def raw_mode(image: Any) -> str:
    """Pillow's name for how the file stores a pixel. It is forgotten once the image is loaded."""
    arguments = image.tile[0].args if image.tile else None
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def stated_white(image: Any) -> int:
    """The largest value that a PGM or PPM file allows, if Pillow will stretch it; or else 0."""
    arguments = image.tile[0].args if image.format == "PPM" else None
    return arguments[-1] if isinstance(arguments, tuple) and type(arguments[-1]) is int else 0


def is_deep_colour(image: Any) -> bool:
    if image.format == "PPM":
        return image.mode == "RGB" and stated_white(image) > 255
    is_deep = raw_mode(image).startswith(("RGB;16", "RGBA;16", "RGBX;16", "LA;16"))
    return is_deep and image.format in ("PNG", "TIFF")


def read_deep_colour(image: Any, reopened: Callable[[], AbstractContextManager[Any]]) -> np.ndarray:
    """Upright RGB or RGBA as uint16. The file is decoded again for its low bytes."""
    if image.format == "PPM":
        return _read_ppm(image)
    mode, key = raw_mode(image), image.info.get("transparency")
    if mode.startswith("LA"):  # its four bytes fit in one pixel of Pillow's
        return _decoded(image, "RGBA").view(">u2")[..., [0, 0, 0, 1]].astype(np.uint16)
    with reopened() as again:
        again.seek(image.tell())
        low = _decoded(again, mode[:-1] + _OTHER_ORDER[mode[-1]])
    pixels = _decoded(image, mode).astype(np.uint16) << 8 | low
    if key is None:
        return pixels
    return np.dstack([pixels, (pixels != key).any(axis=2) * np.uint16(65535)])


def _decoded(image: Any, mode: str) -> np.ndarray:
    image.tile = [
        tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
        for tile in image.tile
    ]
    return np.array(ImageOps.exif_transpose(image))


def _read_ppm(image: Any) -> np.ndarray:
    """Stretched to a white of 65,535, as Pillow does with grey."""
    image.fp.seek(image.tile[0].offset)
    data, count = image.fp.read(), 3 * image.width * image.height
    if image.tile[0].codec_name == "ppm_plain":
        words = (word for line in data.splitlines() for word in line.partition(b"#")[0].split())
        values = np.fromiter(map(int, words), np.uint16, count)
    else:
        values = np.frombuffer(data, ">u2", count)
    stretched = np.rint(np.arange(65536) * (65535 / stated_white(image))).clip(max=65535)
    return stretched.astype(np.uint16)[values].reshape(image.height, image.width, 3)
