"""A table whose rows lie with several hosts."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..binning import Feature, sampled_rows, thresholds_of
from ..workspace import BLOCK

# Calls a method of every `Host`, each with its own arguments, and gives their results.
Ask = Callable[[str, list[tuple[Any, ...]]], list[Any]]


def host_starts(n_rows: int, n_threads: list[int]) -> list[int]:
    """Each host's first row, and the end. A short table leaves some hosts without rows."""
    blocks = np.cumsum([0, *n_threads]) * -(-n_rows // BLOCK) // sum(n_threads)
    return np.minimum(blocks * BLOCK, n_rows).tolist()


class DistantFeature(NamedTuple):
    key: int  # by which the hosts know its bins
    column: int
    thresholds: np.ndarray
    is_derived: bool  # for one booster

    def of(self, bins: np.ndarray) -> Feature:
        return Feature(self.column, self.thresholds, bins)


class DistantTable:
    """Indexing it fetches a column, as `[:, column]`, or some rows."""

    def __init__(self, ask: Ask, starts: list[int], n_columns: int) -> None:
        self.ask, self.shape = ask, (starts[-1], n_columns)
        self.ranges = [slice(*pair) for pair in itertools.pairwise(starts)]
        self.keys = itertools.count()
        self.unused: list[int] = []

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        return np.concatenate(self.ask("cells", [(own, columns) for own in self.by_host(rows)]))

    @property
    def T(self) -> Iterator[np.ndarray]:
        return (self[:, column] for column in range(self.shape[1]))

    def ask_all(self, method: str, *arguments: Any) -> list[Any]:
        return self.ask(method, [arguments] * len(self.ranges))

    def forget_unused(self) -> None:
        """Members' threads share the list, so it is emptied one key at a time."""
        keys = []
        with suppress(IndexError):
            while True:
                keys.append(self.unused.pop())
        self.ask_all("forget", keys)

    def by_host(self, rows: Any) -> list[Any]:
        """Ascending rows, or a slice of all, as each host numbers them."""
        if isinstance(rows, slice):
            return [slice(None)] * len(self.ranges)
        spans = (np.searchsorted(rows, [own.start, own.stop]) for own in self.ranges)
        return [
            rows[slice(*span)] - own.start for span, own in zip(spans, self.ranges, strict=True)
        ]

    def binned(self, weights: np.ndarray, max_bins: int) -> list[DistantFeature]:
        """The thresholds of `bin_table`, from the same rows, fetched a column at a time."""
        sample, features = sampled_rows(len(weights)), []
        shares = None if weights.min() == weights.max() else weights[sample]
        for column in range(self.shape[1]):
            key, thresholds = next(self.keys), thresholds_of(self[sample, column], shares, max_bins)
            self.ask_all("bin_column", key, column, thresholds)
            features.append(DistantFeature(key, column, thresholds, False))
        return features

    def keep(self, feature: Feature) -> DistantFeature:
        """Hand a derived column to the hosts."""
        key = next(self.keys)
        self.ask("keep_bins", [(key, feature.bins[own]) for own in self.ranges])
        return DistantFeature(key, feature.column, feature.thresholds, True)
