"""The `fernwood evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from .images import options as image_options
from .options import AsJson, PageFile, check_output, load_estimator, parse_numbers, refuse_flags
from .tables import options as table_options
from .terminal import show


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
    page_path: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Write the page of fernwood report.")
    ] = None,
    scan_options: image_options.ScanOptions = image_options.USUAL_SCAN,
    as_json: AsJson = False,
) -> None:
    """Score a model on a table with known targets, on known boxes, or on labelled images."""
    from .._estimator import model_of
    from .._models.base import TableModel
    from .images.evaluation import on_boxes, on_class_folders

    settings = scan_options.parsed()
    if min_overlap is not None:
        settings["min_overlap"] = min_overlap
    if false_counts is not None:
        settings["false_counts"] = parse_numbers(false_counts, int, "--false-counts", "10,50")
    page = PageFile(page_path, "--report", f"{model.name} on {data.name}") if page_path else None
    if page:
        page.check(model, data)
    if curve:
        check_output(curve, model, data, flag="--curve")
        if page and page.path.resolve() == curve.resolve():
            raise ValueError("--curve and --report name the same file; change one.")
    of_tables: dict[str, Any] = {"target": target, "positive": positive, "interval": interval}
    of_tables |= read_options._asdict()
    of_boxes = {"images": images, "label": label, "split": split, "curve": curve, **settings}
    estimator = load_estimator(model, "table", "detector", "segmenter", "image classifier")
    kind = model_of(estimator).kind
    if labels and kind != "segmenter":
        raise ValueError(f"{model} is not a pixel forest; leave out {labels}.")
    if instances and kind != "segmenter":
        raise ValueError(f"{model} is not a pixel forest; leave out --instances.")
    if kind == "segmenter":
        refuse_flags(f"{model} is a pixel forest", of_tables | of_boxes | {"report": page})
        if labels is None and not data.is_dir():
            raise ValueError(f"{model} is a pixel forest; give the images and then their labels.")
        given: Any = {"instances": True} if instances else {}
        report = fw.evaluate(estimator, data, labels or data, verbose=sys.stderr.isatty(), **given)
    elif kind == "image classifier":
        others = of_tables | of_boxes | {"split": None, "positive": None}
        refuse_flags(f"{model} is a classifier of images", others)
        report = on_class_folders(estimator, data, page, split, positive)
    elif kind == "detector":
        refuse_flags(f"{model} is a detector", of_tables)
        report = on_boxes(
            estimator, data, page, curve, settings, images=images, label=label, split=split
        )
    else:
        from .tables.columns import read_labelled, tell_if_seen

        threshold = of_boxes.pop("threshold", None)
        refuse_flags(f"{model} is not a detector", of_boxes)
        if interval is not None and not 0 <= interval <= 1:
            raise ValueError(f"--interval takes a share such as 0.9, not {interval:g}.")
        X, y = read_labelled(data, read_options, model_of(estimator, TableModel), target)
        report = fw.evaluate(
            estimator, X, y, threshold=threshold, positive=positive, interval=interval
        )
        tell_if_seen(model_of(estimator, TableModel), X, data)
        if page:
            fw.report(
                estimator, test=(X, y), title=page.title, threshold=threshold, positive=positive
            ).save(page.path)
    show(report, as_json)
