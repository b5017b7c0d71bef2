"""Predicting with many trees, in blocks of rows that are shared among threads."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ...._runtime.kernels import read_only
from ...._runtime.threads import checkpoint, run_all, thread_count
from ...ranks import Matrix
from ..leaves import Votes
from ..tree import Tree
from .binning import FEW_ROWS, BinnedRows, SparseBinning, bin_dense, bin_sparse
from .descent import RawRows, Rows, Workspace
from .few_rows import RowWorkspace, add_leaves, add_votes_of_rows, traverse_across_trees
from .packing import pack
from .sparse import SparsePredictor
from .traversal import add_votes, traverse

_BLOCK_BYTES = 1 << 20  # of bins and totals: fits the cache, and amortises loading each tree
_STEPS_A_TREE = 40  # what raw values cost beyond bins, in the steps of a binary search
_TRAVERSALS_FOR_THREADS = 20_000
_TRAVERSALS_PER_CALL = 2_000_000
_NO_MASK = np.empty((0, 0), bool)


class Predictor:
    """Sums the votes of trees, always in the order of the trees, so any thread count agrees.

    Threads can share it. `pack` describes the arguments.
    """

    def __init__(
        self,
        trees: Sequence[Tree],
        votes_of: Callable[[int], Votes],
        width: int,
        n_categories: np.ndarray,
        n_threads: int,
    ) -> None:
        self._votes_of = votes_of
        self.packed, self.mapper = pack(trees, votes_of, width, n_categories, n_threads)
        self.trees, self.width, self.n_trees = trees, width, len(trees)
        self._n_columns = len(n_categories)
        self._spare: list[RowWorkspace] = []  # taken while in use
        self.has_whole_votes = len(self.packed.votes) == width  # every leaf is pure
        search_steps = np.log2(4.0 * self.mapper.sizes).sum()
        self._bins_pay = (
            len(self.packed.subsets) > 1 or not 0 < len(trees) * _STEPS_A_TREE < search_steps
        )

    def totals(
        self,
        X: Matrix,
        n_jobs: int | None,
        finish: Callable[[np.ndarray], np.ndarray],
        abstains: Callable[[slice], np.ndarray] | None = None,
    ) -> np.ndarray:
        """`finish` of the (rows, width) totals. `abstains` gives a block's (trees, rows) mask."""
        if isinstance(X, np.ndarray) and len(X) < FEW_ROWS and abstains is None:
            return finish(self._totals_of_few(X.astype(np.float64, "C")))
        if self.is_wide(X):
            return self.sparse.totals(X, n_jobs, finish, abstains)

        def of_block(rows: slice) -> np.ndarray:
            mask = _NO_MASK if abstains is None else abstains(rows)
            return finish(self.totals_of(self._rows_of(X[rows]), range(self.n_trees), mask))

        return self._by_block(of_block, X.shape[0], n_jobs)

    def leaves(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        """The (rows, trees) nodes in which the rows end."""
        if self.is_wide(X):
            return self.sparse.leaves(X, n_jobs)

        def of_block(rows: slice) -> np.ndarray:
            block = self._rows_of(X[rows])
            reached = np.empty((self.n_trees, block.n_rows), np.uint32)
            if block.n_rows < FEW_ROWS:
                traverse_across_trees(self.packed, block, 0, Workspace.allocate(), reached)
            else:
                traverse(self.packed, block, Workspace.allocate(), reached)
            return reached.T - self.packed.roots[:-1]

        return self._by_block(of_block, X.shape[0], n_jobs)

    def bin_rows(self, X: Matrix) -> BinnedRows:
        if not isinstance(X, np.ndarray):
            return bin_sparse(X, self.mapper, self._sparse_binning)
        return bin_dense(read_only(X, np.float64), self.mapper)

    def places_read_by(self, tree: int) -> np.ndarray:
        """Which of `mapper.columns` a tree tests."""
        return np.searchsorted(self.mapper.columns, np.unique(self.trees[tree].splits.column))

    def totals_of(self, rows: Rows, trees: range, abstains: np.ndarray = _NO_MASK) -> np.ndarray:
        """The (rows, width) totals of a range of the trees, on the calling thread."""
        totals = np.zeros((rows.n_rows, self.width))
        if rows.n_rows < FEW_ROWS:
            reached = np.empty((len(trees), rows.n_rows), np.uint32)
            traverse_across_trees(self.packed, rows, trees.start, Workspace.allocate(), reached)
            add_leaves(self.packed, reached, abstains[trees.start :], totals)
            return totals
        space, step = Workspace.allocate(), max(1, _TRAVERSALS_PER_CALL // rows.n_rows)
        for first in trees[::step]:
            checkpoint()
            some = (first, min(first + step, trees.stop))
            add_votes(self.packed, rows, some, abstains, space, totals.ravel())
        return totals

    def _totals_of_few(self, X: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(X), self.width))
        try:
            own = self._spare.pop()
        except IndexError:
            own = RowWorkspace.allocate(self.mapper, self.n_trees)
        add_votes_of_rows(self.packed, self.mapper, X, own, totals)
        self._spare.append(own)
        return totals

    def _rows_of(self, X: Matrix) -> Rows:
        if self._bins_pay or X.shape[0] < FEW_ROWS or not isinstance(X, np.ndarray):
            return self.bin_rows(X)
        return RawRows(read_only(X, np.float64), self.mapper, len(X))

    @functools.cached_property
    def _sparse_binning(self) -> SparseBinning:
        return SparseBinning.of(self.mapper, self._n_columns)

    @functools.cached_property
    def sparse(self) -> SparsePredictor:
        votes = [self._votes_of(index) for index in range(self.n_trees)]
        splits = [tree.splits for tree in self.trees]
        return SparsePredictor(splits, votes, self.width, self._n_columns)

    def is_wide(self, X: Matrix) -> bool:
        """Whether a table is so sparse that binning its zeros would cost more than it saves."""
        n_cells = X.shape[0] * len(self.mapper.columns)
        return not isinstance(X, np.ndarray) and n_cells >= X.nnz * min(2 * self.n_trees, 100)

    def _by_block(
        self, of_block: Callable[[slice], np.ndarray], n_rows: int, n_jobs: int | None
    ) -> np.ndarray:
        n_threads = thread_count(n_jobs) if n_rows * self.n_trees > _TRAVERSALS_FOR_THREADS else 1
        row_bytes = 2 * len(self.mapper.columns) + 8 * self.width
        is_large = self.packed.nodes.nbytes > 16 * _BLOCK_BYTES  # so each tree comes from memory
        max_rows = max(_BLOCK_BYTES * (4 if is_large else 1) // row_bytes, 64)
        if n_threads == 1 and n_rows <= max_rows:
            return of_block(slice(0, n_rows))
        n_blocks = min(-(-n_rows // (max_rows * n_threads)) * n_threads, n_rows)
        ends = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
        blocks = [slice(start, end) for start, end in itertools.pairwise(ends)]
        return np.concatenate(run_all(of_block, blocks, n_threads))
