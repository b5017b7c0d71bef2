"""Building a cascade from boosted trees, a stage at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...boosting.additive_model import AdditiveModel
from ..structure import Cascade, ChannelFeatures, LbpFeatures, full_tree
from .patches import BinnedFeatures
from .pools import picked

_SLACK_PER_TREE = 0.14
_TIGHT_TREES = 48  # the first ones, in which a scan spends its time


def accept_all(window: tuple[int, int], features: Any) -> Cascade:
    """A cascade with a stump for each feature, which passes everything."""
    count = len(features[0])
    is_lbp = isinstance(features, LbpFeatures)
    tests = np.zeros((count, 8), np.uint32) if is_lbp else np.zeros(count, np.float32)
    thresholds = [-1.0] * (count if isinstance(features, ChannelFeatures) else 1)
    return _of_full_trees(window, features, tests, np.zeros((count, 2)), thresholds)


def stage_of(
    pool: Cascade, codes: BinnedFeatures, boosted: AdditiveModel, thresholds: Sequence[float]
) -> Cascade:
    """A cascade of one new stage. `thresholds` has one, or for a soft cascade one per tree."""
    trees = [member.partition for member in boosted.members]
    chosen = np.concatenate([tree.features for tree in trees])
    goes_left = ~np.concatenate([tree.goes_right for tree in trees])
    if pool.kind == "lbp":
        tests = np.packbits(goes_left, axis=1, bitorder="little").view(np.uint32)
    else:
        tests = (codes.lows[chosen] + goes_left.sum(axis=1) / codes.scales[chosen]).astype("f4")
    leaves = np.array([member.values for member in boosted.members]) * boosted.steps[:, None]
    return _of_full_trees(pool.window, picked(pool.features, chosen), tests, leaves, thresholds)


def shortened(cascade: Cascade, n_trees: int) -> Cascade:
    """The first trees of a cascade that was trained here, and so has a feature for each node."""
    n_stages = int(np.searchsorted(cascade.stage_sizes.cumsum(), n_trees)) + 1
    n_nodes = int(cascade.tree_sizes[:n_trees].sum())
    counts = n_stages, n_stages, n_trees, n_nodes, n_nodes, n_nodes, n_nodes + n_trees
    arrays = (array[:count] for array, count in zip(cascade[2:], counts, strict=True))
    return Cascade(cascade.window, picked(cascade.features, np.arange(n_nodes)), *arrays)


def relax_thresholds(cascade: Cascade) -> Cascade:
    """Lower a soft cascade's rejection thresholds: new objects stray further with each tree."""
    if not cascade.is_soft:
        return cascade
    n_later = np.arange(len(cascade.tree_sizes), dtype=np.float32) - _TIGHT_TREES
    slack = _SLACK_PER_TREE * np.sqrt(n_later.clip(0))
    return cascade._replace(stage_thresholds=cascade.stage_thresholds - slack)


def _of_full_trees(
    window: tuple[int, int],
    features: Any,
    tests: np.ndarray,
    leaves: np.ndarray,
    thresholds: Sequence[float],
) -> Cascade:
    n_trees, n_nodes = len(leaves), leaves.shape[1] - 1
    return Cascade(
        window,
        features,
        np.full(len(thresholds), n_trees // len(thresholds), np.int32),
        np.array(thresholds, np.float32),
        np.full(n_trees, n_nodes, np.int32),
        np.arange(len(tests), dtype=np.int32),
        tests,
        np.tile(full_tree(n_nodes.bit_length()), (n_trees, 1)),
        leaves.astype(np.float32).ravel(),
    )
