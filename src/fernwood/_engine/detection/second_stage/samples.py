"""The second stage's training rows: boxes around the objects, and the first stage's proposals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._runtime.threads import checkpoint, run_all
from ...imaging.crops import crops_of
from ...imaging.retouch import retouched
from ...imaging.warp import warped_views
from ..backgrounds import Background
from ..examples import cut_some, harden_some
from ..nms import areas, clipped, iou, most_covered
from ..scenes import pasted
from ..shapes import sides_of
from .features import Descriptor
from .heads import NO_OBJECT, WHOLE_OBJECT, Targets, mirrored, shifts_between

_ROWS_PER_JOB = 256
_ROTATION, _N_ROTATIONS = 0.08, 4  # the deviation in radians; angles in a job
_SMALL_SIDES = (18, 40)  # to which crops are shrunk
_NOISY_SHARE, _MOST_NOISE = 0.2, 10
_PROPOSAL_JITTERS = (0, 0.04, 0.08)

Sampled = tuple[Background, np.ndarray]  # boxes in a scene


class Samples(NamedTuple):
    rows: np.ndarray
    boxes: np.ndarray  # as they were cut
    targets: Targets
    is_ignored: np.ndarray


@dataclass(frozen=True)
class Sampler:
    descriptor: Descriptor
    augment: bool
    mirror: bool
    backdrops: Sequence[Background]  # on which crops are pasted; none, for objects in scenes
    n_threads: int

    def around_objects(
        self,
        close_ups: Sequence[Background],
        aspects: np.ndarray,
        jitters: Sequence[float],
        count: int,
        random: np.random.Generator,
    ) -> Samples:
        """A box for each of `jitters` on random objects; rare classes come more often.

        With `aspects`, the windows' widths over their heights, a third start from the nearest.
        """
        classes = np.array([one.classes[0] for one in close_ups])
        sides = sides_of(np.array([one.objects[0, 2:] / one.zoom for one in close_ups]))
        weights = np.bincount(classes)[classes] ** -0.5
        places = (np.arange(n_drawn := max(count // len(jitters), 1)) + random.random()) / n_drawn
        chosen = random.permutation(np.searchsorted(weights.cumsum() / weights.sum(), places))

        def sampled(index: int, own: np.random.Generator) -> Sampled:
            scene = close_ups[index]
            if self.backdrops:
                scene = pasted(scene, self.backdrops[int(own.integers(len(self.backdrops)))], own)
            if self.augment and own.random() < 0.5:  # as small as another of its class
                side = own.choice(sides[classes == classes[index]])
                scene = _shrunk(scene, own.uniform(*_SMALL_SIDES) if self.backdrops else side)
            boxes = scene.objects[:1].repeat(len(jitters), axis=0)
            if len(aspects):
                width, height = boxes[0, 2:]
                aspect = aspects[np.abs(np.log(aspects * height / width)).argmin()]
                size = np.sqrt(width * height * np.array([aspect, 1 / aspect]))
                boxes[1::3, :2] += (boxes[0, 2:] - size) / 2
                boxes[1::3, 2:] = size
            return scene, _jittered(boxes, np.array(jitters), own)

        jobs = np.array_split(chosen, -(-len(chosen) * len(jitters) // _ROWS_PER_JOB))
        return self._of_jobs(lambda job, own: [sampled(at, own) for at in job], jobs, random)

    def at_proposals(
        self,
        scenes: Sequence[Background],
        owners: np.ndarray,
        boxes: np.ndarray,
        random: np.random.Generator,
    ) -> Samples:
        """`owners` are the scenes of the boxes, in order."""
        boxes = _jittered(boxes, random.choice(_PROPOSAL_JITTERS, len(boxes)), random)

        def sampled(job: np.ndarray, _: np.random.Generator) -> list[Sampled]:
            return [(scenes[at], boxes[job[owners[job] == at]]) for at in np.unique(owners[job])]

        jobs = np.array_split(np.arange(len(boxes)), -(-len(boxes) // _ROWS_PER_JOB))
        return self._of_jobs(sampled, jobs, random)

    def _of_jobs(
        self,
        sampled: Callable[[np.ndarray, np.random.Generator], list[Sampled]],
        jobs: list[np.ndarray],
        random: np.random.Generator,
    ) -> Samples:
        def work(job: tuple[np.ndarray, np.random.Generator]) -> Samples:
            checkpoint()
            return self._described(sampled(*job), job[1])

        pairs = list(zip(jobs, random.spawn(len(jobs)), strict=True))
        return _joined(run_all(work, pairs, self.n_threads))

    def _described(self, sampled: list[Sampled], random: np.random.Generator) -> Samples:
        crops, boxes, targets, is_ignored = _joined([self._cut(*one) for one in sampled])
        if self.mirror:
            flips = random.random(len(crops)) < 0.5
            crops[flips] = crops[flips, ..., ::-1]
            targets = targets._replace(shifts=mirrored(targets.shifts, flips), is_mirrored=flips)
        if self.augment:
            some = random.random(len(crops)) < 0.5
            crops[some] = retouched(crops[some], random)
            turns = random.integers(2 * _N_ROTATIONS, size=len(crops))
            for turn in np.unique(turns[turns < _N_ROTATIONS]):
                crops[turns == turn] = _turned(crops[turns == turn], random.normal(0, _ROTATION))
            if self.backdrops:  # the images that it will meet are unknown
                harden_some(crops, random)
            some = random.random(len(crops)) < _NOISY_SHARE
            crops[some, 0] = _noisy(crops[some, 0], random)
            cut_some(crops, random)
        return Samples(self.descriptor.rows(crops, boxes), boxes, targets, is_ignored)

    def _cut(self, scene: Background, boxes: np.ndarray) -> Samples:
        """With crops in place of the rows."""
        crops, boxes = self.descriptor.crops(self.descriptor.octaves(scene.planes, boxes, 1), boxes)
        inside, count = clipped(boxes, scene.size), len(boxes)
        ious, classes, shifts = np.zeros(count), np.zeros(count, np.int64), np.zeros((count, 4))
        if len(scene.objects) and scene.classes[0] >= 0:
            overlaps = iou(inside, scene.objects)
            ious, nearest = overlaps.max(axis=1), overlaps.argmax(axis=1)
            classes, shifts = scene.classes[nearest], shifts_between(boxes, scene.objects[nearest])
        is_ignored = areas(inside) < NO_OBJECT * areas(boxes)
        if len(scene.ignored):
            is_covered = most_covered(inside, scene.ignored) > NO_OBJECT * areas(inside)
            is_ignored |= is_covered & (ious < WHOLE_OBJECT)
        return Samples(
            crops, boxes, Targets(ious, classes, shifts, np.zeros(count, bool)), is_ignored
        )


def _joined(parts: Sequence[Samples]) -> Samples:
    rows, boxes, targets, is_ignored = zip(*parts, strict=True)
    return Samples(
        np.vstack(rows), np.vstack(boxes), Targets.joined(targets), np.hstack(is_ignored)
    )


def _jittered(boxes: np.ndarray, deviations: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Moved, scaled and stretched by about so many of their sizes."""
    steps = random.normal(size=(len(boxes), 5)) * deviations[:, None]
    sizes = boxes[:, 2:] * np.exp(0.8 * steps[:, :1] + 0.6 * steps[:, 1:3])
    return np.hstack([boxes[:, :2] + boxes[:, 2:] * (0.5 + 0.7 * steps[:, 3:]) - sizes / 2, sizes])


def _shrunk(scene: Background, side: float) -> Background:
    """So that its first object has that side, if it is much larger."""
    zoom = side / sides_of(scene.objects[:1, 2:])[0]
    if zoom > 0.9:
        return scene
    size = np.maximum(np.rint(scene.size * zoom), 2).astype(int)
    planes = crops_of(scene.planes, np.array([0, 0, *scene.size]), (size[0], size[1]))[0]
    shares = np.tile(size / scene.size, 2)
    return scene._replace(
        planes=planes, objects=scene.objects * shares, ignored=scene.ignored * shares
    )


def _noisy(greys: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With the coarse grain of a small object that has been enlarged."""
    count, side, _ = greys.shape
    noise = random.standard_normal((count, side // 2, side // 2), np.float32)
    noise *= _MOST_NOISE * random.random((count, 1, 1), np.float32)
    return (greys + noise.repeat(2, axis=1).repeat(2, axis=2) + 0.5).clip(0, 255)


def _turned(crops: np.ndarray, angle: float) -> np.ndarray:
    side, matrix = crops.shape[-1], np.eye(3)
    matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    matrix[:2, 2] = (side - 1) / 2 * (1 - matrix[:2, :2].sum(axis=1))
    planes = crops.reshape(-1, side, side)
    return warped_views(planes, matrix[None], (side, side)).reshape(crops.shape)
