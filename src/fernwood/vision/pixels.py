"""Forests that label every pixel of an image or a volume."""

import os
from dataclasses import field
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._docstrings import COMMON
from .._engine.pixels.families import LONGEST_REACH
from .._engine.pixels.forest import DEEPEST, MOST_TREES
from .._engine.pixels.multiscale import MOST_SCALES
from .._models.objects import ObjectOptions, Objects, find_objects
from .._models.pixels import SPACING, Joints, PixelModel, for_each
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


@estimator(COMMON)
class PixelForest(ImageEstimator[PixelModel]):
    """Label every pixel of an image or a volume, and find the objects in it.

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
        The size of a pixel along each spatial axis; `objects` measures in its unit. None takes
        it from TIFF files. Not for depth.
    unlabeled : int or None
        The label of pixels not to learn from. At -1, the zeros or the white around strokes are
        noticed and left out too.
    normalize : bool or "auto"
        True scales each image by its own range of values, and False all by one. With "auto" the
        training images decide.
    upright : bool or "auto"
        False learns from measures that ignore direction, as suits a microscope. True learns which
        way is up, as suits photographs and medical scans. With "auto", held-out labels decide.
    n_scales : int or None
        How many scales are measured unless `upright`, from about 1 pixel and each twice the last.
        None chooses by held-out strokes, or takes 5 for masks, and 4 in volumes.
    reach : int or None
        The longest offset of a test, in pixels. None suits it to the scales, or if `upright`, to
        the size of the images and the amount of labels.
    despeckle : bool
        Smooth the probabilities, but not across the image's edges. Not for depth.
    n_estimators : int or None
        The number of trees, up to 1,000. None is 12 for strokes or if `upright`, and otherwise 8.
    max_depth : int or None
        The most splits from the root to a leaf. None is 20, or 14 for numbered objects.
    min_samples_leaf : int
        The fewest pixels in a leaf.
    n_candidates : int or None
        The random tests that a node tries. None is 50, or 16 for strokes.
    n_samples : int or None
        The pixels that a tree learns from. None is 150,000, or 15,000 for strokes.
    class_balance : float or None
        From 0, where classes are as likely as in the labels, to 1, where all are equally likely.
        None is 0.3, or 0.05 for numbered objects.
    max_turn : float
        For depth: the degrees by which training turns a body in the image.
    memory_limit : float
        Bytes for training. Past it, a random choice of the images' parts is used.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_scales_ : int
        The number of scales; 0 if it is upright, or for depth.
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
    >>> forest = fw.PixelForest(random_state=0).fit(image, scribbles)
    >>> forest.predict(image)[30, [10, 33, 57, 80]]
    array([0, 1, 1, 0])
    >>> len(forest.objects(image))
    1
    """

    features: str = field(default="intensity", kw_only=False)
    spatial_dims: int = field(default=2, kw_only=False)
    entangled: bool = field(default=False, kw_only=False)
    channel_axis: int = -1
    spacing: tuple[float, ...] | None = None
    unlabeled: int | None = -1
    normalize: bool | str = "auto"
    upright: bool | str = "auto"
    n_scales: int | None = None
    reach: int | None = None
    despeckle: bool = True
    n_estimators: int | None = None
    max_depth: int | None = None
    min_samples_leaf: int = 5
    n_candidates: int | None = None
    n_samples: int | None = None
    class_balance: float | None = None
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
        "spacing": SPACING | NONE,
        "unlabeled": instance(Integral, "a whole number") | NONE,
        "normalize": FLAG | one_of(["auto"]),
        "upright": FLAG | one_of(["auto"]),
        "n_scales": whole(1, MOST_SCALES) | NONE,
        "despeckle": FLAG,
        "reach": whole(1, LONGEST_REACH) | NONE,
        "n_estimators": whole(1, MOST_TREES) | NONE,
        "max_depth": whole(1, DEEPEST) | NONE,
        "min_samples_leaf": whole(1, 1_000_000),
        "n_candidates": whole(1, 10_000) | NONE,
        "n_samples": whole(100, 10_000_000) | NONE,
        "max_turn": number(0, 180),
        "class_balance": number(0, 1) | NONE,
    }

    def fit(self, images: Any, labels: Any, *, instances: bool = False) -> Self:
        """Learn from labelled images.

        Parameters
        ----------
        images : array-like, path or list of them
            One image or volume, a list of them, or a folder.
        labels : array-like, path or list of them
            A whole number for each pixel of each image, given in the same way. There may be up to
            255 classes.
        instances : bool, default=False
            The labels number the objects, and 0 is the background. The classes are then 0 and 1,
            and `objects` parts touching objects at borders like those in the labels.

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
        if not FLAG.accepts(instances):
            raise ValueError(f"instances must be True or False, not {instances!r}.")
        if instances and (self.features == "depth" or self.unlabeled == 0):
            raise ValueError(
                "With instances, 0 is the background and features are intensities; leave those, "
                "and mark pixels without a label with another value, such as -1."
            )
        if self.upright != "auto" and self.upright and self.n_scales:
            raise ValueError("An upright forest has no scales; leave out n_scales or upright.")
        model = train_pixel_forest(self, images, labels, bool(instances), self._n_threads())
        return self._adopt(model)

    @overload
    def predict(self, image: list[Any] | tuple[Any, ...]) -> list[NDArray[Any]]: ...
    @overload
    def predict(self, image: Any) -> NDArray[Any]: ...
    @overload
    def predict(self, image: Any, *, output: str | os.PathLike[str]) -> None: ...
    def predict(self, image: Any, *, output: str | os.PathLike[str] | None = None) -> Any:
        """Label each pixel.

        Parameters
        ----------
        image : array-like, path or list of them
            With the channels of the training images. A time-lapse TIFF, with one axis more than
            the model takes, is labelled frame by frame.
        output : path, default=None
            A .npy or TIFF file to write the labels to. The image may then be a file that is larger
            than memory.

        Returns
        -------
        ndarray, list of ndarray or None
            The labels, in the image's spatial shape. A list gives a list, and an `output` None.
        """
        if output is not None:
            return self._model.write_labels(image, Path(output), self._n_threads())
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

    @overload
    def objects(
        self,
        image: list[Any] | tuple[Any, ...],
        *,
        spacing: Any = ...,
        background: int | None = ...,
        min_size: float | None = ...,
        keep_touching: bool = ...,
    ) -> list[Objects]: ...
    @overload
    def objects(
        self,
        image: Any,
        *,
        spacing: Any = ...,
        background: int | None = ...,
        min_size: float | None = ...,
        keep_touching: bool = ...,
    ) -> Objects: ...
    def objects(
        self,
        image: Any,
        *,
        spacing: Any = None,
        background: int | None = None,
        min_size: float | None = None,
        keep_touching: bool = False,
    ) -> Any:
        """Find, number and measure the objects. Specks are dropped, and touching objects parted.

        Parameters
        ----------
        image : array-like, path or list of them
            As for `predict`.
        spacing : tuple of float or None
            The size of a pixel along each spatial axis. None is what a TIFF file states, or else
            the forest's `spacing`, or else pixels.
        background : int or None
            The class that holds no objects. None is 0 if that is a class of masks, and otherwise
            the class that surrounded the others in training.
        min_size : float or None
            The least area or volume, in the unit of the results. None drops what is uncertain and
            small beside the other objects, or far smaller than the numbered ones of training.
        keep_touching : bool
            True makes each connected piece one object.

        Returns
        -------
        Objects or list of Objects
            The numbered `labels`, a `table` of measurements, and their `unit`. Its `len` is the
            count. A list gives a list.
        """
        options = ObjectOptions(spacing, background, min_size, keep_touching, self.spacing)
        return for_each(image, partial(find_objects, self._model, options, self._n_threads()))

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
    def n_scales_(self) -> int:
        return self._model.n_scales

    @property
    def reach_(self) -> tuple[int, ...]:
        return self._model.reach
