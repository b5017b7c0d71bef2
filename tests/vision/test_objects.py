import functools
import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from support.pixel_twins import QUICK, are_the_same_objects, balls, snowman

import fernwood as fw
from fernwood._engine.pixels import objects as shapes
from fernwood._engine.pixels import stitching

CENTRES = [(15, 15), (15, 33), (50, 20), (45, 60), (62, 66), (14, 75)]  # two pairs touch
IMAGE, TRUTH = balls((80, 96), CENTRES, 10.5)
SPACING = (2, 1, 1)
VOLUME, VOLUME_TRUTH = balls((16, 40, 56), [(14, 12, 12), (16, 12, 28), (18, 28, 44)], 9.5, SPACING)


@functools.cache
def forest(instances=False, n_spatial=2):
    image, truth = (IMAGE, TRUTH) if n_spatial == 2 else (VOLUME, VOLUME_TRUTH)
    spacing = SPACING if n_spatial == 3 else None
    model = fw.PixelForest(**QUICK | {"n_estimators": 6}, spatial_dims=n_spatial, spacing=spacing)
    model.fit(image[::-1], truth[::-1] if instances else truth[::-1] > 0, instances=instances)
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("instances", [False, True])
def test_touching_objects_are_parted(instances):
    assert are_the_same_objects(forest(instances).objects(IMAGE).labels, TRUTH)
    assert are_the_same_objects(forest(instances, 3).objects(VOLUME).labels, VOLUME_TRUTH)
    assert len(forest(instances).objects(IMAGE, keep_touching=True)) == ndimage.label(TRUTH)[1]
    assert forest(instances).classes_.tolist() == [0, 1]
    assert forest(instances).predict_proba(IMAGE).shape == (*IMAGE.shape, 2)


def test_borders_are_learned_where_there_is_no_neck():
    def tiles(side, seed):
        y, x = np.indices((96, 96))
        walls = (y % side == 0) | (x % side == 0)
        return np.random.default_rng(seed).normal(150 - 60 * walls, 8), 1 + y // side * (
            96 // side
        ) + x // side

    model = fw.PixelForest(**QUICK | {"n_estimators": 6}).fit(*tiles(12, 0), instances=True)
    image, truth = tiles(16, 1)
    assert are_the_same_objects(model.objects(image).labels, truth, 0.7)


def test_numbers_may_be_many_and_large_or_all_one():
    centres = [(y, x) for y in range(4, 160, 9) for x in range(4, 160, 9)]
    image, truth = balls((162, 162), centres, 3.2)
    for labels in (np.where(truth, truth * 5000 + 7, 0), truth > 0):
        model = fw.PixelForest(**QUICK).fit(image, labels, instances=True)
        assert fw.evaluate(model, image, labels)["object_f1"] == 1


@pytest.mark.parametrize("n_spatial", [2, 3])
def test_the_table_equals_scipys_measurements(n_spatial):
    image, spacing = (IMAGE, (0.5, 0.5)) if n_spatial == 2 else (VOLUME, (0.6, 0.3, 0.3))
    found = forest(False, n_spatial).objects(image, spacing=spacing)
    table, labels, numbers = found.table, found.labels, found.table["label"]
    assert_array_equal(numbers, np.unique(labels)[1:])
    assert_allclose(table["size"], np.bincount(labels.ravel())[1:] * np.prod(spacing))
    assert_allclose(table["mean_intensity"], ndimage.mean(image, labels, numbers))
    shares = forest(False, n_spatial).predict_proba(image).max(axis=-1)
    assert_allclose(table["mean_probability"], ndimage.mean(shares, labels, numbers), rtol=1e-5)
    centres, boxes = ndimage.center_of_mass(labels, labels, numbers), ndimage.find_objects(labels)
    for at, axis in enumerate("zyx"[-n_spatial:]):
        assert_allclose(table[f"centre_{axis}"] / spacing[at], np.transpose(centres)[at])
        assert_allclose(table[f"min_{axis}"] / spacing[at], [box[at].start for box in boxes])
        assert_allclose(table[f"max_{axis}"] / spacing[at], [box[at].stop - 1 for box in boxes])
    least = np.sort(table["size"])[1]
    kept = forest(False, n_spatial).objects(image, spacing=spacing, min_size=least)
    assert len(kept) == np.sum(table["size"] >= least)


def test_each_class_and_channel_is_measured():
    classes = np.where(TRUTH > 3, 7, TRUTH.clip(0, 1))
    image = np.dstack([IMAGE, IMAGE * (classes == 7)]).astype(float)
    image[15, 15, 1] = np.nan
    table = fw.PixelForest(**QUICK).fit(image, classes).objects(image).table
    assert table["class"].tolist() == [1, 1, 1, 7, 7, 7]
    assert_allclose(table["mean_intensity_1"], [0] * 3 + [160] * 3, atol=5)


def test_an_empty_image_has_an_empty_table():
    for model in (forest(), forest(True)):
        empty, full = model.objects([balls((40, 40), [(0, 0)], 0)[0], IMAGE])
        assert len(empty) == 0 and not empty.labels.any() and list(empty.table) == list(full.table)


def test_a_depth_image_has_objects():
    depth, parts = snowman((0, 0, 1300))
    found = (
        fw.PixelForest("depth", **QUICK)
        .fit(depth, parts)
        .objects(depth, min_size=30, keep_touching=True)
    )
    assert found.table["class"].tolist() == [1, 2, 3]


def test_uncertain_specks_and_holes_go_but_small_sure_objects_stay():
    mask, shares = balls((60, 90), [(30, 30)], 20)[1] > 0, np.ones((60, 90))
    mask[5:8, 70:73] = mask[40:43, 70:73] = mask[55, 80] = True
    mask[29:32, 29:32], shares[29:32, 29:32], shares[5:8, 70:73] = False, 0.6, 0.6
    kept = shapes.without_specks(ndimage.label(shapes.filled(mask, shares, np.ones(2)))[0], shares)
    assert kept[30, 30] and kept[41, 71] and not kept[6, 71] and not kept[55, 80]


def test_long_things_and_rings_stay_whole():
    y, x = np.indices((60, 200))
    fibre = abs(y - 30) < 4 + np.sin(x / 12)
    ring = (np.hypot(y - 30, (x - 100) / 1.5) < 25) & (np.hypot(y - 30, x - 100) > 8)
    for mask in (fibre, ring, np.hypot(y - 30, (x - 100) / 4) < 15):
        assert_array_equal(shapes.by_shape(mask, np.ones(2)), mask)


@pytest.mark.parametrize("instances", [False, True])
@pytest.mark.parametrize("image", [IMAGE, VOLUME], ids=["image", "volume"])
def test_blocks_give_the_same_objects(image, instances, monkeypatch):
    whole = forest(instances, image.ndim).objects(image)
    monkeypatch.setattr(stitching, "_MOST_WHOLE", 0)
    monkeypatch.setattr(stitching, "_MOST_IN_BLOCK", {2: 600, 3: 5000})
    monkeypatch.setattr(stitching, "_MARGINS", {2: 24, 3: 20})
    found = forest(instances, image.ndim).objects(image)
    assert are_the_same_objects(found.labels, whole.labels, 0.99)
    assert_allclose(np.sort(found.table["centre_x"]), np.sort(whole.table["centre_x"]), atol=0.1)


def ome(**sizes):
    return {"ome": True, "metadata": {"axes": "ZYX"} | sizes}


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        (
            {
                "imagej": True,
                "resolution": (4, 4),
                "metadata": {"axes": "ZYX", "unit": "um", "spacing": 0.5},
            },
            (0.5, 0.25, 0.25),
        ),
        (
            {
                "imagej": True,
                "resolution": (0.01, 0.01),
                "metadata": {"axes": "ZYX", "unit": "nm", "spacing": 200},
            },
            (0.2, 0.1, 0.1),
        ),
        (
            ome(PhysicalSizeZ=600, PhysicalSizeZUnit="nm", PhysicalSizeY=0.3, PhysicalSizeX=0.3),
            (0.6, 0.3, 0.3),
        ),
        (ome(PhysicalSizeY=0.3, PhysicalSizeX=0.3), None),
        ({"resolution": (20_000, 10_000), "resolutionunit": "CENTIMETER"}, (1, 0.5)),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({"imagej": True, "metadata": {"unit": "pixel"}}, None),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (12_700,) * 2, "metadata": {"unit": "inch"}}, (2, 2)),
    ],
)
def test_a_files_spacing_gives_real_units(options, sizes, tmp_path):
    image = VOLUME if "axes" in options.get("metadata", ()) else IMAGE
    tifffile.imwrite(path := tmp_path / "a.tif", image, **options)
    found, model = (model := forest(False, image.ndim)).objects(path), model
    assert_allclose(
        found.table["size"], found.table["n_pixels"] * np.prod(sizes or model.spacing or 1)
    )
    assert found.unit == ("µm" if sizes else "" if model.spacing else "pixel")


def test_training_takes_a_files_spacing(tmp_path):
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": 4}
    tifffile.imwrite(path := tmp_path / "a.tif", VOLUME, imagej=True, metadata=metadata)
    model = fw.PixelForest(**QUICK, spatial_dims=3, reach=8).fit([path], VOLUME_TRUTH > 0)
    assert model.reach_ == (2, 8, 8)


def test_scores_of_objects_equal_their_definition(tmp_path):
    truth = np.where(TRUTH == 3, 0, TRUTH)  # so one is false
    truth[70:76, 5:11] = truth[70:76, 20:26] = 9  # one, in two pieces, is missed
    truth[:30, 60:] = -1  # and one does not count
    report = fw.evaluate(forest(True), [IMAGE, IMAGE], [truth, np.where(TRUTH < 5, TRUTH, 0)])
    assert (report["n_objects"], report["n_found"]) == (9, 11)
    assert report["object_f1"] == 2 * 8 / 20 and report["count_error"] == 1
    assert "Object F1" in str(report) and "object_f1" not in fw.evaluate(forest(), IMAGE, TRUTH > 0)
    Image.fromarray(TRUTH.astype(np.uint16)).save(path := tmp_path / "a.png")
    assert fw.evaluate(forest(), [IMAGE], [path], instances=True)["object_f1"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: forest().objects(IMAGE, spacing=(1, 1, 1)), "2 positive sizes"),
        (lambda: forest().objects(IMAGE, background=5), "one of the classes"),
        (lambda: forest().objects(IMAGE, min_size=-1), "min_size"),
        (lambda: fw.PixelForest(unlabeled=0).fit(IMAGE, TRUTH, instances=True), "0 is the backg"),
        (lambda: fw.PixelForest().fit(IMAGE, 0 * TRUTH, instances=True), "only the class 0"),
        (lambda: fw.PixelForest(upright=True, n_scales=3).fit(IMAGE, TRUTH), "has no scales"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_objects_without_a_neck_are_parted_at_a_seam_but_rings_are_not():
    y, x = np.indices((60, 90))
    distances = np.hypot(y - 30, abs(x - 45) - 7)  # to the nearer of two centres
    domes = sum(np.exp(-(np.hypot(y - 30, x - centre) ** 2) / 50) for centre in (36, 54))
    mask, ring = distances < 18, np.exp(-((distances - 14) ** 2) / 20) * (1 + 0.4 * np.sin(x / 3))
    for shades, count in [(0 * domes, 1), (domes**0.5, 2), (-(domes**0.5), 2), (ring, 1)]:
        image = np.uint8(120 + 80 * shades * mask)[None]
        assert shapes.by_shape(mask, np.ones(2), image).max() == count
