"""What a HoughForestDetector has learned."""

from typing import Any, NamedTuple, Self

from .._data.images.value_range import ValueRange
from .._engine.hough.voting import HoughForest
from .detector import stored_threshold


class FittedHough(NamedTuple):
    finder: HoughForest
    threshold: float
    training: dict[str, Any]
    value_range: ValueRange | None = None

    def sizes(self) -> dict[str, int]:
        return self.finder.trees.counts() | {"n_votes": len(self.finder.votes.offsets)}

    def to_state(self) -> dict[str, Any]:
        return {
            "voter": self.finder.to_state(),
            "threshold": self.threshold,
            "training": self.training,
            "value_range": self.value_range and list(self.value_range),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        voter, threshold = HoughForest.from_state(state["voter"]), stored_threshold(state)
        return cls(voter, threshold, dict(state["training"]), ValueRange.from_state(state))
