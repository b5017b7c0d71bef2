"""Judging a forest by the rows that each tree did not see."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._engine.trees.predictor import Predictor
from .._engine.trees.statistics import power_of_two_near
from .._runtime.progress import progress
from .._runtime.streams import new_stream
from .._runtime.threads import run_all, thread_count
from ._bags import Bags
from ._fitted_trees import FittedTrees
from ._model import TrainingSet

# More rows would hardly steady an importance that is averaged over many trees.
_MOST_ROWS_SHUFFLED = 20_000


class OutOfBag:
    def __init__(
        self,
        data: TrainingSet,
        fitted: FittedTrees,
        predictor: Predictor,
        bags: Bags,
        seeds: list[int],
        n_jobs: int | None,
    ) -> None:
        self.data, self.predictor, self.seeds, self.n_jobs = data, predictor, seeds, n_jobs

        def packed_bag(seed: int) -> np.ndarray:
            in_bag = np.zeros(len(data.X), bool)
            in_bag[data.kept] = bags.draw(new_stream(seed)) > 0
            return np.packbits(in_bag)

        self.in_bag = np.array(run_all(packed_bag, seeds, thread_count(n_jobs)))
        self.vote_scale = fitted.vote_scale
        if not data.outputs.classes:
            self.unit = power_of_two_near(np.abs(data.targets).max())  # keeps squares in range

    def score(self, metric: Callable[[np.ndarray, np.ndarray], float] | None) -> dict[str, Any]:
        """The forest's `oob_` attributes. A row without a vote is NaN, and is not scored."""
        data, outputs = self.data, self.data.outputs
        totals = self.predictor.totals(data.X, self.n_jobs, np.asarray, self._abstains)
        n_votes = np.zeros(len(totals), np.int64)
        for bag in self.in_bag:
            n_votes += 1 - np.unpackbits(bag, count=len(totals))
        scored = data.kept[n_votes[data.kept] > 0]
        if len(scored) < len(data.kept):
            warnings.warn(
                f"{len(data.kept) - len(scored):,} of {len(data.kept):,} rows were in every tree's "
                "sample, so the out-of-bag score leaves them out; more trees would mend that.",
                stacklevel=3,
            )
        with np.errstate(invalid="ignore"):
            values = (
                outputs.shares(totals)
                if outputs.classes
                else totals / (n_votes[:, None] * self.vote_scale)
            )
        score = self._score(data.targets[scored], values[scored], metric) if len(scored) else np.nan
        if not outputs.classes:
            return {"oob_score_": score, "oob_prediction_": _without_single_output(values)}
        by_class = np.zeros((len(values), max(map(len, outputs.classes)), len(outputs.classes)))
        for output, shares in enumerate(outputs.by_output(values)):
            by_class[:, : shares.shape[1], output] = shares
        return {"oob_score_": score, "oob_decision_function_": _without_single_output(by_class)}

    def importances(self, verbose: int) -> np.ndarray:
        """The accuracy or R² that a tree loses when a column is shuffled, averaged over trees."""

        def of_tree(tree: int) -> np.ndarray | None:
            rises = self._rises_in_loss(tree)
            advance()
            return rises

        with progress("Shuffling columns", len(self.seeds), verbose) as advance:
            rises = run_all(of_tree, range(len(self.seeds)), thread_count(self.n_jobs))
        measured = [of_tree for of_tree in rises if of_tree is not None]
        if not measured:
            return np.full(self.data.X.shape[1], np.nan)
        if self.data.outputs.classes:
            return np.mean(measured, axis=0)
        targets, weights = self.data.targets / self.unit, self.data.weights
        deviations = targets - np.average(targets, axis=0, weights=weights)
        variance = np.average(np.square(deviations).mean(axis=1), weights=weights)
        return np.mean(measured, axis=0) / (variance or 1.0)

    def _abstains(self, rows: slice) -> np.ndarray:
        first_byte, skipped = divmod(rows.start, 8)
        bits = np.unpackbits(self.in_bag[:, first_byte : (rows.stop + 7) // 8], axis=1)
        return bits[:, skipped : skipped + rows.stop - rows.start].astype(bool, order="C")

    def _score(self, targets: np.ndarray, values: np.ndarray, metric: Any) -> float:
        outputs = self.data.outputs
        if not outputs.classes:
            if metric is None:
                return float(r2_score(targets / self.unit, values / self.unit))
            return float(metric(_without_single_output(targets), _without_single_output(values)))
        truth, guesses = targets - outputs.class_starts[:-1], outputs.likeliest(values)
        if metric is None:
            return float((truth == guesses).all(axis=1).mean())
        return float(metric(outputs.labels(truth), outputs.labels(guesses)))

    def _rises_in_loss(self, tree: int) -> np.ndarray | None:
        data, predictor = self.data, self.predictor
        random = np.random.RandomState(self.seeds[tree] % 2**32)
        rows = data.kept[np.unpackbits(self.in_bag[tree])[data.kept] == 0]
        if len(rows) == 0:
            return None
        if len(rows) > _MOST_ROWS_SHUFFLED:
            rows = np.sort(random.choice(rows, _MOST_ROWS_SHUFFLED, replace=False))
        keys, targets, weights = (
            predictor.keys(data.X[rows]),
            data.targets[rows],
            data.weights[rows],
        )

        def loss() -> float:
            totals = predictor.totals_of(keys, range(tree, tree + 1))
            if data.outputs.classes:
                losses = data.outputs.likeliest(totals) + data.outputs.class_starts[:-1] != targets
            else:
                losses = np.square(totals / self.vote_scale / self.unit - targets / self.unit)
            return float(np.average(losses.mean(axis=1), weights=weights))

        rises, usual, shuffle = np.zeros(data.X.shape[1]), loss(), random.permutation(len(rows))
        for place in predictor.places_read_by(tree):
            indexes = keys.places(predictor.tables, place)
            original = keys.keys[indexes]
            keys.keys[indexes] = original[:, shuffle]
            rises[predictor.tables.columns[place]] = loss() - usual
            keys.keys[indexes] = original
        return rises


def _without_single_output(array: np.ndarray) -> np.ndarray:
    return array[..., 0] if array.shape[-1] == 1 else array
