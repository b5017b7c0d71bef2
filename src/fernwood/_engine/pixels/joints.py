"""From the pixels of a body part to one point for it, by weighted mean shift."""

import numpy as np

_MOST_POINTS, _N_STARTS, _MOST_STEPS = 1000, 8, 30


def strongest_mode(points: np.ndarray, weights: np.ndarray, bandwidth: float) -> np.ndarray:
    """The highest peak found of `sum(weight * exp(-|distance / bandwidth|²))`."""
    # Picks at even steps of the summed weight stand for all points, each with the same weight.
    total, count = weights.sum(), min(len(points), _MOST_POINTS)
    if count < len(points):
        picks = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * total / count)
        points, weights = points[picks], np.full(count, total / count)
    origin = points.mean(axis=0)
    points = (points - origin) / bandwidth
    modes = points[
        np.searchsorted(weights.cumsum(), (np.arange(_N_STARTS) + 0.5) * total / _N_STARTS)
    ]
    squares = (points**2).sum(axis=1)
    for _ in range(_MOST_STEPS):
        distances = squares - 2 * modes @ points.T + (modes**2).sum(axis=1, keepdims=True)
        pulls = weights * np.exp(-distances.clip(0))
        heights, last = pulls.sum(axis=1), modes
        modes = pulls @ points / heights[:, None]
        if np.abs(modes - last).max() < 1e-2:
            break
    return origin + bandwidth * modes[heights.argmax()]
