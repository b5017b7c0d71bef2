"""The page on a detector: its scores, curves and mistakes. `detector.html` has the words."""

import base64
import io
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from .._data.images.planes import as_array, as_bytes, is_path, read_picture
from .._report import box_matching as rules
from .._report.box_matching import Matches
from .._report.description import changed_parameters
from .._report.detection import detector_scores
from .._report.scored_images import ScoredImages
from . import pictures
from .layout import Page, render, require_libraries
from .pictures import Picture

_MOST_CURVES, _MOST_MIX_UPS, _MOST_IMAGES = 10, 15, 6
_IMAGE_SIDE = 640
_COLOURS = {"correct": "#00e050", "false": "#ff3030", "missed": "#ffd400"}


def report_on_detector(
    detector: Any, X: Any, y: Any, test: Any, title: str | None, threshold: float | None
) -> Page:
    """The images to score are `test`, or else `X` and `y`."""
    if (X is None) == (test is None):
        raise TypeError(
            "A detector is scored on one set of images: give test=path of their boxes, or "
            "test=(images, boxes, labels)."
        )
    given = (X, y) if test is None else (test,) if is_path(test) else test
    if not (isinstance(given, tuple | list) and 1 <= len(given) <= 3):
        raise TypeError("test must be a path, (images, boxes) or (images, boxes, labels).")
    require_libraries()
    return detector_page(detector, ScoredImages.of(detector, *given, threshold=threshold), title)


def detector_page(detector: Any, scored: ScoredImages, title: str | None) -> Page:
    scores, name = detector_scores(scored), type(detector).__name__
    chosen = scored.chosen(scored.matches)
    present = [one for one in scores["classes"] if one["n_objects"]]
    drawn = sorted(present, key=lambda one: -one["n_objects"])[:_MOST_CURVES]
    mixed = chosen.take((chosen.by_voc == rules.FALSE) & (chosen.lies_on != rules.NO_CLASS))
    mix_ups = Counter(zip(mixed.lies_on.tolist(), mixed.classes.tolist(), strict=True))
    return render(
        "detector.html",
        title=title or name,
        model=name,
        parameters=changed_parameters(detector),
        scores=scores,
        recall_curves=pictures.recall_curves(drawn),
        f1_curve=pictures.f1_curve(scores["curve"], scores["threshold"]),
        n_undrawn=len(present) - len(drawn),
        mix_ups=[
            (scored.classes[true], scored.classes[found], count)
            for (true, found), count in mix_ups.most_common(_MOST_MIX_UPS)
        ],
        worst=_worst_images(scored, chosen),
    )


def _worst_images(scored: ScoredImages, chosen: Matches) -> list[dict[str, Any]]:
    n_images, is_correct = len(scored.pictures), chosen.by_voc == rules.CORRECT
    n_false = np.bincount(chosen.images[~is_correct], minlength=n_images)
    n_missed = np.array([len(one.boxes) for one in scored.objects])
    n_missed -= np.bincount(chosen.images[is_correct], minlength=n_images)
    worst = []
    for at in np.argsort(-n_false - n_missed, kind="stable")[:_MOST_IMAGES]:
        if not n_false[at] + n_missed[at]:
            break
        image, own = scored.pictures[at].image, chosen.take(chosen.images == at)
        is_found = own.by_voc == rules.CORRECT
        boxes = {
            "correct": own.boxes[is_found],
            "missed": np.delete(scored.objects[at].boxes, own.claims[is_found], axis=0),
            "false": own.boxes[~is_found],
        }
        name = Path(image).name if is_path(image) else f"Image {at}"
        counts = {kind: len(some) for kind, some in boxes.items()}
        worst.append({"name": name, "picture": _marked(image, boxes), **counts})
    return worst


def _marked(image: Any, boxes: dict[str, np.ndarray]) -> Picture:
    pixels = read_picture(image) if is_path(image) else as_array(image)
    pixels = as_bytes(np.atleast_3d(pixels)[..., :3])
    shown = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]).convert("RGB")
    scale = _IMAGE_SIDE / max(shown.size)
    shown = shown.resize((max(round(shown.width * scale), 1), max(round(shown.height * scale), 1)))
    pen, file = ImageDraw.Draw(shown), io.BytesIO()
    for kind, some in boxes.items():
        for x, y, width, height in (some * scale).clip(-1e6, 1e6).tolist():
            pen.rectangle((x, y, x + width, y + height), outline=_COLOURS[kind], width=2)
    shown.save(file, "JPEG", quality=85, subsampling=0)
    address = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return Picture(address, shown.width)
