"""Drawing minimal samples (uniformly, by weight or by PROSAC), and the stopping criterion."""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.rng import random_below, random_fraction
from .scoring import count_within

_EVENLY = np.empty(0)
_LONGEST_ORDERED = 200_000
_CHANCE_SUPPORT = 0.1  # a generous guess at the share of points that a wrong model fits
_SURE_SUPPORT = 12  # inliers beyond chance and the sample's own


class Sampler(NamedTuple):
    sample: np.ndarray
    pool: np.ndarray  # the points that may be drawn; the best first, if there is a `schedule`
    schedule: np.ndarray  # the last trial that draws from just the first `sample size + index`
    cumulative: np.ndarray  # of the pool's weights; empty if they are equal
    drawn_in: np.ndarray  # the last trial to draw each of the pool
    rng: np.ndarray


def new_sampler(
    size: int,
    pool: np.ndarray,
    rng: np.ndarray,
    weights: np.ndarray | None = None,
    n_ordered_trials: int = 0,
) -> Sampler:
    """`pool` has at least `size` points. Sampling widens to them all in `n_ordered_trials`."""
    schedule = _EVENLY
    if n_ordered_trials:
        schedule = np.empty(len(pool) - size + 1)
        _plan(schedule, size, min(n_ordered_trials, _LONGEST_ORDERED))
    cumulative = _EVENLY if weights is None else np.cumsum(weights[pool])
    sample, drawn_in = np.empty(size, np.int64), np.zeros(len(pool), np.int64)
    return Sampler(sample, pool, schedule, cumulative, drawn_in, rng)


@kernel
def _plan(schedule: np.ndarray, size: int, n_trials: int) -> None:
    """PROSAC (Chum and Matas): as many trials as even sampling would spend within each top few."""
    expected = float(n_trials)
    for place in range(size):
        expected *= (size - place) / (len(schedule) + size - 1 - place)
    schedule[0] = 1
    for extra in range(1, len(schedule)):
        more = expected * size / extra
        schedule[extra] = schedule[extra - 1] + max(1.0, np.ceil(more))
        expected += more


@kernel
def draw(sampler: Sampler, trial: int) -> None:
    """Write the sample of a trial, counted from 1. Its points are distinct."""
    sample, pool, schedule, cumulative, drawn_in, rng = sampler
    n_free, n_open = len(sample), len(pool)
    if len(schedule) and trial <= schedule[-1]:  # the newest point, and others better than it
        n_free -= 1
        n_open = n_free + _first_reaching(schedule, float(trial))
        sample[n_free] = pool[n_open]
    for place in range(n_free):
        if len(cumulative):
            rank = _first_reaching(cumulative, random_fraction(rng) * cumulative[-1])
        else:
            rank = random_below(rng, n_open)
        while drawn_in[unsigned(rank)] == trial:
            rank = random_below(rng, n_open)  # evenly: one point may hold nearly all the weight
        drawn_in[unsigned(rank)], sample[place] = trial, pool[unsigned(rank)]


@kernel
def trials_needed(
    sampler: Sampler, errors: np.ndarray, weights: np.ndarray, limit: float, confidence: float
) -> float:
    """How many trials draw a sample of inliers alone, with this confidence."""
    pool, schedule, size = sampler.pool, sampler.schedule, len(sampler.sample)
    needed, inside, total = np.inf, 0.0, 0.0
    if not len(schedule) and not len(sampler.cumulative) and len(pool) == len(errors):
        return trials_for(count_within(errors, limit) / len(pool), size, confidence)
    for rank in range(len(pool)):
        point = unsigned(pool[rank])
        total += weights[point]
        inside += weights[point] * (errors[point] <= limit)
        if needed == np.inf and len(schedule):
            if inside < size + _SURE_SUPPORT + _CHANCE_SUPPORT * total:
                continue
            if trials_for(inside / total, size, confidence) <= schedule[rank + 1 - size]:
                needed = schedule[rank + 1 - size]  # as many as bring all these points into play
    return min(needed, trials_for(inside / total, size, confidence))


@inline
def trials_for(share: float, size: int, confidence: float) -> float:
    clean = math.pow(share, float(size))
    if confidence >= 1 or clean <= 0:
        return np.inf
    return math.log1p(-confidence) / math.log1p(-clean)


@inline
def _first_reaching(rising: np.ndarray, value: float) -> int:
    low, high = 0, len(rising) - 1
    while low < high:
        middle = (low + high) >> 1
        if rising[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
