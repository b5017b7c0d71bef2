"""Growing one tree on several threads: its upper nodes one by one, and then whole subtrees.

How a tree is divided, and each part's seed, depend only on the data, so any thread count agrees.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._runtime.rng import new_rng
from ...._runtime.threads import run_all
from .growing_tree import GrowingTree

_PARTS = 32  # a subtree has at most one of so many rows
_FEWEST_ROWS, _MOST_ROUNDS = 500, 12

Grow = Callable[[np.ndarray, int, np.ndarray], GrowingTree]  # of rows, a depth limit and an RNG


class _Part(NamedTuple):
    node: int
    start: int
    end: int


def grow_in_parts(
    grow: Grow, rows: np.ndarray, max_depth: int, rng: np.ndarray, n_threads: int
) -> GrowingTree:
    """What `grow` gives, but for the random draws."""
    rows, largest = rows.copy(), max(len(rows) // _PARTS, _FEWEST_ROWS)
    seeds = np.random.default_rng(rng)
    nodes, roots, categories = [GrowingTree.of_root(rows).nodes], {}, []
    parts, n_nodes, n_categories = [_Part(0, 0, len(rows))], 1, 0
    for depth in range(min(max_depth, _MOST_ROUNDS)):
        jobs = [
            (part, 1 if is_upper else max_depth - depth, int(seeds.integers(2**63)))
            for part in parts
            for is_upper in [part.end - part.start > largest and depth + 1 < _MOST_ROUNDS]
        ]
        jobs.sort(key=lambda job: (job[0].start - job[0].end) * min(job[1], 10))  # longest first
        grown = run_all(
            lambda job: grow(rows[job[0].start : job[0].end], job[1], new_rng(job[2])),
            jobs,
            n_threads,
        )
        parts = []
        for (part, levels, _), (own, own_rows, listed) in zip(jobs, grown, strict=True):
            own["left"] += np.uint32(n_nodes - 1) * (own["left"] > 0)
            own["first_category"] += n_categories
            for field in "start", "middle", "end":
                own[field] += part.start
            rows[part.start : part.end], roots[part.node] = own_rows, own[0]
            if levels == 1:
                spans = own[["start", "end"]][1:].tolist()
                parts += [_Part(n_nodes + side, *span) for side, span in enumerate(spans)]
            nodes.append(own[1:])
            categories.append(listed)
            n_nodes, n_categories = n_nodes + len(own) - 1, n_categories + len(listed)
    joined = np.concatenate(nodes, dtype=nodes[0].dtype)
    for node, record in roots.items():
        joined[node] = record
    return GrowingTree(joined, rows, np.concatenate(categories))
