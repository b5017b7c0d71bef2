"""What a detector finds in an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Box(Sequence[int]):
    """One object. It unpacks as `x, y, width, height`.

    Attributes
    ----------
    x, y, width, height : int
        The top left corner and the size, in pixels.
    score : float
        Higher is surer.
    label : str or int
        Its class.
    angle : float
        The degrees by which it is turned about its centre, counter-clockwise.
    id : int or None
        The number that a `Tracker` has given it.
    """

    x: int
    y: int
    width: int
    height: int
    score: float
    label: Any
    angle: float = 0.0
    id: int | None = None

    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: Any) -> Any:
        return (self.x, self.y, self.width, self.height)[index]


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one image, best first.

    `len` gives their number, and a loop gives a `Box` for each. A mask, a slice or a list of
    numbers chooses some: `found[found.labels == "cat"]`.

    Attributes
    ----------
    boxes : ndarray of shape (n, 4), int32
        The x, y, width and height of each object.
    scores : ndarray of shape (n,)
        Higher is surer. Scores of different detectors cannot be compared.
    angles : ndarray of shape (n,)
        The degrees by which each box is turned about its centre, counter-clockwise.
    labels : ndarray of shape (n,)
        The class of each object, from the detector's `classes_`.
    ids : ndarray of shape (n,) or None
        The numbers that a `Tracker` has given the objects; None without one.
    """

    boxes: NDArray[np.int32]
    scores: NDArray[np.float64]
    angles: NDArray[np.float64]
    labels: NDArray[Any]
    ids: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[Box]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int | np.integer) -> Box: ...

    @overload
    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any]) -> "Detections": ...

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            x, y, width, height = self.boxes[index].tolist()
            score, angle = float(self.scores[index]), float(self.angles[index])
            number = None if self.ids is None else int(self.ids[index])
            return Box(x, y, width, height, score, self.labels.item(index), angle, number)
        boxes, scores, ids = self.boxes[index], self.scores[index], self.ids
        ids = ids if ids is None else ids[index]
        return Detections(boxes, scores, self.angles[index], self.labels[index], ids)
