import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import pixel_twins as twins
from support.pixel_twins import FOCAL_LENGTH, JOINTS, QUICK, RADII, blobs, snowman

import fernwood as fw
from fernwood._engine.pixels import prediction
from fernwood._engine.pixels.joints import strongest_mode

SHAPE = (45, 53)


def quick(**changes):
    return fw.PixelForest(**QUICK | changes)


def examples(shape=SHAPE, count=8, **options):
    return zip(*(blobs(shape, seed, **options) for seed in range(count)), strict=True)


@functools.cache
def on_depth(entangled=False, unit=1):
    frames = [snowman((x, 0, z)) for x in (-200, 0, 200) for z in (1200, 1500)]
    depths, labels = zip(*frames, strict=True)
    return quick(features="depth", entangled=entangled).fit([one * unit for one in depths], labels)


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize("entangled", [False, True])
@pytest.mark.parametrize(
    ("shape", "n_channels", "settings"),
    [
        (SHAPE, 1, {"reach": 12}),
        (SHAPE, 3, {"n_estimators": 7}),
        ((1, 70), 5, {"reach": 30}),
        ((11, 14, 19), 2, {"spatial_dims": 3, "spacing": (2.5, 1, 1), "reach": 6}),
    ],
)
def test_probabilities_equal_the_twins_in_any_tiles(
    shape, n_channels, settings, entangled, upright, monkeypatch
):
    image, labels = blobs(shape)
    image = np.stack([np.roll(image, shift) for shift in range(n_channels)], axis=-1)
    labels, count = labels + (image[..., 0] > 120), 8 if n_channels < 3 else 1  # 8 mark the border
    forest = quick(entangled=entangled, upright=upright, **settings).fit(
        [image] * count, [labels] * count
    )
    shares = forest.predict_proba(other := image[::-1, ::-1])
    assert_allclose(shares, twins.probabilities(forest, other), atol=1e-5)
    assert_array_equal(forest.predict(other), forest.classes_[shares.argmax(axis=-1)])
    monkeypatch.setattr(prediction, "_SUMS_PER_TILE", 1500)
    for n_jobs in (2, 3):
        assert_array_equal(forest.set_params(n_jobs=n_jobs).predict_proba(other), shares)


@pytest.mark.parametrize("entangled", [False, True])
def test_depth_probabilities_equal_the_twins(entangled, monkeypatch):
    forest, depth = on_depth(entangled), snowman((500, -200, 1000))[0]
    assert_allclose(forest.predict_proba(depth), twins.probabilities(forest, depth), atol=1e-6)
    monkeypatch.setattr(prediction, "_SUMS_PER_TILE", 9000)
    assert_allclose(forest.predict_proba(depth), twins.probabilities(forest, depth), atol=1e-6)


@pytest.mark.parametrize("shape", [SHAPE, (16, 18, 20)])
def test_the_surroundings_tell_parts_that_look_alike(shape):
    forest = quick(spatial_dims=len(shape), reach=8).fit(*examples(shape))
    assert fw.evaluate(forest, *blobs(shape, 99))["mean_iou"] > 0.75


def test_lower_levels_ask_only_about_levels_above():
    predictor = quick(entangled=True).fit(*examples(noise=80))._model.predictor
    family, trees = predictor.family, predictor.trees
    newest = trees.tests[:, [0, 4]].max(axis=1)
    n_pauses = np.searchsorted(predictor.context_depths, trees.depths, "right")
    assert (newest < [family.n_planes(2 * count) for count in n_pauses]).all()
    assert (newest >= family.n_planes(0)).sum() > 10


def test_scribbles_on_one_image_are_enough_and_a_tiny_class_survives():
    image, labels = blobs((200, 220), noise=15)
    labels = labels.clip(0, 1)
    image[5:11, 5:11] = image[150:156, 200:206] = 250
    scribbles = np.zeros_like(labels)
    scribbles[::40] = 1 + labels[::40]
    scribbles[7:9, 7:9] = 9
    found = quick(unlabeled=0, min_samples_leaf=1).fit(image, scribbles).predict(image)
    assert np.mean(found == labels + 1) > 0.97
    assert found[153, 203] == 9


def test_ranges_that_differ_widely_do_not_matter():
    images, labels = examples()
    gains = [1e-3, 1, 40, 3000] * 2
    forest = quick().fit(
        [image * float(gain) - 7 for image, gain in zip(images, gains, strict=True)], labels
    )
    image = blobs(SHAPE, 99)[0]
    assert np.mean(forest.predict(image * 1e6 + 5e8) == forest.predict(image)) > 0.999
    assert np.mean((forest.predict(image) > 0) == (blobs(SHAPE, 99)[1] > 0)) > 0.95


def test_every_form_of_an_image_gives_the_same():
    images, labels = examples(count=2)
    forest, image = quick().fit(images, labels), images[0]
    opaque = np.dstack([image, image, image, np.full_like(image, 255)])
    for form in (
        image / 255,
        image * np.uint16(257),
        image[..., None],
        opaque,
        np.asfortranarray(image),
    ):
        assert_array_equal(forest.predict(form), forest.predict(image))
    first = quick(channel_axis=0).fit([one[None] for one in images], [one * 1.0 for one in labels])
    assert_array_equal(first.predict([image[None]])[0], forest.predict(image))


def test_labels_keep_their_values_and_type():
    image, labels = blobs(SHAPE)
    assert quick().fit(image, labels > 0).predict(image).dtype == bool
    assert_array_equal(quick().fit(image, labels * 70_000 - 5).classes_, [-5, 69_995, 139_995])


def test_threads_change_nothing():
    forests = [quick(entangled=True, n_jobs=count).fit(*examples()) for count in (1, 3)]
    assert len({pickle.dumps(forest.__getstate__()["learned"]) for forest in forests}) == 1


def test_a_small_memory_limit_keeps_every_class():
    image, labels = blobs((600, 700))
    labels[:3, :3] = 7
    forest = quick(memory_limit=2e6).fit(image, labels)
    assert (forest._model.predictor.votes[:, :4].max(axis=0) > 100).all()


def test_depth_works_at_other_distances_and_in_any_unit():
    depth, labels = snowman((100, 50, 2200))
    found = on_depth().predict(depth)
    assert np.mean(found[depth > 0] == labels[depth > 0]) > 0.9
    assert_array_equal(found > 0, depth > 0)
    metres = np.where(depth > 0, depth / 1024, np.nan)
    assert_array_equal(on_depth(unit=1 / 1024).predict(metres), found)
    for other in (
        depth / 1000,
        np.where(depth, depth, 65535),
        np.where(depth, depth, np.int32(-1)),
    ):
        assert np.mean(on_depth().predict(other) == found) > 0.9999
    ours, theirs = (on_depth().joints(one).positions for one in (depth, depth / 1000))
    assert_allclose(ours / 1000, theirs, atol=1e-3)
    with pytest.warns(UserWarning, match="check its unit"):
        on_depth().predict(depth * 10.0)


def test_joints_lie_in_their_parts():
    position = (-80, 60, 1350)
    joints = on_depth().joints(snowman(position)[0], focal_length=FOCAL_LENGTH, push=70)
    assert_array_equal(joints.parts, [1, 2, 3])
    assert (
        np.linalg.norm(joints.positions - JOINTS - position, axis=1) < 0.7 * np.array(RADII)
    ).all()
    assert_array_equal(snowman(position)[1][*joints.pixels.T[::-1].astype(int)], [1, 2, 3])
    assert joints.confidences.min() > 0.5
    nothing = on_depth().joints(np.zeros((9, 9)))
    assert np.isnan(nothing.positions).all() and not nothing.confidences.any()


def test_mean_shift_finds_the_heavier_of_two_modes():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(5, 1, (3000, 3)), random.normal(-5, 1, (1000, 3))]) + 1e6
    assert_allclose(strongest_mode(points, np.repeat([1, 6], [3000, 1000]), 2) - 1e6, -5, atol=0.2)


IMAGE, LABELS = blobs((20, 30))


@pytest.mark.parametrize(
    ("settings", "images", "labels", "message"),
    [
        ({}, [IMAGE] * 2, [LABELS], "2 image.* and 1 label"),
        ({}, [IMAGE] * 2, [LABELS, LABELS.T], r"labels\[1\] has the shape \(30, 20\)"),
        ({}, np.array([IMAGE] * 5), np.array([LABELS] * 5), "several images go in a list"),
        ({}, [IMAGE, np.dstack([IMAGE] * 2)], [LABELS] * 2, "the same channels"),
        ({}, IMAGE, LABELS / 3, "whole numbers"),
        ({}, IMAGE, 0 * LABELS, "only the class 0"),
        ({}, IMAGE, 0 * LABELS - 1, "no labelled pixel"),
        ({}, IMAGE, np.arange(600).reshape(20, 30), "over 255 classes"),
        ({}, None, LABELS, "is None"),
        ({"spatial_dims": 3}, IMAGE, LABELS, "takes 3 axes"),
        ({"spacing": (1, 1, 1)}, IMAGE, LABELS, "spacing must have 2"),
        ({"features": "depth"}, -1.0 * IMAGE, LABELS, "negative depths"),
        ({"spatial_dims": 3, "reach": 900}, IMAGE[None], LABELS[None], "lower reach"),
        ({"memory_limit": 100}, IMAGE, LABELS, "memory_limit"),
    ],
)
def test_what_cannot_be_learned_is_explained(settings, images, labels, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(images, labels)


def test_scores_equal_their_definition():
    forest = quick().fit(IMAGE, LABELS)
    found, truth = forest.predict(IMAGE[::-1]), np.where(IMAGE > 60, LABELS, -1)
    report, known = fw.evaluate(forest, IMAGE[::-1], truth), truth >= 0
    for row in report["classes"]:
        ours, true = found[known] == row["label"], truth[known] == row["label"]
        assert row["iou"] == (ours & true).sum() / (ours | true).sum()
    assert report["n_pixels"] == known.sum()
    assert fw.describe(forest)["classes"] == [0, 1, 2]


def test_pruning_keeps_a_rare_class_that_shows():
    labels = np.zeros((200, 200), np.uint8)
    labels[20:120, 20:120], labels[160:164, 160:164] = 1, 2
    image = np.random.default_rng(0).normal(np.take([100, 200, 150], labels), 3)
    forest = fw.PixelForest(**QUICK, upright=False, unlabeled=None).fit(image, labels)
    assert np.mean(forest.predict(image[::-1])[labels[::-1] == 2] == 2) > 0.9
