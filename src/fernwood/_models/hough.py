"""A trained Hough forest (Gall and Lempitsky, 2009)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._engine.arrays import require
from .._engine.detection.search import InTurn, SearchRange, scales_of
from .._engine.hough.voting import HoughForest
from .detector import DetectorModel


@dataclass(frozen=True, eq=False)
class HoughModel(DetectorModel):
    forest: HoughForest
    others: tuple[HoughForest, ...] = ()  # of further windows

    noun = "HoughForestDetector"
    features = "patches"

    @property
    def proposer(self) -> InTurn:
        return InTurn([self.forest, *self.others])

    def vote_map(
        self, image: Any, search: SearchRange, channel_order: str, n_threads: int
    ) -> np.ndarray:
        """The greatest of the pyramid levels' score maps, each enlarged to the image."""
        planes = self.planes_of(image, channel_order)[: self.forest.n_planes]
        best = np.zeros(planes.shape[1:], np.float32)
        for forest in (self.forest, *self.others) if best.size else ():
            scales = scales_of(forest.window, np.array(best.shape[::-1]), search)
            for scores in forest.for_each_level(lambda level, _: level, planes, scales, n_threads):
                sides: Any = zip(best.shape, scores.shape, strict=True)
                nearest = [(2 * np.arange(whole) + 1) * own // (2 * whole) for whole, own in sides]
                np.maximum(best, scores[np.ix_(*nearest)], out=best)
        return best

    def sizes(self) -> dict[str, int]:
        forests = self.forest, *self.others
        counts = [one.trees.counts() | {"n_votes": len(one.votes.offsets)} for one in forests]
        totals = {name: [own[name] for own in counts] for name in counts[0]}
        return {name: (max if "depth" in name else sum)(own) for name, own in totals.items()}

    def to_state(self) -> dict[str, Any]:
        others = [one.to_state() for one in self.others]
        return {"voter": self.forest.to_state(), "others": others, **super().to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        stored = [state["voter"], *state.get("others", ())]
        shared = cls.shared_fields(state, len(stored))
        require(isinstance(shared["training"], dict), "it has no record of its training")
        first, *others = map(HoughForest.from_state, stored)
        require(
            all(one.n_planes == first.n_planes for one in others), "its forests differ in colour"
        )
        return cls(first, tuple(others), **shared)
