"""Scoring a detector or a classifier of images, for `evaluate` and `report`."""

import sys
from pathlib import Path
from typing import Any

from ..._text import Report
from ..options import PageFile, check_output
from ..terminal import tell
from .options import errors_in_flags


def on_class_folders(
    classifier: Any, data: Path, page: PageFile | None, split: str | None, positive: str | None
) -> Report:
    from ..._data.images.class_folders import labelled_images
    from ..._report.classification import ScoredExamples

    with errors_in_flags():
        paths, labels = labelled_images(data, None, split, ["test", "val"], classifier.classes_)
    if page:
        page.check(*paths)
    scored = ScoredExamples.of(classifier, paths, labels, verbose=sys.stderr.isatty())
    report = scored.scores(positive)
    if page:
        from ..._page.classifier import classifier_page

        classifier_page(classifier, scored, report, page.title).save(page.path)
    return report


def on_boxes(
    detector: Any,
    data: Path,
    page: PageFile | None,
    curve: Path | None,
    settings: dict[str, Any],
    **choice: Any,
) -> Report:
    """One scan serves the scores, the curve and the page."""
    from ..._estimator import model_of
    from ..._io.annotations import read_annotations
    from ..._models.detector import DetectorModel
    from ..._report.detection import USUAL_FALSE_COUNTS, check_false_counts, detector_scores
    from ..._report.scored_images import ScoredImages

    model_of(detector, DetectorModel).least_score(settings.get("threshold"), "--threshold ")
    check_false_counts(false_counts := settings.pop("false_counts", USUAL_FALSE_COUNTS))
    with errors_in_flags():
        scenes = read_annotations(data, **choice)
        paths = [scene.path for scene in scenes]
        if curve:
            check_output(curve, *paths, flag="--curve")
        if page:
            page.check(*paths)
        if not scenes.split:  # or else the images beside its own are those of the other splits
            _mention_unnamed(set(paths), data)
        settings |= {"label": choice["label"], "verbose": sys.stderr.isatty()}
        scored = ScoredImages.of(detector, scenes, **settings)
    report = detector_scores(scored, false_counts)
    if curve:
        _write_curves(curve, report["classes"])
    if page:
        from ..._page.detector import detector_page

        detector_page(detector, scored, page.title).save(page.path)
    return report


def _write_curves(path: Path, classes: list[dict[str, Any]]) -> None:
    from ..._io.csv_writer import write_rows
    from ..._io.filesystem import replacing

    has_labels = len(classes) > 1
    with replacing(path) as file:
        write_rows(file, [[*classes[0]["curve"], *["label"] * has_labels]])
        for one in classes:
            points = zip(*one["curve"].values(), strict=True)
            write_rows(file, ([*point, *[one["label"]] * has_labels] for point in points))


def _mention_unnamed(named: set[Path], data: Path) -> None:
    """Lists of boxes tend to omit images without objects, and so their false detections."""
    from ..._io.images.pictures import IMAGE_SUFFIXES

    beside = (path for folder in {path.parent for path in named} for path in folder.glob("[!.]*"))
    unnamed = {path for path in beside if path.suffix.lower() in IMAGE_SUFFIXES} - named
    if unnamed:
        tell(
            f"Left out {len(unnamed):,} image(s) that {data} does not name, such as "
            f"{min(unnamed)}; name them without boxes to count their false detections."
        )
