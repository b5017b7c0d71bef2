"""The generalised Hough transform: leaves cast votes, whose smoothed peaks are detections."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.threads import checkpoint, run_all
from ..arrays import narrowed, require, starts_of, widened
from ..detection.search import octaves_of
from ..imaging.bands import by_band
from ..imaging.resize import resized
from ..pixels.families import family_from_state, tiles_of
from ..pixels.forest import PixelTrees
from ..pixels.intensity import IntensityFeatures, IntensityMaps
from .peaks import peaks_of, smoothed

Result = TypeVar("Result")

# These are part of the model format.
WHOLE_VOTE = 1024  # integers add up the same in any order
MOST_VOTES = 24  # of a leaf
_BLUR = 0.035  # the deviation of the smoothing, over the root of the window's area

_PIXELS_PER_TILE = 1_000_000
_LARGEST_JOB = 4_000_000  # pixels of a level, since each thread would need the memory
_VISITS_PER_BAND = 150_000  # patches times trees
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
    step: int  # pixels from one of a tree's patches to the next

    def __post_init__(self) -> None:
        self.n_planes, self._starts = self.family.n_inputs, starts_of(self.votes.counts)
        self._offsets = (self.votes.offsets + np.array(self.window)).T.copy()  # past the margin

    @classmethod
    def joined(cls, forests: Sequence[Self]) -> Self:
        votes = OffsetVotes(*map(np.concatenate, zip(*(one.votes for one in forests), strict=True)))
        trees = PixelTrees.joined([one.trees for one in forests])
        return cls(forests[0].window, forests[0].family, trees, votes, forests[-1].step)

    def accumulate(self, planes: np.ndarray, n_threads: int) -> np.ndarray:
        """The Hough image: the votes' sum at each pixel, with a window's margin all around."""
        (across, down), (height, width) = self.window, planes.shape[1:]
        totals = np.zeros((height + 2 * down, width + 2 * across), np.uint32)
        tiles = tiles_of(self.family, planes[:, None], 0, _PIXELS_PER_TILE, n_threads)
        for start, end, maps in tiles:
            reached = totals[start[1] : end[1] + 2 * down, start[2] : end[2] + 2 * across]
            self._add_votes(maps, start[:0:-1], reached, n_threads)
        return totals

    def _add_votes(
        self, maps: IntensityMaps, corner: np.ndarray, totals: np.ndarray, n_threads: int
    ) -> None:
        """Of a tile, whose `corner` is at that x and y of the image. `totals` has margins."""
        down, (_, height, width) = self.window[1], maps.shapes[0].tolist()
        trees, grid, stride, lock = self.trees, maps.grid(0), totals.shape[1], threading.Lock()
        records = maps.records(trees.tests, trees.thresholds, trees.children)
        (across, below), numbers = self._offsets, np.arange(len(trees.roots))
        votes = self._starts, self.votes.amounts, across + below * stride
        # Each tree has its own lattice, so that together they see most pixels.
        phases = np.column_stack([numbers, numbers + numbers // self.step]) - corner

        def cast(rows: slice) -> None:
            """Into sums of its own, so that threads wait for each other only to add those."""
            checkpoint()
            top, bottom, _ = rows.indices(height)
            own = np.zeros((bottom - top + 2 * down, stride), np.uint32)
            firsts, buffers = (phases - (0, top)) % self.step, np.empty((3, width), np.uint32)
            start = int(grid.starts[0]) + top * grid.stride
            band = _Band(grid.values, start, grid.stride, width, bottom - top)
            _cast_votes(
                band, records, trees.roots, firsts, self.step, votes, buffers, stride, own.ravel()
            )
            with lock:
                totals[top : bottom + 2 * down] += own

        by_band(cast, height, width, n_threads, _VISITS_PER_BAND * self.step**2 // len(numbers))

    def scores(self, planes: np.ndarray, n_threads: int) -> np.ndarray:
        """For each pixel, about the share of a window's patches that vote for it as the centre."""
        area = math.prod(self.window)
        blur, n_visits = _BLUR * math.sqrt(area), len(self.trees.sizes) * area / self.step**2
        unit = 2 * math.pi * blur**2 / (WHOLE_VOTE * n_visits)
        return smoothed(self.accumulate(planes, n_threads), self.window, blur, unit, n_threads)

    def for_each_level(
        self,
        use: Callable[[np.ndarray, int], Result],
        planes: np.ndarray,
        scales: np.ndarray,
        n_threads: int,
    ) -> list[Result]:
        """`use(scores, n_threads)` at each scale at which the image holds most of a window."""
        sources, octaves = octaves_of(planes, scales, n_threads)
        sizes = np.rint(planes.shape[:0:-1] / scales[:, None]).astype(int)
        fits = (sizes >= 0.75 * np.array(self.window)).all(axis=1)
        levels = list(zip(octaves[fits], map(tuple, sizes[fits].tolist()), strict=True))

        def work(level: tuple[int, Any], n_own: int = 1) -> Result:
            return use(self.scores(resized(sources[level[0]], level[1], n_own), n_own), n_own)

        # A small level takes one thread. The large ones, which come first, each take all.
        pixels = sizes[fits].prod(axis=1)
        n_large = np.count_nonzero(pixels > min(pixels.sum() / n_threads, _LARGEST_JOB))
        results = [work(level, n_threads) for level in levels[:n_large]]
        return results + run_all(work, levels[n_large:], n_threads)

    def candidates(
        self, planes: np.ndarray, scales: np.ndarray, scale_factor: float, n_threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        reach = self.window[0] // 4, self.window[1] // 4

        def boxes_at_peaks(scores: np.ndarray, n_own: int) -> np.ndarray:
            y, x = peaks_of(scores, reach, _LEAST_PEAK, n_own)
            zoom = np.divide(planes.shape[1:], scores.shape)[::-1]
            corners = (np.column_stack([x, y]) - np.array(self.window) // 2) * zoom
            sizes = np.broadcast_to(self.window * zoom, corners.shape)
            return np.column_stack([corners, sizes, scores[y, x]])

        found = self.for_each_level(boxes_at_peaks, planes, scales, n_threads)
        rows = np.concatenate([np.empty((0, 5)), *found])
        return rows[:, :4], rows[:, 4]

    def to_state(self) -> dict[str, Any]:
        counts, amounts, offsets = self.votes
        votes = {"counts": narrowed(counts), "amounts": narrowed(amounts), "offsets": offsets}
        return {
            "window": list(self.window),
            "family": self.family._asdict(),
            "trees": self.trees.to_state(),
            "votes": votes,
            "step": self.step,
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
        step = state.get("step", 1)
        require(type(step) is int and 0 < step <= min(width, height), "its patches have no step")
        return cls(
            (width, height), family, trees, OffsetVotes(counts, amounts, offsets.copy()), step
        )


class _Band(NamedTuple):
    """Some rows of a tile's feature maps."""

    values: np.ndarray
    start: int
    stride: int
    width: int
    height: int


@kernel
def _cast_votes(
    band: _Band,
    records: np.ndarray,
    roots: np.ndarray,
    firsts: np.ndarray,
    step: int,
    votes: tuple[np.ndarray, np.ndarray, np.ndarray],
    buffers: np.ndarray,
    stride: int,
    totals: np.ndarray,
) -> None:
    """A tree takes every `step`th patch, across and down, from its x and y in `firsts`."""
    starts, amounts, jumps = votes
    nodes, columns, leaves = buffers[0], buffers[1], buffers[2]
    for tree in range(len(roots)):
        left = firsts[tree, 0]
        count = (band.width - left + step - 1) // step
        for y in range(firsts[tree, 1], band.height, step):
            for at in range(count):
                nodes[at], columns[at] = roots[tree], left + at * step
            _descend(band.values, band.start + y * band.stride, records, count, buffers)
            n_voting = 0
            for x in range(left, band.width, step):
                columns[unsigned(n_voting)] = x
                n_voting += amounts[leaves[unsigned(x)]] > 0
            for at in range(n_voting):
                leaf, place = signed(leaves[columns[at]]), y * stride + columns[at]
                amount = amounts[unsigned(leaf)]
                for vote in range(starts[unsigned(leaf)], starts[unsigned(leaf + 1)]):
                    totals[unsigned(place + jumps[unsigned(vote)])] += amount


@inline
def _descend(values: np.ndarray, row: int, records: Any, count: int, buffers: np.ndarray) -> None:
    """A row's patches step down together, without branches, and each drops out at its leaf."""
    nodes, columns, leaves = buffers[0], buffers[1], buffers[2]
    while count:
        n_left = 0
        for at in range(count):
            node, x = nodes[unsigned(at)], columns[unsigned(at)]
            record, place = records[node], row + x
            second = signed(values[unsigned(place + record.second)])
            response = signed(values[unsigned(place + record.first)]) + record.weight * second
            nodes[unsigned(n_left)] = record.child + (response > record.threshold)
            columns[unsigned(n_left)], leaves[x] = x, node
            n_left += record.child != node
        count = n_left
