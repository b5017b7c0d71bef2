"""Split criteria for two classes. Each is a sum of gains over the leaves; greater is better."""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel
from ...trees.split.criterion import NO_SCORE, score_of
from ..targets import NEGATIVE, POSITIVE

CRITERIA = ("error", "squares", "hellinger", "kl", "jensen-shannon", "infomax")
ERROR, SQUARES, HELLINGER, KL, JENSEN_SHANNON, INFOMAX = range(len(CRITERIA))

_SMOOTHING = 1e-3  # of a class's weight, added to each leaf; else an empty one would decide KL
_LEAST_SHARE = 1e-12  # what lies right of a cut is found by subtraction, so less is noise
_TINY = 1e-100

Pair = tuple[float, float]


class SplitCriterion(NamedTuple):
    kind: int  # a place in CRITERIA
    negative: float  # the weights of the two classes over all rows
    positive: float

    @classmethod
    def of(cls, kind: int, sums: np.ndarray) -> "SplitCriterion":
        """`sums` are the pairs of any leaves that hold all rows."""
        return cls(kind, float(sums[:, NEGATIVE].sum()), float(sums[:, POSITIVE].sum()))


class BinCut(NamedTuple):
    score: int  # the gain, rounded by `score_of` so that equal gains tie
    last_left: int
    missing_left: bool


@inline
def leaf_gain(criterion: SplitCriterion, negative: float, positive: float) -> float:
    """One leaf's part of the criterion."""
    excess = positive - negative
    if criterion.kind == ERROR:
        return abs(excess)
    if criterion.kind == SQUARES:
        return excess * excess / max(positive + negative, _LEAST_SHARE)
    if criterion.kind == HELLINGER:  # over all leaves, 1 less the Z of Schapire and Singer
        return abs(positive + negative - 2 * np.sqrt(abs(positive * negative)))
    if criterion.kind == INFOMAX:
        gap = positive * criterion.negative - negative * criterion.positive
        return 2 * gap * gap
    p = max(positive / max(criterion.positive, _TINY), _TINY)
    q = max(negative / max(criterion.negative, _TINY), _TINY)
    if criterion.kind == KL:
        return (p - q) * np.log((p + _SMOOTHING) / (q + _SMOOTHING))
    return abs(p * np.log(2 * p / (p + q)) + q * np.log(2 * q / (p + q))) / 2


@kernel
def total_gain(criterion: SplitCriterion, sums: np.ndarray) -> float:
    total = 0.0
    for leaf in range(len(sums)):
        total += leaf_gain(criterion, sums[leaf, NEGATIVE], sums[leaf, POSITIVE])
    return total


@inline
def split_gain(criterion: SplitCriterion, negative: float, positive: float) -> float:
    """The gain of both sides of a cut, given the sums to its left."""
    on_right = leaf_gain(criterion, criterion.negative - negative, criterion.positive - positive)
    return leaf_gain(criterion, negative, positive) + on_right


@inline
def _score_cut(criterion: SplitCriterion, negative: float, positive: float) -> int:
    left = negative + positive
    has_both_sides = min(left, criterion.negative + criterion.positive - left) > _LEAST_SHARE
    return score_of(split_gain(criterion, negative, positive)) if has_both_sides else NO_SCORE


@kernel
def best_cut(criterion: SplitCriterion, sums: np.ndarray, before: Pair, missing: Pair) -> BinCut:
    """The first best cut after one of some (bins, 2) sums. `before` lies left of them all.

    Where no missing value has weight, they follow the heavier side.
    """
    best_score, last_left, missing_left = NO_SCORE, 0, False
    negative, positive = before
    has_missing = missing[NEGATIVE] + missing[POSITIVE] > 0
    half = (0.5 + 1e-9) * (criterion.negative + criterion.positive)
    for index in range(len(sums)):
        negative += sums[index, NEGATIVE]
        positive += sums[index, POSITIVE]
        score = _score_cut(criterion, negative, positive)
        if score > best_score:
            is_heavier = negative + positive > half
            best_score, last_left, missing_left = score, index, is_heavier and not has_missing
        if has_missing:
            score = _score_cut(
                criterion, negative + missing[NEGATIVE], positive + missing[POSITIVE]
            )
            if score > best_score:
                best_score, last_left, missing_left = score, index, True
    return BinCut(best_score, last_left, missing_left)
