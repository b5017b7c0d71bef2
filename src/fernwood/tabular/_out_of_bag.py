"""Out-of-bag estimates: each member is scored on the training rows that its sample lacked."""

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import r2_score

from .._data.bootstrap import Sample, group_numbers
from .._data.targets import Targets
from .._data.training_set import TrainingSet
from .._engine.arrays import MOST_CELLS, power_of_two_near, row_blocks
from .._engine.sparse_rows import SparseRows
from .._models.held_out import HeldOut
from .._models.out_of_bag import SPARSE_SHARES, dense_shares
from .._models.tree_ensemble import VOTE_SCALE, TreeEnsemble
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from .._warnings import warn

Metric = Callable[[np.ndarray, np.ndarray], float]

# More rows would hardly steady an importance that is averaged over many trees.
_MOST_ROWS_SHUFFLED, _FEWEST_ROWS = 20_000, 200
# Importances that were not asked for must cost little: fewer rows, and trees for so many in all.
_QUICK_ROWS, _QUICK_ROWS_IN_ALL = 2000, 50_000
_FEW_CLASSES = 32


class OutOfBagAccumulator:
    """Members `add` their votes, and count them in `n_votes`, for the rows that they did not see.

    A regressor's members may all add a fraction of their prediction, and the same of a vote.
    Among many classes a row has votes for only a few, so just one block of rows is ever dense.
    """

    def __init__(self, data: TrainingSet, metric: bool | Metric) -> None:
        self.data, self.metric = data, metric if callable(metric) else None
        self.n_votes, self._blocks = np.zeros(data.n_rows), row_blocks(*self._shape)
        self._totals: list[np.ndarray | SparseRows | None] = [None] * len(self._blocks)

    def add(self, add_to: Callable[[slice, np.ndarray], None]) -> None:
        """`add_to(rows, totals)` is called for each block, and changes its (rows, width) totals."""
        for index, rows in enumerate(self._blocks):
            add_to(rows, totals := self._dense(index))
            is_sparse = self.data.targets.classes and _is_mostly_zeros(totals)
            self._totals[index] = SparseRows.of(totals) if is_sparse else totals

    def score(self) -> float:
        """Over the rows that have weight and a vote: accuracy, R², or the user's metric."""
        targets, rows = self.data.targets, self._scored_rows()
        if len(rows) == 0:
            return np.nan
        y = self.data.y[rows]
        if targets.classes:
            truth = y - targets.class_starts[:-1]
            predicted = np.concatenate(list(map(targets.likeliest, self._values())))[rows]
            if self.metric is None:
                return float((truth == predicted).all(axis=1).mean())
            return float(self.metric(targets.labels(truth), targets.labels(predicted)))
        values = np.concatenate(list(self._values()))[rows]
        if self.metric is None:
            unit = power_of_two_near(np.abs(y).max())  # keeps squares in range
            return float(r2_score(y / unit, values / unit))
        return float(self.metric(_without_single_output(y), _without_single_output(values)))

    def results(self) -> dict[str, Any]:
        """The estimator's `oob_` attributes. A row without a vote is NaN."""
        targets, n_rows = self.data.targets, len(self.data.kept)
        if n_unscored := n_rows - len(self._scored_rows()):
            warn(
                f"{n_unscored:,} of {n_rows:,} rows were in every member's sample, so the "
                "out-of-bag score leaves them out; it takes more n_estimators, rows or groups."
            )
        results: dict[str, Any] = {"oob_score_": self.score()}
        if isinstance(self._totals[0], SparseRows):
            parts = [SparseRows.of(np.fmax(shares, 0.0)) for shares in self._values()]
            return results | {SPARSE_SHARES: SparseRows.stacked(parts)}
        values = np.empty(self._shape)
        for rows, own in zip(self._blocks, self._values(), strict=True):
            values[rows] = own
        if targets.classes:
            return results | {"oob_decision_function_": _by_class(targets, values)}
        return results | {"oob_prediction_": _without_single_output(values)}

    def held_out(self, groups: Any) -> HeldOut | None:
        """For a classifier of one target."""
        data, rows = self.data, self._scored_rows()
        if len(data.targets.classes) != 1:
            return None
        if not (rows := rows[HeldOut.rows_to_keep(len(rows), data.targets.width)]).size:
            return None
        shares = [
            own[rows[(rows >= block.start) & (rows < block.stop)] - block.start]
            for block, own in zip(self._blocks, self._values(), strict=True)
        ]
        groups = None if groups is None else group_numbers(groups, data.n_rows)[rows]
        weights = data.sample_weight_of(rows)
        return HeldOut.kept("out-of-bag", np.concatenate(shares), data.y[rows, 0], weights, groups)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.data.n_rows, self.data.targets.width

    def _scored_rows(self) -> np.ndarray:
        return self.data.kept[self.n_votes[self.data.kept] > 0]

    def _dense(self, index: int) -> np.ndarray:
        """A copy of a block's totals."""
        rows, totals = self._blocks[index], self._totals[index]
        if totals is None:
            return np.zeros((rows.stop - rows.start, self.data.targets.width))
        return totals.dense() if isinstance(totals, SparseRows) else totals.copy()

    def _values(self) -> Iterator[np.ndarray]:
        """Each block's shares or means."""
        targets = self.data.targets
        for index, rows in enumerate(self._blocks):
            with np.errstate(invalid="ignore"):
                totals = self._dense(index)
                if targets.classes:
                    targets.shares(totals)
                else:
                    totals /= self.n_votes[rows, None]
            yield totals


class OutOfBagClassifierMixin:
    """Makes `oob_decision_function_` when it is first read, if the fit kept it sparse."""

    if not TYPE_CHECKING:

        @functools.cached_property
        def oob_decision_function_(self) -> np.ndarray:
            if SPARSE_SHARES not in vars(self):
                name = type(self).__name__
                raise AttributeError(f"{name!r} object has no attribute 'oob_decision_function_'")
            return _by_class(self._model.targets, dense_shares(vars(self)[SPARSE_SHARES]))


class OutOfBagTrees:
    """Trees, with a bit for each tree and training row that says whether its sample held it."""

    def __init__(self, data: TrainingSet, trees: TreeEnsemble, samples: list[Sample]) -> None:
        self.data, self.samples = data, samples
        self.predictor, self.n_jobs = trees.predictor(), trees.n_jobs
        n_threads = thread_count(self.n_jobs)
        self.in_bag = np.array(
            run_all(lambda sample: np.packbits(sample.counts() > 0), samples, n_threads)
        )
        self.unit = power_of_two_near(np.abs(data.y).max())  # keeps a regressor's squares in range

    def add_votes(self, votes: OutOfBagAccumulator) -> None:
        def add_to(rows: slice, totals: np.ndarray) -> None:
            abstains = functools.partial(self._abstains, rows.start)
            totals += self.predictor.totals(self.data.X[rows], self.n_jobs, np.asarray, abstains)

        votes.add(add_to)
        for bits in self.in_bag:
            votes.n_votes += (1 - np.unpackbits(bits, count=len(votes.n_votes))) * VOTE_SCALE

    def importances(self, verbose: int, is_quick: bool) -> np.ndarray:
        """Breiman's permutation importance: the accuracy or R² that a tree loses, on average."""
        trees, most_rows = range(len(self.samples)), _MOST_ROWS_SHUFFLED
        if is_quick:
            most_rows = _QUICK_ROWS
            trees = trees[: _QUICK_ROWS_IN_ALL // min(len(self.data.kept) // 3 + 1, most_rows)]
        most_rows = min(most_rows, max(MOST_CELLS // self.data.targets.width, _FEWEST_ROWS))

        def of_tree(tree: int) -> np.ndarray | None:
            rises = self._rises_in_loss(tree, most_rows)
            advance()
            return rises

        with progress("Shuffling columns", len(trees), verbose) as advance:
            rises = run_all(of_tree, trees, thread_count(self.n_jobs))
        measured = [of_tree for of_tree in rises if of_tree is not None]
        if not measured:
            return np.full(self.data.X.shape[1], np.nan)
        if self.data.targets.classes:
            return np.mean(measured, axis=0)
        y, weights = self.data.y / self.unit, self.data.weights
        deviations = y - np.average(y, axis=0, weights=weights)
        variance = np.average(np.square(deviations).mean(axis=1), weights=weights)
        return np.mean(measured, axis=0) / (variance or 1.0)

    def _abstains(self, offset: int, some: slice) -> np.ndarray:
        rows = slice(offset + some.start, offset + some.stop)
        first_byte, skipped = divmod(rows.start, 8)
        bits = np.unpackbits(self.in_bag[:, first_byte : (rows.stop + 7) // 8], axis=1)
        return bits[:, skipped : skipped + rows.stop - rows.start].astype(bool, order="C")

    def _rises_in_loss(self, tree: int, most_rows: int) -> np.ndarray | None:
        """For each column, when it is shuffled. None if the tree has no out-of-bag row."""
        data, predictor = self.data, self.predictor
        random = np.random.RandomState(self.samples[tree].seed % 2**32)
        rows = data.kept[np.unpackbits(self.in_bag[tree])[data.kept] == 0]
        if len(rows) == 0:
            return None
        if len(rows) > most_rows:
            rows = np.sort(random.choice(rows, most_rows, replace=False))
        binned, y, weights = predictor.bin_rows(data.X[rows]), data.y[rows], data.weights[rows]

        def loss() -> float:
            totals = predictor.totals_of(binned, range(tree, tree + 1))
            if data.targets.classes:
                losses = data.targets.likeliest(totals) + data.targets.class_starts[:-1] != y
            else:
                losses = np.square(totals / VOTE_SCALE / self.unit - y / self.unit)
            return float(np.average(losses.mean(axis=1), weights=weights))

        rises, usual, shuffle = np.zeros(data.X.shape[1]), loss(), random.permutation(len(rows))
        for place in predictor.places_read_by(tree):
            column = binned.column(place)
            original, column[:] = column.copy(), binned.shuffled(place, shuffle)
            rises[predictor.mapper.columns[place]] = loss() - usual
            column[:] = original
        return rises


def _is_mostly_zeros(totals: np.ndarray) -> bool:
    return totals.shape[1] > _FEW_CLASSES and 3 * int(np.count_nonzero(totals)) < totals.size


def _by_class(targets: Targets, shares: np.ndarray) -> np.ndarray:
    """(rows, width) shares as `oob_decision_function_` has them."""
    if len(targets.classes) == 1:
        return shares
    by_class = np.zeros((len(shares), max(map(len, targets.classes)), len(targets.classes)))
    for output, own in enumerate(targets.by_output(shares)):
        by_class[:, : own.shape[1], output] = own
    return by_class


def _without_single_output(array: np.ndarray) -> np.ndarray:
    return array[..., 0] if array.shape[-1] == 1 else array
