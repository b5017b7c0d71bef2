"""The options of a detector's scan, which `detect` and `evaluate` share."""

import math
import re
from typing import Annotated, Any

from typer import Option

MinSize = Annotated[
    str | None, Option(metavar="SIZE", help="The smallest object: a width, or WIDTHxHEIGHT.")
]
MaxSize = Annotated[str | None, Option(metavar="SIZE", help="The largest object.")]
Threshold = Annotated[
    float | None, Option(metavar="SCORE", help="The least score; by default, the detector's own.")
]
ScaleFactor = Annotated[
    float | None, Option(metavar="RATIO", help="From one size to the next; by default, 1.1.")
]
Angles = Annotated[
    str | None, Option(metavar="DEGREES", help="Tilts to try, counter-clockwise: -20,0,20.")
]


def detect_options(
    min_size: str | None,
    max_size: str | None,
    threshold: float | None,
    scale_factor: float | None,
    angles: str | None,
) -> dict[str, Any]:
    """The arguments of `detect` that the user set."""
    given = {
        "min_size": size_of(min_size, "--min-size"),
        "max_size": size_of(max_size, "--max-size"),
        "threshold": threshold,
        "scale_factor": scale_factor,
        "angles": None if angles is None else numbers(angles, float, "--angles", "-20,0,20"),
    }
    return {name: value for name, value in given.items() if value is not None}


def numbers(text: str, kind: type, flag: str, example: str) -> list[Any]:
    try:
        values = [kind(part) for part in text.split(",")]
        if all(map(math.isfinite, values)):
            return values
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{flag} takes numbers such as {example}, not {text!r}.")


def size_of(text: str | None, flag: str) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d*)(?: *[xX,] *([1-9]\d*))?", text.strip())):
        raise ValueError(f"{flag} takes pixels such as 48 or 100x40, not {text!r}.")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])
