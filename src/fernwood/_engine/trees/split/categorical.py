"""Categorical splits: categories are ordered by mean target, so that a cut is a subset of them.

A tree fixes one order for each column before it grows, from its own rows, so that a column of
many categories has no more cuts to choose from than a numeric one. A node orders them again only
if it has enough rows. With more than two classes, or several outputs, categories are ordered
along the first principal component of their means (Coppersmith, Hong and Hosking, 1999).
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.rng import random_fraction
from ...._runtime.vectors import bits_of_float
from ...categories import FEW_CATEGORIES, CategorySums, shrink_means
from ...sorting import payload_of, sort_items
from .criterion import PAIR, NodeSummary, SampleStats
from .sorted_search import SortWorkspace

_HIGHEST_KEY = 2**31 - 1
# A node orders categories itself from 32 rows a category; or from 8, if they explain a quarter.
_ROWS_PER_CATEGORY, _MIN_ROWS_PER_CATEGORY, _MUCH_EXPLAINED = 32, 8, 0.25


class CategoryWorkspace(NamedTuple):
    """Buffers for ordering one column's categories."""

    sums: CategorySums
    ranks: np.ndarray  # indexed by code
    direction: np.ndarray  # indexed by slot

    @classmethod
    def allocate(cls, n_codes: int, width: int) -> "CategoryWorkspace":
        sums = CategorySums(*np.empty((len(CategorySums._fields), n_codes)))
        return cls(sums, np.empty(n_codes, np.uint32), np.empty(width))


@inline
def may_order(node: NodeSummary, n_categories: int) -> bool:
    """Whether the node has enough rows to try an order of its own."""
    return n_categories <= FEW_CATEGORIES or node.n_rows >= _MIN_ROWS_PER_CATEGORY * n_categories


@inline
def trusts_order(node: NodeSummary, n_categories: int, explained: float) -> bool:
    """Whether to use that order, given the share of the variance that it explains."""
    if n_categories <= FEW_CATEGORIES or explained >= _MUCH_EXPLAINED:
        return True
    return explained > 0 and node.n_rows >= _ROWS_PER_CATEGORY * n_categories


@kernel
def rank_by_target(
    categories: CategoryWorkspace,
    space: SortWorkspace,
    stats: SampleStats,
    node: NodeSummary,
    codes: np.ndarray,
    n_categories: int,
    n_refinements: int,
    signal_margin: float,
    rng: np.ndarray,
) -> tuple[int, float]:
    """Rank the categories present from 1, by their shrunk mean target, into `categories.ranks`.

    Returns the highest rank and the share of the variance explained, or zeros if the means do not
    differ significantly. FEW_CATEGORIES are ranked without a test. The principal component is
    found by `n_refinements` steps of power iteration from a random direction.
    """
    sums, n_codes = categories.sums, n_categories + 1
    _count_categories(sums, stats, node, codes, n_codes)
    if node.width == PAIR:
        n_refinements = 0
    else:
        for slot in range(node.width):
            categories.direction[slot] = random_fraction(rng) - 0.5
    mean = 0.0
    for refinement in range(n_refinements + 1):
        if refinement:
            _power_iteration(categories, stats, node, codes)
        mean = _project(categories, stats, node, codes, n_codes)
    explained = 0.0
    if n_categories > FEW_CATEGORIES:
        variance = _variance(categories, stats, node, codes, mean)
        explained = shrink_means(sums, n_codes, variance, node.width - 1, signal_margin)
        if not explained:
            return 0, 0.0
    return rank_by(sums.means, categories, space, n_codes), explained


@inline
def _count_categories(
    sums: CategorySums, stats: SampleStats, node: NodeSummary, codes: np.ndarray, n_codes: int
) -> None:
    for code in range(n_codes):
        sums.n_rows[code] = sums.weights[code] = sums.squared_weights[code] = 0.0
    for index in range(len(codes)):
        weight = stats.amounts[unsigned(index * node.stats_per_row)]
        sums.weights[codes[index]] += weight
        if n_codes > FEW_CATEGORIES + 1:
            sums.n_rows[codes[index]] += 1.0
            sums.squared_weights[codes[index]] += weight * weight


@inline
def rank_by(
    values: np.ndarray, categories: CategoryWorkspace, space: SortWorkspace, n_codes: int
) -> int:
    """Rank the categories that have weight by (codes,) `values`. Returns the highest rank."""
    n_present = 0
    for code in range(n_codes):
        if categories.sums.weights[code] > 0.0:
            space.items[unsigned(n_present)] = _sort_key(values[code]) << 32 | code
            n_present += 1
    present = space.items[:n_present]
    sort_items(present, space.spare, space.digit_starts, signed(_HIGHEST_KEY))
    for index in range(n_present):
        categories.ranks[payload_of(present[index])] = index + 1
    return n_present


@inline
def _along(
    categories: CategoryWorkspace, stats: SampleStats, node: NodeSummary, index: int
) -> float:
    """A row's weighted target, projected on the direction."""
    if node.width == PAIR:
        return stats.amounts[index * PAIR + 1]
    along = 0.0
    for offset in range(node.stats_per_row):
        stat = unsigned(index * node.stats_per_row + offset)
        along += stats.amounts[stat] * categories.direction[stats.slots[stat]]
    return along


@inline
def _project(
    categories: CategoryWorkspace,
    stats: SampleStats,
    node: NodeSummary,
    codes: np.ndarray,
    n_codes: int,
) -> float:
    """Write each category's projected mean, minus the node's. Returns the node's."""
    means, weights, total = categories.sums.means, categories.sums.weights, 0.0
    for code in range(n_codes):
        means[code] = 0.0
    for index in range(len(codes)):
        along = _along(categories, stats, node, index)
        means[codes[index]] += along
        total += along
    mean = total / node.weight
    for code in range(n_codes):
        if weights[code] > 0.0:
            means[code] = means[code] / weights[code] - mean
    return mean


@inline
def _variance(
    categories: CategoryWorkspace,
    stats: SampleStats,
    node: NodeSummary,
    codes: np.ndarray,
    mean: float,
) -> float:
    """The projected target's variance, weighted by squared weights as for a weighted mean."""
    squares = squared_weights = 0.0
    for index in range(len(codes)):
        weight = stats.amounts[unsigned(index * node.stats_per_row)]
        residual = _along(categories, stats, node, index) - weight * mean
        squares += residual * residual
        squared_weights += weight * weight
    return squares / squared_weights


@inline
def _power_iteration(
    categories: CategoryWorkspace, stats: SampleStats, node: NodeSummary, codes: np.ndarray
) -> None:
    """One step towards the first principal component of the categories' means."""
    direction, means = categories.direction, categories.sums.means
    for slot in range(node.width):
        direction[slot] = 0.0
    for index in range(len(codes)):
        for offset in range(node.stats_per_row):
            stat = unsigned(index * node.stats_per_row + offset)
            direction[stats.slots[stat]] += stats.amounts[stat] * means[codes[index]]
    longest = 1e-300
    for slot in range(node.width):
        longest = max(longest, abs(direction[slot]))
    for slot in range(node.width):
        direction[slot] /= longest


@inline
def _sort_key(value: float) -> int:
    """31 bits in the order of the numbers: sign, exponent and the first 19 binary digits."""
    size = bits_of_float(abs(value)) >> 33
    return 2**30 + size if value >= 0 else 2**30 - 1 - size
