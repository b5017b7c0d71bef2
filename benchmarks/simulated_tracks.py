"""Objects that enter, wander, cross and leave, as an imperfect detector would see them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from fernwood._engine.detection.nms import areas, intersections

SIZE = np.array([1280, 720])
# For each frame: the boxes, and the object that each one shows, or -1.
Sightings = list[tuple[np.ndarray, np.ndarray]]


class Scene(NamedTuple):
    """Lengths are in an object's size, and times in frames."""

    n_objects: int = 10
    speed: float = 0.1
    swerve: float = 0.004
    jitter: float = 0.04
    missed: float = 0.1  # the share of the frames, in runs of `gap` on average
    gap: float = 3
    n_false: float = 0.1
    shake: float = 0
    is_belt: bool = False


SCENES = {
    "Walking": Scene(),
    "Crowded": Scene(n_objects=30),
    "Poor detector": Scene(jitter=0.08, missed=0.3, gap=5, n_false=0.5),
    "Swerving": Scene(speed=0.2, swerve=0.03),
    "Fast": Scene(n_objects=5, speed=0.7, swerve=0.02),
    "Shaky camera": Scene(shake=0.08),
    "Conveyor belt": Scene(n_objects=15, speed=0.5, swerve=0, is_belt=True),
}


def paths(
    scene: Scene, n_frames: int, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each frame the true boxes, nearest first, and their objects. One leaves, one comes."""
    count = scene.n_objects
    sizes, velocities, centres = np.zeros((3, count, 2))
    names, is_out, camera = np.arange(count) - count, np.ones(count, bool), np.zeros((2, 2))
    for number in range(n_frames):
        for at in np.flatnonzero(is_out):
            sizes[at] = 60 * np.exp(random.normal(0, 0.03 if scene.is_belt else 0.2))
            angle, pace = random.uniform(0, 2 * np.pi), random.uniform(0.3, 1.5)
            heading = np.r_[1, 0] if scene.is_belt else pace * np.r_[np.cos(angle), np.sin(angle)]
            velocities[at], centres[at] = 60 * scene.speed * heading, random.random(2) * SIZE
            if number:  # it comes in over a border
                axis = np.abs(heading).argmax()
                centres[at, axis] = SIZE[axis] * (heading[axis] < 0)
            names[at] += count
        camera[1] = 0.7 * camera[1] - 0.1 * camera[0] + random.normal(0, 60 * scene.shake, 2)
        camera[0] += camera[1]
        yield np.hstack([centres + camera[0] - sizes / 2, sizes]), names.copy()
        velocities += random.normal(0, 60 * scene.swerve, (count, 2))
        centres += velocities
        is_out = ((centres < 0) | (centres > SIZE)).any(axis=1)


def simulate(scene: Scene, seed: int, n_frames: int = 300) -> Sightings:
    random, is_missed, frames = np.random.default_rng(seed), np.zeros(scene.n_objects, bool), []
    for true, names in paths(scene, n_frames, random):
        chances = np.where(is_missed, 1, scene.missed / (1 - scene.missed)) / scene.gap
        is_missed ^= random.random(len(true)) < chances
        is_seen, boxes = _detected(true, ~is_missed, scene.jitter, random)
        n_false = random.poisson(scene.n_false)
        false = random.random((n_false, 2)) * SIZE, random.uniform(35, 100, (n_false, 1)) * [1, 1]
        boxes = np.vstack([boxes[is_seen], np.hstack(false)]).round()
        order = random.permutation(len(boxes))
        frames.append((boxes[order], np.append(names[is_seen], [-1] * n_false).astype(int)[order]))
    return frames


def _detected(
    true: np.ndarray, is_seen: np.ndarray, jitter: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An object hides those after it, which pull at its box. The frame's border cuts boxes."""
    hides = np.triu(intersections(true, true), 1) > 0.4 * areas(true)
    weights = np.eye(len(true)) + 0.5 * hides
    corners = weights @ np.hstack([true[:, :2], true[:, :2] + true[:, 2:]])
    corners /= weights.sum(axis=1, keepdims=True)
    errors = random.normal(0, jitter, true.shape) * random.choice(
        [1, 3], (len(true), 1), p=[0.95, 0.05]
    )
    corners = (corners + errors * np.tile(true[:, 2:], 2)).clip(0, np.tile(SIZE, 2))
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    return is_seen & ~hides.any(axis=0) & (boxes[:, 2:] > 0.4 * true[:, 2:]).all(axis=1), boxes


def identity_scores(sightings: Sightings, ids: list[np.ndarray]) -> np.ndarray:
    """The objects; the id switches; the true boxes; and those that have their object's own id.

    A box with a negative id has none, which is no switch. Objects and ids are paired one to one.
    """
    names, given = np.concatenate([names for _, names in sightings]), np.concatenate(ids)
    n_objects, n_boxes = len(np.unique(names[names >= 0])), (names >= 0).sum()
    names, given = (one[(names >= 0) & (given >= 0)] for one in (names, given))
    order = np.argsort(names, kind="stable")
    n_switches = ((np.diff(names[order]) == 0) & (np.diff(given[order]) != 0)).sum()
    shared = np.zeros((names.max(initial=0) + 1, given.max(initial=0) + 1))
    np.add.at(shared, (names, given), 1)
    n_right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return np.array([n_objects, n_switches, n_boxes, n_right], int)
