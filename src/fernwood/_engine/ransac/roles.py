"""What the loop asks of a problem, a NamedTuple that holds the points.

A model is a row of numbers whose meaning only its problem knows.
"""

from typing import Any

import numpy as np

from ..._runtime.kernels import Role

FLATTEST = 1e-5  # a triangle whose height is less than this share of its length is a line


@Role
def solve(problem: Any, sample: np.ndarray, models: np.ndarray) -> int:
    """Write the models through the points numbered in `sample`; give their count, 0 if none."""
    raise NotImplementedError


@Role
def measure(problem: Any, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    """Fill `errors` with the squared residuals of the points from `start` on; NaN is an outlier."""
    raise NotImplementedError


@Role
def refine(problem: Any, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    """Move `model` towards the weighted least-squares fit of `rows`; False if that fails."""
    raise NotImplementedError
