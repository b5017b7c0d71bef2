"""Numbered objects as classes that a forest can learn: shells, from the outside inwards.

A pixel's shell tells how deep it lies in its own object, whatever that object's size. The depth
that the forest expects then falls where two objects touch.
"""

import numpy as np

FAR, NEAR, RIM, MANTLE, CORE = range(N_SHELLS := 5)
DEPTHS = np.array([0, 0, 0.2, 0.5, 0.85], np.float32)  # the usual one in each shell
_BOUNDS = (0.35, 0.65)  # of the distance from the border, as shares of the object's greatest
_NEAR = 3  # pixels. Background beside objects is a class, so that much of it is sampled


def numbered(labels: np.ndarray) -> np.ndarray:
    """0, and the objects from 1 without gaps. In a mask of one value, each piece is an object."""
    from scipy import ndimage

    values = np.unique(labels[labels != 0])
    if len(values) < 2:
        return ndimage.label(labels)[0]
    return np.where(labels != 0, values.searchsorted(labels).astype(np.int32) + 1, 0)


def as_two_classes(sums: np.ndarray) -> np.ndarray:
    """(..., shells) sums as those of the background and the objects."""
    outside, inside = sums[..., FAR] + sums[..., NEAR], sums[..., RIM] + sums[..., MANTLE]
    return np.moveaxis(np.array([outside, inside + sums[..., CORE]]), 0, -1)


def shells_of(objects: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """`objects` are `numbered`, and `spacing` has three sizes. The frame is no object's border."""
    from scipy import ndimage

    sides = 2 * np.rint(_NEAR * spacing.min() / spacing).astype(int) + 1
    shells = ndimage.maximum_filter(objects > 0, sides).astype(np.uint8)
    for number, box in enumerate(ndimage.find_objects(objects), 1):
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        pieces, count = ndimage.label(is_own := objects[box] == number)
        distances = ndimage.distance_transform_edt(is_own, spacing)[is_own]
        greatest = np.zeros(count + 1)
        np.maximum.at(greatest, pieces[is_own], distances)
        shells[box][is_own] = RIM + np.digitize(distances / greatest[pieces[is_own]], _BOUNDS)
    return shells
