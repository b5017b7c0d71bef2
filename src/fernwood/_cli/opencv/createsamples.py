"""The `fernwood createsamples` command."""

from pathlib import Path
from typing import Any

from typer import Context

from ..terminal import tell
from .flags import parse

FLAGS: dict[str, Any] = {
    "info": Path,
    "img": Path,
    "vec": Path,
    "bg": Path,
    "num": 1000,
    "bgcolor": 0,
    "bgthresh": 80,
    "inv": False,
    "randinv": False,
    "maxidev": 40,
    "maxxangle": 1.1,
    "maxyangle": 1.1,
    "maxzangle": 0.5,
    "show": False,
    "w": 24,
    "h": 24,
    "maxscale": -1.0,
    "rngseed": 12345,
    "images": Path,  # these three are not OpenCV's: other formats of -info need them
    "label": "",
    "split": "",
}
_RANGES = {
    "num": (1, 1_000_000),
    "bgcolor": (0, 255),
    "maxidev": (0, 255),
    "w": (1, 1024),
    "h": (1, 1024),
    "rngseed": (0, 2**32),
}


def createsamples(context: Context) -> None:
    """Make a .vec file or test scenes, with the flags of opencv_createsamples."""
    from . import samples

    flags = parse(context.args, FLAGS)
    for name, (least, most) in _RANGES.items():
        if not least <= getattr(flags, name) <= most:
            raise ValueError(f"-{name} must be from {least} to {most:,}.")
    if flags.img and flags.vec:
        samples.write_distorted(flags)
    elif flags.img and flags.bg and flags.info:
        samples.write_scenes(flags)
    elif flags.info and flags.vec:
        samples.write_crops(flags)
    elif not flags.vec:
        raise ValueError("Give -img and -vec; -img, -bg and -info; -info and -vec; or only -vec.")
    if flags.vec and (flags.show or not (flags.img or flags.info)):
        tell(f"The samples are shown in {samples.write_overview(flags)}.")
