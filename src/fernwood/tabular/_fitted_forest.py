"""What a forest keeps besides its trees."""

from dataclasses import dataclass, field
from typing import Any, Self

from .._data.bootstrap import Sample, parts_of_samples, samples_from
from .._data.schema import Schema
from .._data.targets import Outputs
from .._engine.arrays import require
from .._engine.trees.predict.intervals import IntervalCalibration
from .._engine.trees.predict.quantiles import TrainingTargets
from .._models.tree_ensemble import FittedTrees


@dataclass(frozen=True, eq=False)
class FittedForest(FittedTrees):
    samples: list[Sample] = field(default_factory=list)  # none if trees grew on shards of a table
    targets: TrainingTargets | None = None  # for quantiles
    calibration: IntervalCalibration | None = None  # for intervals

    def parts(self) -> dict[str, Any]:
        return super().parts() | {
            "samples": parts_of_samples(self.samples),
            "targets": self.targets and self.targets.to_state(),
            "calibration": self.calibration and self.calibration.to_state(),
        }

    @classmethod
    def from_parts(cls, schema: Schema, outputs: Outputs, parts: dict[str, Any]) -> Self:
        fitted, samples = super().from_parts(schema, outputs, parts), samples_from(parts["samples"])
        require(len(samples) in (0, len(fitted.trees)), "a tree's sample is missing")
        targets = parts["targets"] and TrainingTargets.from_state(parts["targets"], fitted.n_nodes)
        stored = parts.get("calibration")  # format 1 has none
        calibration = IntervalCalibration.from_state(stored) if stored else None
        return fitted.sharing_predictors(
            samples=samples, targets=targets or None, calibration=calibration
        )
