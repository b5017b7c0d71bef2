"""The methods for quantiles and intervals, and fitting what a regression forest needs for them."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._data.bootstrap import Sample
from .._data.training_set import TrainingSet
from .._docstrings import ROWS, documented
from .._engine.trees.predict.intervals import IntervalCalibration
from .._engine.trees.predict.quantiles import ABSTAINS, TrainingTargets
from .._engine.trees.tree import Tree
from .._models.tree_ensemble import ForestModel
from .._runtime.rng import new_rng
from .._runtime.threads import run_all, thread_count
from ._sklearn.bases import RegressorMixin
from .growing import ForestPlan

_MOST_ROWS = 5000
_MOST_TARGETS_A_ROW = 1.1
_N_FOLDS, _ROWS_IN_FOLDS, _MOST_TREES_A_FOLD = 5, 2000, 100


@documented(ROWS)
class IntervalRegressorMixin(RegressorMixin):
    """The methods of a regressor that can give intervals."""

    def predict_quantiles(self: Any, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Predict quantiles of the target. A forest must have been fitted with `quantiles=True`.

        Parameters
        ----------
        quantiles : float or array-like of shape (n_quantiles,)
            Numbers from 0 to 1.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            Of shape (n_samples,) if `quantiles` is one number.
        """
        return self._model.predict_quantiles(X, quantiles)

    def predict_interval(self: Any, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict bounds for the target. A forest must have been fitted with `quantiles=True`.

        They are made to cover that share of the out-of-bag or held-out rows.

        Parameters
        ----------
        coverage : float
            The share of new targets that should lie between the bounds.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper bound of each row.
        """
        return self._model.predict_interval(X, coverage)


def check_quantiles(data: TrainingSet, earlier: ForestModel | None) -> None:
    """`earlier` is what a warm start goes on from."""
    if data.targets.width > 1:
        raise ValueError(f"quantiles=True takes one target, but y has {data.targets.width}.")
    if earlier is None:
        return
    if kept := earlier.training_targets:
        has_same_rows = np.array_equal(kept.values, np.sort(data.y[data.kept, 0]))
    else:
        has_same_rows = earlier.sampled_from(data.n_rows)
    if not has_same_rows:
        raise ValueError("Quantiles need the rows of the first fit; unset them or warm_start.")


def with_quantiles(model: ForestModel, data: TrainingSet, plan: ForestPlan) -> ForestModel:
    """The forest with its leaves' training targets, and a calibration of its intervals."""
    targets, samples = _training_targets(data, model), model.samples
    has_groups = bool(samples) and samples[-1].sampler.unit_of_row is not None
    originals = None if has_groups else originals_of_copies(data)
    if plan.bootstrap and originals is None:
        calibration = _calibrate_out_of_bag(data, targets, samples, thread_count(plan.n_jobs))
    else:
        calibration = _calibrate_on_folds(data, model, plan, originals)
    return model.updated(training_targets=targets, calibration=calibration)


def _training_targets(data: TrainingSet, model: ForestModel) -> TrainingTargets:
    values, weights = data.y[data.kept, 0], data.weights[data.kept]
    return TrainingTargets.of(values, weights, model.leaves(data.kept_rows), model.n_nodes)


def _calibrate_out_of_bag(
    data: TrainingSet, targets: TrainingTargets, samples: list[Sample], n_threads: int
) -> IntervalCalibration | None:
    if len(samples) != len(targets.leaves) or samples[0].sampler.n_rows != data.n_rows:
        return None  # a warm start from trees that grew on other rows
    order = _order_of_targets(data)
    rows = _evenly_chosen(np.arange(len(order)))
    in_bag = np.array([sample.counts()[data.kept[order[rows]]] > 0 for sample in samples])
    leaves = np.where(in_bag, ABSTAINS, targets.leaves[:, rows].astype(np.int64)).T
    units = samples[-1].sampler.unit_of_row
    groups = order if units is None or len(units) != len(order) else units[order]
    return IntervalCalibration.learn(targets, leaves, rows, groups, len(samples), n_threads)


def _calibrate_on_folds(
    data: TrainingSet, model: ForestModel, plan: ForestPlan, originals: np.ndarray | None
) -> IntervalCalibration | None:
    """The forest is grown again, each time without one fold of the rows. Copies share a fold."""
    order, samples, n_threads = _order_of_targets(data), model.samples, thread_count(plan.n_jobs)
    units = np.arange(len(order)) if originals is None else originals
    if (n_units := units.max() + 1) < _N_FOLDS or not samples:
        return None
    fold_of_row = np.random.default_rng(samples[0].seed).permutation(n_units)[units] % _N_FOLDS
    n_folds = min(_N_FOLDS, -(-_N_FOLDS * _ROWS_IN_FOLDS // len(order)))
    jobs = list(itertools.product(range(n_folds), samples[:_MOST_TREES_A_FOLD]))
    builder = plan.builder(data)

    def grow(job: tuple[int, Sample]) -> Tree:
        fold, sample = job
        weights = data.weights[data.kept] * (fold_of_row != fold)
        if plan.bootstrap and sample.sampler.n_rows == data.n_rows:
            in_bag = weights * sample.counts()[data.kept]
            weights = in_bag if in_bag.any() else weights
        return builder.grow_tree(weights, new_rng(sample.seed))

    targets = _training_targets(data, replace(model, trees=run_all(grow, jobs, n_threads)))
    folds = fold_of_row[order]
    rows = _evenly_chosen(np.flatnonzero(folds < n_folds))
    is_held_out = np.array([folds[rows] == fold for fold, _ in jobs])
    leaves = np.where(is_held_out, targets.leaves[:, rows].astype(np.int64), ABSTAINS).T
    return IntervalCalibration.learn(targets, leaves, rows, folds, len(model.trees), n_threads)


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
