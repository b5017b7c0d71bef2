"""What the grower asks of a feature source and of a target. Both are NamedTuples of arrays."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import Role

NO_CANDIDATE = -1
PAIR = 2  # the width of a node that is summed as (weight, weight * response)
LANES = 4  # any other width is a multiple of this


class Entries(NamedTuple):
    """A node's rows, written as what each adds to a histogram bin of `Node.width` slots.

    Row `i` of the node has `Node.entries_a_row` entries; entry `e`, at `i * entries_a_row + e`,
    adds `amounts[e]` to slot `slots[e]`. A row's first amount is its weight. In a node of width
    PAIR the slots are 0 and 1, and neither `slots` nor the two arrays below them are written.
    """

    amounts: np.ndarray
    slots: np.ndarray
    totals: np.ndarray  # of each slot, over the node
    is_weight: np.ndarray  # 1.0 for the slots that add up to a bin's weight, else 0.0


class Node(NamedTuple):
    """What a target reports about a node's rows."""

    n_rows: int
    width: int
    entries_a_row: int
    weight: float
    response: float  # the total of slot 1 in a node of width PAIR
    by_entropy: bool  # else cuts are scored by squared error, which for classes is Gini
    best_gain: float  # no cut can gain more; 0 for a pure node, infinite when unknown
    gain_scale: float  # turns a gain into the fall in weighted impurity


@Role
def open_node(target: Any, rows: np.ndarray, entries: Entries) -> Node:
    """Write the entries of `rows`, in their order. A pure node need not write them."""
    raise NotImplementedError


@Role
def draw_candidate(source: Any, n_constant: int, n_tried: int, stream: np.ndarray) -> int:
    """The number of a test that this node has not drawn yet, or NO_CANDIDATE.

    The node has tried `n_tried`, and it and its ancestors have set `n_constant` aside.
    """
    raise NotImplementedError


@Role
def set_aside(source: Any, n_constant: int, n_tried: int) -> None:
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
def is_categorical(source: Any, candidate: int) -> bool:
    """Whether the candidate's codes are levels, without an order."""
    raise NotImplementedError
