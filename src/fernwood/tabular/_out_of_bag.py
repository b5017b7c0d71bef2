"""Out-of-bag estimates: each member is scored on the training rows that its sample lacked."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._data.bootstrap import Sample
from .._data.training_set import TrainingSet
from .._engine.arrays import power_of_two_near
from .._models.tree_ensemble import VOTE_SCALE, TreeEnsemble
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from .._warnings import warn

Metric = Callable[[np.ndarray, np.ndarray], float]

# More rows would hardly steady an importance that is averaged over many trees.
_MOST_ROWS_SHUFFLED = 20_000
# Importances that were not asked for must cost little: fewer rows, and trees for so many in all.
_QUICK_ROWS, _QUICK_ROWS_IN_ALL = 2000, 50_000


class OutOfBagAccumulator:
    """Members add to `totals` and `n_votes` for the rows that they did not see.

    A regressor's members may all add a fraction of their prediction, and the same of a vote.
    """

    def __init__(self, data: TrainingSet, metric: bool | Metric) -> None:
        self.data, self.metric = data, metric if callable(metric) else None
        self.totals = np.zeros((data.n_rows, data.targets.width))
        self.n_votes = np.zeros(data.n_rows)

    def score(self) -> float:
        """Over the rows that have weight and a vote: accuracy, R², or the user's metric."""
        targets, rows = self.data.targets, self._scored_rows()
        if len(rows) == 0:
            return np.nan
        y, values = self.data.y[rows], self._values()[rows]
        if targets.classes:
            truth, predicted = y - targets.class_starts[:-1], targets.likeliest(values)
            if self.metric is None:
                return float((truth == predicted).all(axis=1).mean())
            return float(self.metric(targets.labels(truth), targets.labels(predicted)))
        if self.metric is None:
            unit = power_of_two_near(np.abs(y).max())  # keeps squares in range
            return float(r2_score(y / unit, values / unit))
        return float(self.metric(_without_single_output(y), _without_single_output(values)))

    def results(self) -> dict[str, Any]:
        """The estimator's `oob_` attributes. A row without a vote is NaN."""
        targets, values, n_rows = self.data.targets, self._values(), len(self.data.kept)
        if n_unscored := n_rows - len(self._scored_rows()):
            warn(
                f"{n_unscored:,} of {n_rows:,} rows were in every member's sample, so the "
                "out-of-bag score leaves them out; it takes more n_estimators, rows or groups."
            )
        if not targets.classes:
            return {"oob_score_": self.score(), "oob_prediction_": _without_single_output(values)}
        by_class = np.zeros((len(values), max(map(len, targets.classes)), len(targets.classes)))
        for output, shares in enumerate(targets.by_output(values)):
            by_class[:, : shares.shape[1], output] = shares
        by_class = _without_single_output(by_class)
        return {"oob_score_": self.score(), "oob_decision_function_": by_class}

    def _scored_rows(self) -> np.ndarray:
        return self.data.kept[self.n_votes[self.data.kept] > 0]

    def _values(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            if self.data.targets.classes:
                return self.data.targets.shares(self.totals.copy())
            return self.totals / self.n_votes[:, None]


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
        votes.totals += self.predictor.totals(self.data.X, self.n_jobs, np.asarray, self._abstains)
        for bits in self.in_bag:
            votes.n_votes += (1 - np.unpackbits(bits, count=len(votes.n_votes))) * VOTE_SCALE

    def importances(self, verbose: int, is_quick: bool) -> np.ndarray:
        """Breiman's permutation importance: the accuracy or R² that a tree loses, on average."""
        trees, most_rows = range(len(self.samples)), _MOST_ROWS_SHUFFLED
        if is_quick:
            most_rows = _QUICK_ROWS
            trees = trees[: _QUICK_ROWS_IN_ALL // min(len(self.data.kept) // 3 + 1, most_rows)]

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

    def _abstains(self, rows: slice) -> np.ndarray:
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


def _without_single_output(array: np.ndarray) -> np.ndarray:
    return array[..., 0] if array.shape[-1] == 1 else array
