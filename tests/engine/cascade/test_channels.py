"""Channel features are part of the model format, so a plain twin holds their arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cascade_twins import photo

from fernwood._data.images.planes import image_planes
from fernwood._engine.cascade.pyramid import Levels
from fernwood._engine.cascade.scanner import Scanner
from fernwood._engine.cascade.structure import Cascade, check, full_tree
from fernwood._engine.cascade.training.patches import evaluate_patches
from fernwood._engine.cascade.training.pools import channel_pool

WINDOW, N_TREES = (22, 17), 12


def cells_of(patches):
    """(n, channels, down, across), from (n, planes, height, width)."""
    planes = patches.astype(float)
    grey, cos_30 = planes[:, 0], np.sqrt(3) / 2
    across, down = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
    length, angles = np.hypot(across, down), np.radians(range(0, 180, 30))
    along = [np.abs(across * np.cos(angle) + down * np.sin(angle)) for angle in angles]
    orientations = [np.maximum(one - length * cos_30, 0) / (1 - cos_30) + 2 for one in along]
    brightness, *tints = planes[:, :, 1:-1, 1:-1].swapaxes(0, 1) + 8
    pixels = np.stack([0 * length + 32, brightness, length + 4, *orientations, *tints], axis=1)
    rows, columns = np.array(pixels.shape[2:]) // 2
    pixels = pixels[..., : 2 * rows, : 2 * columns]
    return pixels.reshape(len(pixels), -1, rows, 2, columns, 2).mean(axis=(3, 5))


def contrasts_of(features, patches):
    cells = cells_of(patches)
    means = [
        cells[:, channel, y : y + 2**level, x : x + 2**level].mean(axis=(1, 2))
        for channel, level, x, y in features.blocks.reshape(-1, 4).tolist()
    ]
    first, second = np.array(means[::2]), np.array(means[1::2])
    return (first - second) / (first + second)


@pytest.mark.parametrize(("depth", "n_planes"), [(1, 1), (2, 3), (3, 1), (4, 3)])
def test_the_scanner_and_the_trainer_judge_as_the_twin_does(depth, n_planes):
    random, size = np.random.default_rng(depth), 2**depth - 1
    planes = np.ascontiguousarray(image_planes(photo(300)[100:141], n_planes, "bgr"))
    views = np.lib.stride_tricks.sliding_window_view(planes, WINDOW[::-1], (1, 2))[:, ::2, ::2]
    patches = np.moveaxis(views, 0, 2).reshape(-1, n_planes, *WINDOW[::-1])
    features = channel_pool(WINDOW, N_TREES * size, n_planes, random)
    contrasts = contrasts_of(features, patches)
    tests = (np.median(contrasts, axis=1) + 1e-3).astype(np.float32)
    leaves = random.normal(size=(N_TREES, size + 1)).astype(np.float32)
    trees, nodes = np.arange(N_TREES)[:, None], np.zeros((N_TREES, len(patches)), int)
    for _ in range(depth):
        at = trees * size + nodes
        nodes = 2 * nodes + 1 + (np.take_along_axis(contrasts, at, 0) >= tests[at])
    sums = leaves[trees, nodes - size].cumsum(axis=0)
    floors = (np.quantile(sums, 0.15, axis=1) - 1e-3).astype(np.float32)
    passes = (sums >= floors[:, None]).all(axis=0)
    is_clear = (np.abs(contrasts - tests[:, None]) > 1e-5).all(axis=0)  # of float32's rounding
    assert 0.2 < np.mean(passes & is_clear) < 0.8

    ones = np.ones(N_TREES, np.int32)
    nodes = np.arange(len(tests), dtype=np.int32), tests, np.tile(full_tree(depth), (N_TREES, 1))
    check(cascade := Cascade(WINDOW, features, ones, floors, ones * size, *nodes, leaves.ravel()))
    judged, scores = evaluate_patches(cascade, patches, 2)
    assert_array_equal(judged[is_clear], passes[is_clear])
    assert_allclose(scores[is_clear], sums[-1, is_clear], atol=1e-5)

    level = 0, planes.shape[:0:-1], 2, (0, 0), views.shape[2:0:-1]
    hits = Scanner(cascade).scan([planes], Levels(*(np.array([one]) for one in level)), 2)
    assert_array_equal(hits.corners // 2 @ [1, views.shape[2]], np.flatnonzero(judged))
    assert_allclose(hits.scores, scores[judged] - floors[-1], atol=1e-5)
