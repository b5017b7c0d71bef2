"""Fitting a boosted classifier of any flavour, and turning its scores into answers."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.metrics import accuracy_score

from .._data.training_set import TrainingSet
from .._engine.boosting.additive_model import AdditiveModel
from .._engine.boosting.inputs import Inputs
from .._engine.boosting.learners.criteria import CRITERIA
from .._engine.boosting.learners.factory import LearnerFactory
from .._engine.boosting.loop import EarlyStopping
from .._engine.boosting.partitions import Learner
from .._engine.boosting.runs import BoostingRun, Schedule, VotingRun, count_rows
from .._models.boosting import FittedBoosting
from .._parameters import check_parameters, estimator
from .._runtime.threads import thread_count
from .._warnings import warn
from ..flavors import BY_NAME, Flavor
from ..learners import Pool
from ._boosting_model import BoostingModel, without_overshooting
from ._members import EstimatorLearner
from ._sklearn.bases import ClassifierMixin
from .trees import DecisionTreeClassifier

_UNSEEN_SHARE, _FEWEST_UNSEEN = 0.3, 20
_FEW_ROWS, _ROWS_A_CELL, _NEAR_CHANCE = 2000, 10, 0.6
_WORSE = 0.03  # a rise of the error rate since the first round that is not put up with


@estimator
class BoostedClassifier(ClassifierMixin, BoostingModel):
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        return self._labels(self._model.scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (rows, classes), from the scores times one factor; see docs/boosting.md."""
        return self._probabilities(self._model.scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The natural logarithm of `predict_proba`, without its underflow."""
        return log_softmax(self._model.logits(self._model.scores(X)), axis=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores: (rows,) for two classes, positive for the second; else (rows, classes)."""
        return self._decisions(self._model.scores(X), None)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self._labels, self._model.staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` after each round."""
        return map(self._probabilities, self._model.staged_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """`decision_function` after each round."""
        stages = enumerate(self._model.staged_scores(X), 1)
        return (self._decisions(scores, n_rounds) for n_rounds, scores in stages)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        stages = self.staged_predict(X)
        return (accuracy_score(y, labels, sample_weight=sample_weight) for labels in stages)

    def _decisions(self, scores: np.ndarray, n_rounds: int | None) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores - scores.mean(axis=1, keepdims=True)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self._model.logits(scores), axis=1)

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        classes = self._model.targets.classes[0]
        return classes.take(_class_numbers(scores, len(classes)))

    def _learn(
        self,
        data: TrainingSet,
        X: Any,
        flavor: Flavor,
        schedule: Schedule,
        validation: EarlyStopping | None = None,
    ) -> tuple[FittedBoosting, list[float]]:
        """Also gives the validation's loss after each round."""
        check_parameters(flavor)
        is_builtin = type(flavor) in BY_NAME.values()
        if is_builtin:  # the user's own may have steps of any length
            schedule = without_overshooting(schedule, flavor._overshooting_rate)
        if flavor.criterion not in CRITERIA:
            raise ValueError(f"A flavour's criterion must be one of {', '.join(CRITERIA)}.")
        n_classes, inputs = data.targets.width, self._inputs(data, X)
        labels, weights = data.y[data.kept, 0], data.weights[data.kept]

        def runs_without(rows: np.ndarray | None) -> list[BoostingRun]:
            taught = weights.copy()
            if rows is not None:
                taught[rows] = 0.0
            return self._runs(data, inputs, taught, flavor, schedule)

        def learned(additive_models: list[AdditiveModel], link: float | None) -> FittedBoosting:
            parts = (
                data.schema,
                data.targets,
                additive_models,
                inputs.standardizer,
                copy.deepcopy(flavor),
            )
            return FittedBoosting(*parts, 1.0 if link is None else float(link))

        def fitted_link(additive_models: list[AdditiveModel], rows: Any) -> float:
            unlinked = learned(additive_models, None)
            scores = unlinked.scores_of(inputs, self.n_jobs)[rows]
            return calibrate(unlinked, scores, labels[rows], weights[rows])[0]

        def error(scores: np.ndarray, rows: Any = ...) -> float:
            is_wrong = _class_numbers(scores, n_classes) != labels[rows]
            return float(np.average(is_wrong, weights=weights[rows]))

        def rehearsal(unseen: np.ndarray) -> tuple[list[BoostingRun], list[float]]:
            """A trial fit without these rows, and its error on them after each round."""
            trial, errors = runs_without(unseen), partial(error, rows=unseen)
            watch = EarlyStopping(unseen, errors, schedule.n_rounds, np.inf)  # which never stops it
            return trial, self._boost(trial, None, watch)[1]

        def rehearsed_link(trial: list[BoostingRun], unseen: np.ndarray) -> float:
            # Two fits can differ widely in the size of their scores.
            link = fitted_link([run.additive_model() for run in trial], unseen)
            return link * _mean_size(trial) / _mean_size(runs)

        link, trial = flavor._link(n_classes), None
        if flavor._overfits and not validation and len(unseen := _unseen_rows(inputs, labels)):
            trial, errors = rehearsal(unseen)
            if errors[-1] > errors[0] + max(_WORSE, 3 / len(unseen)):  # it learns only noise
                schedule = schedule._replace(n_rounds=int(np.argmin(errors)) + 1)
                trial = rehearsal(unseen)[0]
        runs = runs_without(validation.rows if validation else None)
        additive_models, losses = self._boost(runs, partial(learned, link=link), validation)
        if all(run.has_failed for run in runs):
            warn(
                f"The first member, with an error of {runs[0].members[0].error:.0%}, is too weak "
                f"for {type(flavor).__name__}, so the model is that one alone; give it a stronger "
                "estimator, such as a deeper tree."
            )
        if validation:
            return learned(additive_models, fitted_link(additive_models, validation.rows)), losses
        # A loss of the user's may accept more errors on purpose.
        if is_builtin and not any(map(callable, flavor.get_params().values())):
            stages = map(error, learned(additive_models, None)._stages(inputs))
            if error(_scores_of(runs)) > (first := next(stages)) + _WORSE:
                n_kept = int(np.argmin([first, *stages])) + 1
                additive_models = [
                    additive_model.truncated(n_kept) for additive_model in additive_models
                ]
                return learned(additive_models, fitted_link(additive_models, ...)), losses
        link = rehearsed_link(trial, unseen) if trial else link
        if link is None or flavor._overfits or _gets_all_right(runs, labels, n_classes):
            # Scores can then grow past any odds that so many rows could support.
            link = min(link or np.inf, fitted_link(additive_models, ...))
        is_worth_a_trial = is_builtin and not self._is_foreign() and _is_crowded(runs)
        if is_worth_a_trial and not trial and len(unseen := _unseen_rows(inputs, labels)):
            self._boost(trial := runs_without(unseen), None)
            link = min(link, rehearsed_link(trial, unseen))
        return learned(additive_models, link), losses

    def _runs(
        self,
        data: TrainingSet,
        inputs: Inputs,
        weights: np.ndarray,
        flavor: Flavor,
        schedule: Schedule,
    ) -> list[BoostingRun]:
        n_classes, labels = data.targets.width, data.y[data.kept, 0]
        criterion, n_threads = CRITERIA.index(flavor.criterion), thread_count(self.n_jobs)
        factory = LearnerFactory(
            inputs, data.schema.n_categories, weights, criterion, flavor._regresses, n_threads
        )
        learner = self._learner(factory, flavor, data.targets.classes[0])
        seeds = self._seeds(n_classes)
        if flavor._votes and n_classes > 2:
            run = VotingRun(flavor, learner, inputs, labels, weights, schedule, seeds[0])
            return [run.for_classes(n_classes)]
        sides = [2 * (labels == one) - 1 for one in (range(n_classes) if n_classes > 2 else [1])]
        return [
            BoostingRun(flavor, learner, inputs, y, weights, schedule, seed)
            for y, seed in zip(sides, seeds, strict=False)
        ]

    def _learner(self, factory: LearnerFactory, flavor: Flavor, classes: np.ndarray) -> Learner:
        all_classes_vote = flavor._votes and len(classes) > 2
        if isinstance(self.estimator, Pool):
            return self._pool(self.estimator, factory)
        if self.estimator is None and (all_classes_vote or factory.inputs.is_sparse):
            return self._trees(DecisionTreeClassifier(max_depth=1), factory)
        if self.estimator is None:
            return flavor._default_learner(factory)
        if self._has_own_trees():
            return self._trees(self.estimator, factory)
        if all_classes_vote:
            self._require_member_kind(wants_classifier=True)
        labels = classes if all_classes_vote or len(classes) == 2 else np.arange(2)
        total = self._members_total_weight(factory)
        wants_confidence = not flavor._votes and flavor.criterion != "error"
        settings = total, flavor._votes, wants_confidence
        return EstimatorLearner(self.estimator, factory.inputs, labels, *settings)

    def _members_total_weight(self, factory: LearnerFactory) -> float:
        """As much as unweighted rows have, so that a member's regularisation means the same."""
        return factory.n_rows


def _class_numbers(scores: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes == 2:
        return scores[:, 0] > 0
    # A tie goes to the first class, and not to whichever the rounding of a sum favours.
    best = scores.max(axis=1, keepdims=True)
    return (scores >= best - 1e-12 * np.abs(best)).argmax(axis=1)


def _gets_all_right(runs: list[BoostingRun], labels: np.ndarray, n_classes: int) -> bool:
    return bool((_class_numbers(_scores_of(runs), n_classes) == labels).all())


def _is_crowded(runs: list[BoostingRun]) -> bool:
    """Whether there are so few rows to a cell that the model can learn their noise by heart.

    A trial on a larger table costs more, so its members must also be near chance, a sign of noise.
    """
    n_rows, errors = len(runs[0].y), [member.error for run in runs for member in run.members]
    is_noisy = np.mean(errors) > _NEAR_CHANCE * (1 - 1 / runs[0].n_classes)
    n_leaves = max(sum(member.partition.n_leaves for member in run.members) for run in runs)
    return bool(n_rows <= _ROWS_A_CELL * n_leaves and (n_rows <= _FEW_ROWS or is_noisy))


def _scores_of(runs: list[BoostingRun]) -> np.ndarray:
    return np.column_stack([run.scores for run in runs])


def _mean_size(runs: list[BoostingRun]) -> float:
    """Of the scores on the rows that were taught; never 0."""
    sizes = [np.average(np.abs(run.scores), axis=0, weights=run.prior) for run in runs]
    return max(float(np.mean(sizes)), 1e-9)


def _unseen_rows(inputs: Inputs, labels: np.ndarray) -> np.ndarray:
    """The rows that a rehearsal leaves out; none if they are too few, or take a whole class."""
    lots = inputs.row_hashes(np.random.default_rng(0))
    is_unseen = lots < _UNSEEN_SHARE
    is_enough = len(np.unique(lots[is_unseen])) >= _FEWEST_UNSEEN
    return np.flatnonzero(is_unseen & is_enough & np.isin(labels, labels[~is_unseen]).all())


def calibrate(
    unlinked: FittedBoosting, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """The factor that makes scores the best log odds, and its log loss, on Platt's soft labels."""
    n_rows, n_classes = count_rows(weights), unlinked.targets.width
    targets = (n_rows * (labels[:, None] == np.arange(n_classes)) + 1) / (n_rows + n_classes)
    targets *= (weights / weights.sum())[:, None]
    unit = np.abs(scores).max() or 1.0

    def loss(log_factor: float) -> float:
        logits = unlinked.logits(scores * (np.exp(log_factor) / unit))
        logits = np.asfortranarray(logits)  # NumPy is slow to reduce many short rows
        return -(targets * log_softmax(logits, axis=1)).sum()

    # Rounded, so that the last bits of a sum cannot steer the search's end.
    best = round(minimize_scalar(loss, bounds=(-5, 10)).x, 2)
    return float(np.exp(best) / unit), float(loss(best))
