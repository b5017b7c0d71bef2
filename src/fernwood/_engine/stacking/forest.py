"""Extremely randomised trees, each of which leaves out a fold of the rows."""

import numpy as np

from ..._runtime.rng import new_rng
from ..._runtime.threads import run_all
from ..ranks import rank_matrix
from ..trees.grow.builder import TreeBuilder, TreeParams
from ..trees.split.criterion import GINI
from ..trees.split.splitter import RANDOM
from ..trees.tree import Tree

N_FOLDS, MOST_TREES = 4, 1000
_MOST_LEAVES = 2000  # about; so many rows have larger leaves, and the model stops growing


def grow_forest(
    table: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_trees: int,
    random: np.random.Generator,
    n_threads: int,
) -> tuple[list[Tree], np.ndarray]:
    """The trees, and the (trees, rows) flags of what they learned from. It takes two rows."""
    n_rows, n_columns = table.shape
    params = TreeParams(
        RANDOM,
        GINI,
        n_candidates=min(int(1.5 * n_columns**0.5), n_columns),
        max_depth=2**31 - 1,
        max_leaf_nodes=0,
        min_samples_split=2 + n_rows // _MOST_LEAVES,
        min_samples_leaf=1,
        min_weight_fraction_leaf=0.0,
        min_impurity_decrease=0.0,
    )
    ranked = rank_matrix(table, np.zeros(n_columns, bool), n_threads, params.encoding)
    builder = TreeBuilder(ranked, labels[:, None], np.array([0, labels.max() + 1]), params)
    is_learned = np.empty((n_trees, n_rows), bool)
    for index in range(n_trees):
        if index % N_FOLDS == 0:  # new folds, each with its share of every class
            places = np.lexsort((random.permutation(n_rows), labels)).argsort()
        is_learned[index] = (places - index) % N_FOLDS > 0
    seeds = random.integers(2**63, size=n_trees).tolist()

    def grow(index: int) -> Tree:
        return builder.grow_tree(is_learned[index] * weights, new_rng(seeds[index]))

    # Small trees spend their time in Python, where threads only get in each other's way.
    return run_all(grow, range(n_trees), n_threads if n_rows > 150 else 1), is_learned
