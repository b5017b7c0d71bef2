"""What `detect` and `track` write for each frame: rows of results, and a marked copy."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..._data.images.planes import as_bytes
from ..._io.csv_writer import write_rows
from ..._io.filesystem import replacing
from ..._io.images.pictures import IMAGE_SUFFIXES
from ..._io.images.video import VIDEO_SUFFIXES
from .hiding import hide

PLACE_COLUMNS = ("file", "frame")
_COLOURS = (
    *("#00ff50", "#ff50e0", "#ffe000", "#00d0ff", "#ff8020"),
    *("#ffffff", "#a890ff", "#ff4040", "#b0ffd0", "#d0a060"),
)
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])

RowWriter = Callable[[Path, int | None, Sequence[Sequence[Any]]], None]


class Outline(NamedTuple):
    corners: np.ndarray  # the (x, y) of a polygon's
    caption: str
    colour: int = 0  # its number


class Result(NamedTuple):
    """A frame's rows, and what to draw on it and to hide in it."""

    rows: Sequence[Sequence[Any]]
    outlines: Sequence[Outline] = ()
    hidden: Sequence[np.ndarray] = ()


def check_suffix(output: Path, as_json: bool) -> None:
    suffix = output.suffix.lower()
    if suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        raise ValueError(f"-o takes the table of results; for a picture, use --draw {output}.")
    others = (".csv",) if as_json else (".json", ".jsonl")
    if suffix in (*others, ".parquet", ".gz", ".xlsx", ".tsv"):
        raise ValueError(f"End {output} in .csv, or in .jsonl with --json.")


@contextmanager
def writing_rows(output: Path | None, columns: Sequence[str], as_json: bool) -> Iterator[RowWriter]:
    """Gives a function of a file, a frame's number, and that frame's rows."""
    header = (*PLACE_COLUMNS, *columns)

    def write(path: Path, frame_number: int | None, rows: Sequence[Sequence[Any]]) -> None:
        rows = [(os.fsencode(path).decode(errors="replace"), frame_number, *row) for row in rows]
        if not as_json:
            return write_rows(file, rows)
        lines = (json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
        file.write("".join(lines).encode())
        file.flush()

    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        if not as_json:
            write_rows(file, [header])
        yield write


def box_corners(box: Sequence[float], angle: float) -> np.ndarray:
    """Of a box that is turned about its centre, counter-clockwise on the screen."""
    start, span = np.array(box[:2]), np.array(box[2:]) - 1  # between the centres of edge pixels
    cosine, sine = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return start + span / 2 + (_CORNERS * span) @ [[cosine, -sine], [sine, cosine]]


def draw_outlines(
    pixels: np.ndarray, outlines: Sequence[Outline], hidden: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """The picture as 8-bit RGB, with the first outline on top."""
    image = Image.fromarray(as_bytes(pixels[..., :3] if pixels.ndim == 3 else pixels))
    image = image if image.mode == "RGB" else image.convert("RGB")
    for region in hidden:
        hide(image, region)
    thickness = max(2, round(max(image.size) / 600))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(6 * thickness)
    for corners, caption, number in reversed(outlines):
        colour = _COLOURS[number % len(_COLOURS)]
        points = [(round(x), round(y)) for x, y in corners.tolist()]
        pen.line(points + points[:2], colour, thickness, joint="curve")
        x, y = min(points, key=lambda point: point[::-1])
        x = min(x, image.width - round(pen.textlength(caption, font)) - 1)
        place = (max(x, 0), max(y - thickness, 7 * thickness))
        pen.text(place, caption, colour, font, "ld", stroke_width=1, stroke_fill="black")
    return np.asarray(image)
