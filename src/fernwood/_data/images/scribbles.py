"""Telling strokes from masks, and so whether the canvas around the paint is a class.

A mask covers things, so what it holds differs from the zeros beside it. A stroke lies within a
thing, and those zeros look just as it does. So do those beside a faint thing, but strokes are
thin or cover little, and some lie on ground that is unlike the rest.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..._warnings import warn

WHITE = 255
_LEAST_BLANK = 0.6  # the share of zeros
_STEP = 3  # pixels across an edge, to get past its blur
_MOST_PAIRS = 3000
_FEWEST_PAIRS = 20
_MOST_CHANNELS = 8
_INVISIBLE = 0.1  # a Kolmogorov-Smirnov distance, beyond that of chance
_CHANCE = 1.5  # its critical value at about 2%
_DISTINCT = 0.3  # likewise
_THIN = 7  # squared half perimeter over area: 4 for a square, 5 for a disc, 7 for a 5x1 bar
_LITTLE = 0.03  # the share of painted pixels
_LEAST_SHARE = 0.1  # of all edges, for a class to count


class Outline(NamedTuple):
    """The edges between one class and 0, in one image."""

    label: int
    n_pairs: int
    visibility: float  # about 0 if both sides look alike, and up to 1
    distinctness: float  # likewise, between the class and all zeros
    thinness: float


def canvas_of(counts: Counter[int]) -> int:
    """The label that may mean none: white if two others or more lie on it, and otherwise 0."""
    return WHITE if len(counts) > 2 and counts[WHITE] >= _LEAST_BLANK * counts.total() else 0


def outlines_of(pixels: np.ndarray, labels: np.ndarray, is_known: np.ndarray) -> list[Outline]:
    """`pixels` are (channels, depth, height, width). Nothing, unless most labels are 0 or white.

    A white canvas takes the place of the zeros.
    """
    canvas = WHITE if 2 * np.count_nonzero(labels == WHITE) > labels.size else 0
    labels = (labels ^ canvas if canvas else labels) * is_known
    if np.count_nonzero(labels) > (1 - _LEAST_BLANK) * labels.size:
        return []
    from scipy import ndimage

    # Within slices only: strokes are often painted on single ones.
    steps = np.array([(0, 0, 1), (0, 0, -1), (0, 1, 0), (0, -1, 0)])
    pieces = ndimage.label(labels, np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0))))[0]
    painted, last = np.flatnonzero(labels), np.array(labels.shape) - 1
    stride = len(painted) // 100_000 | 1
    places = np.column_stack(np.unravel_index(painted[::stride], labels.shape))
    zeros = np.random.default_rng(0).integers(labels.shape, size=(_MOST_PAIRS, 3))
    zeros = zeros[labels[*zeros.T] == 0]
    channels, owners = pixels[:: len(pixels) // _MOST_CHANNELS + 1], labels[*places.T]
    outlines = []
    for label in np.unique(owners):
        own = places[owners == label]
        near, far = ((own + size * steps[:, None]).clip(0, last) for size in (1, _STEP))
        pairs = np.stack(np.broadcast_arrays(own, far))[:, labels[*far.T].T == 0]
        n_pairs = pairs.shape[1]
        inner, outer = (np.unique(side[:: n_pairs // _MOST_PAIRS + 1], axis=0) for side in pairs)
        if min(len(inner), len(outer)) < _FEWEST_PAIRS:
            continue
        whole = own[:: len(own) // _MOST_PAIRS + 1]  # a mask that is too wide shows only within
        edge, body, distinctness = (
            max(_visibility(channel, *sides) for channel in channels)
            for sides in ((inner, outer), (whole, outer), (whole, zeros))
        )
        visibility = max(edge, body / 2)  # the middle of a broad stroke differs a little too
        perimeter, n_pieces = np.sum(labels[*near.T] != label), len(np.unique(pieces[*own.T]))
        thinness = stride * (perimeter / 2) ** 2 / (len(own) * n_pieces)
        outlines.append(Outline(int(label) ^ canvas, n_pairs, visibility, distinctness, thinness))
    return outlines


def are_scribbles(counts: Counter[int], outlines: list[Outline]) -> bool:
    """`counts` are the pixels of each label in all images."""
    canvas = canvas_of(counts)
    outlines = [one for one in outlines if one.label != canvas]  # of images on another one
    if counts[canvas] < _LEAST_BLANK * counts.total() or not outlines:
        return False
    labels, n_pairs, *measures = map(np.array, zip(*outlines, strict=True))
    weights = n_pairs * (labels == np.unique(labels)[:, None])
    visibility, distinctness, thinness = np.dot(measures, weights.T) / weights.sum(axis=1)
    is_hidden = (visibility < _INVISIBLE) & (weights.sum(axis=1) >= _LEAST_SHARE * n_pairs.sum())
    if not is_hidden.any():
        return False
    is_thin = (thinness[is_hidden] > _THIN).any()
    by_shape = is_thin or counts[canvas] > (1 - _LITTLE) * counts.total()
    # Beside a class that shows, a hidden line is a stroke on the background; a blob may be faint.
    by_looks = (distinctness[is_hidden | is_thin] > _DISTINCT).any()
    if by_shape != by_looks and len(counts) > 2:
        raise ValueError(
            f"The outline of class {np.unique(labels)[is_hidden][0]} does not show in the images, "
            f"so the labels may be strokes, or masks of faint things. Give unlabeled={canvas} if "
            f"{canvas} means no label, or unlabeled=None if it is a class."
        )
    if not (is_thin or (by_shape and by_looks)):
        return False
    if len(counts) < 3:
        warn(
            "The labels look like strokes of one class, so all the rest is learned as class 0. "
            "Paint strokes of a second class on the background."
        )
        return False
    warn(
        f"The labels look like strokes, so {canvas} is taken to mean no label. Say so with "
        f"unlabeled={canvas}, or keep {canvas} as a class with unlabeled=None."
    )
    return True


def _visibility(channel: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> float:
    """How much two sets of places differ in the mean or the spread of their 3x3 pixels."""
    last, looks = np.array(channel.shape) - 1, []
    around = np.array([(0, y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)])
    for places in (inner, outer):
        values = channel[*(places[:, None] + around).clip(0, last).T].astype(np.float64)
        values = np.nan_to_num(values).clip(-1e100, 1e100)
        looks.append((values[4], values.mean(axis=0), values.std(axis=0)))
    chance = np.sqrt(1 / len(inner) + 1 / len(outer))
    return max(_distance(*pair) for pair in zip(*looks, strict=True)) - _CHANCE * chance


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The Kolmogorov-Smirnov statistic: the widest gap between two cumulative distributions."""
    both = np.concatenate([first, second])
    below = [np.sort(one).searchsorted(both, "right") / len(one) for one in (first, second)]
    return float(np.abs(below[0] - below[1]).max())
