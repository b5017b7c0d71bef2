"""Trees of pixel tests: their arrays, their descent, and their checks on loading."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..._runtime.kernels import kernel
from ..._runtime.threads import checkpoint, run_all
from ..arrays import narrowed, require, starts_of, widened
from ..trees.grow.growing_tree import GrowingTree, finish
from .probes import FIRST, SECOND, SPARE, TEST_WIDTH, WEIGHT, DescentBuffers, descend

DEEPEST, MOST_TREES, MOST_CLASSES = 64, 1000, 255
_VISITS_PER_JOB = 98_304  # pixels times trees


@dataclass(frozen=True, eq=False)
class PixelTrees:
    """Trees end to end, each numbered level by level. A pixel goes left up to the threshold."""

    sizes: np.ndarray  # nodes in each tree
    is_split: np.ndarray
    tests: np.ndarray  # for each node; zeros at a leaf
    thresholds: np.ndarray  # float32; infinite at a leaf
    _last_records: list = field(default_factory=lambda: [(None, None)], init=False)

    @classmethod
    def of(cls, growing: GrowingTree, pool: np.ndarray) -> tuple[Self, np.ndarray]:
        """One tree, and its nodes' records in the growing tree."""
        splits, _, places = finish(growing)
        sizes = np.array([len(places)])
        tree = cls._of_splits(sizes, splits.is_split, pool[splits.column], splits.threshold)
        return tree, growing.nodes[places]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = [(part.sizes, part.is_split, part.tests, part.thresholds) for part in parts]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    @classmethod
    def _of_splits(cls, sizes: Any, is_split: Any, own_tests: Any, own_thresholds: Any) -> Self:
        tests = np.zeros((len(is_split), TEST_WIDTH), np.int16)
        thresholds = np.full(len(is_split), np.inf, np.float32)
        tests[is_split], thresholds[is_split] = own_tests, own_thresholds
        return cls(sizes, is_split, tests, thresholds)

    @functools.cached_property
    def roots(self) -> np.ndarray:
        return starts_of(self.sizes)[:-1]

    @functools.cached_property
    def children(self) -> np.ndarray:
        """The left one; the right one is next. A leaf is its own left child."""
        trees = np.repeat(np.arange(len(self.sizes)), self.sizes)
        lefts = 2 * starts_of(self.is_split)[:-1] + trees + 1
        return np.where(self.is_split, lefts, np.arange(len(trees))).astype(np.uint32)

    @functools.cached_property
    def depths(self) -> np.ndarray:
        depths, level = np.full(len(self.is_split), -1), self.roots
        for depth in range(DEEPEST + 1):
            depths[level] = depth
            level = (self.children[level[self.is_split[level]], None] + [0, 1]).ravel()
        return depths

    def counts(self) -> dict[str, int]:
        n_leaves, depth = int((~self.is_split).sum()), int(self.depths.max())
        return {"n_trees": len(self.sizes), "n_leaves": n_leaves, "depth": depth}

    def _records_for(self, maps: Any) -> np.ndarray:
        """The last are kept, since tiles and frames tend to have one layout."""
        layout, records = self._last_records[0]
        if layout != maps.layout:
            records = maps.records(self.tests, self.thresholds, self.children)
            self._last_records[0] = maps.layout, records
        return records

    def visit(
        self,
        maps: Any,
        pixels: Any,
        roots: np.ndarray,
        depth: int,
        use: Callable[[int, np.ndarray], None],
        n_threads: int,
    ) -> None:
        """Call `use(first, nodes)` for runs of the pixels; `nodes` is (roots, pixels)."""
        records, count = self._records_for(maps), pixels.count
        size = -(-_VISITS_PER_JOB // len(roots) // pixels.grain) * pixels.grain

        def work(first: int) -> None:
            checkpoint()
            nodes = np.empty((len(roots), min(size, count - first)), np.uint32)
            _find_nodes(pixels, first, records, roots, depth, nodes, np.empty(SPARE, np.int64))
            use(first, nodes)

        run_all(work, range(0, count, size), n_threads)

    def to_state(self) -> dict[str, np.ndarray]:
        return {
            "sizes": narrowed(self.sizes),
            "is_split": np.packbits(self.is_split),
            "tests": self.tests[self.is_split],
            "thresholds": self.thresholds[self.is_split],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], family: Any, n_context: int) -> Self:
        """Raises ValueError unless every pixel ends in a leaf, and every probe on the maps."""
        sizes = widened(state["sizes"], np.int32, (len(state["sizes"]),)).astype(np.int64)
        require(0 < len(sizes) <= MOST_TREES and (sizes % 2).all(), "a tree has the wrong size")
        n_nodes, n_splits = int(sizes.sum()), int((sizes // 2).sum())
        bits = widened(state["is_split"], np.uint8, (-(-n_nodes // 8),))
        is_split, tests = np.unpackbits(bits, count=n_nodes).astype(bool), state["tests"]
        counts = np.add.reduceat(is_split, starts_of(sizes)[:-1], dtype=np.int64)
        require((counts == sizes // 2).all(), "a tree has the wrong shape")
        has_tests = tests.dtype == np.int16 and tests.shape == (n_splits, TEST_WIDTH)
        require(has_tests, "it has no tests")
        planes = range(family.n_planes(n_context))
        for probe in (tests[:, FIRST:SECOND].astype(int), tests[:, SECOND:WEIGHT].astype(int)):
            require(np.isin(probe[:, 0], planes).all(), "a plane is lost")
            require((np.abs(probe[:, 1:]) <= family.reach).all(), "a probe reaches too far")
        require(np.isin(tests[:, WEIGHT], (-1, 0, 1)).all(), "a probe has the wrong weight")
        thresholds = widened(state["thresholds"], np.float32, (n_splits,))
        require(np.isfinite(thresholds).all(), "a threshold is not a number")
        trees = cls._of_splits(sizes, is_split, tests, thresholds)
        require((trees.depths >= 0).all(), "a tree has the wrong shape")
        return trees


@kernel
def _find_nodes(
    pixels: Any, first: int, records: Any, roots: Any, depth: int, nodes: Any, spare: np.ndarray
) -> None:
    """`nodes` is (trees, pixels)."""
    for tree in range(len(roots)):
        descend(pixels, first, records, roots[tree], depth, DescentBuffers(nodes[tree], spare))
