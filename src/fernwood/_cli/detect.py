import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import fernwood as fw

from . import options, scanning

_COLUMNS = ("file", "frame", "x", "y", "width", "height", "score", "angle")


def detect(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Images, folders or videos.")],
    model: Annotated[
        Path, Option("--model", metavar="MODEL", help="A detector, or an OpenCV cascade.")
    ],
    draw: Annotated[
        Path | None, Option(metavar="OUT", help="An image, video or folder to draw the boxes in.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines, not CSV.")] = False,
    min_size: scanning.MinSize = None,
    max_size: scanning.MaxSize = None,
    threshold: scanning.Threshold = None,
    scale_factor: scanning.ScaleFactor = None,
    angles: scanning.Angles = None,
) -> None:
    """Find objects in images and videos, and write a row for each."""
    from .._io.atomic import replacing
    from .._io.csv_writer import write_rows
    from .drawing import Outline, box_corners
    from .frames import process_frames
    from .sources import find_sources

    settings = scanning.detect_options(min_size, max_size, threshold, scale_factor, angles)
    sources = find_sources(inputs, draw, model, output)
    if output:
        options.check_output(output, model, *(source.path for source in sources))
        _check_suffix(output, as_json)
    detector = fw.load(model)
    if not hasattr(detector, "detect"):
        raise ValueError(f"{model} is a model for tables, not a detector; use fernwood predict.")

    def scan(source: Any, frame: Any) -> list[Outline]:
        try:
            found = detector.detect(frame.pixels, **settings)
        except ValueError as error:
            raise ValueError(f"{source.path}: {error}") from None
        name = os.fsencode(source.path).decode(errors="replace")
        columns = (found.boxes.tolist(), found.scores.tolist(), found.angles.tolist())
        hits = list(zip(*columns, strict=True))
        rows = [(name, frame.number, *box, score, angle) for box, score, angle in hits]
        (_write_json_lines if as_json else write_rows)(file, rows)
        return [(box_corners(box, angle), f"{score:.3g}") for box, score, angle in hits]

    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        if not as_json:
            write_rows(file, [_COLUMNS])
        n_failed = process_frames(sources, scan, prints_results=not output)
    if n_failed:
        raise Exit(1)


def _check_suffix(output: Path, as_json: bool) -> None:
    from .._io.images import IMAGE_SUFFIXES
    from .._io.video import VIDEO_SUFFIXES

    suffix = output.suffix.lower()
    if suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        raise ValueError(f"-o takes the table of boxes; for a picture, use --draw {output}.")
    others = (".csv",) if as_json else (".json", ".jsonl")
    if suffix in (*others, ".parquet", ".gz", ".xlsx", ".tsv"):
        raise ValueError(f"End {output} in .csv, or in .jsonl with --json.")


def _write_json_lines(file: Any, rows: Any) -> None:
    lines = (json.dumps(dict(zip(_COLUMNS, row, strict=True))) + "\n" for row in rows)
    file.write("".join(lines).encode())
    file.flush()
