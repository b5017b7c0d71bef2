"""The face detector that comes with Fernwood."""

from pathlib import Path

from .._io.model_file import read_state
from .cascade import CascadeDetector


def face_detector() -> CascadeDetector:
    """Load the face detector that comes with Fernwood.

    It finds upright faces that look towards the camera, from 24 pixels wide, and gives a box around
    the whole head. It misses profiles. Its accuracy by skin tone, age or sex has not been measured.

    Returns
    -------
    CascadeDetector
        A trained soft cascade on grey channel features, with a second stage. Its class is "face".

    Examples
    --------
    >>> import fernwood as fw
    >>> from matplotlib.cbook import get_sample_data
    >>> photo = get_sample_data("grace_hopper.jpg", asfileobj=False)
    >>> len(fw.face_detector().detect(photo, min_size=100))
    1
    """
    detector = CascadeDetector()
    detector.__setstate__(read_state(Path(__file__).with_name("faces.fw"), dict))
    return detector
