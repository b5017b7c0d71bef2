"""What random ferns learn from a table: their tests, and each class's count in each leaf."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from .._data.training_set import TrainingSet
from .._engine.arrays import narrowed, require, starts_of, widened
from .._engine.boosting.inputs import Inputs
from .._engine.ferns.calibration import LEAST_UNIT, Calibration, capped, fitted_powers
from .._engine.ferns.column_tests import ColumnTests
from .._engine.ferns.counts import Counts, LikelihoodTables, add_counts
from .._parameters import check_value, instance, number, one_of
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from .base import TableModel
from .links import log_softmax, softmax

MEMORY_LIMIT = 2e9  # bytes, by default
MOST_TESTS = 24
MOST_PLACES = 2**32  # leaves times classes, in one fern
PRIOR_RULES = {
    "prior": number(1e-12, 1e12),
    "class_prior": one_of(["empirical", "uniform"])
    | instance(list | tuple | np.ndarray, "a weight for each class"),
}
_VALUES_A_BLOCK = 1 << 18
_CALIBRATION_ROWS, _CALIBRATION_VALUES = 500, 1 << 21


@dataclass(frozen=True, eq=False)
class FernsModel(TableModel):
    """Semi-naive Bayes. The counts are exact; the tables that predict are made from them."""

    tests: ColumnTests
    counts: list[Counts]  # of each fern
    class_weights: np.ndarray  # (classes,): the total weight that was counted
    calibration: Calibration
    _: KW_ONLY
    prior: float = 0.1
    class_prior: Any = "empirical"

    stage_noun = "ferns"
    parameters = (*TableModel.parameters, *PRIOR_RULES)

    @property
    def shape(self) -> tuple[int, int]:
        """The leaves and classes of one fern."""
        return 2 ** self.tests.column.shape[1], self.targets.width

    # Counting

    def with_rows(
        self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, verbose: int = 0
    ) -> Self:
        """With these encoded rows counted too. `labels` are class numbers."""
        by_column = np.ascontiguousarray(X.T, np.float64)
        labels, weights = np.array(labels, np.int64), np.array(weights, np.float64)
        weights = capped(weights, labels)

        def count(fern: int) -> Counts:
            leaves = self.tests.leaves(by_column, slice(fern, fern + 1))[0]
            advance()
            return add_counts(self.counts[fern], leaves, labels, weights, self.shape)

        with progress("Counting", len(self.counts), verbose) as advance:
            counts = run_all(count, range(len(self.counts)), thread_count(self.n_jobs))
        class_weights = self.class_weights.copy()
        np.add.at(class_weights, labels, weights)
        return replace(self, counts=counts, class_weights=class_weights)

    def calibrated(self, data: TrainingSet) -> Self:
        """Tempered by leave-one-out on a sample of these rows, which have all been counted."""
        X, labels, width = data.kept_rows, data.y[data.kept, 0], self.targets.width
        weights = capped(data.weights[data.kept], labels)
        hashes = Inputs(X).row_hashes(np.random.default_rng(0))
        n_rows = min(_CALIBRATION_ROWS, _CALIBRATION_VALUES // (width + len(self.counts)))
        chosen = np.flatnonzero(hashes <= np.unique(hashes)[: max(n_rows, 1)][-1])
        _, firsts, groups = np.unique(hashes[chosen], return_index=True, return_inverse=True)
        by_class = np.zeros((len(firsts), width))
        np.add.at(by_class, (groups, labels[chosen]), weights[chosen])
        leaves, unit = self.tests.leaves(X[chosen[firsts]].T, slice(None)), self.calibration.unit
        counted = self.tables(), self.counts, self.class_weights, self.prior * unit
        powers = fitted_powers(*counted, leaves, by_class, float(np.median(weights)))
        return self.updated(calibration=Calibration(unit, *powers))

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
        *by_fern, category_bits = self.tests
        tests = ColumnTests._make([*(array[ferns] for array in by_fern), category_bits])
        return replace(self, tests=tests, counts=self.counts[ferns])

    # Predicting

    def raw_predict(self, X: Any) -> np.ndarray:
        return self.targets.classes[0][self._posterior(X, lambda logs: np.exp(logs).argmax(axis=1))]

    def raw_proba(self, X: Any) -> np.ndarray:
        return self._posterior(X, np.exp)

    def raw_log_proba(self, X: Any) -> np.ndarray:
        return self._posterior(X, np.asarray)

    def staged_estimates(self, X: Any, counts: Iterable[int]) -> Iterator[np.ndarray]:
        """The probabilities of the first ferns, for each of these counts of them."""
        log_prior, tables, n_ferns = self.log_class_prior(), self.tables(), len(self.counts)
        leaves = self.tests.leaves(self.encode(X).T, slice(None))
        for count in counts:
            first = tables._replace(baseline=tables.baseline * (count / n_ferns))
            power = min(self.calibration.likelihood_power * (n_ferns / count), 1.0)
            logs = power * first.log_likelihoods(leaves[:count]) + log_prior
            yield softmax(logs)

    def tables(self) -> LikelihoodTables:
        """Those of the latest `prior` are kept."""
        check_value(self.name, "prior", self.prior, PRIOR_RULES["prior"])
        prior, tables = self.cache.get("tables", (None, None))
        if prior != self.prior:
            self.cache.pop("tables", None)  # they can be too large to hold twice
            tables, weight = None, self.prior * self.calibration.unit
            tables = LikelihoodTables.of(
                self.counts, self.shape[0], self.class_weights, weight, thread_count(self.n_jobs)
            )
            self.cache["tables"] = self.prior, tables
        return tables

    def log_class_prior(self) -> np.ndarray:
        """Calibrated, and up to a constant. A class without rows is never predicted."""
        check_value(self.name, "class_prior", self.class_prior, PRIOR_RULES["class_prior"])
        has_rows = self.class_weights > 0
        if isinstance(self.class_prior, str):
            weights = self.class_weights if self.class_prior == "empirical" else has_rows * 1.0
        else:
            weights = np.asarray(self.class_prior, np.float64)
            is_usable = weights.shape == has_rows.shape and np.isfinite(weights).all()
            if not (is_usable and weights.min() >= 0 and weights[has_rows].any()):
                raise ValueError(f"class_prior needs {len(has_rows)} weights, one for each class.")
        log_shares = np.log(np.where(has_rows, self.class_weights, 1))
        with np.errstate(divide="ignore"):
            return np.log(weights * has_rows) + (self.calibration.share_power - 1) * log_shares

    def _posterior(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`finish` of each block of rows' (rows, classes) log probabilities."""
        log_prior, tables, matrix = self.log_class_prior(), self.tables(), self.encode(X)
        step = max(16, _VALUES_A_BLOCK // (len(self.counts) + matrix.shape[1] + self.targets.width))

        def of_block(first: int) -> np.ndarray:
            leaves = self.tests.leaves(matrix[first : first + step].T, slice(None))
            logs = self.calibration.likelihood_power * tables.log_likelihoods(leaves)
            return finish(log_softmax(logs + log_prior))

        firsts = range(0, max(len(matrix), 1), step)  # an empty batch is one empty block
        return np.concatenate(run_all(of_block, firsts, thread_count(self.n_jobs)))

    # Describing and saving

    def sizes(self) -> dict[str, int]:
        return {"n_ferns": len(self.counts), "n_tests": self.tests.column.shape[1]}

    def check_loaded(self, parameters: Mapping[str, Any]) -> None:
        (n_leaves, n_classes), n_ferns = self.shape, len(self.counts)
        limit = max(parameters.get("memory_limit", 0), MEMORY_LIMIT)
        require(n_ferns * n_leaves * n_classes <= limit, "its tables pass its memory_limit")

    def to_state(self) -> dict[str, Any]:
        places, weights = (narrowed(np.concatenate(one)) for one in zip(*self.counts, strict=True))
        sizes = narrowed(np.array([len(counts.places) for counts in self.counts]))
        return super().to_state() | {
            "tests": self.tests.to_state(),
            "counts": {"sizes": sizes, "places": places, "weights": weights},
            "class_weights": self.class_weights,
            "calibration": np.array(self.calibration),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        tests, arrays = ColumnTests.from_state(state["tests"], schema.n_categories), state["counts"]
        n_ferns, n_tests = tests.column.shape
        require(len(targets.names) == 1, "ferns have one output")
        n_places = targets.width << min(n_tests, MOST_TESTS)
        require(n_tests <= MOST_TESTS and n_places <= MOST_PLACES, "it is too large")
        sizes = widened(arrays["sizes"], np.uint32, (n_ferns,))
        places = widened(arrays["places"], np.uint32, (int(sizes.sum()),))
        weights = widened(arrays["weights"], np.float64, places.shape)
        class_weights = widened(state["class_weights"], np.float64, (targets.width,))
        require(sizes.all() and places.max() < n_places, "a count has no leaf")
        for array in (weights, class_weights):
            require(((array >= 0) & (array < 1e280)).all() and array.any(), "a count is impossible")
        cuts = starts_of(sizes)[1:-1]
        counts = list(map(Counts, np.split(places, cuts), np.split(weights, cuts)))
        stored = state.get("calibration", np.array(Calibration()))  # format 1 has none
        numbers = widened(stored, np.float64, (3,))
        require(((numbers >= [LEAST_UNIT, 0, 0]) & (numbers <= 2)).all(), "a power is impossible")
        return cls(schema, targets, tests, counts, class_weights, Calibration(*numbers.tolist()))
