"""A booster that has no rows: it searches the sums of its hosts' histograms.

A round trip for each split would be slow. So a round's trees grow side by side, and hosts split
all the leaves that may be chosen, before the leader knows which will be. The trees are the same.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...._runtime.kernels import kernel, signed
from ...._runtime.threads import checkpoint
from ...trees.grow.growing_tree import pop_best
from .. import grower
from ..binning import Feature
from ..booster import Booster
from ..layout import Layout, lay_out
from ..workspace import GROWN, Workspace
from .host import REQUEST, Plan
from .table import DistantFeature, DistantTable

_MOST_LANES, _BYTES_OF_LANES = 16, 1 << 28
_ROOT = -2  # in place of a best leaf, before the root has been searched
_SHARE_AHEAD = 0.5  # of the splits that are left; leaves to come will take the others
_BYTES_A_TRIP = 1 << 25  # from one host
_LAID_OUT_ROWS = 1 << 16  # beyond which a layout does not depend on their number


class DistantBooster(Booster):
    """The scores lie with the hosts, and also here if the loss searches leaves."""

    def __init__(self, table: DistantTable, features: list[DistantFeature], *others: Any) -> None:
        self._table, self._key, self._features = table, next(table.keys), features
        self._witnessed = self._witness([])
        super().__init__(self._witnessed, *others)
        space, data = self._space, self._space.data
        layout, n_fitting = space.layout, max(_BYTES_OF_LANES // space.histograms.nbytes, 1)
        n_lanes = min(len(data.scores), _MOST_LANES, n_fitting)
        plan = Plan(layout.features, layout.n_bins, space.params, n_lanes)
        ends = [
            (one.key, one.of(np.array([own.bins.min(), own.bins.max()])))
            for one, own in zip(features, self._witnessed, strict=True)
        ]
        parts = [
            data._replace(y=data.y[own], weights=data.weights[own], scores=data.scores[:, own])
            for own in table.ranges
        ]
        table.forget_unused()
        table.ask("start", [(self._key, ends, part, plan) for part in parts])
        table.unused.extend(one.key for one in features if one.is_derived)
        weakref.finalize(self, table.unused.append, self._key)
        data = data._replace(scores=np.empty((len(data.scores), 0)))
        self._lanes = [
            _Lane(Workspace.allocate(layout, data, space.params, space.constraints, 1))
            for _ in range(n_lanes)
        ]
        if not self.loss.searches_leaves:
            self._space = self._lanes[0].space
            self.scores: Any = _Scores(table, self._key, len(data.scores))

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def add_rounds(self, count: int) -> None:
        n_scores = len(self.scores)
        for round_ in range(self.n_rounds, self.n_rounds + count):
            checkpoint()
            parameter = self.loss.prepare(*self._space.data[:3])
            sizes = np.concatenate(self._ask("derive", parameter), axis=1)
            for first in range(0, n_scores, len(self._lanes)):
                lanes = self._lanes[: n_scores - first]
                for score, lane in enumerate(lanes, first):
                    lane.plant(self._first_round + round_, score, sizes[score].copy())
                self._grow(lanes)
                self._finish(lanes)
        self.n_rounds += count
        self._check_scores()

    def gradients(self) -> np.ndarray:
        return np.concatenate(self._ask("gradients"), axis=1, dtype=np.float64)

    def _largest_score(self) -> float:
        return float(np.max(self._ask("largest_score")))

    def _grow(self, lanes: list["_Lane"]) -> None:
        counts: Any = sum(self._ask("plant", np.concatenate([lane.space.order for lane in lanes])))
        for lane, count in zip(lanes, counts, strict=True):
            lane.space.nodes["count"][0] = count
        most = max(_BYTES_A_TRIP // (self._space.histograms[0].nbytes * len(lanes)), 1)
        while any(sizes := list(map(len, wanted := [lane.requests(most) for lane in lanes]))):
            built, *others = self._ask("build", np.concatenate(wanted), sizes)
            built, first = sum(others[1:], built + others[0]) if others else built.copy(), 0
            for lane, requests in zip(lanes, wanted, strict=True):
                first += lane.advance(requests, built[first:])

    def _finish(self, lanes: list["_Lane"]) -> None:
        leaves = [lane.leaves() for lane in lanes]
        numbers = [lane.at_hosts(own) for lane, own in zip(lanes, leaves, strict=True)]
        sums, values = np.sum(self._ask("sum_leaves", numbers), axis=0), []
        for lane, own in zip(lanes, leaves, strict=True):
            lane.space.leaf_sums[0, own], sums = sums[: len(own)], sums[len(own) :]
            grown = np.zeros(lane.space.order["n_nodes"][0], GROWN)
            self._grown.append((np.array([_finish(lane.space, grown)]), grown))
            if self.loss.searches_leaves:
                self._fetch_leaves(lane.space, own, numbers[0])
                self._search_leaves(grown)
                lane.space.values[lane.space.frontier.pending[: len(grown)]] = grown["value"]
            values.append(lane.space.values[own])
        self._ask("update", numbers, values)

    def _fetch_leaves(self, tree: Workspace, leaves: np.ndarray, numbers: np.ndarray) -> None:
        """Quantiles are not sums, so `_search_leaves` needs each leaf's rows here."""
        space, places = self._space, np.concatenate(self._ask("leaves_of_rows", numbers))
        space.nodes[:], space.frontier.pending[:] = tree.nodes, tree.frontier.pending
        space.rows[:] = np.argsort(places, kind="stable")
        counts = np.bincount(places, minlength=2 * len(leaves))
        space.spans[0, leaves] = np.c_[counts.cumsum() - counts, counts.cumsum()].reshape(-1, 4)

    def _lay_out(
        self, features: list[Feature], n_rows: int, n_threads: int
    ) -> tuple[Layout, list[Feature]]:
        """The order of features decides ties and draws, and depends on which are bundled.

        Rows that show all combinations in the bundles that they give, give those of all rows.
        """
        places, groups = {one.column: place for place, one in enumerate(features)}, []
        while True:
            size = max(min(n_rows, _LAID_OUT_ROWS), len(features[0].bins))
            filled = [one._replace(bins=np.resize(one.bins, size)) for one in features]
            layout, ordered = lay_out(filled, size, 1)
            bundles: dict[int, list[int]] = {}
            for column, bundle in layout.features[["column", "bundle"]].tolist():
                bundles.setdefault(bundle, []).append(places[column])
            new = [own for own in bundles.values() if len(own) > 1 and own not in groups]
            if not new:
                return layout, ordered
            groups += new
            features = self._witness(groups)

    def _witness(self, groups: list[list[int]]) -> list[Feature]:
        keys = [one.key for one in self._features]
        bins = np.concatenate(self._table.ask_all("witnesses", keys, groups), axis=1)
        return [one.of(own) for one, own in zip(self._features, bins, strict=True)]

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        return self._table.ask_all("of_booster", self._key, method, *arguments)


class _Scores:
    """`[:, rows]` fetches those of ascending rows."""

    def __init__(self, table: DistantTable, key: int, n_scores: int) -> None:
        self._table, self._key, self._n_scores = table, key, n_scores

    def __len__(self) -> int:
        return self._n_scores

    def __getitem__(self, index: tuple[slice, np.ndarray]) -> np.ndarray:
        calls = [(self._key, "scores", own) for own in self._table.by_host(index[1])]
        return np.asfortranarray(np.concatenate(self._table.ask("of_booster", calls), axis=1))


class _Lane:
    """One growing tree, which waits when it lacks the histogram of its best leaf's child."""

    def __init__(self, space: Workspace) -> None:
        self.space, space.order["is_built"] = space, True
        self._is_asked = np.zeros(len(space.nodes), bool)
        self._built: dict[int, np.ndarray] = {}
        self._best = self._seed = -1

    def plant(self, round_: int, score: int, sizes: np.ndarray) -> None:
        self._seed = _plant(self.space, round_, score, sizes)
        self._best, self._is_asked[:] = _ROOT if len(self.space.layout.panels) else -1, False
        self._built.clear()

    def requests(self, most: int) -> np.ndarray:
        if self._best < 0:
            requests = np.zeros(int(self._best == _ROOT), REQUEST)
            requests["n_built"] = 1
            return requests
        requests = np.empty(min(most, len(self.space.nodes)), REQUEST)
        return requests[: _request(self.space, self._is_asked, requests, _SHARE_AHEAD)]

    def advance(self, requests: np.ndarray, built: np.ndarray) -> int:
        """Grow as far as these histograms allow. Returns how many were its own."""
        first = 0
        for left, n_built in requests[["left", "n_built"]].tolist():
            self._built[left // 2 if left else _ROOT] = built[first : first + n_built].copy()
            first += n_built
        while (best := self._best) in self._built:
            self._best = _advance(self.space, best, self._seed, self._built.pop(best))
        return first

    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.space.nodes["left"][: self.space.order["n_nodes"][0]] == 0)

    def at_hosts(self, nodes: np.ndarray) -> np.ndarray:
        return np.where(nodes, 2 * self.space.nodes["parent"][nodes] + 2 - nodes % 2, 0)


@kernel
def _plant(space: Workspace, round_: int, score: int, sizes: np.ndarray) -> int:
    order, seed = space.order[0], grower.seed_of(space, round_ * len(space.data.scores) + score)
    order.round, order.score = round_, score
    grower.set_scales(order, sizes)
    grower.plant(space, order, seed)
    return seed


@kernel
def _request(space: Workspace, is_asked: np.ndarray, requests: np.ndarray, share: float) -> int:
    """Ask for the leaves of most gain, the best first. Returns how many."""
    ready, gains, n_ready = space.frontier.ready, space.frontier.gains, space.frontier.sizes[1]
    n_splits, count = (len(space.nodes) - space.order[0].n_nodes) // 2, 0
    for place in range(n_ready):
        index, n_better = ready[place], 0
        if is_asked[index] or count == len(requests):
            continue
        for other in range(n_ready if n_ready > n_splits * share else 0):
            n_better += gains[other] > gains[place]
        if n_better > n_splits * share:
            continue
        node, request, is_asked[index] = space.nodes[index], requests[count], True
        request.node = 2 * node.parent + 2 - index % 2 if index else 0
        request.left, request.split, count = 2 * index + 1, node.split, count + 1
        request.smaller = request.left + (node.count < 2 * node.split.count)
        is_last = n_splits == 1 or node.depth + 1 == space.params.max_depth
        request.n_built = 0 if is_last else 1 + (node.slot < 0)
    return count


@kernel
def _advance(space: Workspace, best: int, seed: int, built: np.ndarray) -> int:
    """Split the best leaf and search its children. Returns the next best, or -1."""
    order, first = space.order[0], 0 if best == _ROOT else space.order[0].n_nodes
    if best == _ROOT or grower.branch(space, order, pop_best(space.frontier), seed):
        for turn in range(len(built)):
            slot = space.nodes[2 * first + 1 - order.node if turn else order.node].slot
            for part in range(3):
                source, target = built[turn, part], space.histograms[slot, part]
                for bin_ in range(len(source)):
                    target[bin_] = source[bin_]
        grower.search(space, order, first)
    has_more = order.n_nodes < len(space.nodes) and space.frontier.sizes[1] > 0
    return signed(space.frontier.ready[0]) if has_more else -1


@kernel
def _finish(space: Workspace, grown: np.ndarray) -> int:
    return grower.finish(space, space.order[0], grown)
