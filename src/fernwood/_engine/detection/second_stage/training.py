"""Training the second stage, in rounds of new samples.

Each round's proposals are judged before they are learned from. Those that a draft gets wrong
come more often in later rounds, also at the boxes to which it would move them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._runtime.blas import serial_blas
from ...._runtime.threads import run_all
from ...arrays import row_blocks
from ..backgrounds import Background
from ..nms import best_ious
from ..scenes import SceneSet, scanned_pixels
from ..search import COARSE_SCALE_FACTOR, Proposals, Proposer, SearchRange, propose
from ..shapes import sides_of
from .features import Descriptor
from .heads import NO_OBJECT, Head, mirrored, object_logits, shifted, shifts_in
from .learner import Learner
from .machine import KernelMachine
from .refiner import USUAL_WEIGHTS, SecondStage
from .samples import Sampler, Samples

_BATCH = 256
_VIEWS_PER_BATCH = 16  # fixed, so that the result does not depend on the threads
_ENOUGH_PROPOSALS = 40_000
_PIXELS_PER_FALSE = 10_000  # scanned, for each false proposal that gets a look
_SMALL_SIDE = 30
_UNBOXED = 2.5  # log odds. A false proposal that is so like the objects probably is one


class Course(NamedTuple):
    """How one head is trained. The counts are for a round, at full effort."""

    n_rounds: int
    n_around: int  # samples around objects
    n_proposals: int
    jitters: tuple[float, ...]

    def work(self, descriptor: Descriptor, effort: float) -> float:
        """About the seconds of one core that a round takes."""
        sampling = (self.n_around + self.n_proposals) * (descriptor.n_planes + 3) * 5e-9
        learning = 0.03 + 7 * effort**1.7 / self.n_rounds
        return float(effort * sampling * descriptor.side**2 + learning)


_COARSE = Course(4, 14_000, 18_000, (0.03, 0.08, 0.06, 0.12, 0.18, 0.35, 0.1))
_FINE = Course(2, 18_000, 9000, (0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.15))


class SecondStageParams(NamedTuple):
    n_classes: int
    effort: float  # scales the samples and the landmarks
    most_pixels: float  # to scan for proposals
    scale_spans: np.ndarray


class _Pool(NamedTuple):
    """Proposals in the training scenes. Training changes `moved` and `weights`."""

    scenes: list[Background]
    owners: np.ndarray
    boxes: np.ndarray
    moved: np.ndarray
    priors: np.ndarray
    weights: np.ndarray
    is_suspect: np.ndarray  # it may be an object that has no box


def plan_of(data: SceneSet, n_classes: int) -> list[tuple[Descriptor, Course]]:
    """A coarse head and a fine one, which is finest for large objects of several classes."""
    n_planes = len(data.close_ups[0].planes)
    sides = sides_of(np.array([one.objects[0, 2:] / one.zoom for one in data.close_ups]))
    side, n_cells = (64, 10) if n_classes > 1 and np.median(sides) > _SMALL_SIDE else (48, 8)
    if data.has_boxes:
        margins, courses = (0.2, 0.1), (_COARSE, _FINE)
    else:  # crops show no surroundings, so boxes must keep close to them
        margins = -0.04, 0.0
        courses = _COARSE._replace(jitters=_FINE.jitters), _FINE._replace(n_proposals=18_000)
    coarse = Descriptor(48, margins[0], 6, 4, n_planes)
    return list(
        zip((coarse, Descriptor(side, margins[1], n_cells, 2, n_planes)), courses, strict=True)
    )


def train_second_stage(
    proposer: Proposer,
    data: SceneSet,
    params: SecondStageParams,
    random: np.random.Generator,
    n_threads: int,
    advance: Callable[[], None],
) -> SecondStage:
    """`advance` is called after the search for proposals, and after each round."""
    pool, floors, units = _pool_of(proposer, data, params, random, n_threads)
    advance()
    examples, heads = data.datasets[0].examples, []
    backdrops = [] if data.has_boxes else data.scenes
    backdrops = [one._replace(planes=np.ascontiguousarray(one.planes)) for one in backdrops]
    aspects = np.array([width / height for width, height in proposer.windows])
    for descriptor, course in plan_of(data, params.n_classes):
        sampler = Sampler(descriptor, examples.augment, examples.mirror, backdrops, n_threads)
        with serial_blas():
            machine = _train_head(sampler, course, data, pool, aspects, params, random, advance)
        heads.append(Head(descriptor, machine))
        pool, aspects = pool._replace(boxes=pool.moved.copy()), aspects[:0]
    return SecondStage(heads, floors, units, USUAL_WEIGHTS, np.zeros(params.n_classes))


def _train_head(
    sampler: Sampler,
    course: Course,
    data: SceneSet,
    pool: _Pool,
    aspects: np.ndarray,
    params: SecondStageParams,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> KernelMachine:
    n_around, n_proposals = (max(int(params.effort * count), 100) for count in course[1:3])
    learner, machine, n_threads = None, None, sampler.n_threads
    for number in range(course.n_rounds):
        around = sampler.around_objects(data.close_ups, aspects, course.jitters, n_around, random)
        chosen = _systematic_sample(pool.weights, n_proposals, random)
        boxes = np.where(
            random.random((len(chosen), 1)) < 0.5, pool.boxes[chosen], pool.moved[chosen]
        )
        proposed = sampler.at_proposals(pool.scenes, pool.owners[chosen], boxes, random)
        if machine:
            proposed.is_ignored[_judge(machine, proposed, pool, chosen, n_threads)] = True
        if not learner:
            sample = np.vstack([around.rows, proposed.rows])
            learner = Learner(sample, params.n_classes, params.effort, random, n_threads)
        for samples in (around, proposed):
            kept = np.flatnonzero(~samples.is_ignored)
            learner.add(samples.rows[kept], samples.targets.take(kept))
        if not machine:  # even the first judge needs a draft before it
            learner.fit(is_draft=True)
        machine = learner.fit(is_draft=number + 1 < course.n_rounds)
        advance()
    assert machine
    return machine


def _judge(
    machine: KernelMachine, samples: Samples, pool: _Pool, chosen: np.ndarray, n_threads: int
) -> np.ndarray:
    """Updates the pool from samples of it, and says which of them seem objects without a box."""
    blocks = row_blocks(len(chosen), 1, _BATCH)
    outputs = np.vstack(
        run_all(lambda part: machine.outputs(samples.rows[part]), blocks, n_threads)
    )
    logits, targets, priors = object_logits(outputs), samples.targets, pool.priors[chosen]
    is_unboxed = pool.is_suspect[chosen] & (logits > _UNBOXED)
    errors = np.minimum(1 / (1 + np.exp(-logits.clip(-30))), 0.5)
    is_false = (targets.ious < NO_OBJECT) & ~is_unboxed & ~samples.is_ignored
    pool.weights[chosen] = np.where(is_false, 0.3 * priors + 20 * errors, priors)
    pool.moved[chosen] = shifted(samples.boxes, mirrored(shifts_in(outputs), targets.is_mirrored))
    return is_unboxed


def _systematic_sample(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    places = (np.arange(count) + random.random()) / count
    return np.searchsorted(weights.cumsum()[:-1] / weights.sum(), places)


def _pool_of(
    proposer: Proposer,
    data: SceneSet,
    params: SecondStageParams,
    random: np.random.Generator,
    n_threads: int,
) -> tuple[_Pool, np.ndarray, np.ndarray]:
    """With each window's floor and unit of scores."""
    scenes, found, n_pixels = _search(proposer, data, params, random, n_threads)
    owners = np.repeat(np.arange(len(found)), [len(one.scores) for one in found])
    boxes, scores, windows = map(np.concatenate, zip(*found, strict=True))
    pairs = zip(found, scenes, strict=True)
    ious = np.concatenate([best_ious(one.boxes, scene.objects)[0] for one, scene in pairs])
    floors, units = np.zeros(len(proposer.windows)), np.ones(len(proposer.windows))
    for window in np.unique(windows):
        false = np.sort(scores[(windows == window) & (ious < NO_OBJECT)])[::-1]
        true = scores[(windows == window) & (ious > 0.6)]
        n_allowed = int(n_pixels / _PIXELS_PER_FALSE / len(floors))
        units[window] = np.median(true) if len(true) else scores[windows == window].max()
        floors[window] = (
            min(false[n_allowed:].max(initial=0), 0.08 * units[window]) * data.has_boxes
        )
    relative = scores / units[windows]
    priors = np.minimum(relative / np.quantile(relative, 0.9), 6) ** 0.7
    priors /= priors.mean()
    is_annotated = np.array([len(scene.objects) > 0 for scene in scenes])[owners]
    is_suspect = is_annotated & (ious < 0.2) & (relative > 0.3)
    pool = _Pool(scenes, owners, boxes, boxes.copy(), priors, priors.copy(), is_suspect)
    return pool, floors, units


def _search(
    proposer: Proposer,
    data: SceneSet,
    params: SecondStageParams,
    random: np.random.Generator,
    n_threads: int,
) -> tuple[list[Background], list[Proposals], float]:
    """In the scenes; and in their flips, until there are enough proposals."""
    search, spans = SearchRange(scale_factor=COARSE_SCALE_FACTOR), params.scale_spans
    wanted, order = _ENOUGH_PROPOSALS * params.effort, random.permutation(len(data.scenes))

    def work(job: tuple[Background, np.random.Generator]) -> Proposals:
        scene, own = job
        planes = np.ascontiguousarray(scene.planes)
        found = propose(proposer, planes, search, spans * scene.zoom, 1)
        quota = max(int(4 * wanted / len(order)), 200, 10 * len(scene.objects))
        found = found.take(np.argsort(-found.scores, kind="stable")[:quota])
        # A few boxes anywhere, since a good first stage may make no mistake at all.
        windows = own.integers(len(proposer.windows), size=3)
        sizes = np.array(proposer.windows)[windows] * own.uniform(1, 4, (3, 1))
        boxes = np.hstack([own.random((3, 2)) * scene.size - sizes / 2, sizes])
        scores = np.full(3, found.scores.min(initial=1) / 2)
        return Proposals(*map(np.concatenate, zip(found, (boxes, scores, windows), strict=True)))

    scenes: list[Background] = []
    found: list[Proposals] = []
    n_pixels, n_views = 0.0, 8 * len(order)
    for first in range(0, n_views, _VIEWS_PER_BATCH):
        is_flipped = first >= len(order)
        has_enough = (
            sum(len(one.scores) for one in found) >= wanted or 2 * n_pixels > params.most_pixels
        )
        if found and (n_pixels > params.most_pixels or (is_flipped and has_enough)):
            break
        numbers = range(first, min(first + _VIEWS_PER_BATCH, n_views))
        views = [
            data.scenes[order[at % len(order)]].as_background(at // len(order)) for at in numbers
        ]
        found += run_all(work, list(zip(views, random.spawn(len(views)), strict=True)), n_threads)
        scenes, n_pixels = scenes + views, n_pixels + scanned_pixels(views, spans).sum()
    return scenes, found, n_pixels
