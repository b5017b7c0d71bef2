"""Smoothing the sums of votes, and finding their peaks."""

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..imaging.bands import by_band

_BAND = 100_000  # pixels


def smoothed(
    totals: np.ndarray, margin: tuple[int, int], deviation: float, unit: float, n_threads: int
) -> np.ndarray:
    """A Gaussian filter, times `unit`, as float32. The margin counts as zeros, and is cut off."""
    reach = int(3 * deviation + 0.5)
    weights = np.exp(-0.5 / (deviation * deviation) * np.arange(-reach, reach + 1) ** 2)
    weights /= weights.sum()
    height, width = np.subtract(totals.shape, 2 * np.array(margin[::-1])).tolist()
    result = np.empty((height, width), np.float32)

    def work(rows: slice) -> None:
        lines, span = np.zeros((2, width + 2 * reach)), rows.indices(height)[:2]
        _smooth(totals, margin, weights, np.float32(unit), span, lines, result)

    by_band(work, height, width, n_threads, _BAND)
    return result


def peaks_of(
    scores: np.ndarray, reach: tuple[int, int], least: float, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The y and x of the scores that are the highest within `reach`; of equal ones, the first."""
    is_peak = np.zeros(scores.shape, bool)

    def work(rows: slice) -> None:
        _mark_peaks(scores, reach, np.float32(least), rows.indices(len(scores))[:2], is_peak)

    by_band(work, len(scores), scores.shape[1], n_threads, _BAND)
    return np.divmod(np.flatnonzero(is_peak), scores.shape[1])


@kernel
def _smooth(
    totals: np.ndarray,
    margin: tuple[int, int],
    weights: np.ndarray,
    unit: np.float32,
    rows: tuple[int, int],
    lines: np.ndarray,
    result: np.ndarray,
) -> None:
    """`lines` is two rows of zeros, longer than the image's by the filter's reach on each side."""
    (height, width), reach = result.shape, len(weights) // 2
    down, across = lines[0], lines[1]
    for y in range(rows[0], rows[1]):
        for x in range(width):
            down[unsigned(reach + x)] = across[x] = 0
        for near in range(max(y - reach, 0), min(y + reach + 1, height)):
            source, weight = totals[near + margin[1]], weights[near - y + reach]
            for x in range(width):
                down[unsigned(reach + x)] += weight * source[unsigned(x + margin[0])]
        for tap in range(len(weights)):
            weight = weights[tap]
            for x in range(width):
                across[x] += weight * down[unsigned(x + tap)]
        row = result[y]
        for x in range(width):
            row[x] = np.float32(across[x]) * unit


@kernel
def _mark_peaks(
    scores: np.ndarray,
    reach: tuple[int, int],
    least: np.float32,
    rows: tuple[int, int],
    is_peak: np.ndarray,
) -> None:
    height, width = scores.shape
    for y in range(rows[0], rows[1]):
        above, row, below = scores[max(y - 1, 0)], scores[y], scores[min(y + 1, height - 1)]
        marks = is_peak[y]
        # Few pixels beat their nearest neighbours, and that test is done in vectors.
        for x in range(width):
            marks[x] = (row[x] >= least) & (row[x] >= below[x]) & ((row[x] > above[x]) | (y == 0))
        for x in range(1, width):
            marks[x] &= row[x] > row[unsigned(x - 1)]
        for x in range(width - 1):
            marks[x] &= row[x] >= row[unsigned(x + 1)]
        for x in range(width):
            if not marks[x]:
                continue
            for near in range(max(y - reach[1], 0), min(y + reach[1] + 1, height)):
                line, is_beaten = scores[near], False
                for other in range(max(x - reach[0], 0), min(x + reach[0] + 1, width)):
                    score = line[unsigned(other)]
                    is_beaten |= (score > row[x]) | ((score == row[x]) & (near < y))
                if is_beaten:
                    marks[x] = False
                    break
