"""Choosing the rows that a booster holds out."""

import numpy as np

from .problem import Problem


def held_out_rows(problem: Problem, share: float, n_members: int, seed: int) -> list[np.ndarray]:
    """For each member about this share of the rows, ascending, which differ as far as they can.

    Groups stay whole. Without groups each class gives its share, and keeps a row for training.
    """
    random, groups, n_rows = np.random.default_rng(seed), problem.groups, problem.n_rows
    if groups is not None:
        places = (random.permutation(groups.max() + 1)[groups] + 0.5) / (groups.max() + 1)
    elif problem.data.targets.classes:
        labels, order = problem.y[:n_rows].astype(np.intp), random.permutation(n_rows)
        order, counts = (
            order[np.argsort(labels[order].astype(np.uint16), kind="stable")],
            np.bincount(labels),
        )
        places = np.empty(n_rows)
        places[order] = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
        places = np.where(
            counts[labels] > 1,
            (places + random.random(len(counts))[labels]) / counts[labels],
            np.nan,
        )
    else:
        places = (random.permutation(n_rows) + 0.5) / n_rows
    folds = [np.flatnonzero((places - member * share) % 1 < share) for member in range(n_members)]
    return [fold[: 0 if len(fold) == n_rows else None] for fold in folds]
