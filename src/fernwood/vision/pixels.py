"""Forests that label every pixel of an image or a volume."""

from collections.abc import Callable
from dataclasses import field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from .._data.images.volumes import joined, name_of
from .._engine.pixels.families import LONGEST_REACH
from .._engine.pixels.forest import DEEPEST, MOST_TREES
from .._models.pixels import FittedPixels
from .._parameters import (
    FLAG,
    NONE,
    Rule,
    check_parameters,
    estimator,
    instance,
    number,
    one_of,
    whole,
)
from ._joints import Camera, Joints, joints_of
from ._model import ImageModel
from ._pixel_training import fitted_pixels

_SPACING = Rule(
    lambda value: (
        isinstance(value, tuple | list | np.ndarray)
        and all(map(number(1e-12, 1e12).accepts, value))
    ),
    "a positive size for each spatial axis",
)


@estimator
class PixelForest(ImageModel):
    """Labels every pixel from tests on its surroundings, which the trees draw as they grow.

    `features` is "intensity", for images and volumes of any channels, or "depth". In an `entangled`
    forest, lower levels may ask what the levels above made of the neighbours.

    >>> image = np.random.default_rng(0).normal(100, 20, (60, 90))
    >>> image[20:40, 30:60] += 60
    >>> scribbles = np.full(image.shape, -1)
    >>> scribbles[5:15, 5:85], scribbles[25:35, 35:55] = 0, 1
    >>> labels = PixelForest(random_state=0).fit(image, scribbles).predict(image)
    >>> labels[30, [10, 33, 57, 80]]
    array([0, 1, 1, 0])
    """

    features: str = field(default="intensity", kw_only=False)
    spatial_dims: int = field(default=2, kw_only=False)
    entangled: bool = field(default=False, kw_only=False)
    channel_axis: int = -1
    spacing: tuple[float, ...] | None = None
    unlabeled: int | None = -1
    normalize: bool | str = "auto"
    reach: int | None = None
    n_estimators: int | None = None
    max_depth: int = 20
    min_samples_leaf: int = 5
    n_candidates: int = 50
    n_samples: int = 150_000
    class_balance: float = 0.3
    max_turn: float = 30.0
    memory_limit: float = 2e9
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _model_class: ClassVar[Any] = FittedPixels
    _rules: ClassVar[dict[str, Rule]] = {
        "features": one_of(["intensity", "depth"]),
        "spatial_dims": whole(2, 3),
        "entangled": FLAG,
        "channel_axis": whole(-1, 0),
        "spacing": _SPACING | NONE,
        "unlabeled": instance(Integral, "a whole number") | NONE,
        "normalize": FLAG | one_of(["auto"]),
        "reach": whole(1, LONGEST_REACH) | NONE,
        "n_estimators": whole(1, MOST_TREES) | NONE,
        "max_depth": whole(1, DEEPEST),
        "min_samples_leaf": whole(1, 1_000_000),
        "n_candidates": whole(1, 10_000),
        "n_samples": whole(100, 10_000_000),
        "max_turn": number(0, 180),
        "class_balance": number(0, 1),
    }

    def fit(self, images: Any, labels: Any) -> Self:
        """Learn from an image and its labels, or lists of them; as arrays, files or two folders."""
        check_parameters(self)
        if self.features == "depth" and self.spatial_dims != 2:
            raise ValueError("A depth image has two axes; leave spatial_dims at 2.")
        if self.spacing is not None and len(self.spacing) != self.spatial_dims:
            raise ValueError(f"spacing must have {self.spatial_dims} sizes, as spatial_dims says.")
        self._learned = fitted_pixels(self, images, labels)
        return self

    def predict(self, image: Any) -> Any:
        """The label of each pixel of an array or a file. A list of images gives a list.

        A time-lapse TIFF with one axis more than the model takes is labelled frame by frame.
        """
        return self._for_each(image, FittedPixels.labels)

    def predict_proba(self, image: Any) -> Any:
        """As `predict`, with a last axis of float32 probabilities in the order of `classes_`."""
        return self._for_each(image, FittedPixels.probabilities)

    def joints(
        self,
        depth: Any,
        *,
        focal_length: Any = None,
        principal_point: Any = None,
        bandwidth: float | None = None,
        push: float = 0.0,
    ) -> Joints:
        """For each class but 0, a 3-D position in the depth's own unit, and a confidence.

        The camera is given in pixels. `bandwidth` is by default half of each part's visible size.
        `push` moves each point away from the camera, from the skin to the joint beneath it.
        """
        fitted = self._model
        if fitted.scaling.kind != "depth":
            raise ValueError("joints needs a forest with features='depth'.")
        pixels = fitted.axes.image(depth, name := name_of(depth, "depth image"))
        camera = Camera.of(pixels.shape[2:], focal_length, principal_point)
        return joints_of(fitted, pixels, name, camera, bandwidth, push, self._n_threads())

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes.copy()

    @property
    def reach_(self) -> tuple[int, ...]:
        """The longest offset of a test along each axis, in pixels."""
        return self._model.predictor.family.reach[-self._model.axes.n_spatial :]

    def _for_each(self, images: Any, work: Callable[..., np.ndarray]) -> Any:
        fitted, is_list, results = self._model, isinstance(images, list | tuple), []
        for index, image in enumerate(images if is_list else [images]):
            name = name_of(image, "image", index if is_list else None)
            frames, axes = fitted.axes.frames(image, name)
            parts = [work(fitted, fitted.scaled(one, name), self._n_threads()) for one in frames]
            results.append(joined(parts, axes))
        return results if is_list else results[0]
