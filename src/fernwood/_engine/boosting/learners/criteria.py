"""How well cells part two sides. Every criterion is a sum over the cells, and greater is better."""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel
from ...trees.split.criterion import NO_SCORE, score_of
from ..targets import NEGATIVE, POSITIVE

CRITERIA = ("error", "squares", "hellinger", "kl", "jensen-shannon", "infomax")
ERROR, SQUARES, HELLINGER, KL, JENSEN_SHANNON, INFOMAX = range(len(CRITERIA))

_SMOOTHING = 1e-3  # of a side's weight, added to each cell; else an empty one would decide KL
_LEAST_SHARE = 1e-12  # what lies right of a cut is found by subtraction, so less is noise
_TINY = 1e-100

Pair = tuple[float, float]


class SplitCriterion(NamedTuple):
    criterion: int
    negative: float  # the weights of the two sides over all rows
    positive: float

    @classmethod
    def of(cls, criterion: int, sums: np.ndarray) -> "SplitCriterion":
        """`sums` are the pairs of any cells that hold all rows."""
        return cls(criterion, float(sums[:, NEGATIVE].sum()), float(sums[:, POSITIVE].sum()))


class Cut(NamedTuple):
    score: int  # see trees.gains
    last_left: int
    missing_left: bool


@inline
def leaf_gain(judge: SplitCriterion, negative: float, positive: float) -> float:
    """One cell's part of the criterion."""
    excess = positive - negative
    if judge.criterion == ERROR:
        return abs(excess)
    if judge.criterion == SQUARES:
        return excess * excess / max(positive + negative, _LEAST_SHARE)
    if judge.criterion == HELLINGER:  # over all cells, 1 less the Z of Schapire and Singer
        return abs(positive + negative - 2 * np.sqrt(abs(positive * negative)))
    if judge.criterion == INFOMAX:
        gap = positive * judge.negative - negative * judge.positive
        return 2 * gap * gap
    p = max(positive / max(judge.positive, _TINY), _TINY)
    q = max(negative / max(judge.negative, _TINY), _TINY)
    if judge.criterion == KL:
        return (p - q) * np.log((p + _SMOOTHING) / (q + _SMOOTHING))
    return abs(p * np.log(2 * p / (p + q)) + q * np.log(2 * q / (p + q))) / 2


@kernel
def total_gain(judge: SplitCriterion, sums: np.ndarray) -> float:
    total = 0.0
    for leaf in range(len(sums)):
        total += leaf_gain(judge, sums[leaf, NEGATIVE], sums[leaf, POSITIVE])
    return total


@inline
def split_gain(judge: SplitCriterion, negative: float, positive: float) -> float:
    """Given the sums to its left."""
    on_right = leaf_gain(judge, judge.negative - negative, judge.positive - positive)
    return leaf_gain(judge, negative, positive) + on_right


@inline
def _score_cut(judge: SplitCriterion, negative: float, positive: float) -> int:
    left = negative + positive
    has_both_sides = min(left, judge.negative + judge.positive - left) > _LEAST_SHARE
    return score_of(split_gain(judge, negative, positive)) if has_both_sides else NO_SCORE


@kernel
def best_cut(judge: SplitCriterion, sums: np.ndarray, before: Pair, missing: Pair) -> Cut:
    """The first best cut after one of some (bins, 2) sums. `before` lies left of them all.

    Where no missing value has weight, they follow the heavier side.
    """
    best_score, last_left, missing_left = NO_SCORE, 0, False
    negative, positive = before
    has_missing = missing[NEGATIVE] + missing[POSITIVE] > 0
    for index in range(len(sums)):
        negative += sums[index, NEGATIVE]
        positive += sums[index, POSITIVE]
        score = _score_cut(judge, negative, positive)
        if score > best_score:
            is_heavier = negative + positive > (0.5 + 1e-9) * (judge.negative + judge.positive)
            best_score, last_left, missing_left = score, index, is_heavier and not has_missing
        if has_missing:
            score = _score_cut(judge, negative + missing[NEGATIVE], positive + missing[POSITIVE])
            if score > best_score:
                best_score, last_left, missing_left = score, index, True
    return Cut(best_score, last_left, missing_left)
