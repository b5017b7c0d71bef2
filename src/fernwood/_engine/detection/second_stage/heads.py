"""A kernel machine on one descriptor, and the meaning of its outputs.

They are the shifts of a box's four sides, its IoU with the object, the log odds of an object, and
the logits of the classes. Mirror images teach all but those last, so that they help to find
objects, and a left arrow is still not a right one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import require
from .features import Descriptor
from .machine import KernelMachine
from .products import LANES

_SHIFT_UNIT, _MOST_SHIFT = 8, 0.45  # outputs for one size of the box; sizes
_IOU_UNIT, _USUAL_IOU = 5, 0.7
IOU, OBJECT, CLASSES = 4, 5, 6  # where those outputs begin
NO_OBJECT, WHOLE_OBJECT = 0.35, 0.55  # IoUs, between which a box's label is soft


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

    @property
    def shares(self) -> np.ndarray:
        """How much each box counts as an object."""
        return ((self.ious - NO_OBJECT) / (WHOLE_OBJECT - NO_OBJECT)).clip(0, 1)

    @property
    def box_outputs(self) -> np.ndarray:
        return np.column_stack([self.shifts * _SHIFT_UNIT, (self.ious - _USUAL_IOU) * _IOU_UNIT])


class Head(NamedTuple):
    descriptor: Descriptor
    machine: KernelMachine

    def look(
        self, octaves: Sequence[np.ndarray], boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The regressed boxes, and the outputs."""
        crops, boxes = self.descriptor.crops(octaves, boxes)
        outputs = self.machine.outputs(self.descriptor.rows(crops, boxes))
        return shifted(boxes, shifts_in(outputs)), outputs

    def to_state(self) -> dict[str, Any]:
        return {"descriptor": self.descriptor._asdict(), "machine": self.machine.to_state()}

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
        return cls(descriptor, KernelMachine.from_state(state["machine"], *shape))


def n_outputs(n_classes: int) -> int:
    return -(-(CLASSES + n_classes) // LANES) * LANES


def shifts_in(outputs: np.ndarray) -> np.ndarray:
    return (outputs[:, :IOU] / _SHIFT_UNIT).clip(-_MOST_SHIFT, _MOST_SHIFT)


def ious_in(outputs: np.ndarray) -> np.ndarray:
    return (outputs[:, IOU] / _IOU_UNIT + _USUAL_IOU).clip(0, 1)


def object_logits(outputs: np.ndarray) -> np.ndarray:
    """The log odds of any class against background."""
    return outputs[:, OBJECT].astype(np.float64)


def class_logs(outputs: np.ndarray, n_classes: int) -> np.ndarray:
    """The log probabilities of the classes, given that it is an object."""
    logs = outputs[:, CLASSES : CLASSES + n_classes].astype(np.float64)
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
