"""A weak learner parts the rows into cells; the flavour then gives each cell a value."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import starts_of
from ..ranks import Matrix
from ..trees.leaves import Votes
from ..trees.predict.predictor import Predictor
from ..trees.predict.single_tree import leaves_of
from ..trees.tree import Tree
from .lessons import Lesson
from .space import Space

MOST_RECOMBINED = 16
_ROWS_A_BLOCK = 256


@dataclass
class Inputs:
    """Rows, in the forms that partitions read."""

    X: Matrix  # sparse only for trees and for estimators that are not Fernwood's
    space: Space | None = None
    table: Any = None  # as the user gave it, for estimators that are not Fernwood's

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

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
        stored: Any = self.X
        bits = np.nan_to_num(stored.data if self.is_sparse else self.columns).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        salts = random.integers(2**64, size=self.X.shape[1], dtype=np.uint64) | np.uint64(1)
        if self.is_sparse:
            return (
                type(stored)((bits, stored.indices, stored.indptr), stored.shape) @ salts / 2.0**64
            )
        return np.einsum("c,cr", salts, bits) / 2.0**64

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
        if not inputs.is_sparse:
            return leaves_of(self.tree.splits, inputs.columns)
        ones, no_levels = np.ones(self.n_cells, np.int32), np.zeros(inputs.X.shape[1], np.int64)
        walker = Predictor(
            [self.tree], lambda _: Votes(ones, 0 * ones, 1.0 * ones), 1, no_levels, 1
        )
        return starts_of(~self.tree.splits.is_split)[walker.leaves(inputs.X, 1)[:, 0]]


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
