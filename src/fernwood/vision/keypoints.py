"""Finding a flat target with random ferns (Özuysal, Calonder, Lepetit and Fua, 2010)."""

from typing import Any, ClassVar, Self

import numpy as np

from .._data.images.planes import as_bytes, grey_pixels
from .._engine.imaging.resize import halved, resized
from .._engine.imaging.warp import outline_of
from .._engine.keypoints.matching import match_corners
from .._engine.keypoints.pixel_tests import PixelTests
from .._engine.keypoints.pyramid import LEVEL_RATIO, PATCH, REACH, Level, smoothed
from .._models.keypoints import MOST_FERNS, MOST_KEYPOINTS, MOST_TESTS, FittedKeypoints
from .._parameters import Rule, check_parameter, check_parameters, estimator, whole
from .._runtime.progress import progress
from .._runtime.rng import seed_of
from .._runtime.threads import run_all
from .._warnings import warn
from ._location import Location, location_of
from ._model import ImageModel

_SHORTEST_SIDE = 64
_FEWEST_KEYPOINTS = 20
_MOST_TABLE_BYTES = 1_000_000_000
_WORKING_PIXELS, _WORKING_SIDE = 400_000, 1200  # a larger target is learned from a smaller copy
_PATCHES_A_BLOCK = 2048


@estimator
class KeypointFerns(ImageModel):
    """Learns a flat target from one picture, and finds it in others.

    Each of `n_keypoints` corners of the target is a class. `n_estimators` ferns of `n_tests` pixel
    comparisons learn them from `n_views` random views, and then name `n_corners` of each scene.

    >>> blocks = np.random.default_rng(0).integers(0, 256, (20, 25), np.uint8)
    >>> target = blocks.repeat(8, axis=0).repeat(8, axis=1)
    >>> ferns = KeypointFerns(n_views=200, random_state=0).fit(target)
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
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _model_class: ClassVar[Any] = FittedKeypoints
    _rules: ClassVar[dict[str, Rule]] = {
        "n_keypoints": whole(_FEWEST_KEYPOINTS, MOST_KEYPOINTS),
        "n_estimators": whole(1, MOST_FERNS),
        "n_tests": whole(1, MOST_TESTS),
        "n_views": whole(1, 1_000_000),
        "n_corners": whole(1, 100_000),
    }

    def fit(self, target: Any, *, channel_order: str = "rgb") -> Self:
        """Learn an array or an image file that shows the target head-on, and nothing else."""
        from .._engine.keypoints.training import (
            N_TRIAL_VIEWS,
            KeypointTrainer,
        )  # SciPy is slow to import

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
        self._learned = FittedKeypoints((width, height), keypoints, tests, tables)
        self._warn_unless_found_in(working)
        return self

    def locate(self, scene: Any, *, channel_order: str = "rgb") -> Location:
        """Where the target is in an array or an image file.

        The result has `homography` and `outline`, which are None if the target is not there,
        the matched `target_points` and `scene_points`, and a `confidence`.
        """
        size, keypoints, tests, tables = self._model
        check_parameter(self, "n_corners")
        grey = grey_pixels(scene, channel_order)
        matches = match_corners(grey, self.n_corners, keypoints, tests, tables, self._n_threads())
        return location_of(matches, size)

    def predict(self, patches: Any) -> np.ndarray:
        """For grey (n, 32, 32) patches, the index in `keypoints_` of the one at each centre."""
        fitted, patches = self._model, np.asarray(patches)
        if patches.shape[1:] != (PATCH, PATCH):
            raise ValueError(
                f"Patches must be grey, with the shape (n, {PATCH}, {PATCH}); got {patches.shape}."
            )
        patches = as_bytes(patches.reshape(-1, PATCH)).reshape(patches.shape)

        def of_block(first: int) -> np.ndarray:
            block = patches[first : first + _PATCHES_A_BLOCK]
            # Set apart, so that they can be smoothed as one image.
            apart = np.pad(block, ((0, 0), (REACH, REACH), (0, 0)), "edge")
            tops = REACH + apart.shape[1] * np.arange(len(block))
            centres = np.column_stack([np.zeros_like(tops), tops]) + PATCH // 2
            leaves, _ = fitted.tests.apply(smoothed(apart.reshape(-1, PATCH)), centres)
            return fitted.tables.leaders(leaves)[0]

        blocks = run_all(of_block, range(0, len(patches), _PATCHES_A_BLOCK), self._n_threads())
        return np.concatenate([np.empty(0, np.int64), *blocks])

    @property
    def keypoints_(self) -> np.ndarray:
        """A row for each class: x, y, and the side of its patch, in pixels of the target."""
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
