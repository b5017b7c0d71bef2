"""The `fernwood train-detector` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from ..options import AsJson, Settings, check_output, parse_settings, set_parameters
from ..terminal import show, tell
from . import options


class DetectorName(StrEnum):
    CASCADE = "cascade"
    HOUGH = "hough"


def train_detector(
    positives: Annotated[
        Path,
        Argument(
            metavar="POSITIVES",
            help="A folder, list or .vec file of crops; or a file or folder of boxes.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Where to save it; .xml for OpenCV.")
    ],
    backgrounds: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="A folder or list of images without the object. Repeatable."),
    ] = None,
    model: Annotated[
        DetectorName, Option(case_sensitive=False, help="The kind of detector.")
    ] = DetectorName.CASCADE,
    features: Annotated[str, Option(metavar="KIND", help="auto, channels, haar or lbp.")] = "auto",
    window: Annotated[
        str | None, Option(metavar="SIZE", help="Such as 24x24; by default, from the examples.")
    ] = None,
    images: options.BoxesImages = None,
    label: options.BoxesLabel = None,
    split: options.TrainingSplit = None,
    mirror: Annotated[bool, Option(help="Learn the objects' mirror images too.")] = True,
    time_budget: Annotated[
        float | None, Option(metavar="SECONDS", help="End with the stages done by then.")
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector of all the classes. Run it again to go on after an interruption."""
    from ..._io.annotations import read_image_list, read_objects
    from ..._parameters import check_parameters

    check_output(output, positives, *backgrounds or ())
    size = options.parse_size(window, "--window")
    is_hough, features = model == DetectorName.HOUGH, features.lower()
    if is_hough and features != "auto":
        raise ValueError("--features is for cascades; leave it out with --model hough.")
    detector = fw.HoughForestDetector() if is_hough else fw.CascadeDetector(features)
    detector.set_params(
        window=(size, size) if isinstance(size, int) else size,
        mirror=mirror,
        time_budget=time_budget,
        random_state=0,
        verbose=1,
    )
    set_parameters(detector, parse_settings(settings))
    check_parameters(detector)
    is_xml = output.name.lower().endswith((".xml", ".xml.gz"))
    if is_xml and getattr(detector, "features", None) not in ("haar", "lbp"):
        raise ValueError(
            f"{output} is for OpenCV, which needs a cascade with --features haar or lbp."
        )
    with options.errors_in_flags():
        examples = read_objects(
            positives, images=images, label=label, split=split, window=detector.window
        )
    if is_xml and len(getattr(examples, "classes", ())) > 1:
        raise ValueError(
            f"{output} is for OpenCV, whose files hold one class; choose it with --label."
        )
    background_paths = [path for one in backgrounds or () for path in read_image_list(one)]
    checkpoint = output.with_name(output.name + ".checkpoint")
    fit_and_save(detector, examples, background_paths, checkpoint, output, is_xml)
    checkpoint.unlink(missing_ok=True)
    show(fw.describe(detector), as_json)


def fit_and_save(
    detector: Any, examples: Any, backgrounds: Any, checkpoint: Path, output: Path, is_xml: bool
) -> None:
    from ..._runtime.waiting import working_time

    start = working_time()
    try:
        detector.fit(examples, backgrounds=backgrounds, checkpoint=checkpoint)
    except KeyboardInterrupt:
        if checkpoint.exists():
            tell(f"\nThe finished stages are in {checkpoint}; the same command goes on from there.")
        raise
    (fw.export.to_opencv if is_xml else fw.save)(detector.set_params(verbose=0), output)
    tell(f"Trained a detector in {working_time() - start:.0f} s, and saved it to {output}.")
