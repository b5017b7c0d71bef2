"""A camera's frames, through FFmpeg's devices; see `docs/guides/video.md`."""

import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from queue import Empty, Queue
from typing import Any

import numpy as np

from .video import import_av

_PATIENCE = 10.0  # seconds without a frame
_GLANCE, _RETRY = 0.1, 0.005  # seconds


def camera_frames(number: int) -> Generator[np.ndarray]:
    """The newest RGB frame at each step. A thread drops the others, or they would queue up."""
    av = import_av()
    try:
        name, kind, options = _device(av, number)
        container = av.open(name, format=kind, options=options)
    except av.FFmpegError as error:
        raise ValueError(
            f"Camera {number} cannot be opened ({error.strerror}); check its number, that no other "
            "program has it, and that this one may use it."
        ) from None
    newest, is_done = Queue[np.ndarray | str](1), threading.Event()

    def offer(item: np.ndarray | str) -> None:
        with suppress(Empty):
            newest.get_nowait()
        newest.put(item)

    def watch() -> str:
        while not is_done.is_set():
            try:
                for frame in container.decode(video=0):
                    offer(frame.to_ndarray(format="rgb24").copy())  # or it may be the driver's
                    if is_done.is_set():
                        break
                break
            except (BlockingIOError, av.InvalidDataError):  # no frame yet, or a torn one
                is_done.wait(_RETRY)
            except av.FFmpegError as error:
                return str(error.strerror)
        return "its stream ended"

    def watch_and_close() -> None:
        with container:
            offer(watch())

    watcher = threading.Thread(target=watch_and_close, name="fernwood-camera", daemon=True)
    watcher.start()
    try:
        while not isinstance(item := _next(newest), str):
            yield item
        raise ValueError(f"Camera {number} has stopped ({item}); check its connection.")
    finally:
        is_done.set()
        watcher.join(1)


def _next(newest: "Queue[np.ndarray | str]") -> np.ndarray | str:
    """In short waits, since on Windows Ctrl-C does not end one."""
    for _ in range(round(_PATIENCE / _GLANCE)):
        with suppress(Empty):
            return newest.get(timeout=_GLANCE)
    return f"no frame for {_PATIENCE:g} s"


def _device(av: Any, number: int) -> tuple[str, str, dict[str, str]]:
    """FFmpeg's name for the camera, its format, and the options."""
    platform = sys.platform
    if platform == "darwin":  # its cameras refuse FFmpeg's default of 29.97 frames a second
        return f"{number}:none", "avfoundation", {"framerate": "30"}
    if platform == "win32":
        found = [one for one in av.enumerate_input_devices("dshow") if "video" in one.media_types]
        if number >= len(found):
            raise ValueError(
                f"There is no camera {number}; this computer has {len(found)}, from 0."
            )
        return f"video={found[number].name}", "dshow", {}
    return f"/dev/video{number}", "v4l2", {}
