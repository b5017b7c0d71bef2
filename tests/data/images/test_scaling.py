"""Images in any range of values, with no-data values, hot pixels, or nothing in them."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support.cascade_twins import grey, photo
from support.pixel_twins import QUICK

import fernwood as fw
from fernwood._data.images.planes import as_bytes

PORTRAIT = grey(photo(256))
NO_DATA = [np.nan, np.inf, -9999, -3.4e38, -1.79e308, 65535]


def cells(left=10, side=20, size=48):
    labels = np.zeros((size, size), np.uint8)
    labels[10 : 10 + side, left : left + side] = 1
    return labels


def well(labels, seed=9, signal=80):
    return signal * labels.astype(float) + np.random.default_rng(seed).normal(
        1000, 10, labels.shape
    )


def trained(gains=(1, 1), signal=80, **settings):
    labels = [cells(4 + 4 * at) for at in range(len(gains))]
    images = [gain * well(labels[at], at, signal) for at, gain in enumerate(gains)]
    return fw.PixelForest(**QUICK | settings).fit(images, labels)


def accuracy(forest, image, labels):
    return np.mean(forest.predict(image) == labels)


@pytest.mark.parametrize("gains", [(1,), (1, 1), (1, 3, 0.2, 10)])
@pytest.mark.parametrize("signal", [80, -80, 2000])
def test_a_well_may_be_empty_sparse_or_in_another_unit(gains, signal):
    forest = pickle.loads(pickle.dumps(trained(gains, signal)))
    slope = np.linspace(0, abs(signal) / 8, 200)
    for gain, offset in [(1, 0), (1 / 65535, 0), (1.3, 0), (10, 0), (0.01, -10), (1, 5000)]:
        assert accuracy(forest, gain * well(cells(), signal=signal) + offset, cells()) > 0.97
        assert forest.predict(gain * (well(cells(size=200, side=0)) + slope) + offset).mean() < 0.01
    one = cells(side=10, size=200)
    found = forest.predict(well(one, signal=signal))
    assert (found & one).sum() / (found | one).sum() > 0.7
    assert not forest.predict(np.full((30, 30), 1000)).any()


def test_empty_wells_among_the_training_images_keep_one_scale():
    labels = [cells(), cells(side=0), cells(20), cells(side=0)]
    images = [well(one, at, 900).astype(np.uint16) for at, one in enumerate(labels)]
    forest = fw.PixelForest(**QUICK).fit(images, labels)
    for truth in (cells(side=0), cells(5), np.ones((48, 48))):
        assert accuracy(forest, well(truth, signal=900), truth) > 0.98


@pytest.mark.parametrize("side", [8, 180])
def test_sparse_and_confluent_wells_at_other_exposures(side):
    def exposed(labels, time=1):
        return np.uint16(100 + np.random.default_rng(0).poisson(time * (20 + 600.0 * labels)))

    few, many, shown = (cells(side=one, size=200) for one in (8, 180, side))
    forest = fw.PixelForest(**QUICK | {"n_estimators": 12}).fit(exposed(shown), shown)
    for labels, time in [(few, 1), (0 * few, 1), (many, 1), (many, 3), (shown, 2)]:
        assert np.sum(forest.predict(exposed(labels, time)) != labels) <= 0.1 * labels.sum()


def test_calibrated_classes_are_told_apart_by_their_values():
    labels = [cells() + 1, cells(), 2 * cells(20)]
    forest = fw.PixelForest(**QUICK).fit([well(one, at) for at, one in enumerate(labels)], labels)
    for truth in (cells(5), cells(5) + 1, 2 * cells(5)):
        assert accuracy(forest, well(truth), truth) > 0.97


@pytest.mark.parametrize("marker", [*NO_DATA, 0])
@pytest.mark.parametrize("gains", [(1,), (1, 5)])
def test_no_data_does_not_flatten_an_image(marker, gains):
    images, labels = [gain * well(cells(), 1) for gain in gains], cells().astype(int)
    for image in images:
        image[36:], labels[36:] = marker, -1
    marked = fw.PixelForest(**QUICK).fit(images, [labels] * len(gains))
    for forest, image in [
        (marked, images[0]),
        (marked, well(cells())),
        (trained(gains), images[0]),
    ]:
        assert np.mean(forest.predict(image)[:33] == labels[:33]) > 0.96


def test_no_data_does_not_flatten_a_drawing():
    image, labels = cells().astype(float), cells().astype(int)
    image[44:], labels[44:] = -9999, -1
    assert_array_equal(fw.PixelForest(**QUICK).fit(image, labels).predict(image)[:40], labels[:40])


def test_masked_values_are_no_data():
    image = np.ma.masked_array(well(cells()), np.indices((48, 48))[0] > 40)
    assert_array_equal(trained().predict(image), trained().predict(image.filled(np.nan)))


def test_a_forest_of_8_bit_images_takes_z_scores_and_hot_pixels():
    forest = fw.PixelForest(**QUICK).fit(np.uint8(well(cells(), 0) - 900), cells())
    image = well(cells(20)) - 900
    hot = image / 255
    hot[0, 0] = 40
    for form in ((image - image.mean()) / image.std(), hot, np.uint16(image * 30)):
        assert accuracy(forest, form, cells(20)) > 0.96


def textured(labels, ground, signal, seed=9, gain=1, channels=()):
    """8-bit, with objects that are rougher than their ground."""
    random = np.random.default_rng(seed)
    labels = np.multiply.outer(labels, np.ones(channels))
    return np.uint8((gain * random.normal(ground + signal * labels, 2 + 12 * labels)).clip(0, 255))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(("ground", "signal"), [(15, 120), (225, -120)])
def test_8_bit_images_may_have_another_background_or_gain(ground, signal, channels):
    image = functools.partial(textured, signal=signal, channels=channels)
    forest = fw.PixelForest(**QUICK, n_scales=2).fit(image(cells(), ground, seed=0), cells())
    forest = pickle.loads(pickle.dumps(forest))
    for shift in np.sign(signal) * np.array([0, 20, 60, 110]):
        for truth in (cells(20), cells(side=0)):
            found = forest.predict(shown := image(truth, ground + shift))
            assert np.mean(found == truth) > 0.97 and found.any() == truth.any()
            assert_array_equal(forest.predict(shown / 255), found)
    assert accuracy(forest, image(cells(), ground, gain=0.4), cells()) > 0.98
    assert forest.predict(image(np.ones((48, 48)), ground)).mean() > 0.98


def test_a_crop_may_lack_the_darkest_part_of_its_background():
    labels = cells(size=96)
    scan = well(labels, signal=100) - 1000 * (np.indices(labels.shape)[0] > 40)  # air
    forest = fw.PixelForest(**QUICK, unlabeled=None).fit(scan, labels)
    assert accuracy(forest, scan[:38], labels[:38]) > 0.98


def test_a_tile_may_lack_the_background_and_be_mostly_of_a_smooth_class():
    def tile(labels):
        means, noises = np.take([[100, 600, 1000], [5, 60, 5]], labels, axis=1)
        return np.random.default_rng(0).normal(means, noises)

    labels = cells(size=64) + 2 * cells(35, size=64)
    forest = fw.PixelForest(**QUICK).fit(tile(labels), labels)
    assert accuracy(forest, tile(truth := 2 - cells(size=64)), truth) > 0.97


def marked(image, value, where=np.s_[0, 0]):
    image[where] = value
    return image


FORMS = {
    "z-scored": (PORTRAIT - PORTRAIT.mean()) / PORTRAIT.std(),
    "from -1 to 1": PORTRAIT / 127.5 - 1,
    "signed": PORTRAIT.astype(np.int16) * 8 - 1000,
    "thermal": PORTRAIT.astype(np.uint16) * 3 + 29_000,
    "12 bits as a fraction of 16": PORTRAIT * 16.0 / 65535,
    "just over 10 bits": np.uint16(PORTRAIT * 4.2),
    "flux": PORTRAIT * 1e-60,
    "32 bits": PORTRAIT.astype(np.uint32) << 20,
    "hot pixel": marked(PORTRAIT.astype(np.uint16) * 16, 65535),
    "warm pixel": marked(PORTRAIT / 255, 3),
    "hot column": marked(PORTRAIT.astype(np.uint16) * 16, 65535, np.s_[:, 5]),
    "lamp": marked(PORTRAIT / 255, 50, np.s_[:6, :6]),
    **{f"no data as {one}": marked(PORTRAIT / 255, one, np.s_[-30:]) for one in NO_DATA},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_face_is_found_in_any_range(form):
    detector = fw.face_detector()
    assert_allclose(
        detector.detect(FORMS[form]).boxes[0], detector.detect(PORTRAIT).boxes[0], atol=6
    )


@functools.cache
def ferns():
    small = {"n_keypoints": 100, "n_estimators": 16, "n_tests": 8, "n_views": 100}
    return fw.KeypointFerns(**small, random_state=0).fit(FORMS["z-scored"][20:200, 30:230])


@pytest.mark.parametrize("form", FORMS)
def test_a_target_is_found_in_any_range(form):
    assert_allclose(ferns().locate(FORMS[form]).outline[0], (30, 20), atol=4)


def test_an_8_bit_image_in_another_type_is_not_stretched():
    dim = PORTRAIT // 8
    for form in (dim / 255, np.float32(dim), dim.astype(int)):
        assert_array_equal(as_bytes(form), dim)


@pytest.mark.parametrize(
    "detector",
    [
        fw.HoughForestDetector(n_estimators=2, n_samples=5000, random_state=0),
        fw.CascadeDetector(n_positives=300, n_negatives=300, n_stages=4, random_state=0),
    ],
    ids=["hough", "cascade"],
)
@pytest.mark.filterwarnings("ignore:Training ended")
def test_a_detector_keeps_the_range_of_its_training_images(detector):
    def scene(seed, signal=3000):
        y, x = np.indices((96, 96))
        glow = signal * (np.hypot(y - 40, x - 50) < 9) + x / 2
        return np.uint16(glow + np.random.default_rng(seed).normal(150, 20, x.shape))

    detector.fit([scene(seed) for seed in range(4)], [[[38, 28, 24, 24]]] * 4)
    detector = pickle.loads(pickle.dumps(detector))
    for image in (scene(9), scene(9) / 65535):
        assert_allclose(detector.detect(image).boxes[0], [38, 28, 24, 24], atol=6)
    assert not len(detector.detect(scene(9, 0)))
    assert not len(detector.detect(scene(9, 40)))


def strokes(width=2):
    objects, labels = np.zeros((2, 120, 120), np.uint8)
    objects[:, 60:] = 1
    labels[:, 20 : 20 + width], labels[:, 90 : 90 + width] = 1, 2
    return well(objects), objects + 1, labels


@pytest.mark.parametrize("width", [1, 15])
def test_the_zeros_around_strokes_are_not_a_class(width):
    image, truth, labels = strokes(width)
    with pytest.warns(UserWarning, match="0 is taken to mean no label"):
        forest = pickle.loads(pickle.dumps(fw.PixelForest(**QUICK).fit(image, labels)))
    assert accuracy(forest, image, truth) > 0.97
    assert fw.evaluate(forest, image, labels)["n_pixels"] == np.count_nonzero(labels)
    assert 0 in fw.PixelForest(**QUICK, unlabeled=None).fit(image, labels).classes_


def discs(radius, count):
    y, x = np.indices((160, 160))
    place = y // 40 * 4 + x // 40
    is_inside = (np.hypot(y % 40 - 20, x % 40 - 20) < radius) & (place < count)
    return is_inside * (1 + place % 2)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("levels", "excess", "count"),
    [((0, 5, 10), 4, 8), ((0, 5, 10), 6, 2), ((0, 0.1, -0.1), 0, 8), ((0, 5, 0.1), 0, 8)],
    ids=["too wide", "too wide and few", "faint", "one faint"],
)
def test_masks_whose_outlines_do_not_show_keep_their_background(levels, excess, count):
    image, masks = well(np.take(levels, discs(9, count)), signal=10), discs(9 + excess, count)
    forest = fw.PixelForest(**QUICK).fit(image, masks)
    assert forest.classes_.tolist() == [0, 1, 2]
    assert np.mean(forest.predict(image)[masks == 0] == 0) > 0.9
    assert fw.PixelForest(**QUICK).fit(image, masks > 0).classes_.tolist() == [False, True]


@pytest.mark.filterwarnings("error::UserWarning")
def test_masks_of_lines_that_are_too_wide_keep_their_background():
    image = well(np.roll(strokes(2)[2], 4, axis=1))
    assert fw.PixelForest(**QUICK).fit(image, strokes(10)[2]).classes_.tolist() == [0, 1, 2]


def test_dabs_on_different_ground_are_strokes():
    image = well(np.indices((160, 160))[1] > 40)
    with pytest.warns(UserWarning, match="0 is taken to mean no label"):
        assert fw.PixelForest(**QUICK).fit(image, discs(5, 2)).classes_.tolist() == [1, 2]


@pytest.mark.parametrize("labels", [strokes()[2], discs(5, 2)], ids=["thin", "few"])
def test_labels_that_may_be_strokes_or_faint_things_are_refused(labels):
    image = well(labels, signal=0.5)
    with pytest.raises(ValueError, match=r"class 1 does not show.*unlabeled=0.*unlabeled=None"):
        fw.PixelForest(**QUICK).fit(image, labels)
    assert fw.PixelForest(**QUICK, unlabeled=None).fit(image, labels).classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("order", [Image.Resampling.BILINEAR, Image.Resampling.LANCZOS])
def test_the_soft_edges_of_a_resized_mask_are_not_classes(order):
    disc = np.hypot(*(np.indices((150, 150)) - 70)) < 50
    soft = np.array(Image.fromarray(np.uint8(255) * disc).resize((97, 97), order))
    with pytest.warns(UserWarning, match="soft edges") as caught:
        forest = fw.PixelForest(**QUICK).fit(well(soft / 255), soft)
        assert fw.evaluate(forest, well(soft / 255), soft)["mean_iou"] > 0.97
    assert forest.classes_.tolist() == [0, 255]
    assert all("soft edges" in str(one.message) for one in caught)


def test_single_pixels_may_be_many_classes():
    labels = np.zeros((48, 48), int)
    labels[5, 2:42:2] = np.arange(1, 21)
    labels[20:30, 20:30] = 30
    assert len(fw.PixelForest(**QUICK, unlabeled=None).fit(well(labels), labels).classes_) == 22


def test_strokes_of_one_class_get_a_warning():
    image, _, labels = strokes()
    with pytest.warns(UserWarning, match="a second class"):
        fw.PixelForest(**QUICK).fit(image, labels == 2)


@pytest.mark.filterwarnings("error::UserWarning")
def test_thin_things_that_show_keep_their_background():
    labels = strokes()[2]
    forest = fw.PixelForest(**QUICK).fit(well(labels, signal=15), labels)
    assert forest.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("means", "noises", "dtype"),
    [([0.2, -0.3, 0.8], [0.08, 0.005, 0.03], "f4"), ([1000, 300, 3000], [150, 10, 200], "u2")],
)
def test_a_tile_of_one_smooth_class_is_not_in_another_unit(means, noises, dtype):
    rng, labels = np.random.default_rng(0), np.zeros((64, 64), int)
    labels[5:25, 5:25], labels[35:55, 35:55] = 1, 2

    def tile(labels):
        return rng.normal(np.take(means, labels), np.take(noises, labels)).astype(dtype)

    forest = fw.PixelForest(**QUICK).fit([tile(labels), tile(labels.T)], [labels, labels.T])
    assert np.mean(forest.predict(tile(np.ones_like(labels))) == 1) > 0.9


@pytest.mark.parametrize(
    ("means", "noises"),
    [
        ([[100], [400], [1000]], [[20], [60], [250]]),
        ([[20], [300], [900]], [[4], [17], [90]]),
        (
            [[600, 900, 800, 3000], [500, 400, 200, 60], [1500, 1700, 2000, 2600]],
            [[90, 130, 150, 450], [60, 50, 30, 9], [220, 250, 300, 400]],
        ),
    ],
    ids=["speckle", "dark ground", "four bands"],
)
def test_an_image_that_lacks_classes_keeps_the_training_range(means, noises):
    rng, labels = np.random.default_rng(0), np.zeros((64, 64), int)
    labels[5:25, 5:25], labels[35:55, 35:55] = 1, 2

    def tile(labels):
        return rng.normal(np.array(means)[labels], np.array(noises)[labels])

    data = [tile(labels), tile(labels.T)], [labels, labels.T]
    forest = pickle.loads(pickle.dumps(fw.PixelForest(**QUICK).fit(*data)))
    unscaled = fw.PixelForest(**QUICK, normalize=False).fit(*data)
    for truth in (0 * labels, 0 * labels + 1, 0 * labels + 2, labels % 2, labels.clip(1)):
        assert_array_equal(forest.predict(image := tile(truth)), unscaled.predict(image))
        assert accuracy(forest, image, truth) > 0.7
    for gain in (0.3, 0.5, 2):
        assert accuracy(forest, gain * tile(labels), labels) > 0.95
