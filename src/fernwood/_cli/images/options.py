"""The arguments and options that the commands on images share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from ..options import parse_numbers

_FLAGS = {"label": "--label", "split": "--split", "image_folder": "--images"}

ImagesOrVideos = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Images, folders or videos.")
]
AsJsonLines = Annotated[bool, Option("--json", help="Write JSON Lines, not CSV.")]

# Of annotations.
BoxesImages = Annotated[
    Path | None, Option(metavar="FOLDER", help="Where the boxes' images are, if not found.")
]
BoxesLabel = Annotated[
    list[str] | None, Option(metavar="CLASS", help="A class to find; by default all. Repeatable.")
]
TrainingSplit = Annotated[
    str | None,
    Option(metavar="NAME", help="train, val, test or all; by default train, with val held out."),
]
TestSplit = Annotated[
    str | None,
    Option(metavar="NAME", help="train, val, test or all; by default test, or else val."),
]


class ScanOptions(NamedTuple):
    """How a detector searches an image."""

    min_size: Annotated[
        str | None, Option(metavar="SIZE", help="The smallest object: a width, or WIDTHxHEIGHT.")
    ] = None
    max_size: Annotated[str | None, Option(metavar="SIZE", help="The largest object.")] = None
    threshold: Annotated[
        float | None,
        Option(metavar="SCORE", help="The least score; by default, the model's own."),
    ] = None
    scale_factor: Annotated[
        float | None,
        Option(metavar="RATIO", help="Between sizes; by default 1.2, or 1.1 with no second stage."),
    ] = None
    angles: Annotated[
        str | None, Option(metavar="DEGREES", help="Tilts to try, counter-clockwise: -20,0,20.")
    ] = None

    def parsed(self) -> dict[str, Any]:
        """The arguments of `detect` that the user set."""
        given = self._asdict()
        given["min_size"] = parse_size(self.min_size, "--min-size")
        given["max_size"] = parse_size(self.max_size, "--max-size")
        if self.angles is not None:
            given["angles"] = parse_numbers(self.angles, float, "--angles", "-20,0,20")
        return {name: value for name, value in given.items() if value is not None}


USUAL_SCAN = ScanOptions()


def parse_size(text: str | None, flag: str) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d*)(?: *[xX,] *([1-9]\d*))?", text.strip())):
        raise ValueError(f"{flag} takes pixels such as 48 or 100x40, not {text!r}.")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


@contextmanager
def errors_in_flags() -> Iterator[None]:
    """The library's errors name its arguments, as in `label=`; here they are flags."""
    try:
        yield
    except ValueError as error:
        arguments = rf"(?<= )({'|'.join(_FLAGS)})=(?= |\.$)"
        raise ValueError(re.sub(arguments, lambda found: _FLAGS[found[1]], str(error))) from None
