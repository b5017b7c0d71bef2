"""The page on a classifier of images or of sequences. `classifier.html` has the words."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .._data.images.planes import flattened_planes, is_path
from .._io.columns import positions_in
from .._models.image_classifier import ImageClassifierModel
from .._models.sequences import SequenceModel
from .._report.classification import ScoredExamples
from .._report.description import changed_parameters
from .._text import Report
from . import pictures
from .decisions import calibration_bins
from .layout import Page, render, require_libraries
from .pictures import Picture
from .sections import confusion_section

_SIDE = 224
_MOST_SIGNALS = 9


def report_on_classifier(
    estimator: Any, transform: Callable[[Any], Any], X: Any, y: Any, test: Any, title: str | None
) -> Page:
    """The examples to score are `test`, or else `X` and `y`."""
    given = (X, y) if test is None else (test, None) if is_path(test) else test
    if not (isinstance(given, tuple | list) and len(given) == 2) or given[0] is None:
        raise TypeError("report needs test=(examples, labels), or test=a folder of class folders.")
    require_libraries()
    scored = ScoredExamples.of(estimator, transform(given[0]), given[1])
    return classifier_page(estimator, scored, scored.scores(), title)


def classifier_page(
    estimator: Any, scored: ScoredExamples, scores: Report, title: str | None
) -> Page:
    model, probabilities, name = scored.model, scored.probabilities, type(estimator).__name__
    true = positions_in(model.classes.tolist(), scored.labels.tolist())
    bins = calibration_bins(probabilities.max(axis=1), probabilities.argmax(axis=1) == true)
    mistakes, importances = scores["mistakes"], None
    if isinstance(model, SequenceModel):
        mistakes = mistakes[:_MOST_SIGNALS]
        drawn = [pictures.signal(scored.examples[one["index"]]) for one in mistakes]
        importances = pictures.by_channel_and_time(model.importances(), model.channel_labels)
    else:
        drawn = [_thumbnail(scored, one["index"]) for one in mistakes]
    return render(
        "classifier.html",
        title=title or name,
        model=name,
        parameters=changed_parameters(estimator),
        noun="image" if importances is None else "case",
        n_learned=model.sizes()["n_examples"],
        held_out_score=model.stack.held_out_score,
        share_learned=scored.share_learned,
        scores=scores,
        errors=confusion_section(scores),
        calibration=pictures.calibration({"": bins}),
        mistakes=[
            one | {"picture": picture, "name": one["file"] and Path(one["file"]).name}
            for one, picture in zip(mistakes, drawn, strict=True)
        ],
        importances=importances,
    )


def _thumbnail(scored: ScoredExamples, index: int) -> Picture:
    assert isinstance(scored.model, ImageClassifierModel)
    value_range, file = scored.model.framing.value_range, io.BytesIO()
    planes = flattened_planes(scored.examples[index], scored.channel_order, value_range)
    layers = list(map(Image.fromarray, planes))
    image = Image.merge("YCbCr", layers) if len(layers) == 3 else layers[0]
    size = np.maximum(np.multiply(image.size, _SIDE / max(image.size)).round(), 1).astype(int)
    image.resize(size.tolist()).save(file, "JPEG", quality=85)
    return Picture("data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode(), size[0])
