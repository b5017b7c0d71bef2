"""A network on one descriptor, and the meaning of its outputs.

They are the shifts of a box's four sides, its IoU with the object, and the logits of background,
of each class, and of each class's mirror image. Those last do not count towards the class, so
that mirror images help to find objects, and a left arrow is still not a right one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import require
from .features import Descriptor
from .network import LANES, Network

_SHIFT_UNIT, _MOST_SHIFT = 8, 0.45  # outputs for one size of the box; sizes
_IOU_UNIT, _USUAL_IOU = 5, 0.7
_BACKGROUND = 5  # its output
NO_OBJECT, WHOLE_OBJECT = 0.35, 0.55  # IoUs, between which a box's label is soft
_HUBER, _REGRESSION_WEIGHT = 0.3, 2


class Targets(NamedTuple):
    """Of sampled boxes, by the object that each overlaps most."""

    ious: np.ndarray
    classes: np.ndarray
    shifts: np.ndarray  # (n, 4) of the left, top, right and bottom sides, in the box's sizes
    is_mirrored: np.ndarray

    def take(self, rows: np.ndarray) -> "Targets":
        return Targets(*(part[rows] for part in self))

    @classmethod
    def joined(cls, parts: Sequence["Targets"]) -> "Targets":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def slopes(self, outputs: np.ndarray, n_classes: int) -> np.ndarray:
        """Of the mean loss: cross entropy, and Huber's for the boxes that show an object."""
        slopes, rows = np.zeros_like(outputs), np.arange(len(outputs))
        shares = ((self.ious - NO_OBJECT) / (WHOLE_OBJECT - NO_OBJECT)).clip(0, 1)
        errors = _probabilities(outputs, n_classes)
        errors[:, 0] -= 1 - shares
        errors[rows, 1 + self.classes + n_classes * self.is_mirrored] -= shares
        slopes[:, _BACKGROUND : _BACKGROUND + errors.shape[1]] = errors
        wanted = np.column_stack([self.shifts * _SHIFT_UNIT, (self.ious - _USUAL_IOU) * _IOU_UNIT])
        errors = (outputs[:, :_BACKGROUND] - wanted).clip(-_HUBER, _HUBER)
        slopes[:, :_BACKGROUND] = errors * _REGRESSION_WEIGHT * (shares[:, None] > 0)
        return slopes / np.float32(len(outputs))


class Head(NamedTuple):
    descriptor: Descriptor
    network: Network

    def look(
        self, octaves: Sequence[np.ndarray], boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The regressed boxes, and the outputs."""
        crops, boxes = self.descriptor.crops(octaves, boxes)
        outputs = self.network.outputs(self.descriptor.rows(crops, boxes))
        return shifted(boxes, shifts_in(outputs)), outputs

    def to_state(self) -> dict[str, Any]:
        return {"descriptor": self.descriptor._asdict(), "network": self.network.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_classes: int) -> Self:
        descriptor = Descriptor(**state["descriptor"])
        side, margin, n_cells, step, n_planes = descriptor
        require(
            list(map(type, descriptor)) == [int, float, int, int, int]
            and side in (32, 48, 64)
            and -0.25 <= margin <= 1
            and 1 <= n_cells <= 16
            and step in (2, 4, 8)
            and n_planes in (1, 3),
            "its second stage has an unknown descriptor",
        )
        shape = descriptor.n_features, n_outputs(n_classes)
        return cls(descriptor, Network.from_state(state["network"], *shape))


def n_outputs(n_classes: int) -> int:
    return -(-(_BACKGROUND + 1 + 2 * n_classes) // LANES) * LANES


def shifts_in(outputs: np.ndarray) -> np.ndarray:
    return (outputs[:, :4] / _SHIFT_UNIT).clip(-_MOST_SHIFT, _MOST_SHIFT)


def ious_in(outputs: np.ndarray) -> np.ndarray:
    return (outputs[:, 4] / _IOU_UNIT + _USUAL_IOU).clip(0, 1)


def object_logits(outputs: np.ndarray, n_classes: int) -> np.ndarray:
    """The log odds of any class against background."""
    logits = outputs[:, _BACKGROUND : _BACKGROUND + 1 + 2 * n_classes].astype(np.float64)
    return np.logaddexp.reduce(logits[:, 1:], axis=1) - logits[:, 0]


def class_logs(outputs: np.ndarray, n_classes: int) -> np.ndarray:
    """The log probabilities of the classes, given that it is an object."""
    logs = outputs[:, _BACKGROUND + 1 : _BACKGROUND + 1 + n_classes].astype(np.float64)
    return logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)


def shifts_between(boxes: np.ndarray, objects: np.ndarray) -> np.ndarray:
    near = objects[:, :2] - boxes[:, :2]
    return np.hstack([near, near + objects[:, 2:] - boxes[:, 2:]]) / np.tile(boxes[:, 2:], 2)


def shifted(boxes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    sizes = boxes[:, 2:]
    return np.hstack(
        [boxes[:, :2] + shifts[:, :2] * sizes, (1 + shifts[:, 2:] - shifts[:, :2]) * sizes]
    )


def mirrored(shifts: np.ndarray, is_mirrored: np.ndarray) -> np.ndarray:
    return np.where(is_mirrored[:, None], shifts[:, [2, 1, 0, 3]] * [-1, 1, -1, 1], shifts)


def _probabilities(outputs: np.ndarray, n_classes: int) -> np.ndarray:
    logits = outputs[:, _BACKGROUND : _BACKGROUND + 1 + 2 * n_classes]
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-30))  # never denormal
    return odds / odds.sum(axis=1, keepdims=True)
