"""A weak learner parts the rows into cells; the flavour then gives each cell a value."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..ranks import starts_of
from ..trees.descent import contains
from ..trees.leaves import Tree
from ..trees.structure import Splits
from .lessons import Lesson
from .space import Space

MOST_RECOMBINED = 16
_ROWS_A_BLOCK = 256


@dataclass
class Inputs:
    """Rows, in the forms that partitions read."""

    X: np.ndarray
    space: Space | None = None
    table: Any = None  # as the user gave it, for estimators that are not Fernwood's

    @functools.cached_property
    def columns(self) -> np.ndarray:
        """The (columns, rows) values."""
        columns = np.empty(self.X.shape[::-1])
        for first in range(0, len(self.X), _ROWS_A_BLOCK):  # a block stays in the cache
            columns[:, first : first + _ROWS_A_BLOCK] = self.X[first : first + _ROWS_A_BLOCK].T
        return columns

    def lots(self, random: np.random.Generator) -> np.ndarray:
        """A number from 0 to 1 for each row.

        Equal rows draw the same lot, so that a weight of 2 is the same as a repeated row.
        """
        bits = np.nan_to_num(self.columns).view(np.uint64)
        salts = random.integers(2**64, size=len(bits), dtype=np.uint64) | np.uint64(1)
        return np.einsum("c,cr", salts, bits ^ bits >> np.uint64(32)) / 2.0**64

    @functools.cached_property
    def coordinates(self) -> np.ndarray:
        assert self.space is not None
        return self.space.coordinates(self.columns)


class Partition(Protocol):
    @property
    def n_cells(self) -> int: ...

    def apply(self, inputs: Inputs) -> np.ndarray:
        """Each row's cell, as int64."""


class Division(NamedTuple):
    """A partition, and the training rows' cells in it."""

    partition: Partition
    cells: np.ndarray
    values: np.ndarray | None = None  # what the learner itself would answer in each cell
    sums: np.ndarray | None = None  # `Lesson.sums`, if the learner has them already
    histograms: np.ndarray | None = None  # those in which a stump was found


class Learner(Protocol):
    def divide(self, lesson: Lesson, random: np.random.Generator) -> Division:
        """Several threads may call this at once."""


class TreeCells(NamedTuple):
    """The leaves of a tree. Stumps, and intervals of one column, are trees too."""

    tree: Tree

    @property
    def n_cells(self) -> int:
        return len(self.tree.splits.column) + 1

    def apply(self, inputs: Inputs) -> np.ndarray:
        return leaves_of(self.tree.splits, inputs.columns)


class Recombined(NamedTuple):
    """The cells that several partitions form together, as in a fern.

    A combination that no training row had is, after those, a cell of the last partition alone.
    """

    parts: Sequence[Partition]
    keys: np.ndarray  # of the combinations that training rows had, ascending

    @classmethod
    def of(cls, divisions: Sequence[Division], is_training: np.ndarray) -> Division:
        parts, cells = [one.partition for one in divisions], [one.cells for one in divisions]
        fern = cls(parts, np.unique(_keys(parts, cells)[is_training]))
        return Division(fern, fern._cells_from(cells))

    @property
    def n_cells(self) -> int:
        return len(self.keys) + self.parts[-1].n_cells

    def apply(self, inputs: Inputs) -> np.ndarray:
        return self._cells_from([part.apply(inputs) for part in self.parts])

    def _cells_from(self, cells: Sequence[np.ndarray]) -> np.ndarray:
        keys = _keys(self.parts, cells)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, len(self.keys) + cells[-1])


def _keys(parts: Sequence[Partition], cells: Sequence[np.ndarray]) -> np.ndarray:
    keys = np.zeros(len(cells[0]), np.int64)
    for part, own in zip(parts, cells, strict=True):
        keys = (keys * part.n_cells + own) % (2**32 - 5)  # a prime; huge trees share some keys
    return keys


def leaves_of(splits: Splits, columns: np.ndarray) -> np.ndarray:
    """The leaf of each row in one tree. Many trees are quicker with a `Predictor`."""
    leaves = np.empty(columns.shape[1], np.int64)
    if len(splits.column) == 1 and not len(splits.levels):
        _compare(columns[splits.column[0]], splits.threshold[0], splits.missing_left[0], leaves)
    else:
        _walk(splits, starts_of(splits.is_split), starts_of(splits.n_levels), columns, leaves)
    return leaves


@kernel
def _compare(values: np.ndarray, threshold: float, missing_left: bool, sides: np.ndarray) -> None:
    for row in range(len(values)):
        sides[row] = is_above(values[row], threshold, missing_left)


@inline
def is_above(value: float, threshold: float, missing_left: bool) -> bool:
    return (value > threshold) | ((value != value) & (not missing_left))


@kernel
def _walk(
    splits: Splits,
    splits_before: np.ndarray,
    level_starts: np.ndarray,
    columns: np.ndarray,
    leaves: np.ndarray,
) -> None:
    for row in range(len(leaves)):
        node = 0
        while splits.is_split[unsigned(node)]:
            split = unsigned(splits_before[unsigned(node)])
            value, missing_left = columns[splits.column[split], row], splits.missing_left[split]
            if splits.n_levels[split]:
                start, level = level_starts[split], int(value) if value == value else -1
                is_listed = contains(splits.levels, start, start + splits.n_levels[split], level)
                goes_right = is_listed == missing_left
            else:
                goes_right = is_above(value, splits.threshold[split], missing_left)
            node = 2 * splits_before[unsigned(node)] + 1 + goes_right
        leaves[row] = node - splits_before[unsigned(node)]
