"""The columns that `explain` writes: leading reasons, or all SHAP values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._engine.arrays import row_blocks
from ..._io.columns import Table, positions_in
from ..._models.base import TableModel, class_number
from ..._models.explainer import Explainer, shown_values
from ..._models.links import Link
from .scoring import predictions

Columns = Iterator[tuple[str, np.ndarray]]


class Reasons:
    """`top` is the number of reasons, or None for all values; `label` the class to explain."""

    def __init__(self, model: TableModel, top: int | None, label: str | None) -> None:
        self.model, self.top, self.explainer = model, top, Explainer(model)
        self._classes = [label for own in model.targets.classes for label in own.tolist()]
        # Among many classes, only a threshold shows that the positive one is what matters.
        is_sought = top and model.decision.threshold is not None
        self.wanted = model.positive if is_sought or model.targets.width == 2 else None
        if label is not None:
            if len(model.targets.classes) != 1:
                raise ValueError("--positive needs a classifier of one target.")
            self.wanted = class_number(model.classes_, label, "--positive")

    def meaning(self) -> str:
        link, targets = self.explainer.link, self.model.targets
        measure = "the logarithm of the prediction" if link is Link.EXP else "the prediction"
        if targets.classes:
            whose = "the predicted class" if self.top else "each class"
            if self.wanted is not None:
                whose = repr(self.model.classes_.tolist()[self.wanted])
            scale = "probability" if link is Link.MEAN else "score"
            if link is Link.SIGMOID and self.model.decisions(np.ones((1, 1))) == 1:
                scale = "log odds"
            measure = f"the {scale} of {whose}"
            measure += ", before calibration" * (self.model.decision.calibration is not None)
        return f"The base and all of a row's effects add up to {measure}."

    def columns(self, X: Table) -> list[tuple[str, np.ndarray]]:
        model, targets = self.model, self.model.targets
        results, matrix = predictions(model, X, bool(targets.classes)), model.extended(X)
        labels = [column for _, column in results[: len(targets.names)]]
        parts = [
            list(self._of_block(matrix[rows], [own[rows] for own in labels]))
            for rows in row_blocks(len(matrix), matrix.shape[1] * targets.width)
        ]
        for blocks in zip(*parts, strict=True):
            results.append((blocks[0][0], np.concatenate([values for _, values in blocks])))
        return results

    def _of_block(self, matrix: np.ndarray, labels: list[np.ndarray]) -> Columns:
        values, bases = self.explainer.values(matrix), self.explainer.base_values
        if self.explainer.link is Link.SIGMOID:
            values, bases = values * [-1, 1], bases * [-1, 1]
        schema, rows = self.model.schema, np.arange(len(matrix))
        for prefix, answers in self._answers(labels):
            effects = values[rows, :, answers]
            answers = np.broadcast_to(answers, len(rows))
            if self.top is None:
                yield f"{prefix}base", bases[answers]
                names = (f"{prefix}effect_{name}" for name in schema.labels)
                yield from zip(names, effects.T, strict=True)
                continue
            shown = shown_values(schema, matrix[:, : len(schema.kinds)])
            order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, : self.top]
            leading = (one[rows[:, None], order].tolist() for one in (shown, effects))
            why = map(self._in_words, answers.tolist(), order.tolist(), *leading)
            yield f"{prefix}why", np.array(list(why), object)
            yield f"{prefix}base", bases[answers]
            for rank, columns in enumerate(order.T, 1):
                effect = effects[rows, columns]
                reasons = np.array([*schema.labels, None])[np.where(effect != 0, columns, -1)]
                yield f"{prefix}reason_{rank}", reasons
                yield f"{prefix}value_{rank}", _cells(shown[rows, columns], effect != 0)
                yield f"{prefix}effect_{rank}", effect

    def _in_words(
        self, answer: int, columns: list[int], values: list[Any], effects: list[float]
    ) -> str:
        """Such as "For late: Job = part time; Income is missing. Against: Savings = 5500"."""
        sides: dict[bool, list[str]] = {True: [], False: []}
        for column, value, effect in zip(columns, values, effects, strict=True):
            shown = _short(value) if isinstance(value, float) else value
            said = "is missing" if value is None else f"= {shown}"
            sides[effect > 0] += [f"{self.model.schema.labels[column]} {said}"] * (effect != 0)
        titles = ["Raised by", "Lowered by"]
        if self._classes:
            label = self._classes[answer]
            titles = [f"For {label}", "Against" if sides[True] else f"Against {label}"]
        parts = zip(titles, sides.values(), strict=True)
        return ". ".join(f"{title}: {'; '.join(own)}" for title, own in parts if own)

    def _answers(self, labels: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray | int]]:
        """Each group of columns: the start of its names, and the answer that each row is told."""
        targets = self.model.targets
        for output, name in enumerate(targets.names):
            prefix = f"{name or f'prediction_{output}'}_" * (len(targets.names) > 1)
            if not targets.classes:
                yield prefix, output
            elif self.wanted is not None:
                yield prefix, self.wanted
            else:
                classes, first = targets.classes[output].tolist(), targets.class_starts[output]
                if self.top:
                    yield prefix, first + positions_in(classes, labels[output].tolist())
                else:
                    yield from ((f"{prefix}{one}_", i) for i, one in enumerate(classes, first))


def _short(number: float) -> str:
    """Four significant digits, or all before the point. Without commas, since it may be a year."""
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e15 else f"{number + 0.0:.4g}"


def _cells(values: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """Whole numbers without a decimal mark, and dates as text."""
    cells = np.full(len(values), None)
    cells[is_wanted] = [
        (int(one) if one.is_integer() and abs(one) < 1e15 else one)
        if isinstance(one, float)
        else one and str(one)
        for one in values[is_wanted].tolist()
    ]
    return cells
