"""The generalised Hough transform: leaves cast votes, whose smoothed peaks are detections."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..._runtime.kernels import kernel, signed, unsigned
from ..arrays import narrowed, require, starts_of, widened
from ..detection.search import octaves_of
from ..imaging.bands import by_band
from ..imaging.resize import resized
from ..pixels.families import family_from_state, tiles_of
from ..pixels.forest import DEEPEST, PixelTrees
from ..pixels.intensity import IntensityFeatures

# These are part of the model format.
WHOLE_VOTE = 1024  # integers add up the same in any order
MOST_VOTES = 24  # of a leaf
_BLUR = 0.035  # the deviation of the smoothing, over the root of the window's area

_PIXELS_PER_TILE = 1_000_000
_FEWEST_IN_BAND, _MOST_IN_BAND = 15_000, 150_000  # pixels
_LEAST_PEAK = 1e-3


class OffsetVotes(NamedTuple):
    """Each node adds its amount at each of its offsets from a patch."""

    counts: np.ndarray  # int32
    amounts: np.ndarray  # uint32
    offsets: np.ndarray  # (n, 2) int16, across and down


@dataclass(eq=False)
class HoughForest:
    """Trees of pixel tests, whose leaves hold offsets from a patch to the object's centre."""

    window: tuple[int, int]
    family: IntensityFeatures
    trees: PixelTrees
    votes: OffsetVotes

    def __post_init__(self) -> None:
        self.n_planes, self._starts = self.family.n_inputs, starts_of(self.votes.counts)

    @classmethod
    def joined(cls, forests: Sequence[Self]) -> Self:
        votes = OffsetVotes(*map(np.concatenate, zip(*(one.votes for one in forests), strict=True)))
        trees = PixelTrees.joined([one.trees for one in forests])
        return cls(forests[0].window, forests[0].family, trees, votes)

    def accumulate(self, planes: np.ndarray, n_threads: int) -> np.ndarray:
        """The Hough image: the votes' sum at each pixel, with a window's margin all around."""
        (across, down), (height, width) = self.window, planes.shape[1:]
        totals = np.zeros((height + 2 * down, width + 2 * across), np.uint32)
        votes, lock = (self._starts, self.votes.amounts), threading.Lock()

        def cast(
            start: np.ndarray,
            end: np.ndarray,
            steps: np.ndarray,
            row: int,
            first: int,
            nodes: np.ndarray,
        ) -> None:
            """Into sums of its own, so that threads wait for each other only to add those."""
            top, nodes = start[1] + first // row, nodes.reshape(len(nodes), -1, row)
            extent = min(nodes.shape[1], end[1] - top), end[2] - start[2]
            reached = totals[top : top + extent[0] + 2 * down, start[2] : end[2] + 2 * across]
            own, stride = np.zeros(reached.shape, np.uint32), reached.shape[1]
            _cast_votes(nodes, extent, *votes, steps, down * stride + across, stride, own.ravel())
            with lock:
                reached += own

        tiles = tiles_of(self.family, planes[:, None], 0, _PIXELS_PER_TILE, n_threads)
        for start, end, maps in tiles:
            grid, stride = maps.grid(0), np.int64(end[2] - start[2] + 2 * across)
            steps = self.votes.offsets[:, 0] + self.votes.offsets[:, 1] * stride
            use = functools.partial(cast, start, end, steps, grid.width)
            self.trees.visit(maps, grid, self.trees.roots, DEEPEST, use, n_threads)
        return totals

    def scores(self, planes: np.ndarray, n_threads: int) -> np.ndarray:
        """For each pixel, about the share of a window's patches that vote for it as the centre."""
        from scipy import ndimage  # slow to import

        (across, down), blur = self.window, _BLUR * math.sqrt(math.prod(self.window))
        totals = self.accumulate(planes, n_threads)[down:-down, across:-across]
        unit = 2 * math.pi * blur**2 / (WHOLE_VOTE * len(self.trees.sizes) * across * down)
        weights = np.exp(
            -0.5 / (blur * blur) * np.arange(-(reach := int(3 * blur + 0.5)), reach + 1) ** 2
        )
        weights /= weights.sum()

        def smooth(lines: np.ndarray, axis: int) -> np.ndarray:
            lines = lines.astype(np.float32, copy=False)
            smoothed = ndimage.correlate1d(lines, weights, axis, mode="constant")
            return smoothed * np.float32(unit) if axis else smoothed

        return _along_both_axes(smooth, totals, n_threads)

    def score_maps(
        self, planes: np.ndarray, scales: np.ndarray, n_threads: int
    ) -> Iterator[np.ndarray]:
        """Of the image shrunk by each scale at which it still holds most of a window."""
        sources, octaves = octaves_of(planes, scales, n_threads)
        for scale, octave in zip(scales, octaves, strict=True):
            width, height = (round(side / scale) for side in planes.shape[:0:-1])
            if width >= 0.75 * self.window[0] and height >= 0.75 * self.window[1]:
                level = resized(sources[octave], (width, height), n_threads)
                yield self.scores(level, n_threads)

    def candidates(
        self, planes: np.ndarray, scales: np.ndarray, scale_factor: float, n_threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        from scipy import ndimage

        found, near = [np.empty((0, 5))], [side // 4 * 2 + 1 for side in self.window[::-1]]

        def highest(lines: np.ndarray, axis: int) -> np.ndarray:
            return ndimage.maximum_filter1d(lines, near[axis], axis).clip(_LEAST_PEAK)

        for scores in self.score_maps(planes, scales, n_threads):
            is_peak = scores == _along_both_axes(highest, scores, n_threads)
            y, x = np.divmod(np.flatnonzero(is_peak), scores.shape[1])
            zoom = np.divide(planes.shape[1:], scores.shape)[::-1]
            corners = (np.column_stack([x, y]) - np.array(self.window) // 2) * zoom
            sizes = np.broadcast_to(self.window * zoom, corners.shape)
            found.append(np.column_stack([corners, sizes, scores[y, x]]))
        rows = np.concatenate(found)
        return rows[:, :4], rows[:, 4]

    def to_state(self) -> dict[str, Any]:
        counts, amounts, offsets = self.votes
        votes = {"counts": narrowed(counts), "amounts": narrowed(amounts), "offsets": offsets}
        return {
            "window": list(self.window),
            "family": self.family._asdict(),
            "trees": self.trees.to_state(),
            "votes": votes,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Raises ValueError unless every probe and every vote stays within its margin."""
        (width, height), family = state["window"], family_from_state(state["family"], False, 0)
        has_window = all(type(side) is int and 0 < side <= 1024 for side in (width, height))
        require(has_window, "it has no window")
        assert isinstance(family, IntensityFeatures)
        require(family.n_inputs in (1, 3) and not family.is_volume, "its channels are wrong")
        trees, votes = PixelTrees.from_state(state["trees"], family, 0), state["votes"]
        counts = widened(votes["counts"], np.int32, trees.is_split.shape)
        amounts, offsets = widened(votes["amounts"], np.uint32, counts.shape), votes["offsets"]
        require(counts.max() <= MOST_VOTES and amounts.max() <= WHOLE_VOTE, "a leaf votes too much")
        require(offsets.dtype == np.int16 and offsets.shape == (counts.sum(), 2), "votes are lost")
        require((np.abs(offsets.astype(int)) <= (width, height)).all(), "a vote goes too far")
        return cls((width, height), family, trees, OffsetVotes(counts, amounts, offsets.copy()))


def _along_both_axes(
    filter_: Callable[[np.ndarray, int], np.ndarray], image: np.ndarray, n_threads: int
) -> np.ndarray:
    """A separable filter, as float32: down the columns, and then along the rows."""
    result, (height, width) = np.empty(image.shape, np.float32), image.shape

    def down(columns: slice) -> None:
        result[:, columns] = filter_(image[:, columns], 0)

    def across(rows: slice) -> None:
        result[rows] = filter_(result[rows], 1)

    pixels = min(max(image.size // 16, _FEWEST_IN_BAND), _MOST_IN_BAND)
    by_band(down, width, height, n_threads, pixels)
    by_band(across, height, width, n_threads, pixels)
    return result


@kernel
def _cast_votes(
    nodes: np.ndarray,
    extent: tuple[int, int],
    starts: np.ndarray,
    amounts: np.ndarray,
    steps: np.ndarray,
    corner: int,
    stride: int,
    totals: np.ndarray,
) -> None:
    """`nodes` is (trees, rows, columns), of which `extent` count; the first is at `corner`."""
    for tree in range(len(nodes)):
        for y in range(extent[0]):
            for x in range(extent[1]):
                node, place = signed(nodes[tree, y, x]), corner + y * stride + x
                amount = amounts[unsigned(node)]
                for vote in range(starts[unsigned(node)], starts[unsigned(node + 1)]):
                    totals[unsigned(place + steps[unsigned(vote)])] += amount
