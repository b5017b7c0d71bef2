"""What a file keeps of held-out rows: their calibration, and counts in bins of probability.

Whoever has a row can compute its probabilities, and would find them in a list of the rows' own.
"""

from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import narrowed, require, widened
from .decision import Basis, Calibration, Decision, Tally

FEWEST_ROWS = 10  # in a bin
_GROWTH = 0.02  # a bin also has this share of the rows above it, or below it if those are fewer
_WEIGHT_STEPS = 16  # in a doubling. The exact weight of a class in a bin could be that of one row


class Bins(NamedTuple):
    """Of one class's probability, from the highest down."""

    edges: np.ndarray  # the lower ones: short numbers in the gaps between rows
    sums: np.ndarray  # (bins, 2): the weights of the rows of that class, and of the others

    @classmethod
    def of(cls, probabilities: np.ndarray, is_own: np.ndarray, weights: Any) -> "Bins":
        ordered, n_rows = np.sort(probabilities)[::-1], len(probabilities)
        gaps, cuts = 1 + np.flatnonzero(ordered[:-1] - ordered[1:] > 1e-14), [0]
        gaps = gaps[gaps <= n_rows - FEWEST_ROWS]
        while True:
            size = max(FEWEST_ROWS, int(_GROWTH * min(cuts[-1], n_rows - cuts[-1])))
            if (at := gaps.searchsorted(cuts[-1] + size)) == len(gaps):
                break
            cuts.append(int(gaps[at]))
        firsts = np.array(cuts[1:], int)
        edges = np.r_[_short_between(ordered[firsts], ordered[firsts - 1]), 0.0]
        cells = 2 * np.searchsorted(-edges, -probabilities) + ~is_own
        sums = np.bincount(cells, weights, 2 * len(edges)).reshape(-1, 2)
        if weights is not None:
            with np.errstate(divide="ignore"):
                sums = np.exp2(np.round(np.log2(sums) * _WEIGHT_STEPS) / _WEIGHT_STEPS)
        return cls(edges, sums.astype(np.float32))


def _short_between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    middles = (lows + highs) / 2
    rounded = np.array([middles.round(digits) for digits in range(1, 17)])
    firsts = (np.abs(rounded - middles) <= (highs - lows) / 4).argmax(axis=0)
    return rounded[firsts, np.arange(len(middles))]


class HeldOutCounts(NamedTuple):
    """It stands in for `HeldOut` in making choices, but cannot score them."""

    basis: Basis
    calibration: Calibration
    raw: list[Bins]  # of each class
    calibrated: list[Bins]  # none for two classes, whose order no calibration changes

    def calibrate(self, decision: Decision, has_logits: bool) -> Decision:
        changed = decision._replace(calibration=self.calibration, calibrated_on=self.basis)
        return self.choose(changed)

    def choose(self, decision: Decision) -> Decision:
        if decision.goal is None or (positive := decision.positive) is None:
            return decision
        edges, sums = self.raw[positive]
        if decision.calibration and self.calibrated:
            if decision.calibrated_on != self.basis:
                raise ValueError(
                    "The model was calibrated on other rows than it held out, and saved; give X "
                    "and y to choose its threshold on."
                )
            edges, sums = self.calibrated[positive]
        elif decision.calibration:
            pairs = np.c_[1 - edges, edges] if positive else np.c_[edges, 1 - edges]
            edges = np.r_[decision.probabilities(pairs)[:-1, positive], 0.0]
        tally = Tally(edges, *sums.cumsum(axis=0, dtype=np.float64).T)
        if not (tally.hits[-1] and tally.false_alarms[-1]):
            raise ValueError(
                f"To choose a threshold takes rows of the positive class and of another, which "
                f"the {self.basis} lack; give more rows."
            )
        threshold = float(np.r_[1.0, edges][decision.goal.last_flagged(tally) + 1])
        return decision._replace(threshold=threshold, chosen_on=self.basis)

    def to_state(self) -> dict[str, Any]:
        edges, sums = zip(*self.raw, *self.calibrated, strict=True)
        return self.basis.to_state() | {
            "calibration": self.calibration.to_state(),
            "sizes": narrowed(np.array(list(map(len, edges)))),
            "edges": np.concatenate(edges),
            "sums": np.concatenate(sums),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_classes: int) -> "HeldOutCounts | None":
        if "labels" in state:  # it lists the rows themselves, which are not to be passed on
            return None
        sizes = widened(state["sizes"], np.int32, (2 * n_classes if n_classes > 2 else 2,))
        ends = sizes.cumsum(dtype=np.int64)
        edges = widened(state["edges"], np.float64, (ends[-1],))
        sums = widened(state["sums"], np.float32, (ends[-1], 2))
        is_sound = sizes.min() > 0 and ((edges >= 0) & (edges <= 1)).all()
        is_sound = is_sound and np.isfinite(sums).all() and sums.min() >= 0
        require(is_sound, "its held-out rows are damaged")
        bins = list(map(Bins, np.split(edges, ends[:-1]), np.split(sums, ends[:-1])))
        calibration = Calibration.from_state(state["calibration"], n_classes)
        return cls(Basis.from_state(state), calibration, bins[:n_classes], bins[n_classes:])
