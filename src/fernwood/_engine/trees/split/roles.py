"""What the grower asks of a feature source and of a target. Both are NamedTuples of arrays.

Besides the roles below, which kernels call, Python calls `take(rows)` on both, if the source has
it, for a copy that holds just those rows. It reads `source.max_categories`, `target.max_slots` and
`target.max_stats` to size the buffers. A source may also replace the splitter's `find_split`,
and a target its `find_cut`.
"""

from typing import Any

import numpy as np

from ...._runtime.kernels import Role
from .criterion import NodeSummary, SampleStats

NO_CANDIDATE = -1


@Role
def init_node(target: Any, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    """Write the entries of `rows`, in their order. A pure node need not write them."""
    raise NotImplementedError


@Role
def after_split(target: Any, candidate: int, rows: np.ndarray, n_left: int) -> None:
    """The node's split is chosen, and its `rows` are parted. Most targets need not know."""


@Role
def draw_candidate(source: Any, n_constant: int, n_tried: int, rng: np.ndarray) -> int:
    """The number of a test that this node has not drawn yet, or NO_CANDIDATE.

    The node has tried `n_tried`, and it and its ancestors have set `n_constant` aside.
    """
    raise NotImplementedError


@Role
def mark_constant(source: Any, n_constant: int, n_tried: int) -> None:
    """The candidate just drawn is constant here, so also in every node below."""
    raise NotImplementedError


@Role
def read_codes(source: Any, candidate: int, rows: np.ndarray, codes: np.ndarray) -> tuple[int, int]:
    """Write each row's code, ordered as its value is and 0 if missing; give the least and most."""
    raise NotImplementedError


@Role
def value_of(source: Any, candidate: int, code: int) -> float:
    """The value that a code stands for; of a categorical candidate, its level's number."""
    raise NotImplementedError


@Role
def count_categories(source: Any, candidate: int) -> int:
    """How many levels a categorical candidate has; 0 if its codes are ordered."""
    return 0


@Role
def read_ranks(
    source: Any, candidate: int, codes: np.ndarray, ranks: np.ndarray
) -> tuple[int, int]:
    """Write each code's place in the tree's order of the levels; give the least and the most."""
    return 0, 0
