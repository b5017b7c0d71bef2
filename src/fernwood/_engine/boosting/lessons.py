"""What a weak learner is asked to learn in one round: the rows' weights and targets."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.vectors import bits_of_float, float_of_bits, load, store

NEGATIVE, POSITIVE = range(2)
LEAST_ERROR = 1e-10  # a perfect member gets a large vote, but not an infinite one
_LEAST_LOG_WEIGHT = -200.0  # lighter rows get no weight, so that no product of weights is denormal


class Shortcut(NamedTuple):
    """A lesson's histograms are `earlier * kept`, plus its own over just `rows` times `added`."""

    earlier: np.ndarray
    kept: np.ndarray  # a factor for each side
    rows: np.ndarray
    added: np.ndarray


class Lesson(NamedTuple):
    """With two sides, `targets` are -1 and 1, or any numbers; else class numbers, or quantities.

    `pairs` splits each weight `w` of a target `z` into `w (1 - z) / 2` and `w (1 + z) / 2`. For -1
    and 1 those are the two sides' weights. For any `z` their sum is `w` and their difference `w z`,
    so one search serves classification and least squares. With more than two classes, the pairs
    set the two heaviest against each other.
    """

    weights: np.ndarray  # add up to 1
    targets: np.ndarray
    pairs: np.ndarray  # (rows, 2)
    n_classes: int  # 2 for two sides, 0 for quantities
    counts: np.ndarray | None = None  # how often each row was drawn, if the rows were resampled
    shortcut: Shortcut | None = None

    @classmethod
    def of(cls, weights: np.ndarray, targets: np.ndarray, n_classes: int) -> "Lesson":
        """Scales `weights` in place."""
        pairs, total = np.empty((len(weights), 2)), weights.sum()
        _share_out(weights, 1 / total, targets, pairs.reshape(-1))
        if n_classes > 2:
            heaviest = np.argsort(np.bincount(targets.astype(int), weights, n_classes))[-2:]
            pairs[:] = weights[:, None] * (targets[:, None] == heaviest)
        return cls(weights, targets, pairs, n_classes)

    def trimmed(self, share: float) -> "Lesson":
        """Without the lightest rows, which together have at most `share` of the weight."""
        ascending = np.sort(self.weights)
        lightest_kept = ascending[np.searchsorted(np.cumsum(ascending), share, "right")]
        weights = self.weights * (self.weights >= lightest_kept)
        return Lesson.of(weights, self.targets, self.n_classes)

    def resampled(self, n_draws: int, random: np.random.Generator) -> "Lesson":
        rows = np.flatnonzero(self.weights)  # rounding must not let a row without weight in
        counts = np.zeros(len(self.weights), np.int64)
        counts[rows] = random.multinomial(n_draws, self.weights[rows] / self.weights[rows].sum())
        return Lesson.of(counts * 1.0, self.targets, self.n_classes)._replace(counts=counts)

    def sums(self, cells: np.ndarray, n_cells: int) -> np.ndarray:
        """The (cells, classes) weights; of two sides, the sums of the pairs."""
        if self.n_classes <= 2:
            return sum_pairs(self.pairs, cells, n_cells)
        places = cells * self.n_classes + self.targets.astype(int)
        return np.bincount(places, self.weights, n_cells * self.n_classes).reshape(n_cells, -1)


def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Without BLAS, whose threads would compete with ours and change the last bits."""
    return float(np.einsum("i,i", first, second))


def weights_from(log_weights: np.ndarray) -> np.ndarray | None:
    """Weights of at most 1, in the place of their logarithms; None if no row has any."""
    greatest = log_weights.max()
    if greatest == -np.inf:
        return None
    if not np.isfinite(greatest):
        raise ValueError("The flavour gave a row a weight that is infinite or not a number.")
    _exponentiate(log_weights, greatest)
    return log_weights


def looked_up(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`values[cells]`, a few times as fast."""
    found = np.empty(len(cells))
    _look_up(np.array(values, np.float64), cells, found)
    return found


@kernel
def _look_up(values: np.ndarray, cells: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(cells)):
        found[row] = values[unsigned(cells[row])]


def sum_pairs(pairs: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
    sums = np.zeros((n_cells, 4, 2))
    _sum_pairs(pairs.reshape(-1), cells, sums.reshape(-1))
    return sums.sum(axis=1)


@kernel
def _sum_pairs(pairs: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(cells)):
        # Each cell has four sums in turn, so that an addition need not wait for the last.
        place = unsigned(8 * cells[row] + 2 * (row & 3))
        store(sums, place, load(sums, place, 2) + load(pairs, 2 * row, 2))


@kernel
def _share_out(weights: np.ndarray, scale: float, targets: np.ndarray, pairs: np.ndarray) -> None:
    for row in range(len(weights)):
        weight = weights[row] = weights[row] * scale
        pairs[2 * row + NEGATIVE] = weight * (0.5 - 0.5 * targets[row])
        pairs[2 * row + POSITIVE] = weight * (0.5 + 0.5 * targets[row])


@kernel
def _exponentiate(numbers: np.ndarray, greatest: float) -> None:
    for index in range(len(numbers)):
        power = numbers[index] - greatest
        numbers[index] = _exp(power) if power > _LEAST_LOG_WEIGHT else 0.0


@inline
def _exp(power: float) -> float:
    """To 14 digits, in a form that becomes vector code; NumPy has that only for AVX-512."""
    rounder = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
    shifted = power * 1.4426950408889634 + rounder
    x = power - (shifted - rounder) * 0.6931471805599453
    x2 = x * x
    x4 = x2 * x2
    low = (1 + x) + x2 * (1 / 2 + x * (1 / 6))
    middle = (1 / 24 + x * (1 / 120)) + x2 * (1 / 720 + x * (1 / 5040))
    high = (1 / 40320 + x * (1 / 362880)) + x2 * (1 / 3628800 + x * (1 / 39916800))
    return (low + x4 * (middle + x4 * high)) * float_of_bits(bits_of_float(shifted) + 1023 << 52)
