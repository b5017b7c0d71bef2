"""Quantile regression forests (Meinshausen, 2006).

Each tree shares one vote, by weight, among the training rows in a new row's leaf. Quantiles are
read off the one distribution that these votes give, so they cannot cross.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...._runtime.kernels import kernel, signed
from ...._runtime.threads import checkpoint, run_all
from ...arrays import narrowed, require, starts_of, widened
from ...sorting import DIGITS, sort_items

ABSTAINS = -1  # in place of a leaf: the tree has no vote for this row
_VISITS_PER_CALL = 2_000_000


class _Members(NamedTuple):
    """Node `n` of tree `t` holds `rows[starts[roots[t] + n] : starts[roots[t] + n + 1]]`."""

    rows: np.ndarray
    starts: np.ndarray
    roots: np.ndarray
    node_weights: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingTargets:
    """The training rows' targets, weights and leaves, from which quantiles are computed."""

    values: np.ndarray  # ascending; rows are numbered in this order
    weights: np.ndarray
    leaves: np.ndarray  # (trees, rows): the node in which each row ends
    n_nodes: list[int]  # of each tree

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray, leaves: np.ndarray, n_nodes: list[int]
    ) -> Self:
        """`leaves` is (rows, trees)."""
        order = np.argsort(values, kind="stable")
        by_tree = np.ascontiguousarray(narrowed(leaves)[order].T)
        return cls(values[order], weights[order], by_tree, n_nodes)

    def quantiles(
        self,
        leaves: np.ndarray,
        shares: np.ndarray,
        n_threads: int,
        groups: np.ndarray | None = None,
        own_groups: np.ndarray | None = None,
    ) -> np.ndarray:
        """The (rows, shares) weighted quantiles of rows that reach these (rows, trees) nodes.

        Given the training rows' `groups`, a row gets no vote from its own. Without votes it is NaN.
        """
        if groups is None or own_groups is None:
            groups, own_groups = np.zeros(len(self.values), np.int64), np.full(len(leaves), -1)
        members, order = self._members, np.argsort(shares)
        leaves = np.ascontiguousarray(leaves, np.int64)
        found = np.empty((len(leaves), len(shares)))
        sizes = np.diff(members.starts)
        step = max(1, int(_VISITS_PER_CALL * len(self.values) / (sizes @ sizes)))

        def of_share(first: int) -> None:
            items, spare = np.empty((2, len(self.values) + DIGITS), np.int64)
            scratch = np.zeros(len(self.values)), items, spare
            for start in range(first * step, len(leaves), step * n_threads):
                checkpoint()
                some, targets = slice(start, start + step), (self.values, self.weights, groups)
                queries = leaves[some], own_groups[some]
                _weighted_quantiles(members, targets, queries, shares[order], scratch, found[some])

        run_all(of_share, range(min(n_threads, -(-len(leaves) // step))), n_threads)
        return found[:, np.argsort(order)]

    def to_state(self) -> dict[str, Any]:
        return {name: narrowed(getattr(self, name)) for name in ("values", "weights", "leaves")}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_nodes: list[int]) -> Self:
        n_rows = state["values"].size
        values, weights = (widened(state[one], float, (n_rows,)) for one in ("values", "weights"))
        leaves = narrowed(widened(state["leaves"], np.int32, (len(n_nodes), n_rows)))
        require(n_rows and (leaves.max(axis=1) < n_nodes).all(), "a row is in an unknown leaf")
        require(np.isfinite(values).all() and (values[1:] >= values[:-1]).all(), "it is unsorted")
        require(((weights > 0) & (weights < 1e290)).all(), "a row's weight is impossible")
        return cls(values, weights, leaves, n_nodes)

    @cached_property
    def _members(self) -> _Members:
        trees = list(zip(self.leaves, self.n_nodes, strict=True))
        return _Members(
            np.concatenate([np.argsort(own, kind="stable").astype(np.uint32) for own, _ in trees]),
            starts_of(np.concatenate([np.bincount(own, None, size) for own, size in trees])),
            starts_of(self.n_nodes),
            np.concatenate([np.bincount(own, self.weights, size) for own, size in trees]),
        )


@kernel
def _weighted_quantiles(
    members: _Members,
    targets: tuple[np.ndarray, np.ndarray, np.ndarray],
    queries: tuple[np.ndarray, np.ndarray],
    shares: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    found: np.ndarray,
) -> None:
    """For each query, sum the training rows' votes, sort the rows, and invert the CDF.

    `targets` is (values, weights, groups), each (training rows,). `queries` is (queries, trees)
    nodes and (queries,) groups. `shares` ascends, and `found` is (queries, shares).
    """
    (values, weights, groups), (leaves, own_groups) = targets, queries
    votes, items, spare = scratch
    for query in range(len(leaves)):
        size, total, own = 0, 0.0, own_groups[query]
        for tree in range(leaves.shape[1]):
            if leaves[query, tree] == ABSTAINS:
                continue
            node = members.roots[tree] + leaves[query, tree]
            rows = members.rows[members.starts[node] : members.starts[node + 1]]
            node_weight = members.node_weights[node]
            if own >= 0:
                node_weight = 0.0
                for row in rows:
                    node_weight += weights[row] * (groups[row] != own)
            for row in rows:
                if own < 0 or groups[row] != own:
                    items[size] = signed(row) << 32
                    size += votes[row] == 0.0
                    votes[row] += max(weights[row] / node_weight, 1e-300)
            total += node_weight > 0  # after a warm start, leaves can be empty
        sort_items(items[:size], spare, spare[len(values) :], len(values))

        place, so_far = 0, 0.0
        for index in range(len(shares)):
            wanted = shares[index] * total * (1 - 1e-12)  # rounding must not hide an exact tie
            while place < size and (so_far < wanted or place == 0):
                so_far += votes[items[place] >> 32]
                place += 1
            found[query, index] = values[items[place - 1] >> 32] if size else np.nan
        for place in range(size):
            votes[items[place] >> 32] = 0.0
