"""Models written in Python."""

import copy
import math
from typing import Any, Unpack

import numpy as np

from .._docstrings import documented
from .._engine.arrays import require
from .._engine.ransac.problems.roles import PythonProblem
from .._engine.ransac.runs import N_RESTARTS, RansacRun
from .._engine.ransac.thresholds.search import (
    ResidualTraits,
    complete_without_threshold,
    numeric_columns,
    traits_of_python_problem,
)
from .._parameters import whole
from ._arguments import SHARED, Keywords
from ._result import Result
from ._tasks import Fields, Rows, Task


@documented(SHARED)
def fit(
    model: Any, data: Any, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a model of your own.

    Parameters
    ----------
    model : object
        It has `sample_size`, the fewest points that fix a solution; `solve(sample)`, which gives
        the solution through some rows of `data`, or None, or a list of several; and
        `residuals(solution, data)`, which gives a number a row. It may have
        `refine(solution, data, weights)`, the weighted least-squares fit to some rows.
    data : array-like or tuple of array-like
        A row for each point, in each array.

    Returns
    -------
    Result
        Its `model` is what your `solve` or `refine` returned.

    Examples
    --------
    >>> class Level:
    ...     sample_size = 1
    ...     def solve(self, sample): return float(sample[0])
    ...     def residuals(self, level, data): return data - level
    >>> fit(Level(), [3, 3, 40, 3, -9], threshold=1, random_state=0).model
    3.0
    """
    return PythonTask(model, data, threshold, keywords).solve()


class PythonTask(Task):
    def __init__(self, model: Any, data: Any, threshold: float | None, keywords: Keywords) -> None:
        size = getattr(model, "sample_size", None)
        if not (whole(1).accepts(size) and hasattr(model, "solve") and hasattr(model, "residuals")):
            raise TypeError("The model needs solve, residuals, and a sample_size of 1 or more.")
        arrays = [np.asarray(part) for part in (data if isinstance(data, tuple) else [data])]
        lengths = {len(array) if array.ndim else -1 for array in arrays}
        require(
            len(lengths) == 1 and -1 not in lengths, "data needs arrays with equally many rows."
        )
        if any(array.dtype.kind in "fc" and not np.isfinite(array).all() for array in arrays):
            raise ValueError("data holds NaN or infinity; leave those rows out.")
        self._model, self._arrays, self._is_tuple = model, arrays, isinstance(data, tuple)
        self.sample_size = int(model.sample_size)
        super().__init__(len(arrays[0]), threshold, keywords)

    def problem(self, rows: Rows) -> PythonProblem:
        model, arrays = self._model, [array[rows] for array in self._arrays]

        def take(rows: Rows) -> Any:
            return tuple(array[rows] for array in arrays) if self._is_tuple else arrays[0][rows]

        def solve(rows: np.ndarray) -> list[Any]:
            found = model.solve(take(rows))
            return [
                one for one in (found if isinstance(found, list) else [found]) if one is not None
            ]

        def refine(solution: Any, rows: np.ndarray, weights: np.ndarray) -> Any:
            if not hasattr(model, "refine"):
                return None
            return model.refine(copy.deepcopy(solution), take(rows), weights / weights.max())

        return PythonProblem(
            len(arrays[0]), solve, lambda one: model.residuals(one, take(slice(None))), refine
        )

    def traits(self, rows: Rows) -> ResidualTraits:
        return traits_of_python_problem([array[rows] for array in self._arrays])

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        columns = numeric_columns([array[rows] for array in self._arrays])
        return columns if len(columns) else np.zeros((1, len(rows)))

    def search(self, rows: Rows) -> RansacRun:
        problem, ranking = self.problem(rows), self.ranking_of(rows)
        pool = np.arange(problem.n_points) if ranking is None else ranking
        run = RansacRun(
            problem, self.sample_size, pool, self.options, is_ordered=ranking is not None
        )
        if math.isnan(self.options.threshold):
            return complete_without_threshold(run, self.traits(rows), N_RESTARTS)
        return run.complete(N_RESTARTS)

    def restore(self, model: np.ndarray) -> Fields:
        return {"model": model[0]}
