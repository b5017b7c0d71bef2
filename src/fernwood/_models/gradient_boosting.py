"""What gradient boosting learns: an encoding of categories, and trees over the encoded table."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.schema import Schema
from .._data.targets import Targets
from .._engine.arrays import narrowed, require, starts_of, widened
from .._engine.gradient_boosting.encoding import Encoder
from .._engine.ranks import Matrix
from .._engine.trees.structure import Splits
from .._engine.trees.tree import Tree, trees_from_state, trees_to_state
from .base import Lookup, TableModel
from .links import Link, log_softmax
from .tree_ensemble import TreeEnsemble, boosted_votes, central_quantiles, checked_quantiles

MOST_ENCODED_CLASSES = 8  # the commonest have a share in the encoding of a category
_LINKS = {"identity": Link.IDENTITY, "log": Link.EXP}


class Rounds(NamedTuple):
    """Trees that are added to an intercept. They take turns among the scores."""

    trees: list[Tree]  # a leaf's mean is what it adds
    sizes: np.ndarray  # how many trees each round has
    intercept: np.ndarray  # (n_scores,)

    def ensemble(self, schema: Schema, targets: Targets, link: Link) -> TreeEnsemble:
        votes = boosted_votes(self.trees, np.arange(len(self.trees)) % len(self.intercept))
        return TreeEnsemble(
            schema, targets, self.trees, leaf_votes=votes, intercept=self.intercept, link=link
        )

    def gains(self, n_columns: int) -> np.ndarray:
        """Each column's fall in the squared error of the leaves' values, in some unit.

        All trees go together, since there may be many thousands of a few nodes.
        """
        splits, leaves, _ = zip(*self.trees, strict=True)
        is_split = np.concatenate([one.is_split for one in splits])
        values = np.concatenate([one.values(1)[:, 0] for one in leaves])
        weights, means = np.zeros((2, len(is_split)))
        weights[~is_split] = np.concatenate([one.total_weights() for one in leaves])
        means[~is_split] = values / (np.abs(values).max() or 1.0)
        parents, sizes = np.flatnonzero(is_split), [len(one.column) for one in splits]
        waiting, gains = np.arange(len(parents)), np.zeros(len(parents))
        lefts = 2 * waiting + 1 + np.arange(len(sizes)).repeat(sizes)  # each tree adds a root
        is_known = ~is_split
        while len(waiting):
            is_ready = is_known[lefts[waiting]] & is_known[lefts[waiting] + 1]
            ready, waiting = waiting[is_ready], waiting[~is_ready]
            node, left = parents[ready], lefts[ready]
            weights[node], is_known[node] = weights[left] + weights[left + 1], True
            share, step = weights[left + 1] / weights[node], means[left + 1] - means[left]
            means[node], gains[ready] = means[left] + share * step, weights[left] * share * step**2
        columns = np.concatenate([one.column for one in splits])
        return np.bincount(columns, gains, n_columns).astype(float)  # integers if nothing splits

    def to_state(self) -> dict[str, Any]:
        return {
            "trees": trees_to_state(self.trees),
            "sizes": narrowed(self.sizes),
            "intercept": self.intercept,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int, n_scores: int) -> "Rounds":
        trees = trees_from_state(
            state["trees"], np.zeros(n_columns, np.int64), np.empty(0, np.int64), 1
        )
        sizes = widened(state["sizes"], np.int32, (state["sizes"].size,)).astype(np.int64)
        intercept = widened(state["intercept"], np.float64, (n_scores,))
        is_whole = sizes.sum() == len(trees) and sizes.all() and not (sizes % n_scores).any()
        require(is_whole and np.isfinite(intercept).all(), "its rounds are damaged")
        return cls(trees, sizes, intercept)


class Spread(NamedTuple):
    """Split conformal prediction with a model of the errors' size (Lei et al., 2018)."""

    rounds: Rounds  # its logarithm, from the encoded columns and then the prediction
    errors: np.ndarray  # quantiles of the held-out errors over their predicted size, evenly spaced
    bounds: np.ndarray  # the least and the greatest training target

    def to_state(self) -> dict[str, Any]:
        return {"rounds": self.rounds.to_state(), "errors": self.errors, "bounds": self.bounds}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int) -> "Spread":
        errors = widened(state["errors"], np.float64, (max(state["errors"].size, 1),))
        bounds = widened(state["bounds"], np.float64, (2,))
        require(np.isfinite([*errors, *bounds]).all(), "its intervals are damaged")
        return cls(Rounds.from_state(state["rounds"], n_columns + 1, 1), errors, bounds)


def with_prediction(matrix: Matrix, predicted: np.ndarray) -> Matrix:
    """What the trees of a `Spread` read."""
    if isinstance(matrix, np.ndarray):
        return np.c_[matrix, predicted]
    from scipy.sparse import hstack

    return hstack([matrix, type(matrix)(predicted[:, None])], "csr")


def numeric_schema(names: list[str]) -> Schema:
    return Schema(names, ["number"] * len(names), [[]] * len(names))


@dataclass(frozen=True, eq=False)
class GradientBoostingModel(TableModel):
    encoder: Encoder
    rounds: Rounds
    link_name: str  # identity, log or logit
    _: KW_ONLY
    spread: Spread | None = None
    takes_sparse: bool = True

    stage_noun = "rounds"
    is_boosted = True
    importance_meaning = "Each column's share of the fall in loss."

    @property
    def link(self) -> Link:
        if self.targets.classes:
            return Link.SIGMOID if self.targets.width == 2 else Link.SOFTMAX
        return _LINKS[self.link_name]

    def lookups(self) -> list[Lookup]:
        encoder = self.encoder
        keys = np.split(
            np.c_[encoder.keys & 0xFFFFFFFF, encoder.keys >> 32] - 1, encoder.starts[1:]
        )
        values = np.split(encoder.values, np.cumsum(np.diff(encoder.starts) * encoder.widths))
        return [
            Lookup(pair[pair >= 0].tolist(), own[:, pair >= 0], table.reshape(len(own), -1))
            for pair, own, table in zip(encoder.columns, keys, values, strict=False)
        ]

    def extended(self, X: Any) -> Matrix:
        return self.encoder.extend(self.encode(X))

    def tree_ensemble(self) -> TreeEnsemble:
        """Its columns are those of `extended`, all of them numbers."""

        def made() -> TreeEnsemble:
            return self.rounds.ensemble(numeric_schema(self._labels()), self.targets, self.link)

        return self._on_threads("trees", made)

    def trees_to_show(self) -> TreeEnsemble:
        """The first alone. A test of a category's place or mean names the categories instead."""
        tree, own, labels = self.rounds.trees[0], self.schema, self._labels()
        sources = [[column] for column in range(len(own.kinds))]
        sources += [one.columns for one in self.lookups() for _ in one.values.T]
        splits, listed = Splits(*(array.copy() for array in tree.splits)), []
        for index, column in enumerate(tree.splits.column):
            source, *paired = sources[column]
            if paired or not own.categories[source] or labels[column].endswith(": count"):
                continue
            rows = np.zeros((len(own.categories[source]) + 1, len(own.kinds)))
            rows[:, source] = [*range(len(rows) - 1), np.nan]
            values, missing_left = self.encoder.extend(rows)[:, column], splits.missing_left[index]
            is_left = np.where(np.isnan(values), missing_left, values <= splits.threshold[index])
            if (others := np.flatnonzero(is_left != is_left[-1])).size:
                splits.column[index], splits.missing_left[index] = source, is_left[-1]
                splits.n_categories[index] = len(others)
                listed += others.tolist()
        splits = splits._replace(categories=np.array(listed, np.int32))
        n_derived = len(labels) - len(own.kinds)
        schema = Schema(
            labels, own.kinds + ["number"] * n_derived, own.categories + [[]] * n_derived
        )
        return TreeEnsemble(schema, Targets(self.targets.names, []), [tree._replace(splits=splits)])

    def scores(self, X: Any) -> np.ndarray:
        return self.tree_ensemble().scores(self.extended(X))

    def raw_predict(self, X: Any) -> np.ndarray:
        return self.tree_ensemble().predict_matrix(self.extended(X))

    def raw_proba(self, X: Any) -> np.ndarray:
        trees = self.tree_ensemble()
        return trees.scores(self.extended(X), trees.apply_link)

    def raw_log_proba(self, X: Any) -> np.ndarray:
        return log_softmax(self.link.logits(self.scores(X)))

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def decision_function(self, X: Any) -> np.ndarray:
        return self.decisions(self.scores(X))

    def staged_decisions(self, X: Any) -> Iterator[np.ndarray]:
        return map(self.decisions, self.staged_scores(X))

    def staged_scores(self, X: Any, counts: Sequence[int] = ()) -> Iterator[np.ndarray]:
        """After these numbers of rounds, or else after each."""
        ends = starts_of(self.rounds.sizes)[list(counts) or slice(1, None)].tolist()
        every = np.ones((0, 1), bool)
        sums = self.tree_ensemble().tree_sums(self.extended(X), map(range, [0, *ends], ends), every)
        return (totals + self.rounds.intercept for totals in accumulate(sums))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        return map(self.tree_ensemble().predictions_of, self.staged_scores(X))

    def staged_estimates(self, X: Any, counts: Sequence[int]) -> Iterator[np.ndarray]:
        return map(self.tree_ensemble().apply_link, self.staged_scores(X, counts))

    @property
    def has_intervals(self) -> bool:
        return self.spread is not None

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        spread, shares = self.spread, checked_quantiles(quantiles)
        if spread is None:
            raise ValueError(
                "This model has no held-out errors to take quantiles from; fit it with "
                "quantiles=True, on 30 rows or more."
            )
        trees, matrix = self.tree_ensemble(), self.extended(X)
        predicted, schema = trees.predict_matrix(matrix), numeric_schema([*trees.schema.labels, ""])
        of_sizes = self._on_threads(
            "spread", lambda: spread.rounds.ensemble(schema, self.targets, Link.EXP)
        )
        sizes = of_sizes.predict_matrix(with_prediction(matrix, predicted))
        errors = np.interp(shares, np.linspace(0, 1, len(spread.errors)), spread.errors)
        with np.errstate(over="ignore"):
            return np.clip((predicted + np.multiply.outer(errors, sizes)).T, *spread.bounds)

    def predict_interval(self, X: Any, coverage: float) -> np.ndarray:
        return self.predict_quantiles(X, central_quantiles(coverage))

    def importances(self) -> np.ndarray:
        gains = self.rounds.gains(len(self.schema.kinds) + int(self.encoder.widths.sum()))
        totals = self.on_own_columns(gains[None])[0]
        return totals / (totals.sum() or 1.0)

    def sizes(self) -> dict[str, int]:
        n_leaves = sum(len(tree.leaves.n_rows) for tree in self.rounds.trees)
        return {
            "n_rounds": len(self.rounds.sizes),
            "n_trees": len(self.rounds.trees),
            "n_leaves": n_leaves,
        }

    def _on_threads(self, key: str, make: Any) -> TreeEnsemble:
        trees = self.cached(key, make)
        if trees.n_jobs != self.n_jobs:
            trees = self.cache[key] = trees.updated(n_jobs=self.n_jobs)
        return trees

    def _labels(self) -> list[str]:
        own, labels, means = self.schema.labels, list(self.schema.labels), ["mean"]
        if self.targets.width > MOST_ENCODED_CLASSES:  # the model does not keep which they were
            means = [f"share {index}" for index in range(MOST_ENCODED_CLASSES)]
        elif self.targets.width > 2:
            means = [f"share of {label}" for label in self.targets.classes[0].tolist()]
        for columns, width in zip(self.encoder.columns, self.encoder.widths, strict=True):
            name = " & ".join(own[column] for column in columns if column >= 0)
            labels += [f"{name}: {measure}" for measure in [*means, "count"][:width]]
        return labels

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {
            "encoder": self.encoder.to_state(),
            "rounds": self.rounds.to_state(),
            "link": self.link_name,
            "spread": self.spread and self.spread.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        links = ["logit"] if targets.classes else _LINKS
        is_suited = len(targets.names) == 1
        require(is_suited and state["link"] in links, "its link does not suit its targets")
        encoder = Encoder.from_state(state["encoder"], len(schema.kinds))
        n_columns = len(schema.kinds) + int(encoder.widths.sum())
        rounds = Rounds.from_state(
            state["rounds"], n_columns, targets.width if targets.width > 2 else 1
        )
        spread = state["spread"] and Spread.from_state(state["spread"], n_columns)
        return cls(schema, targets, encoder, rounds, state["link"], spread=spread or None)
