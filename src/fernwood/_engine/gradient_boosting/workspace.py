"""The state of one booster, which its threads share.

Each thread owns a *shard*, a range of the rows, and some of the panels.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.team import new_board
from ..arrays import aligned
from ..trees.grow.growing_tree import Frontier
from .binning import SLACK
from .layout import Layout
from .splitting import SPLIT

BLOCK = 512  # rows whose derivatives are taken together
_HISTOGRAM_BYTES = 1 << 28

NODE = np.dtype(
    [
        *((name, np.float64) for name in ("sum_gradients", "sum_hessians", "lower", "upper")),
        ("offset", np.float64),  # keeps bounded gains above 0
        *((name, np.int64) for name in ("count", "depth", "parent", "left", "slot", "seed")),
        ("split", SPLIT),
    ]
)
# A node of a finished tree. They are written breadth first; a leaf has the feature -1.
GROWN = np.dtype(
    [
        *((name, np.float64) for name in ("value", "weight")),
        *((name, np.int32) for name in ("count", "feature")),
        ("bin", np.uint8),
        ("missing_left", np.bool_),
    ],
    align=True,
)
# What the leader tells the other threads: the job, and the present tree's units.
ORDER = np.dtype(
    [
        *((name, np.int64) for name in ("job", "node", "score", "round", "n_nodes", "n_free")),
        *((name, np.float64) for name in ("gradient_scale", "hessian_scale", "parameter")),
        ("subtracts", np.int64),
        ("first_row", np.int64),  # on a cluster: the number that its first row has in the table,
        ("is_built", np.int64),  # and whether the histograms come from elsewhere
    ]
)


class Params(NamedTuple):
    """Of one booster. Weights are taken to have the mean 1."""

    learning_rate: float = 0.1
    max_leaf_nodes: int = 31
    max_depth: int = 2**31 - 1
    min_samples_split: int = 2
    min_samples_leaf: int = 20
    min_hessian: float = 1e-3  # of a leaf
    min_gain: float = 0.0
    l2: float = 0.0
    subsample: float = 1.0  # of the rows, for each round
    max_features: float = 1.0  # a share, for each node
    random_thresholds: bool = False
    seed: int = 0


class Constraints(NamedTuple):
    signs: np.ndarray  # (columns,): 1, -1 or 0; or empty
    interactions: np.ndarray  # (sets, columns): flags for those that may share a path; or empty


NO_CONSTRAINTS = Constraints(np.empty(0, np.int64), np.empty((0, 0), bool))


class Data(NamedTuple):
    """Rows of weight 0 are only predicted."""

    y: np.ndarray
    weights: np.ndarray
    scores: np.ndarray  # (n_scores, rows)
    loss_kind: int
    max_step: float
    has_outsiders: bool  # rows that a tree does not learn from
    is_weighted: bool


class Workspace(NamedTuple):
    layout: Layout
    data: Data
    params: Params
    constraints: Constraints
    board: np.ndarray
    order: np.ndarray
    shard_starts: np.ndarray
    derivatives: np.ndarray  # (n_scores, 2, rows): weighted gradients and hessians
    sizes: np.ndarray  # (n_scores, blocks, 4): the sum and the maximum of the sizes of each
    packed: np.ndarray  # (rows,): see `histogram`
    rows: np.ndarray  # (2, rows): a node's are in `rows[depth % 2]`
    spans: np.ndarray  # (shards, nodes, 4): its range of them, and that of its outsiders
    leaf_sums: np.ndarray  # (shards, nodes, 2)
    nodes: np.ndarray
    values: np.ndarray  # (nodes,): what each leaf adds to its rows' scores
    frontier: Frontier
    histograms: np.ndarray  # (slots, 3, bins)
    free_slots: np.ndarray
    candidates: np.ndarray  # (2, features): flags for the two nodes that are being searched
    best: np.ndarray  # (panels, 2): the split of each in each panel
    sides: np.ndarray  # (8,): a bit for each byte that goes left
    cells: np.ndarray  # (threads, cells)
    running: np.ndarray  # (threads, bins)
    room: np.ndarray  # (threads, 2, BLOCK)
    shuffled: np.ndarray  # (features,)

    @classmethod
    def allocate(
        cls, layout: Layout, data: Data, params: Params, constraints: Constraints, n_threads: int
    ) -> "Workspace":
        (n_scores, n_rows), n_features = data.scores.shape, len(layout.features)
        n_blocks, n_nodes = -(-n_rows // BLOCK), 2 * params.max_leaf_nodes - 1
        n_slots = min(params.max_leaf_nodes, _HISTOGRAM_BYTES // (12 * layout.n_bins)) + 2
        return cls(
            layout,
            data,
            params,
            constraints,
            new_board(n_threads),
            np.zeros(1, ORDER),
            np.minimum(np.arange(n_threads + 1) * n_blocks // n_threads * BLOCK, n_rows),
            np.empty((n_scores, 2, n_rows), np.float32),
            np.zeros((n_scores, n_blocks, 4)),
            np.empty(n_rows, np.int64),
            np.empty((2, n_rows), np.uint32),
            np.zeros((n_threads, n_nodes + 4, 4), np.int64),
            np.zeros((n_threads, n_nodes + 4, 2), np.int64),
            np.zeros(n_nodes, NODE),
            np.zeros(n_nodes),
            Frontier.allocate(n_nodes),
            aligned((n_slots, 3, layout.n_bins), np.int32),
            np.empty(n_slots, np.int64),
            np.ones((2, n_features), bool),
            np.zeros((len(layout.panels), 2), SPLIT),
            np.zeros(8, np.uint32),
            aligned((n_threads, layout.n_cells + -layout.n_cells % 8 + SLACK), np.int64),
            aligned((n_threads, layout.n_bins), np.int64),
            np.empty((n_threads, 2, BLOCK)),
            np.arange(n_features),
        )
