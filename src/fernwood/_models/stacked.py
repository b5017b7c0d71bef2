"""What the classifiers of images and of sequences share: classes, and a stack on some features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.targets import Targets, class_weights, target_matrix
from .._engine.arrays import require
from .._engine.stacking.copies import Repeats
from .._engine.stacking.forest import MOST_TREES, N_FOLDS
from .._engine.stacking.stack import MOST_CLASSES, Stack
from .._parameters import NONE, instance, one_of, whole
from .._text import format_cell
from .links import softmax
from .model import Description, Model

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


def numbered_classes(y: Any, n_examples: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes of a user's labels, and each example's number among them."""
    targets, labels = Targets.learn(y, n_examples, True)
    require(labels.shape[1] == 1, f"Give one label for each example, not {labels.shape[1]}.")
    classes = targets.classes[0]
    require(len(classes) > 1, "All examples are of one class; give some of another too.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"There are {len(classes):,} classes, past the limit of {MOST_CLASSES:,}.")
    return classes, labels[:, 0]


def weights_of_classes(class_weight: Any, classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The factors of their probabilities."""
    weights, targets = np.ones(len(classes)), Targets([None], [classes])
    if class_weight is not None:
        weights[labels] = class_weights(class_weight, targets, labels[:, None], weights[labels])
    return weights
