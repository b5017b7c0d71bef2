"""What a regression forest keeps for its quantiles and intervals."""

import itertools
from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from .._data.bootstrap import Sample
from .._data.training_set import TrainingSet
from .._engine.trees.grow.builder import TreeBuilder
from .._engine.trees.predict.intervals import IntervalCalibration
from .._engine.trees.predict.quantiles import ABSTAINS, TrainingTargets
from .._engine.trees.tree import Tree
from .._models.tree_ensemble import TreeEnsemble
from .._runtime.rng import new_rng
from .._runtime.threads import run_all, thread_count

_MOST_ROWS = 5000
_MOST_TARGETS_A_ROW = 1.1
_N_FOLDS, _ROWS_IN_FOLDS, _MOST_TREES_A_FOLD = 5, 2000, 100


def training_targets(
    data: TrainingSet, fitted: TreeEnsemble, n_jobs: int | None
) -> TrainingTargets:
    leaves = fitted.leaves(data.kept_rows)
    values, weights = data.y[data.kept, 0], data.weights[data.kept]
    return TrainingTargets.of(values, weights, leaves, fitted.n_nodes)


def calibrate_out_of_bag(
    data: TrainingSet, targets: TrainingTargets, samples: list[Sample], n_jobs: int | None
) -> IntervalCalibration | None:
    if len(samples) != len(targets.leaves) or samples[0].sampler.n_rows != data.n_rows:
        return None  # a warm start from trees that grew on other rows
    order = _order_of_targets(data)
    rows = _evenly_chosen(np.arange(len(order)))
    in_bag = np.array([sample.counts()[data.kept[order[rows]]] > 0 for sample in samples])
    leaves = np.where(in_bag, ABSTAINS, targets.leaves[:, rows].astype(np.int64)).T
    units = samples[-1].sampler.unit_of_row
    groups = order if units is None or len(units) != len(order) else units[order]
    return IntervalCalibration.learn(
        targets, leaves, rows, groups, len(samples), thread_count(n_jobs)
    )


def calibrate_on_folds(
    data: TrainingSet,
    fitted: TreeEnsemble,
    trainer: TreeBuilder,
    samples: list[Sample],
    originals: np.ndarray | None,
    has_bags: bool,
    n_jobs: int | None,
) -> IntervalCalibration | None:
    """The forest is grown again, each time without one fold of the rows. Copies share a fold."""
    order, n_threads = _order_of_targets(data), thread_count(n_jobs)
    units = np.arange(len(order)) if originals is None else originals
    if (n_units := units.max() + 1) < _N_FOLDS or not samples:
        return None
    fold_of_row = np.random.default_rng(samples[0].seed).permutation(n_units)[units] % _N_FOLDS
    n_folds = min(_N_FOLDS, -(-_N_FOLDS * _ROWS_IN_FOLDS // len(order)))
    jobs = list(itertools.product(range(n_folds), samples[:_MOST_TREES_A_FOLD]))

    def grow(job: tuple[int, Sample]) -> Tree:
        weights = data.weights[data.kept] * (fold_of_row != job[0])
        if has_bags and job[1].sampler.n_rows == data.n_rows:
            in_bag = weights * job[1].counts()[data.kept]
            weights = in_bag if in_bag.any() else weights
        return trainer.grow_tree(weights, new_rng(job[1].seed))

    trees = run_all(grow, jobs, n_threads)
    targets = training_targets(data, replace(fitted, trees=trees), n_jobs)
    folds = fold_of_row[order]
    rows = _evenly_chosen(np.flatnonzero(folds < n_folds))
    is_held_out = np.array([folds[rows] == fold for fold, _ in jobs])
    leaves = np.where(is_held_out, targets.leaves[:, rows].astype(np.int64), ABSTAINS).T
    return IntervalCalibration.learn(targets, leaves, rows, folds, len(fitted.trees), n_threads)


def originals_of_copies(data: TrainingSet) -> np.ndarray | None:
    """Each row's original, where most rows are repeated, as after a join; or else None.

    Copies would predict each other exactly, and shrink every interval to nothing.
    """
    X, units = data.kept_rows, np.unique(data.y[data.kept, 0], return_inverse=True)[1]
    if 2 * np.count_nonzero(np.bincount(units) == 1) >= len(units):
        return None
    alike = np.zeros_like(units)
    for column in (X @ np.random.default_rng(0).random((X.shape[1], 2)) if issparse(X) else X).T:
        alike = _refined(alike, column)
        if 2 * np.count_nonzero(np.bincount(alike) == 1) >= len(alike):
            return None
    # Rows that are alike by chance, in columns of few values, differ in their targets.
    return alike if _refined(alike, units).max() <= _MOST_TARGETS_A_ROW * alike.max() else None


def _refined(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    codes = np.unique(values, return_inverse=True)[1]
    return np.unique(groups * len(groups) + codes, return_inverse=True)[1]


def _order_of_targets(data: TrainingSet) -> np.ndarray:
    return np.argsort(data.y[data.kept, 0], kind="stable")


def _evenly_chosen(rows: np.ndarray) -> np.ndarray:
    return rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_ROWS).astype(np.int64))]
