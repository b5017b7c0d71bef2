"""Following detected objects from frame to frame."""

import dataclasses
from typing import Any

import numpy as np

from .._engine.tracking.association import Tracks
from .._models.detections import Detections
from .._parameters import whole


class Tracker:
    """Give each object in a video a number that it keeps, through missed frames and crossings.

    It pairs each frame's boxes with the objects that it knows, by their place, size and motion.
    It learns from the video how much the boxes jitter and the objects swerve. Classes tell objects
    apart, but one that is given another class in its place keeps its number. Use a new tracker for
    each video.

    Parameters
    ----------
    max_missed : int, default=30
        The most frames in a row in which an object can be missed and keep its number.

    See Also
    --------
    read_video : The frames of a file or a camera.

    References
    ----------
    .. [1] H. Blom and Y. Bar-Shalom, "The interacting multiple model algorithm for systems with
       Markovian switching coefficients", 1988.

    Examples
    --------
    >>> import numpy as np
    >>> import fernwood as fw
    >>> from matplotlib.cbook import get_sample_data
    >>> from PIL import Image
    >>> photo = np.asarray(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    >>> detector, tracker = fw.face_detector(), fw.Tracker()
    >>> for frame in (photo, photo[:, 10:], 0 * photo, photo[:, 30:]):
    ...     print(tracker.update(detector.detect(frame, min_size=100)).ids)
    [1]
    [1]
    []
    [1]
    """

    def __init__(self, *, max_missed: int = 30) -> None:
        if not whole(0).accepts(max_missed):
            raise ValueError(f"max_missed must be a whole number from 0, not {max_missed!r}.")
        self.max_missed = max_missed
        self._tracks = Tracks()
        self._classes: dict[Any, int] = {}

    def update(self, found: Detections) -> Detections:
        """Take the next frame's detections. Call it for every frame, also for those with none.

        Parameters
        ----------
        found : Detections
            What a detector's `detect` gave.

        Returns
        -------
        Detections
            The same ones in the same order, with `ids`. Those count from 1, and none is used again.
        """
        if not isinstance(found, Detections):
            raise TypeError(
                f"update takes the result of a detector's detect, not {type(found).__name__}."
            )
        boxes = np.asarray(found.boxes, np.float64)
        if boxes.shape[1:] != (4,) or not (np.abs(boxes) < 2**31).all() or (boxes[:, 2:] < 1).any():
            raise ValueError("Boxes must be rows of x, y, width and height, in pixels.")
        known = self._classes
        classes = [known.setdefault(label, len(known)) for label in found.labels.tolist()]
        ids = self._tracks.update(boxes, np.array(classes, np.int64), self.max_missed)
        return dataclasses.replace(found, ids=ids)

    def __repr__(self) -> str:
        return f"Tracker(max_missed={self.max_missed})"
