"""A trained cascade: Viola-Jones stages on Haar or LBP features, or a soft cascade on ACF."""

import functools
from dataclasses import dataclass
from typing import Any, Self

from .._engine.arrays import require
from .._engine.cascade.scanner import Scanner
from .._engine.cascade.structure import Cascade, check, joined
from .detector import DetectorModel

OPENCV_THRESHOLD = 2.5  # about as strict as OpenCV's default of three neighbours


@dataclass(frozen=True, eq=False)
class CascadeModel(DetectorModel):
    cascade: Cascade
    others: tuple[Cascade, ...] = ()  # of further windows

    noun = "CascadeDetector"

    @functools.cached_property
    def proposer(self) -> Scanner:
        return Scanner(self.cascade, others=self.others, finds_cut=bool(self.second_stage))

    @property
    def features(self) -> str:
        return self.cascade.kind

    def sizes(self) -> dict[str, int]:
        # In a soft cascade's arrays every tree is a stage, so count those of training.
        n_stages = len(self.training["stages"] if self.training else self.cascade.stage_sizes)
        n_trees, n_nodes = len(self.proposer.cascade.tree_sizes), len(self.proposer.cascade.tests)
        return {"n_stages": n_stages, "n_trees": n_trees, "n_nodes": n_nodes}

    def to_state(self) -> dict[str, Any]:
        others = [one.to_state() for one in self.others]
        return {"cascade": self.cascade.to_state(), "others": others, **super().to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        stored, training = [state["cascade"], *state.get("others", ())], state["training"]
        shared = cls.shared_fields(state, len(stored))
        require(training is None or type(training["stages"]) is list, "it has no list of stages")
        first, *others = cascades = [Cascade.from_state(one) for one in stored]
        if others:
            require(all(one.is_soft for one in cascades), "its windows cannot share a scan")
            check(functools.reduce(joined, cascades))
        return cls(first, tuple(others), **shared)
