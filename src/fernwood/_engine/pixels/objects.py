"""From one class's pixels to numbered objects: specks go, and touching objects are parted.

Arrays have just the spatial axes, and `spacing` is in the smallest side of a pixel.
"""

from functools import partial

import numpy as np
from scipy import ndimage

from .scale_space import smooth
from .watershed import Contact, Region, parted

# These were chosen on training images of nuclei, and on drawn ones.
_DIP = 0.08  # in expected depth, for each width of contact
_LEAST_PEAK = 0.42  # the expected depth that an object reaches, unless it is certain
_NECK = 0.85  # of the thinner object's radius
_LEAST_DIP = 0.5  # pixels, since the distances of a ragged outline ripple
_MOST_BALLS = 4.0  # the size of a compact object, in balls of its inner radius
_SPECK = 0.1  # of the usual size
_CERTAIN = 0.9
_FEWEST_PIXELS = 4


def by_depth(
    mask: np.ndarray, depths: np.ndarray, shares: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """Objects as the forest has learned them. `depths` are those that it expects; see `shells`."""
    smooth(heights := depths.copy(), np.floor(1 / spacing + 0.4))
    numbers, peaks = parted(heights, mask, spacing, partial(_dip, mask.ndim))
    certainties = np.bincount(numbers, shares[mask]) / np.bincount(numbers)
    return _numbered(mask, numbers, (peaks >= _LEAST_PEAK) | (certainties >= _CERTAIN))


def by_shape(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Compact objects are parted at the necks between them."""
    if mask.all():
        return mask.astype(np.int32)
    heights = np.zeros(mask.shape, np.float32)
    pieces = ndimage.label(mask)[0]
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        is_own = pieces[box] == number
        heights[box][is_own] = ndimage.distance_transform_edt(is_own, spacing)[is_own]
    smooth(heights, np.floor(1 / spacing + 0.4))
    numbers, peaks = parted(heights, mask, spacing, partial(_neck, mask.ndim))
    return _numbered(mask, numbers, np.ones(len(peaks), bool))


def cleaned(mask: np.ndarray, shares: np.ndarray, drops_specks: bool) -> np.ndarray:
    """Specks and holes are pieces that are uncertain, and far smaller than the usual object.

    `shares` are the probabilities of the pixels' own classes.
    """
    pieces = ndimage.label(mask)[0]
    sizes = np.sort(np.bincount(pieces[mask])[1:])
    if not len(sizes):
        return mask
    least = _SPECK * sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]
    if drops_specks:
        mask = mask & ~_are_specks(pieces, shares, least)
    return mask | _are_specks(ndimage.label(~mask, np.ones((3,) * mask.ndim))[0], shares, least)


def _are_specks(pieces: np.ndarray, shares: np.ndarray, least: float) -> np.ndarray:
    sizes = np.bincount(pieces.ravel())
    is_uncertain = np.bincount(pieces.ravel(), shares.ravel()) < _CERTAIN * sizes
    is_speck = (sizes < _FEWEST_PIXELS) | ((sizes < least) & is_uncertain)
    is_speck[0] = False
    return is_speck[pieces]


def _dip(n_axes: int, first: Region, second: Region, contact: Contact) -> float:
    """A wide contact needs a deep dip, since the depth within a large object is uneven."""
    width = contact.area ** (1 / (n_axes - 1)) / min(first.size, second.size) ** (1 / n_axes)
    return min(first.peak, second.peak) - contact.saddle - _DIP * width


def _neck(n_axes: int, first: Region, second: Region, contact: Contact) -> float:
    radius, ball = min(first.peak, second.peak), np.pi if n_axes == 2 else 4 / 3 * np.pi
    dip = radius - contact.saddle - max((1 - _NECK) * radius, _LEAST_DIP)
    # A fibre or a network narrows here and there too.
    balls = min(one.size / (ball * (one.peak + 1) ** n_axes) for one in (first, second))
    return dip if balls < _MOST_BALLS else min(dip, 0.0)


def _numbered(mask: np.ndarray, numbers: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    objects = np.zeros(mask.shape, np.int32)
    objects[mask] = (np.cumsum(is_kept) * is_kept)[numbers]
    return objects
