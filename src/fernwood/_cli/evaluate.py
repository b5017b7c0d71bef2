"""The `fernwood evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from .._text import Report
from .images import options as image_options
from .options import AsJson, ModelFile, check_output, load_estimator, parse_numbers
from .tables import options as table_options
from .terminal import show, tell


def evaluate(
    model: ModelFile,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A table; a detector's boxes; a pixel forest's images.")
    ],
    labels: Annotated[
        Path | None, Argument(metavar="[LABELS]", help="For a pixel forest: a file or a folder.")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The true values, if not under the name seen in training."),
    ] = None,
    read_options: table_options.ReadOptions = table_options.ALL_DETECTED,
    images: image_options.BoxesImages = None,
    label: image_options.BoxesLabel = None,
    split: image_options.TestSplit = None,
    min_overlap: Annotated[
        float | None,
        Option(metavar="SHARE", help="Intersection over union for a match; by default, 0.5."),
    ] = None,
    false_counts: Annotated[
        str | None,
        Option(metavar="COUNTS", help="Give recall at so many false detections; by default 10,50."),
    ] = None,
    curve: Annotated[
        Path | None, Option(metavar="FILE", help="Write a detector's results by threshold, as CSV.")
    ] = None,
    instances: Annotated[
        bool, Option("--instances", help="A pixel forest's labels number the objects.")
    ] = False,
    scan_options: image_options.ScanOptions = image_options.USUAL_SCAN,
    as_json: AsJson = False,
) -> None:
    """Score a model on a table with known targets, on known boxes, or on labelled images."""
    from .._estimator import model_of
    from .._models.base import TableModel

    settings = scan_options.parsed()
    if min_overlap is not None:
        settings["min_overlap"] = min_overlap
    if false_counts is not None:
        settings["false_counts"] = parse_numbers(false_counts, int, "--false-counts", "10,50")
    if curve:
        check_output(curve, model, data, flag="--curve")
    of_tables = {"target": target, **read_options._asdict()}
    of_boxes = {"images": images, "label": label, "split": split, "curve": curve, **settings}
    estimator = load_estimator(model, "table", "detector", "segmenter")
    kind = model_of(estimator).kind
    if labels and kind != "segmenter":
        raise ValueError(f"{model} is not a pixel forest; leave out {labels}.")
    if instances and kind != "segmenter":
        raise ValueError(f"{model} is not a pixel forest; leave out --instances.")
    if kind == "segmenter":
        _refuse(f"{model} is a pixel forest", of_tables | of_boxes)
        if labels is None and not data.is_dir():
            raise ValueError(f"{model} is a pixel forest; give the images and then their labels.")
        given: Any = {"instances": True} if instances else {}
        report = fw.evaluate(estimator, data, labels or data, verbose=sys.stderr.isatty(), **given)
    elif kind == "detector":
        _refuse(f"{model} is a detector", of_tables)
        report = _on_boxes(
            estimator, data, curve, settings, images=images, label=label, split=split
        )
    else:
        from .tables.columns import read_labelled

        _refuse(f"{model} is not a detector", of_boxes)
        X, y = read_labelled(data, read_options, model_of(estimator, TableModel), target)
        report = fw.evaluate(estimator, X, y)
    show(report, as_json)


def _refuse(cause: str, others: dict[str, Any]) -> None:
    flags = [f"--{name.replace('_', '-')}" for name, value in others.items() if value is not None]
    if flags:
        raise ValueError(f"{cause}; leave out {' and '.join(flags)}.")


def _on_boxes(
    detector: Any, data: Path, curve: Path | None, settings: dict[str, Any], **choice: Any
) -> Report:
    from .._io.annotations import read_annotations
    from .._io.csv_writer import write_rows
    from .._io.filesystem import replacing
    from .._report.detection import evaluate_detector

    with image_options.errors_in_flags():
        scenes = read_annotations(data, **choice)
    if curve:
        check_output(curve, *(scene.path for scene in scenes), flag="--curve")
    if not scenes.split:  # or else the images beside its own are those of the other splits
        _mention_unnamed({scene.path for scene in scenes}, data)
    report = evaluate_detector(detector, scenes, verbose=sys.stderr.isatty(), **settings)
    if curve:
        points = report["curve"]
        with replacing(curve) as file:
            write_rows(file, [list(points), *zip(*points.values(), strict=True)])
    return report


def _mention_unnamed(named: set[Path], data: Path) -> None:
    """Lists of boxes tend to omit images without objects, and so their false detections."""
    from .._io.images.pictures import IMAGE_SUFFIXES

    beside = (path for folder in {path.parent for path in named} for path in folder.glob("[!.]*"))
    unnamed = {path for path in beside if path.suffix.lower() in IMAGE_SUFFIXES} - named
    if unnamed:
        tell(
            f"Left out {len(unnamed):,} image(s) that {data} does not name, such as "
            f"{min(unnamed)}; name them without boxes to count their false detections."
        )
