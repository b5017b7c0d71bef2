"""A stand-in for a detector."""

import struct
import zlib
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from fernwood._estimator import Estimator
from fernwood._models.detector import DetectorModel


class PatchDetector(Estimator):
    """Finds patches that are brighter than 50. A patch's score is its peak."""

    _model_class, _model = DetectorModel, DetectorModel(threshold=128)
    n_jobs, threshold_ = None, 128

    def __init__(self):
        self.calls = []

    def detect(self, image, *, threshold=None, **options):
        self.calls.append(options)
        grey = image[..., 0] if image.ndim == 3 else image
        rows = [
            (grey[y, x].max(), x.start, y.start, x.stop - x.start, y.stop - y.start)
            for y, x in ndimage.find_objects(ndimage.label(grey > 50)[0])
        ]
        rows = np.array(sorted(rows, reverse=True), dtype=int).reshape(-1, 5)
        rows = rows[rows[:, 0] >= (self.threshold_ if threshold is None else threshold)]
        return SimpleNamespace(boxes=rows[:, 1:], scores=rows[:, 0] * 1.0, angles=rows[:, 0] * 0.0)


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
