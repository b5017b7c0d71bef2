"""Calibrating semi-naive Bayes, whose ferns are far from independent, by leave-one-out tempering.

Very heavy rows are capped too, so that one row cannot pass for a whole class.

SciPy is imported where it is used: it is slow to load, and prediction needs none of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .counts import Counts, LikelihoodTables

LEAST_UNIT = 1e-12
_HEAVY = 30.0  # times its class's median weight; lighter rows are never capped
_LARGEST_SHARE = 0.005  # of its class's weight, for a heavy row
_FEWEST_ROWS = 20
_USUAL_FERNS = 2.5  # what all the ferns are worth in independent ones, if rows are too few to tell
_MOST_COPIES = 8  # of a row that are left out with it; with more, new rows will repeat it too


class Calibration(NamedTuple):
    """The defaults are plain semi-naive Bayes."""

    unit: float = 1.0  # the weight that counts as one row beside the Dirichlet prior
    likelihood_power: float = 1.0
    share_power: float = 1.0  # of the classes' shares of the training rows


def unit_of(weights: np.ndarray) -> float:
    """A weight of 2 is two rows, but small weights do not make fewer."""
    return float(np.clip(2 ** np.ceil(np.log2(weights[weights > 0].mean())), LEAST_UNIT, 1.0))


def capped(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cap the few rows that hold most of a class's weight, which would make it rare elsewhere."""
    rows = np.flatnonzero(weights)
    if not len(rows) or weights.max() <= _HEAVY * weights[rows].min():
        return weights
    weights, rows = weights.copy(), rows[np.lexsort((weights[rows], labels[rows]))]
    for own in np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1):
        ascending = weights[own]
        totals = np.cumsum(ascending) + ascending * np.arange(len(own))[::-1]  # if capped there
        cap = _LARGEST_SHARE * totals[ascending <= _LARGEST_SHARE * totals].max(initial=0)
        weights[own] = np.minimum(ascending, max(cap, _HEAVY * ascending[len(own) // 2]))
    return weights


def fitted_powers(
    tables: LikelihoodTables,
    counts: Sequence[Counts],
    class_weights: np.ndarray,
    prior: float,
    leaves: np.ndarray,
    weights: np.ndarray,
    row_weight: float,
) -> tuple[float, float]:
    """The powers of `Calibration` with the least leave-one-out log loss.

    `leaves` is (ferns, rows), of distinct rows that were counted with these (rows, classes)
    `weights`. A single row typically has `row_weight`.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    n_ferns, usual = len(counts), min(_USUAL_FERNS / len(counts), 1.0)
    left_out = weights * np.minimum(_MOST_COPIES * row_weight / weights.sum(axis=1), 1)[:, None]
    logs = _leave_one_out(tables, counts, class_weights, prior, leaves, left_out)
    has_others = class_weights - left_out.max(axis=0) > 1e-9 * class_weights
    logs, weights = logs[:, has_others], weights[:, has_others]
    is_kept = weights.any(axis=1)
    n_rows = max(int(is_kept.sum()), weights.sum() / (_MOST_COPIES * row_weight))
    n_classes = int(has_others.sum())
    if n_rows < _FEWEST_ROWS or n_classes < 2:
        return usual, 1.0
    logs, weights = logs[is_kept] / n_ferns, weights[is_kept] / weights.sum()
    totals, log_shares = weights.sum(axis=1, keepdims=True), np.log(class_weights[has_others])
    targets = (n_rows * weights + totals) / (n_rows + n_classes)  # Platt's soft labels

    def loss(powers: np.ndarray) -> tuple[float, np.ndarray]:
        posterior = log_softmax(powers[0] * logs + powers[1] * log_shares, axis=1)
        excess, pull = np.exp(posterior) * totals - targets, (powers[1] - 1) / n_rows
        slopes = (excess * logs).sum(), (excess * log_shares).sum() + 2 * pull
        return pull * (powers[1] - 1) - (targets * posterior).sum(), np.array(slopes)

    bounds = (0.25, n_ferns), (0.0, 2.0)
    powers = minimize(loss, [usual * n_ferns, 1.0], jac=True, bounds=bounds).x
    # Rounded, so that the last bits of a sum cannot steer the search's end.
    return round(float(powers[0]), 2) / n_ferns, round(float(powers[1]), 2)


def _leave_one_out(
    tables: LikelihoodTables,
    counts: Sequence[Counts],
    class_weights: np.ndarray,
    prior: float,
    leaves: np.ndarray,
    left_out: np.ndarray,
) -> np.ndarray:
    """The (rows, classes) log-likelihoods, if each row's `left_out` had not been counted."""
    logs, (rows, labels) = tables.log_likelihoods(leaves), left_out.nonzero()
    places = (leaves[:, rows] * len(class_weights) + labels).astype(np.uint32)
    own = left_out[rows, labels]
    by_fern = zip(counts, places, strict=True)
    found = np.array(
        [one.weights.take(one.places.searchsorted(at), mode="clip") for one, at in by_fern]
    )
    evidence = np.log1p(np.maximum(found - own, 0) / prior).sum(axis=0)
    rest = np.maximum(class_weights[labels] - own, 0)
    logs[rows, labels] = evidence - len(counts) * np.log(rest / prior + tables.n_leaves)
    return logs
