"""OpenCV's `.vec` files: grey samples of one size, whose width and height are not stored."""

import os
import struct
from pathlib import Path

import numpy as np

from ...._warnings import warn
from ...filesystem import replacing

_HEADER = struct.Struct("<iihh")  # the count, the pixels in a sample, and two unused numbers
_MAX_PIXELS = 1_000_000
_MIN_SIDE = 4
_PIXELS_TO_INSPECT = 1_000_000


def read_vec(path: str | os.PathLike[str], window: tuple[int, int] | None = None) -> np.ndarray:
    """The samples, as (n, height, width) uint8. `window` is (width, height)."""
    with Path(path).open("rb") as file:
        claimed, area, _, _ = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
        body = file.read() if 0 < area <= _MAX_PIXELS else b""
    count, spare = divmod(len(body), 1 + 2 * abs(area))
    records = np.frombuffer(body, _record(area), count) if count else None
    if records is None or records["gap"].any() or records["pixels"].max() > 255:
        raise ValueError(f"{path} is not a .vec file with samples, or is damaged; make it again.")
    if claimed != count or spare:
        warn(
            f"{path} claims {claimed:,} samples and holds {count:,}"
            f"{' and part of another' if spare else ''}; using the {count:,}."
        )
    samples = records["pixels"].astype(np.uint8)
    seen = _width_of(samples)
    if window is None:
        if seen is None:
            raise ValueError(
                f"{path} does not show the shape of its {area:,}-pixel samples; give the window's "
                "width and height."
            )
        window = (seen, area // seen)
    width, height = window
    hint = f"its samples look like {seen}x{area // seen}" if seen else "check the window"
    if width * height != area or width < 1:
        raise ValueError(f"{path} has {area:,} pixels a sample, not {width}x{height}; {hint}.")
    if seen not in (None, width):
        warn(f"{path} is read as {width}x{height}, but {hint}.")
    return samples.reshape(count, height, width)


def write_vec(path: str | os.PathLike[str], samples: np.ndarray) -> None:
    samples = np.asarray(samples)
    if samples.ndim != 3 or samples.dtype != np.uint8 or not samples.size:
        raise ValueError(f"{path} takes one or more 8-bit grey samples, as (n, height, width).")
    records = np.zeros(len(samples), _record(samples[0].size))
    records["pixels"] = samples.reshape(len(samples), -1)
    with replacing(path) as file:
        file.write(_HEADER.pack(len(samples), samples[0].size, 0, 0))
        file.write(records.tobytes())


def _record(area: int) -> np.dtype:
    return np.dtype([("gap", "u1"), ("pixels", "<u2", (area,))])


def _width_of(samples: np.ndarray) -> int | None:
    """A pixel is more like the one below it than like that one's two neighbours.

    So the mean difference between pixels a given distance apart dips at the width.
    """
    area = samples.shape[1]
    pixels = samples[:: 1 + samples.size // _PIXELS_TO_INSPECT].astype(np.int16)
    dips = []
    for width in range(_MIN_SIDE, area // _MIN_SIDE + 1):
        if area % width == 0:
            length = area - width - 1
            before, below, after = (
                np.abs(pixels[:, :length] - pixels[:, lag : lag + length])
                for lag in (width - 1, width, width + 1)
            )
            dip = before + after - 2 * below
            dips.append((dip.mean(), dip.std() / np.sqrt(dip.size), width))
    (best, error, width), (second, _, _) = sorted([*dips, (0, 0, 0), (0, 0, 0)], reverse=True)[:2]
    return width if best > max(5 * error, 1.25 * second) else None
