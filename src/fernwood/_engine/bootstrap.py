"""Drawing samples, as the number of times that each unit (row, group or column) is drawn."""

import numpy as np

from .._runtime.kernels import kernel, unsigned
from .._runtime.streams import random_below


def draw_counts(
    n_units: int, n_draws: int, stream: np.ndarray, with_replacement: bool = True
) -> np.ndarray:
    counts = np.zeros(n_units, np.uint32)
    (_draw if with_replacement else _choose)(counts, n_draws, stream)
    return counts


@kernel
def _draw(counts: np.ndarray, n_draws: int, stream: np.ndarray) -> None:
    for _ in range(n_draws):
        counts[unsigned(random_below(stream, len(counts)))] += 1


@kernel
def _choose(counts: np.ndarray, n_draws: int, stream: np.ndarray) -> None:
    for unit in range(len(counts)):
        is_chosen = random_below(stream, len(counts) - unit) < n_draws
        counts[unit] = is_chosen
        n_draws -= is_chosen
