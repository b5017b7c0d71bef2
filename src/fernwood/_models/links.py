"""Links: how the summed scores of an additive model become its predictions.

The softmax functions give SciPy's results to the bit, without the time it takes to import.
"""

from enum import Enum, auto

import numpy as np


class Link(Enum):
    IDENTITY = auto()  # the scores are a regressor's predictions
    EXP = auto()  # of the scores, giving a regressor's predictions
    MEAN = auto()  # over the trees, giving probabilities
    NORMALIZE = auto()  # each output's scores are scaled to add up to 1
    SIGMOID = auto()  # of the one score, giving the second class's probability
    SOFTMAX = auto()
    ONE_VS_REST = auto()  # each class's sigmoid, scaled to add up to 1
    MEDIAN = auto()  # each tree has a score of its own, and these have weights

    @property
    def takes_log_odds(self) -> bool:
        return self in (Link.SIGMOID, Link.SOFTMAX, Link.ONE_VS_REST)

    def logits(self, log_odds: np.ndarray) -> np.ndarray:
        """The (rows, classes) numbers whose softmax is the probabilities."""
        if self is Link.SIGMOID:
            return log_odds * [-0.5, 0.5]
        if self is Link.ONE_VS_REST:  # the second term ranks classes whose sigmoid rounds to 1
            return -np.logaddexp(0.0, -log_odds) + 1e-6 * log_odds
        return log_odds


def softmax(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 2 and len(logits) > 50:  # NumPy is slow to reduce many short rows
        powers = np.exp(logits - np.maximum(logits[:, :1], logits[:, 1:]))
        return powers / (powers[:, :1] + powers[:, 1:])
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def best_classes(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Each row's class number, from (rows, 1) scores for two classes, else (rows, classes)."""
    if n_classes == 2:
        return scores[:, 0] > 0
    # A tie goes to the first class, and not to whichever the rounding of a sum favours.
    best = scores.max(axis=1, keepdims=True)
    return (scores >= best - 1e-12 * np.abs(best)).argmax(axis=1)


def decision_values(scores: np.ndarray, total_vote: float | None = None) -> np.ndarray:
    """A `decision_function`: (rows,) from one score, else the (rows, classes) scores, centred.

    Given AdaBoost's `total_vote`, they are scikit-learn's mean of votes, each 1 for its class and
    -1 shared among the others.
    """
    n_classes = max(scores.shape[1], 2)
    values = scores[:, 0] if scores.shape[1] == 1 else scores - scores.mean(axis=1, keepdims=True)
    return values if total_vote is None else values * n_classes / (n_classes - 1) / total_vote
