"""Hough forests, which find an object by the votes of its parts (Gall and Lempitsky, 2009)."""

from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._docstrings import DETECTOR
from .._engine.detection.search import DEFAULT_SCALE_FACTOR
from .._engine.pixels.forest import DEEPEST
from .._models.detector import search_range
from .._models.hough import HoughModel
from .._parameters import Rule, estimator, whole
from ._base import DETECTOR_RULES, BaseDetector

if TYPE_CHECKING:
    from .._data.images.detection_set import DetectionSet


@estimator(DETECTOR)
class HoughForestDetector(BaseDetector[HoughModel]):
    """Learn one or more classes of objects, and find them by the votes of their parts.

    Patches of an image go down the trees, and their leaves vote for where an object's centre is.
    The votes peak at objects, even if they are partly hidden. A second stage then checks each
    peak, names its class and tightens its box.

    Parameters
    ----------
    window : (int, int) or None
        The width and height at which objects are learned. None takes the examples' shape, with 16
        to 40 pixels on the short side.
    n_estimators : int
        The trees for each window, up to 200. They grow in three rounds, the later ones on hard
        examples.
    max_depth : int
        The most splits from the root to a leaf.
    min_samples_leaf : int
        The fewest patches in a leaf.
    n_candidates : int
        The random tests that a node tries.
    n_samples : int
        The patches that a tree learns from, half of them background.
    patch_size : int
        The span of a test, in pixels of the window; at most half of its short side is used.

    Attributes
    ----------
    training_ : dict
        A record of the training, as `CascadeDetector`'s but without `stages`. Its `stop_reason`
        is "trees" or "time".

    See Also
    --------
    CascadeDetector : Far quicker on large images.

    References
    ----------
    .. [1] J. Gall and V. Lempitsky, "Class-specific Hough forests for object detection", 2009.

    Examples
    --------
    >>> import numpy as np
    >>> import fernwood as fw
    >>> random = np.random.default_rng(0)
    >>> cross = np.full((24, 24), 40, np.uint8)
    >>> cross[9:15, 3:21] = cross[3:21, 9:15] = 220
    >>> clutter = random.integers(0, 256, (4, 50, 50), np.uint8).repeat(4, 1).repeat(4, 2)
    >>> detector = fw.HoughForestDetector(n_estimators=2, n_samples=5000, random_state=0)
    >>> detector = detector.fit([cross], backgrounds=clutter)
    >>> scene = clutter[0].T.copy()
    >>> scene[68:92, 108:132] = cross
    >>> votes = detector.vote_map(scene)
    >>> np.argwhere(votes == votes.max())[0].round(-1)
    array([ 80, 120])
    """

    window: tuple[int, int] | None = field(default=None, kw_only=False)
    n_estimators: int = 12
    max_depth: int = 18
    min_samples_leaf: int = 4
    n_candidates: int = 80
    n_samples: int = 60_000
    patch_size: int = 16
    augment: bool = True
    mirror: bool = True
    validation_fraction: float = 0.1
    memory_limit: float = 2e9
    time_budget: float | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _short_side: ClassVar[int] = 40
    _model_class = HoughModel
    _rules: ClassVar[dict[str, Rule]] = {
        **DETECTOR_RULES,
        "n_estimators": whole(1, 200),
        "max_depth": whole(1, DEEPEST),
        "min_samples_leaf": whole(1, 1_000_000),
        "n_candidates": whole(1, 10_000),
        "n_samples": whole(100, 10_000_000),
        "patch_size": whole(2, 128),
    }

    def vote_map(
        self,
        image: Any,
        min_size: Any = None,
        max_size: Any = None,
        *,
        scale_factor: float = DEFAULT_SCALE_FACTOR,
        channel_order: str = "rgb",
    ) -> NDArray[np.float32]:
        """Score every pixel as the centre of an object.

        Returns
        -------
        ndarray of shape (height, width), float32
            The most votes over the sizes and windows: about the share of a window's patches that
            vote there. These are not the scores of `detect`, which the second stage gives.
        """
        search = search_range(self.window_, min_size, max_size, scale_factor, None)
        return self._model.vote_map(image, search, channel_order, self._n_threads())

    def _train(self, given: "DetectionSet", checkpoint: Path | None) -> HoughModel:
        from ._detector_training import train_hough_forest  # SciPy is slow to import

        return train_hough_forest(self, given, checkpoint)
