"""The frames of a video file or a camera."""

import os
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.images.camera import camera_frames
from .._io.images.video import read_frames
from .._parameters import whole


def read_video(source: str | os.PathLike[str] | int) -> Generator[NDArray[Any]]:
    r"""Read a video file or a camera, a frame at a time.

    It needs the extra `video`. A camera gives its newest frame at each step, so a
    slow loop skips frames and does not fall behind. No real camera has been tried.

    Parameters
    ----------
    source : str, path or int
        A file, or the number of a camera, from 0. It is opened when the first frame is asked for.

    Returns
    -------
    generator of ndarray of shape (height, width, 3)
        Upright RGB frames: uint8, or uint16 from a file of more than 8 bits. A damaged file raises
        `ValueError` after the frames before the fault.

    See Also
    --------
    Tracker : Follows detected objects from frame to frame.

    Examples
    --------
    >>> import fernwood as fw
    >>> from pathlib import Path
    >>> black = b"FRAME\n" + bytes(64 * 48)
    >>> _ = Path("clip.y4m").write_bytes(b"YUV4MPEG2 W64 H48 F25:1 Cmono\n" + 2 * black)
    >>> [frame.shape for frame in fw.read_video("clip.y4m")]
    [(48, 64, 3), (48, 64, 3)]
    """
    if isinstance(source, str | os.PathLike):
        return _pixels_of(source)
    if isinstance(source, bool) or not whole(0).accepts(source):
        raise ValueError(f"Give a video's path, or a camera's number from 0; not {source!r:.80}.")
    return camera_frames(int(source))


def _pixels_of(path: str | os.PathLike[str]) -> Generator[NDArray[Any]]:
    """In arrays that OpenCV and others can draw on."""
    with closing(read_frames(path)) as frames:
        yield from (np.require(frame.pixels, requirements=["C", "W"]) for frame in frames)
