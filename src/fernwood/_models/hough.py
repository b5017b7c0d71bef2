"""A trained Hough forest (Gall and Lempitsky, 2009)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._engine.arrays import require
from .._engine.detection.search import SearchRange, scales_of
from .._engine.hough.voting import HoughForest
from .detector import DetectorModel


@dataclass(frozen=True, eq=False)
class HoughModel(DetectorModel):
    forest: HoughForest

    noun = "HoughForestDetector"
    features = "patches"

    @property
    def detector(self) -> HoughForest:
        return self.forest

    def vote_map(
        self, image: Any, search: SearchRange, channel_order: str, n_threads: int
    ) -> np.ndarray:
        """The greatest of the pyramid levels' score maps, each enlarged to the image."""
        planes = self.planes_of(image, channel_order)
        best = np.zeros(planes.shape[1:], np.float32)
        scales = scales_of(self.forest.window, np.array(best.shape[::-1]), search)
        levels = (
            self.forest.for_each_level(lambda scores, _: scores, planes, scales, n_threads)
            if best.size
            else ()
        )
        for scores in levels:
            sides: Any = zip(best.shape, scores.shape, strict=True)
            nearest = [(2 * np.arange(whole) + 1) * own // (2 * whole) for whole, own in sides]
            np.maximum(best, scores[np.ix_(*nearest)], out=best)
        return best

    def sizes(self) -> dict[str, int]:
        return self.forest.trees.counts() | {"n_votes": len(self.forest.votes.offsets)}

    def to_state(self) -> dict[str, Any]:
        return {"voter": self.forest.to_state(), **super().to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        shared = cls.shared_fields(state)
        require(isinstance(shared["training"], dict), "it has no record of its training")
        return cls(HoughForest.from_state(state["voter"]), **shared)
