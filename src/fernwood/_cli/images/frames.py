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
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby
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
from .outputs import Result, RowWriter, draw_outlines, writing_rows
from .sources import Source

Item = TypeVar("Item")
# From the work on a clip's frames and their rate, to their results and any rows on the whole clip.
Review = Callable[[list[Item], Fraction | None], tuple[list[Result], Sequence[Sequence[Any]]]]

_QUEUE_LENGTH = 2
_END: Any = object()


def process_frames(
    sources: Sequence[Source],
    work: Callable[[np.ndarray], Result],
    columns: Sequence[str],
    output: Path | None,
    as_json: bool,
) -> None:
    """Write the rows and drawings of every frame. Fails at the end if a file could not be read."""
    with _running(len(sources), columns, output, as_json) as run:
        for source, frame, result in run.scan(sources, work):
            run.write(source.path, frame.number, result.rows)
            run.draw(source, frame, result)


def process_clips(
    sources: Sequence[Source],
    work: Callable[[np.ndarray], Item],
    review: Review[Item],
    columns: Sequence[str],
    output: Path | None,
    as_json: bool,
) -> None:
    """As `process_frames`, for results that depend on later frames too.

    A clip is a video, or a folder's images. It is read a second time to be drawn on, as its
    frames would not fit in memory.
    """
    clips = groupby(sources, lambda source: source.path if source.is_video else source.path.parent)
    n_readings = len(sources) + sum(source.drawing is not None for source in sources)
    with _running(n_readings, columns, output, as_json) as run:
        for clip in (list(own) for _, own in clips):
            items, rate = {}, None
            for source, frame, item in run.scan(clip, work):
                items[source, frame.number], rate = item, frame.rate if source.is_video else None
            if not items:
                continue
            reviewed, rows = review(list(items.values()), rate)
            results = dict(zip(items, reviewed, strict=True))
            for (source, number), result in results.items():
                run.write(source.path, number, result.rows)
            run.write(clip[0].path.parent if clip[1:] else clip[0].path, None, rows)
            for source, frame in run.frames([source for source in clip if source.drawing]):
                if (source, frame.number) in results:  # unless the file has grown meanwhile
                    run.draw(source, frame, results[source, frame.number])


@dataclass
class _Run:
    write: RowWriter
    show_progress: Callable[[float, str], None]
    later: Callable[..., None]
    drawer: "_Drawer"
    stack: ExitStack
    started: float = field(default_factory=working_time)
    n_frames: int = 0
    n_read: int = 0  # sources
    failed: set[Path] = field(default_factory=set)

    def frames(self, sources: Sequence[Source]) -> Iterator[tuple[Source, Frame]]:
        """A file that cannot be read is reported once, and the others go on."""
        with self.stack.enter_context(ExitStack()) as reading:  # also closed if the caller fails
            decoded = reading.enter_context(closing(_decode(sources)))
            for index, event in reading.enter_context(read_ahead(decoded)):
                if isinstance(event, Frame):
                    yield sources[index], event
                    share = min((event.number + 1) / event.n_frames, 1) if event.n_frames else 0
                    self.show_progress(self.n_read + index + share, self.throughput())
                elif event is None:
                    self.later(self.drawer.finish_video)
                elif sources[index].path not in self.failed:
                    self.failed.add(sources[index].path)
                    tell(f"Error: {event}")
        self.n_read += len(sources)

    def scan(
        self, sources: Sequence[Source], work: Callable[[np.ndarray], Item]
    ) -> Iterator[tuple[Source, Frame, Item]]:
        for source, frame in self.frames(sources):
            try:
                item = work(frame.pixels)
            except ValueError as error:
                raise ValueError(f"{source.path}: {error}") from None
            self.n_frames += 1
            yield source, frame, item

    def draw(self, source: Source, frame: Frame, result: Result) -> None:
        if source.drawing:
            self.later(self.drawer.add, source.drawing, source.is_video, frame, result)

    def throughput(self) -> str:
        rate = self.n_frames / (working_time() - self.started)
        return f"{counted(self.n_frames, 'frame')} at {rate:.1f} a second"


@contextmanager
def _running(
    n_readings: int, columns: Sequence[str], output: Path | None, as_json: bool
) -> Iterator[_Run]:
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # read_image has its own limit
    with (
        writing_rows(output, columns, as_json) as write,
        _progress(n_readings, prints_results=not output) as show_progress,
        ExitStack() as open_video,
        _in_background() as later,
        ExitStack() as readers,
    ):
        yield (run := _Run(write, show_progress, later, _Drawer(open_video), readers))
    failures = f"; {counted(len(run.failed), 'file')} could not be read" if run.failed else ""
    tell(f"Scanned {run.throughput()}{failures}.")
    if run.failed:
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

    def add(self, path: Path, is_video: bool, frame: Frame, result: Result) -> None:
        # A video's white level is fixed. Estimating one for each frame would make fades flicker.
        is_deep = is_video and frame.pixels.dtype == np.uint16
        shown = (frame.pixels >> 8).astype(np.uint8) if is_deep else frame.pixels
        pixels = draw_outlines(shown, result.outlines, result.hidden)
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
