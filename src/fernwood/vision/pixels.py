"""Forests that label every pixel of an image or a volume."""

from dataclasses import field
from numbers import Integral
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._docstrings import COMMON
from .._engine.pixels.families import LONGEST_REACH
from .._engine.pixels.forest import DEEPEST, MOST_TREES
from .._models.pixels import Joints, PixelModel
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
from ._base import ImageEstimator
from ._pixel_training import train_pixel_forest

_SPACING = Rule(
    lambda value: (
        isinstance(value, tuple | list | np.ndarray)
        and all(map(number(1e-12, 1e12).accepts, value))
    ),
    "a positive size for each spatial axis",
)


@estimator(COMMON)
class PixelForest(ImageEstimator[PixelModel]):
    """Label every pixel of an image or a volume, from tests on its surroundings.

    The trees draw their tests as they grow, so there are no features to choose. Strokes painted on
    one image are enough to learn from.

    Parameters
    ----------
    features : {"intensity", "depth"}
        "intensity" suits images and volumes of any channels. "depth" is for the images of a depth
        camera, in which 0 is the background; its tests do not depend on the distance.
    spatial_dims : {2, 3}
        2 for images, 3 for volumes.
    entangled : bool
        Let deeper nodes test what the nodes above them predict for the neighbours.
    channel_axis : {-1, 0}
        Where an array's channels are, if it has an axis for them.
    spacing : tuple of float or None
        The size of a pixel along each spatial axis; only the ratios count. Not for depth.
    unlabeled : int or None
        The label of pixels not to learn from. At -1, the zeros around strokes are noticed and left
        out too.
    normalize : bool or "auto"
        True scales each image by its own range of values, and False all by one. With "auto" the
        training images decide.
    reach : int or None
        The longest offset of a test, in pixels. None chooses it from the size of the images and
        the amount of labels.
    n_estimators : int or None
        The number of trees, up to 1,000. None is 12, or 8 for depth.
    max_depth : int
        The most splits from the root to a leaf.
    min_samples_leaf : int
        The fewest pixels in a leaf.
    n_candidates : int
        The random tests that a node tries.
    n_samples : int
        The pixels that a tree learns from.
    class_balance : float
        From 0, where classes are as likely as in the labels, to 1, where all are equally likely.
    max_turn : float
        For depth: the degrees by which training turns a body in the image.
    memory_limit : float
        Bytes for training. Past it, a random choice of the images' parts is used.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    reach_ : tuple of int
        The longest offset of a test along each spatial axis, in pixels.

    References
    ----------
    .. [1] J. Shotton, M. Johnson and R. Cipolla, "Semantic texton forests for image categorization
       and segmentation", 2008.
    .. [2] J. Shotton et al., "Real-time human pose recognition in parts from single depth
       images", 2011.
    .. [3] A. Montillo et al., "Entangled decision forests and their application for semantic
       segmentation of CT images", 2011.

    Examples
    --------
    >>> import numpy as np
    >>> import fernwood as fw
    >>> image = np.random.default_rng(0).normal(100, 20, (60, 90))
    >>> image[20:40, 30:60] += 60
    >>> scribbles = np.full(image.shape, -1)
    >>> scribbles[5:15, 5:85], scribbles[25:35, 35:55] = 0, 1
    >>> labels = fw.PixelForest(random_state=0).fit(image, scribbles).predict(image)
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
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _model_class = PixelModel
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
        """Learn from labelled images.

        Parameters
        ----------
        images : array-like, path or list of them
            One image or volume, a list of them, or a folder.
        labels : array-like, path or list of them
            A whole number for each pixel of each image, given in the same way. There may be up to
            255 classes.

        Returns
        -------
        self
            The trained forest.
        """
        check_parameters(self)
        if self.features == "depth" and self.spatial_dims != 2:
            raise ValueError("A depth image has two axes; leave spatial_dims at 2.")
        if self.spacing is not None and len(self.spacing) != self.spatial_dims:
            raise ValueError(f"spacing must have {self.spatial_dims} sizes, as spatial_dims says.")
        return self._adopt(train_pixel_forest(self, images, labels, self._n_threads()))

    @overload
    def predict(self, image: list[Any] | tuple[Any, ...]) -> list[NDArray[Any]]: ...
    @overload
    def predict(self, image: Any) -> NDArray[Any]: ...
    def predict(self, image: Any) -> Any:
        """Label each pixel.

        Parameters
        ----------
        image : array-like, path or list of them
            With the channels of the training images. A time-lapse TIFF, with one axis more than
            the model takes, is labelled frame by frame.

        Returns
        -------
        ndarray or list of ndarray
            The labels, in the image's spatial shape. A list gives a list.
        """
        return self._model.predict(image, self._n_threads())

    @overload
    def predict_proba(self, image: list[Any] | tuple[Any, ...]) -> list[NDArray[np.float32]]: ...
    @overload
    def predict_proba(self, image: Any) -> NDArray[np.float32]: ...
    def predict_proba(self, image: Any) -> Any:
        """Give each pixel's class probabilities.

        Parameters
        ----------
        image : array-like, path or list of them
            With the channels of the training images. A time-lapse TIFF, with one axis more than
            the model takes, is labelled frame by frame.

        Returns
        -------
        ndarray or list of ndarray
            Float32, in the image's spatial shape with a last axis in the order of `classes_`. A
            list gives a list.
        """
        return self._model.predict_proba(image, self._n_threads())

    def joints(
        self,
        depth: Any,
        *,
        focal_length: Any = None,
        principal_point: Any = None,
        bandwidth: float | None = None,
        push: float = 0.0,
    ) -> Joints:
        """Find a 3-D position for each body part in a depth image, by mean shift.

        Parameters
        ----------
        depth : array-like of shape (height, width), or path
            Distances, with 0 for the background.
        focal_length : float, (float, float) or None
            In pixels, or along x and y. None is 0.8 times the image's longer side.
        principal_point : (float, float) or None
            The x and y of the camera's axis, in pixels. None is the centre.
        bandwidth : float or None
            Of the mean shift, in the unit of the depths. None is half of each part's visible size.
        push : float
            Moves each point this far from the camera, from the skin to the joint beneath it.

        Returns
        -------
        Joints
            For each class but 0: `parts`, `positions` (n, 3), `pixels` (n, 2) and `confidences`.

        Raises
        ------
        ValueError
            Unless the forest was trained with `features="depth"`.
        """
        camera = focal_length, principal_point
        return self._model.joints(depth, *camera, bandwidth, push, self._n_threads())

    @property
    def classes_(self) -> NDArray[Any]:
        return self._model.classes.copy()

    @property
    def reach_(self) -> tuple[int, ...]:
        return self._model.reach
