"""The order of each categorical column's levels that holds throughout one tree."""

from typing import Any

import numpy as np

from ..._runtime.kernels import kernel
from ..._runtime.streams import random_below, random_fraction
from ..categories import FEW_LEVELS
from . import roles
from .levels import rank_by, rank_by_target
from .splitter import EXACT, RANDOM, Search, Workspace
from .table_source import TableSource

_BY_TARGET, _BY_COUNT, _BY_CODE = range(3)
_EXPLAINED_BY_MEANS = 0.4  # of the variance; from here up, every tree goes by the means


def order_levels(
    source: TableSource, target: Any, rows: np.ndarray, search: Search, stream: np.ndarray
) -> None:
    """Write `source.level_ranks`. Only `rows` have a say, so out-of-bag scores stay honest."""
    if source.most_levels > (0 if search.method == RANDOM else FEW_LEVELS):
        space = Workspace.allocate(source, target, len(rows))
        _order_levels(source, target, rows.astype(np.uint32), space, search, stream)


@kernel
def _order_levels(
    source: TableSource,
    target: Any,
    rows: np.ndarray,
    space: Workspace,
    search: Search,
    stream: np.ndarray,
) -> None:
    levels, entries, codes = space.levels, space.entries, space.buffers[0, : len(rows)]
    node = roles.open_node(target, rows, entries)
    for column in source.order:
        n_levels = roles.count_levels(source, column)
        if node.best_gain == 0 or n_levels <= (0 if search.method == RANDOM else FEW_LEVELS):
            continue
        roles.read_codes(source, np.int64(column), rows, codes)
        highest, explained = rank_by_target(
            levels, space.sorting, entries, node, codes, n_levels, 4, search.caution, stream
        )
        # Rare levels have no mean to speak of, but how rare they are, or their names, may tell.
        # So some trees of an ensemble go by those instead: the fewer, the more the means explain.
        if search.method != EXACT and random_fraction(stream) > explained / _EXPLAINED_BY_MEANS:
            choice = random_below(stream, 3)
            if choice == _BY_COUNT:
                counts = levels.sums.n_rows if n_levels > FEW_LEVELS else levels.sums.weights
                highest = rank_by(counts, levels, space.sorting, n_levels + 1)
            elif choice == _BY_CODE:
                highest = 0
        start = source.level_starts[column]
        for code in range(n_levels + 1):
            source.level_ranks[start + code] = levels.ranks[code] if highest else code
