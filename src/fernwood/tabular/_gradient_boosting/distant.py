"""A problem whose table lies with other machines.

The target and the weights are at hand, so folds, intercepts and held-out losses are those of one
machine. Categories are encoded here too, but fetched one column or pair at a time.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._engine.gradient_boosting.distant.leader import DistantBooster
from ..._engine.gradient_boosting.distant.table import DistantTable
from ..._engine.gradient_boosting.encoding import Keys
from .problem import Problem


class DistantProblem(Problem):
    X: Any  # a `DistantTable`

    def __init__(self, data: Any, *others: Any) -> None:
        # A pair and its two columns are used together.
        self._fetch_keys = functools.lru_cache(3)(functools.partial(_keys_in, data.X))
        super().__init__(data, *others)

    def _bin_table(self, X: DistantTable, weights: np.ndarray, max_bins: int, _: int) -> Any:
        return X.binned(weights, max_bins)

    def _new_booster(self, *arguments: Any) -> DistantBooster:
        return DistantBooster(self.X, *arguments)

    def _binned(self, column: int, values: np.ndarray) -> Any:
        return self.X.keep(super()._binned(column, values))

    def _make_missing(self, feature: Any, rows: np.ndarray) -> None:
        calls = [(feature.key, own, len(feature.thresholds) + 1) for own in self.X.by_host(rows)]
        self.X.ask("set_bins", calls)

    def _keys_of(self, first: int, second: int = -1) -> Keys:
        keys = _DistantKeys((first, second), self._fetch_keys(first, second).distinct, np.empty(0))
        keys.fetch = self._fetch_keys
        return keys

    def _counts_of(self, keys: list[Keys]) -> "_Counts":
        return _Counts(keys, self.groups)


def _keys_in(X: DistantTable, first: int, second: int) -> Keys:
    return Keys.of(X[:, [first]], 0) if second < 0 else Keys.of(X[:, [first, second]], 0, 1)


class _DistantKeys(Keys):
    fetch: Callable[[int, int], Keys]

    @property
    def of_rows(self) -> np.ndarray:
        return self.fetch(*self.columns).of_rows


class _Counts:
    """Counted again in each pass, and never all held."""

    def __init__(self, keys: list[Keys], groups: np.ndarray | None) -> None:
        self._keys, self._groups = keys, groups

    def __iter__(self) -> Iterator[np.ndarray]:
        return (own.counts_of_others(self._groups) for own in self._keys)
