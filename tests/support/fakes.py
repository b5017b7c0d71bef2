"""A stand-in for a detector."""

import struct
import zlib

import numpy as np
from scipy import ndimage

from fernwood._estimator import Estimator
from fernwood._models.detections import Detections
from fernwood._models.detector import UNNAMED, DetectorModel


class PatchDetector(Estimator):
    """Finds patches that are brighter than 50. A patch's score is its peak.

    With `classes`, the brightest of its channels tells its class.
    """

    _model_class, _model = DetectorModel, DetectorModel(threshold=128)
    n_jobs, threshold_ = None, 128

    def __init__(self, classes=(UNNAMED,)):
        self.calls, self.classes_ = [], np.array(classes)

    def get_params(self, deep=True):
        return {}

    def detect(self, image, *, threshold=None, **options):
        self.calls.append(options)
        planes, rows = np.atleast_3d(image)[..., : len(self.classes_)], []
        for y, x in ndimage.find_objects(ndimage.label(planes.max(axis=2) > 50)[0]):
            peaks, size = planes[y, x].max(axis=(0, 1)), (x.stop - x.start, y.stop - y.start)
            rows.append((peaks.max(), x.start, y.start, *size, peaks.argmax()))
        rows = np.array(sorted(rows, reverse=True), dtype=int).reshape(-1, 6)
        rows = rows[rows[:, 0] >= (self.threshold_ if threshold is None else threshold)]
        return detections(rows[:, 1:5], rows[:, 0], self.classes_[rows[:, 5]])


def detections(boxes, scores=1.0, labels=UNNAMED):
    boxes = np.rint(boxes).astype(np.int32).reshape(-1, 4)
    scores, labels = (np.broadcast_to(one, len(boxes)) for one in (scores, labels))
    return Detections(boxes, scores.astype(float), np.zeros(len(boxes)), labels)


def picture(*patches, size=(96, 64)):
    """Black RGB, with a patch for each (x, y, width, height, brightness)."""
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for x, y, width, height, brightness in patches:
        pixels[y : y + height, x : x + width] = brightness
    return pixels


def png(width, height, bits, colour, data, *more_chunks):
    """A PNG file of a kind that Pillow cannot write."""
    header = struct.pack(">IIBBBBB", width, height, bits, colour, 0, 0, 0)
    chunks = [b"IHDR" + header, *more_chunks, b"IDAT" + zlib.compress(data), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in chunks
    )
