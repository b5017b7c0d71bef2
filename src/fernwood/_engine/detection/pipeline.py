"""A whole detection: proposals at every size and angle, the second stage, and suppression."""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.warp import turning, warped_views
from .nms import clipped, non_max_suppression, suppressed_by_class, transform_boxes
from .search import Proposer, SearchRange, propose
from .second_stage.refiner import Refined, SecondStage
from .shapes import sides_of

_SIZE_SLACK = 1.25  # a refined box that misses the size limits by more is dropped
_UNUSUAL_SIZE = 2.0  # log odds, against a box of a size that its class did not have in training
_CHEAP_SIDE = 550  # a pyramid level of this side takes a cascade a few milliseconds


class Candidates(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    angles: np.ndarray
    classes: np.ndarray
    evidence: np.ndarray  # as in `Refined`; without a second stage, the log of the score alone

    def take(self, chosen: np.ndarray) -> "Candidates":
        return Candidates(*(part[chosen] for part in self))


class Pipeline(NamedTuple):
    proposer: Proposer
    second_stage: SecondStage | None = None
    scale_spans: np.ndarray | None = None  # (windows, 2): the least and greatest scale to scan
    class_spans: np.ndarray | None = None  # (classes, 2): the least and greatest side of a box
    # The least and greatest usual side of the training scenes. Without them, spans are hard limits.
    scene_span: np.ndarray | None = None

    @property
    def n_planes(self) -> int:
        return max(self.proposer.n_planes, self.second_stage.n_planes if self.second_stage else 1)

    def zoomed(self, zoom: float) -> "Pipeline":
        """For images that are shrunk by `zoom`."""
        scales, sides = (one if one is None else one * zoom for one in self[2:4])
        return self._replace(scale_spans=scales, class_spans=sides)

    def detect(self, planes: np.ndarray, search: SearchRange, n_threads: int) -> Candidates:
        """All candidates in a (planes, height, width) image, best first, in whole pixels."""
        size = np.array(planes.shape[:0:-1])
        own = self._for_image(size)
        parts = [own._at_angle(planes, search, angle, n_threads) for angle in search.angles]
        found = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        if self.second_stage:
            found = own._judged_by_size(found, search)
            is_upright = found.angles % 360 == 0
            found.boxes[is_upright] = clipped(found.boxes[is_upright], size)
        if self.second_stage and self.class_spans is not None:
            found = found.take(suppressed_by_class(found.boxes, found.scores, found.classes))
        else:  # only a second stage that has seen scenes knows overlapping objects from parts
            found = found.take(non_max_suppression(found.boxes, found.scores))
        whole = _in_whole_pixels(found.boxes, found.angles % 360 == 0, size, search)
        return found._replace(boxes=whole)

    def _for_image(self, size: np.ndarray) -> "Pipeline":
        """Objects may have grown or shrunk with the image, or it may just show more or less.

        The scan also takes in the large sizes, and with a second stage the small that cost little.
        """
        if self.scene_span is None or self.scale_spans is None or self.class_spans is None:
            return self
        side = math.sqrt(size.prod())
        zooms = min(side / self.scene_span[0], 1), max(side / self.scene_span[1], 1)
        cheap = max(side / _CHEAP_SIDE, 1) if self.second_stage else math.inf
        least = np.minimum(self.scale_spans[:, 0] * zooms[0], cheap)
        scales = np.column_stack([least, np.full(len(least), math.inf)])
        return self._replace(scale_spans=scales, class_spans=self.class_spans * zooms)

    def _at_angle(
        self, planes: np.ndarray, search: SearchRange, angle: float, n_threads: int
    ) -> Candidates:
        size, matrix = np.array(planes.shape[:0:-1]), np.eye(3)
        if angle % 360 and planes.size:
            matrix, view_size = turning(size, angle)
            planes = warped_views(planes, matrix[None], view_size)[0]
        proposals = propose(self.proposer, planes, search, self.scale_spans, n_threads, size)
        if self.second_stage:
            refined = self.second_stage.refine(planes, proposals, n_threads)
            scores = 1 / (1 + np.exp(-self.second_stage.log_odds(refined).clip(-700)))
        else:
            scores = proposals.scores
            refined = Refined(proposals.boxes, 0 * proposals.windows, np.log(scores)[:, None])
        boxes = transform_boxes(refined.boxes, matrix)
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        found = Candidates(boxes, scores, np.full(len(boxes), float(angle)), *refined[1:])
        return found.take(((centres >= 0) & (centres <= size)).all(axis=1))

    def _judged_by_size(self, found: Candidates, search: SearchRange) -> Candidates:
        """Those of the sizes asked for. Where none were, a size unusual for its class counts."""
        sizes = found.boxes[:, 2:]
        fits = (sizes * _SIZE_SLACK >= (search.min_size or 1)) & (
            sizes / _SIZE_SLACK <= search.max_size
        )
        if self.class_spans is None or search.min_size:
            return found.take(fits.all(axis=1))
        (least, most), sides = self.class_spans[found.classes].T, sides_of(sizes)
        if min(search.max_size) < math.inf:
            least, most = np.where(least < min(search.max_size), least, 0), math.inf
        is_usual, scores = (sides >= least) & (sides <= most), found.scores
        if self.scene_span is None:
            return found.take(fits.all(axis=1) & is_usual)
        lowered = scores / (scores + (1 - scores) * math.exp(_UNUSUAL_SIZE))
        return found._replace(scores=np.where(is_usual, scores, lowered)).take(fits.all(axis=1))


def _in_whole_pixels(
    boxes: np.ndarray, is_upright: np.ndarray, size: np.ndarray, search: SearchRange
) -> np.ndarray:
    """Upright boxes end at the image's border. All keep to the size limits."""
    low, high = boxes[:, :2].copy(), boxes[:, :2] + boxes[:, 2:]
    low[is_upright], high[is_upright] = low[is_upright].clip(0), np.minimum(high[is_upright], size)
    sizes = np.rint(high - low).clip(np.ceil(search.min_size or 1), np.floor(search.max_size))
    corners = np.rint((low + high - sizes) / 2)
    corners[is_upright] = np.minimum(corners, size - sizes)[is_upright].clip(0)
    return np.hstack([corners, sizes]).astype(np.int32)
