"""Finding a flat target with random ferns (Özuysal, Calonder, Lepetit and Fua, 2010)."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._data.images.planes import grey_pixels
from .._docstrings import COMMON, IMAGES
from .._engine.imaging.resize import halved, resized
from .._engine.imaging.warp import outline_of
from .._engine.keypoints.pixel_tests import PixelTests
from .._engine.keypoints.pyramid import LEVEL_RATIO, PATCH, Level
from .._models.keypoints import (
    MOST_FERNS,
    MOST_KEYPOINTS,
    MOST_TESTS,
    Calibration,
    KeypointModel,
    Location,
)
from .._parameters import Rule, check_parameter, check_parameters, estimator, whole
from .._runtime.progress import progress
from .._runtime.rng import seed_of
from .._warnings import warn
from ._base import ImageEstimator

_SHORTEST_SIDE = 64
_FEWEST_KEYPOINTS = 20
_MOST_TABLE_BYTES = 1_000_000_000
_WORKING_PIXELS, _WORKING_SIDE = 400_000, 1200  # a larger target is learned from a smaller copy


@estimator(COMMON + IMAGES)
class KeypointFerns(ImageEstimator[KeypointModel]):
    """Learn a flat target from one picture, and find it in others.

    Each of the target's most repeatable corners is a class, which random ferns learn from
    synthetic views. A scene's corners are classified, and RANSAC fits a homography to the matches.
    A model takes `n_keypoints * n_estimators * 2**n_tests` bytes; more than 1 GB is refused.

    Parameters
    ----------
    n_keypoints : int
        The most corners of the target to learn, from 20 to 10,000.
    n_estimators : int
        The number of ferns, up to 256.
    n_tests : int
        The pixel comparisons in a fern, up to 14.
    n_views : int
        The random views to learn from.
    n_corners : int
        The most corners of a scene to look at. It can be changed without a new fit.

    Attributes
    ----------
    keypoints_ : ndarray of shape (n, 3)
        A row for each class: x, y and the side of its patch, in pixels of the target.
    target_size_ : (int, int)
        The target's width and height.

    References
    ----------
    .. [1] M. Özuysal, M. Calonder, V. Lepetit and P. Fua, "Fast keypoint recognition using random
       ferns", 2010.

    Examples
    --------
    >>> import numpy as np
    >>> import fernwood as fw
    >>> blocks = np.random.default_rng(0).integers(0, 256, (20, 25), np.uint8)
    >>> target = blocks.repeat(8, axis=0).repeat(8, axis=1)
    >>> ferns = fw.KeypointFerns(n_views=200, random_state=0).fit(target)
    >>> scene = np.pad(np.rot90(target), 50)
    >>> ferns.locate(scene).outline[0].round(-1)  # the top left corner is now at the bottom
    array([ 50., 250.])
    >>> print(ferns.locate(np.zeros((480, 640))).homography)
    None
    """

    n_keypoints: int = 1000
    n_estimators: int = 32
    n_tests: int = 9
    n_views: int = 750
    n_corners: int = 2000
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _model_class = KeypointModel
    _rules: ClassVar[dict[str, Rule]] = {
        "n_keypoints": whole(_FEWEST_KEYPOINTS, MOST_KEYPOINTS),
        "n_estimators": whole(1, MOST_FERNS),
        "n_tests": whole(1, MOST_TESTS),
        "n_views": whole(1, 1_000_000),
        "n_corners": whole(1, 100_000),
    }

    def fit(self, target: Any, *, channel_order: str = "rgb") -> Self:
        """Learn the target.

        Parameters
        ----------
        target : array-like or path
            A picture that shows the target head-on and nothing else, at least 64 pixels a side.

        Returns
        -------
        self
            The trained model.

        Raises
        ------
        ValueError
            If the target is too small or too plain.

        Warns
        -----
        UserWarning
            If the target is then not found in its own picture.
        """
        # SciPy is slow to import.
        from .._engine.keypoints.training import N_TRIAL_VIEWS, KeypointTrainer

        check_parameters(self)
        self._check_table_size()
        grey = grey_pixels(target, channel_order)
        (height, width), working = grey.shape, _working_copy(grey)
        random = np.random.default_rng(seed_of(self.random_state))
        with progress("Learning views", N_TRIAL_VIEWS + self.n_views, self.verbose) as advance:
            trainer = KeypointTrainer(working, random, self._n_threads(), advance)
            keypoints = trainer.stable_keypoints(self.n_keypoints)
            if len(keypoints.points) < _FEWEST_KEYPOINTS:
                raise ValueError(
                    f"The target has too few corners to be recognised ({len(keypoints.points)} of "
                    f"the {_FEWEST_KEYPOINTS} needed); use a larger or more detailed picture."
                )
            tests = PixelTests.draw(self.n_estimators, self.n_tests, random)
            tables = trainer.tables(keypoints, tests, self.n_views)
        copy = Level(working, np.divide(grey.shape, working.shape)[::-1])
        keypoints = keypoints._replace(
            points=copy.to_image(keypoints.points),
            levels=keypoints.levels + round(np.log(copy.scale[0]) / np.log(LEVEL_RATIO)),
        )
        self._adopt(KeypointModel((width, height), keypoints, tests, tables))
        self._warn_unless_found_in(working)
        return self

    def locate(
        self,
        scene: Any,
        *,
        channel_order: str = "rgb",
        camera: ArrayLike | None = None,
        distortion: ArrayLike | None = None,
        target_width: float | None = None,
    ) -> Location:
        """Find the target in a scene.

        Parameters
        ----------
        scene : array-like or path
            An image file, or a grey, RGB or RGBA array.
        camera : array-like of shape (3, 3) or None
            The camera matrix, `[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]`, to get the target's pose.
        distortion : array-like or None
            That camera's 4, 5, 8, 12 or 14 distortion coefficients, in OpenCV's order.
        target_width : float or None
            The target's real width, which sets the pose's unit of length. None: its own pixels.

        Returns
        -------
        Location
            The `homography` and `outline`, the matched `target_points` and `scene_points`, and a
            `confidence`. If the target is not there it is false, and the first two are None.
            With a `camera`, also its `rotation` and `translation`.
        """
        model = self._model
        check_parameter(self, "n_corners")
        calibration = Calibration.checked(camera, distortion, target_width)
        return model.locate(scene, self.n_corners, channel_order, self._n_threads(), calibration)

    def predict(self, patches: Any) -> NDArray[np.int64]:
        """Classify patches as the target's keypoints.

        Parameters
        ----------
        patches : array-like of shape (n_patches, 32, 32)
            Grey squares around corners, at any rotation.

        Returns
        -------
        ndarray of shape (n_patches,)
            Indices into `keypoints_`. A patch from elsewhere gets one too.
        """
        return self._model.predict(patches, self._n_threads())

    @property
    def keypoints_(self) -> NDArray[np.float64]:
        points, _, levels = self._model.keypoints
        return np.column_stack([points, PATCH * LEVEL_RATIO**levels])

    @property
    def target_size_(self) -> tuple[int, int]:
        return self._model.size

    def _check_table_size(self) -> None:
        n_bytes = int(self.n_estimators) * int(self.n_keypoints) << int(self.n_tests)
        if n_bytes > _MOST_TABLE_BYTES:
            raise ValueError(
                f"The tables would take {n_bytes / 1e9:.1f} GB, over the limit of "
                f"{_MOST_TABLE_BYTES / 1e9:g} GB; lower n_tests, n_estimators or n_keypoints."
            )

    def _warn_unless_found_in(self, picture: np.ndarray) -> None:
        """A chessboard has many corners, but none that can be told from the others."""
        outline, (height, width) = self.locate(picture).outline, picture.shape
        if outline is None or np.abs(outline - outline_of((width, height))).max() > PATCH:
            warn(
                "The target is not recognised even in its own picture; it needs more corners that "
                "look unlike each other, or larger settings."
            )


def _working_copy(grey: np.ndarray) -> np.ndarray:
    """The target, shrunk by whole levels until its views are quick to make."""
    height, width = grey.shape
    excess = max((grey.size / _WORKING_PIXELS) ** 0.5, max(width, height) / _WORKING_SIDE, 1)
    n_levels = int(np.ceil(np.log(excess) / np.log(LEVEL_RATIO)))
    if min(width, height) / LEVEL_RATIO**n_levels < _SHORTEST_SIDE:
        raise ValueError(
            f"The target, {width}x{height}, is too {'narrow' if n_levels else 'small'}; use a "
            f"picture of at least {_SHORTEST_SIDE} pixels a side, its sides within a ratio of 12."
        )
    for _ in range(n_levels // 2):
        grey = halved(grey)
    height, width = np.rint(np.divide(grey.shape, LEVEL_RATIO ** (n_levels % 2))).astype(int)
    return resized(grey, (width, height))
