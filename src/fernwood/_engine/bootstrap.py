"""Drawing bootstrap samples, as the number of times that each unit (a row or a group) is drawn."""

import numpy as np

from .._runtime.kernels import kernel, unsigned
from .._runtime.streams import random_below


def draw_counts(n_units: int, n_draws: int, stream: np.ndarray) -> np.ndarray:
    counts = np.zeros(n_units, np.uint32)
    _draw(counts, n_draws, stream)
    return counts


@kernel
def _draw(counts: np.ndarray, n_draws: int, stream: np.ndarray) -> None:
    for _ in range(n_draws):
        counts[unsigned(random_below(stream, len(counts)))] += 1
