"""What the detectors of objects share."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from .._data.images.planes import image_planes
from .._engine.cascade.structure import LONGEST_SIDE, MOST_WINDOW_PIXELS
from .._engine.detection.search import DEFAULT_SCALE_FACTOR, detect
from .._models.detector import Detections, checked_threshold, search_of
from .._parameters import FLAG, NONE, Rule, check_parameters, number, whole
from ._model import ImageModel

_SIDE = whole(6, LONGEST_SIDE)
_WINDOW = Rule(
    lambda value: (
        isinstance(value, tuple | list | np.ndarray)
        and len(value) == 2
        and all(map(_SIDE.accepts, value))
        and int(value[0]) * int(value[1]) <= MOST_WINDOW_PIXELS
    ),
    f"a width and a height, each {_SIDE.wording}, and at most {MOST_WINDOW_PIXELS:,} pixels in all",
)
DETECTOR_RULES = {
    "window": _WINDOW | NONE,
    "augment": FLAG,
    "mirror": FLAG,
    "validation_fraction": number(0, 0.5),
    "time_budget": number(0) | NONE,
}


class BaseDetector(ImageModel):
    """What it learns has a `finder`, a `threshold` and the facts of its `training`."""

    window: tuple[int, int] | None
    validation_fraction: float
    _short_side: ClassVar[int]  # of a window that is chosen from the examples, at most

    def fit(
        self,
        images: Any,
        boxes: Any = None,
        backgrounds: Any = (),
        *,
        label: str | None = None,
        split: str | None = None,
        image_folder: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        channel_order: str = "rgb",
    ) -> Self:
        """Learn from crops, or from scenes and the `boxes` of each, and from `backgrounds`.

        Parameters
        ----------
        images : list or path
            Arrays or paths; a folder, list or .vec file of crops; or a file or folder of boxes.
        boxes : list of arrays of shape (n, 4), optional
            The x, y, width and height of the objects in each of `images`.
        backgrounds : list or path, default=()
            Images without the object.
        label : str, optional
            The class to learn, if a file of boxes has several.
        split : {"train", "val", "test", "all"}, optional
            The part of a data set to learn. By default it is train, and val is held out.
        image_folder : path, optional
            Where the images of a file of boxes are, if they are not found.
        checkpoint : path, optional
            Every stage is saved to this file, and a run that finds one goes on from there.
        channel_order : {"rgb", "bgr"}, default="rgb"
            Of the arrays.

        Returns
        -------
        self
            The trained detector.
        """
        from .._data.images.scenes import is_path, refuse_file_options
        from .._data.images.training_set import TrainingInput  # SciPy is slow to import
        from .._io.annotations import read_objects

        check_parameters(self)
        window = None if self.window is None else (int(self.window[0]), int(self.window[1]))
        if is_path(images) and boxes is None:
            images = read_objects(
                images, images=image_folder, label=label, split=split, window=window
            )
        else:
            refuse_file_options(label=label, split=split, image_folder=image_folder)
        given = TrainingInput.of(
            images, boxes, backgrounds, channel_order, window, self._short_side
        )
        if not self.validation_fraction:
            given = given._replace(held_out=[])
        self._learned = self._trained(given, Path(checkpoint) if checkpoint else None)
        return self

    def detect(
        self,
        image: Any,
        min_size: Any = None,
        max_size: Any = None,
        threshold: float | None = None,
        *,
        scale_factor: float = DEFAULT_SCALE_FACTOR,
        angles: Any = None,
        channel_order: str = "rgb",
    ) -> Detections:
        """The `boxes`, `scores` and `angles` of the objects in an array or a file, best first.

        A size is a width, or (width, height). A `threshold` of -inf keeps every candidate.
        `angles` are the tilts to try, in degrees counter-clockwise.
        """
        fitted = self._model
        search = search_of(fitted.finder.window, min_size, max_size, scale_factor, angles)
        least = fitted.threshold if threshold is None else checked_threshold(threshold)
        planes = image_planes(image, fitted.finder.n_planes, channel_order, fitted.value_range)
        found = Detections(*detect(fitted.finder, planes, search, self._n_threads()))
        kept = found.scores >= least
        return Detections(found.boxes[kept], found.scores[kept], found.angles[kept])

    @property
    def window_(self) -> tuple[int, int]:
        return self._model.finder.window

    @property
    def threshold_(self) -> float:
        return self._model.threshold

    @property
    def training_(self) -> dict[str, Any] | None:
        """The held-out rates and why training ended. None if it is OpenCV's."""
        return self._model.training

    def _trained(self, given: Any, checkpoint: Path | None) -> Any:
        raise NotImplementedError
