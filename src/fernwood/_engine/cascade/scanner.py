"""The sliding-window scanner: prepares a cascade, and shares a pyramid among threads."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import read_only
from ..._runtime.threads import checkpoint, run_all
from ..arrays import starts_of
from ..detection.nms import merge_boxes
from ..detection.search import DEFAULT_SCALE_FACTOR, Proposals
from ..imaging.resize import STRIDE, new_resampler, rounded_up
from . import channels, haar, lbp
from .pyramid import Levels, overhangs_of, pyramid_of
from .roles import FeatureSetup, Tile
from .stages import hard_stages, soft_stages
from .structure import Cascade, joined
from .tiles import ScanBuffers, Tiling, new_strip, scan_bands

_FAMILIES: dict[str, Any] = {"haar": haar, "lbp": lbp, "channels": channels}
_TILE = (256, 128)  # pixels over which windows start, for windows of up to a third of that
_FEWEST_WINDOWS_PER_JOB, _MOST_WINDOWS_PER_JOB = 10_000, 300_000


class Hits(NamedTuple):
    """Windows that passed, by level, then row, then column."""

    levels: np.ndarray
    corners: np.ndarray  # (n, 2), x and y in the level
    scores: np.ndarray
    cascades: np.ndarray


class _Job(NamedTuple):
    source: int
    step: int
    bands: np.ndarray


class Scanner:
    """Safe to share between threads: each job borrows working space of its own.

    Soft cascades may come with `others`, which read the same pyramid and channels. With
    `finds_cut`, windows hang far over the border.
    """

    def __init__(
        self,
        cascade: Cascade,
        as_opencv: bool = False,
        others: Sequence[Cascade] = (),
        finds_cut: bool = False,
    ) -> None:
        cascades = [cascade, *others]
        self.cascade, self.finds_cut = functools.reduce(joined, cascades), finds_cut
        self.windows, self.n_planes = [one.window for one in cascades], self.cascade.n_planes
        self._stages = stages_of(self.cascade, as_opencv, [len(one.tree_sizes) for one in cascades])
        self._first_stages = np.array([0, len(self._stages.starts) - 1])
        if others:
            first_trees = starts_of([len(one.tree_sizes) for one in cascades])
            self._first_stages = np.searchsorted(self._stages.starts, first_trees)
        self._tile = [
            side * -(-3 * w // side) for side, w in zip(_TILE, self.cascade.window, strict=True)
        ]
        self._spare: dict[int, list[tuple[Any, Tiling, ScanBuffers]]] = {1: [], 2: []}

    def proposals(
        self,
        planes: np.ndarray,
        scales: np.ndarray,
        is_used: np.ndarray,
        scale_factor: float,
        n_threads: int,
    ) -> Proposals:
        """A score is the sum of the margins of the windows merged into a box."""
        windows, is_soft, finds_cut = np.array(self.windows), self.cascade.is_soft, self.finds_cut
        pyramid = pyramid_of(
            planes, windows, scales, is_coarse=is_soft, finds_cut=finds_cut, n_threads=n_threads
        )
        hits = self.scan(pyramid.sources, pyramid.levels, n_threads, is_used)
        own, overhangs = windows[hits.cascades], overhangs_of(windows, finds_cut)[hits.cascades]
        outside = np.maximum(-hits.corners, hits.corners + own - pyramid.levels.sizes[hits.levels])
        boxes = pyramid.boxes(hits.levels, hits.corners, own)
        owners = np.where((outside <= overhangs).all(axis=1), hits.cascades, -1)
        # A finer pyramid has more windows on each object.
        unit = math.log(min(scale_factor, 1.5)) / math.log(DEFAULT_SCALE_FACTOR)
        merged = (
            merge_boxes(boxes[owners == at], hits.scores[owners == at])
            for at in range(len(windows))
        )
        return Proposals.of([(means, totals * unit) for means, totals in merged])

    def scan(
        self,
        sources: Sequence[np.ndarray],
        levels: Levels,
        n_threads: int,
        is_used: np.ndarray | None = None,
    ) -> Hits:
        """`sources` are the (planes, height, width) images that the levels are resized from.

        `is_used`, as (levels, cascades), says which scan which. By default all do.
        """
        bits, n_levels = 1 << np.arange(len(self.windows)), len(levels.steps)
        masks = np.full(n_levels, -1) if is_used is None else is_used[:n_levels] @ bits
        sources = [read_only(source, np.uint8) for source in sources]
        found = run_all(
            lambda job: self._run(job, sources[job.source]),
            self._jobs(levels, masks, n_threads),
            n_threads,
        )
        hits = np.concatenate([np.empty((0, 5)), *(part for parts in found for part in parts)])
        hits = hits[np.lexsort((hits[:, 1], hits[:, 2], hits[:, 0]))]
        whole = hits[:, [0, 1, 2, 4]].astype(np.int64)
        return Hits(whole[:, 0], whole[:, 1:3], hits[:, 3], whole[:, 3])

    def _jobs(self, levels: Levels, masks: np.ndarray, n_threads: int) -> list[_Job]:
        """Runs of bands. They shrink towards the end, so that threads finish together."""
        rows = self._tile[1] // levels.steps
        n_bands = -(-levels.counts[:, 1] // rows) * (levels.counts[:, 0] > 0) * (masks != 0)
        level = np.repeat(np.arange(len(rows)), n_bands)
        first_row = (np.arange(len(level)) - (n_bands.cumsum() - n_bands)[level]) * rows[level]
        bands = np.column_stack([levels.sizes, levels.starts, levels.counts, np.arange(len(rows))])
        bands = np.column_stack([bands, masks]).astype(np.int64, copy=False)[level]
        bands[:, 3] += first_row * levels.steps[level]
        bands[:, 5] = np.minimum(rows[level], bands[:, 5] - first_row)
        kinds = list(zip(levels.sources[level].tolist(), levels.steps[level].tolist(), strict=True))
        costs = (bands[:, 4] * bands[:, 5]).tolist()
        jobs, start, taken, left = [], 0, 0, sum(costs)
        for end, cost in enumerate(costs, 1):
            taken, left = taken + cost, left - cost
            is_fair = taken * 2 * (n_threads - 1) > left and taken >= _FEWEST_WINDOWS_PER_JOB
            is_full = is_fair or taken >= _MOST_WINDOWS_PER_JOB
            if is_full or kinds[end : end + 1] != [kinds[start]]:
                jobs.append(_Job(*kinds[start], bands[start:end]))
                start, taken = end, 0
        return jobs

    def _run(self, job: _Job, planes: np.ndarray) -> list[np.ndarray]:
        try:
            tests, tiling, work = self._spare[job.step].pop()
        except IndexError:
            tests, tiling, work = self._prepare(job.step)
        if len(work.resampler.line) <= planes.shape[2]:
            work = work._replace(
                resampler=new_resampler(planes.shape[2], work.tile.pixels.shape[2])
            )
        arguments = tests, self._stages, tiling, planes, job.bands, work
        work.cursor[:], found = 0, []
        while work.cursor[0] < len(job.bands):
            checkpoint()
            if count := scan_bands(*arguments):
                found.append(work.hits[:count].copy())
        self._spare[job.step].append((tests, tiling, work))
        return found

    def _prepare(self, step: int) -> tuple[Any, Tiling, ScanBuffers]:
        window, (across, down) = self.cascade.window, self._tile
        extent = across + window[0], down + window[1]
        setup, tile = prepare(self.cascade, extent, step, may_stack=True)
        most_windows = across // step, down // step
        work = ScanBuffers(
            new_resampler(0, extent[0]),
            tile,
            new_strip(most_windows[1]),
            np.empty((len(self.windows) * most_windows[0] * most_windows[1] + 10_000, 5)),
            np.zeros(2, np.int64),
        )
        layout = setup.row_stride, setup.is_stacked, self._first_stages
        return setup.tests, Tiling(step, most_windows, window, *layout), work


def stages_of(cascade: Cascade, as_opencv: bool = False, tree_counts: Sequence[int] = ()) -> Any:
    if cascade.is_soft:
        return soft_stages(cascade, tree_counts or [len(cascade.tree_sizes)])
    return hard_stages(cascade, as_opencv)


def prepare(
    cascade: Cascade, extent: tuple[int, int], step: int, may_stack: bool = False
) -> tuple[FeatureSetup, Tile]:
    setup = _FAMILIES[cascade.kind].prepare(cascade, extent, step, may_stack)
    # Vectors read a little past the pixels that matter.
    pixels = np.zeros((setup.n_planes, extent[1], rounded_up(extent[0]) + STRIDE), np.uint8)
    return setup, Tile(pixels, setup.table)
