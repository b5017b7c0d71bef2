"""A kernel machine: outputs are weighted sums of a row's Gaussian similarities to landmarks.

Rows are compared in a linear projection, whose coordinates have weights too.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import require
from .products import LANES, Matrix, product

_MOST_WIDTH = 4096  # landmarks, or coordinates
_FARTHEST = 20  # squared distance. Less similarity would make denormal numbers, which are slow


class Landmarks(NamedTuple):
    points: Matrix  # (coordinates, landmarks)
    squares: np.ndarray  # of their lengths

    @classmethod
    def at(cls, points: Matrix) -> Self:
        return cls(points, np.square(points.array).sum(axis=0))

    def terms(self, points: np.ndarray) -> np.ndarray:
        """For each of (n, coordinates): its similarities, its coordinates, and 1."""
        count, exponents = len(self.squares), product(2 * points, self.points)
        exponents -= self.squares
        exponents -= np.square(points).sum(axis=1, keepdims=True)
        terms = np.empty((len(points), count + points.shape[1] + 1), np.float32)
        np.exp(exponents.clip(-_FARTHEST, 0, out=exponents), out=terms[:, :count])
        terms[:, count:-1], terms[:, -1] = points, 1
        return terms


class KernelMachine(NamedTuple):
    means: np.ndarray  # of the inputs, float32
    projection: Matrix  # (inputs, coordinates)
    landmarks: Landmarks
    weights: Matrix  # (terms, outputs)

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        points = product(rows - self.means, self.projection)
        return product(self.landmarks.terms(points), self.weights)

    def to_state(self) -> dict[str, np.ndarray]:
        """The projection and the landmarks have been rounded."""
        return {
            "means": self.means,
            "weights": self.weights.array,
            "projection": self.projection.codes,
            "projection_units": self.projection.units,
            "landmarks": self.landmarks.points.codes,
            "landmark_units": self.landmarks.points.units,
        }

    @classmethod
    def from_state(cls, state: Any, n_inputs: int, n_outputs: int) -> Self:
        """Raises ValueError if the state is damaged."""
        complaint = "its second stage's kernel machine is damaged"

        def checked(name: str, dtype: type, *shape: int) -> np.ndarray:
            array = np.array(state[name], order="C")
            require(array.dtype == dtype and array.shape == shape, complaint)
            require((abs(array) < 1e6).all(), complaint)
            return array

        width, count = np.size(state["projection_units"]), np.size(state["landmark_units"])
        require({width, count} <= {*range(LANES, _MOST_WIDTH + 1, LANES)}, complaint)
        projection = checked("projection", np.int8, n_inputs, width)
        points = checked("landmarks", np.int8, width, count)
        return cls(
            checked("means", np.float32, n_inputs),
            Matrix.of(projection, checked("projection_units", np.float32, width)),
            Landmarks.at(Matrix.of(points, checked("landmark_units", np.float32, count))),
            Matrix.of(checked("weights", np.float32, count + width + 1, n_outputs)),
        )
