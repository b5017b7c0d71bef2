import os

from .._io.opencv_xml import write_cascade
from ..vision.cascade import CascadeDetector


def to_opencv(detector: CascadeDetector, path: str | os.PathLike[str]) -> None:
    """Write a Haar or LBP detector as XML for OpenCV, gzipped if `path` ends in .gz.

    The file has no place for `threshold_`: OpenCV counts neighbours instead.
    """
    if not isinstance(detector, CascadeDetector):
        raise TypeError(f"OpenCV's files hold a CascadeDetector, not a {type(detector).__name__}.")
    if detector.features_ == "channels":
        raise ValueError("OpenCV has no channel features; train with features 'haar' or 'lbp'.")
    write_cascade(detector._fitted.cascade, path)
