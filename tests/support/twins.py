"""Plain NumPy versions of what the kernels do, and random tables to compare them on."""

import itertools

import numpy as np
from scipy.special import xlogy


def awkward_table(rng, n_rows, n_categories=5):
    """Columns of each kind: smooth, tied, rare, constant, gappy; then two of levels."""
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(0, 8, n_rows),
            rng.random(n_rows) < 0.05,
            np.full(n_rows, 3.0),
            np.where(rng.random(n_rows) < 0.3, np.nan, rng.exponential(size=n_rows)),
            rng.integers(0, 3, n_rows),
            np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(0, n_categories, n_rows)),
        ]
    )
    filled = np.nan_to_num(X, nan=2.5)
    signal = filled[:, 0] + np.sin(filled[:, 1]) + (filled[:, 4] > 1) + np.cos(7 * filled[:, 6])
    return X, signal + rng.normal(scale=0.5, size=n_rows)


CATEGORY_COLUMNS = [5, 6]


def into_classes(values, n_classes):
    return np.searchsorted(np.quantile(values, np.arange(1, n_classes) / n_classes), values)


def impurity(y, weights, criterion):
    """Times the weight, and averaged over the outputs."""
    total = 0.0
    for output in y.reshape(len(y), -1).T:
        if criterion == "squared_error":
            total += weights @ (output - np.average(output, weights=weights)) ** 2
            continue
        if criterion == "absolute_error":
            total += (np.abs(output - output[:, None]) @ weights).min()
            continue
        if criterion == "poisson":
            mean = np.average(output, weights=weights)
            total += weights @ xlogy(output, output / mean) if mean else np.inf
            continue
        sums = np.bincount(output, weights)
        shares = sums[sums > 0] / sums.sum()
        each = 1 - shares if criterion == "gini" else -np.log2(shares)
        total += sums.sum() * (shares @ each)
    return total / y.reshape(len(y), -1).shape[1]


def gain(y, weights, left, criterion):
    parts = sum(impurity(y[side], weights[side], criterion) for side in (left, ~left))
    return impurity(y, weights, criterion) - parts


def all_sides(column, is_categorical):
    """Every way in which one test can part the rows."""
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if is_categorical:
        sizes = range(1, len(values) + 1)
        subsets = itertools.chain(*(itertools.combinations(values, size) for size in sizes))
        return [np.isin(column, subset) for subset in subsets]
    cuts = [column <= value for value in values]
    return cuts + [cut | missing for cut in cuts if missing.any()]


def best_gain(X, y, weights, criterion, categorical=(), min_rows=1):
    return max(
        gain(y, weights, left, criterion)
        for index, column in enumerate(X.T)
        for left in all_sides(column, index in categorical)
        if min_rows <= left.sum() <= len(y) - min_rows
    )


def leaf_of_rows(splits, X):
    """The node in which each row of an encoded matrix ends."""
    split_of = np.cumsum(splits.is_split) - 1
    categories = np.split(splits.categories, np.cumsum(splits.n_categories)[:-1])
    nodes = np.zeros(len(X), int)
    for node in np.flatnonzero(splits.is_split):
        split, rows = split_of[node], np.flatnonzero(nodes == node)
        values, missing_left = X[rows, splits.column[split]], splits.missing_left[split]
        if splits.n_categories[split]:
            left = np.isin(values, categories[split]) != missing_left
        else:
            left = np.where(np.isnan(values), missing_left, values <= splits.threshold[split])
        nodes[rows] = 2 * split + 2 - left
    return nodes
