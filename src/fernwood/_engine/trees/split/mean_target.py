"""The target for Poisson deviance, and for monotonic constraints on means.

A side's deviance and its mean both follow from its weight and its weighted total. So the searches
are those of squared error, and only the score of a cut differs.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from ...._runtime.vectors import absolute, minimum, pack, repeat, store, unpack
from . import roles
from .constraints import Constraints, bounds_of, is_monotonic, narrow_bounds
from .criterion import (
    ENTROPY,
    GINI,
    LANES,
    NO_SCORE,
    PAIR,
    POISSON,
    SampleStats,
    information_gain,
    relative_entropy,
    score_of,
    score_pair,
    score_pairs,
    score_slots,
    scores_of,
    weight_on_right,
    weights_on_right,
)
from .histograms import Cut
from .splitter import SplitParams, SplitWorkspace, find_cut, refine
from .targets import NumberTarget

_MIN_ROWS_TO_REFINE = 32
_ANY_GAIN = 1e-300  # as `best_gain`, it ends a search at the first cut


class MeanTarget(NamedTuple):
    numbers: NumberTarget  # with classes, there are two of them, and the values are 0 and 1
    criterion: int
    constraints: Constraints

    def take(self, rows: np.ndarray) -> "MeanTarget":
        return MeanTarget(self.numbers.take(rows), self.criterion, self.constraints.take(rows))

    @property
    def max_slots(self) -> int:
        return self.numbers.max_slots

    @property
    def max_stats(self) -> int:
        return self.numbers.max_stats


class MeanSummary(NamedTuple):
    """A `NodeSummary`, and what else the score of a cut depends on."""

    n_rows: int
    width: int
    stats_per_row: int
    weight: float
    response: float
    by_entropy: bool
    best_gain: float
    gain_scale: float
    criterion: int
    bounds: tuple[float, float]  # of the sides' means, from the origin of the node's responses
    sign: int  # of the constraint on the candidate that is being cut


@roles.init_node.of(MeanTarget)
def _init_node(target: MeanTarget, rows: np.ndarray, stats: SampleStats) -> MeanSummary:
    least, most = bounds_of(target.constraints, rows)
    if target.criterion == POISSON or target.criterion == ENTROPY:
        return _init_counts(target, rows, stats, (least, most))
    node, origin = roles.init_node(target.numbers, rows, stats), target.numbers.values[rows[0], 0]
    return MeanSummary(
        len(rows),
        PAIR,
        PAIR,
        node.weight,
        node.response,
        False,
        node.best_gain,
        2.0 if target.criterion == GINI else 1.0,
        target.criterion,
        (least - origin, most - origin),
        0,
    )


@inline
def _init_counts(
    target: MeanTarget, rows: np.ndarray, stats: SampleStats, bounds: tuple[float, float]
) -> MeanSummary:
    """Slot 0 sums the weights, and each other slot one output, from the origin 0."""
    values, weights = target.numbers
    n_slots, weight, total = 1 + values.shape[1], 0.0, 0.0
    varies, has_lone_count = False, False
    for output in range(values.shape[1]):
        weight, total, n_positive, first = 0.0, 0.0, 0, values[rows[0], output]
        for index in range(len(rows)):
            value, row_weight = values[rows[index], output], weights[rows[index]]
            stats.amounts[unsigned(index * n_slots)] = row_weight
            stats.amounts[unsigned(index * n_slots + 1 + output)] = row_weight * value
            weight += row_weight
            total += row_weight * value
            n_positive += value > 0
            varies |= value != first
        stats.totals[1 + output] = total
        has_lone_count |= n_positive == 1
    width = PAIR
    if n_slots > PAIR:
        width, stats.totals[0] = n_slots + LANES - 1 & -LANES, weight
        store(stats.totals, n_slots, repeat(0.0, LANES))
        for slot in range(width):
            stats.is_weight[slot] = slot == 0
        for stat in range(len(rows) * n_slots):
            stats.slots[stat] = stat % n_slots

    best_gain, gain_scale = _ANY_GAIN if len(rows) == 2 else np.inf, 1.0
    if target.criterion == POISSON:
        gain_scale = np.log(2.0) / values.shape[1]
    if not varies or (has_lone_count and target.criterion == POISSON):
        best_gain = 0.0
    return MeanSummary(
        len(rows),
        width,
        n_slots,
        weight,
        total,
        True,
        best_gain,
        gain_scale,
        target.criterion,
        bounds,
        0,
    )


@roles.for_candidate.of(MeanTarget)
def _for_candidate(
    target: MeanTarget, node: MeanSummary, candidate: int, direction: int
) -> MeanSummary:
    return MeanSummary(
        node.n_rows,
        node.width,
        node.stats_per_row,
        node.weight,
        node.response,
        node.by_entropy,
        node.best_gain,
        node.gain_scale,
        node.criterion,
        node.bounds,
        direction * target.constraints.signs[unsigned(candidate)],
    )


@find_cut.of(MeanTarget)
def _find_cut(
    target: MeanTarget,
    space: SplitWorkspace,
    params: SplitParams,
    node: Any,
    rows: np.ndarray,
    candidate: int,
    ordinals: np.ndarray,
    span: tuple[int, int],
) -> Cut:
    """Refine every candidate, since bins understate a column whose gain has sharp peaks."""
    cut = find_cut(target.numbers, space, params, node, rows, candidate, ordinals, span)
    if cut.shift > 0 and len(rows) >= _MIN_ROWS_TO_REFINE:
        cut = refine(space.histogram, space.stats, node, params.leaf, ordinals, cut)
    return Cut(cut.score, cut.code, 0, cut.missing_left)


@roles.after_split.of(MeanTarget)
def _after_split(target: MeanTarget, candidate: int, rows: np.ndarray, n_left: int) -> None:
    if target.constraints.signs[candidate] != 0:
        left, _ = mean_of(target.numbers, rows[:n_left], 0)
        right, _ = mean_of(target.numbers, rows[n_left:], 0)
        narrow_bounds(target.constraints, candidate, rows, n_left, left / 2 + right / 2)


@inline
def mean_of(numbers: NumberTarget, rows: np.ndarray, output: int) -> tuple[float, float]:
    """The mean of some rows, which is exact if they are all alike, and their weight."""
    least = np.inf  # as the origin, it keeps the mean of counts above 0
    for row in rows:
        least = min(least, numbers.values[row, output])
    weight = total = 0.0
    for row in rows:
        weight += numbers.weights[row]
        total += numbers.weights[row] * (numbers.values[row, output] - least)
    return least + total / weight, weight


@score_pair.of(MeanSummary)
def _score_pair(
    node: MeanSummary, left_weight: float, left_response: float, min_weight: float
) -> int:
    return unpack(score_pairs(node, pack((left_weight,)), pack((left_response,)), min_weight))[0]


@score_pairs.of(MeanSummary)
def _score_pairs(node: MeanSummary, left_weights: Any, lefts: Any, min_weight: float) -> Any:
    right_weights, rights = weights_on_right(node, left_weights), lefts * -1.0 + node.response
    is_allowed, mean = (
        minimum(left_weights, right_weights) >= min_weight,
        node.response / node.weight,
    )
    if node.sign:
        means = lefts / left_weights, rights / right_weights
        is_allowed = is_allowed & is_monotonic(node.sign, node.bounds, means[0], means[1])
    if not node.by_entropy:
        excess = lefts - left_weights * mean
        return scores_of(excess * excess * node.weight / (left_weights * right_weights), is_allowed)
    bits = relative_entropy(lefts, left_weights * mean)
    bits = bits + relative_entropy(rights, right_weights * mean)
    if node.criterion == POISSON:
        is_allowed = is_allowed & (minimum(lefts, rights) > _rounding(node) * node.response)
    else:  # the other class
        bits = bits + relative_entropy(left_weights - lefts, left_weights * (1 - mean))
        bits = bits + relative_entropy(right_weights - rights, right_weights * (1 - mean))
    return scores_of(absolute(bits), is_allowed)


@score_slots.of(MeanSummary)
def _score_slots(
    node: MeanSummary, stats: SampleStats, left: np.ndarray, left_weight: float, min_weight: float
) -> int:
    """The decrease in the Poisson deviance of several outputs. The slot of weights adds nothing."""
    right_weight = weight_on_right(node, left_weight)
    is_allowed = min(left_weight, right_weight) >= min_weight
    for slot in range(1, node.stats_per_row):
        total = stats.totals[slot]
        is_allowed &= total == 0 or min(left[slot], total - left[slot]) > _rounding(node) * total
    shares = left_weight / node.weight, right_weight / node.weight
    gain = information_gain(node, stats, left, shares[0], shares[1])
    return score_of(gain) if is_allowed else NO_SCORE


@inline
def _rounding(node: MeanSummary) -> float:
    """No side may predict 0, and up to this share of the total, a side's sum may be only error."""
    return node.n_rows * 2.0**-51
