"""What `detect` and `track` write for each frame: rows of results, and outlines on a copy."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..._data.images.planes import as_bytes
from ..._io.csv_writer import write_rows
from ..._io.filesystem import replacing
from ..._io.images.pictures import IMAGE_SUFFIXES
from ..._io.images.video import VIDEO_SUFFIXES

_GREEN, _BLACK = (0, 255, 80), (0, 0, 0)
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])

Outline = tuple[np.ndarray, str]  # the (x, y) of a polygon's corners, and a caption
RowWriter = Callable[[Path, int, Sequence[Sequence[Any]]], None]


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
    header = ("file", "frame", *columns)

    def write(path: Path, frame_number: int, rows: Sequence[Sequence[Any]]) -> None:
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


def draw_outlines(pixels: np.ndarray, outlines: Sequence[Outline]) -> np.ndarray:
    """The picture as 8-bit RGB, with the first outline on top."""
    image = Image.fromarray(as_bytes(pixels[..., :3] if pixels.ndim == 3 else pixels))
    image = image if image.mode == "RGB" else image.convert("RGB")
    thickness = max(2, round(max(image.size) / 600))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(6 * thickness)
    for corners, caption in reversed(outlines):
        points = [(round(x), round(y)) for x, y in corners.tolist()]
        pen.line(points + points[:2], _GREEN, thickness, joint="curve")
        x, y = min(points, key=lambda point: point[::-1])
        place = (max(x, 0), max(y - thickness, 7 * thickness))
        pen.text(place, caption, _GREEN, font, "ld", stroke_width=1, stroke_fill=_BLACK)
    return np.asarray(image)
