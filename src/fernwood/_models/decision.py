"""From a classifier's own probabilities to a decision: calibration, and a threshold."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import require, widened
from .._parameters import number
from .._runtime.blas import serial_blas
from .fingerprint import Fingerprint
from .links import log_softmax, softmax

SOURCES = ("out-of-bag", "held-out", "cross-validated", "given")
SMALLEST = 1e-300  # as a floor, it only keeps logarithms finite
_FLOORS = (1e-6, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0)
_MOST_CLASSES_WITH_A_POSITIVE = 10
_ANSWERS = {"0": "1", "f": "t", "false": "true", "n": "y", "no": "yes", "negative": "positive"}


class Basis(NamedTuple):
    """The rows on which something was chosen."""

    source: str  # one of SOURCES
    n_rows: int
    fingerprint: Fingerprint | None = None  # unless they are training rows

    def __str__(self) -> str:
        return f"{self.n_rows:,} {self.source} rows"

    def to_state(self) -> dict[str, Any]:
        rows = self.fingerprint and self.fingerprint.to_state()
        return {"source": self.source, "n_rows": self.n_rows, "fingerprint": rows}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Basis":
        require(state["source"] in SOURCES and type(state["n_rows"]) is int, "its rows are damaged")
        rows = state["fingerprint"]
        return cls(state["source"], state["n_rows"], Fingerprint.from_state(rows) if rows else None)


class Calibration(NamedTuple):
    """`softmax(slope * log(p + floor) + biases)`: temperature scaling with a bias for each class.

    For two classes that is Platt scaling, which keeps the order of the rows. The floor suits shares
    of votes, which reach 0: a small one scales their log odds, and a large one the shares.
    """

    slope: float
    floor: float
    biases: np.ndarray

    @classmethod
    def fit(
        cls, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray, has_logits: bool
    ) -> "Calibration":
        """By least log loss. With `has_logits` the result stays linear in the model's scores."""
        by_class, counts = np.ascontiguousarray(probabilities.T, np.float64), np.bincount(labels)
        if len(by_class) == 2:
            by_class, labels, weights = _merged(by_class, labels, weights)
        # Platt's soft targets keep the slope finite where the classes are parted perfectly.
        doubt = 1 / (counts[labels] + 2)
        is_true = np.arange(len(by_class))[:, None] == labels
        targets = np.where(is_true, 1 - doubt, doubt / (len(by_class) - 1))
        with serial_blas():  # its threads would only wait for each other
            fits = [
                _scaling(by_class, floor, targets, weights / weights.sum())
                for floor in ([SMALLEST] if has_logits else _FLOORS)
            ]
        return min(fits, key=lambda fit: fit[0])[1]

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        return self.slope * np.log(probabilities + self.floor) + self.biases

    def to_state(self) -> dict[str, Any]:
        return {"slope": self.slope, "floor": self.floor, "biases": self.biases}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_classes: int) -> "Calibration":
        slope, floor = state["slope"], state["floor"]
        biases = widened(state["biases"], np.float64, (n_classes,))
        is_sound = number(0, 1e100).accepts(slope) and number(SMALLEST, 1).accepts(floor)
        require(is_sound and (np.abs(biases) < 1e100).all(), "its calibration is damaged")
        return cls(float(slope), float(floor), biases)


def _merged(by_class: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Rows of one of two classes, with nearly the same odds, become one. That is much quicker."""
    steps = np.round(100 * np.subtract(*np.log(by_class + SMALLEST))).astype(np.int64)
    keys, places = np.unique(2 * steps + labels, return_inverse=True)
    totals = np.bincount(places, weights)
    means = np.array([np.bincount(places, own * weights) / totals for own in by_class])
    return [means, keys % 2, totals]


def _scaling(
    by_class: np.ndarray, floor: float, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, Calibration]:
    """The best for this floor, after its loss. The arrays are (classes, rows)."""
    from scipy.optimize import minimize

    logs = np.log(by_class + floor)
    means = logs.mean(axis=1)
    logs -= means[:, None]
    logs -= logs.mean(axis=0)
    spread = max(float(logs.std()), 1e-6)
    logs /= spread  # so that the slope and the biases are about independent, and of one size

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = log_softmax((point[0] * logs + point[1:, None]).T).T
        errors = (np.exp(fitted) - targets) * weights
        gradient = np.r_[(errors * logs).sum(), errors.sum(axis=1)]
        return -(fitted * targets * weights).sum(), gradient

    start = np.r_[1.0, np.log((targets * weights).sum(axis=1))]
    bounds = [(1e-3, None)] + [(None, None)] * len(logs)
    options = {"ftol": 1e-12, "gtol": 1e-7, "maxiter": 200}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    slope = float(best.x[0] / spread)
    biases = best.x[1:] - slope * means
    return best.fun, Calibration(slope, floor, biases - biases.mean())


class Tally(NamedTuple):
    """What each threshold would flag: the rows whose probability reaches it."""

    thresholds: np.ndarray  # the distinct probabilities, descending
    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, is_positive: np.ndarray, weights: Any = 1) -> "Tally":
        order = np.argsort(-probabilities)
        ordered = probabilities[order]
        ends = np.flatnonzero(np.r_[ordered[1:] != ordered[:-1], True])
        sums = (np.cumsum((own * weights)[order])[ends] for own in (is_positive, ~is_positive))
        return cls(ordered[ends], *sums)

    @property
    def recalls(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def precisions(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def false_alarm_rates(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[-1]

    def roc_auc(self) -> float:
        heights = self.recalls + np.r_[0, self.recalls[:-1]]
        return float((np.diff(self.false_alarm_rates, prepend=0) * heights).sum() / 2)

    def average_precision(self) -> float:
        return float((np.diff(self.recalls, prepend=0) * self.precisions).sum())

    def threshold_after(self, index: int) -> float:
        """A short number midway to the next lower probability. From -1, it flags no row."""
        above, below = np.r_[1.0, self.thresholds, 0.0][index + 1 : index + 3].tolist()
        middle = (above + below) / 2
        shorter = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        found = next(one for one in shorter if abs(one - middle) <= (above - below) / 4)
        return found if found > below else above


class Goal(NamedTuple):
    """What a threshold is chosen for: the best F1, a recall, or the least cost."""

    measure: str
    amount: float | None = None  # the recall; or the false alarms that cost as much as one miss

    def __str__(self) -> str:
        return self.measure + ("" if self.amount is None else f"={self.amount:.15g}")

    def threshold(self, tally: Tally) -> float:
        return tally.threshold_after(self.last_flagged(tally))

    def last_flagged(self, tally: Tally) -> int:
        """An index into the tally; -1 if it is best to flag no row."""
        _, hits, false_alarms = tally
        if self.measure == "f1":
            return int(np.argmax(hits / (hits + false_alarms + hits[-1])))
        assert self.amount is not None
        if self.measure == "recall":
            return int(np.argmax(tally.recalls >= self.amount))
        return int(np.argmax(np.r_[0, self.amount * hits - false_alarms])) - 1


def parse_threshold(wanted: Any, name: str = "threshold") -> float | Goal:
    """A probability, "f1", "recall=0.8" or "cost=5"."""
    measure, _, text = "".join(str(wanted).lower().split()).rpartition("=")
    if (measure, text) == ("", "f1"):
        return Goal(text)
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not measure and 0 <= amount <= 1:
        return amount
    if 0 < amount <= {"recall": 1, "cost": 1e12}.get(measure, 0):
        return Goal(measure, amount)
    raise ValueError(
        f"{name} takes a probability from 0 to 1, or a goal: f1, a recall as in recall=0.8, or "
        f"the cost of a miss in false alarms as in cost=5; got {wanted!r}."
    )


class Decision(NamedTuple):
    """By default a classifier keeps its own probabilities, and predicts the likeliest class."""

    positive: int | None = None  # the number of the class that is looked for
    calibration: Calibration | None = None
    calibrated_on: Basis | None = None
    threshold: float | None = None
    goal: Goal | None = None  # None if the threshold was given
    chosen_on: Basis | None = None

    @property
    def is_plain(self) -> bool:
        return self.calibration is None and self.threshold is None

    @property
    def bases(self) -> dict[str, Basis]:
        """What was chosen, and on which rows."""
        named = {"calibration": self.calibrated_on, "threshold": self.chosen_on}
        return {name: basis for name, basis in named.items() if basis}

    def probabilities(self, raw: Any) -> Any:
        return raw if self.calibration is None else softmax(self.calibration.logits(raw))

    def classes(self, probabilities: np.ndarray) -> np.ndarray:
        """The positive class where it reaches the threshold; else the likeliest of the others."""
        if self.threshold is None:
            return probabilities.argmax(axis=1)
        ranks = probabilities.copy()
        ranks[:, self.positive] = np.where(ranks[:, self.positive] >= self.threshold, 2, -1)
        return ranks.argmax(axis=1)

    def to_state(self) -> dict[str, Any]:
        return {
            "positive": self.positive,
            "calibration": self.calibration and self.calibration.to_state(),
            "calibrated_on": self.calibrated_on and self.calibrated_on.to_state(),
            "threshold": self.threshold,
            "goal": self.goal and str(self.goal),
            "chosen_on": self.chosen_on and self.chosen_on.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_classes: int) -> "Decision":
        positive, threshold, goal = state["positive"], state["threshold"], state["goal"]
        is_class = type(positive) is int and 0 <= positive < n_classes
        require(is_class or positive is None, "its positive class is damaged")
        decision = cls(positive)
        if state["calibration"] is not None:
            decision = decision._replace(
                calibration=Calibration.from_state(state["calibration"], n_classes),
                calibrated_on=Basis.from_state(state["calibrated_on"]),
            )
        if threshold is not None:
            require(is_class and number(0, 1).accepts(threshold), "its threshold is damaged")
            decision = decision._replace(threshold=float(threshold))
        if goal is not None:
            if threshold is None or not isinstance(goal := parse_threshold(goal), Goal):
                raise ValueError("its threshold is damaged")
            decision = decision._replace(goal=goal, chosen_on=Basis.from_state(state["chosen_on"]))
        return decision


def usual_positive(classes: np.ndarray, counts: np.ndarray | None = None) -> int | None:
    """The second of two numbers or answers; else a clearly rarest class; else the second of two."""
    second = 1 if len(classes) == 2 else None
    if second:
        no, yes = (str(label).lower() for label in classes)
        if classes.dtype.kind in "biuf" or _ANSWERS.get(no) == yes:
            return second
    if counts is None or len(classes) > _MOST_CLASSES_WITH_A_POSITIVE:
        return second
    return int(counts.argmin()) if 2 * counts.min() <= counts.max() else second
