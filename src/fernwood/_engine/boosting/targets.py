"""The weighted targets that a weak learner is fitted to in one round of boosting."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.vectors import bits_of_float, float_of_bits, load, store, sum_lanes

NEGATIVE, POSITIVE = range(2)
LEAST_ERROR = 1e-10  # a perfect member gets a large vote, but not an infinite one
_LEAST_LOG_WEIGHT = -200.0  # lighter rows get no weight, so that no product of weights is denormal


class HistogramUpdate(NamedTuple):
    """This round's histograms are `earlier * kept`, plus those of just `rows` times `added`."""

    earlier: np.ndarray  # (columns, bins, 2), of the last round
    kept: np.ndarray  # (2,): a factor for each class
    rows: np.ndarray
    added: np.ndarray  # (2,)


class WeightedTargets(NamedTuple):
    """Each row's weight and target.

    With two classes, `y` is -1 or 1, or a working response such as LogitBoost's. With more, it is
    the class number, and in regression the value.

    `pairs` splits each weight `w` into `w (1 - y) / 2` and `w (1 + y) / 2`. For -1 and 1 those are
    the weights of the negative and the positive class. For any `y` their sum is `w` and their
    difference `w y`, so one split search serves classification and least squares. With more than
    two classes, the pairs are the weights of the two heaviest.
    """

    weights: np.ndarray  # add up to 1
    y: np.ndarray
    pairs: np.ndarray  # (rows, 2)
    n_classes: int  # 0 in regression
    counts: np.ndarray | None = None  # how often each row was drawn, if the rows were resampled
    update: HistogramUpdate | None = None

    @classmethod
    def of(cls, weights: np.ndarray, y: np.ndarray, n_classes: int) -> "WeightedTargets":
        """Scales `weights` in place."""
        pairs, total = np.empty((len(weights), 2)), weights.sum()
        _normalize_into_pairs(weights, 1 / total, y, pairs.reshape(-1))
        if n_classes > 2:
            heaviest = np.argsort(np.bincount(y.astype(int), weights, n_classes))[-2:]
            pairs[:] = weights[:, None] * (y[:, None] == heaviest)
        return cls(weights, y, pairs, n_classes)

    def trimmed(self, share: float) -> "WeightedTargets":
        """Weight trimming: drop the lightest rows, which have at most `share` of the weight."""
        ascending = np.sort(self.weights)
        lightest_kept = ascending[np.searchsorted(np.cumsum(ascending), share, "right")]
        weights = self.weights * (self.weights >= lightest_kept)
        return WeightedTargets.of(weights, self.y, self.n_classes)

    def resampled(self, n_draws: int, random: np.random.Generator) -> "WeightedTargets":
        """Boosting by resampling: the weights become counts of rows drawn by weight."""
        rows = np.flatnonzero(self.weights)  # rounding must not let a row without weight in
        counts = np.zeros(len(self.weights), np.int64)
        counts[rows] = random.multinomial(n_draws, self.weights[rows] / self.weights[rows].sum())
        return WeightedTargets.of(counts * 1.0, self.y, self.n_classes)._replace(counts=counts)

    def sums(self, leaves: np.ndarray, n_leaves: int) -> np.ndarray:
        """The (leaves, classes) weights; with up to two classes, the sums of the pairs."""
        if self.n_classes <= 2:
            return sum_pairs(self.pairs, leaves, n_leaves)
        places = leaves * self.n_classes + self.y.astype(int)
        return np.bincount(places, self.weights, n_leaves * self.n_classes).reshape(n_leaves, -1)

    def after_stump(
        self, leaves: np.ndarray, sums: np.ndarray, histograms: np.ndarray, terms: np.ndarray
    ) -> "WeightedTargets":
        """The next round's, under the exponential loss, once a stump's leaves have added `terms`.

        Each weight is multiplied by one of four factors, by its row's leaf and class. So the
        stump's `histograms` need only be scaled as the larger leaf is, and corrected over the
        smaller leaf's rows. `sums` are the leaves' (2, 2) weights. Overwrites `pairs`.
        """
        factors = np.exp(terms[:, None] * [1, -1])
        factors /= (factors * sums).sum()
        smaller = int(2 * np.count_nonzero(leaves[::61]) < len(leaves[::61]))
        weights, rows = np.empty(len(leaves)), np.empty(len(leaves), np.int64)
        n_rows = _rescale(self.pairs.reshape(-1), leaves, factors.ravel(), smaller, weights, rows)
        common = factors[1 - smaller]
        update = HistogramUpdate(histograms, common, rows[:n_rows], 1 - common / factors[smaller])
        return WeightedTargets(weights, self.y, self.pairs, 2, update=update if n_rows else None)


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


def looked_up(values: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """`values[leaves]`, a few times as fast."""
    found = np.empty(len(leaves))
    _look_up(np.array(values, np.float64), leaves, found)
    return found


@kernel
def _look_up(values: np.ndarray, leaves: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(leaves)):
        found[row] = values[unsigned(leaves[row])]


def sum_pairs(pairs: np.ndarray, leaves: np.ndarray, n_leaves: int) -> np.ndarray:
    sums = np.zeros((n_leaves, 4, 2))
    _sum_pairs(pairs.reshape(-1), leaves, sums.reshape(-1))
    return sums.sum(axis=1)


@kernel
def _sum_pairs(pairs: np.ndarray, leaves: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(leaves)):
        # Each leaf has four sums in turn, so that an addition need not wait for the last.
        place = unsigned(8 * leaves[row] + 2 * (row & 3))
        store(sums, place, load(sums, place, 2) + load(pairs, 2 * row, 2))


@kernel
def _normalize_into_pairs(
    weights: np.ndarray, scale: float, y: np.ndarray, pairs: np.ndarray
) -> None:
    for row in range(len(weights)):
        weight = weights[row] = weights[row] * scale
        pairs[2 * row + NEGATIVE] = weight * (0.5 - 0.5 * y[row])
        pairs[2 * row + POSITIVE] = weight * (0.5 + 0.5 * y[row])


@kernel
def _rescale(
    pairs: np.ndarray,
    leaves: np.ndarray,
    factors: np.ndarray,
    listed: int,
    weights: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Scale the flat pairs by their leaf's factors; list and count the rows of leaf `listed`."""
    n_rows = 0
    for row in range(len(leaves)):
        leaf = leaves[row]
        pair = load(pairs, 2 * row, 2) * load(factors, 2 * leaf, 2)
        store(pairs, 2 * row, pair)
        weights[row] = sum_lanes(pair)
        rows[unsigned(n_rows)] = row
        n_rows += leaf == listed
    return n_rows


@kernel
def _exponentiate(numbers: np.ndarray, greatest: float) -> None:
    for index in range(len(numbers)):
        power = numbers[index] - greatest
        numbers[index] = _exp(power) if power > _LEAST_LOG_WEIGHT else 0.0


@inline
def _exp(power: float) -> float:
    """exp to 14 digits, by range reduction and a Taylor series, which the compiler vectorises."""
    rounder = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
    shifted = power * 1.4426950408889634 + rounder
    x = power - (shifted - rounder) * 0.6931471805599453
    x2 = x * x
    x4 = x2 * x2
    low = (1 + x) + x2 * (1 / 2 + x * (1 / 6))
    middle = (1 / 24 + x * (1 / 120)) + x2 * (1 / 720 + x * (1 / 5040))
    high = (1 / 40320 + x * (1 / 362880)) + x2 * (1 / 3628800 + x * (1 / 39916800))
    return (low + x4 * (middle + x4 * high)) * float_of_bits(bits_of_float(shifted) + 1023 << 52)
