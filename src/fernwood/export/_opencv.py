"""A cascade as OpenCV's XML."""

import os
from typing import TYPE_CHECKING

from .._estimator import model_of
from .._io.opencv_xml import write_cascade
from .._models.cascade import CascadeModel

if TYPE_CHECKING:
    from .. import CascadeDetector


def to_opencv(detector: "CascadeDetector", path: str | os.PathLike[str]) -> None:
    """Write a Haar or LBP detector as the XML that `cv2.CascadeClassifier` reads.

    It keeps `threshold_` for `load`. OpenCV ignores that, and counts neighbours instead.

    Parameters
    ----------
    detector : CascadeDetector
        A fitted detector with the features "haar" or "lbp".
    path : str or path
        The file to write; gzipped if it ends in .gz.

    Raises
    ------
    ValueError
        If the detector has channel features, which OpenCV lacks, or several classes.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import fernwood as fw
    >>> random = np.random.default_rng(0)
    >>> crops = random.integers(60, size=(40, 12, 12), dtype=np.uint8)
    >>> crops[:, 4:8] += 150
    >>> background = random.integers(256, size=(100, 100), dtype=np.uint8)
    >>> detector = fw.CascadeDetector(
    ...     "lbp", (12, 12), n_stages=1, n_positives=100, n_negatives=100, random_state=0
    ... ).fit(list(crops), backgrounds=[background])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fw.export.to_opencv(detector, f"{folder}/cascade.xml")
    ...     fw.load(f"{folder}/cascade.xml").window_
    (12, 12)
    """
    model = model_of(detector, CascadeModel)
    if model.features == "channels":
        raise ValueError("OpenCV has no channel features; train with features 'haar' or 'lbp'.")
    if len(model.classes) > 1:
        raise ValueError("OpenCV's files hold one class; train a detector for each, with label=.")
    write_cascade(model.cascade, path, model.threshold)
