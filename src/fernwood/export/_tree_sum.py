"""A model of tables as a sum of trees and a final step: what exports and explanations read."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from .._engine.boosting.partitions import FernPartition, TreePartition
from .._engine.trees.leaves import Votes
from .._engine.trees.structure import Splits
from .._models.bagging import FittedBag
from .._models.boosting import FittedBoosting
from .._models.tree_ensemble import FittedTrees
from .._parameters import check_parameter
from ..tabular._base import Fitted, full_name, learned_by
from ..tabular._members import EstimatorPartition


class Step(Enum):
    """What turns a row's totals into the model's answer."""

    NOTHING = auto()  # they are a regressor's predictions
    MEAN = auto()  # over the trees, giving probabilities
    SHARES = auto()  # each output's totals are scaled to add up to 1
    SIGMOID = auto()  # of the one total times `link`: the second class's probability
    SOFTMAX = auto()  # of the totals times `link`
    AGAINST_REST = auto()  # each class's sigmoid, scaled as in `FittedBoosting.logits`
    MEDIAN = auto()  # each tree has a total of its own, which counts by `median_weights`

    @property
    def reads_scores(self) -> bool:
        return self in (Step.SIGMOID, Step.SOFTMAX, Step.AGAINST_REST)


class Term(NamedTuple):
    splits: Splits
    votes: Votes
    leaf_weights: np.ndarray  # how much of the training data each leaf holds


@dataclass(frozen=True)
class TreeSum:
    fitted: Fitted
    terms: list[Term]
    width: int  # the number of totals
    step: Step
    link: float = 1.0
    median_weights: np.ndarray = field(default_factory=lambda: np.empty(0))


def tree_sum_of(model: Any, refusal: str) -> TreeSum:
    """`refusal`, such as "ONNX cannot hold", begins the error for a model that is no such sum."""
    fitted = learned_by(model)
    if obstacle := _obstacle(fitted):
        raise ValueError(f"{refusal} this {type(model).__name__}: {obstacle}.")
    if isinstance(fitted, FittedBoosting):
        return _of_boosting(fitted)
    forest = fitted.forest if isinstance(fitted, FittedBag) else fitted
    assert isinstance(forest, FittedTrees)
    if not hasattr(model, "voting"):
        return _of_forest(forest, "average")
    check_parameter(model, "voting")  # it can be changed without fitting again
    return _of_forest(forest, model.voting)


def _obstacle(fitted: Fitted) -> str | None:
    remedy = "give it a DecisionTreeClassifier or DecisionTreeRegressor of Fernwood's as estimator"
    if isinstance(fitted, FittedBag):
        if fitted.forest is None:
            return f"its members are {full_name(fitted.members[0])}; {remedy}"
    elif isinstance(fitted, FittedBoosting):
        flavor, partitions = type(fitted.flavor).__name__, [one.partition for one in fitted.members]
        if fitted.flavor is not None and not fitted._simply_adds:
            return f"the flavour {flavor} does not simply add its members; choose another flavor"
        if any(isinstance(one, FernPartition) for one in partitions):
            return f"the flavour {flavor} joins its members into ferns; choose another flavor"
        if others := [one for one in partitions if not isinstance(one, TreePartition)]:
            if not isinstance(others[0], EstimatorPartition):
                return f"its members are random shapes or projections; {remedy}"
            name = full_name(others[0].model)
            return (
                f"its members are {name}, fitted one by one; {remedy}, without class_weight, "
                "monotonic_cst, absolute_error or poisson"
            )
    elif not isinstance(fitted, FittedTrees):
        return "it is not a sum of trees; use a tree, a forest, or bagged or boosted trees"
    return None


def _of_forest(forest: FittedTrees, voting: str) -> TreeSum:
    outputs, terms = forest.outputs, []
    for tree in forest.trees:
        votes = tree.leaves.votes(voting, outputs.class_starts, 1 / len(forest.trees))
        terms.append(Term(tree.splits, votes, tree.leaves.total_weights()))
    # Classes' votes are divided only once they are summed, so that a tie stays a tie.
    step = Step.SHARES if voting == "weighted" else Step.MEAN
    return TreeSum(forest, terms, outputs.width, step if outputs.classes else Step.NOTHING)


def _of_boosting(fitted: FittedBoosting) -> TreeSum:
    terms: list[Term] = []
    for index, additive_model in enumerate(fitted.additive_models):
        for (cells, values, _), step in zip(
            additive_model.members, additive_model.steps, strict=True
        ):
            assert isinstance(cells, TreePartition) and values is not None
            ones = np.ones(len(values), np.int32)
            if fitted.flavor is None:
                votes = Votes(ones, ones * len(terms), values)
            elif fitted.all_classes_vote:
                votes = Votes(ones, values.astype(np.int32), ones * step)
            else:
                votes = Votes(ones, ones * index, values * step)
            # Rows, because the leaves' weights are those of one round.
            terms.append(Term(cells.tree.splits, votes, cells.tree.leaves.n_rows))
    if fitted.flavor is None:
        return TreeSum(fitted, terms, len(terms), Step.MEDIAN, 1.0, fitted.additive_models[0].steps)
    n_classes = fitted.outputs.width
    if n_classes == 2:
        return TreeSum(fitted, terms, 1, Step.SIGMOID, fitted.link)
    is_softmax = fitted.all_classes_vote or fitted.flavor._is_multinomial
    final_step = Step.SOFTMAX if is_softmax else Step.AGAINST_REST
    return TreeSum(fitted, terms, n_classes, final_step, fitted.link)
