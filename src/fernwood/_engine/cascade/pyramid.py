"""Image pyramids for scanning: the size of each level, and its grid of windows."""

from typing import Any, NamedTuple

import numpy as np

from ..detection.search import n_scales, octaves_of


class Levels(NamedTuple):
    """A row for each pyramid level. Pairs are x and y."""

    sources: np.ndarray  # the image that it is resized from
    sizes: np.ndarray  # (n, 2)
    steps: np.ndarray  # pixels from one window to the next
    starts: np.ndarray  # (n, 2), the corner of the first window
    counts: np.ndarray  # (n, 2) of windows


def opencv_scales(
    window: tuple[int, int],
    size: tuple[int, int],
    scale_factor: float,
    min_size: tuple[int, int],
    max_size: tuple[int, int],
) -> np.ndarray:
    """The float32 factors by which OpenCV shrinks an image. The limits filter a fixed series."""
    count = n_scales(scale_factor, min((size[0] + 1) / window[0], (size[1] + 1) / window[1]))
    scales = np.cumprod([1.0] + [scale_factor] * (count - 1))
    scales = scales[(np.rint(scales[:, None] * window) <= size).all(axis=1)].astype(np.float32)
    boxes = np.rint(scales[:, None] * np.array(window, np.float32)).astype(np.float64)
    fits: Any = ((boxes >= min_size) & (boxes <= (max_size if all(max_size) else size))).all(axis=1)
    if len(scales) and not fits.any():
        fits[((boxes - min_size) ** 2).sum(axis=1).argmin()] = True
    return scales[fits]


def opencv_levels(window: tuple[int, int], size: tuple[int, int], scales: np.ndarray) -> Levels:
    sizes = np.rint(np.array(size, np.float32) / scales[:, None]).astype(np.int64)
    places, steps = np.maximum(sizes - window + 1, 0), np.where(scales < 2, 2, 1)
    # OpenCV deals the rows into stripes, and its rounding can lose the last row.
    n_stripes = -(-places[:1, 0] // 32)
    stripe = np.maximum(1, -(-(places[:, 1] // steps) // np.maximum(n_stripes, 1)))
    places[:, 1] = np.minimum(places[:, 1], n_stripes * steps * stripe)
    return Levels(0 * steps, sizes, steps, 0 * sizes, -(-places // steps[:, None]))


class Pyramid(NamedTuple):
    sources: list[np.ndarray]  # the image, and halves of it
    levels: Levels
    scales: np.ndarray  # (levels, 2), the image's pixels for one of the level's

    def boxes(self, levels: np.ndarray, corners: np.ndarray, window: Any) -> np.ndarray:
        """Windows, of one size or of one each, as x, y, width and height in the image."""
        return np.hstack([corners * self.scales[levels], window * self.scales[levels]])


def overhangs_of(windows: np.ndarray, finds_cut: bool) -> np.ndarray:
    """The pixels by which windows may hang over the border: an eighth, or up to a third."""
    return windows // (6 if finds_cut else 16) * 2


def pyramid_of(
    planes: np.ndarray,
    windows: np.ndarray,
    scales: np.ndarray,
    *,
    is_coarse: bool,
    finds_cut: bool,
    n_threads: int = 1,
) -> Pyramid:
    """Fernwood's own pyramid of a (planes, height, width) image, shrunk by rising `scales`.

    Its grid has every place of each of the (n, 2) `windows`. Levels that fit none are left out.
    """
    size, overhangs = np.array(planes.shape[:0:-1]), overhangs_of(windows, finds_cut)
    sizes = np.rint(size / scales[:, None]).astype(np.int64)
    fits = (sizes[:, None] >= windows - overhangs * finds_cut).all(axis=2).any(axis=1)
    sizes, scales = sizes[fits], scales[fits]
    sources, octaves = octaves_of(planes, scales, n_threads)
    steps = np.where((scales < 2) | is_coarse, 2, 1)
    starts = np.broadcast_to(-overhangs.max(axis=0), sizes.shape)
    counts = (sizes - starts - (windows - overhangs).min(axis=0)) // steps[:, None] + 1
    return Pyramid(sources, Levels(octaves, sizes, steps, starts, counts), size / sizes)
