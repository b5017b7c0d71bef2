"""Classifying whole images."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._data.images.class_folders import labelled_images, on_readable
from .._data.targets import row_weights
from .._docstrings import IMAGES, STACKED
from .._engine.arrays import require
from .._models.image_classifier import LONGEST_SIDE, SHORTEST_SIDE, ImageClassifierModel
from .._models.stacked import STACK_RULES, Labels
from .._parameters import FLAG, NONE, Rule, check_parameters, estimator, whole
from .._runtime.rng import seed_of
from ._base import ImageEstimator
from ._classifier_training import train_classifier

_SIDE = whole(SHORTEST_SIDE, LONGEST_SIDE)
_PAIR = Rule(
    lambda value: (
        isinstance(value, tuple | list) and len(value) == 2 and all(map(_SIDE.accepts, value))
    ),
    "a width and a height of that kind",
)
_WHOLE_IMAGES = """
Parameters
----------
images : list, ndarray or path
    Arrays or files of any sizes, grey or colour; an array of shape (n_images, height, width) or
    (n_images, height, width, 3); one image; or a folder, whose images come in natural order.
labels : array-like of shape (n_images,) or None
    The class of each image. Without labels, `images` is a folder with a folder for each class,
    whose unreadable files are left out with a warning.
"""


@estimator(IMAGES + STACKED + _WHOLE_IMAGES)
class ImageClassifier(ImageEstimator[ImageClassifierModel]):
    """Say what a picture shows, from about 20 examples of each class.

    Histograms of gradients, colours and textures over a spatial pyramid go to a kernel ridge
    regression and to extra trees. Held-out images decide what each counts.

    Parameters
    ----------
    size : int, (int, int) or None
        The side, or the width and height, to which images are resized. None follows the training
        images, from 32 to 128 pixels. Raise it if small details tell the classes apart.
    augment : bool
        Also learn shifted, mirrored and turned images, for the classes that these leave the same.

    Attributes
    ----------
    size_ : (int, int)
        The width and height to which images are resized.

    References
    ----------
    .. [1] A. Bosch, A. Zisserman and X. Muñoz, "Image classification using random forests and
       ferns", 2007.
    .. [2] X. Tan and B. Triggs, "Enhanced local texture feature sets for face recognition under
       difficult lighting conditions", 2010.

    Examples
    --------
    >>> import fernwood as fw
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> images = (digits.images * 15).astype("uint8")
    >>> model = fw.ImageClassifier(random_state=0).fit(images[:100], digits.target[:100])
    >>> model.predict(images[100:103])
    array([4, 0, 5])
    """

    size: int | tuple[int, int] | None = None
    augment: bool = True
    n_estimators: int = 64
    class_weight: dict[Any, float] | str | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _model_class = ImageClassifierModel
    _rules: ClassVar[dict[str, Rule]] = {
        "size": _SIDE | _PAIR | NONE,
        "augment": FLAG,
        **STACK_RULES,
    }

    def fit(
        self,
        images: Any,
        labels: Any = None,
        sample_weight: Any = None,
        *,
        split: str | None = None,
        channel_order: str = "rgb",
    ) -> Self:
        """Learn from a folder of class folders, or from images and their labels.

        Parameters
        ----------
        split : {"train", "val", "test", "all"} or None
            The part to learn, if the folder has such parts. None is train.

        Returns
        -------
        self
            The trained classifier.
        """
        check_parameters(self)
        size = None if self.size is None else tuple(np.broadcast_to(self.size, 2).tolist())
        images, labels = labelled_images(images, labels, split, ["train"])
        weights, seed = row_weights(sample_weight, len(images)), seed_of(self.random_state)

        def train(images: Sequence[Any], labels: Any, weights: Any) -> ImageClassifierModel:
            return train_classifier(
                images,
                Labels.of(labels, len(images), weights, self.class_weight),
                channel_order,
                size,
                self.augment,
                self.n_estimators,
                np.random.default_rng(seed),
                self._n_threads(),
                self.verbose,
            )

        return self._adopt(on_readable(train, self._n_threads(), images, labels, weights))

    def predict(self, images: Any, *, channel_order: str = "rgb") -> np.ndarray:
        """Predict each image's likeliest class.

        Returns
        -------
        ndarray of shape (n_images,)
            The labels.
        """
        return self.classes_[self.predict_proba(images, channel_order=channel_order).argmax(axis=1)]

    def predict_proba(self, images: Any, *, channel_order: str = "rgb") -> np.ndarray:
        """Give each class's probability, calibrated on held-out images.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            In the order of `classes_`.
        """
        return self._model.predict_proba(images, channel_order, self._n_threads())

    def score(
        self,
        images: Any,
        labels: Any = None,
        sample_weight: Any = None,
        *,
        channel_order: str = "rgb",
    ) -> float:
        """Give the share of the images whose class is predicted.

        Returns
        -------
        float
            The accuracy. Of a folder with splits, it is that on test, or else on val.
        """
        images, labels = labelled_images(images, labels, None, ["test", "val"], self.classes_)
        weights = row_weights(sample_weight, len(images))
        require(weights.any(), "Every image has a weight of zero; at least one needs more.")

        def accuracy(images: Sequence[Any], labels: Any, weights: Any) -> float:
            predicted = self.predict(images, channel_order=channel_order)
            is_right = predicted == self._model.as_own(labels, len(images))
            return float(np.average(is_right, weights=weights))

        return on_readable(accuracy, self._n_threads(), images, labels, weights)

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes

    @property
    def held_out_score_(self) -> float | None:
        return self._model.stack.held_out_score

    @property
    def size_(self) -> tuple[int, int]:
        return self._model.framing.size

    def __sklearn_tags__(self) -> Any:
        """For scikit-learn's cross-validation and searches."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())
