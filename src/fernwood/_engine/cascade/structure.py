"""A cascade as flat arrays, and the checks that let kernels read them unchecked."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import require

LONGEST_SIDE = 1024
MOST_WINDOW_PIXELS = 65_536  # so their sum of squares fits uint32, and their sum float32
MOST_STAGES = 10_000
MOST_NODES = 100_000
MOST_FEATURES = 100_000


class HaarFeatures(NamedTuple):
    """Haar-like features: weighted sums of up to three rectangles.

    A tilted rectangle has its top corner at x, y. Its width runs down to the right from there,
    and its height down to the left.
    """

    rects: np.ndarray  # (features, 3, 4) int32 x, y, width, height; zeros where the weight is 0
    weights: np.ndarray  # (features, 3) float32
    tilted: np.ndarray  # (features,) bool

    def are_inside(self, width: int, height: int) -> np.ndarray:
        """Whether each lies within the window. Raises ValueError if the arrays are damaged."""
        count = _count(self.rects, "features", MOST_FEATURES)
        _check_array(self.rects, "rectangles", np.int32, count, 3, 4)
        _check_array(self.weights, "weights", np.float32, count, 3)
        _check_array(self.tilted, "tilt flags", np.bool_, count)
        require(not self.rects[self.weights == 0].any(), "a rectangle has no weight")
        x, y, across, down = self.rects.astype(np.int64).T
        left, bottom = x - self.tilted * down, y + down + self.tilted * across
        is_inside = (left >= 0) & (x + across <= width) & (bottom <= height)
        return is_inside.all(axis=0) & (self.rects >= 0).all(axis=(1, 2))


class LbpFeatures(NamedTuple):
    """Grids of 3 by 3 cells, in which each outer cell's sum is compared with the centre's."""

    cells: np.ndarray  # (features, 4) int32 x, y, width, height of the top-left cell

    def are_inside(self, width: int, height: int) -> np.ndarray:
        count = _count(self.cells, "features", MOST_FEATURES)
        _check_array(self.cells, "cells", np.int32, count, 4)
        x, y, across, down = self.cells.astype(np.int64).T
        is_inside = (x + 3 * across <= width) & (y + 3 * down <= height)
        return is_inside & (self.cells >= 0).all(axis=1)


class ChannelFeatures(NamedTuple):
    """Normalised differences `(a - b) / (a + b)` of two blocks, each the mean of one channel.

    A block of octave 0, 1 or 2 is 1, 2 or 4 cells wide and high, and a cell is 2 pixels. Cells
    start one pixel inside the window, so that no gradient depends on what is outside it.
    """

    blocks: np.ndarray  # (features, 2, 4) uint16: channel, octave, and x and y in cells

    def are_inside(self, width: int, height: int) -> np.ndarray:
        count = _count(self.blocks, "features", MOST_FEATURES)
        _check_array(self.blocks, "blocks", np.uint16, count, 2, 4)
        channel, octave, x, y = self.blocks.astype(np.int64).T
        require(channel.max() < N_CHANNELS and octave.max() < N_BLOCK_SIZES, "a channel is unknown")
        across, down = cells_in((width, height))
        return ((x + 2**octave <= across) & (y + 2**octave <= down)).all(axis=0)


CONSTANT, BRIGHTNESS, GRADIENT = range(3)  # channels; six orientations follow, and two tints
FIRST_TINT, N_CHANNELS, N_BLOCK_SIZES = 9, 11, 3
DEEPEST_SOFT_TREE = 4


def cells_in(window: tuple[int, int]) -> tuple[int, int]:
    return window[0] // 2 - 1, window[1] // 2 - 1


def full_tree(depth: int) -> np.ndarray:
    """The `children` of a tree whose leaves are all at one depth, numbered level by level."""
    n_nodes, children = 2**depth - 1, np.arange(1, 2 ** (depth + 1) - 1, dtype=np.int32)
    return np.where(children < n_nodes, children, n_nodes - children).reshape(-1, 2)


class Cascade(NamedTuple):
    """Stages, their trees and the trees' nodes, each laid end to end.

    A node takes its first child if its feature is below the threshold, or if its LBP code's
    bit is set in the subset. A child node's number is greater than its parent's.

    A cascade of channel features is soft: a stage is one full tree, and adds to the sum of the
    stages before it.

    The names of the fields, here and in the features, are keys in model files.
    """

    window: tuple[int, int]  # width, height
    features: HaarFeatures | LbpFeatures | ChannelFeatures
    stage_sizes: np.ndarray  # int32, trees in each stage
    stage_thresholds: np.ndarray  # float32, as in OpenCV's files: its epsilon is not subtracted
    tree_sizes: np.ndarray  # int32, nodes in each tree; it has one more leaf
    node_features: np.ndarray  # (nodes,) int32
    tests: np.ndarray  # (nodes,) float32 thresholds; for LBP (nodes, 8) uint32 subsets
    children: np.ndarray  # (nodes, 2) int32: >0 a node of the same tree, <=0 minus a leaf's number
    leaves: np.ndarray  # float32, tree after tree

    @property
    def kind(self) -> str:
        return next(name for name, kind in KINDS.items() if isinstance(self.features, kind))

    @property
    def is_soft(self) -> bool:
        return isinstance(self.features, ChannelFeatures)

    @property
    def n_planes(self) -> int:
        """Of the images that it reads: 3 if it looks at colour, else 1."""
        return 3 if self.is_soft and (self.features[0][..., 0] >= FIRST_TINT).any() else 1

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"kind": self.kind, "features": self.features._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Raises ValueError if the state is damaged. The arrays are writable copies."""
        try:
            require(state["kind"] in KINDS, "its features are of an unknown kind")
            kind = KINDS[state["kind"]]
            cascade = cls(
                tuple(state["window"]),
                kind(*(np.array(state["features"][name], order="C") for name in kind._fields)),
                *(np.array(state[name], order="C") for name in cls._fields[2:]),
            )
        except (LookupError, TypeError):
            raise ValueError("a part of its cascade is missing") from None
        check(cascade)
        return cascade


KINDS: dict[str, Any] = {"haar": HaarFeatures, "lbp": LbpFeatures, "channels": ChannelFeatures}


def joined(first: Cascade, second: Cascade) -> Cascade:
    """The stages of one and then of the other, in a window that holds both."""
    second = second._replace(node_features=second.node_features + len(first.features[0]))
    features = map(np.concatenate, zip(first.features, second.features, strict=True))
    arrays = map(np.concatenate, zip(first[2:], second[2:], strict=True))
    width, height = map(max, first.window, second.window)
    return Cascade((width, height), type(first.features)(*features), *arrays)


def check(cascade: Cascade) -> None:
    """Raises ValueError unless every array is C-ordered and every index and rectangle in range."""
    _check_window(cascade.window)
    n_nodes = _check_sizes(cascade)
    require(type(cascade.features) in KINDS.values(), "its features are of an unknown kind")
    width, height = cascade.window
    is_inside = cascade.features.are_inside(width, height)
    complaint = f"feature {is_inside.argmin()} reaches outside the {width}x{height} window"
    require(is_inside.all(), complaint)
    if cascade.kind == "lbp":
        _check_array(cascade.tests, "subsets", np.uint32, n_nodes, 8)
    else:
        _check_array(cascade.tests, "node thresholds", np.float32, n_nodes)
    _check_array(cascade.node_features, "feature numbers", np.int32, n_nodes)
    is_known = (cascade.node_features >= 0) & (cascade.node_features < len(cascade.features[0]))
    require(is_known.all(), "a node reads a feature that is not there")
    _check_array(cascade.leaves, "leaves", np.float32, n_nodes + len(cascade.tree_sizes))
    _check_array(cascade.children, "children", np.int32, n_nodes, 2)
    _check_trees(cascade.tree_sizes, cascade.children)
    if cascade.is_soft:
        _check_soft(cascade)


def _check_array(array: Any, name: str, dtype: Any, *shape: int) -> None:
    is_plain = isinstance(array, np.ndarray) and array.flags.c_contiguous
    require(is_plain and array.dtype == dtype, f"its {name} have the wrong type")
    require(array.shape == shape, f"its {name} have the wrong size")
    require(np.isfinite(array).all(), f"one of its {name} is not a finite number")


def _count(array: Any, name: str, most: int) -> int:
    require(isinstance(array, np.ndarray) and array.ndim > 0, f"its {name} have the wrong type")
    require(len(array) > 0, f"it has no {name}")
    require(len(array) <= most, f"it has more than {most:,} {name}")
    return len(array)


def _check_window(window: Any) -> None:
    is_pair = isinstance(window, tuple) and [type(side) for side in window] == [int, int]
    require(is_pair, "its window is not two whole numbers")
    width, height = window
    require(min(window) >= 3, f"its window, {width}x{height}, is smaller than 3x3")
    require(
        max(window) <= LONGEST_SIDE and width * height <= MOST_WINDOW_PIXELS,
        f"its window, {width}x{height}, is over the limit of {LONGEST_SIDE:,} pixels a side "
        f"and {MOST_WINDOW_PIXELS:,} in all",
    )


def _check_sizes(cascade: Cascade) -> int:
    """The number of nodes."""
    n_stages = _count(cascade.stage_sizes, "stages", MOST_STAGES)
    _check_array(cascade.stage_sizes, "stages", np.int32, n_stages)
    _check_array(cascade.stage_thresholds, "stage thresholds", np.float32, n_stages)
    require((cascade.stage_sizes > 0).all(), "a stage has no trees")
    _check_array(cascade.tree_sizes, "trees", np.int32, int(cascade.stage_sizes.sum()))
    require((cascade.tree_sizes > 0).all(), "a tree has no nodes")
    n_nodes = int(cascade.tree_sizes.sum())
    require(n_nodes <= MOST_NODES, f"it has more than {MOST_NODES:,} nodes")
    return n_nodes


def _check_soft(cascade: Cascade) -> None:
    trees = {2**depth - 1: full_tree(depth) for depth in range(1, DEEPEST_SOFT_TREE + 1)}
    expected = [trees.get(size, trees[1]) for size in cascade.tree_sizes.tolist()]
    is_full = np.array_equal(cascade.children, np.concatenate(expected))
    require(is_full and (cascade.stage_sizes == 1).all(), "a soft stage is not one full tree")
    require(np.abs(cascade.leaves).max() < 1e30, "a leaf is too large")


def _check_trees(tree_sizes: np.ndarray, children: np.ndarray) -> None:
    complaint = "its nodes do not form trees"
    children = children.astype(np.int64)
    roots = np.cumsum(tree_sizes) - tree_sizes
    tree = np.repeat(np.arange(len(tree_sizes)), tree_sizes)[:, None]
    size, root = tree_sizes[tree], roots[tree]
    parent = np.arange(len(children))[:, None] - root
    is_node = children > 0
    in_range = np.where(is_node, (children > parent) & (children < size), -children <= size)
    require(in_range.all(), complaint)
    # A tree of n nodes has 2n places for children, to be filled by n - 1 nodes and n + 1 leaves.
    places = 2 * root + np.where(is_node, size + children, -children)
    require((np.bincount(places.ravel()) == 1).all(), complaint)
