"""What a CascadeDetector has learned."""

import functools
from dataclasses import dataclass
from typing import Any, Self

from .._data.images.value_range import ValueRange
from .._engine.arrays import require
from .._engine.cascade.scanner import Scanner
from .._engine.cascade.structure import Cascade
from .detector import stored_threshold

USUAL_THRESHOLD = 2.5  # for a cascade from OpenCV: about as strict as its three neighbours


@dataclass(frozen=True)
class FittedCascade:
    cascade: Cascade
    threshold: float = USUAL_THRESHOLD
    training: dict[str, Any] | None = None  # plain values; a cascade from OpenCV has none
    value_range: ValueRange | None = None

    @functools.cached_property
    def finder(self) -> Scanner:
        return Scanner(self.cascade)

    def sizes(self) -> dict[str, int]:
        n_stages = len(self.training["stages"] if self.training else self.cascade.stage_sizes)
        n_trees, n_nodes = len(self.cascade.tree_sizes), len(self.cascade.tests)
        return {"n_stages": n_stages, "n_trees": n_trees, "n_nodes": n_nodes}

    def to_state(self) -> dict[str, Any]:
        return {
            "cascade": self.cascade.to_state(),
            "threshold": self.threshold,
            "training": self.training,
            "value_range": self.value_range and list(self.value_range),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        threshold, training = stored_threshold(state), state["training"]
        require(training is None or type(training["stages"]) is list, "it has no list of stages")
        return cls(
            Cascade.from_state(state["cascade"]), threshold, training, ValueRange.from_state(state)
        )
