"""The points among which models are sought, and what is known of them before any is found."""

from typing import Any, Protocol

import numpy as np

from ..problems.shapes import Hyperplane
from ..runs import RansacOptions, RansacRun
from ..thresholds.noise import step_of_grid
from ..thresholds.search import ResidualTraits, extent_of
from .neighbours import nearest

N_NEIGHBOURS = 8
_THRESHOLD = 3.0  # a given threshold, in scales of the noise
_ROUNDED = 0.3  # the noise of rounding, in steps
_COARSEST = 0.1  # of the extent; larger steps are a layout, and not rounding
_N_PROBES = 16
_FREEDOM_OF_MATCHES, _FREEDOM_OF_POINTS = 3.0, 8.0  # of Student's t: matches have heavier tails
_LEAST_EXTENT = 10.0  # in given thresholds


class Task(Protocol):
    """One kind of model, and all the points. `rows` choose among those."""

    size: int
    sample_size: int
    options: RansacOptions
    n_trials: int  # of all searches so far

    def problem(self, rows: np.ndarray | slice) -> Any: ...

    def traits(self, rows: np.ndarray) -> ResidualTraits: ...

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """As (axes, points)."""

    def search(self, rows: np.ndarray) -> RansacRun:
        """The whole search for one model."""


def calculator(task: Task, rows: np.ndarray | slice, threshold: float = 1.0) -> RansacRun:
    """A run that has drawn no sample yet, to measure and refine models with."""
    problem, options = task.problem(rows), task.options._replace(threshold=threshold)
    size = task.size if isinstance(rows, slice) else len(rows)
    return RansacRun(problem, task.sample_size, np.arange(size), options)


class Sample:
    """Distinct points, and their neighbours."""

    def __init__(self, task: Task, rows: np.ndarray) -> None:
        self.task, self.traits = task, task.traits(rows)
        self.rows = rows[self.traits.is_counted > 0]
        self.run, self.coordinates = calculator(task, self.rows), task.coordinates(self.rows)
        self.freedom = _FREEDOM_OF_MATCHES if self.traits.n_src else _FREEDOM_OF_POINTS
        self._units = np.ones((len(self.coordinates), 1))
        if self.traits.n_src or self.run.is_python:  # the axes need not be alike
            self._units[:, 0] = [extent_of(axis[None]) or 1.0 for axis in self.coordinates]
        self.places = self.coordinates / self._units
        self.neighbours = nearest(self.places, self.places, N_NEIGHBOURS + 1)[:, 1:].copy()
        self.extent = self.traits.extent or extent_of(self.coordinates)
        self._steps = np.zeros(1)
        if self.run.is_python:
            self.extent = self._extent_of_residuals()
        else:
            self._steps = np.array(list(map(step_of_grid, self.coordinates[self.traits.measured])))
            self._steps[self._steps > _COARSEST * self.extent] = 0.0
        if task.options.threshold > 0:
            self.extent = max(self.extent, _LEAST_EXTENT * task.options.threshold)

    def neighbours_of(self, rows: np.ndarray) -> np.ndarray:
        """Of any of the task's points."""
        return nearest(self.task.coordinates(rows) / self._units, self.places, N_NEIGHBOURS + 1)

    def scale(self, model: np.ndarray, estimate: float) -> float:
        """The scale of a model's noise. Rounded points can fit exactly, and have some even so."""
        if self.task.options.threshold > 0:
            return max(self.task.options.threshold / _THRESHOLD, 1e-100)
        step = self._steps.min()
        if isinstance(self.run.problem, Hyperplane):
            step = np.linalg.norm(self._steps * model[: len(self._steps)])
        return float(max(estimate, _ROUNDED * step, self.traits.least))

    def _extent_of_residuals(self) -> float:
        """For a model written in Python: how far the points lie from models through a few of them.

        If all fit one model, only samples of neighbours show that, by going astray.
        """
        size, problem, extents = self.task.sample_size, self.run.problem, []
        spread = np.arange(_N_PROBES * size).reshape(_N_PROBES, size) % len(self.rows)
        for samples in (spread, nearest(self.places[:, :_N_PROBES], self.places, size)):
            models = [model for sample in samples for model in problem.solve(sample)]
            misses = [np.median(np.abs(problem.residuals(model))) for model in models]
            extents.append([2 * float(one) for one in misses if one < np.inf] or [0.0])
        return max(float(np.median(extents[0])), min(max(extents[1]), self.extent))
