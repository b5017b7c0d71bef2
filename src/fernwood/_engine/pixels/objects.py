"""From one class's pixels to numbered objects: specks go, and touching objects are parted.

Arrays have just the spatial axes, and `spacing` is in the smallest side of a pixel.
"""

from functools import partial

import numpy as np
from scipy import ndimage

from .scale_space import smooth
from .watershed import Contact, Region, parted

# These were chosen on training images of nuclei, and on drawn ones.
_DIP = 0.07  # in expected depth, for each width of contact
_LEAST_PEAK = 0.36  # the expected depth that an object reaches, unless it is certain
_NECK = 0.91  # of the thinner object's radius
_LEAST_DIP = 0.35  # pixels, since the distances of a ragged outline ripple
_MOST_BALLS = 6.0  # the size of a compact object, in balls of its inner radius
_SPECK = 0.07  # of the usual size
_LARGEST_HOLE = 0.15  # likewise
_ROUND_CUBES, _MOST_CUBES = 2.3, 4.0  # of a round hole, and of one that is no slit; see `_holes`
_CERTAIN = 0.9
_FEWEST_PIXELS = 4
_BLUR, _NEARBY = 0.3, 0.7  # half sides of boxes, in the 90th percentile of the distances
_DOMED = 0.5  # the least correlation of an object's shade with the distance from its outline
_SHADE_POWER = 1.5


def by_depth(
    mask: np.ndarray, depths: np.ndarray, shares: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """Objects as the forest has learned them. `depths` are those that it expects; see `shells`."""
    smooth(heights := depths.copy(), np.floor(1 / spacing + 0.4))
    numbers, peaks = parted(heights, mask, spacing, partial(_dip, mask.ndim))
    certainties = np.bincount(numbers, shares[mask]) / np.bincount(numbers)
    return _numbered(mask, numbers, (peaks >= _LEAST_PEAK) | (certainties >= _CERTAIN))


def by_shape(mask: np.ndarray, spacing: np.ndarray, image: np.ndarray | None = None) -> np.ndarray:
    """Compact objects are parted at the necks between them, and at seams in the uint8 channels."""
    # A round hole, such as a nucleolus or a vessel, makes no neck. Gaps between things are pointed.
    holes, cubes = _holes(mask, spacing)
    is_small = np.bincount(holes.ravel()) < _LARGEST_HOLE * _usual_size(ndimage.label(mask)[0])
    if (whole := mask | (is_small & (cubes <= _ROUND_CUBES))[holes]).all():
        return mask.astype(np.int32)
    heights, pieces = np.zeros(mask.shape, np.float32), ndimage.label(whole)[0]
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        is_own = pieces[box] == number
        heights[box][is_own] = ndimage.distance_transform_edt(is_own, spacing)[is_own]
    if image is not None:
        _lower_at_seams(heights, whole, image, spacing)
    smooth(heights, np.floor(1 / spacing + 0.4))
    numbers, peaks = parted(heights, whole, spacing, partial(_neck, mask.ndim))
    return _numbered(whole, numbers, np.ones(len(peaks), bool)) * mask


def _lower_at_seams(
    distances: np.ndarray, mask: np.ndarray, image: np.ndarray, spacing: np.ndarray
) -> None:
    """Objects that fade towards their outlines also fade where they touch, neck or no neck.

    Rings and reliefs do not fade so, and their shades would only break them up.
    """
    shades, inner = np.zeros(mask.shape, np.float32), distances[mask]
    for channel in image:  # along the line from the ground's colour to the objects'
        own = channel - np.float32(np.median(channel[~mask]))
        shades += own * own[mask].mean()
    radius = np.percentile(inner, 90)
    blur, nearby = (
        2 * np.rint(half / spacing).astype(int) + 1
        for half in (max(_BLUR * radius, 1), max(_NEARBY * radius, 1))
    )
    shades = ndimage.uniform_filter(ndimage.uniform_filter(shades, blur), blur)
    tops = ndimage.maximum_filter(shades, nearby)[mask]
    shares = (shades[mask] / tops.clip(1e-3)).clip(0.05, 1)
    depths = np.minimum(inner, radius)
    if np.ptp(depths) and np.ptp(shares) and np.corrcoef(depths, shares)[0, 1] > _DOMED:
        distances[mask] = inner * shares**_SHADE_POWER


def filled(mask: np.ndarray, shares: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Without the holes that are specks. Slits stay, since they tell where objects touch.

    `shares` are the probabilities of the pixels' own classes.
    """
    holes, cubes = _holes(mask, spacing)
    is_speck = _are_specks(holes, shares, _usual_size(ndimage.label(mask)[0]))
    return mask | (is_speck & (cubes <= _MOST_CUBES))[holes]


def _holes(mask: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbered pieces of the rest; and their longest sides, squared or cubed, over size."""
    holes, count = ndimage.label(~mask, np.ones((3,) * mask.ndim))
    sides = [[side.stop - side.start for side in box] for box in ndimage.find_objects(holes)]
    cubes = (np.reshape(sides, (count, mask.ndim)) * spacing).max(axis=1) ** mask.ndim
    return holes, np.append(np.inf, cubes / (np.bincount(holes.ravel())[1:] * spacing.prod()))


def without_specks(objects: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.where(_are_specks(objects, shares, _usual_size(objects))[objects], 0, objects)


def _usual_size(pieces: np.ndarray) -> float:
    """That of the piece of the median pixel, which no number of specks changes."""
    sizes = np.sort(np.bincount(pieces[pieces > 0], minlength=1))
    return sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]


def _are_specks(pieces: np.ndarray, shares: np.ndarray, usual: float) -> np.ndarray:
    """For each number: whether it is tiny, or is uncertain and far smaller than usual."""
    sizes = np.bincount(pieces.ravel())
    is_uncertain = np.bincount(pieces.ravel(), shares.ravel()) < _CERTAIN * sizes
    is_speck = (sizes < min(_FEWEST_PIXELS, usual)) | ((sizes < _SPECK * usual) & is_uncertain)
    is_speck[0] = False
    return is_speck


def _dip(n_axes: int, first: Region, second: Region, contact: Contact) -> float:
    """A wide contact needs a deep dip, since the depth within a large object is uneven."""
    width = contact.area ** (1 / (n_axes - 1)) / min(first.size, second.size) ** (1 / n_axes)
    return min(first.peak, second.peak) - contact.saddle - _DIP * width * max(width / 2, 1)


def _neck(n_axes: int, first: Region, second: Region, contact: Contact) -> float:
    radius, ball = min(first.peak, second.peak), np.pi if n_axes == 2 else 4 / 3 * np.pi
    dip = radius - contact.saddle - max((1 - _NECK) * radius, _LEAST_DIP)
    # A fibre or a network narrows here and there too.
    balls = max(one.size / (ball * (one.peak + 0.5) ** n_axes) for one in (first, second))
    return dip if balls < _MOST_BALLS else min(dip, 0.0)


def _numbered(mask: np.ndarray, numbers: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    objects = np.zeros(mask.shape, np.int32)
    objects[mask] = (np.cumsum(is_kept) * is_kept)[numbers]
    return objects
