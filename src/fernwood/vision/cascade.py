"""Boosted cascades that find objects in images."""

from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from .._docstrings import DETECTOR
from .._engine.cascade.structure import DEEPEST_SOFT_TREE, Cascade
from .._models.cascade import OPENCV_THRESHOLD, CascadeModel
from .._parameters import NONE, Rule, estimator, number, one_of, whole
from ._base import DETECTOR_RULES, BaseDetector

if TYPE_CHECKING:
    from .._data.images.detection_set import DetectionSet


@estimator(DETECTOR)
class CascadeDetector(BaseDetector[CascadeModel]):
    """Learn classes of objects from examples, and find them at any place and size.

    Windows slide over an image pyramid, and boosted trees reject most places early. A second stage
    looks closely at the few that are left, names them, and tightens their boxes. A parameter left
    at None gets a value that suits the features.

    Parameters
    ----------
    features : {"auto", "channels", "haar", "lbp"}
        "channels", which "auto" chooses, is a soft cascade on aggregated channel features (ACF).
        "haar" and "lbp" are Viola-Jones cascades, which OpenCV can run too. They have one window,
        and a second stage only if there are several classes.
    window : (int, int) or None
        The width and height at which objects are learned. None chooses a window for each of the
        objects' shapes, with up to 24 pixels on the short side.
    flavor : {"gentle", "discrete", "real", "logit"}
        The kind of boosting.
    haar_shapes : {"basic", "extended", "tilted"}
        Viola and Jones's rectangles; those and centre-surround ones; or all of these and some
        turned by 45 degrees.
    n_stages : int or None
        The most stages. Each begins with new negatives.
    stage_size : int or None
        The most trees in a stage.
    max_depth : int or None
        The depth of a tree, from 1 to 4.
    learning_rate : float or None
        Shrinks each tree's votes. A lower one takes more trees and generalises better.
    hit_rate : float or None
        The share of the examples that a stage must keep. None lets a weak stage of channels keep
        a little less, for speed.
    false_alarm_rate : float
        A Haar or LBP stage ends when it passes no more than this share of its negatives.
    min_acceptance : float
        Training ends when a smaller share of the background windows passes.
    n_positives : int or None
        The views of objects that a stage learns from. Fewer shorten the second stage too.
    n_negatives : int or None
        The background windows that a stage learns from.

    Attributes
    ----------
    features_ : {"channels", "haar", "lbp"}
        The features that were learned.
    training_ : dict or None
        A record of the training, or None for a cascade from OpenCV.

        - `n_objects`, `n_held_out`: the objects learned from, and held out.
        - `hit_rate`, `false_per_megapixel`: on held-out data at `threshold_`; None without any.
        - `stop_reason`: "stages", "backgrounds", "positives", "features", "acceptance", "time",
          "held_out" or "size".
        - `stages`: for each, `n_trees`, `n_positives`, `n_negatives`, `hit_rate`,
          `false_alarm_rate`, `acceptance`, `held_out_hit_rate` and `held_out_recall`.
        - `windows`: with several, the `stages` and `stop_reason` of each. Those above are the
          first's.
        - `classes`: with held-out scenes, each class's `n_held_out`, `n_found` and `n_false`.
        - `split`, `held_out_split`: present for a data set with splits.

    See Also
    --------
    face_detector : A trained detector of faces.
    HoughForestDetector : Slower, but better on objects that are partly hidden.

    References
    ----------
    .. [1] P. Viola and M. Jones, "Rapid object detection using a boosted cascade of simple
       features", 2001.
    .. [2] L. Bourdev and J. Brandt, "Robust object detection via soft cascade", 2005.
    .. [3] P. Dollár, R. Appel, S. Belongie and P. Perona, "Fast feature pyramids for object
       detection", 2014.
    .. [4] Z. Cai and N. Vasconcelos, "Cascade R-CNN: delving into high quality object detection",
       2018.

    Examples
    --------
    >>> import numpy as np
    >>> import fernwood as fw
    >>> random = np.random.default_rng(0)
    >>> cross = np.full((24, 24), 40, np.uint8)
    >>> cross[9:15, 3:21] = cross[3:21, 9:15] = 220
    >>> clutter = random.integers(0, 256, (4, 50, 50), np.uint8).repeat(4, 1).repeat(4, 2)
    >>> detector = fw.CascadeDetector(n_positives=500, n_negatives=500, n_stages=6, random_state=0)
    >>> detector = detector.fit([cross], backgrounds=clutter)
    >>> scene = clutter[0].T.copy()
    >>> scene[56:104, 96:144] = cross.repeat(2, 0).repeat(2, 1)
    >>> x, y, width, height = detector.detect(scene).boxes[0].tolist()
    >>> round(x + width / 2, -1), round(y + height / 2, -1)
    (120.0, 80.0)
    """

    features: str = field(default="auto", kw_only=False)
    window: tuple[int, int] | None = field(default=None, kw_only=False)
    flavor: str = "gentle"
    haar_shapes: str = "extended"
    n_stages: int | None = None
    stage_size: int | None = None
    max_depth: int | None = None
    learning_rate: float | None = None
    hit_rate: float | None = None
    false_alarm_rate: float = 0.5
    min_acceptance: float = 0.0
    n_positives: int | None = None
    n_negatives: int | None = None
    augment: bool = True
    mirror: bool = True
    validation_fraction: float = 0.1
    memory_limit: float = 2e9
    time_budget: float | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _short_side: ClassVar[int] = 24
    _model_class = CascadeModel
    _rules: ClassVar[dict[str, Rule]] = {
        **DETECTOR_RULES,
        "features": one_of(["auto", "channels", "haar", "lbp"]),
        "flavor": one_of(["discrete", "real", "gentle", "logit"]),
        "haar_shapes": one_of(["basic", "extended", "tilted"]),
        "n_stages": whole(1, 1000) | NONE,
        "stage_size": whole(1, 5000) | NONE,
        "max_depth": whole(1, DEEPEST_SOFT_TREE) | NONE,
        "learning_rate": number(0.01, 1) | NONE,
        "hit_rate": number(0.5, 1) | NONE,
        "false_alarm_rate": number(0, 0.99),
        "min_acceptance": number(0, 1),
        "n_positives": whole(1, 10_000_000) | NONE,
        "n_negatives": whole(1, 10_000_000) | NONE,
    }

    @property
    def features_(self) -> str:
        return self._model.features

    def _is_for_opencv(self) -> bool:
        return self.features in ("haar", "lbp")

    def _train(self, given: "DetectionSet", checkpoint: Path | None) -> CascadeModel:
        from ._detector_training import train_cascade  # SciPy is slow to import

        return train_cascade(self, given, checkpoint)


def detector_of(cascade: Cascade, threshold: float | None) -> CascadeDetector:
    """A fitted detector around a cascade that was read from one of OpenCV's files."""
    model = CascadeModel(cascade, threshold=OPENCV_THRESHOLD if threshold is None else threshold)
    return CascadeDetector(cascade.kind)._adopt(model)
