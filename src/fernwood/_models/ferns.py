"""All that random ferns learn from a table, and the form in which it is saved."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._engine.arrays import narrowed, require, starts_of, widened
from .._engine.boosting.inputs import Inputs
from .._engine.ferns.calibration import LEAST_UNIT, Calibration, capped, fitted_powers
from .._engine.ferns.column_tests import ColumnTests
from .._engine.ferns.counts import Counts, LikelihoodTables, add_counts
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from .base import TableModel

MOST_TESTS = 24
MOST_PLACES = 2**32  # leaves times classes, in one fern
_VALUES_A_BLOCK = 1 << 18
_CALIBRATION_ROWS, _CALIBRATION_VALUES = 500, 1 << 21


@dataclass(frozen=True, eq=False)
class FittedFerns(TableModel):
    tests: ColumnTests
    counts: list[Counts]
    class_weights: np.ndarray
    calibration: Calibration
    _tables: dict[float, LikelihoodTables] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The leaves and classes of one fern."""
        return 2 ** self.tests.column.shape[1], self.targets.width

    def with_rows(
        self,
        X: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        n_jobs: int | None,
        verbose: int,
    ) -> Self:
        by_column = np.ascontiguousarray(X.T, np.float64)
        labels, weights = np.array(labels, np.int64), np.array(weights, np.float64)
        weights = capped(weights, labels)

        def count(fern: int) -> Counts:
            leaves = self.tests.leaves(by_column, slice(fern, fern + 1))[0]
            advance()
            return add_counts(self.counts[fern], leaves, labels, weights, self.shape)

        with progress("Counting", len(self.counts), verbose) as advance:
            counts = run_all(count, range(len(self.counts)), thread_count(n_jobs))
        class_weights = self.class_weights.copy()
        np.add.at(class_weights, labels, weights)
        return replace(self, counts=counts, class_weights=class_weights)

    def calibrated(
        self,
        X: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        prior: float,
        n_jobs: int | None,
    ) -> Self:
        """On some of these rows, which have all been counted and have weight."""
        width, weights = self.targets.width, capped(weights, labels)
        lots = Inputs(X).row_hashes(np.random.default_rng(0))
        n_rows = min(_CALIBRATION_ROWS, _CALIBRATION_VALUES // (width + len(self.counts)))
        chosen = np.flatnonzero(lots <= np.unique(lots)[: max(n_rows, 1)][-1])
        _, firsts, groups = np.unique(lots[chosen], return_index=True, return_inverse=True)
        by_class = np.zeros((len(firsts), width))
        np.add.at(by_class, (groups, labels[chosen]), weights[chosen])
        leaves, unit = self.tests.leaves(X[chosen[firsts]].T, slice(None)), self.calibration.unit
        model = self.tables(prior, n_jobs), self.counts, self.class_weights, prior * unit
        powers = fitted_powers(*model, leaves, by_class, float(np.median(weights)))
        result = replace(self, calibration=Calibration(unit, *powers))
        result._tables.update(self._tables)
        return result

    def plus(self, *others: Self) -> Self:
        """The sum of the counts of ferns that have the same tests."""
        terms, counts = (self, *others), []
        for of_fern in zip(*(term.counts for term in terms), strict=True):
            places, weights = map(np.concatenate, zip(*of_fern, strict=True))
            places, positions = np.unique(places, return_inverse=True)
            sums = np.bincount(positions, weights).astype(np.float64)  # integers, if it is empty
            counts.append(Counts(places, sums))
        class_weights = np.sum([term.class_weights for term in terms], axis=0)
        return replace(self, counts=counts, class_weights=class_weights)

    def of_ferns(self, ferns: slice) -> Self:
        *by_fern, level_bits = self.tests
        tests = ColumnTests._make([*(array[ferns] for array in by_fern), level_bits])
        return replace(self, tests=tests, counts=self.counts[ferns])

    def tables(self, prior: float, n_jobs: int | None) -> LikelihoodTables:
        tables = self._tables.get(prior)
        if tables is None:
            self._tables.clear()
            weight = prior * self.calibration.unit
            tables = self._tables[prior] = LikelihoodTables.of(
                self.counts, self.shape[0], self.class_weights, weight, thread_count(n_jobs)
            )
        return tables

    def log_likelihoods(
        self,
        X: np.ndarray,
        prior: float,
        n_jobs: int | None,
        finish: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """`finish` of each block of rows' (rows, classes) log-likelihoods."""
        tables = self.tables(prior, n_jobs)
        step = max(16, _VALUES_A_BLOCK // (len(self.counts) + X.shape[1] + self.targets.width))

        def of_block(first: int) -> np.ndarray:
            leaves = self.tests.leaves(X[first : first + step].T, slice(None))
            return finish(tables.log_likelihoods(leaves))

        firsts = range(0, max(len(X), 1), step)  # an empty batch is one empty block
        return np.concatenate(run_all(of_block, firsts, thread_count(n_jobs)))

    def sizes(self) -> dict[str, int]:
        return {"n_ferns": len(self.counts), "n_tests": self.tests.column.shape[1]}

    def to_state(self) -> dict[str, Any]:
        places, weights = (
            narrowed(np.concatenate(arrays)) for arrays in zip(*self.counts, strict=True)
        )
        sizes = narrowed(np.array([len(counts.places) for counts in self.counts]))
        return super().to_state() | {
            "tests": self.tests.to_state(),
            "counts": {"sizes": sizes, "places": places, "weights": weights},
            "class_weights": self.class_weights,
            "calibration": np.array(self.calibration),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, outputs = cls.schema_and_targets(state)
        tests, arrays = ColumnTests.from_state(state["tests"], schema.n_categories), state["counts"]
        n_ferns, n_tests = tests.column.shape
        require(len(outputs.names) == 1, "ferns have one output")
        require(
            n_tests <= MOST_TESTS and outputs.width << n_tests <= MOST_PLACES, "it is too large"
        )
        sizes = widened(arrays["sizes"], np.uint32, (n_ferns,))
        places = widened(arrays["places"], np.uint32, (int(sizes.sum()),))
        weights = widened(arrays["weights"], np.float64, places.shape)
        class_weights = widened(state["class_weights"], np.float64, (outputs.width,))
        require(sizes.all() and places.max() < outputs.width << n_tests, "a count has no leaf")
        for array in (weights, class_weights):
            require(((array >= 0) & (array < 1e280)).all() and array.any(), "a count is impossible")
        cuts = starts_of(sizes)[1:-1]
        counts = list(map(Counts, np.split(places, cuts), np.split(weights, cuts)))
        numbers = widened(state.get("calibration", np.array(Calibration())), np.float64, (3,))
        require(((numbers >= [LEAST_UNIT, 0, 0]) & (numbers <= 2)).all(), "a power is impossible")
        return cls(schema, outputs, tests, counts, class_weights, Calibration(*numbers.tolist()))
