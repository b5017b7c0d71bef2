"""One machine's range of the rows, and the passes over them that a leader asks for.

A host splits leaves ahead of the leader, so it numbers nodes otherwise: the children of the
leader's node `i` are `2 * i + 1` and `2 * i + 2`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import kernel
from ...._runtime.team import helping
from .. import jobs
from ..binning import Feature, bins_of
from ..grower import mark_sides
from ..layout import lay_out
from ..splitting import SPLIT
from ..workspace import BLOCK, NO_CONSTRAINTS, Data, Params, Workspace

# Split a node, and build its smaller child's histogram; or both, the smaller first.
REQUEST = np.dtype(
    [*((name, np.int64) for name in ("node", "left", "smaller", "n_built")), ("split", SPLIT)]
)
_MOST_COMBINATIONS = 257  # more than a bundle can have


class Plan(NamedTuple):
    """What a host must know of the leader's workspace."""

    features: np.ndarray  # of its layout
    n_bins: int
    params: Params
    n_lanes: int  # trees of a round that grow side by side


class Host:
    """A column's bins and a booster are known by keys that the leader chooses."""

    def __init__(self, X: np.ndarray, first_row: int, n_threads: int) -> None:
        self._X, self._first_row, self._n_threads = X, first_row, n_threads
        self._bins: dict[int, np.ndarray] = {}
        self._boosters: dict[int, _HostedBooster] = {}

    def cells(self, rows: Any, columns: Any) -> np.ndarray:
        return self._X[rows, columns]

    def bin_column(self, key: int, column: int, thresholds: np.ndarray) -> None:
        self._bins[key] = bins_of(self._X[:, column], thresholds)

    def keep_bins(self, key: int, bins: np.ndarray) -> None:
        self._bins[key] = bins

    def set_bins(self, key: int, rows: np.ndarray, bin_: int) -> None:
        self._bins[key][rows] = bin_

    def forget(self, keys: list[int]) -> None:
        for key in keys:
            self._bins.pop(key, None)
            self._boosters.pop(key, None)

    def witnesses(self, keys: list[int], groups: list[list[int]]) -> np.ndarray:
        """(columns, some rows) bins that show each column's ends and a group's combinations."""
        columns = [self._bins[key] for key in keys]
        rows = [np.array([own.argmin(), own.argmax()]) for own in columns]
        for group in groups:
            hashes = np.zeros(len(self._X), np.uint64)
            for place in group:
                hashes = (hashes ^ hashes >> 29 ^ columns[place]) * np.uint64(0x9E3779B97F4A7C15)
            rows.append(np.unique(hashes, return_index=True)[1][:_MOST_COMBINATIONS])
        chosen = np.unique(np.concatenate(rows))
        return np.array([own[chosen] for own in columns])

    def start(self, key: int, features: list[tuple[int, Feature]], data: Data, plan: Plan) -> None:
        """Each feature comes with its key, and with its least and greatest bin in any host."""
        whole = [one._replace(bins=np.append(self._bins[own], one.bins)) for own, one in features]
        self._boosters[key] = _HostedBooster(whole, data, plan, self._first_row, self._n_threads)

    def of_booster(self, key: int, method: str, *arguments: Any) -> Any:
        return getattr(self._boosters[key], method)(*arguments)


class _HostedBooster:
    """It has a workspace for each *lane*; they share the rows' scores and derivatives."""

    def __init__(
        self, features: list[Feature], data: Data, plan: Plan, first_row: int, n_threads: int
    ) -> None:
        n_threads = max(min(n_threads, len(features)), 1)
        # Two more rows, which no job visits, give every feature the bins that the leader knows.
        layout = lay_out(features, len(data.y) + 2, n_threads)[0]
        own, theirs = (np.argsort(one["column"]) for one in (layout.features, plan.features))
        self._places, self._plan = own[np.argsort(theirs)], plan
        self._first_bins = plan.features["first_bin"][theirs[np.argsort(own)]]
        data = data._replace(
            y=data.y.copy(), weights=data.weights.copy(), scores=data.scores.copy()
        )
        params = plan.params._replace(max_leaf_nodes=2 * plan.params.max_leaf_nodes)
        self._lanes: list[Workspace] = []
        for _ in range(plan.n_lanes):
            space = Workspace.allocate(layout, data, params, NO_CONSTRAINTS, n_threads)
            space.order["first_row"] = first_row
            first = self._lanes[0] if self._lanes else space
            self._lanes.append(space._replace(derivatives=first.derivatives))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self._lanes[0].data.scores[:, rows]

    def largest_score(self) -> float:
        return float(np.abs(self._lanes[0].data.scores).max())

    def gradients(self) -> np.ndarray:
        return self._lanes[0].derivatives[:, 0]

    def derive(self, parameter: float) -> np.ndarray:
        """Returns the sizes of the derivatives, block by block."""
        space = self._lanes[0]
        space.order["parameter"] = parameter
        _with_help(space, _run, jobs.DERIVE)
        return space.sizes[:, : -(-len(space.data.y) // BLOCK)]

    def plant(self, orders: np.ndarray) -> np.ndarray:
        """Begin a tree in each lane. Returns how many rows each has."""
        counts = []
        for space, order in zip(self._lanes, orders, strict=False):
            for name in ("round", "score", "gradient_scale", "hessian_scale"):
                space.order[name] = order[name]
            _with_help(space, _run, jobs.QUANTIZE)
            counts.append(np.diff(space.spans[:, 0, :2]).sum())
        return np.array(counts)

    def build(self, requests: np.ndarray, sizes: list[int]) -> np.ndarray:
        """Each lane has so many of the requests. Returns the histograms, as the leader has them."""
        built, first, n_built = self._histograms(requests["n_built"].sum()), 0, 0
        requests = requests.copy()
        requests["split"]["feature"] = self._places[requests["split"]["feature"]]
        for space, size in zip(self._lanes, sizes, strict=False):
            if size:
                own, first = requests[first : first + size], first + size
                n_built += _with_help(space, _build, own, self._first_bins, built[n_built:])
        return built

    def sum_leaves(self, leaves: list[np.ndarray]) -> np.ndarray:
        """The (leaves of all lanes, 2) sums of derivatives."""
        sums = []
        for space, own in zip(self._lanes, leaves, strict=False):
            space.order["n_nodes"] = end = own.max() + 1
            space.nodes["left"][:end] = 1
            space.nodes["left"][own] = 0
            _with_help(space, _run, jobs.SUM_LEAVES)
            sums.append(space.leaf_sums[:, own].sum(axis=0))
        return np.concatenate(sums)

    def leaves_of_rows(self, leaves: np.ndarray) -> np.ndarray:
        """In the first lane: twice each row's place in `leaves`, plus 1 if it is an outsider."""
        space = self._lanes[0]
        places = np.empty(len(space.data.y), np.min_scalar_type(2 * len(leaves)))
        for place, leaf in enumerate(leaves.tolist()):
            rows = space.rows[space.nodes["depth"][leaf] % 2]
            for part, (start, end) in enumerate(space.spans[:, leaf].reshape(-1, 2).tolist()):
                places[rows[start:end]] = 2 * place + part % 2
        return places

    def update(self, leaves: list[np.ndarray], values: list[np.ndarray]) -> None:
        for space, own, added in zip(self._lanes, leaves, values, strict=False):
            space.values[own] = added
            _with_help(space, _run, jobs.UPDATE)

    def _histograms(self, count: int) -> np.ndarray:
        return np.zeros((count, 3, self._plan.n_bins), np.int32)


def _with_help(space: Workspace, function: Callable[..., Any], *arguments: Any) -> Any:
    with helping(space.board, partial(jobs.serve, space)):
        return function(space, *arguments)


@kernel
def _run(space: Workspace, job: int) -> None:
    jobs.run(space, job, True)


@kernel
def _build(
    space: Workspace, requests: np.ndarray, first_bins: np.ndarray, built: np.ndarray
) -> int:
    """A request whose `left` is 0 is for the root. Nodes have the seed 0, so none is searched."""
    order, features, n_built = space.order[0], space.layout.features, 0
    for request in requests:
        if request.left:
            node, order.node = space.nodes[request.node], request.node
            node.split, node.left = request.split, request.left
            for child in range(node.left, node.left + 2):
                space.nodes[child].depth = node.depth + 1
                space.nodes[child].slot = child != request.smaller
            mark_sides(space, features[node.split.feature], node.split)
            jobs.run(space, jobs.PARTITION, True)
        if request.n_built:
            order.node, order.subtracts = request.smaller, request.n_built == 1
            jobs.run(space, jobs.SEARCH, True)
        for slot in range(request.n_built):
            for part in range(3):
                for place in range(len(features)):
                    source = space.histograms[slot, part, features[place].first_bin :]
                    target = built[n_built, part, first_bins[place] :]
                    for bin_ in range(features[place].n_bins):
                        target[bin_] = source[bin_]
            n_built += 1
    return n_built
