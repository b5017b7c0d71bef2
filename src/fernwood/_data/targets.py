"""What a model knows of its targets, and the weights of its training rows."""

import functools
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._engine.arrays import require, starts_of
from .._io.columns import Categories, Table, positions_in
from .._warnings import warn
from .checks import check_finite, checked_array
from .frames import as_frame, is_missing

MOST_CLASSES = 100_000
HEAVIEST = 1e250  # sums of weights must not overflow


@dataclass(frozen=True)
class Targets:
    """The targets' names, and for a classifier their classes, all numbered in one sequence."""

    names: list[str | None]
    classes: list[np.ndarray]  # of each output; empty for a regressor

    @classmethod
    def learn(cls, y: Any, n_rows: int, is_classifier: bool) -> tuple["Targets", np.ndarray]:
        """The targets, and `y` as a (rows, outputs) array of numbers or class numbers."""
        values = target_matrix(y, n_rows, is_classifier)
        names = target_names(y) or [None] * values.shape[1]
        if not is_classifier:
            return cls(names, []), values
        classes, labels = zip(*map(_number_classes, values.T), strict=True)
        targets = cls(names, list(classes))
        if targets.width > MOST_CLASSES:
            raise ValueError(
                f"y has {targets.width:,} classes, past the limit of {MOST_CLASSES:,}; "
                "if it holds quantities, use a regressor."
            )
        return targets, np.column_stack(labels) + targets.class_starts[:-1]

    def to_state(self) -> dict[str, Any]:
        return {"names": self.names, "classes": self.classes}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Targets":
        """Raises ValueError unless they are whole."""
        names, classes = state["names"], state["classes"]
        require(names and len(classes) in (0, len(names)), "its outputs differ")
        require(all(isinstance(one, str | None) for one in names), "a target's name is not text")
        require(all(one.ndim == 1 and len(one) for one in classes), "an output has no classes")
        return cls(names, classes)

    @functools.cached_property
    def class_starts(self) -> np.ndarray:
        """Where each output's classes begin, and where the last end; empty for a regressor."""
        starts = starts_of([len(classes) for classes in self.classes])
        return starts if self.classes else starts[:0]

    @functools.cached_property
    def width(self) -> int:
        """The number of columns that votes are summed in."""
        return int(self.class_starts[-1]) if self.classes else len(self.names)

    def by_output(self, by_class: np.ndarray) -> list[np.ndarray]:
        """Views of each output's columns."""
        if len(self.classes) == 1:
            return [by_class]
        return [by_class[:, start:end] for start, end in pairwise(self.class_starts)]

    def shares(self, totals: np.ndarray) -> np.ndarray:
        """Scale each output's class totals, in place, to add up to 1."""
        for of_output in self.by_output(totals):
            of_output /= np.add.reduce(of_output, axis=1, keepdims=True)
        return totals

    def likeliest(self, shares: np.ndarray) -> np.ndarray:
        """The (rows, outputs) index of the likeliest class among its output's."""
        if len(self.classes) == 1:
            return shares.argmax(axis=1, keepdims=True)
        return np.array([of_output.argmax(axis=1) for of_output in self.by_output(shares)]).T

    def labels(self, indices: np.ndarray) -> np.ndarray:
        """The labels at (rows, outputs) indices, in the shape that `predict` gives."""
        if len(self.classes) == 1:
            return self.classes[0][indices[:, 0]]
        return _side_by_side(list(map(np.take, self.classes, indices.T)))


def target_matrix(y: Any, n_rows: int, is_classifier: bool) -> np.ndarray:
    """`y` as a checked (rows, outputs) array."""
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    frame = as_frame(y)
    if isinstance(y, Table):
        y = _side_by_side([_cells(column) for column in y.columns.values()])
    elif frame is not None and frame.shape[1] > 1:
        y = _side_by_side([series.to_numpy() for series in frame.iter_columns()])
    elif isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U":
        cells = np.array(y, object)  # beside text, NumPy would turn NaN and numbers into text too
        y = y if all(isinstance(cell, str) for cell in cells.flat) else cells
    cells, dtype = (y, None) if is_classifier else (_with_nan_for_na(y), np.float64)
    values = check_finite(checked_array(cells, "y", dtype, least_ndim=1), "y")
    if values.dtype == object and any(map(is_missing, set(values.ravel().tolist()))):
        raise ValueError("y has missing values; leave those rows out.")
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(values)}: they must be the same.")
    return values.reshape(n_rows, -1)


def row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = checked_array(_with_nan_for_na(sample_weight), "sample_weight", np.float64, 1)
    check_finite(weights, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0 or weights.max() > HEAVIEST:
        raise ValueError(f"sample_weight must be neither negative nor above {HEAVIEST}.")
    return weights


def class_weights(
    class_weight: Any, targets: Targets, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each row's factor under `class_weight`. Balancing gives all classes equal `weights`."""
    if isinstance(class_weight, str):
        return balancing_factors(labels, weights)
    by_output = [class_weight] if isinstance(class_weight, dict) else class_weight
    n_outputs = len(targets.classes)
    if len(by_output) != n_outputs or not all(isinstance(one, dict) for one in by_output):
        raise ValueError(f"class_weight needs a dict for each of y's {n_outputs} outputs.")
    of_classes = np.concatenate(list(map(_weights_of_classes, by_output, targets.classes)))
    factors = of_classes[labels].prod(axis=1)
    if not (np.isfinite(factors).all() and (of_classes >= 0).all()):
        raise ValueError("class_weight must hold finite numbers that are not negative.")
    return factors


def _weights_of_classes(class_weight: dict[Any, float], classes: np.ndarray) -> np.ndarray:
    """A class that is not listed weighs 1, unless a key that is no class looks meant for it."""
    labels = classes.tolist()
    unlisted = [label for label in labels if label not in class_weight]
    if unlisted and (unknown := class_weight.keys() - set(labels)):
        raise ValueError(
            f"The classes, {unlisted[:10]}, are not in class_weight, and its key "
            f"{min(unknown, key=repr)!r} is no class of y."
        )
    return np.array([class_weight.get(label, 1.0) for label in labels], np.float64)


def balancing_factors(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    factors = np.ones(len(labels))
    for of_output in labels.T:
        totals = np.bincount(of_output, weights)
        even = totals.sum() / max(np.count_nonzero(totals), 1)
        factors *= np.divide(even, totals, out=np.zeros_like(totals), where=totals > 0)[of_output]
    return factors


def _with_nan_for_na(numbers: Any) -> Any:
    """Among objects, pandas' NA would give a TypeError that names no argument."""
    is_plain = isinstance(numbers, list | tuple) or str(getattr(numbers, "dtype", "")) == "object"
    if not is_plain or (cells := np.asarray(numbers)).dtype != object:
        return numbers
    as_nan = np.frompyfunc(lambda cell: np.nan if type(cell).__name__ == "NAType" else cell, 1, 1)
    return as_nan(cells)


def _number_classes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype != object:
        classes, numbers = np.unique(values, return_inverse=True)
        _check_discrete(classes, len(values))
        return classes, numbers
    cells = values.tolist()  # hashing is many times faster than sorting objects
    distinct = set(cells)
    if all(isinstance(label, int | float) for label in distinct):
        return _number_classes(np.array(cells, np.result_type(*map(type, distinct))))
    if not all(isinstance(label, str) for label in distinct):
        raise ValueError("Unknown label type: y's labels must be all text or all numbers.")
    labels = sorted(distinct)
    return np.array(labels, object), positions_in(labels, cells)


def _check_discrete(classes: np.ndarray, n_rows: int) -> None:
    """As scikit-learn's `check_classification_targets`."""
    if classes.dtype.kind == "S":
        raise TypeError("Labels represented as bytes are not supported; use text or integers.")
    if classes.dtype.kind == "f":
        check_finite(classes, "y")
        if (classes % 1).any() or max(-float(classes[0]), float(classes[-1])) > 2.0**63:
            raise ValueError(
                "Unknown label type: continuous. Maybe you are trying to fit a classifier, which "
                "expects discrete classes on a regression target with continuous values."
            )
    if n_rows > 20 and len(classes) > round(0.5 * n_rows):
        warn(
            "The number of unique classes is greater than 50% of the number of samples. `y` could "
            "represent a regression problem, not a classification problem."
        )


def _side_by_side(outputs: list[np.ndarray]) -> np.ndarray:
    """Outputs of different kinds each keep their own, in an array of objects."""
    if len({output.dtype.kind for output in outputs}) > 1:
        outputs = [output.astype(object) for output in outputs]
    return np.column_stack(outputs)


def _cells(column: np.ndarray | Categories) -> np.ndarray:
    if not isinstance(column, Categories):
        return column
    is_text = any(isinstance(category, str) for category in column.categories)
    return np.array(column.categories, object if is_text else None)[column.codes]


def target_names(y: Any) -> list[str | None] | None:
    frame = y if isinstance(y, Table) else as_frame(y)
    names: list[Any] = [getattr(y, "name", None)] if frame is None else list(frame.columns)
    return names if all(isinstance(name, str) and name for name in names) else None
