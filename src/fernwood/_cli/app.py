"""The `fernwood` command: its subcommands, and how errors and warnings are shown."""

import atexit
import functools
import gc
import inspect
import io
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, cast

import typer
from typer.core import TyperCommand

from .._io.extras import MissingExtraError
from .compile import compile
from .convert import convert
from .demo import demo
from .describe import describe
from .evaluate import evaluate
from .export import export
from .images.classify import classify
from .images.detect import detect
from .images.segment import segment
from .images.track import track
from .images.train_classifier import train_classifier
from .images.train_detector import train_detector
from .images.train_segmenter import train_segmenter
from .opencv import createsamples, traincascade
from .opencv import flags as opencv_flags
from .report import report
from .tables.calibrate import calibrate
from .tables.compare import compare
from .tables.explain import explain
from .tables.predict import predict
from .tables.train import train
from .terminal import tell


class _Command(TyperCommand):
    """Refuses two values for an option that takes one, where Typer would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter[Any](given).items():
            if count > 1 and not (option.multiple or option.is_flag):
                raise ValueError(f"{option.opts[0]} takes one value, but is given {count} times.")
        return super().parse_args(ctx, args)


def _with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a flat signature, so spell out each parameter that is a NamedTuple of options."""
    flat, groups = [], {}
    for name, one in inspect.signature(command).parameters.items():
        if hasattr(one.annotation, "_fields"):
            groups[name] = one.annotation
            options = one.annotation.__annotations__.items()
            flat += [one.replace(name=key, annotation=kind, default=None) for key, kind in options]
        else:
            flat.append(one)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*map(values.pop, group._fields))
        command(**values)

    cast(Any, run).__signature__ = inspect.Signature(flat)
    return run


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_ON_IMAGES = (train_classifier, classify, train_detector, detect, train_segmenter, segment, track)
_ON_TABLES = (
    train,
    evaluate,
    report,
    predict,
    explain,
    describe,
    compare,
    export,
    convert,
    calibrate,
)
for command in (*_ON_TABLES, *_ON_IMAGES, compile, demo):
    # Without `short_help`, the list of commands cuts the description short.
    app.command(cls=_Command, short_help=command.__doc__)(_with_option_groups(command))
for tool, flags in (
    (createsamples.createsamples, createsamples.FLAGS),
    (traincascade.traincascade, traincascade.FLAGS),
):
    app.command(
        short_help=tool.__doc__,
        context_settings=opencv_flags.PASS_THROUGH,
        epilog=opencv_flags.listed(flags),
    )(tool)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(version("fernwood"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Trees, forests, boosting, ferns and object detectors that train fast on a CPU."""


def main() -> None:
    """Run a command. A user's mistake gets one sentence, and no traceback."""
    # Searching for garbage among all that is imported, and again at exit, takes a fifth of a run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            app(prog_name="fernwood")
    except (ValueError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        _fail("There is not enough memory; use less data, or --set a smaller model.")


def _fail(message: str) -> None:
    tell(f"Error: {message}")
    sys.exit(1)
