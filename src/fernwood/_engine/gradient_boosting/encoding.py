"""Target encoding: a category, or a pair of them, becomes its smoothed mean target and its count.

A training row's mean comes from other rows only, or trees would read its own target from it
(Micci-Barreca, 2001; Prokhorenkova et al., 2018). New rows get the means of all training rows.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, read_only, signed, unsigned
from ..arrays import narrowed, require, starts_of, widened

# With more folds, a count and a mean together come nearer to telling a row's own target.
_N_FOLDS = 3
_PRIOR_ROWS = 5.0
_COUNTED_FROM = 10  # categories
_MOST_PAIRED, _MOST_PAIRS = 16, 24
# The z-score that a pair needs. Trees can find one of many rows by themselves.
_SPARSE_PAIR, _DENSE_PAIR, _DENSE_FROM = 1.0, 4.0, 30


class Keys(NamedTuple):
    """The categories of one column, or the pairs of those of two, in the training rows."""

    columns: tuple[int, int]  # the second is -1 for a single column
    distinct: np.ndarray  # see `_key_of`
    of_rows: np.ndarray  # each row's place in `distinct`

    @classmethod
    def of(cls, X: np.ndarray, first: int, second: int = -1) -> "Keys":
        codes = np.nan_to_num(X[:, first] + 1).astype(np.int64)
        if second >= 0:
            codes |= np.nan_to_num(X[:, second] + 1).astype(np.int64) << 32
        distinct, of_rows = np.unique(codes, return_inverse=True)
        return cls((first, second), distinct, of_rows.astype(np.uint32))

    @property
    def is_counted(self) -> bool:
        return len(self.distinct) >= _COUNTED_FROM

    def means(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(keys, outputs), of centred (outputs, rows) targets."""
        sums = [np.bincount(self.of_rows, weights * own, len(self.distinct)) for own in targets]
        return (sums / (np.bincount(self.of_rows, weights, len(self.distinct)) + _PRIOR_ROWS)).T

    def out_of_fold_means(
        self, target: np.ndarray, weights: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """Each row's, from the other folds. Rows of weight 0 get those of all folds."""
        cells, size = self.of_rows * np.int64(_N_FOLDS) + folds, len(self.distinct) * _N_FOLDS
        sums, totals = (
            np.bincount(cells, own, size).reshape(-1, _N_FOLDS)
            for own in (weights * target, weights)
        )
        all_sums, all_totals = sums.sum(axis=1, keepdims=True), totals.sum(axis=1, keepdims=True)
        others = ((all_sums - sums) / (all_totals - totals + _PRIOR_ROWS)).ravel()[cells]
        of_all = (all_sums / (all_totals + _PRIOR_ROWS))[self.of_rows, 0]
        return np.where(weights > 0, others, of_all)

    def counts_of_others(self, groups: np.ndarray | None) -> np.ndarray:
        """How many other rows share each row's key; 0 if no other group has it.

        Taking a row's own group off the count would tell trees how large that group is, which they
        cannot know of a new row. A patient's number of visits gives away a readmission.
        """
        counts = np.bincount(self.of_rows)[self.of_rows]
        if groups is None:
            return counts - 1.0
        cells = np.unique(groups << 32 | self.of_rows, return_inverse=True)[1]
        return np.where(counts > np.bincount(cells)[cells], counts - 1.0, 0.0)


def draw_folds(groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.permutation(groups.max() + 1)[groups] % _N_FOLDS


def telling_pairs(
    keys_of: Callable[[int, int], Keys], singles: list[Keys], residuals: np.ndarray
) -> list[Keys]:
    """The pairs of columns whose rows share (outputs, rows) residuals more than by chance."""
    found, columns = [], sorted(singles, key=lambda keys: -len(keys.distinct))[:_MOST_PAIRED]
    for first, second in itertools.combinations(columns, 2):
        pair = keys_of(first.columns[0], second.columns[0])
        if len(pair.distinct) > 1.05 * max(len(first.distinct), len(second.distinct)):
            is_dense = residuals.shape[1] > _DENSE_FROM * len(pair.distinct)
            own = (
                _without_means(_without_means(residuals, first), second) if is_dense else residuals
            )
            if (score := _agreement(pair, own)) > (_DENSE_PAIR if is_dense else _SPARSE_PAIR):
                found.append((score, pair))
    found.sort(key=lambda item: -item[0])
    return [pair for _, pair in found[:_MOST_PAIRS]]


def _without_means(residuals: np.ndarray, keys: Keys) -> np.ndarray:
    return residuals - keys.means(residuals, np.ones(len(keys.of_rows))).T[:, keys.of_rows]


def _agreement(keys: Keys, residuals: np.ndarray) -> float:
    """The z-score of the products of each row's residual and the mean one of its key's others."""
    products = variance = 0.0
    shares = 1 / (np.bincount(keys.of_rows) + _PRIOR_ROWS)
    for own in residuals:
        sums, squares, fourths = (np.bincount(keys.of_rows, own**power) for power in (1, 2, 4))
        products += shares @ (sums**2 - squares)
        variance += 2 * shares**2 @ (squares**2 - fourths)
    return products / np.sqrt(max(variance, 1e-300))


class Encoder(NamedTuple):
    """Tables that give a row's derived columns, which follow its own."""

    columns: np.ndarray  # (tables, 2), as in `Keys`
    widths: np.ndarray  # of each: its means, and perhaps a count
    starts: np.ndarray  # of each in `keys`, and the end
    keys: np.ndarray
    values: np.ndarray  # for each table (keys, width), flat. An unseen key gets zeros

    @classmethod
    def learn(cls, all_keys: list[Keys], targets: np.ndarray, weights: np.ndarray) -> "Encoder":
        tables = [keys.means(targets, weights) for keys in all_keys]
        for index, keys in enumerate(all_keys):
            if keys.is_counted:
                tables[index] = np.c_[tables[index], np.bincount(keys.of_rows)]
        return cls(
            np.array([keys.columns for keys in all_keys], np.int64).reshape(-1, 2),
            np.array([table.shape[1] for table in tables], np.int64),
            starts_of([len(table) for table in tables]),
            np.concatenate([np.empty(0, np.int64), *(keys.distinct for keys in all_keys)]),
            np.concatenate([[], *(table.ravel() for table in tables)]),
        )

    @property
    def sources(self) -> np.ndarray:
        """The two columns that each derived one comes from, which may be the same."""
        pairs = np.where(self.columns < 0, self.columns[:, :1], self.columns)
        return pairs.repeat(self.widths, axis=0)

    def extend(self, X: Any) -> Any:
        if not len(self.columns):
            return X
        extended = np.zeros((len(X), X.shape[1] + sum(self.widths.tolist())))
        _extend(self, read_only(X, np.float64), extended)
        return extended

    def to_state(self) -> dict[str, np.ndarray]:
        return {
            "columns": narrowed(self.columns + 1),
            "widths": narrowed(self.widths),
            "sizes": narrowed(np.diff(self.starts)),
            "firsts": narrowed(self.keys & 0xFFFFFFFF),
            "seconds": narrowed(self.keys >> 32),
            "values": self.values,
        }

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray], n_columns: int) -> "Encoder":
        shape = (state["widths"].size,)
        widths, sizes = (
            widened(state[key], np.int32, shape).astype(np.int64) for key in ("widths", "sizes")
        )
        columns = widened(state["columns"], np.int64, (*shape, 2)) - 1
        firsts, seconds = (
            widened(state[key], np.int64, (sizes.sum(),)) for key in ("firsts", "seconds")
        )
        values = widened(state["values"], np.float64, (int(sizes @ widths),))
        is_sound = (columns < n_columns).all() and (columns[:, 0] >= 0).all() and sizes.all()
        require(is_sound and np.isfinite(values).all(), "an encoding of categories is damaged")
        return cls(columns, widths, starts_of(sizes), firsts | seconds << 32, values)


@kernel
def _extend(encoder: Encoder, X: np.ndarray, extended: np.ndarray) -> None:
    """Copy the rows, and look up their keys: the two codes plus 1, 0 being missing."""
    for row in range(len(X)):
        for column in range(X.shape[1]):
            extended[row, column] = X[row, column]
    column, start = X.shape[1], 0
    for table in range(len(encoder.columns)):
        keys = encoder.keys[encoder.starts[table] : encoder.starts[table + 1]]
        width = encoder.widths[table]
        for row in range(len(X)):
            key = 0
            for part in range(1 + (encoder.columns[table, 1] >= 0)):
                code = X[row, encoder.columns[table, part]]
                key |= (signed(code) + 1 if 0 <= code < 2**31 - 1 else 0) << 32 * part
            place, size = 0, len(keys)
            while size > 1:
                half = size >> 1
                place, size = place + half * (keys[unsigned(place + half)] <= key), size - half
            for offset in range(width * (keys[place] == key)):
                extended[row, column + offset] = encoder.values[start + place * width + offset]
        column, start = column + width, start + len(keys) * width
