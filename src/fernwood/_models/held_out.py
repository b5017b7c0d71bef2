"""Probabilities of rows that did not shape them: what calibration and thresholds are chosen on."""

from typing import NamedTuple

import numpy as np

from .._engine.arrays import power_of_two_near
from .decision import Basis, Calibration, Decision, Tally
from .fingerprint import Fingerprint
from .held_out_counts import FEWEST_ROWS, Bins, HeldOutCounts

_N_FOLDS = 5
_LIGHTEST = 1e-30  # beside the heaviest row
_MOST_CELLS, _MOST_CLASSES = 200_000, 1000  # of those that a model keeps


class HeldOut(NamedTuple):
    """Only in memory: a file or a pickle has them `counted`."""

    source: str  # one of `decision.SOURCES`
    probabilities: np.ndarray  # (rows, classes), not calibrated
    labels: np.ndarray  # class numbers
    weights: np.ndarray | None = None  # `sample_weight`; calibration is to undo `class_weight`
    folds: np.ndarray | None = None  # for `cross_fitted`
    fingerprint: Fingerprint | None = None  # unless they are training rows

    @staticmethod
    def rows_to_keep(n_rows: int, n_classes: int) -> np.ndarray:
        """The same random ones every time, ascending. None of them, if there is no choice."""
        most = _MOST_CELLS // n_classes if 1 < n_classes <= _MOST_CLASSES else 0
        if n_rows <= most:
            return np.arange(n_rows)
        return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))

    @classmethod
    def kept(
        cls,
        source: str,
        probabilities: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
        groups: np.ndarray | None,
        fingerprint: Fingerprint | None = None,
    ) -> "HeldOut | None":
        """As a model keeps them: compact, and not in the table's order."""
        if len(labels) < 2:
            return None
        random = np.random.default_rng(0)
        order = random.permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        places = np.arange(len(labels))  # which shares each class evenly among the folds
        if groups is not None:
            numbers = np.unique(groups[order], return_inverse=True)[1]
            places = random.permutation(numbers.max() + 1)[numbers]
        if weights is not None:
            weights = np.maximum(weights[order] / weights.max(), _LIGHTEST).astype(np.float32)
        return cls(
            source,
            probabilities[order].astype(np.float32),
            labels[order].astype(np.uint16),
            None if weights is None or not np.ptp(weights) else weights,
            (places % _N_FOLDS).astype(np.uint8),
            fingerprint,
        )

    def calibrate(self, decision: Decision, has_logits: bool) -> Decision:
        """A threshold that has a goal is chosen again, since its scale has changed."""
        if not np.ptp(self.labels):
            raise ValueError(f"The {self._basis} are all of one class; give rows of the others.")
        calibration = Calibration.fit(self.probabilities, self.labels, self._weights, has_logits)
        return self.choose(decision._replace(calibration=calibration, calibrated_on=self._basis))

    def choose(self, decision: Decision) -> Decision:
        """With the threshold that best meets its goal, if it has one."""
        if decision.goal is None:
            return decision
        is_positive = self.labels == decision.positive
        if is_positive.all() or not is_positive.any():
            raise ValueError(
                f"To choose a threshold takes rows of the positive class and of another, and "
                f"{is_positive.sum():,} of the {self._basis} are positive; give more rows."
            )
        of_positive = self._under(decision)[:, decision.positive]
        threshold = decision.goal.threshold(Tally.of(of_positive, is_positive, self._weights))
        return decision._replace(threshold=threshold, chosen_on=self._basis)

    def cross_fitted(self, decision: Decision, has_logits: bool) -> tuple[np.ndarray, np.ndarray]:
        """The rows' probabilities and classes, under choices that are made on the other folds.

        Raises ValueError if those lack a class that the choices need.
        """
        probabilities, classes = np.empty(self.probabilities.shape), np.empty(len(self.labels), int)
        assert self.folds is not None
        for fold in np.unique(self.folds):
            own, others = self.folds == fold, self._take(self.folds != fold)
            if decision.calibration:
                chosen = others.calibrate(decision, has_logits)
            else:
                chosen = others.choose(decision)
            probabilities[own] = self._take(own)._under(chosen)
            classes[own] = chosen.classes(probabilities[own])
        return probabilities, classes

    @property
    def _basis(self) -> Basis:
        return Basis(self.source, len(self.labels), self.fingerprint)

    @property
    def _weights(self) -> np.ndarray:
        return np.ones(len(self.labels)) if self.weights is None else _scaled(self.weights)

    def _under(self, decision: Decision) -> np.ndarray:
        return decision.probabilities(self.probabilities.astype(np.float64))

    def _take(self, rows: np.ndarray) -> "HeldOut":
        weights = None if self.weights is None else self.weights[rows]
        return HeldOut(self.source, self.probabilities[rows], self.labels[rows], weights)

    def counted(self, has_logits: bool) -> HeldOutCounts | None:
        """None if they are too few to hide one, or of no use."""
        if len(self.labels) < 2 * FEWEST_ROWS or not np.ptp(self.labels):
            return None
        weights = None if self.weights is None else self._weights

        def bins(decision: Decision) -> list[Bins]:
            columns = enumerate(np.ascontiguousarray(self._under(decision).T))
            return [Bins.of(own, self.labels == number, weights) for number, own in columns]

        decision, raw = self.calibrate(Decision(), has_logits), bins(Decision())
        assert decision.calibration
        calibrated = bins(decision) if len(raw) > 2 else []
        return HeldOutCounts(self._basis, decision.calibration, raw, calibrated)


def _scaled(weights: np.ndarray) -> np.ndarray:
    """By a power of two, so that whole numbers still add up exactly."""
    return np.maximum(weights.astype(np.float64) / power_of_two_near(weights.max()), _LIGHTEST)
