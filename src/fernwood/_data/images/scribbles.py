"""Values of painted labels that are not classes: the canvas around strokes, and soft edges.

A mask follows the outlines of things, so the image changes across its edges. A stroke lies within
a thing, and the zeros beside it look just as it does.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..._warnings import warn

_LEAST_BLANK = 0.6  # the share of zeros
_STEP = 3  # pixels across an edge, to get past its blur
_MOST_PAIRS = 3000
_FEWEST_PAIRS = 20
_MOST_CHANNELS = 8
_INVISIBLE = 0.1  # a Kolmogorov-Smirnov distance, beyond that of chance
_CHANCE = 1.5  # its critical value at about 2%
_LEAST_SHARE = 0.1  # of all edges, for a class to count
_FEWEST_BLENDS = 8  # values, for edges to count as soft
_SOLID = 0.25  # the share of a class's pixels that start a 2x2 block of it


class Outline(NamedTuple):
    """The edges between one class and 0, in one image."""

    label: int
    n_pairs: int
    visibility: float  # about 0 if both sides look alike, and up to 1


def known_pixels(labels: np.ndarray, unlabeled: int | None) -> np.ndarray:
    """Not those of a soft edge: many values that fill no area, and lie where two classes meet."""
    is_known = labels != unlabeled
    if int(labels.max()) - int(labels.min()) < _FEWEST_BLENDS:
        return is_known
    corner = labels[:, :-1, :-1]
    is_block = (corner == labels[:, 1:, :-1]) & (corner == labels[:, :-1, 1:])
    is_block &= corner == labels[:, 1:, 1:]
    values, n_edges = np.unique(corner[~is_block], return_counts=True)
    if len(values) < _FEWEST_BLENDS:
        return is_known
    solid, n_blocks = np.unique(corner[is_block], return_counts=True)
    edges = dict(zip(values.tolist(), n_edges.tolist(), strict=True))
    solid = solid[n_blocks >= _SOLID * (n_blocks + [edges.get(one, 0) for one in solid.tolist()])]
    if len(solid) < 2 or len(np.setdiff1d(values, solid)) < _FEWEST_BLENDS:
        return is_known
    is_solid = np.isin(labels, solid)
    # Blends touch each other all along an edge; thin classes of their own seldom do.
    inside = ~is_solid[:, :, 1:] & ~is_solid[:, :, :-1] & (labels[:, :, 1:] != labels[:, :, :-1])
    if 4 * np.count_nonzero(inside) < np.count_nonzero(~is_solid):
        return is_known
    warn("The labels have soft edges, from a brush or from resizing; those pixels are left out.")
    return is_known & is_solid


def outlines_of(pixels: np.ndarray, labels: np.ndarray) -> list[Outline]:
    """`pixels` are (channels, depth, height, width). Nothing, unless most labels are 0."""
    if np.count_nonzero(labels) > (1 - _LEAST_BLANK) * labels.size:
        return []
    painted = np.flatnonzero(labels)
    inner = np.column_stack(np.unravel_index(painted[:: len(painted) // 100_000 | 1], labels.shape))
    pairs = []
    # Within slices only: strokes are often painted on single ones.
    for step in ((0, 0, _STEP), (0, 0, -_STEP), (0, _STEP, 0), (0, -_STEP, 0)):
        outer = (inner + step).clip(0, np.array(labels.shape) - 1)
        is_edge = labels[*outer.T] == 0
        pairs.append(np.stack([inner[is_edge], outer[is_edge]]))
    places = np.concatenate(pairs, axis=1)
    owners, outlines = labels[*places[0].T], []
    for label, count in zip(*np.unique(owners, return_counts=True), strict=True):
        own = places[:, owners == label][:, :: count // _MOST_PAIRS + 1]
        sides = [np.unique(side, axis=0) for side in own]
        if min(map(len, sides)) >= _FEWEST_PAIRS:
            channels = pixels[:: len(pixels) // _MOST_CHANNELS + 1]
            visibility = max(_visibility(channel, *sides) for channel in channels)
            outlines.append(Outline(int(label), int(count), visibility))
    return outlines


def are_scribbles(counts: Counter[int], outlines: list[Outline]) -> bool:
    """`counts` are the pixels of each label in all images."""
    outlines = [one for one in outlines if one.label in counts]  # not those of soft edges
    if counts[0] < _LEAST_BLANK * counts.total() or not outlines:
        return False
    labels, n_pairs, visibility = map(np.array, zip(*outlines, strict=True))
    if not any(
        n_pairs[own].sum() >= _LEAST_SHARE * n_pairs.sum()
        and np.average(visibility[own], weights=n_pairs[own]) < _INVISIBLE
        for own in labels == np.unique(labels)[:, None]
    ):
        return False
    if len(counts) < 3:
        warn(
            "The labels look like strokes of one class, so all the rest is learned as class 0. "
            "Paint strokes of a second class on the background."
        )
        return False
    warn(
        "The labels look like strokes, so 0 is taken to mean no label. Say so with unlabeled=0, "
        "or keep 0 as a class with unlabeled=None."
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
    """Kolmogorov and Smirnov's: the widest gap between two cumulative distributions."""
    both = np.concatenate([first, second])
    below = [np.sort(one).searchsorted(both, "right") / len(one) for one in (first, second)]
    return float(np.abs(below[0] - below[1]).max())
