"""Building the estimator that `--model` and `--set` describe, and fitting it on a table file."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fernwood as fw

from ..._data.targets import Targets
from ..._estimator import change_model, model_of
from ..._io.columns import Table
from ..._models.base import TableModel, class_number
from ..._models.decision import Goal, parse_threshold, usual_positive
from ..._runtime.waiting import working_time
from ..options import parse_settings, set_parameters
from ..terminal import tell
from . import columns, options
from .options import ModelName, Task

_FAMILIES = {
    ModelName.GRADIENT_BOOSTING: "GradientBoosting",
    ModelName.FOREST: "RandomForest",
    ModelName.EXTRA_TREES: "ExtraTrees",
    ModelName.TREE: "DecisionTree",
    ModelName.BAGGING: "Bagging",
    ModelName.FERNS: "RandomFerns",
    ModelName.BOOSTING: "Boosting",
    ModelName.ADABOOST: "AdaBoost",
    ModelName.RANSAC: "RANSAC",
}
_WITH_GROUPS = (
    None,
    ModelName.GRADIENT_BOOSTING,
    ModelName.FOREST,
    ModelName.EXTRA_TREES,
    ModelName.BAGGING,
)
_MOST_BOOSTED_CLASSES = 100  # by default, since each takes a tree in every round
_MOST_CELLS_TO_REFIT = 1_000_000


class TrainingOptions(NamedTuple):
    """What to learn, and from which columns."""

    model: ModelName | None  # None: whichever suits the table
    settings: list[str]
    target: list[str]
    task: str | None
    categorical: list[str] | None
    ignore: list[str] | None
    calibrate: bool = False
    threshold: str | None = None
    positive: str | None = None

    @property
    def chooses(self) -> bool:
        """Whether anything is to be chosen on rows that the model does not learn from."""
        wanted = None if self.threshold is None else parse_threshold(self.threshold, "--threshold")
        return self.calibrate or isinstance(wanted, Goal)

    def check_decision(self, y: Table, task: str) -> None:
        """Refuse before the fit what `decide` would refuse after it."""
        if not self.calibrate and self.threshold is None and self.positive is None:
            return
        if task != Task.CLASSIFICATION or len(y.columns) > 1:
            raise ValueError("--calibrate, --threshold and --positive need one target, of classes.")
        known = y.take(np.flatnonzero(~y.has_missing()))
        targets, numbers = Targets.learn(known, len(known), True)
        if self.positive is not None:
            class_number(targets.classes[0], self.positive)
        elif (
            self.threshold
            and usual_positive(targets.classes[0], np.bincount(numbers[:, 0])) is None
        ):
            raise ValueError("--threshold needs a class to look for; name one with --positive.")


class TrainingResult(NamedTuple):
    estimator: Any
    task: str
    n_rows: int
    seconds: float
    rows: tuple[Table, Table] | None  # X and y, unless they stayed on a cluster
    groups: Any = None


def train_on_file(
    path: Path, choices: TrainingOptions, groups: str | None, read_options: options.ReadOptions
) -> TrainingResult:
    if groups and choices.model not in _WITH_GROUPS:
        raise ValueError(
            f"--groups sets how samples are drawn, and --model {choices.model} has none."
        )
    task = choices.task or (Task.REGRESSION if choices.model == ModelName.RANSAC else None)
    with columns.open_table_file(path, read_options, choices.target) as file:
        targets = columns.find_all(file, choices.target)
        codes = columns.find_all(file, choices.categorical)
        y, task = columns.training_targets(file, targets, task, codes)
        model = choices.model or _default_model(y, task, choices.settings)
        estimator = build_estimator(model, task, choices.settings, bool(groups))
        X, y, group_ids = columns.training_rows(file, y, choices.ignore, codes, groups)
    choices.check_decision(y, task)
    extras = {"groups": group_ids} if groups else {}
    start = working_time()
    estimator.set_params(verbose=estimator.verbose or sys.stderr.isatty()).fit(X, y, **extras)
    return TrainingResult(estimator, task, len(X), working_time() - start, (X, y), group_ids)


def _default_model(y: Table, task: str, settings: list[str]) -> ModelName:
    """Gradient boosting, but for the jobs that only a forest can do."""
    if len(y.columns) > 1:
        tell("Training a forest, since gradient boosting takes one target.")
        return ModelName.FOREST
    known = y.take(np.flatnonzero(~y.has_missing()))
    if task == Task.CLASSIFICATION and len(known):
        n_classes = Targets.learn(known, len(known), True)[0].width
        if n_classes > _MOST_BOOSTED_CLASSES:
            tell(f"Training a forest, which suits {n_classes:,} classes better.")
            return ModelName.FOREST
    forest, boosting = (
        build_estimator(model, task, [], False).get_params()
        for model in (ModelName.FOREST, ModelName.GRADIENT_BOOSTING)
    )
    for name, value in parse_settings(settings).items():
        if (name in forest and name not in boosting) or value == "balanced_subsample":
            setting = f"{name}={value}" if name in boosting else name
            raise ValueError(
                f"{setting} is a setting of forests, not of gradient boosting; add --model forest."
            )
    return ModelName.GRADIENT_BOOSTING


def score_if_lacking(trained: TrainingResult, choices: TrainingOptions) -> float | None:
    """Cross-validate if the fit held no rows out: gradient boosting, or a small classifier."""
    estimator = trained.estimator
    if hasattr(estimator, "held_out_score_") or hasattr(estimator, "oob_score_"):
        return None
    if hasattr(estimator, "n_members"):
        return _cross_validate(trained)
    is_declined = "oob_score" in parse_settings(choices.settings)
    if is_declined or len(model_of(estimator, TableModel).targets.classes) != 1:
        return None
    if trained.n_rows * estimator.n_features_in_ <= _MOST_CELLS_TO_REFIT:
        return _cross_validate(trained)
    tell("The fit held no rows out to score it on; give --test, or use fernwood evaluate.")
    return None


def _cross_validate(trained: TrainingResult) -> float | None:
    """The score, if the table allows. A classifier then holds the folds' probabilities."""
    if trained.rows:
        from ..._report.comparison import cross_validation

        estimator, model = trained.estimator, model_of(trained.estimator, TableModel)
        with suppress(ValueError):  # too few rows, groups or classes to fill the folds
            score, held_out = cross_validation(estimator, *trained.rows, trained.groups)
            change_model(estimator, model.updated(held_out=held_out))
            return score
    return None


def decide(trained: TrainingResult, choices: TrainingOptions) -> float | None:
    """Apply `--calibrate`, `--threshold` and `--positive`. If that takes folds, their score."""
    estimator, score = trained.estimator, None
    if choices.chooses and model_of(estimator, TableModel).held_out is None:
        score = _cross_validate(trained)
        if model_of(estimator, TableModel).held_out is None:
            raise ValueError(
                "No rows could be held out to calibrate on or to choose a threshold on; that "
                "takes more rows, and at most 1,000 classes."
            )
    if choices.calibrate:
        estimator.calibrate()
    if choices.threshold is not None or choices.positive is not None:
        estimator.set_threshold(choices.threshold, positive=choices.positive)
    return score


def build_estimator(model: ModelName, task: str, settings: list[str], has_groups: bool) -> Any:
    """Unless set otherwise, a model is seeded, and has an out-of-bag score if it bootstraps."""
    role = "Classifier" if task == Task.CLASSIFICATION else "Regressor"
    if not hasattr(fw, _FAMILIES[model] + role):
        other = ModelName.ADABOOST if model == ModelName.BOOSTING else "another"
        raise ValueError(f"--model {model} cannot do {task}; choose {other}, or change --task.")
    estimator = getattr(fw, _FAMILIES[model] + role)(random_state=0)
    chosen = parse_settings(settings)
    if model in (ModelName.BAGGING, ModelName.BOOSTING, ModelName.ADABOOST, ModelName.RANSAC):
        has_settings = any(name.startswith("estimator__") for name in chosen)
        if learner := chosen.pop("estimator", has_settings and "tree"):
            estimator.estimator = _member(model, role, str(learner))
    if model == ModelName.BOOSTING and any(name.startswith("flavor__") for name in chosen):
        estimator.flavor = _named("flavor", chosen.pop("flavor", "gentle"), fw.flavors.BY_NAME)()
    if hasattr(estimator, "bootstrap") and chosen.get(
        "bootstrap", has_groups or estimator.bootstrap
    ):
        chosen = {"bootstrap": True, "oob_score": True} | chosen
    set_parameters(estimator, chosen)
    return estimator


def _member(model: ModelName, role: str, name: str) -> Any:
    tree = getattr(fw, "DecisionTree" + role)
    learners = {"stump": tree(max_depth=1), "tree": tree(max_depth=3)}
    if model == ModelName.BAGGING:
        learners["tree"] = tree()
    elif role == "Classifier":
        learners["stump"] = None  # boosting's own are quicker
    if model == ModelName.RANSAC:
        learners["linear"] = None
    if model == ModelName.BOOSTING:
        for pool in fw.learners.__all__:
            learners[pool.removeprefix("Random").lower()] = getattr(fw.learners, pool)()
    return _named("estimator", name, learners)


def _named(parameter: str, name: Any, choices: Mapping[str, Any]) -> Any:
    if str(name) not in choices:
        raise ValueError(f"--set {parameter} takes one of {', '.join(choices)}, and not {name!r}.")
    return choices[name]
