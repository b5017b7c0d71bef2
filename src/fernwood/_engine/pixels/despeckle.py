"""Removing speckle from class probabilities, by diffusion that stops at the image's edges.

This is Perona and Malik's diffusion (1990), guided by the image, in a few steps of growing length.
"""

from collections import defaultdict
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import require
from .forest import MOST_CLASSES
from .multiscale import MultiscaleFeatures
from .scale_space import smooth

_LONGEST_STEP = 64
_MOST_GUIDES = 4  # channels; of more, the mean guides
_MOST_SURVEYED = 12  # crops
_OF_NOISE = 3.0  # an edge is this many times the usual difference within a class


class Despeckler(NamedTuple):
    """The field names are keys in model files."""

    steps: tuple[tuple[int, ...], ...]  # z, y and x to the neighbours, in each round
    edge: float  # the difference between neighbours at which the flow is halved

    @classmethod
    def of(cls, maps: Any, labels: list[np.ndarray], spacing: np.ndarray) -> Self:
        """For training crops. An edge is well above the noise or texture of the roughest class."""
        short, long = MultiscaleFeatures.of(1, 2, None, spacing).steps
        differences = defaultdict(list)
        for index in range(0, len(labels), len(labels) // _MOST_SURVEYED + 1):
            guide, own = _guide(maps.image(index), short), labels[index]
            sizes = _squared_distances(guide[..., 2:], guide[..., :-2])
            is_within = (own[..., 2:] == own[..., :-2]) & (own[..., 2:] < MOST_CLASSES)
            sizes, owners = sizes[is_within], own[..., 2:][is_within]
            for label in np.flatnonzero(np.bincount(owners)):
                differences[label].append(sizes[owners == label])
        usual = max((np.median(np.concatenate(own)) for own in differences.values()), default=0)
        return cls((short, short, long), max(_OF_NOISE * float(usual) ** 0.5, 1.0))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        steps, edge = tuple(map(tuple, state["steps"])), state["edge"]
        is_sound = 0 < len(steps) < 8 and {*map(len, steps)} == {3}
        is_sound &= all(type(n) is int and 0 <= n <= _LONGEST_STEP for one in steps for n in one)
        require(is_sound and type(edge) is float and 1 <= edge < 1e4, "its smoothing is wrong")
        return cls(steps, edge)

    @property
    def halo(self) -> np.ndarray:
        return np.sum(self.steps, axis=0) + 2 * np.array(self.steps[0])

    def applied(self, sums: np.ndarray, image: np.ndarray) -> np.ndarray:
        """(..., classes) sums of votes as smoothed probabilities. `image` has the same pixels."""
        given = np.array(np.moveaxis(sums, -1, 0), np.float32, order="C")
        given /= given.sum(axis=0)
        shares, guide = given.copy(), _guide(image, self.steps[0]) / np.float32(self.edge)
        for step in self.steps:
            for axis in np.flatnonzero(step):
                before = (slice(None),) * (axis + 1)
                ahead, back = (*before, slice(step[axis], None)), (*before, slice(-step[axis]))
                resistance = _squared_distances(guide[ahead], guide[back])
                flow = shares[1:][ahead] - shares[1:][back]
                flow /= 4 * resistance * resistance + 4
                shares[1:][back] += flow
                shares[1:][ahead] -= flow
        # Speckles are uncertain. A sure pixel keeps half of its own say, so thin things survive.
        sureness = np.maximum(2 * given.max(axis=0) - 1, 0)
        shares[1:] += (given[1:] - shares[1:]) * (sureness * sureness / 2)
        shares[0] = 1 - shares[1:].sum(axis=0)
        return np.moveaxis(np.clip(shares, 0, 1, out=shares), 0, -1)


def _guide(image: np.ndarray, step: tuple[int, ...]) -> np.ndarray:
    channels = image if len(image) <= _MOST_GUIDES else image.mean(axis=0)[None]
    guide = np.array(channels, np.float32, order="C")
    for channel in guide:
        smooth(channel, step)
    return guide


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = np.square(first - second)
    return squares[0] if len(squares) == 1 else squares.sum(axis=0)
