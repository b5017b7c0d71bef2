"""What the classifiers of images and of sequences share: classes, and a stack on some features."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.targets import Targets, class_weights, row_weights, target_matrix
from .._engine.arrays import require
from .._engine.stacking.copies import Repeats
from .._engine.stacking.forest import MOST_TREES, N_FOLDS
from .._engine.stacking.stack import MOST_CLASSES, Stack
from .._parameters import NONE, instance, one_of, whole
from .._text import format_cell
from .links import softmax
from .model import Description, Model

_LIGHTEST = 1e-6  # of its class's mean weight; the ridge divides by it
STACK_RULES = {
    "n_estimators": whole(N_FOLDS, MOST_TREES),
    "class_weight": one_of(["balanced"]) | instance(dict, "a dict") | NONE,
}


@dataclass(frozen=True, eq=False)
class StackedModel(Model):
    classes: np.ndarray
    stack: Stack
    repeats: Repeats

    noun = "classifier of images or sequences"

    def probabilities_of(self, codes: np.ndarray, table: np.ndarray) -> np.ndarray:
        return self.repeats.corrected(softmax(self.stack.logits(codes, table)), codes, table)

    def as_own(self, y: Any, n_examples: int) -> np.ndarray:
        """True labels, as objects. The name of a folder is text, and its class may be a number."""
        own = {str(label): label for label in self.classes.tolist()}
        labels = target_matrix(y, n_examples, True)
        require(labels.shape[1] == 1, f"Give one label for each example, not {labels.shape[1]}.")
        return np.array([own.get(str(label), label) for label in labels[:, 0].tolist()], object)

    def share_learned(self, codes: np.ndarray) -> float:
        """Of these examples, about how many it was trained on. It knows only its landmarks."""
        landmarks = self.stack.ridge.landmarks
        known = {hash(row.tobytes()) for row in landmarks}
        share = sum(hash(row.tobytes()) in known for row in codes) / len(codes)
        return min(share * max(self.stack.counts.sum().item() / len(landmarks), 1), 1.0)

    def sizes(self) -> dict[str, int]:
        return self.stack.sizes()

    def describe(self) -> Description:
        """Each kind of model adds the facts of its features."""
        classes = [
            one if isinstance(one, str | int | float) else str(one) for one in self.classes.tolist()
        ]
        score = self.stack.held_out_score
        facts = {"classes": classes, "class_sizes": self.stack.counts.tolist(), **self.sizes()}
        rows = [("Held-out score", format_cell(score))]
        return Description(facts | {"held_out_score": score}, rows, (), [classes])

    def to_state(self) -> dict[str, Any]:
        repeats = self.repeats._asdict()
        return {"classes": self.classes, "stack": self.stack.to_state(), "repeats": repeats}

    @staticmethod
    def shared_fields(
        state: dict[str, Any], edges: np.ndarray, n_columns: int
    ) -> tuple[np.ndarray, Stack, Repeats]:
        classes = state["classes"]
        require(classes.ndim == 1 and 1 < len(classes) <= MOST_CLASSES, "its classes are damaged")
        stack = Stack.from_state(state["stack"], edges, n_columns, len(classes))
        return classes, stack, Repeats.from_state(state["repeats"], len(classes))


class Labels(NamedTuple):
    """The classes of the examples that count, and their weights.

    A class's mean weight acts as `class_weight` does, so both ways of balancing give one model.
    """

    rows: np.ndarray  # of the user's examples; those without weight are left out
    classes: np.ndarray
    numbers: np.ndarray  # of each example's class
    weights: np.ndarray  # of each example, beside the others of its class
    factors: np.ndarray  # of each class's probability

    @classmethod
    def of(cls, y: Any, n_examples: int, sample_weight: Any, class_weight: Any) -> "Labels":
        targets, labels = Targets.learn(y, n_examples, True)
        require(labels.shape[1] == 1, f"Give one label for each example, not {labels.shape[1]}.")
        weights = row_weights(sample_weight, n_examples)
        require(weights.any(), "Every example has a weight of zero; at least two need more.")
        rows = np.flatnonzero(weights := weights / weights.max())
        present, numbers = np.unique(labels[rows, 0], return_inverse=True)
        require(len(present) > 1, "All examples are of one class; give some of another too.")
        if (count := len(present)) > MOST_CLASSES:
            raise ValueError(f"There are {count:,} classes, past the limit of {MOST_CLASSES:,}.")
        means = np.bincount(numbers, weights[rows]) / np.bincount(numbers)
        factors = np.ones(count)
        if class_weight is not None:
            factors[numbers] = class_weights(class_weight, targets, labels, weights)[rows]
        relative = (weights[rows] / means[numbers]).clip(_LIGHTEST)
        return cls(rows, targets.classes[0][present], numbers, relative, factors * means)
