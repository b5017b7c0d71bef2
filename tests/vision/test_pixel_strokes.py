"""What a pixel forest makes of a few strokes, at its default settings."""

import numpy as np
import pytest
from scipy import ndimage
from support.pixel_twins import QUICK, balls, blobs

import fernwood as fw


def fitted(image, strokes, **settings):
    return fw.PixelForest(unlabeled=0, random_state=0, **settings).fit(image, strokes)


def rows_of(truth, gap):
    """Strokes along some rows, which keep away from borders."""
    is_inner = ndimage.maximum_filter(truth, 7) == ndimage.minimum_filter(truth, 7)
    return (truth + 1) * (is_inner & (np.indices(truth.shape)[-2] % gap == gap // 2))


def test_strokes_on_textures_widen_the_view_and_those_on_shades_do_not():
    y, x = np.indices((200, 240))
    truth = (x > 120).astype(int)
    gaps = np.where(truth, 12, 36)  # walls of one shade, around small and large cells
    image = np.random.default_rng(0).normal(40 + 150 * ((y % gaps < 2) | (x % gaps < 2)), 8)
    forest = fitted(image, rows_of(truth, 23))
    assert forest.n_scales_ >= 4 and np.mean(forest.predict(image) == truth + 1) > 0.93
    assert fitted(image * 0.1 + 50 * truth, rows_of(truth, 23)).n_scales_ == 2


def test_lines_that_were_painted_one_way_are_found_the_other_way():
    truth = (np.indices((120, 120))[0] % 20 < 3).astype(int)
    image = np.random.default_rng(0).normal(100 - 30 * truth, 15)
    strokes = (truth + 1) * (np.indices(truth.shape)[1] < 25)
    assert np.mean(fitted(image, strokes).predict(image.T)[truth.T > 0] == 2) > 0.9


def test_masks_that_depend_on_direction_make_it_upright():
    images, labels = zip(*(blobs((45, 53), seed) for seed in range(8)), strict=True)
    assert fw.PixelForest(**QUICK).fit(images, labels).n_scales_ == 0
    assert fw.PixelForest(**QUICK).fit(images, [one > 0 for one in labels]).n_scales_ > 0


def test_speckle_goes_by_default():
    image, objects = balls((150, 150), [(40, 40), (100, 110)], 28, noise=150)
    strokes = rows_of(objects.clip(0, 1), 20)
    plain, smooth = (fitted(image, strokes, despeckle=one).predict(image) for one in (False, True))
    assert ndimage.label(smooth == 2)[1] < ndimage.label(plain == 2)[1] / 2
    assert np.mean((smooth == 2) == (objects > 0)) > np.mean((plain == 2) == (objects > 0))


def test_despeckling_keeps_thin_lines_and_corners():
    truth = np.zeros((90, 90), np.uint8)
    truth[10:40, 10:40] = truth[60, 5:85] = truth[5:85, 70] = 1
    image = np.random.default_rng(0).normal(50 + 100 * truth, 5)
    forest = fw.PixelForest(**QUICK, unlabeled=None).fit(image, truth)
    assert (forest.predict(image[::-1]) == truth[::-1]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_small_bright_thing_teaches_the_inside_of_a_large_one(seed):
    small, large = (balls((120, 120), [(60, 60)], radius, noise=5) for radius in (5, 50))
    forest = fw.PixelForest(**QUICK | {"random_state": seed}).fit(*small)
    assert np.mean(forest.predict(large[0]) == large[1]) > 0.98


def test_classes_of_one_shade_are_told_apart_in_a_drawing():
    distances = np.hypot(*(np.indices((60, 60)) - 30))
    labels = np.choose(np.digitize(distances, [8, 11]), [1, 2, 3])
    forest = fw.PixelForest(**QUICK, upright=False).fit(image := 200.0 * (labels == 2), labels)
    assert np.mean(forest.predict(image)[labels == 1] == 1) > 0.95


def test_strokes_on_unlike_images_carry_over_to_another_black_level():
    truth = balls((90, 90), [(20, 20), (60, 30), (40, 70)], 12)[1]

    def image(levels, black):
        return np.uint8(np.random.default_rng(0).normal(black + np.take(levels, truth), 1))

    images = [image((0, *own), 5) for own in ((12, 20, 200), (200, 190, 180), (60, 90, 150))]
    forest = fitted(images, [rows_of(truth.clip(0, 1), 8)] * 3)
    assert np.mean((forest.predict(image((0, 90, 120, 170), 30)) == 2) == (truth > 0)) > 0.93


@pytest.mark.parametrize("ground", [1, 2])
def test_the_background_is_the_class_around_the_others(ground):
    centres = [(y, x) for y in range(15, 120, 30) for x in range(15, 120, 30)]
    image, objects = balls((120, 120), centres, 13)  # they cover more than the ground does
    strokes = np.where(objects > 0, 3 - ground, ground) * (np.indices(image.shape)[0] % 15 == 0)
    forest = fitted(image, strokes)
    assert fw.describe(forest)["background"] == ground and len(forest.objects(image)) == 16
    assert len(forest.objects(image, background=3 - ground, keep_touching=True)) == 1


def puncta(seed, channels=()):
    """Faint and small, on uneven ground."""
    random = np.random.default_rng(seed)
    truth = ndimage.binary_dilation(random.random((160, 160)) < 0.001, iterations=2)
    ground = 30 + 200 * ndimage.gaussian_filter(random.standard_normal(truth.shape), 15)
    glow = np.multiply.outer(ground + ndimage.gaussian_filter(40.0 * truth, 0.8), np.ones(channels))
    return 30 + 1.4 * random.poisson(glow), truth


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("seed", [0, 2])
def test_a_small_change_of_light_keeps_the_labels(seed, channels):
    (image, painted), (other, truth) = puncta(seed, channels), puncta(seed + 1, channels)
    strokes = rows_of(painted.astype(int), 40) + 2 * ndimage.binary_erosion(painted)
    forest, scores = fitted(np.uint8(image), strokes.clip(0, 2)), []
    for gain, offset in [(1, 0), (0.85, 0), (1.1, 0), (1.2, 0), (1.35, 0), (1, -12), (1, 12)]:
        found = forest.predict(np.uint8((gain * other + offset).clip(0, 255))) == 2
        scores.append(np.sum(found & truth) / np.sum(found | truth))
    assert min(scores) > max(0.8 * scores[0], 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_strokes_on_small_things_teach_the_inside_of_a_large_one(seed):
    image, small = balls((120, 120), [(60, 60), (20, 20), (90, 30)], 4, seed=seed)
    strokes = np.where(ndimage.binary_erosion(small), 2, rows_of(small, 80) == 1)
    other, large = balls((120, 120), [(60, 60)], 50)
    assert np.mean(fitted(image, strokes).predict(other) == large + 1) > 0.98
