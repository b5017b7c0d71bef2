"""Fitting a boosted classifier: its runs, its guards against ending worse, and its calibration.

A *trial* is a second fit that leaves out some rows, to see how scores carry over to new ones.
docs/guides/boosting.md states the rules that are followed here.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from ..._data.training_set import TrainingSet
from ..._engine.arrays import row_blocks
from ..._engine.boosting.additive_model import AdditiveModel
from ..._engine.boosting.inputs import Inputs
from ..._engine.boosting.learners.criteria import CRITERIA
from ..._engine.boosting.learners.factory import LearnerFactory
from ..._engine.boosting.loop import EarlyStopping
from ..._engine.boosting.partitions import Learner
from ..._engine.boosting.runs import BoostingRun, Prior, Schedule, VotingRun, count_rows
from ..._engine.boosting.targets import dot
from ..._models.boosting import BoostingModel, link_of
from ..._models.links import best_classes, log_softmax
from ..._parameters import check_parameters
from ..._runtime.threads import run_all, thread_count
from ..._warnings import warn
from ...flavors import BY_NAME, Flavor
from ...learners import Pool
from ..trees import DecisionTreeClassifier
from .base import BoostingEstimator, tree_learner, without_overshooting
from .members import EstimatorLearner

_LEFT_OUT_SHARE, _FEWEST_LEFT_OUT = 0.3, 20
_FEW_ROWS, _ROWS_A_LEAF, _NEAR_CHANCE = 2000, 10, 0.6
_WORSE = 0.03  # the largest rise of the error rate since the first round that is accepted
_SCORES_A_BLOCK = 1 << 17


class ClassifierTrainer:
    """One fit of `owner`. Rows are numbered among those that have weight.

    A cloned member's sample weights add up to `total_weight`. None makes that the number of rows,
    so that the member's regularisation means what it does without weights.
    """

    def __init__(
        self,
        owner: BoostingEstimator,
        data: TrainingSet,
        X: Any,
        flavor: Flavor,
        schedule: Schedule,
        total_weight: float | None = None,
    ) -> None:
        check_parameters(flavor)
        self.is_builtin = type(flavor) in BY_NAME.values()
        if self.is_builtin:  # the user's own may have steps of any length
            schedule = without_overshooting(schedule, flavor._overshooting_rate)
        if flavor.criterion not in CRITERIA:
            raise ValueError(f"A flavour's criterion must be one of {', '.join(CRITERIA)}.")
        self.owner, self.data, self.flavor, self.schedule = owner, data, flavor, schedule
        self.inputs, self.total_weight = owner._inputs(data, X), total_weight
        self.labels, self.weights = data.y[data.kept, 0], data.weights[data.kept]
        self.n_classes = data.targets.width
        self.implied_scale = flavor._log_odds_scale(self.n_classes)

    def train(self, stopping: EarlyStopping | None = None) -> BoostingModel:
        trial = self._trial_of_rounds() if self.flavor._overfits and not stopping else None
        runs = self._runs(stopping.rows if stopping else None, self.inputs)
        learned = self.owner._boost(
            runs, functools.partial(self._model, scale=self.implied_scale), stopping
        )
        if all(run.has_failed for run in runs):
            warn(
                f"The first member, with an error of {runs[0].members[0].error:.0%}, is too weak "
                f"for {type(self.flavor).__name__}, so the model is that one alone; give it a "
                "stronger estimator, such as a deeper tree."
            )
        if stopping:
            return self._model(learned, self._fitted_scale(learned, stopping.rows))
        if n_rounds := self._best_round_if_worse(runs, learned):
            learned = [additive.truncated(n_rounds) for additive in learned]
            return self._model(learned, self._fitted_scale(learned))
        return self._model(learned, self._cautious_scale(runs, learned, trial))

    def early_stopping(self, fraction: float, patience: int, tolerance: float) -> EarlyStopping:
        """Holds out the same share of each class, rounded down, so that training loses none."""
        shuffled = np.random.default_rng(self.owner._seeds(1)).permutation(len(self.labels))
        ordered = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        by_class = np.split(ordered, np.cumsum(np.bincount(self.labels)))
        rows = np.concatenate([own[: int(len(own) * fraction)] for own in by_class])
        if not len(rows):
            raise ValueError(
                "validation_fraction holds out no row; raise it, or unset n_iter_no_change."
            )
        # Not the error rate: with a rare class, that stands still while the model improves.
        return EarlyStopping(rows, lambda scores: self._platt(scores, rows)[1], patience, tolerance)

    def _model(self, learned: list[AdditiveModel], scale: float | None = None) -> BoostingModel:
        parts = learned, self.inputs.standardizer, copy.deepcopy(self.flavor)
        scale = 1.0 if scale is None else float(scale)
        return BoostingModel(
            self.data.schema, self.data.targets, *parts, scale, n_jobs=self.owner.n_jobs
        )

    # Runs

    def _runs(self, left_out: np.ndarray | None, inputs: Inputs) -> list[BoostingRun]:
        """One for two classes or for votes among more; else one for each class against the rest."""
        weights, flavor, n_classes = self.weights.copy(), self.flavor, self.n_classes
        if left_out is not None:
            weights[left_out] = 0.0
        learner, seeds = self._learner(weights, inputs), self.owner._seeds(n_classes)
        prior = Prior.of(weights)
        if flavor._votes_among(n_classes):
            run = VotingRun(flavor, learner, inputs, self.labels, prior, self.schedule, seeds[0])
            return [run.for_classes(n_classes)]
        signs = [
            2 * (self.labels == one).view(np.int8) - 1
            for one in (range(n_classes) if n_classes > 2 else [1])
        ]
        return [
            BoostingRun(flavor, learner, inputs, y, prior, self.schedule, seed)
            for y, seed in zip(signs, seeds, strict=False)
        ]

    def _learner(self, weights: np.ndarray, inputs: Inputs) -> Learner:
        flavor, template = self.flavor, self.owner.estimator
        members_vote = flavor._votes_among(self.n_classes)
        settings = (
            CRITERIA.index(flavor.criterion),
            flavor._regresses,
            thread_count(self.owner.n_jobs),
        )
        factory = LearnerFactory(inputs, self.data.schema.n_categories, weights, *settings)
        if template is None and (members_vote or inputs.is_sparse):
            return tree_learner(DecisionTreeClassifier(max_depth=1), factory)
        if template is None:
            return flavor._default_learner(factory)
        if isinstance(template, Pool):
            return template._learner(factory)
        if self.owner._grows_trees():
            return tree_learner(template, factory)
        if members_vote:
            self.owner._require_member_kind(wants_classifier=True)
        has_own_labels = members_vote or self.n_classes == 2
        return EstimatorLearner(
            template,
            inputs,
            labels=self.data.targets.classes[0] if has_own_labels else np.arange(2),
            total_weight=self.total_weight or factory.n_rows,
            keeps_votes=flavor._votes,
            wants_confidence=not flavor._votes and flavor.criterion != "error",
        )

    # Guards against ending worse than the first round

    def _error(self, scores: np.ndarray, rows: Any = ...) -> float:
        return self._error_by_block(scores.__getitem__, rows)

    def _error_of(self, runs: list[BoostingRun]) -> float:
        return self._error_by_block(
            lambda some: np.column_stack([run.scores[some] for run in runs])
        )

    def _error_by_block(self, scores_of: Callable[[slice], np.ndarray], rows: Any = ...) -> float:
        labels, weights = self.labels[rows], self.weights[rows]

        def of_block(some: slice) -> float:
            return dot(weights[some], best_classes(scores_of(some), self.n_classes) != labels[some])

        return self._sum_by_block(of_block, len(labels)) / float(weights.sum())

    def _sum_by_block(self, of_block: Callable[[slice], float], n_rows: int) -> float:
        """So that no temporary has a number for each row and class."""
        blocks = row_blocks(n_rows, min(self.n_classes, 256), _SCORES_A_BLOCK)
        return sum(run_all(of_block, blocks, thread_count(self.owner.n_jobs)))

    def _best_round_if_worse(self, runs: list[BoostingRun], learned: list[AdditiveModel]) -> int:
        """The number of rounds with the least training error, if the end is worse; else 0."""
        # A loss of the user's may accept more errors on purpose.
        if not self.is_builtin or any(map(callable, self.flavor.get_params().values())):
            return 0
        first = self._model([additive.truncated(1) for additive in learned])
        if self._error_of(runs) <= self._error(first.scores(self.inputs)) + _WORSE:
            return 0
        errors = map(self._error, self._model(learned).staged_scores(self.inputs))
        return int(np.argmin(list(errors))) + 1

    def _trial_of_rounds(self) -> list[BoostingRun] | None:
        """A trial, which shortens the schedule to its best round if the rest learn only noise."""
        trial, errors = self._trial()
        if trial and errors[-1] > errors[0] + max(_WORSE, 3 / len(self._left_out)):
            self.schedule = self.schedule._replace(n_rounds=int(np.argmin(errors)) + 1)
            trial, _ = self._trial()
        return trial

    def _trial(self) -> tuple[list[BoostingRun] | None, list[float]]:
        """Its runs, or None if rows are too few; and its held-out error after each round."""
        if not len(rows := self._left_out):
            return None, []
        errors = functools.partial(self._error, rows=rows)
        trial, watch = (
            self._trial_runs(),
            EarlyStopping(rows, errors, self.schedule.n_rounds, np.inf),
        )
        self.owner._boost(trial, stopping=watch)
        return trial, watch.losses

    def _trial_runs(self) -> list[BoostingRun]:
        # On a copy, since a trial standardises the columns by its own rows.
        return self._runs(self._left_out, copy.copy(self.inputs))

    @functools.cached_property
    def _left_out(self) -> np.ndarray:
        """The rows that a trial leaves out; none if they are too few, or hold a whole class."""
        hashes = self.inputs.row_hashes(np.random.default_rng(0))
        is_out = hashes < _LEFT_OUT_SHARE
        is_enough = len(np.unique(hashes[is_out])) >= _FEWEST_LEFT_OUT
        return np.flatnonzero(is_out & is_enough & np.isin(self.labels, self.labels[~is_out]).all())

    # Calibration: the scale from scores to log odds

    def _cautious_scale(
        self,
        runs: list[BoostingRun],
        learned: list[AdditiveModel],
        trial: list[BoostingRun] | None,
    ) -> float:
        """The trial's scale or else the loss's, lowered wherever scores may overstate the odds."""
        scale = self._trial_scale(trial, runs) if trial else self.implied_scale
        if scale is None or self.flavor._overfits or not self._error_of(runs):
            # Scores can then grow past any odds that so many rows could support.
            scale = min(scale or np.inf, self._fitted_scale(learned))
        is_worth_a_trial = self.is_builtin and not self.owner._fits_clones() and _can_memorize(runs)
        if is_worth_a_trial and not trial and len(self._left_out):
            self.owner._boost(trial := self._trial_runs())
            scale = min(scale, self._trial_scale(trial, runs))
        return scale

    def _trial_scale(self, trial: list[BoostingRun], runs: list[BoostingRun]) -> float:
        model, rows = self._model([run.additive_model() for run in trial]), self._left_out
        scale, _ = self._platt(model.scores(trial[0].inputs)[rows], rows)
        return scale * _mean_size(trial) / _mean_size(runs)  # two fits' scores can differ widely

    def _fitted_scale(self, learned: list[AdditiveModel], rows: Any = ...) -> float:
        return self._platt(self._model(learned).scores(self.inputs)[rows], rows)[0]

    def _platt(self, scores: np.ndarray, rows: Any) -> tuple[float, float]:
        """Platt scaling without an intercept: the scale of least log loss, and that loss."""
        labels, weights, n_classes = self.labels[rows], self.weights[rows], self.n_classes
        n_rows, link = count_rows(weights), link_of(self.flavor, n_classes)
        shares = weights / weights.sum() / (n_rows + n_classes)
        unit = max(scores.max(), -scores.min()) or 1.0

        def loss(log_scale: float) -> float:
            def of_block(some: slice) -> float:
                logits = link.logits(scores[some] * (np.exp(log_scale) / unit))
                # NumPy is slow to reduce many short rows.
                logs = log_softmax(np.asfortranarray(logits))
                own = logs[np.arange(len(logs)), labels[some]]
                return -dot(shares[some], n_rows * own + logs.sum(axis=1))  # Platt's soft labels

            return self._sum_by_block(of_block, len(labels))

        # Rounded, so that the last bits of a sum cannot steer the search's end.
        best = round(minimize_scalar(loss, bounds=(-5, 10)).x, 2)
        return float(np.exp(best) / unit), float(loss(best))


def _can_memorize(runs: list[BoostingRun]) -> bool:
    """Whether there are so few rows to a leaf that the model can learn their noise.

    A trial on a larger table costs more, so its members must also be near chance, a sign of noise.
    """
    n_rows, errors = len(runs[0].prior), [member.error for run in runs for member in run.members]
    is_noisy = np.mean(errors) > _NEAR_CHANCE * (1 - 1 / runs[0].n_classes)
    n_leaves = max(sum(member.partition.n_leaves for member in run.members) for run in runs)
    return bool(n_rows <= _ROWS_A_LEAF * n_leaves and (n_rows <= _FEW_ROWS or is_noisy))


def _mean_size(runs: list[BoostingRun]) -> float:
    """Of the scores on the rows that were learned from; never 0."""
    sizes = [np.average(np.abs(run.scores), axis=0, weights=run.prior) for run in runs]
    return max(float(np.mean(sizes)), 1e-9)
