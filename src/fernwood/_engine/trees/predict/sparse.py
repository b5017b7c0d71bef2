"""Predicting from a sparse table, at a cost that does not grow with its width.

Trees on such tables are deep, and at most nodes a row holds a zero. So a node is followed in memory
by the child that zeros go to, and 64 rows run down such a chain together, as the bits of one
integer. They stop only at a column that one of them stores.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, read_only, signed, unsigned
from ...._runtime.threads import checkpoint, run_all, thread_count
from ...._runtime.vectors import count_bits, lowest_bit, without_lowest_bit
from ...arrays import starts_of
from ...ranks import Matrix
from ..leaves import Votes
from ..structure import Splits

_GROUP = 64
_WALKS_FOR_THREADS = 10_000
_WALKS_PER_BLOCK = 1 << 18  # some hundredths of a second
_CELLS_PER_BLOCK = 1 << 17  # of its totals
_LEAF, _UNUSED = range(2)  # the places of a leaf's column, and of those that no tree tests
_NO_MASK = np.empty((0, 0), bool)

# `other` is the child that zeros do not go to. In a leaf it is the leaf's number in the forest.
_TEST = np.dtype([("threshold", np.float64), ("other", np.int64)])


class _Chains(NamedTuple):
    """The nodes of all trees, depth first. A *place* is a column's number among those tested."""

    places: np.ndarray  # (nodes,)
    tests: np.ndarray  # (nodes,)
    roots: np.ndarray  # and the end of the last tree
    place_of: np.ndarray  # (columns,)


class _Rows(NamedTuple):
    """Consecutive rows of a CSR array."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class _Group(NamedTuple):
    """Buffers for the rows that go together. A set of them is a bit mask."""

    holders: np.ndarray  # (places,): the rows that store a value there
    starts: np.ndarray  # (places,): where those are in `values`, in the order of the rows
    values: np.ndarray
    pending: np.ndarray  # (_GROUP, 2): a stack of nodes, and the rows that have reached them


class SparsePredictor:
    """`Predictor` for canonical CSR arrays, which hold no categories. It gives the same bits."""

    def __init__(
        self, trees: Sequence[Splits], votes: Sequence[Votes], width: int, n_columns: int
    ) -> None:
        self.width, self.n_trees = width, len(trees)
        is_used = np.zeros(n_columns, bool)
        for splits in trees:
            is_used[splits.column] = True
        self._n_places = 2 + np.count_nonzero(is_used)
        place_of = np.full(n_columns, _UNUSED, np.uint32)
        place_of[is_used] = np.arange(2, self._n_places)
        roots = starts_of([len(splits.is_split) for splits in trees])
        self._chains = _Chains(
            np.empty(roots[-1], np.uint32), np.empty(roots[-1], _TEST), roots, place_of
        )
        for tree, splits in enumerate(trees):
            _lay_out(self._chains, tree, splits, np.empty((2, len(splits.is_split)), np.int64))
        self._node_of_leaf = np.concatenate([np.flatnonzero(~splits.is_split) for splits in trees])
        sizes, columns, amounts = map(np.concatenate, zip(*votes, strict=True))
        self._votes = starts_of(sizes), columns.astype(np.uint32), amounts.astype(np.float64)

    def totals(
        self,
        X: Matrix,
        n_jobs: int | None,
        finish: Callable[[np.ndarray], np.ndarray],
        abstains: Callable[[slice], np.ndarray] | None = None,
        trees: range | None = None,
    ) -> np.ndarray:
        """`finish` of the (rows, width) totals. `abstains` gives a block's (trees, rows) mask."""
        trees = range(self.n_trees) if trees is None else trees

        def of_block(rows: slice) -> np.ndarray:
            mask = _NO_MASK if abstains is None else abstains(rows)[trees.start : trees.stop]
            totals = np.zeros((rows.stop - rows.start, self.width))
            _add_votes(self._walk(X, rows, trees), *self._votes, np.ascontiguousarray(mask), totals)
            return finish(totals)

        return self._by_block(of_block, X.shape[0], len(trees), n_jobs)

    def leaves(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        """The (rows, trees) nodes in which the rows end."""

        def of_block(rows: slice) -> np.ndarray:
            return self._node_of_leaf[self._walk(X, rows, range(self.n_trees)).T]

        return self._by_block(of_block, X.shape[0], self.n_trees, n_jobs)

    def _walk(self, X: Matrix, rows: slice, trees: range) -> np.ndarray:
        """The (trees, rows) leaves, numbered through the forest."""
        checkpoint()
        starts = X.indptr[rows.start : rows.stop + 1].astype(np.int64)
        stored = slice(starts[0], starts[-1])
        columns = read_only(X.indices[stored].astype(np.int32, copy=False), np.int32)
        block = _Rows(starts - starts[0], columns, read_only(X.data[stored], np.float64))
        group = _Group(
            np.zeros(self._n_places, np.int64),
            np.empty(self._n_places, np.int64),
            np.empty(np.diff(starts[::_GROUP], append=starts[-1]).max()),
            np.empty((_GROUP, 2), np.int64),
        )
        reached = np.empty((len(trees), len(starts) - 1), np.uint32)
        _find_leaves(self._chains, trees.start, block, group, reached)
        return reached

    def _by_block(
        self, of_block: Callable[[slice], np.ndarray], n_rows: int, n_trees: int, n_jobs: int | None
    ) -> np.ndarray:
        n_threads = thread_count(n_jobs) if n_rows * n_trees > _WALKS_FOR_THREADS else 1
        most = min(_WALKS_PER_BLOCK // max(n_trees, 1), _CELLS_PER_BLOCK // self.width)
        step = -(-max(min(most, n_rows // n_threads), 1) // _GROUP) * _GROUP
        blocks = [slice(row, min(row + step, n_rows)) for row in range(0, max(n_rows, 1), step)]
        return np.concatenate(run_all(of_block, blocks, n_threads))


@kernel
def _lay_out(chains: _Chains, tree: int, splits: Splits, room: np.ndarray) -> None:
    """Write one tree's nodes. `room` is (2, nodes), for their subtrees' sizes and their indexes."""
    sizes, indexes, split = room[0], room[1], len(splits.column)
    for node in range(len(sizes) - 1, -1, -1):
        split -= splits.is_split[node]
        sizes[node] = (
            sizes[2 * split + 1] + sizes[2 * split + 2] + 1 if splits.is_split[node] else 1
        )
    indexes[0], first_leaf = chains.roots[tree], (chains.roots[tree] + tree) // 2
    for node in range(len(sizes)):
        index = indexes[node]
        test = chains.tests[index]
        if splits.is_split[node]:
            zero_side = signed(splits.threshold[split] < 0)
            of_zeros, other = 2 * split + 1 + zero_side, 2 * split + 2 - zero_side
            indexes[of_zeros], indexes[other] = index + 1, index + 1 + sizes[of_zeros]
            chains.places[index] = chains.place_of[splits.column[split]]
            test.threshold, test.other = splits.threshold[split], indexes[other]
            split += 1
        else:
            chains.places[index], test.other = _LEAF, first_leaf + node - split


@kernel
def _find_leaves(
    chains: _Chains, first_tree: int, rows: _Rows, group: _Group, reached: np.ndarray
) -> None:
    """Write the (trees, rows) leaves."""
    group.holders[_LEAF] = -1
    for first in range(0, reached.shape[1], _GROUP):
        starts = rows.starts[first : first + _GROUP + 1]
        _transpose(chains.place_of, rows, starts, group)
        everyone = signed(unsigned(-1) >> unsigned(_GROUP + 1 - len(starts)))
        for tree in range(len(reached)):
            _descend(
                chains, chains.roots[first_tree + tree], group, everyone, reached[tree, first:]
            )
        for column in rows.columns[starts[0] : starts[-1]]:
            group.holders[chains.place_of[unsigned(column)]] = 0


@inline
def _transpose(place_of: np.ndarray, rows: _Rows, starts: np.ndarray, group: _Group) -> None:
    """Sort a group's stored values by column."""
    for row in range(len(starts) - 1):
        for column in rows.columns[starts[row] : starts[row + 1]]:
            group.holders[place_of[unsigned(column)]] |= 1 << row
    size = 0
    for row in range(len(starts) - 1):
        for item in range(starts[row], starts[row + 1]):
            place = place_of[unsigned(rows.columns[unsigned(item)])]
            if place != _UNUSED:
                n_before = count_bits(group.holders[place] & (1 << row) - 1)
                if n_before == 0:
                    group.starts[place] = size
                    size += count_bits(group.holders[place])
                group.values[unsigned(group.starts[place] + n_before)] = rows.values[unsigned(item)]


@inline
def _descend(chains: _Chains, root: int, group: _Group, rows: int, reached: np.ndarray) -> None:
    """Take a set of rows to their leaves of one tree."""
    node, n_pending = unsigned(root), 0
    while True:
        while not group.holders[chains.places[node]] & rows:
            node += unsigned(1)
        place, test = chains.places[node], chains.tests[node]
        if place == _LEAF:
            while rows:
                reached[unsigned(lowest_bit(rows))] = test.other
                rows = without_lowest_bit(rows)
            if n_pending == 0:
                return
            n_pending -= 1
            node, rows = unsigned(group.pending[n_pending, 0]), group.pending[n_pending, 1]
            continue
        leaving = _leaving(group, place, test.threshold, rows)
        if leaving == rows:
            node = unsigned(test.other)
        else:
            group.pending[n_pending, 0], group.pending[n_pending, 1] = test.other, leaving
            n_pending += leaving != 0
            node, rows = node + unsigned(1), rows ^ leaving


@inline
def _leaving(group: _Group, place: int, threshold: float, rows: int) -> int:
    """Those of the rows whose value is on the other side of the threshold than zero."""
    holders, leaving = group.holders[place], 0
    rows &= holders
    while rows:
        row = rows & -rows
        value = group.values[unsigned(group.starts[place] + count_bits(holders & row - 1))]
        leaving |= row & -signed((value <= threshold) == (threshold < 0))
        rows ^= row
    return leaving


@kernel
def _add_votes(
    reached: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    amounts: np.ndarray,
    abstains: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the votes of the (trees, rows) leaves, in the order of the trees."""
    for tree in range(len(reached)):
        for row in range(len(totals)):
            if not (len(abstains) and abstains[tree, row]):
                leaf = reached[tree, row]
                for vote in range(starts[leaf], starts[leaf + 1]):
                    totals[row, columns[unsigned(vote)]] += amounts[unsigned(vote)]
