"""Hard negative mining: the background windows that a cascade still takes for objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._runtime.threads import run_all
from ...detection.backgrounds import Background
from ...detection.examples import harden_some
from ...detection.search import n_scales
from ...imaging.resize import resized_parts
from ..pyramid import Levels, pyramid_of
from ..scanner import Scanner
from ..structure import Cascade

_SCALE_FACTOR = 1.25  # coarse, since neighbouring sizes show nearly the same
_MOST_VIEWS = 48  # of one background in one stage; beyond that they only repeat themselves
_VIEWS_PER_BATCH = 16  # fixed, so that the result does not depend on the threads
_OVERSAMPLING = 6  # a view is scanned far enough to find this many times its quota


class MinedNegatives(NamedTuple):
    patches: np.ndarray
    n_windows: int  # examined
    n_passed: int

    @property
    def rate(self) -> float:
        return float(self.n_passed / max(self.n_windows, 1))


@dataclass(frozen=True)
class NegativeMiner:
    backgrounds: Sequence[Background]
    augment: bool
    most_windows: float  # to examine in one call
    n_threads: int
    check_time: Callable[[], None]  # raises when time is up
    scale_span: tuple[float, float] | None = None  # that the detector will scan, if it is known
    finds_cut: bool = False
    are_hard: bool = False  # some views, as are some of the examples

    def mine(
        self,
        cascade: Cascade,
        count: int,
        known: np.ndarray,
        rate: float,
        random: np.random.Generator,
    ) -> MinedNegatives:
        """Up to `count` distinct patches, none of them `known`. About `rate` of windows pass."""
        scanner, n_images = Scanner(cascade), len(self.backgrounds)
        order, share = random.permutation(n_images), max(-(-count // n_images), 8)
        found = dict.fromkeys(map(bytes, known))
        wanted, n_known, n_windows, n_passed = len(found) + count, len(found), 0, 0
        n_views = n_images * (_MOST_VIEWS if self.augment else 8)
        for first in range(0, n_views, _VIEWS_PER_BATCH):
            if len(found) >= wanted or n_windows >= self.most_windows:
                break
            self.check_time()
            # Images that still have mistakes make up for those that have none.
            quota = int(share * (1.5 + first / n_images))
            enough = _OVERSAMPLING * quota * (n_windows + 1 / rate) / (n_passed + 1)
            numbers = range(first, min(first + _VIEWS_PER_BATCH, n_views))
            jobs = [
                (self.backgrounds[order[at % n_images]], at // n_images, quota, enough, own)
                for at, own in zip(numbers, random.spawn(len(numbers)), strict=True)
            ]
            for mined in run_all(lambda job: self._search(scanner, *job), jobs, self.n_threads):
                found.update(dict.fromkeys(map(bytes, mined.patches)))
                n_windows, n_passed = n_windows + mined.n_windows, n_passed + mined.n_passed
        patches = np.frombuffer(b"".join(list(found)[n_known:wanted]), np.uint8)
        return MinedNegatives(patches.reshape(-1, *known.shape[1:]), n_windows, n_passed)

    def _search(
        self,
        scanner: Scanner,
        background: Background,
        number: int,
        quota: int,
        enough: float,
        random: np.random.Generator,
    ) -> MinedNegatives:
        view, cascade = background.view(number, self.augment, random), scanner.cascade
        if self.augment and self.are_hard:
            view = view._replace(planes=view.planes.copy())
            harden_some(view.planes[None], random)
        least, most = np.multiply(self.scale_span or (0.8, np.inf), background.zoom)
        # New scales each time, so that no window is met twice.
        span = min(np.divide(view.planes.shape[:0:-1], cascade.window))
        smallest = min(
            max(least, 0.4) / 1.1 if self.scale_span else 0.8, span
        ) * _SCALE_FACTOR ** random.uniform(0 if span > 1 else -1, span > 1)
        count = n_scales(_SCALE_FACTOR, min(span, max(most, smallest)) / smallest)
        scales, windows = smallest * _SCALE_FACTOR ** np.arange(count), np.array([cascade.window])
        pyramid = pyramid_of(view.planes, windows, scales, is_coarse=True, finds_cut=self.finds_cut)
        levels = _some_of(pyramid.levels, enough, random)
        hits = scanner.scan([source[: cascade.n_planes] for source in pyramid.sources], levels, 1)
        tried = random.permutation(len(hits.scores))[: 4 * quota]
        boxes = pyramid.boxes(hits.levels[tried], hits.corners[tried], cascade.window)
        is_negative = view.is_negative(boxes)
        chosen = tried[is_negative][:quota]
        places = np.hstack([levels.sizes[hits.levels[chosen]], hits.corners[chosen]])
        patches = [
            resized_parts(source, places[levels.sources[hits.levels[chosen]] == at], cascade.window)
            for at, source in enumerate(pyramid.sources)
        ]
        n_passed = round(len(hits.scores) * is_negative.sum() / max(len(tried), 1))
        n_windows = int(levels.counts.prod(axis=1).sum())
        return MinedNegatives(np.concatenate(patches), n_windows, n_passed)


def _some_of(levels: Levels, n_windows: float, random: np.random.Generator) -> Levels:
    """A random rectangle of each level, with about so many windows in all."""
    share = min(n_windows / max(levels.counts.prod(axis=1).sum(), 1), 1)
    counts = np.ceil(levels.counts * np.sqrt(share)).astype(np.int64)
    shifts = random.integers(0, levels.counts - counts + 1) * levels.steps[:, None]
    return levels._replace(starts=levels.starts + shifts, counts=counts)
