"""Putting a categorical candidate's levels in order, so that a cut in that order is a subset.

For a number or two classes, the order of the levels' means contains the best subset (Fisher,
1958). For more classes or outputs no order is sure to; levels are then ranked along the first
principal component of their means (Coppersmith, Hong and Hosking, 1999).
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.streams import random_fraction
from ..._runtime.vectors import bits_of_float
from ..sorting import payload_of, sort_items
from .entries import PAIR, Entries, Node
from .sorted_search import SortSpace

_HIGHEST_KEY = 2**31 - 1


class LevelSpace(NamedTuple):
    """Scratch, indexed by code. A missing value is one more level."""

    weights: np.ndarray  # all zero between calls
    means: np.ndarray
    ranks: np.ndarray
    direction: np.ndarray  # indexed by slot


@kernel
def rank_levels(
    levels: LevelSpace,
    space: SortSpace,
    entries: Entries,
    node: Node,
    codes: np.ndarray,
    ranks: np.ndarray,
    n_refinements: int,
    stream: np.ndarray,
) -> int:
    """Write the rank of each row's level, counted from 1, and give the highest."""
    n_levels = 0
    for index in range(len(codes)):
        code = codes[index]
        space.items[unsigned(n_levels)] = code
        n_levels += levels.weights[code] == 0.0
        levels.weights[code] += entries.amounts[unsigned(index * node.entries_a_row)]
    present = space.items[:n_levels]

    if node.width == PAIR:
        n_refinements = 0
    else:
        for slot in range(node.width):
            levels.direction[slot] = random_fraction(stream) - 0.5
    for refinement in range(n_refinements + 1):
        if refinement:
            _turn_towards_spread(levels, entries, node, codes)
        _project(levels, entries, node, codes, present)

    for index in range(n_levels):
        present[index] |= _sort_key(levels.means[unsigned(present[index])]) << 32
    sort_items(present, space.spare, space.digit_starts, signed(_HIGHEST_KEY))
    for index in range(n_levels):
        levels.ranks[payload_of(present[index])] = index + 1
        levels.weights[payload_of(present[index])] = 0.0
    for index in range(len(codes)):
        ranks[index] = levels.ranks[codes[index]]
    return n_levels


@inline
def _project(
    levels: LevelSpace, entries: Entries, node: Node, codes: np.ndarray, present: np.ndarray
) -> None:
    """Each level's mean along the direction, less the node's."""
    for index in range(len(present)):
        levels.means[unsigned(present[index])] = 0.0
    total = 0.0
    for index in range(len(codes)):
        if node.width == PAIR:
            along = entries.amounts[index * PAIR + 1]
        else:
            along = 0.0
            for offset in range(node.entries_a_row):
                entry = unsigned(index * node.entries_a_row + offset)
                along += entries.amounts[entry] * levels.direction[entries.slots[entry]]
        levels.means[codes[index]] += along
        total += along
    for index in range(len(present)):
        code = unsigned(present[index])
        levels.means[code] = levels.means[code] / levels.weights[code] - total / node.weight


@inline
def _turn_towards_spread(
    levels: LevelSpace, entries: Entries, node: Node, codes: np.ndarray
) -> None:
    """One step of power iteration on the covariance of the levels' means."""
    direction = levels.direction
    for slot in range(node.width):
        direction[slot] = 0.0
    for index in range(len(codes)):
        for offset in range(node.entries_a_row):
            entry = unsigned(index * node.entries_a_row + offset)
            direction[entries.slots[entry]] += entries.amounts[entry] * levels.means[codes[index]]
    longest = 1e-300
    for slot in range(node.width):
        longest = max(longest, abs(direction[slot]))
    for slot in range(node.width):
        direction[slot] /= longest


@inline
def _sort_key(mean: float) -> int:
    """31 bits in the order of the numbers: sign, exponent and the first 19 binary digits."""
    size = bits_of_float(abs(mean)) >> 33
    return 2**30 + size if mean >= 0 else 2**30 - 1 - size
