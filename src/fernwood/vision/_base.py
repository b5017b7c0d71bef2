"""The base of the image estimators, and that of the two object detectors."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._data.images.planes import is_path
from .._docstrings import IMAGES, documented
from .._engine.cascade.structure import LONGEST_SIDE, MOST_WINDOW_PIXELS
from .._engine.detection.shapes import MOST_WINDOWS
from .._estimator import Estimator, M
from .._models.detections import Detections
from .._models.detector import DetectorModel, TrainingSummary
from .._parameters import FLAG, NONE, Rule, check_parameter, check_parameters, number, whole
from .._runtime.threads import thread_count
from .._settings import Settings

if TYPE_CHECKING:
    from .._data.images.detection_set import DetectionSet

D = TypeVar("D", bound=DetectorModel)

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


class ImageEstimator(Estimator[M], Settings):
    n_jobs: int | None

    def _n_threads(self) -> int:
        check_parameter(self, "n_jobs")
        return thread_count(self.n_jobs)


@documented(IMAGES)
class BaseDetector(ImageEstimator[D]):
    window: tuple[int, int] | None
    validation_fraction: float
    _short_side: ClassVar[int]  # of a window that is chosen from the examples, at most

    def fit(
        self,
        images: Any,
        boxes: Any = None,
        backgrounds: Any = (),
        *,
        labels: Any = None,
        label: str | Sequence[str] | None = None,
        split: str | None = None,
        image_folder: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        channel_order: str = "rgb",
    ) -> Self:
        """Learn from crops of objects, or from scenes and their boxes.

        Parameters
        ----------
        images : list or path
            Arrays or paths; a folder, list or .vec file of crops; or a file or folder of boxes.
        boxes : list of array-like of shape (n, 4), or None
            The x, y, width and height of the objects in each of `images`. Without boxes, each
            image is a crop: one object from edge to edge.
        backgrounds : list or path
            Images without the object. Crops need some; in scenes, all outside the boxes serves.
        labels : list or None
            For each of `images`, the classes of its boxes, or the class of a crop: names or whole
            numbers. A file of boxes brings its own.
        label : str, list of str or None
            The classes to learn from a file of boxes. None learns all.
        split : {"train", "val", "test", "all"} or None
            The part of a data set to learn. None learns train, and holds out val.
        image_folder : path or None
            Where the images of a file of boxes are, if they are not found.
        checkpoint : path or None
            A file that is written after every stage or round. A run that finds one goes on from
            there, and ends with the same model as an unbroken run.

        Returns
        -------
        self
            The trained detector.
        """
        # Imported here, so that a program that only detects starts quickly.
        from .._data.images.detection_set import DetectionSet, Layout
        from .._data.images.scenes import refuse_file_options
        from .._io.annotations import read_objects

        check_parameters(self)
        window = None if self.window is None else (int(self.window[0]), int(self.window[1]))
        if is_path(images) and boxes is None:
            images = read_objects(
                images, images=image_folder, label=label, split=split, window=window
            )
        else:
            refuse_file_options(label=label, split=split, image_folder=image_folder)

        def layout_for(n_classes: int) -> Layout:
            if self._is_for_opencv():
                return Layout(window, self._short_side, 1, n_classes > 1)
            return Layout(window, self._short_side, MOST_WINDOWS, True)

        given = DetectionSet.of(images, boxes, labels, backgrounds, channel_order, layout_for)
        if not self.validation_fraction:
            given = given._replace(held_out=[])
        return self._adopt(self._train(given, Path(checkpoint) if checkpoint else None))

    def detect(
        self,
        image: Any,
        min_size: Any = None,
        max_size: Any = None,
        threshold: float | None = None,
        *,
        scale_factor: float | None = None,
        angles: Any = None,
        channel_order: str = "rgb",
    ) -> Detections:
        """Find the objects in an image, at any place and size.

        Parameters
        ----------
        scale_factor : float or None
            The ratio of one size to the next. None is 1.2, or 1.1 without a second stage.
        threshold : float or None
            The least score. None is `threshold_`, and `-inf` keeps every candidate.
        angles : float, list of float or None
            The tilts to try, in degrees counter-clockwise; each costs a scan. None is upright.

        Returns
        -------
        Detections
            The `boxes` (n, 4) as x, y, width and height, with their `scores`, `labels` and
            `angles`, best first. Its `len` is n, and a loop gives each box.
        """
        search = self._model.search_range(min_size, max_size, scale_factor, angles)
        return self._model.detect(image, search, threshold, channel_order, self._n_threads())

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self._model.classes)

    @property
    def window_(self) -> tuple[int, int]:
        return self._model.proposer.windows[0]

    @property
    def windows_(self) -> list[tuple[int, int]]:
        return list(self._model.proposer.windows)

    @property
    def threshold_(self) -> float:
        return self._model.threshold

    @property
    def training_(self) -> TrainingSummary | None:
        return self._model.training

    def _is_for_opencv(self) -> bool:
        """Then it has one window, and a second stage only if there are classes to tell apart."""
        return False

    def _train(self, given: "DetectionSet", checkpoint: Path | None) -> D:
        raise NotImplementedError
