"""Choosing the rows that a booster holds out."""

from typing import Any

import numpy as np

from ..._data.bootstrap import group_numbers
from ..._data.checks import is_sparse
from ..._data.training_set import TrainingSet
from .._intervals import originals_of_copies
from .problem import Problem

_FEWEST_ORIGINALS, _CELLS_AN_ORIGINAL = 30, 20


def groups_of(data: TrainingSet, groups: Any) -> np.ndarray | None:
    """Numbered from 0. Without any, the copies of a row are one group, if most rows have copies.

    But where the columns have few combinations, new rows will be copies too.
    """
    if groups is not None:
        return np.unique(data.of_kept(group_numbers(groups, data.n_rows)), return_inverse=True)[1]
    originals = originals_of_copies(data)
    if originals is None or originals.max() < _FEWEST_ORIGINALS:
        return None
    X, rows = data.kept_rows, np.unique(originals, return_index=True)[1]
    if is_sparse(X):
        return originals
    counts = np.array([len(np.unique(column[rows])) for column in X.T])
    # Columns of two values are left out, as they may spell one category.
    is_vast = np.log(counts[counts > 2]).sum() > np.log(_CELLS_AN_ORIGINAL * len(rows))
    return originals if is_vast else None


def held_out_rows(problem: Problem, share: float, n_members: int, seed: int) -> list[np.ndarray]:
    """For each member about this share of the rows, ascending, which differ as far as they can.

    Groups stay whole. Without groups each class gives its share, but for one of a single row.
    """
    random, groups, n_rows = np.random.default_rng(seed), problem.groups, problem.n_rows
    if groups is not None:
        n_groups = groups.max() + 1
        places = (random.permutation(n_groups)[groups] + 0.5) / n_groups
        share = max(share, 1 / n_groups)
    elif problem.data.targets.classes:
        labels, order = problem.y[:n_rows].astype(np.intp), random.permutation(n_rows)
        order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
        places, counts = np.empty(n_rows), np.bincount(labels)
        places[order] = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
        places = (places + random.random(len(counts))[labels]) / counts[labels]
        places[counts[labels] == 1] = np.nan
    else:
        places = (random.permutation(n_rows) + 0.5) / n_rows
    folds = [np.flatnonzero((places - member * share) % 1 < share) for member in range(n_members)]
    return [fold[: 0 if len(fold) == n_rows else None] for fold in folds]
