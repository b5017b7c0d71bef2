"""Sequences of any lengths, end to end in one array."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import starts_of


class Sequences(NamedTuple):
    values: np.ndarray  # (channels, steps of all cases)
    starts: np.ndarray  # where each case begins, and where the last ends

    @classmethod
    def joined(cls, cases: list[np.ndarray]) -> "Sequences":
        return cls(np.concatenate(cases, axis=1), starts_of([case.shape[1] for case in cases]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def case(self, index: int) -> np.ndarray:
        return self.values[:, self.starts[index] : self.starts[index + 1]]

    def part(self, cases: slice) -> "Sequences":
        starts = self.starts[cases.start : cases.stop + 1]
        return Sequences(self.values[:, starts[0] : starts[-1]], starts - starts[0])

    def blocks(self, n_values: int, least_length: int) -> list[slice]:
        """Runs of cases with about so many values each, if none is shorter than that."""
        work = starts_of(np.maximum(self.lengths, least_length))[:-1] * len(self.values)
        firsts = np.flatnonzero(np.diff(work // n_values, prepend=-1)).tolist()
        return [slice(*pair) for pair in pairwise([*firsts, len(work)])]

    def fill_gaps(self) -> None:
        """In place, by straight lines. A channel without any value becomes 0."""
        is_missing = np.isnan(self.values)
        with_gaps = np.logical_or.reduceat(is_missing, self.starts[:-1], axis=1)
        for channel, index in np.argwhere(with_gaps):
            series = self.case(index)[channel]
            known = np.flatnonzero(~np.isnan(series))
            series[:] = np.interp(np.arange(len(series)), known, series[known]) if len(known) else 0

    def stretched(self, length: int) -> "Sequences":
        """Every case at this length, by linear interpolation."""
        lengths = self.lengths[:, None]
        if (lengths == length).all():
            return self
        places = np.arange(length) * (lengths - 1) / max(length - 1, 1)
        before, first = places.astype(int), self.starts[:-1, None]
        left, right = (self.values[:, first + np.minimum(before + n, lengths - 1)] for n in (0, 1))
        values = left + (right - left) * (places - before).astype(left.dtype)
        return Sequences(values.reshape(len(values), -1), np.arange(len(self.starts)) * length)
