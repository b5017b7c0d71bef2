"""Video files as frames, through PyAV; see `docs/reference/image-files.md`."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..extras import needing
from ..filesystem import replacing
from .pictures import MAX_PIXELS

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".h264", ".y4m"}
)
# By suffix: the container, the codec and its options.
_H264 = ("libx264", {"preset": "veryfast", "crf": "20"})
_VP9 = ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"})
WRITTEN_FORMATS = {
    ".mp4": ("mp4", *_H264),
    ".mov": ("mov", *_H264),
    ".mkv": ("matroska", *_H264),
    ".webm": ("webm", *_VP9),
}
# Playlists are left out: they make FFmpeg open whatever files and addresses they name.
_ONLY_THIS_FILE = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,asf,flv,ogg,mpeg,mpegts,mpegvideo,h264,yuv4mpegpipe",
}
_TICK = Fraction(1, 120_000)  # divides a frame's time at all the usual rates, 29.97 among them
_USUAL_RATE = Fraction(25)
_SQUARE = Fraction(1)
_SECONDS_OF_SLACK = 1
_BT709 = 1


class Frame(NamedTuple):
    """An upright picture. A still image is a frame with only its pixels."""

    pixels: np.ndarray
    number: int = 0
    time: float = 0.0  # in seconds from the first frame
    rate: Fraction = _USUAL_RATE  # the video's frames a second
    n_frames: int | None = 1  # in the whole video, as far as its header tells
    pixel_aspect: Fraction = _SQUARE  # a pixel's width over its height, on the screen


def import_av() -> Any:
    with needing("video"):
        import av
    return av


def read_frames(path: str | os.PathLike[str]) -> Generator[Frame]:
    """RGB frames, uint16 if deeper than 8 bits. Damage raises after the frames before it."""
    av, path = import_av(), Path(path)
    if not path.is_file():
        raise ValueError(f"{path} is not a file on this computer; check the name and the folder.")
    # Before version 19, PyAV has to be told to bear a title in another encoding.
    lenient = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        container = av.open(f"file:{path.absolute()}", container_options=_ONLY_THIS_FILE, **lenient)
    except av.FFmpegError as error:
        raise ValueError(
            f"{path} cannot be read as a video ({error.strerror}); check that it is complete."
        ) from None
    with container:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise ValueError(f"{path} holds no video that can be decoded; convert it to MP4.")
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise ValueError(f"{path} has frames of over {MAX_PIXELS / 1e6:g} megapixels.")
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        rate = stream.guessed_rate or stream.average_rate or _USUAL_RATE
        n_frames = stream.frames or round((container.duration or 0) / av.time_base * rate) or None
        start, time, number = None, -1 / float(rate), -1
        try:
            for number, frame in enumerate(_decoded(container, stream, path)):
                if not number:  # asking ties a frame into a cycle, which would delay freeing it
                    is_mirrored = _is_mirrored(frame)
                    aspect = stream.sample_aspect_ratio or _SQUARE
                    aspect = 1 / aspect if round(frame.rotation / 90) % 2 else aspect
                start = frame.time if start is None else start
                # Bare streams have no times, and joined recordings start theirs again.
                stated = time if frame.time is None else frame.time - start
                time = stated if stated > time else time + 1 / float(rate)
                pixels = _upright_pixels(frame, is_mirrored)
                yield Frame(pixels, number, time, rate, n_frames, aspect)
        except av.FFmpegError as error:
            raise ValueError(
                f"{path} is damaged at frame {number + 1:,}, or of a kind that is not read "
                f"({error.strerror}); copy it again, or convert it to MP4."
            ) from None
        if number < 0:
            raise ValueError(f"{path} holds no frames; check that it is complete.")


def _decoded(container: Any, stream: Any, path: Path) -> Iterator[Any]:
    """A cut file often just ends, so compare how far its streams reach with what it promises."""
    promised, reached = (container.duration or 0) / 1e6, 0.0
    if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file's size
        promised = float(stream.frames * stream.time_base)
    for packet in container.demux():
        if (moment := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((moment + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            yield from packet.decode()
    if 0 < reached < promised - _SECONDS_OF_SLACK:
        raise ValueError(f"{path} ends after {reached:.1f} of its {promised:.1f} s; copy it again.")


def _upright_pixels(frame: Any, is_mirrored: bool) -> np.ndarray:
    is_deep = frame.format.components[0].bits > 8
    pixels = frame.to_ndarray(format="rgb48le" if is_deep else "rgb24")
    return np.rot90(pixels[::-1] if is_mirrored else pixels, round(frame.rotation / 90))


def _is_mirrored(frame: Any) -> bool:
    if (display := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False
    return bool(np.linalg.det(np.frombuffer(display, np.int32).reshape(3, 3)[:2, :2]) < 0)


@contextmanager
def writing_video(
    path: str | os.PathLike[str], rate: Fraction, pixel_aspect: Fraction = _SQUARE
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Gives a function that adds 8-bit RGB pixels at a time in seconds."""
    av, suffix = import_av(), Path(path).suffix.lower()
    if suffix not in WRITTEN_FORMATS:
        raise ValueError(f"{path} cannot be written; end it in {', '.join(WRITTEN_FORMATS)}.")
    kind, codec, options = WRITTEN_FORMATS[suffix]
    is_stated = codec == _H264[0]  # VP9 cannot state a pixel aspect, so its pixels are made square

    def add(pixels: np.ndarray, time: float) -> None:
        height, width, _ = pixels.shape
        if height % 2 or width % 2:  # players need colour at half size, so even sides
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        if not coder.is_open:
            coder.height, width, _ = pixels.shape
            coder.width = width if is_stated else 2 * max(round(width * pixel_aspect / 2), 1)
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24").reformat(
            coder.width, coder.height, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        frame.pts, frame.time_base = round(time / _TICK), _TICK
        mux(stream.encode(frame))

    def mux(packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = round(1 / rate / packet.time_base)  # or the last frame has none
            container.mux(packet)

    with replacing(path) as file:
        container = av.open(file, "w", format=kind)
        try:
            stream = container.add_stream(codec, rate, options=dict(options), time_base=_TICK)
            coder = stream.codec_context
            coder.pix_fmt, coder.colorspace = "yuv420p", _BT709
            coder.sample_aspect_ratio = pixel_aspect if is_stated else _SQUARE
            yield add
            mux(stream.encode())
            container.close()
        except av.FFmpegError as error:
            raise ValueError(f"{path} cannot be written: {error.strerror}.") from None
        finally:
            with suppress(av.FFmpegError, OSError):  # the first error is the one to tell
                container.close()
