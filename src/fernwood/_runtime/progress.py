"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(description: str, total: int, verbose: int) -> Iterator[Callable[[], None]]:
    """Gives a function that counts one step, from any thread. Silent unless `verbose`."""
    if not verbose:
        yield lambda: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn(description),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as display:
        task = display.add_task(description, total=total)
        yield lambda: display.advance(task)
