"""Trees as the attributes of ONNX's TreeEnsemble operator.

A leaf there votes for one score. So a tree is written once for its leaves' first votes, once for
their second, and so on, each time without the branches that have no vote left.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._engine.arrays import starts_of
from .._engine.trees.leaves import Votes
from .._engine.trees.structure import Splits
from .._models.tree_ensemble import Term, TreeEnsemble

_AT_MOST, _MEMBER = 0, 6  # the operator's modes
_MOST_BYTES, _BYTES_A_SPLIT = 2**31, 42  # of a protocol buffer; of a split and a leaf in one
# onnxruntime 1.21 to 1.23 take a root for a leaf if its leaf and its branch have the same number.
# With these in front, a root's leaf always has the greater.
_UNUSED_LEAVES = 2


def ensemble_attributes(trees: TreeEnsemble) -> dict[str, Any]:
    """Lists of integers, and arrays for what the operator takes as tensors."""
    parts: list[dict[str, np.ndarray]] = []
    n_splits = n_members = 0
    for term in trees.terms():
        for part in _single_vote_copies(term if len(term.splits.column) else _as_stump(term)):
            for side in ("true", "false"):  # each earlier copy has one more leaf than splits
                more_leaves = (len(parts) + _UNUSED_LEAVES) * part[f"nodes_{side}leafs"]
                part[f"nodes_{side}nodeids"] += n_splits + more_leaves
            parts.append(part | {"tree_roots": np.array([n_splits])})
            n_splits += len(part["nodes_splits"])
            n_members += len(part["membership_values"])
        if n_splits * _BYTES_A_SPLIT + n_members * 8 > _MOST_BYTES:
            raise ValueError(
                "ONNX cannot hold this model within its 2 GB; use fewer or smaller trees."
            )
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for name in ("leaf_targetids", "leaf_weights"):
        arrays[name] = np.pad(arrays[name], (_UNUSED_LEAVES, 0))
    return {"n_targets": trees.n_scores} | {
        name: array.tolist() if array.dtype.kind == "i" else array
        for name, array in arrays.items()
        if len(array)
    }


def _single_vote_copies(term: Term) -> Iterator[dict[str, np.ndarray]]:
    splits, votes = term.splits, term.votes
    first_votes = starts_of(votes.sizes)[:-1]
    for nth in range(votes.sizes.max()):
        has_vote = votes.sizes > nth
        is_kept = splits.is_split & (splits.subtree_sums(has_vote.astype(np.int64)) > 0)
        kept = np.flatnonzero(is_kept[splits.is_split])
        # The branch for "true" is the left one, or that of the listed categories.
        is_subset, missing_left = splits.n_categories[kept] > 0, splits.missing_left[kept]
        is_swapped = is_subset & missing_left
        true, false = 2 * kept + 1 + is_swapped, 2 * kept + 2 - is_swapped
        is_leaf = np.zeros_like(is_kept)
        is_leaf[true], is_leaf[false] = ~is_kept[true], ~is_kept[false]
        numbers = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(is_kept)) - 1
        voting_leaves = np.flatnonzero(~splits.is_split)[has_vote]
        scores, amounts = np.zeros(len(is_leaf), np.int64), np.zeros(len(is_leaf))
        chosen = first_votes[has_vote] + nth
        scores[voting_leaves], amounts[voting_leaves] = votes.columns[chosen], votes.amounts[chosen]
        yield {
            "nodes_featureids": splits.column[kept],
            "nodes_modes": np.where(is_subset, _MEMBER, _AT_MOST).astype(np.uint8),
            "nodes_splits": splits.threshold[kept],
            "nodes_missing_value_tracks_true": (missing_left & ~is_subset).astype(np.int64),
            "nodes_truenodeids": numbers[true],
            "nodes_trueleafs": is_leaf[true].astype(np.int64),
            "nodes_falsenodeids": numbers[false],
            "nodes_falseleafs": is_leaf[false].astype(np.int64),
            "membership_values": _membership_values(splits, kept, false),
            "leaf_targetids": scores[is_leaf],
            "leaf_weights": amounts[is_leaf],
        }


def _membership_values(splits: Splits, kept: np.ndarray, false: np.ndarray) -> np.ndarray:
    """The categories of each kept subset split, then NaN. `false` are those splits' children."""
    column_of_node = np.full(len(splits.is_split), -1)
    column_of_node[splits.is_split] = splits.column
    # onnxruntime (1.32) fuses successive subset splits of a column if their leaves' amounts are
    # equal, even for different scores. It leaves a set alone that has -1, which is no category.
    is_at_risk = column_of_node[false] == splits.column[kept]
    is_kept = np.zeros(len(splits.column), bool)
    is_kept[kept] = True
    categories = splits.categories[np.repeat(is_kept, splits.n_categories)].astype(np.float64)
    is_subset = splits.n_categories[kept] > 0
    ends = np.cumsum(splits.n_categories[kept])
    guards, stops = ends[is_subset & is_at_risk], ends[is_subset]
    marks = np.repeat([-1.0, np.nan], [len(guards), len(stops)])
    return np.insert(categories, np.append(guards, stops), marks)


def _as_stump(lone_leaf: Term) -> Term:
    """The operator's trees begin with a split."""
    zero, is_split = np.zeros(1, np.int32), np.array([True, False, False])
    splits = Splits(is_split, zero, np.zeros(1), np.zeros(1, bool), zero, zero[:0])
    votes = Votes(*(np.tile(array, 2) for array in lone_leaf.votes))
    return Term(splits, votes, np.ones(2))
