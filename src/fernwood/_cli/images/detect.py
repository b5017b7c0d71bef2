"""The `fernwood detect` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fernwood as fw

from ..options import OutputFile, check_output, load_estimator
from . import options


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
    track: Annotated[
        bool, Option("--track", help="Give each object an id that it keeps from frame to frame.")
    ] = False,
    blur: Annotated[bool, Option("--blur", help="With --draw: hide the objects.")] = False,
    counts: Annotated[
        bool,
        Option("--counts", help="Write a row of counts for each image, frame or tracked clip."),
    ] = False,
    output: OutputFile = None,
    as_json: options.AsJsonLines = False,
    scan_options: options.ScanOptions = options.USUAL_SCAN,
) -> None:
    """Find objects in images and videos, and write a row for each."""
    from ..._estimator import model_of
    from ..._models.detector import DetectorModel
    from .detections import Presenter
    from .frames import process_clips, process_frames
    from .outputs import check_suffix
    from .sources import find_sources

    if blur and draw is None:
        raise ValueError("--blur needs a place for the blurred copy; add --draw OUT.")
    settings = scan_options.parsed()
    sources = find_sources(inputs, draw, model, output)
    if output:
        check_output(output, model, *(source.path for source in sources))
        check_suffix(output, as_json)
    detector = load_estimator(model, "detector") if model else fw.face_detector()
    given = settings.pop("threshold", None)
    threshold = model_of(detector, DetectorModel).least_score(given, "--threshold ")
    presenter = Presenter(detector.classes_.tolist(), threshold, track, blur, counts)

    def scan(pixels: Any) -> Any:
        return detector.detect(pixels, threshold=presenter.least_score, **settings)

    table = presenter.columns, output, as_json
    # Blurring a video always follows its objects, or they would show whenever they are missed.
    if track or (blur and any(source.is_video for source in sources)):
        process_clips(sources, scan, presenter.review, *table)
    else:
        process_frames(sources, lambda pixels: presenter.of_frame(scan(pixels)), *table)
