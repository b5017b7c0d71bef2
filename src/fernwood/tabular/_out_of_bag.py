"""Judging a forest by the rows that each tree did not see."""

import numpy as np

from .._data.bootstrap import Sample
from .._data.training_set import TrainingSet
from .._engine.arrays import power_of_two_near
from .._engine.trees.predict.predictor import Predictor
from .._models.tree_ensemble import VOTE_SCALE
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from ._tally import Tally

# More rows would hardly steady an importance that is averaged over many trees.
_MOST_ROWS_SHUFFLED = 20_000
# Importances that were not asked for must cost little: fewer rows, and trees for so many in all.
_QUICK_ROWS, _QUICK_ROWS_IN_ALL = 2000, 50_000


class OutOfBag:
    def __init__(
        self, data: TrainingSet, predictor: Predictor, samples: list[Sample], n_jobs: int | None
    ) -> None:
        self.data, self.predictor, self.samples, self.n_jobs = data, predictor, samples, n_jobs
        self.in_bag = np.array(
            run_all(lambda sample: np.packbits(sample.counts() > 0), samples, thread_count(n_jobs))
        )
        if not data.targets.classes:
            self.unit = power_of_two_near(np.abs(data.y).max())  # keeps squares in range

    def vote(self, tally: Tally) -> None:
        tally.totals += self.predictor.totals(self.data.X, self.n_jobs, np.asarray, self._abstains)
        for bag in self.in_bag:
            tally.n_votes += (1 - np.unpackbits(bag, count=len(tally.n_votes))) * VOTE_SCALE

    def importances(self, verbose: int, is_quick: bool) -> np.ndarray:
        """The accuracy or R² that a tree loses when a column is shuffled, averaged over trees."""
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
        targets, weights = self.data.y / self.unit, self.data.weights
        deviations = targets - np.average(targets, axis=0, weights=weights)
        variance = np.average(np.square(deviations).mean(axis=1), weights=weights)
        return np.mean(measured, axis=0) / (variance or 1.0)

    def _abstains(self, rows: slice) -> np.ndarray:
        first_byte, skipped = divmod(rows.start, 8)
        bits = np.unpackbits(self.in_bag[:, first_byte : (rows.stop + 7) // 8], axis=1)
        return bits[:, skipped : skipped + rows.stop - rows.start].astype(bool, order="C")

    def _rises_in_loss(self, tree: int, most_rows: int) -> np.ndarray | None:
        data, predictor = self.data, self.predictor
        random = np.random.RandomState(self.samples[tree].seed % 2**32)
        rows = data.kept[np.unpackbits(self.in_bag[tree])[data.kept] == 0]
        if len(rows) == 0:
            return None
        if len(rows) > most_rows:
            rows = np.sort(random.choice(rows, most_rows, replace=False))
        binned = predictor.bin_rows(data.X[rows])
        targets, weights = data.y[rows], data.weights[rows]

        def loss() -> float:
            totals = predictor.totals_of(binned, range(tree, tree + 1))
            if data.targets.classes:
                losses = data.targets.likeliest(totals) + data.targets.class_starts[:-1] != targets
            else:
                losses = np.square(totals / VOTE_SCALE / self.unit - targets / self.unit)
            return float(np.average(losses.mean(axis=1), weights=weights))

        rises, usual, shuffle = np.zeros(data.X.shape[1]), loss(), random.permutation(len(rows))
        for place in predictor.places_read_by(tree):
            indexes = binned.places(predictor.mapper, place)
            original = binned.bins[indexes]
            binned.bins[indexes] = original[:, shuffle]
            rises[predictor.mapper.columns[place]] = loss() - usual
            binned.bins[indexes] = original
        return rises
