"""QUANT (Dempster, Schmidt and Webb, 2024): quantiles over dyadic intervals of four series.

Those are the signal, its smoothed differences, its second differences and its spectrum.
Saved models depend on these numbers.
"""

from typing import NamedTuple

import numpy as np

_DEPTH = 5
_MOST_QUANTILES, _VALUES_A_QUANTILE = 8, 4
_MOST_COLUMNS = 8000  # many channels have fewer levels of intervals
_SPECTRUM = 3


class Intervals(NamedTuple):
    """Of one width, each overlapping the next by half."""

    series: int
    places: np.ndarray  # (intervals, width)
    lower: np.ndarray  # for each quantile, the two ranks that it lies between
    upper: np.ndarray

    @property
    def n_columns(self) -> int:
        return len(self.places) * len(self.lower)


def plan_intervals(length: int, n_channels: int) -> list[Intervals]:
    plan: list[Intervals] = []
    for depth in range(_DEPTH):
        sizes = enumerate([length, length - 1, length - 2, length // 2 + 1])
        level = [_intervals(series, size, depth) for series, size in sizes if size >= 2**depth]
        if plan and n_channels * sum(one.n_columns for one in plan + level) > _MOST_COLUMNS:
            break
        plan += level
    return plan


def _intervals(series: int, size: int, depth: int) -> Intervals:
    width, n_steps = -(-size // 2**depth), 2 ** (depth + 1) - 2
    starts = np.unique(np.arange(n_steps + 1) * (size - width) // max(n_steps, 1))
    count = min(1 + (width - 1) // _VALUES_A_QUANTILE, _MOST_QUANTILES)
    ranks = np.arange(count) * (width - 1) / (count - 1) if count > 1 else np.array([width - 1]) / 2
    places = starts[:, None] + np.arange(width)
    return Intervals(series, places, np.floor(ranks).astype(int), np.ceil(ranks).astype(int))


def quantiles(signals: np.ndarray, plan: list[Intervals]) -> np.ndarray:
    """(channels, cases, length) float32 as (cases, channels, columns)."""
    steps = np.diff(signals)
    around = np.arange(steps.shape[2]) + np.arange(-2, 3)[:, None]
    smoothed = sum(steps.take(places, 2, mode="clip") for places in around)
    series = signals, smoothed, np.diff(steps), np.abs(np.fft.rfft(signals))
    columns = []
    for which, places, lower, upper in plan:
        values = np.take(series[which], places, 2)
        values.sort()
        found = (values[..., lower] + values[..., upper]) / 2
        # Every other one is taken from the mean, so that the trees see shapes as well as levels.
        found[..., 1::2] -= np.einsum("...i->...", values)[..., None] / places.shape[1]
        columns.append(found.reshape(*signals.shape[:2], -1))
    return np.concatenate(columns, axis=2).swapaxes(0, 1)


def over_time(credits: np.ndarray, plan: list[Intervals], length: int) -> np.ndarray:
    """(channels, columns) as (channels, length): each column's credit is spread over its steps."""
    spread, first = np.zeros((len(credits), length)), 0
    for intervals in plan:
        own = credits[:, first : first + intervals.n_columns]
        first += intervals.n_columns
        by_interval = own.reshape(len(own), len(intervals.places), -1).sum(axis=2)
        for places, credit in zip(intervals.places, by_interval.T, strict=True):
            # A difference reads one step more than it has values, and the spectrum reads all.
            end = places[-1] + 1 + intervals.series
            steps = spread if intervals.series == _SPECTRUM else spread[:, places[0] : end]
            steps += credit[:, None] / steps.shape[1]
    return spread
