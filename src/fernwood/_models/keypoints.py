"""All that keypoint ferns learn from a target, and the form in which it is saved."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import narrowed, require, widened
from .._engine.ferns.counts import SPARE_BYTES, LikelihoodTables
from .._engine.keypoints.matching import Keypoints
from .._engine.keypoints.pixel_tests import RADIUS, PixelTests

MOST_FERNS, MOST_TESTS, MOST_KEYPOINTS = 256, 14, 10_000


class FittedKeypoints(NamedTuple):
    size: tuple[int, int]
    keypoints: Keypoints
    tests: PixelTests
    tables: LikelihoodTables

    def sizes(self) -> dict[str, int]:
        n_ferns, n_tests = self.tests.pairs.shape[:2]
        return {
            "n_keypoints": len(self.keypoints.points),
            "n_ferns": n_ferns,
            "n_tests": n_tests,
            "n_bytes": self.tables.evidence.nbytes - SPARE_BYTES,
        }

    def to_state(self) -> dict[str, Any]:
        return {
            "size": narrowed(np.array(self.size)),
            "points": self.keypoints.points,
            "angles": self.keypoints.angles,
            "levels": narrowed(self.keypoints.levels),
            "pairs": self.tests.pairs,
            "evidence": self.tables.evidence[:-SPARE_BYTES],
            "step": self.tables.step,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "FittedKeypoints":
        (n_ferns, n_tests), count = state["pairs"].shape[:2], len(state["points"])
        require(0 < n_ferns <= MOST_FERNS and 0 < n_tests <= MOST_TESTS, "its ferns are impossible")
        require(0 < count <= MOST_KEYPOINTS, "its number of keypoints is impossible")
        width, height = widened(state["size"], np.int32, (2,)).tolist()
        points = widened(state["points"], np.float64, (count, 2))
        angles = widened(state["angles"], np.float64, (count,))
        levels = widened(state["levels"], np.int64, (count,))
        pairs = widened(state["pairs"], np.float64, (n_ferns, n_tests, 2, 2))
        evidence = widened(state["evidence"], np.uint8, (n_ferns * count << n_tests,))
        require(((points >= 0) & (points < (width, height))).all(), "a keypoint is off the target")
        require((np.abs(angles) < 4).all() and levels.max() < 32, "a keypoint is impossible")
        require((np.hypot(*pairs.T) < RADIUS + 0.1).all(), "a test is outside its patch")
        require(
            isinstance(state["step"], float) and 0 < state["step"] < 1, "its tables have no scale"
        )
        tables = LikelihoodTables(
            np.pad(evidence, (0, SPARE_BYTES)), 2**n_tests, state["step"], np.zeros(count)
        )
        return cls((width, height), Keypoints(points, angles, levels), PixelTests.of(pairs), tables)
