"""The `fernwood detect` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fernwood as fw

from ..options import OutputFile, check_output, load_estimator
from . import options

_COLUMNS = ("x", "y", "width", "height", "score", "angle")


def detect(
    inputs: options.ImagesOrVideos,
    model: Annotated[
        Path | None,
        Option(
            "--model", metavar="MODEL", help="A detector or an OpenCV cascade; by default, faces."
        ),
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="OUT", help="An image, video or folder to draw the boxes in.")
    ] = None,
    output: OutputFile = None,
    as_json: options.AsJsonLines = False,
    scan_options: options.ScanOptions = options.USUAL_SCAN,
) -> None:
    """Find objects in images and videos, and write a row for each."""
    from .frames import process_frames
    from .outputs import Outline, box_corners, check_suffix
    from .sources import find_sources

    settings = scan_options.parsed()
    sources = find_sources(inputs, draw, model, output)
    if output:
        check_output(output, model, *(source.path for source in sources))
        check_suffix(output, as_json)
    detector = load_estimator(model, "detector") if model else fw.face_detector()

    def scan(pixels: Any) -> tuple[list[Any], list[Outline]]:
        found = detector.detect(pixels, **settings)
        columns = (found.boxes.tolist(), found.scores.tolist(), found.angles.tolist())
        hits = list(zip(*columns, strict=True))
        rows = [(*box, float(f"{score:.6g}"), angle) for box, score, angle in hits]
        return rows, [(box_corners(box, angle), f"{score:.3g}") for box, score, angle in hits]

    process_frames(sources, scan, _COLUMNS, output, as_json)
