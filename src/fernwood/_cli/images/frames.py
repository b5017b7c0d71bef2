"""Taking every frame of images and videos through a command's work.

One thread decodes, and another draws and encodes. The work itself stays on the main thread,
where Ctrl-C reaches it.
"""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from typer import Exit

from ..._data.images.planes import read_picture
from ..._io.images.pictures import write_image
from ..._io.images.video import Frame, read_frames, writing_video
from ..._runtime.waiting import working_time
from ..._text import counted
from ..terminal import tell
from .outputs import Outline, draw_outlines, writing_rows
from .sources import Source

Item = TypeVar("Item")
# From a frame's pixels to its rows of results, and what to draw on it.
Work = Callable[[np.ndarray], tuple[Sequence[Sequence[Any]], Sequence[Outline]]]

_QUEUE_LENGTH = 2
_END: Any = object()


def process_frames(
    sources: Sequence[Source],
    work: Work,
    columns: Sequence[str],
    output: Path | None,
    as_json: bool,
) -> None:
    """Write the rows and drawings of every frame. Fails at the end if a file could not be read."""
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # read_image has its own limit
    started, n_frames, n_failed = working_time(), 0, 0
    with (
        writing_rows(output, columns, as_json) as write,
        _progress(len(sources), prints_results=not output) as show_progress,
        ExitStack() as open_video,
        _in_background() as later,
        closing(_decode(sources)) as decoded,
        read_ahead(decoded) as events,
    ):
        drawer = _Drawer(open_video)
        for index, event in events:
            source = sources[index]
            if isinstance(event, Frame):
                try:
                    rows, outlines = work(event.pixels)
                except ValueError as error:
                    raise ValueError(f"{source.path}: {error}") from None
                write(source.path, event.number, rows)
                if source.drawing:
                    later(drawer.add, source.drawing, source.is_video, event, outlines)
                n_frames += 1
                share = min((event.number + 1) / event.n_frames, 1) if event.n_frames else 0
                show_progress(index + share, _throughput(n_frames, started))
            elif event is None:
                later(drawer.finish_video)
            else:
                n_failed += 1
                tell(f"Error: {event}")
    failures = f"; {counted(n_failed, 'file')} could not be read" if n_failed else ""
    tell(f"Scanned {_throughput(n_frames, started)}{failures}.")
    if n_failed:
        raise Exit(1)


def _decode(sources: Sequence[Source]) -> Generator[tuple[int, Frame | ValueError | None]]:
    """For each source its frames and any error, and after a video None."""
    for index, source in enumerate(sources):
        try:
            if source.is_video:
                yield from ((index, frame) for frame in read_frames(source.path))
            else:
                yield index, Frame(read_picture(source.path))
        except ValueError as error:
            yield index, error
        if source.is_video:
            yield index, None


class _Drawer:
    """A video stays on the stack until it is whole, so an interruption leaves no part of it."""

    def __init__(self, open_video: ExitStack) -> None:
        self._open_video = open_video
        self._add_to_video: Callable[[np.ndarray, float], None]

    def add(self, path: Path, is_video: bool, frame: Frame, outlines: Sequence[Outline]) -> None:
        # A video's white level is fixed. Estimating one for each frame would make fades flicker.
        is_deep = is_video and frame.pixels.dtype == np.uint16
        shown = (frame.pixels >> 8).astype(np.uint8) if is_deep else frame.pixels
        pixels = draw_outlines(shown, outlines)
        with _naming_drawing(path):
            if frame.number == 0:
                path.parent.mkdir(parents=True, exist_ok=True)
            if not is_video:
                return write_image(path, pixels)
            if frame.number == 0:
                video = writing_video(path, frame.rate, frame.pixel_aspect)
                self._add_to_video = self._open_video.enter_context(video)
            self._add_to_video(pixels, frame.time)

    def finish_video(self) -> None:
        with _naming_drawing(None):
            self._open_video.close()


@contextmanager
def _naming_drawing(path: Path | None) -> Iterator[None]:
    """Left alone, an OSError would be blamed on the results file, which is open meanwhile."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path or error.filename} cannot be written: {error.strerror}.") from None


def _throughput(n_frames: int, started: float) -> str:
    rate = n_frames / (working_time() - started)
    return f"{counted(n_frames, 'frame')} at {rate:.1f} a second"


@contextmanager
def _progress(n_sources: int, prints_results: bool) -> Iterator[Callable[[float, str], None]]:
    # Results that scroll by on the same terminal would tear the bar.
    if not sys.stderr.isatty() or (prints_results and sys.stdout.isatty()):
        yield lambda done, text: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.description}"),
        console=Console(stderr=True),
        redirect_stdout=False,
        transient=True,
    ) as display:
        task = display.add_task("", total=n_sources)
        yield lambda done, text: display.update(task, completed=done, description=text)


@contextmanager
def read_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The same items, each made while the caller is busy with an earlier one."""

    def ready_items() -> Iterator[Item]:
        pending = deque(worker.submit(next, items, _END) for _ in range(_QUEUE_LENGTH))
        while (item := pending.popleft().result()) is not _END:
            pending.append(worker.submit(next, items, _END))
            yield item

    with _worker() as worker:
        yield ready_items()


@contextmanager
def _in_background() -> Iterator[Callable[..., None]]:
    """Gives a function that queues a call. Calls run in order, and their errors come back."""
    pending: deque[Future[Any]] = deque()

    def queue(work: Callable[..., Any], *arguments: Any) -> None:
        if len(pending) == _QUEUE_LENGTH:
            pending.popleft().result()
        pending.append(worker.submit(work, *arguments))

    with _worker() as worker:
        yield queue
        for call in pending:
            call.result()


@contextmanager
def _worker() -> Iterator[ThreadPoolExecutor]:
    worker = ThreadPoolExecutor(1, "fernwood-frames")
    try:
        yield worker
    finally:
        worker.shutdown(cancel_futures=True)
