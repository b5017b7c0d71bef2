"""One boosted sequence of trees: its rounds, and their form as fitted trees."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..._runtime.team import helping
from ..._runtime.threads import checkpoint
from ..arrays import require, starts_of
from . import jobs
from .binning import Feature
from .forest import Forest
from .grower import grow_trees
from .layout import Layout, lay_out
from .losses import GIVEN, LARGEST, Loss
from .workspace import GROWN, NO_CONSTRAINTS, Constraints, Data, Params, Workspace

MOST_ROWS = 1 << 28
_CELLS_A_CALL = 30_000_000  # some hundredths of a second
_CELLS_A_THREAD = 10_000


class Booster:
    """Rows of weight 0 get scores too, so they can serve for validation."""

    def __init__(
        self,
        features: list[Feature],
        y: np.ndarray,
        weights: np.ndarray,
        scores: np.ndarray,
        loss: Loss,
        params: Params,
        constraints: Constraints = NO_CONSTRAINTS,
        n_threads: int = 1,
        first_round: int = 0,
    ) -> None:
        self._n_cells = sum(len(one.bins) + 20 * len(one.thresholds) for one in features) + len(y)
        n_threads = max(min(n_threads, self._n_cells // _CELLS_A_THREAD, len(features)), 1)
        layout, ordered = self._lay_out(features, len(y), n_threads)
        self._columns = np.append(layout.features["column"], -1)
        self._thresholds = np.concatenate(
            [[], *(np.append(one.thresholds, np.inf) for one in ordered), [0]]
        )
        self._first_threshold = starts_of([len(one.thresholds) + 1 for one in ordered])
        most_leaves = max(len(y) // params.min_samples_leaf, 1)
        most_leaves = most_leaves if len(y) >= params.min_samples_split else 1
        params = params._replace(
            max_leaf_nodes=min(params.max_leaf_nodes, most_leaves, 1 << min(params.max_depth, 40)),
            min_samples_split=max(params.min_samples_split, 2 * params.min_samples_leaf),
        )
        kinds = Params.__annotations__.values()  # other types would compile the kernels again
        params = Params(*(kind(value) for kind, value in zip(kinds, params, strict=True)))
        self._n_cells += params.max_leaf_nodes * layout.n_bins // 4  # which searches read
        least, most = weights.min(), weights.max()
        flags = bool(params.subsample < 1 or least == 0), not least == most == 1
        data = Data(y, weights, scores, loss.kind, loss.max_step, *flags)
        self._space = Workspace.allocate(layout, data, params, constraints, n_threads)
        self.loss, self._first_round, self.n_rounds, self.scores = loss, first_round, 0, scores
        self._grown: list[tuple[np.ndarray, np.ndarray]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within this, the other threads help."""
        with helping(self._space.board, lambda thread: jobs.serve(self._space, thread)):
            yield

    def add_rounds(self, count: int) -> None:
        loss, (y, weights, scores, *_) = self.loss, self._space.data
        is_stepwise = loss.searches_leaves or loss.kind == GIVEN
        first, step = self.n_rounds * len(scores), max(_CELLS_A_CALL // self._n_cells, 1)
        end, step = first + count * len(scores), len(scores) if is_stepwise else min(step, 256)
        for tree in range(first, end, step):
            checkpoint()
            self._space.order["parameter"] = loss.prepare(y, weights, scores)
            if loss.kind == GIVEN:
                self._space.derivatives[:] = loss.derivatives(y, scores)
            sizes = np.empty(min(step, end - tree), np.int64)
            grown = np.zeros(len(sizes) * len(self._space.nodes), GROWN)
            number = tree + self._first_round * len(scores)
            n_grown = grow_trees(self._space, number, not loss.searches_leaves, grown, sizes)
            self._grown.append((sizes, grown[:n_grown].copy()))
            if loss.searches_leaves:
                self._search_leaves(self._grown[-1][1])
        self.n_rounds += count
        self._check_scores()

    def gradients(self) -> np.ndarray:
        """The (n_scores, rows) weighted gradients from which the latest round learned."""
        return self._space.derivatives[:, 0].astype(np.float64)

    def forest(self, n_rounds: int) -> Forest:
        """The trees of the first rounds. None at all are one round of leaves that add nothing."""
        if n_rounds == 0 == self._first_round:
            leaves = np.zeros(len(self.scores), GROWN)
            leaves["feature"] = -1
            return Forest(np.ones(len(leaves), np.int64), leaves, np.zeros(len(leaves)))
        sizes = np.concatenate([np.empty(0, np.int64), *(own for own, _ in self._grown)])
        sizes = sizes[: n_rounds * len(self.scores)]
        nodes = np.concatenate([np.empty(0, GROWN), *(own for _, own in self._grown)], dtype=GROWN)
        nodes = nodes[: sizes.sum()]
        thresholds = self._thresholds[self._first_threshold[nodes["feature"]] + nodes["bin"]]
        nodes["feature"] = self._columns[nodes["feature"]]
        return Forest(sizes, nodes, thresholds)

    def _check_scores(self) -> None:
        if self._space.params.learning_rate > 1 or self.loss.kind == GIVEN:
            is_bounded = self._largest_score() < (600 if self.loss.link == "log" else LARGEST)
            require(is_bounded, "The scores grow without bound; lower the learning_rate.")

    def _largest_score(self) -> float:
        return float(np.abs(self.scores).max())

    def _lay_out(
        self, features: list[Feature], n_rows: int, n_threads: int
    ) -> tuple[Layout, list[Feature]]:
        return lay_out(features, n_rows, n_threads)

    def _search_leaves(self, grown: np.ndarray) -> None:
        """Replace the latest tree's Newton steps by the best constants, and add them."""
        space, (y, weights, scores, *_) = self._space, self._space.data
        is_leaf, rate = grown["feature"] < 0, space.params.learning_rate
        values, newton = grown["value"], grown["value"][is_leaf]
        for place in np.flatnonzero(is_leaf).tolist():
            index = space.frontier.pending[place]
            rows = space.rows[space.nodes["depth"][index] % 2]
            spans = space.spans[:, index].tolist()
            own = np.sort(np.concatenate([rows[start:end] for start, end, _, _ in spans]))
            if len(own):
                values[place] = rate * self.loss.leaf_value(y[own] - scores[0, own], weights[own])
        if len(space.constraints.signs):
            values[is_leaf] = _in_order_of(newton, values[is_leaf], grown["weight"][is_leaf])
        for place in np.flatnonzero(is_leaf).tolist():
            index = space.frontier.pending[place]
            rows = space.rows[space.nodes["depth"][index] % 2]
            for start, end in space.spans[:, index].reshape(-1, 2).tolist():
                scores[0, rows[start:end]] += values[place]


def _in_order_of(newton: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The nearest values that rise with the Newton steps, and so meet the constraints too."""
    from scipy.optimize import isotonic_regression

    ranks = np.unique(newton, return_inverse=True)[1]
    totals = np.bincount(ranks, weights)
    means = np.bincount(ranks, weights * values) / totals
    return isotonic_regression(means, weights=totals).x[ranks]
