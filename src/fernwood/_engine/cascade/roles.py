"""The scanner's two interfaces: a family of features, and a stage evaluator.

A family (`haar`, `lbp`, `channels`) fills a table for a tile, such as an integral image, and tests
windows in it. An evaluator (`stages`) sums the trees of a stage and rejects windows.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import Role, inline
from ..._runtime.shuffles import join
from ..._runtime.vectors import load

GROUP = 8  # windows side by side in a row, which are tested as one vector


class Tile(NamedTuple):
    """A part of one pyramid level, small enough to stay in the CPU's cache."""

    pixels: np.ndarray  # (planes, rows, columns) uint8
    table: np.ndarray  # flat: a window's features are read at fixed offsets from its place


class FeatureSetup(NamedTuple):
    """What a family's `prepare(cascade, extent, step, may_stack)` makes for such tiles."""

    tests: Any  # its `corners` are all the offsets that nodes read
    table: np.ndarray
    row_stride: int  # table entries from one row of windows to the next
    n_planes: int  # of pixels
    is_stacked: bool = False  # the second of two groups must lie just below the first


class WindowGroups(NamedTuple):
    """Two groups of windows. Testing two at once halves the cost of fetching a node."""

    first: int  # a group's place in the table
    second: int
    norm_factors: Any  # a float32 for each of the sixteen windows


@Role
def fill_table(tests: Any, tile: Tile, extent: tuple[int, int]) -> None:
    """Work out the table from the tile's first (columns, rows) of pixels."""


@Role
def norm_factors_of(tests: Any, table: np.ndarray, place: int) -> Any:
    """For a group, the variance normalisation of each window; 0 for one to be skipped."""


@Role
def values_of(tests: Any, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    """A node's feature in each window, as float32."""


@Role
def goes_left(tests: Any, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    """A mask of the windows that take a node's first child."""


@Role
def evaluate_stage(
    stages: Any, tests: Any, stage: int, table: np.ndarray, pair: WindowGroups, so_far: Any
) -> Any:
    """`so_far` is a bit for each live window, and their scores. Returns both after the stage."""


@Role
def final_score(
    stages: Any, tests: Any, stage: int, table: np.ndarray, pair: WindowGroups, score: float
) -> Any:
    """The score to report for the first window of `pair`, which has passed the last `stage`."""


@inline
def entries(table: np.ndarray, pair: WindowGroups, offset: int) -> Any:
    """The table's entry at `offset` from each of the sixteen windows."""
    return join(load(table, pair.first + offset, 8), load(table, pair.second + offset, 8))
