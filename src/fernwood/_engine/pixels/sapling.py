"""One tree of pixel tests on the one grower."""

from typing import Any

import numpy as np

from ..._runtime.rng import new_stream
from ..trees.grow.grower import Limits, deepen
from ..trees.grow.growing_tree import Draft
from ..trees.split.histograms import LeafLimits
from ..trees.split.splitter import BINNED, Search
from .forest import PixelTrees
from .probes import TEST_WIDTH, PixelSource

_POOL_SIZE = 32_768


class Sapling:
    """A tree that grows some levels at a time, each time from a new pool of tests."""

    def __init__(self, canvas: Any, pixels: Any, random: np.random.Generator) -> None:
        self._canvas, self._pixels, self._random = canvas, pixels, random
        self.draft = Draft.of_root(np.arange(len(pixels.places)))
        self._tests = np.empty((0, TEST_WIDTH), np.int16)  # those in use

    def grow(
        self, target: Any, depth: int, n_candidates: int, min_rows: int, context: range = range(0)
    ) -> None:
        new = self._canvas.family.draw(_POOL_SIZE, context, self._random)
        blank = np.zeros(len(new), np.float32)
        records = self._canvas.records(new, blank, blank.astype(np.uint32))
        search = Search(BINNED, n_candidates, LeafLimits(min_rows, 0.0))
        stream, old = new_stream(int(self._random.integers(2**63))), self.draft.nodes["left"] > 0
        source, limits = (
            PixelSource.over(self._pixels, records),
            Limits(depth, 0, 2 * min_rows, 0.0),
        )
        nodes, rows, levels = deepen(source, target, self.draft, search, limits, stream)
        is_new = nodes["left"] > 0
        is_new[: len(old)] &= ~old
        chosen = new[nodes["candidate"][is_new]]
        nodes["candidate"][is_new] = len(self._tests) + np.arange(len(chosen))
        self.draft = Draft(nodes.copy(), rows.copy(), levels)  # the grower's arrays are far larger
        self._tests = np.concatenate([self._tests, chosen])

    def tree(self) -> tuple[PixelTrees, np.ndarray]:
        return PixelTrees.of(self.draft, self._tests)
