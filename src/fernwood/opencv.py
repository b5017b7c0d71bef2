"""OpenCV 4's cascade detector, with its names, its BGR order and its results.

Change one import: `from fernwood import opencv as cv2`. The flags `CASCADE_DO_CANNY_PRUNING`,
`CASCADE_SCALE_IMAGE`, `CASCADE_FIND_BIGGEST_OBJECT` and `CASCADE_DO_ROUGH_SEARCH` have cv2's
values. Any other name of cv2's raises an `AttributeError` that says what to use instead.
"""

import operator
import os
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ._data.images.planes import image_planes
from ._docstrings import COMMON, documented
from ._engine.cascade.grouping import Groups, grouped
from ._engine.cascade.pyramid import opencv_levels, opencv_scales
from ._engine.cascade.scanner import Scanner
from ._engine.cascade.structure import Cascade
from ._io.opencv_xml import read_cascade
from ._io.state import FORMAT_VERSION, check_version
from ._runtime.threads import thread_count

__all__ = [
    "CASCADE_DO_CANNY_PRUNING",
    "CASCADE_DO_ROUGH_SEARCH",
    "CASCADE_FIND_BIGGEST_OBJECT",
    "CASCADE_SCALE_IMAGE",
    "CascadeClassifier",
    "error",
    "groupRectangles",
]

CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

_GROUPING_EPS = 0.2

# For the names of cv2 that tutorials on cascades use.
_INSTEAD = {
    "data": "Fernwood ships none of OpenCV's cascades. Use fw.face_detector(), or give "
    "CascadeClassifier the path of an XML file, such as one in the real cv2.data.haarcascades",
    "imread": "Read the file with np.asarray(PIL.Image.open(path).convert('L'))",
    "imwrite": "Write RGB or grey pixels with PIL.Image.fromarray(pixels).save(path)",
    "cvtColor": "Leave the call out: detectMultiScale takes BGR as well as grey",
    "COLOR_BGR2GRAY": "Leave the conversion out: detectMultiScale takes BGR as well as grey",
    "resize": "Use PIL.Image.Image.resize",
    "equalizeHist": "Use PIL.ImageOps.equalize",
    "rectangle": "Draw with PIL.ImageDraw",
    "putText": "Draw with PIL.ImageDraw",
    "imshow": "Show it with PIL.Image.fromarray(pixels).show(), or with Matplotlib",
    "VideoCapture": "Read the frames, as RGB, with fernwood.read_video(path)",
}

_SCAN = """
Parameters
----------
image : ndarray of uint8
    A grey, BGR or BGRA image.
scaleFactor : float
    The ratio of one size to the next; above 1.
minNeighbors : int
    A box is kept if more windows than this agree on it. At 0, all windows are returned unmerged.
flags : int
    Ignored, as in cv2.
minSize : (int, int) or None
    The width and height of the smallest object.
maxSize : (int, int) or None
    The width and height of the largest object.
"""


def __getattr__(name: str) -> NoReturn:
    """This is not all of cv2, so say what to use for the rest."""
    instead = f" {_INSTEAD[name]}." if name in _INSTEAD else ""
    raise AttributeError(
        f"fernwood.opencv has no {name!r}: it has only cv2's CascadeClassifier and "
        f"groupRectangles.{instead} For the rest of cv2, keep `import cv2` and write "
        "fw.opencv.CascadeClassifier in place of cv2.CascadeClassifier."
    )


class error(ValueError):
    """The `ValueError` that is raised where cv2 raises `cv2.error`.

    Examples
    --------
    >>> try:
    ...     CascadeClassifier().getOriginalWindowSize()
    ... except error as cause:
    ...     print(cause)
    The classifier is empty: no file has been loaded.
    """


@documented(COMMON + _SCAN)
class CascadeClassifier:
    """A Haar or LBP cascade from one of OpenCV's XML files.

    Unlike OpenCV's, a classifier can be pickled and shared between threads.

    Parameters
    ----------
    filename : path or None
        The file to `load`. Without one, or if it is missing, the classifier is `empty`.

    Examples
    --------
    >>> import cv2  # only for its files
    >>> from matplotlib.cbook import get_sample_data
    >>> photo = cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))
    >>> faces = CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    >>> faces.detectMultiScale(photo, minNeighbors=5, minSize=(100, 100)).shape
    (1, 4)
    """

    def __init__(self, filename: Any = None, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs
        self._scanner: Scanner | None = None
        self._trouble = "no file has been loaded"
        if filename is not None:
            self.load(filename)

    def load(self, filename: str | os.PathLike[str]) -> bool:
        """Replace the cascade by that of a file.

        Parameters
        ----------
        filename : path
            XML of the old or the new format, which may be gzipped.

        Returns
        -------
        bool
            False if there is no such file.

        Raises
        ------
        error
            If the file is not a sound Haar or LBP cascade.
        """
        self._scanner, self._trouble = None, f"{os.fspath(filename)!r} could not be loaded"
        if not Path(filename).is_file():
            self._trouble = f"there is no file {os.fspath(filename)!r}"
            return False
        try:
            self._scanner = Scanner(read_cascade(filename), as_opencv=True)
        except (ValueError, OSError) as cause:
            raise error(str(cause)) from None
        return True

    def empty(self) -> bool:
        """Tell whether a cascade is lacking.

        Returns
        -------
        bool
            True unless the last `load` succeeded.
        """
        return self._scanner is None

    def getFeatureType(self) -> int:
        """Give the kind of the cascade's features.

        Returns
        -------
        int
            0 for Haar, 1 for LBP.
        """
        return ["haar", "lbp"].index(self._loaded().cascade.kind)

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """Give the size at which the cascade was trained.

        Returns
        -------
        (int, int)
            The width and the height.
        """
        return self._loaded().cascade.window

    def isOldFormatCascade(self) -> bool:
        """Tell whether the cascade is held in the old format.

        Returns
        -------
        bool
            Always False, as in cv2, which converts such files when it loads them.
        """
        self._loaded()
        return False

    def detectMultiScale(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> Any:
        """Find objects of all sizes.

        Returns
        -------
        ndarray of shape (n_objects, 4)
            Rows of x, y, width and height; `()` if there are none.
        """
        return self.detectMultiScale2(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0]

    def detectMultiScale2(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> tuple[Any, Any]:
        """Find objects, and count the windows behind each.

        Returns
        -------
        objects : ndarray of shape (n_objects, 4)
            As from `detectMultiScale`.
        numDetections : ndarray of shape (n_objects,)
            The number of windows in each box; `()` if there are no boxes.
        """
        boxes, counts, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        return (boxes, counts) if len(boxes) else ((), ())

    def detectMultiScale3(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Any, Any, Any]:
        """Find objects, and score each.

        Parameters
        ----------
        outputRejectLevels : bool
            Without it, where cv2 fails an assertion, the last two results are `()`.

        Returns
        -------
        objects : ndarray of shape (n_objects, 4)
            As from `detectMultiScale`.
        rejectLevels : ndarray of shape (n_objects,)
            The number of stages that each passed, which is all.
        levelWeights : ndarray of shape (n_objects,)
            The best sum of the last stage in each box.
        """
        boxes, _, weights = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)
        if not (len(boxes) and outputRejectLevels):
            return boxes if len(boxes) else (), (), ()
        n_stages = len(self._loaded().cascade.stage_sizes)
        return boxes, np.full(len(boxes), n_stages, np.int32), weights

    def _loaded(self) -> Scanner:
        if self._scanner is None:
            raise error(f"The classifier is empty: {self._trouble}.")
        return self._scanner

    def _detect(
        self, image: Any, scale_factor: float, min_neighbors: int, min_size: Any, max_size: Any
    ) -> Groups:
        scanner, planes = self._loaded(), _grey(image)
        if not 1 < scale_factor < np.inf:
            raise error(f"scaleFactor must be above 1, not {scale_factor}.")
        limits = _size(min_size, "minSize"), _size(max_size, "maxSize")
        window, size = scanner.cascade.window, (planes.shape[2], planes.shape[1])
        scales = opencv_scales(window, size, float(scale_factor), *limits)
        levels = opencv_levels(window, size, scales)
        hits = scanner.scan([planes], levels, thread_count(self.n_jobs))
        windows = np.hstack([hits.corners, np.broadcast_to(window, hits.corners.shape)])
        boxes = np.rint(windows.astype(np.float32) * scales[hits.levels, None]).astype(np.int32)
        found = grouped(boxes, hits.scores, _whole(min_neighbors, "minNeighbors"), _GROUPING_EPS)
        found.boxes[:, 2:] = np.minimum(found.boxes[:, 2:], size - found.boxes[:, :2])
        return found

    def __getstate__(self) -> dict[str, Any]:
        cascade = self._scanner and self._scanner.cascade.to_state()
        return vars(self) | {"format": FORMAT_VERSION, "_scanner": cascade}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.pop("format"))
        vars(self).update(state)
        self._scanner = state["_scanner"] and Scanner(Cascade.from_state(state["_scanner"]), True)


@documented()
def groupRectangles(rectList: Any, groupThreshold: int, eps: float = _GROUPING_EPS) -> Any:
    """Merge clusters of similar boxes.

    Parameters
    ----------
    rectList : array-like of int of shape (n_boxes, 4)
        Rows of x, y, width and height.
    groupThreshold : int
        A cluster is kept if it has more boxes than this. At 0, all boxes are returned unmerged.
    eps : float
        How far the sides of similar boxes may differ, as a share of their size.

    Returns
    -------
    rectList : ndarray of shape (n_clusters, 4)
        The mean box of each cluster; `()` if there are none.
    weights : ndarray of shape (n_clusters,)
        The number of boxes in each; `()` likewise.

    Examples
    --------
    >>> boxes, counts = groupRectangles([(10, 10, 40, 40), (12, 12, 40, 40), (90, 0, 9, 9)], 1)
    >>> boxes.tolist(), counts.tolist()
    ([[11, 11, 40, 40]], [2])
    """
    if rectList is None or not len(rectList):
        return (), ()
    boxes = np.asarray(rectList)
    if boxes.shape[1:] != (4,) or boxes.dtype.kind not in "iu" or np.abs(boxes).max() >= 2**31:
        raise error("rectList must be rows of four whole numbers: x, y, width and height.")
    threshold = _whole(groupThreshold, "groupThreshold")
    found = grouped(boxes.astype(np.int32), np.zeros(len(boxes)), threshold, float(eps))
    return (found.boxes, found.counts) if len(found.boxes) else ((), ())


def _grey(image: Any) -> np.ndarray:
    if image is None:  # what cv2.imread gives for a missing file
        return np.empty((1, 0, 0), np.uint8)
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        kind = image.dtype if isinstance(image, np.ndarray) else type(image).__name__
        raise error(f"The image must be a uint8 array, not {kind}; CascadeDetector takes others.")
    try:
        return image_planes(image, 1, "bgr") if image.size else _grey(None)
    except ValueError as cause:
        raise error(str(cause)) from None


def _whole(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise error(f"{name} must be a whole number, not {value!r}.") from None


def _size(size: Any, name: str) -> tuple[int, int]:
    if size is None:
        return 0, 0
    if np.shape(size) != (2,):
        raise error(f"{name} must be a width and a height, such as (30, 30), not {size!r}.")
    return _whole(size[0], f"The width of {name}"), _whole(size[1], f"The height of {name}")
