"""The `fernwood evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from .._text import Report
from .images import options as image_options
from .options import AsJson, check_output, load_estimator, parse_numbers
from .tables import options as table_options
from .terminal import show, tell


def evaluate(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A saved model, or faces for the bundled detector.")
    ],
    data: Annotated[
        Path,
        Argument(metavar="DATA", help="A table; boxes; class folders; a pixel forest's images."),
    ],
    labels: Annotated[
        Path | None, Argument(metavar="[LABELS]", help="For a pixel forest: a file or a folder.")
    ] = None,
    target: table_options.KnownTarget = None,
    positive: table_options.Positive = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Score the bounds for this share of the targets, such as 0.9."
        ),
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
    page: Annotated[
        Path | None,
        Option("--report", metavar="FILE", help="Write HTML on a detector or image classifier."),
    ] = None,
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
    outputs = {name: path for name, path in (("curve", curve), ("report", page)) if path}
    _check_outputs(outputs, model, data)
    of_tables: dict[str, Any] = {"target": target, "positive": positive, "interval": interval}
    of_tables |= read_options._asdict()
    of_boxes = {"images": images, "label": label, "split": split, **outputs, **settings}
    estimator = load_estimator(model, "table", "detector", "segmenter", "image classifier")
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
    elif kind == "image classifier":
        _refuse(
            f"{model} is a classifier of images",
            of_tables | of_boxes | dict.fromkeys(["split", "report"]),
        )
        report = _on_class_folders(estimator, data, split, outputs)
    elif kind == "detector":
        _refuse(f"{model} is a detector", of_tables)
        image_options.check_threshold(estimator, scan_options.threshold)
        report = _on_boxes(
            estimator, data, outputs, settings, images=images, label=label, split=split
        )
    else:
        from .tables.columns import read_labelled, tell_if_seen

        threshold = of_boxes.pop("threshold", None)
        _refuse(f"{model} is not a detector", of_boxes)
        if interval is not None and not 0 <= interval <= 1:
            raise ValueError(f"--interval takes a share such as 0.9, not {interval:g}.")
        X, y = read_labelled(data, read_options, model_of(estimator, TableModel), target)
        report = fw.evaluate(
            estimator, X, y, threshold=threshold, positive=positive, interval=interval
        )
        tell_if_seen(model_of(estimator, TableModel), X, data)
    show(report, as_json)


def _refuse(cause: str, others: dict[str, Any]) -> None:
    flags = [f"--{name.replace('_', '-')}" for name, value in others.items() if value is not None]
    if flags:
        raise ValueError(f"{cause}; leave out {' and '.join(flags)}.")


def _check_outputs(outputs: dict[str, Path], *inputs: Path) -> None:
    for name, path in outputs.items():
        check_output(path, *inputs, flag=f"--{name}")
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise ValueError("--curve and --report name the same file; change one.")


def _on_class_folders(
    classifier: Any, data: Path, split: str | None, outputs: dict[str, Path]
) -> Report:
    from .._data.images.class_folders import labelled_images
    from .._report.classification import ScoredExamples

    with image_options.errors_in_flags():
        paths, labels = labelled_images(data, None, split, ["test", "val"])
    if page := outputs.get("report"):
        from .._page.classifier import classifier_page
        from .tables.report import check_page

        check_page(page, *paths, flag="--report")
    scored = ScoredExamples.of(classifier, paths, labels, verbose=sys.stderr.isatty())
    report = scored.scores()
    if page:
        classifier_page(classifier, scored, report, None).save(page)
    return report


def _on_boxes(
    detector: Any, data: Path, outputs: dict[str, Path], settings: dict[str, Any], **choice: Any
) -> Report:
    """One scan serves the scores, the curve and the page."""
    from .._io.annotations import read_annotations
    from .._report.detection import USUAL_FALSE_COUNTS, check_false_counts, detector_scores
    from .._report.scored_images import ScoredImages

    check_false_counts(false_counts := settings.pop("false_counts", USUAL_FALSE_COUNTS))
    if "report" in outputs:
        from .._page.detector import detector_page
        from .tables.report import check_page

        check_page(outputs["report"], flag="--report")
    with image_options.errors_in_flags():
        scenes = read_annotations(data, **choice)
        _check_outputs(outputs, *(scene.path for scene in scenes))
        if not scenes.split:  # or else the images beside its own are those of the other splits
            _mention_unnamed({scene.path for scene in scenes}, data)
        settings |= {"label": choice["label"], "verbose": sys.stderr.isatty()}
        scored = ScoredImages.of(detector, scenes, **settings)
    report = detector_scores(scored, false_counts)
    if "curve" in outputs:
        _write_curves(outputs["curve"], report["classes"])
    if "report" in outputs:
        detector_page(detector, scored, None).save(outputs["report"])
    return report


def _write_curves(path: Path, classes: list[dict[str, Any]]) -> None:
    from .._io.csv_writer import write_rows
    from .._io.filesystem import replacing

    has_labels = len(classes) > 1
    with replacing(path) as file:
        write_rows(file, [[*classes[0]["curve"], *["label"] * has_labels]])
        for one in classes:
            points = zip(*one["curve"].values(), strict=True)
            write_rows(file, ([*point, *[one["label"]] * has_labels] for point in points))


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
