"""What the commands that read boxes share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

_FLAGS = {"label": "--label", "split": "--split", "image_folder": "--images"}

TrainingSplit = Annotated[
    str | None,
    Option(metavar="NAME", help="train, val, test or all; by default train, with val held out."),
]
TestSplit = Annotated[
    str | None,
    Option(metavar="NAME", help="Of boxes: train, val, test or all; by default test, or else val."),
]


@contextmanager
def errors_in_flags() -> Iterator[None]:
    """The library's errors name its arguments, as in `label=`; here they are flags."""
    try:
        yield
    except ValueError as error:
        arguments = rf"(?<= )({'|'.join(_FLAGS)})=(?= |\.$)"
        raise ValueError(re.sub(arguments, lambda found: _FLAGS[found[1]], str(error))) from None
