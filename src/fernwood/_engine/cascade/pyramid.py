"""Which sizes of an image are scanned, and at which places."""

import math
from typing import NamedTuple

import numpy as np

MOST_LAYERS = 10_000


class Layers(NamedTuple):
    """A row for each layer. Pairs are across and down."""

    sources: np.ndarray  # the image that it is resized from
    sizes: np.ndarray  # (n, 2)
    steps: np.ndarray  # pixels from one window to the next
    starts: np.ndarray  # (n, 2), the corner of the first window
    counts: np.ndarray  # (n, 2) of windows


def n_rungs(scale_factor: float, span: float) -> int:
    """How many scales, from 1 and growing by `scale_factor`, do not pass `span`."""
    count = math.floor(math.log(span) / math.log(scale_factor) + 1e-9) + 1 if span > 0 else 0
    if count > MOST_LAYERS:
        raise ValueError(
            f"A scale factor of {scale_factor} needs over {MOST_LAYERS:,} sizes of the image; "
            "use one of 1.01 or more."
        )
    return max(count, 0)


def opencv_scales(
    window: tuple[int, int],
    size: tuple[int, int],
    scale_factor: float,
    min_size: tuple[int, int],
    max_size: tuple[int, int],
) -> np.ndarray:
    """The float32 factors by which OpenCV shrinks an image. The limits filter a fixed ladder."""
    count = n_rungs(scale_factor, min((size[0] + 1) / window[0], (size[1] + 1) / window[1]))
    ladder = np.cumprod([1.0] + [scale_factor] * (count - 1))
    ladder = ladder[(np.rint(ladder[:, None] * window) <= size).all(axis=1)].astype(np.float32)
    boxes = np.rint(ladder[:, None] * np.array(window, np.float32)).astype(np.float64)
    fits = ((boxes >= min_size) & (boxes <= (max_size if all(max_size) else size))).all(axis=1)
    if len(ladder) and not fits.any():
        fits[((boxes - min_size) ** 2).sum(axis=1).argmin()] = True
    return ladder[fits]


def opencv_layers(window: tuple[int, int], size: tuple[int, int], scales: np.ndarray) -> Layers:
    sizes = np.rint(np.array(size, np.float32) / scales[:, None]).astype(np.int64)
    places, steps = np.maximum(sizes - window + 1, 0), np.where(scales < 2, 2, 1)
    # OpenCV deals the rows into stripes, and its rounding can lose the last row.
    n_stripes = -(-places[:1, 0] // 32)
    stripe = np.maximum(1, -(-(places[:, 1] // steps) // np.maximum(n_stripes, 1)))
    places[:, 1] = np.minimum(places[:, 1], n_stripes * steps * stripe)
    return Layers(0 * steps, sizes, steps, 0 * sizes, -(-places // steps[:, None]))
