"""How an ensemble draws each member's training rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._engine.bootstrap import draw_counts
from .._runtime.streams import new_stream
from ._frames import categorize
from ._model import TrainingSet


@dataclass(frozen=True)
class Bags:
    """Draws units, which are rows or groups, evenly.

    Weights multiply the counts afterwards. Drawing by weight would put a heavy row in every bag,
    and leave it without an out-of-bag vote.
    """

    n_units: int
    n_draws: int
    unit_of_row: np.ndarray | None  # for the rows with weight; None where rows are the units
    with_replacement: bool

    @classmethod
    def over(
        cls,
        data: TrainingSet,
        groups: Any,
        max_samples: float | None,
        with_replacement: bool = True,
    ) -> "Bags":
        n_units, unit_of_row = len(data.kept), None
        if groups is not None:
            units, unit_of_row = np.unique(
                _group_numbers(groups, len(data.X))[data.kept], return_inverse=True
            )
            n_units = len(units)
        n_draws = max(int((max_samples or 1) * n_units), 1)
        if isinstance(max_samples, Integral):
            n_draws = int(max_samples)
        if n_draws > n_units and not with_replacement:
            raise ValueError(
                f"Without bootstrap, max_samples cannot pass the {n_units:,} there are."
            )
        return cls(n_units, n_draws, unit_of_row, with_replacement)

    def draw(self, stream: np.ndarray) -> np.ndarray:
        """How often each row with weight is in the bag. A fresh stream draws the same bag again."""
        counts = draw_counts(self.n_units, self.n_draws, stream, self.with_replacement)
        return counts if self.unit_of_row is None else counts[self.unit_of_row]

    def holds(self, data: TrainingSet, seed: int) -> np.ndarray:
        """Which of all rows are in the bag of the member with this seed."""
        in_bag = np.zeros(len(data.X), bool)
        in_bag[data.kept] = self.draw(new_stream(seed)) > 0
        return in_bag


def _group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    labels = np.asarray(groups, object)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but needs one label for {n_rows} rows.")
    numbers = categorize(labels.tolist()).codes
    if (numbers < 0).any():
        raise ValueError(f"groups has a missing value, in row {numbers.argmin()}.")
    return numbers
