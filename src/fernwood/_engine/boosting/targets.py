"""The weighted targets that a weak learner is fitted to in one round of boosting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.vectors import bits_of_float, float_of_bits, load, store
from .parts import by_part

NEGATIVE, POSITIVE = range(2)
LEAST_ERROR = 1e-10  # a perfect member gets a large vote, but not an infinite one
_LEAST_LOG_WEIGHT = -200.0  # lighter rows get no weight, so that no product of weights is denormal
_SIGNS, _SIDES = np.array([1.0, -1]), np.array([1.0, 0, 0, 1])
_NOTHING = np.empty(0)


class HistogramUpdate(NamedTuple):
    """This round's histograms are `earlier * kept`, plus those of just `rows` times `added`."""

    earlier: np.ndarray  # (columns, bins, 2), of the last round
    kept: np.ndarray  # (2,): a factor for each class
    rows: list[np.ndarray]  # of each part, counted from its start
    added: np.ndarray  # (2,)


class AddedStump(NamedTuple):
    """What `WeightedTargets.after_stump` needs of the last round."""

    leaves: np.ndarray
    sums: np.ndarray  # the leaves' (2, 2) weights
    histograms: np.ndarray
    terms: np.ndarray  # what the leaves added to the scores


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
    n_threads: int = 1  # that the round may use
    counts: np.ndarray | None = None  # how often each row was drawn, if the rows were resampled
    update: HistogramUpdate | None = None

    @classmethod
    def of(
        cls, weights: np.ndarray, y: np.ndarray, n_classes: int, n_threads: int = 1
    ) -> "WeightedTargets":
        """Scales `weights` in place."""
        pairs = np.empty((len(y), 2))
        scale = 1 / sum(by_part(lambda rows: weights[rows].sum(), len(y), n_threads))

        def normalize(rows: slice) -> None:
            _normalize_into_pairs(weights[rows], scale, y[rows], pairs[rows].ravel())

        by_part(normalize, len(y), n_threads)
        if n_classes > 2:
            heaviest = np.argsort(np.bincount(y.astype(int), weights, n_classes))[-2:]
            pairs[:] = weights[:, None] * (y[:, None] == heaviest)
        return cls(weights, y, pairs, n_classes, n_threads)

    def trimmed(self, share: float) -> "WeightedTargets":
        """Weight trimming: drop the lightest rows, which have at most `share` of the weight."""
        ascending = np.sort(self.weights)
        lightest_kept = ascending[np.searchsorted(np.cumsum(ascending), share, "right")]
        weights = self.weights * (self.weights >= lightest_kept)
        return WeightedTargets.of(weights, self.y, self.n_classes, self.n_threads)

    def resampled(self, n_draws: int, random: np.random.Generator) -> "WeightedTargets":
        """Boosting by resampling: the weights become counts of rows drawn by weight."""
        rows = np.flatnonzero(self.weights)  # rounding must not let a row without weight in
        counts = np.zeros(len(self.weights), np.int64)
        counts[rows] = random.multinomial(n_draws, self.weights[rows] / self.weights[rows].sum())
        drawn = WeightedTargets.of(counts * 1.0, self.y, self.n_classes, self.n_threads)
        return drawn._replace(counts=counts)

    def sums(self, leaves: np.ndarray, n_leaves: int) -> np.ndarray:
        """The (leaves, classes) weights; with up to two classes, the sums of the pairs."""
        if self.n_classes <= 2:
            return sum_pairs(self.pairs, leaves, n_leaves)
        places = leaves * self.n_classes + self.y.astype(int)
        return np.bincount(places, self.weights, n_leaves * self.n_classes).reshape(n_leaves, -1)

    def packed(self) -> "WeightedTargets":
        """Only the weights, which are all that `after_stump` reads."""
        return WeightedTargets(self.weights, _NOTHING, _NOTHING, self.n_classes, self.n_threads)

    def after_stump(self, y: np.ndarray, stump: AddedStump) -> "WeightedTargets":
        """The next round's, under the exponential loss. Overwrites `pairs`.

        Each weight is multiplied by one of four factors, by its row's leaf and class. So the
        stump's histograms need only be scaled as the larger leaf is, and corrected over the
        smaller leaf's rows.
        """
        leaves, factors = stump.leaves, np.exp(stump.terms[:, None] * _SIGNS)
        factors /= (factors * stump.sums).sum()
        smaller = int(2 * np.count_nonzero(some := leaves[:: len(y) // 2000 | 1]) < len(some))
        weights, listed = np.empty(len(y)), np.empty(len(y), np.uint32)
        pairs, flat = self.pairs if len(self.pairs) else np.empty((len(y), 2)), factors.ravel()

        def rescale(rows: slice) -> np.ndarray:
            old, new = (self.weights[rows], y[rows], leaves[rows]), (weights[rows], pairs[rows])
            return listed[rows][: _rescale(*old, flat, smaller, *new, listed[rows])]

        common, rows = factors[1 - smaller], by_part(rescale, len(y), self.n_threads)
        update = HistogramUpdate(stump.histograms, common, rows, 1 - common / factors[smaller])
        return WeightedTargets(weights, y, pairs, 2, self.n_threads, update=update)


def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Without BLAS, whose threads would compete with ours and change the last bits."""
    return float(np.einsum("i,i", first, second))


def weights_from(
    log_weights_of: Callable[[slice], np.ndarray], n_rows: int, n_threads: int = 1
) -> np.ndarray | None:
    """Weights of at most 1, from each part's logarithms; None if no row has any."""
    weights = np.empty(n_rows)

    def greatest_of(rows: slice) -> float:
        weights[rows] = log_weights_of(rows)
        return weights[rows].max()

    greatest = np.max(by_part(greatest_of, n_rows, n_threads))
    if greatest == -np.inf:
        return None
    if not np.isfinite(greatest):
        raise ValueError("The flavour gave a row a weight that is infinite or not a number.")
    by_part(lambda rows: _exponentiate(weights[rows], greatest), n_rows, n_threads)
    return weights


def plus_terms(
    scores: np.ndarray, terms: np.ndarray, leaves: np.ndarray, n_threads: int
) -> np.ndarray:
    """`scores + terms[leaves]`, a few times as fast."""
    scores, sums = np.require(scores, np.float64, ["C", "W"]), np.empty(len(scores))
    by_part(lambda rows: _add(scores[rows], terms, leaves[rows], sums[rows]), len(sums), n_threads)
    return sums


@kernel
def _add(scores: np.ndarray, terms: np.ndarray, leaves: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(leaves)):
        sums[row] = scores[row] + terms[unsigned(leaves[row])]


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
    old_weights: np.ndarray,
    y: np.ndarray,
    leaves: np.ndarray,
    factors: np.ndarray,
    listed: int,
    weights: np.ndarray,
    pairs: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Scale weights by the factor of their leaf and class; list and count leaf `listed`'s rows."""
    n_rows = 0
    for row in range(len(leaves)):
        leaf, side = signed(leaves[row]), signed(y[row] > 0)
        weight = weights[row] = old_weights[row] * factors[unsigned(2 * leaf + side)]
        store(pairs, 2 * row, load(_SIDES, 2 * side, 2) * weight)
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
