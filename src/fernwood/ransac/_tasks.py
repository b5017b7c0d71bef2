"""A call's checked input. It makes problems of any of its points, and results of their models."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._engine.ransac.geometry import find_model, traits_of
from .._engine.ransac.points import shuffle_and_normalize
from .._engine.ransac.runs import RansacOptions, RansacRun
from .._engine.ransac.thresholds.search import ResidualTraits
from ._arguments import Keywords, read_options
from ._result import Result, result_of

Fields = dict[str, Any]  # of a Result
Rows = np.ndarray | slice


class Task(ABC):
    sample_size: int
    order: np.ndarray | None = None  # the user's number for each row, if they are shuffled
    scale = 1.0  # the user's units in one of the residuals'

    def __init__(self, size: int, threshold: float | None, keywords: Keywords) -> None:
        self.size, self._threshold, self.n_trials = size, threshold, 0
        self.options, self.ranking = read_options(size, self.sample_size, threshold, keywords)

    @abstractmethod
    def problem(self, rows: Rows) -> Any: ...

    @abstractmethod
    def traits(self, rows: np.ndarray) -> ResidualTraits: ...

    @abstractmethod
    def coordinates(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def search(self, rows: Rows) -> RansacRun: ...

    @abstractmethod
    def restore(self, model: np.ndarray) -> Fields:
        """A problem's model in the user's coordinates."""

    def ranking_of(self, rows: Rows) -> np.ndarray | None:
        """Places in `rows`, from the best point to the worst. A slice is all of them."""
        if self.ranking is None or isinstance(rows, slice):
            return self.ranking
        return np.argsort(np.argsort(self.ranking)[rows])

    def solve(self) -> Result:
        run = self.search(slice(None))
        self.n_trials = run.n_trials
        if not run.has_model:
            return Result(None, np.zeros(self.size, bool), run.n_trials)
        return self.result(
            run.model, run.inliers(self.order), run.options.threshold, run.alternative
        )

    def result(
        self, model: np.ndarray, inliers: np.ndarray, threshold: float, other: np.ndarray | None
    ) -> Result:
        fields = self.restore(model)
        fields["threshold"] = float(self._threshold or threshold * self.scale)
        if other is not None:
            alternative = self.restore(other)
            fields["alternative"] = alternative["rotation"], alternative["translation"]
        return result_of(inliers=inliers, n_trials=self.n_trials, **fields)


class CompiledTask(Task):
    order: np.ndarray

    def __init__(self, table: np.ndarray, threshold: float | None, keywords: Keywords) -> None:
        super().__init__(len(table), threshold, keywords)
        try:
            table = table.astype(np.float64, order="C")
        except TypeError:
            raise ValueError("A point has a missing coordinate; leave it out.") from None
        points = shuffle_and_normalize(table, self.options.rng)
        if points is None:
            row = np.isfinite(table).all(axis=1).argmin()
            raise ValueError(f"Point {row} has a coordinate that is NaN or infinite; leave it out.")
        self.columns, self.order, self.centre, self.scale = points
        self._offset = max(map(abs, self.centre.tolist())) / self.scale
        self.prepare(table)
        self.options = RansacOptions(self.options.threshold / self.scale, *self.options[1:])
        if self.ranking is not None:
            self.ranking = points.places()[self.ranking]

    def prepare(self, table: np.ndarray) -> None:
        """A chance to replace `columns` and `scale`."""

    @abstractmethod
    def problem_of(self, columns: np.ndarray) -> Any: ...

    def problem(self, rows: Rows) -> Any:
        return self.problem_of(
            self.columns if isinstance(rows, slice) else self.columns.take(rows, 1)
        )

    def traits(self, rows: np.ndarray) -> ResidualTraits:
        problem = self.problem(rows)
        return traits_of(problem, self.sample_size).of(problem.points, self._offset)

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        return self.columns[: len(self.centre)].take(rows, axis=1)

    def search(self, rows: Rows) -> RansacRun:
        problem, ranking = self.problem(rows), self.ranking_of(rows)
        return find_model(problem, self.sample_size, ranking, self.options, self._offset)
