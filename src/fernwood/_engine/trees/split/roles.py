"""The interfaces of a feature source and of a target, which are all that the grower knows.

Both are NamedTuples of arrays. A *candidate* is the index of a feature, such as a column.

Besides the roles below, which kernels call, Python reads `source.max_categories`,
`target.max_slots` and `target.max_stats` to size the buffers. If the source has `take(rows)`,
which copies those rows, the target needs it too. A source may also replace the splitter's
`find_split`, and a target its `find_cut`.
"""

from typing import Any

import numpy as np

from ...._runtime.kernels import Role
from .criterion import NodeSummary, SampleStats

NO_CANDIDATE = -1


@Role
def init_node(target: Any, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    """Write the statistics of `rows`, in their order, and sum them. A pure node may skip that."""
    raise NotImplementedError


@Role
def for_candidate(target: Any, node: NodeSummary, candidate: int, direction: int) -> NodeSummary:
    """The summary that scores a candidate's cuts. `direction` is -1 if "left" is the high side."""
    return node


@Role
def after_split(target: Any, candidate: int, rows: np.ndarray, n_left: int) -> None:
    """Called once the node's `rows` are partitioned, the first `n_left` going left."""


@Role
def draw_candidate(source: Any, n_constant: int, n_tried: int, rng: np.ndarray) -> int:
    """A candidate that this node has not drawn yet, or NO_CANDIDATE.

    The node has tried `n_tried`, and it and its ancestors have marked `n_constant` as constant.
    """
    raise NotImplementedError


@Role
def mark_constant(source: Any, n_constant: int, n_tried: int) -> None:
    """The candidate just drawn is constant in this node, and so in all its descendants."""
    raise NotImplementedError


@Role
def read_codes(source: Any, candidate: int, rows: np.ndarray, codes: np.ndarray) -> tuple[int, int]:
    """Write each row's code, ordered like its value and 0 if missing. Returns the min and max.

    `codes` has room for PADDING more.
    """
    raise NotImplementedError


@Role
def value_of(source: Any, candidate: int, code: int) -> float:
    """The value that a code stands for; for a categorical candidate, the category's index."""
    raise NotImplementedError


@Role
def lists_values(source: Any, candidate: int) -> bool:
    """Whether `value_of` knows this candidate. If not, its thresholds are found after growing."""
    return True


@Role
def count_categories(source: Any, candidate: int) -> int:
    """How many categories a candidate has; 0 if it is numeric."""
    return 0


@Role
def read_ranks(
    source: Any, candidate: int, codes: np.ndarray, ranks: np.ndarray
) -> tuple[int, int]:
    """Write each code's rank in the tree's order of the categories. Returns the min and max."""
    return 0, 0
