"""Kernel ridge regression on the classes' indicators: a least-squares support vector machine.

What it would predict for an example that it had not learned has a closed form. An example comes
as several views, itself first, and they are always left out together.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..._runtime.threads import checkpoint, run_all
from ..arrays import row_blocks
from .similarity import Similarity

_LANDMARKS = 1536, 2048  # the most; the second if there are so many examples, views aside
_MOST_HELD_OUT = 6000  # views
_STRIP = 256  # rows of a product that one thread takes
_JITTER = 1e-6  # landmarks may be equal
_PER_UNEXPRESSED = 4.0


class KernelRidge(NamedTuple):
    similarity: Similarity
    landmarks: np.ndarray  # (landmarks, columns) uint8
    weights: np.ndarray  # (classes, landmarks)

    def scores(self, codes: np.ndarray) -> np.ndarray:
        # A matrix product would round a row differently in batches of different sizes.
        return np.vecdot(self.similarity.between(codes, self.landmarks)[:, None], self.weights)


class LeaveOneOut(NamedTuple):
    """A ridge regression in which every row is a landmark."""

    inverse_factor: np.ndarray  # of the Cholesky factor of the penalised similarities
    weights: np.ndarray  # (rows, classes)

    @classmethod
    def fit(
        cls, similarities: np.ndarray, targets: np.ndarray, penalty: float | np.ndarray
    ) -> "LeaveOneOut":
        """It overwrites `similarities`. A row with a higher penalty of its own counts less."""
        from scipy.linalg import lapack

        similarities.flat[:: len(targets) + 1] += penalty
        factor = lapack.dpotrf(similarities.T, lower=True, overwrite_a=True)[0]
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        return cls(inverse, inverse.T @ (inverse @ targets))

    def residuals(self, n_views: int = 1) -> np.ndarray:
        """Each example's targets minus its scores, without any of its views."""
        by_example = self.inverse_factor.T.reshape(-1, n_views, len(self.weights))
        return _of_first_views(_products(by_example), self.weights)

    def scores(self, similarities: np.ndarray) -> np.ndarray:
        """Of other rows, by their similarities to these. The i-th is scored without the i-th."""
        influences = np.vecdot(similarities @ self.inverse_factor.T, self.inverse_factor.T)
        return similarities @ self.weights - influences[:, None] * self.residuals()


def indicators(labels: np.ndarray, n_classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(n_classes)).astype(np.float64)


def fit_ridge(
    views: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    similarity: Similarity,
    penalty: float,
    n_threads: int,
) -> tuple[KernelRidge, np.ndarray]:
    """For (examples, views, columns) in random order. Also the first examples' held-out scores."""
    (_, n_views, n_columns), n_classes = views.shape, labels.max() + 1
    rows, of_rows = views.reshape(-1, n_columns), labels.repeat(n_views)
    n_landmarks = np.clip(len(views), *_LANDMARKS)
    if len(rows) <= n_landmarks:
        similarities = similarity.between(rows, rows, n_threads)
        penalties = penalty / row_weights.repeat(n_views)
        exact = LeaveOneOut.fit(similarities, indicators(of_rows, n_classes), penalties)
        landmarks, weights, residuals = rows, exact.weights, exact.residuals(n_views)
    else:
        # The examples themselves come before their other views, and the classes take turns.
        chosen = np.lexsort((turns_of(labels).repeat(n_views), np.arange(len(rows)) % n_views))
        landmarks = rows[chosen[:n_landmarks]]
        weights, residuals = _nystrom(
            views, labels, row_weights, landmarks, similarity, penalty, n_threads
        )
    ridge = KernelRidge(similarity, landmarks, np.ascontiguousarray(weights.T))
    return ridge, indicators(labels[: len(residuals)], n_classes) - residuals


def turns_of(labels: np.ndarray) -> np.ndarray:
    """For each row, how many before it are of its class."""
    order, turns = np.argsort(labels, kind="stable"), np.empty(len(labels), int)
    turns[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return turns


def _nystrom(
    views: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    landmarks: np.ndarray,
    similarity: Similarity,
    penalty: float,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Nyström's method: all rows are learned, as sums of similarities to the landmarks."""
    from scipy.linalg import cho_solve, lapack, solve_triangular

    (n_examples, n_views, _), n_classes, size = views.shape, labels.max() + 1, len(landmarks)
    normal = similarity.between(landmarks, landmarks, n_threads)
    normal.flat[:: size + 1] += _JITTER
    # What the landmarks cannot express of a row acts as noise, and calls for a higher penalty.
    sample = views.reshape(-1, views.shape[2])[
        np.linspace(0, labels.size * n_views - 1, 499).astype(int)
    ]
    near = similarity.between(sample, landmarks, n_threads)
    expressed = solve_triangular(np.linalg.cholesky(normal), near.T, lower=True)
    normal *= penalty + _PER_UNEXPRESSED * (2 - np.square(expressed).sum(axis=0).mean())
    moments, kept, roots = np.zeros((size, n_classes)), [], np.sqrt(row_weights)[:, None]

    def add_products(near: np.ndarray, strip: slice) -> None:
        normal[strip, : strip.stop] += near[:, strip].T @ near[:, : strip.stop]

    for some in row_blocks(n_examples, n_views, 4 * _STRIP):
        near = similarity.between(views[some].reshape(-1, views.shape[2]), landmarks, n_threads)
        near *= roots[some].repeat(n_views, axis=0)
        targets = (indicators(labels[some], n_classes) * roots[some]).repeat(n_views, axis=0)
        run_all(functools.partial(add_products, near), row_blocks(size, 1, _STRIP), n_threads)
        moments += near.T @ targets
        if some.start * n_views < _MOST_HELD_OUT:
            kept.append((near, targets))
        checkpoint()
    factor = lapack.dpotrf(normal, lower=True)[0]
    weights, inverse = cho_solve((factor, True), moments), lapack.dtrtri(factor, lower=True)[0]

    def residuals(block: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        near, targets = block
        strips = row_blocks(size, 1, _STRIP)
        whitened = np.hstack([near[:, : one.stop] @ inverse[one, : one.stop].T for one in strips])
        leverages = _products(whitened.reshape(-1, n_views, size))
        return _of_first_views(np.eye(n_views) - leverages, targets - near @ weights)

    held_out = np.concatenate(run_all(residuals, kept, n_threads))
    return weights, held_out / roots[: len(held_out)]


def _products(by_example: np.ndarray) -> np.ndarray:
    return np.vecdot(by_example[:, None], by_example[:, :, None])


def _of_first_views(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrices, rows.reshape(*matrices.shape[:2], -1))[:, 0]
