"""Trees, an intercept and a link: the one form in which trees predict, explain and are exported.

A row's *scores* are the intercept plus the votes of the leaves that it reaches, one in each tree.
The link turns scores into predictions. A tree and a forest are such an ensemble themselves;
bagging and boosting hand one out through `tree_ensemble()`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.bootstrap import Sample, samples_from_state, samples_to_state
from .._data.targets import Targets
from .._engine.arrays import require, starts_of
from .._engine.boosting.adaboost_r2 import weighted_median
from .._engine.ranks import Matrix
from .._engine.trees.leaves import NodeStatistics, Votes
from .._engine.trees.predict.intervals import IntervalCalibration
from .._engine.trees.predict.predictor import Predictor
from .._engine.trees.predict.quantiles import TrainingTargets
from .._engine.trees.predict.single_tree import paths_to
from .._engine.trees.structure import Splits
from .._engine.trees.tree import Tree, trees_from_state, trees_to_state
from .._parameters import RULES, check_value, number
from .._runtime.threads import thread_count
from .base import TableModel
from .links import Link, best_classes, softmax

# Shrinks a regression forest's votes, without rounding them, so that their sum cannot overflow.
VOTE_SCALE = 2.0**-20


class Term(NamedTuple):
    """One tree, as explanations and exports read it."""

    splits: Splits
    votes: Votes
    leaf_weights: np.ndarray  # how much of the training data each leaf holds


def checked_quantiles(quantiles: Any) -> np.ndarray:
    shares = np.asarray(quantiles, np.float64)
    if shares.ndim > 1 or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"quantiles must be numbers from 0 to 1; got {quantiles!r}.")
    return shares


def central_quantiles(coverage: float) -> list[float]:
    if not number(0, 1).accepts(coverage):
        raise ValueError(f"coverage must be a share such as 0.9; got {coverage!r}.")
    return [(1 - coverage) / 2, (1 + coverage) / 2]


def boosted_votes(trees: Sequence[Tree], scores: np.ndarray) -> list[Votes]:
    """Of trees whose leaves each add their mean to one score, which `scores` gives by tree."""
    most = max(len(tree.leaves.n_rows) for tree in trees)
    ones, columns = np.ones(most, np.int32), np.arange(scores.max() + 1, dtype=np.int32)
    columns = columns.repeat(most).reshape(-1, most)
    means = (tree.leaves.values(1)[:, 0] for tree in trees)
    return [
        Votes(ones[: len(values)], columns[score, : len(values)], values)
        for score, values in zip(scores.tolist(), means, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class TreeEnsemble(TableModel):
    """Without `leaf_votes` it averages: leaves vote for what they hold, and `link` is derived."""

    trees: list[Tree]
    by_entropy: bool = False  # the impurity of the nodes' statistics
    n_candidates: int = 0  # the columns that a node tried
    _: KW_ONLY
    leaf_votes: list[Votes] | None = None  # of each tree
    intercept: np.ndarray | None = None  # (n_scores,); None is zero
    link: Link = Link.IDENTITY
    scale: float = 1.0  # the log odds for a score of 1
    tree_weights: np.ndarray | None = None  # in the median, and in `importances`
    takes_sparse: bool = True
    voting: str = "average"
    monotonic_cst: Any = None

    stage_noun = "trees"
    parameters = (*TableModel.parameters, "voting", "monotonic_cst")

    def __post_init__(self) -> None:
        if self.leaf_votes is None and self.targets.classes:
            vars(self)["link"] = Link.NORMALIZE if self.voting == "weighted" else Link.MEAN

    def updated(self, **changes: Any) -> Self:
        model = super().updated(**changes)
        vars(model).pop("_predictor", None)  # it depends on `voting`, by which `cache` holds it
        model.__post_init__()
        return model

    @property
    def n_scores(self) -> int:
        if self.link is Link.MEDIAN:
            return len(self.trees)
        return 1 if self.link is Link.SIGMOID else self.targets.width

    @property
    def n_nodes(self) -> list[int]:
        return [len(tree.splits.is_split) for tree in self.trees]

    def tree_ensemble(self) -> Self:
        return self

    def averaged_trees(self) -> Self | None:
        return self if self.leaf_votes is None else None

    def single_tree(self) -> Self | None:
        return self.averaged_trees() if len(self.trees) == 1 else None

    def one_tree(self, index: int) -> "TreeEnsemble":
        trees = [self.trees[index]]
        return TreeEnsemble(self.schema, self.targets, trees, self.by_entropy, self.n_candidates)

    # Predicting

    def raw_predict(self, X: Any) -> np.ndarray:
        return self.predict_matrix(self.encode(X))

    def predict_matrix(self, matrix: Matrix) -> np.ndarray:
        if matrix.shape[0] == 1 and self.link is Link.SIGMOID and self.intercept is not None:
            # For one record, NumPy's calls on one number would take longer than the trees.
            total = self._predictor.totals(matrix, 1, np.asarray).item()
            best = total + self.intercept.item() > 0
            return self.targets.classes[0][best : best + 1].copy()
        finish = self._best_classes if self.targets.classes else self.apply_link
        return self._as_predicted(self.scores(matrix, finish))

    def predictions_of(self, scores: np.ndarray) -> np.ndarray:
        finish = self._best_classes if self.targets.classes else self.apply_link
        return self._as_predicted(finish(scores))

    def _as_predicted(self, values: np.ndarray) -> np.ndarray:
        if self.targets.classes:
            return self.targets.labels(values)
        return values[:, 0] if values.shape[1] == 1 else values

    def raw_proba(self, X: Any) -> Any:
        shares = self.targets.by_output(self.scores(self.encode(X), self.apply_link))
        return shares if len(shares) > 1 else shares[0]

    def scores(
        self, matrix: Matrix, finish: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """`finish` of the (rows, n_scores) scores. It gets a block at a time, and may change it."""
        if self.intercept is None:
            return self.predictor().totals(matrix, self.n_jobs, finish)
        return self.predictor().totals(
            matrix, self.n_jobs, lambda totals: finish(totals + self.intercept)
        )

    def apply_link(self, scores: np.ndarray) -> np.ndarray:
        """The (rows, classes) probabilities or (rows, outputs) values. May change `scores`."""
        if self.leaf_votes is None:
            if self.targets.classes:
                return self.targets.shares(scores)
            return scores / (len(self.trees) * VOTE_SCALE)
        if self.link is Link.IDENTITY:
            return scores
        if self.link is Link.EXP:
            return np.exp(scores)
        if self.link is Link.MEDIAN:
            assert self.tree_weights is not None
            return weighted_median(scores, self.tree_weights)[:, None]
        if self.link.takes_log_odds:
            return softmax(self.link.logits(scores * self.scale))
        return self.targets.shares(scores)

    def leaves(self, matrix: Matrix) -> np.ndarray:
        """The (rows, trees) nodes in which the rows end."""
        return self.predictor().leaves(matrix, self.n_jobs)

    def paths(self, matrix: Matrix) -> tuple[Any, np.ndarray]:
        """A sparse (rows, nodes) matrix of the nodes passed, and where each tree's nodes begin."""
        from scipy.sparse import csr_matrix, hstack

        indicators = []
        for tree, leaves in zip(self.trees, self.leaves(matrix).T, strict=True):
            nodes, starts = paths_to(tree.splits, leaves)
            shape = len(leaves), len(tree.splits.is_split)
            indicators.append(csr_matrix((np.ones_like(nodes), nodes, starts), shape))
        return hstack(indicators, "csr"), starts_of(self.n_nodes)

    def tree_sums(
        self, matrix: Matrix, batches: Iterable[range], may_vote: np.ndarray
    ) -> Iterator[np.ndarray]:
        """The scores from each batch of trees. `may_vote` broadcasts to (trees, rows)."""
        predictor, shape = self.predictor(), (len(may_vote), matrix.shape[0])
        abstains = np.ascontiguousarray(~np.broadcast_to(may_vote, shape))
        if predictor.is_wide(matrix):
            totals = partial(predictor.sparse.totals, matrix, self.n_jobs, np.asarray)
            return (totals(lambda rows: abstains[:, rows], trees) for trees in batches)
        binned = predictor.bin_rows(matrix)
        return (predictor.totals_of(binned, trees, abstains) for trees in batches)

    def predictor(self) -> Predictor:
        """The packed trees. They are kept, so a fit calls this to make the first answer quick."""
        return self._predictor

    @cached_property
    def _predictor(self) -> Predictor:
        check_value(self.name, "voting", self.voting, RULES["voting"])
        if self.voting == "weighted" and self.monotonic_cst is not None:
            raise ValueError("Weighted votes are not monotonic; unset voting or monotonic_cst.")
        votes_of = self._votes_of(VOTE_SCALE)
        arguments = self.n_scores, self.schema.n_categories, thread_count(self.n_jobs)
        key = "predictor", self.voting
        return self.cached(key, lambda: Predictor(self.trees, votes_of, *arguments))

    def _best_classes(self, scores: np.ndarray) -> np.ndarray:
        if self.leaf_votes is not None and self.link.takes_log_odds:
            return best_classes(scores, self.targets.width).astype(np.intp)[:, None]
        # Dividing can make a tie of totals that differ by rounding, but not of whole votes.
        is_whole = self.predictor().has_whole_votes
        return self.targets.likeliest(scores if is_whole else self.targets.shares(scores))

    def _votes_of(self, value_scale: float) -> Callable[[int], Votes]:
        """Gives a tree's votes by its index. The predictor keeps it, so it must not hold `self`."""
        if self.leaf_votes is not None:
            return self.leaf_votes.__getitem__
        # Votes for classes are divided only once they are summed, so that a tie stays a tie.
        trees, arguments = self.trees, (self.voting, self.targets.class_starts, value_scale)
        return lambda index: trees[index].leaves.votes(*arguments)

    # Explaining and exporting

    def terms(self) -> list[Term]:
        """Trees whose votes add up to the link's input. Each intercept is one of one leaf."""
        check_value(self.name, "voting", self.voting, RULES["voting"])
        terms, votes_of = [], self._votes_of(1 / len(self.trees))
        for index, (splits, leaves, _) in enumerate(self.trees):
            # A boosted leaf's weight is only that of one round, so its rows are counted.
            weights = leaves.total_weights() if self.leaf_votes is None else leaves.n_rows
            terms.append(Term(splits, votes_of(index), weights))
        if self.intercept is not None:
            lone_leaf = Splits(np.zeros(1, bool), *(one[:0] for one in terms[0].splits[1:]))
            for column in np.arange(self.n_scores, dtype=np.int32)[:, None]:
                votes = Votes(np.ones(1, np.int32), column, self.intercept[column])
                terms.append(Term(lone_leaf, votes, np.ones(1)))
        return terms

    def statistics(self, tree: Tree) -> NodeStatistics:
        return tree.statistics(self.targets.class_starts, self.by_entropy)

    def importances(self) -> np.ndarray:
        """Each column's share of a tree's fall in impurity, averaged over the trees."""
        totals = np.zeros(len(self.schema.kinds))
        for index, tree in enumerate(self.trees):
            gains = self.statistics(tree).gains
            if gains.any():
                shares = np.bincount(tree.splits.column, gains / gains.sum(), len(totals))
                totals += shares if self.tree_weights is None else self.tree_weights[index] * shares
        return totals / totals.sum() if totals.any() else totals

    def sizes(self) -> dict[str, int]:
        return {
            "n_trees": len(self.trees),
            "n_leaves": sum(len(tree.leaves.n_rows) for tree in self.trees),
            "depth": max(int(tree.splits.depths()[-1]) for tree in self.trees),
        }

    # Saving

    def to_state(self) -> dict[str, Any]:
        assert self.leaf_votes is None, "the model that gave the votes saves them"
        return super().to_state() | {
            "trees": trees_to_state(self.trees),
            "by_entropy": self.by_entropy,
            "n_candidates": self.n_candidates,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        trees = trees_from_state(
            state["trees"], schema.n_categories, targets.class_starts, len(targets.names)
        )
        return cls(schema, targets, trees, bool(state["by_entropy"]), int(state["n_candidates"]))


class Averaging:
    """The staged predictions of forests and bagging, whose members each have a sample of rows."""

    targets: Targets
    samples: list[Sample]

    def summed_votes(
        self, X: Any, batches: Iterable[range], may_vote: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Each batch of members' (rows, width) votes, those for values times `VOTE_SCALE`.

        `may_vote` is (members, rows), or (members, 1) for all rows alike.
        """
        raise NotImplementedError

    def staged_estimates(self, X: Any, counts: Sequence[int]) -> Iterator[np.ndarray]:
        return self._staged(X, counts, np.ones((counts[-1], 1), bool))

    def staged_out_of_bag(
        self, X: Any, rows: np.ndarray, counts: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        is_out = np.array([sample.counts()[rows] == 0 for sample in self.samples])
        has_votes = (is_out[:count].sum(axis=0) > 0 for count in counts)
        return zip(self._staged(X, counts, is_out), has_votes, strict=True)

    def _staged(self, X: Any, counts: Sequence[int], may_vote: np.ndarray) -> Iterator[np.ndarray]:
        sums = accumulate(self.summed_votes(X, map(range, [0, *counts], counts), may_vote))
        for count, totals in zip(counts, sums, strict=True):
            with np.errstate(invalid="ignore"):  # for rows without a vote
                if self.targets.classes:
                    estimates = self.targets.shares(totals.copy())
                else:
                    estimates = totals / (may_vote[:count].sum(axis=0)[:, None] * VOTE_SCALE)
            yield estimates


@dataclass(frozen=True, eq=False, kw_only=True)
class ForestModel(Averaging, TreeEnsemble):
    """Also knows each tree's bootstrap sample, and what quantile regression needs."""

    samples: list[Sample] = field(default_factory=list)  # none if trees grew on shards of a table
    training_targets: TrainingTargets | None = None  # for quantiles
    calibration: IntervalCalibration | None = None  # for intervals

    def sampled_from(self, n_rows: int) -> bool:
        """Whether every tree's sample is known, and is of a table of this many rows."""
        return {sample.sampler.n_rows for sample in self.samples} == {n_rows}

    def summed_votes(
        self, X: Any, batches: Iterable[range], may_vote: np.ndarray
    ) -> Iterator[np.ndarray]:
        return self.tree_sums(self.encode(X), batches, may_vote)

    @property
    def has_intervals(self) -> bool:
        return self.training_targets is not None

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """By Meinshausen's quantile regression forest: (rows, quantiles), or (rows,) for one."""
        targets, shares = self.training_targets, checked_quantiles(quantiles)
        if targets is None:
            raise ValueError("This forest kept no training targets; fit it with quantiles=True.")
        leaves = self.leaves(self.encode(X))
        found = targets.quantiles(leaves, shares.ravel(), thread_count(self.n_jobs))
        return found if shares.ndim else found[:, 0]

    def predict_interval(self, X: Any, coverage: float) -> np.ndarray:
        """The (rows, 2) quantiles, calibrated if the forest had held-out rows for that."""
        bounds = central_quantiles(coverage)
        targets, calibration = self.training_targets, self.calibration
        if targets is None or calibration is None:
            return self.predict_quantiles(X, bounds)
        leaves = self.leaves(self.encode(X))
        return calibration.intervals(targets, leaves, coverage, thread_count(self.n_jobs))

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {
            "samples": samples_to_state(self.samples),
            "targets": self.training_targets and self.training_targets.to_state(),
            "calibration": self.calibration and self.calibration.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model, samples = super().from_state(state), samples_from_state(state["samples"])
        require(len(samples) in (0, len(model.trees)), "a tree's sample is missing")
        kept, stored = state["targets"], state.get("calibration")  # format 1 has no calibration
        return model.updated(
            samples=samples,
            training_targets=TrainingTargets.from_state(kept, model.n_nodes) if kept else None,
            calibration=IntervalCalibration.from_state(stored) if stored else None,
        )
