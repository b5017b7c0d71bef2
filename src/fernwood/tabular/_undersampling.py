"""Making class weights count in trees that grow until their leaves are pure.

A pure leaf votes the same whatever its weight, so weights alone do not widen a rare class's
ground. Each tree therefore leaves out rows of the lighter classes, as a balanced random forest
does (Chen, Liaw and Breiman, 2004), and the rest carry their weight. Heavy rows are drawn no more
often than others, so they keep their out-of-bag votes.
"""

from typing import NamedTuple

import numpy as np

from .._engine.arrays import starts_of

_FEWEST_ROWS = 20  # of a class, that a tree keeps on average
_HIGHEST_RATE = 0.9  # above it, all rows stay
_LOWEST_FOR_ONE_CLASS = 1 / 3


class Undersampling(NamedTuple):
    labels: np.ndarray
    rates: np.ndarray  # each row's chance to stay

    @classmethod
    def of(cls, targets: np.ndarray, weights: np.ndarray, is_asked: bool) -> "Undersampling | None":
        """For (rows, outputs) classes. None if no class is light.

        Unless `class_weight` asks for it, weights must go by class alone. A survey's weights, say,
        can differ between classes too, and a light class's rows may be the only ones of their kind.
        """
        if weights.min() == weights.max():
            return None
        axis = 0 if targets.shape[1] > 1 else None  # each combination of classes counts as one
        _, labels, counts = np.unique(targets, axis=axis, return_inverse=True, return_counts=True)
        labels = labels.ravel()
        # Medians, so that one huge weight does not make its class heavy.
        medians = weights[np.lexsort((weights, labels))[starts_of(counts)[:-1] + counts // 2]]
        if not is_asked and (weights != medians[labels]).any():
            return None
        medians = np.maximum(medians, 1e-300)
        logs = np.log(medians)
        usual = np.average(logs, weights=counts * (medians / medians.max()))
        # One rare class among many hardly moves the usual weight, so it has a say of its own.
        for_heaviest = np.maximum(np.exp((logs - logs.max()) / 2), _LOWEST_FOR_ONE_CLASS)
        rates = np.minimum(np.exp(np.minimum(logs - usual, 0.0)), for_heaviest)
        rates = np.maximum(rates, _FEWEST_ROWS / counts)
        if rates.min() > _HIGHEST_RATE:
            return None
        return cls(labels, np.where(rates > _HIGHEST_RATE, 1.0, rates)[labels])

    def apply(self, weights: np.ndarray, seed: int) -> np.ndarray:
        """A tree's weights with some set to 0. Each class keeps its total."""
        kept = weights * (np.random.default_rng(seed).random(len(weights)) < self.rates)
        before, after = np.bincount(self.labels, weights), np.bincount(self.labels, kept)
        factors = np.divide(before, after, out=np.zeros_like(after), where=after > 0)
        return np.where(after[self.labels] > 0, kept * factors[self.labels], weights)
