"""The first stage of a detection: which sizes each window looks at, and the boxes it proposes."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..imaging.resize import halved

DEFAULT_SCALE_FACTOR = 1.1
COARSE_SCALE_FACTOR = 1.2  # is enough before a second stage
MOST_LEVELS = 10_000
SMALLEST_SCALE = 0.5  # an image is enlarged at most twice


class SearchRange(NamedTuple):
    """The sizes, as (width, height), and angles to try. None is the detector's own choice."""

    min_size: tuple[float, float] | None = None
    max_size: tuple[float, float] = (math.inf, math.inf)
    scale_factor: float = DEFAULT_SCALE_FACTOR
    angles: Sequence[float] = (0.0,)


class Proposals(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray  # positive
    windows: np.ndarray  # the number of the one that found each

    @classmethod
    def of(cls, by_window: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Proposals":
        boxes, scores = zip(*by_window, strict=True)
        windows = np.repeat(np.arange(len(scores)), list(map(len, scores)))
        return cls(np.concatenate(boxes), np.concatenate(scores), windows)

    def take(self, chosen: np.ndarray) -> "Proposals":
        return Proposals(*(part[chosen] for part in self))


class Proposer(Protocol):
    """The first stage: finds objects of its windows' sizes in an image pyramid."""

    @property
    def windows(self) -> Sequence[tuple[int, int]]: ...

    @property
    def n_planes(self) -> int: ...

    def proposals(
        self,
        planes: np.ndarray,
        scales: np.ndarray,
        is_used: np.ndarray,
        scale_factor: float,
        n_threads: int,
    ) -> Proposals:
        """`is_used`, as (scales, windows), says which windows look at which scales."""


class Detector(Protocol):
    """What finds the objects of one window, as a Hough forest does."""

    @property
    def window(self) -> tuple[int, int]: ...

    @property
    def n_planes(self) -> int: ...

    def candidates(
        self, planes: np.ndarray, scales: np.ndarray, scale_factor: float, n_threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes in the image, and their positive scores."""


class InTurn:
    """A `Proposer` that asks a detector for each window."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self._detectors, self.windows = detectors, [one.window for one in detectors]
        self.n_planes = max(one.n_planes for one in detectors)

    def proposals(
        self,
        planes: np.ndarray,
        scales: np.ndarray,
        is_used: np.ndarray,
        scale_factor: float,
        n_threads: int,
    ) -> Proposals:
        return Proposals.of(
            [
                one.candidates(planes[: one.n_planes], scales[own], scale_factor, n_threads)
                if own.any()
                else (np.empty((0, 4)), np.empty(0))
                for one, own in zip(self._detectors, is_used.T, strict=True)
            ]
        )


def propose(
    proposer: Proposer,
    planes: np.ndarray,
    search: SearchRange,
    spans: np.ndarray | None,
    n_threads: int,
    size: np.ndarray | None = None,
) -> Proposals:
    """`spans` has each window's least and greatest scale, for where `search` leaves them open.

    `size` is that of the image, if `planes` is a turned view of it.
    """
    size = np.array(planes.shape[:0:-1]) if size is None else size
    limits = np.array(
        [
            _scale_limits(window, size, search, None if spans is None else spans[at])
            for at, window in enumerate(proposer.windows)
        ]
    )
    smallest, step = limits[:, 0].min(), search.scale_factor
    scales = smallest * step ** np.arange(
        n_scales(step, limits[:, 1].max() / smallest), dtype=float
    )
    is_used = (scales[:, None] * math.sqrt(step) > limits[:, 0]) & (
        scales[:, None] <= limits[:, 1] * (1 + 1e-6)
    )
    if not (is_used.any() and planes.size):
        return Proposals(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64))
    return proposer.proposals(planes[: proposer.n_planes], scales, is_used, step, n_threads)


def n_scales(scale_factor: float, span: float) -> int:
    """How many scales, from 1 and growing by `scale_factor`, do not pass `span`."""
    count = math.floor(math.log(span) / math.log(scale_factor) + 1e-9) + 1 if span > 0 else 0
    if count > MOST_LEVELS:
        raise ValueError(
            f"A scale factor of {scale_factor} needs over {MOST_LEVELS:,} sizes of the image; "
            "use one of 1.01 or more."
        )
    return max(count, 0)


def octaves_of(
    planes: np.ndarray, scales: np.ndarray, n_threads: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """The image, its half, its quarter...; and which of them is just above each scale.

    Resizing from that one averages fine detail, where resizing from the whole would alias it.
    """
    sources, octaves = [planes], np.log2(scales).clip(0).astype(np.int64)
    for _ in range(octaves.max(initial=0)):
        sources.append(halved(sources[-1], n_threads))
    return sources, octaves


def scales_of(window: tuple[int, int], size: np.ndarray, search: SearchRange) -> np.ndarray:
    """The factors by which to shrink an image of `size` so that the objects fit the window."""
    smallest, largest = _scale_limits(window, size, search, None)
    count = n_scales(search.scale_factor, largest / smallest)
    return smallest * search.scale_factor ** np.arange(count, dtype=np.float64)


def _scale_limits(
    window: tuple[int, int], size: np.ndarray, search: SearchRange, span: np.ndarray | None
) -> tuple[float, float]:
    """A `min_size` takes the place of the whole span, and a `max_size` of its upper end."""
    asked = min(np.divide(search.max_size, window))
    if search.min_size:
        smallest = max(np.divide(search.min_size, window))
    else:
        smallest = 1.0 if span is None else span[0]
        smallest = asked if SMALLEST_SCALE <= asked < smallest else smallest
    if span is None:
        return max(smallest, SMALLEST_SCALE), min(asked, size.max() / max(window))
    is_open = search.min_size is None and asked == math.inf
    largest = min(span[1] if is_open else asked, 1.5 * size.max() / max(window))  # it may be cut
    return max(smallest, SMALLEST_SCALE), largest
