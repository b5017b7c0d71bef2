"""Post-pruning by cost-complexity, by significance, or by minimum description length.

Each rule returns a (splits,) mask of the splits to turn into leaves.
"""

import heapq

import numpy as np

from ..leaves import NodeStatistics
from ..structure import Splits


def cost_complexity(splits: Splits, statistics: NodeStatistics, alpha: float) -> np.ndarray:
    """CART's rule: a subtree must lower the impurity by more than `alpha` for each split."""
    # The tolerance lets an alpha from the pruning path prune its own subtree despite rounding.
    price = alpha / statistics.unit / statistics.unit * (1 + 1e-9)
    return _unprofitable(splits, statistics.gains - price)


def pruning_path(splits: Splits, statistics: NodeStatistics) -> tuple[np.ndarray, np.ndarray]:
    """Weakest-link pruning: the alpha of each step, and the leaves' total impurity after it."""
    nodes, no_leaves = np.flatnonzero(splits.is_split), np.zeros(len(splits.column) + 1)
    gains = splits.subtree_sums(no_leaves, statistics.gains)[nodes].tolist()
    sizes = splits.subtree_sums(no_leaves, np.ones(len(nodes)))[nodes].tolist()
    parents = ((nodes - 1) // 2).tolist()
    links = [
        (gain / size, split) for split, (gain, size) in enumerate(zip(gains, sizes, strict=True))
    ]
    heapq.heapify(links)
    shares = statistics.weights / statistics.weights[0]
    alphas, rises = [0.0], [(shares * statistics.impurities)[~splits.is_split].sum()]
    while links and sizes[0]:
        alpha, split = heapq.heappop(links)
        lineage = [split]
        while lineage[-1]:
            lineage.append(parents[lineage[-1]])
        if not all(sizes[member] for member in lineage):
            continue  # already gone with an ancestor
        gain, size = gains[split], sizes[split]
        if gain / size > alpha:  # pruning below it has made this link stronger
            heapq.heappush(links, (gain / size, split))
            continue
        alphas.append(max(alpha, alphas[-1]))
        rises.append(gain)
        for member in lineage:
            gains[member] -= gain
            sizes[member] -= size
    unit = statistics.unit
    return np.array(alphas) * unit * unit, np.cumsum(rises) * unit * unit


def split_choice_bits(
    splits: Splits, statistics: NodeStatistics, n_values: np.ndarray, n_candidates: int
) -> np.ndarray:
    """For each split, log2 of the number of splits that its node could have chosen."""
    n_cuts = np.clip(statistics.n_rows[splits.is_split] - 1, 1, n_values[splits.column] - 1)
    n_cuts = np.maximum(n_cuts, 1)
    return np.log2(n_candidates) + np.where(splits.n_categories > 0, n_cuts, np.log2(n_cuts))


def class_p_values(splits: Splits, statistics: NodeStatistics, n_outputs: int) -> np.ndarray:
    """The G-test of independence between side and class. Impurities must be entropies."""
    from scipy.special import chdtrc  # slow to import

    information = splits.decreases(statistics.weights * n_outputs * statistics.impurities)
    rows_a_weight = (statistics.n_rows / statistics.weights)[splits.is_split]
    freedom = statistics.n_classes[splits.is_split] - n_outputs
    return chdtrc(freedom, 2 * np.log(2) * np.maximum(information, 0) * rows_a_weight)


def number_p_values(splits: Splits, statistics: NodeStatistics, n_outputs: int) -> np.ndarray:
    """The F-test of equal means on both sides."""
    from scipy.special import fdtrc

    errors = statistics.impurities * statistics.weights / statistics.weights[0]
    freedom = statistics.n_rows[splits.is_split] - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = freedom * statistics.gains / (errors[1::2] + errors[2::2])
    return np.nan_to_num(fdtrc(n_outputs, n_outputs * freedom, ratios), nan=1.0)


def insignificant(p_values: np.ndarray, bits: np.ndarray, max_p_value: float) -> np.ndarray:
    """Bonferroni's correction: the best of many tests looks significant even on noise."""
    return p_values > max_p_value * np.exp2(-bits)


def class_bits(statistics: NodeStatistics, n_outputs: int) -> np.ndarray:
    """The description length of each node as a leaf: its labels and its class shares."""
    n_shares, n_rows = statistics.n_classes[0] - n_outputs, statistics.n_rows
    return n_rows * n_outputs * statistics.impurities + n_shares / 2 * np.log2(n_rows)


def number_bits(splits: Splits, statistics: NodeStatistics, n_outputs: int) -> np.ndarray:
    """The same under a normal distribution, up to a constant for each row."""
    # One imagined row with the parent's variance keeps a pure leaf from costing minus infinity.
    variances, n_rows = statistics.impurities, statistics.n_rows
    of_parent = np.concatenate([variances[:1], np.repeat(variances[splits.is_split], 2)])
    smoothed = np.maximum((n_rows * variances + of_parent) / (n_rows + 1), 1e-300)
    return n_outputs * (n_rows / 2 * np.log2(smoothed) + np.log2(n_rows))


def description_length(splits: Splits, leaf_bits: np.ndarray, test_bits: np.ndarray) -> np.ndarray:
    """Minimum description length: a subtree must shorten the message of tree and targets."""
    marking_two_children = 2
    profits = splits.decreases(leaf_bits) - test_bits - marking_two_children
    return _unprofitable(splits, profits)


def _unprofitable(splits: Splits, profits: np.ndarray) -> np.ndarray:
    """The splits whose best subtree has no positive total, by bottom-up dynamic programming."""
    best = np.zeros(len(splits.is_split))
    best[splits.is_split] = profits
    for parents, lefts, rights in splits.bottom_up():
        best[parents] = np.maximum(best[parents] + best[lefts] + best[rights], 0.0)
    return best[splits.is_split] == 0
