"""Training a classifier of whole images, with the augmentation that each class can bear."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._data.images.planes import size_of, value_range_of
from .._engine.arrays import row_blocks
from .._engine.imaging.pyramids import SHARES
from .._engine.imaging.warp import warped_views
from .._engine.stacking.copies import Repeats, digests_of, distinct_rows, without_near_copies
from .._engine.stacking.stack import Stack
from .._engine.stacking.tuning import Settings, margins_of_views, sample_of, tuned
from .._models.image_classifier import (
    AUGMENTATIONS,
    BATCH,
    SHORTEST_SIDE,
    Framing,
    ImageClassifierModel,
    codes_of,
    table_of,
)
from .._models.stacked import Labels
from .._runtime.blas import serial_blas
from .._runtime.progress import progress
from .._runtime.threads import run_all
from .._warnings import warn

_SURVEYED = 40
_USUAL_SIDES = 32, 128
_MOST_VIEWS, _VIEWS_IN_ALL = 8, 6000  # of an image, itself among them; many images need none
_MOST_KEPT = 1 << 29  # bytes of framed images
_SHIFT, _ZOOM, _TILT = 0.06, 0.12, np.radians(8)  # the most that "shift" does
# For each augmentation, the share of a class's margin that it may cost, and a little more.
_TOLERATED, _SLACK = np.array([0.7, 0.25, 0.25]), np.array([0.15, 0.05, 0.05])


def train_classifier(
    images: Sequence[Any],
    given: Labels,
    channel_order: str,
    size: tuple[int, int] | None,
    augment: bool,
    n_trees: int,
    random: np.random.Generator,
    n_threads: int,
    verbose: int,
) -> ImageClassifierModel:
    (rows, classes, labels, weights, factors), shares = given, list(SHARES.values())
    images = [images[row] for row in rows]
    surveyed = [images[index] for index in random.permutation(len(images))[:_SURVEYED]]
    value_range = value_range_of([SimpleNamespace(image=one, boxes=None) for one in surveyed])
    framing = Framing(size or _usual_size(surveyed, n_threads), value_range)
    n_views = min(_VIEWS_IN_ALL // len(images), _MOST_VIEWS) if augment else 1
    keeps = n_views > 1 and 3 * len(images) * np.prod(framing.size) <= _MOST_KEPT

    def read(some: slice) -> tuple[np.ndarray, np.ndarray, list[Any]]:
        framed = framing.of(images[some], channel_order)
        advance()
        return *codes_of(framed), list(framed) if keeps else [None] * len(framed)

    batches = row_blocks(len(images), 1, BATCH)
    with progress("Reading images", len(batches), verbose) as advance:
        parts, (edges, *_), kept = zip(*run_all(read, batches, n_threads), strict=True)
    codes, pixels = np.concatenate(parts), [one for batch in kept for one in batch]
    del parts
    digests = digests_of(codes, table_of(codes, edges))
    repeats = Repeats.of(digests, labels, weights, factors)
    rows = distinct_rows(digests, labels, weights, random)
    codes, labels, weights = codes[rows], labels[rows], weights[rows]
    pixels = [pixels[row] for row in rows]
    with serial_blas(), progress("Learning", 3, verbose) as advance:
        settings = tuned(codes, labels, edges, shares, n_threads)
        advance()
        views, allowed = codes[:, None], np.zeros((len(classes), len(AUGMENTATIONS)), bool)
        if keeps:
            allowed = _harmless(pixels, codes, labels, settings, random, n_threads)
        if allowed.any():
            changes = allowed[labels, None].repeat(n_views - 1, axis=1)
            views = _views(pixels, codes, changes, True, random, n_threads)
        advance()
        table, arguments = table_of(codes, edges), (settings, n_trees, factors, random, n_threads)
        stack = Stack.fit(views, table, labels, weights, *arguments)
        unlike = without_near_copies(codes, labels, edges, shares, n_threads)
        if unlike is not None:
            warn(
                "Many images are near copies, as frames of a video are. The held-out score is for "
                f"new scenes, from {len(unlike):,} images that differ; on more near copies it is "
                f"{stack.held_out_score:.0%}."
            )
            strict = Stack.fit(
                views[unlike], table[unlike], labels[unlike], weights[unlike], *arguments
            )
            stack = stack.judged_by(strict)
        advance()
    return ImageClassifierModel(classes, stack, repeats, framing, allowed)


def _usual_size(images: list[Any], n_threads: int) -> tuple[int, int]:
    """Of their usual shape, and with about as many pixels as the larger ones, within limits."""
    widths, heights = np.array(run_all(size_of, images, n_threads), float).T
    side = np.percentile(np.sqrt(widths * heights), 75).clip(*_USUAL_SIDES)
    stretch = np.sqrt(np.median(widths / heights).clip(1 / 8, 8))
    width, height = (
        max(2 * round(one / 2), SHORTEST_SIDE) for one in (side * stretch, side / stretch)
    )
    return width, height


def _harmless(
    pixels: list[np.ndarray],
    codes: np.ndarray,
    labels: np.ndarray,
    settings: Settings,
    random: np.random.Generator,
    n_threads: int,
) -> np.ndarray:
    """For each class and augmentation, whether changed images are still taken for that class.

    A mirrored "b" is taken for a "d", so that class is not mirrored. In doubt, none is.
    """
    rows, kinds = sample_of(labels), np.eye(len(AUGMENTATIONS), dtype=bool)
    changes, some = np.tile(kinds, (len(rows), 1, 1)), [pixels[row] for row in rows]
    views = _views(some, codes[rows], changes, False, random, n_threads)
    margins = margins_of_views(views, labels[rows], settings, n_threads)
    allowed = np.zeros((labels.max() + 1, len(kinds)), bool)
    for label in np.flatnonzero(np.bincount(labels[rows]) > 2):
        own = margins[labels[rows] == label]
        drops = own[:, :1] - own[:, 1:]
        likely_most = drops.mean(axis=0) + drops.std(axis=0, ddof=1) / len(own) ** 0.5
        allowed[label] = likely_most <= _TOLERATED * max(own[:, 0].mean(), 0) + _SLACK
    return allowed


def _views(
    pixels: list[np.ndarray],
    codes: np.ndarray,
    changes: np.ndarray,
    is_mixed: bool,
    random: np.random.Generator,
    n_threads: int,
) -> np.ndarray:
    """The images' own codes, and then those under each of (images, views, AUGMENTATIONS) flags.

    If `is_mixed`, the flags only say what is allowed, and the views are of all allowed kinds.
    """
    shifts, mirrors, turns = np.moveaxis(changes, 2, 0)
    order = np.arange(1, changes.shape[1] + 1)
    quarters = turns * random.integers(1, 4, turns.shape)
    if is_mixed:  # as long as mirrors and turns give new views, these keep their sharp pixels
        n_mirrors = 1 + mirrors
        quarters = turns * (order // n_mirrors % 4)
        shifts = shifts & (order >= n_mirrors * (1 + 3 * turns))
        mirrors = mirrors & (order % 2 == 1)
    x, y, zoom, tilt = random.uniform(-1, 1, (4, *shifts.shape)) * shifts
    height, width = pixels[0].shape[1:]
    sides = np.array([width, height], float)
    linear = _rotations(quarters * np.pi / 2) * (sides[:, None] / sides) @ _rotations(_TILT * tilt)
    linear *= np.exp(_ZOOM * zoom)[..., None, None]
    linear[..., 0] *= np.where(mirrors, -1, 1)[..., None]
    matrices = np.tile(np.eye(3), (*shifts.shape, 1, 1))
    centre, moves = (sides - 1) / 2, _SHIFT * sides * np.stack([x, y], axis=-1)
    matrices[..., :2, :2], matrices[..., :2, 2] = linear, centre + moves - linear @ centre
    views = np.empty((len(codes), 1 + len(order), codes.shape[1]), np.uint8)
    views[:, 0] = codes

    def describe(index: int) -> None:
        warped = warped_views(pixels[index], matrices[index], (width, height))
        views[index, 1:] = codes_of(warped)[0]

    run_all(describe, range(len(codes)), n_threads)
    return views


def _rotations(angles: np.ndarray) -> np.ndarray:
    cosines, sines = np.cos(angles), np.sin(angles)
    return np.stack([cosines, -sines, sines, cosines], axis=-1).reshape(*angles.shape, 2, 2)
