"""The face detector that comes with Fernwood."""

from pathlib import Path

from .._io.model_file import read_state
from .cascade import CascadeDetector


def face_detector() -> CascadeDetector:
    """A detector of upright faces that look at the camera; `docs/face-detector.md` has its limits.

    >>> face_detector().window_
    (24, 24)
    """
    detector = CascadeDetector()
    detector.__setstate__(read_state(Path(__file__).with_name("faces.fw"), dict))
    return detector
