"""What the scanner needs of a family of features: a table for a tile, and a test on windows."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import Role, inline
from ..._runtime.shuffles import join
from ..._runtime.vectors import load

GROUP = 8  # windows side by side in a row, which are tested as one vector


class Tile(NamedTuple):
    """One part of a pyramid's layer."""

    pixels: np.ndarray  # (planes, rows, columns) uint8
    table: np.ndarray  # flat: a window's features are read at fixed offsets from its place


class Setup(NamedTuple):
    """What a family's `prepare(cascade, extent, step)` makes for tiles of that extent."""

    tests: Any  # its `corners` are all the offsets that nodes read
    table: np.ndarray
    row_stride: int  # table entries from one row of windows to the next
    n_planes: int  # of pixels


class Pair(NamedTuple):
    """Two groups of windows. Testing two at once halves the cost of fetching a node."""

    first: int  # a group's place in the table
    second: int
    contrasts: Any  # a float32 for each of the sixteen windows


@Role
def fill_table(tests: Any, tile: Tile, extent: tuple[int, int]) -> None:
    """Work out the table from the tile's first (columns, rows) of pixels."""


@Role
def contrasts_of(tests: Any, table: np.ndarray, place: int) -> Any:
    """For a group, the factors that normalise features; 0 for a window that is to be left out."""


@Role
def values_of(tests: Any, node: int, table: np.ndarray, pair: Pair) -> Any:
    """A node's feature in each window, as float32."""


@Role
def goes_left(tests: Any, node: int, table: np.ndarray, pair: Pair) -> Any:
    """A mask of the windows that take a node's first child."""


@Role
def judge(stages: Any, tests: Any, stage: int, table: np.ndarray, pair: Pair, so_far: Any) -> Any:
    """From the bits of the live windows and their scores, the same after a stage."""


@Role
def final_score(stages: Any, tests: Any, table: np.ndarray, pair: Pair, score: float) -> Any:
    """What to report for the pair's first window, which has passed every stage."""


@inline
def entries(table: np.ndarray, pair: Pair, offset: int) -> Any:
    return join(load(table, pair.first + offset, 8), load(table, pair.second + offset, 8))
