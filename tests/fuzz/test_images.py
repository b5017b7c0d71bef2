"""The saved models of images keep their promises on awkward images with any settings."""

import functools
from pathlib import Path

import numpy as np
import pytest
from saved.make import flat_target, pixels_for
from support.damage import cases, maybe_refused, pick
from support.fakes import detections

import fernwood as fw

SAVED = Path(__file__).parents[1] / "saved"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@functools.cache
def saved(pattern):
    return [fw.load(path) for path in sorted(SAVED.glob(f"v*/{pattern}.fw"))]


def awkward_array(random, shape):
    grey = [
        random.integers(0, 256, shape),
        np.full(shape, pick(random, [0, 128, 255])),
        random.integers(0, 2, shape) * 255,
        np.resize(flat_target()[: shape[0], : shape[1]], shape),
    ]
    kind, scale = pick(random, [("u1", 1), ("u1", 1), ("u2", 257), ("f4", 1 / 255), (">u2", 16)])
    array = (pick(random, grey) * float(scale)).astype(kind)
    array = pick(random, [array, array[::-1], np.asfortranarray(array)])
    array.flags.writeable = random.random() < 0.5
    return array


def awkward_image(random):
    sides = [pick(random, [1, 2, 15, 16, 17, 24, 25, 33, 64, 131]) for _ in range(2)]
    return awkward_array(random, (*sides, *pick(random, [(), (), (1,), (3,), (3,), (4,)])))


def test_detections_are_ordered_and_the_same_at_any_thread_count():
    n_found = 0
    for random in cases(150):
        detector = pick(random, [*saved("*Detector*"), fw.face_detector()])
        options = {
            "min_size": pick(random, [None, None, 12, 24, 25.5, 60, 1000]),
            "max_size": pick(random, [None, None, 1000]),
            "threshold": pick(random, [None, -np.inf, -np.inf, np.inf]),
            "scale_factor": pick(random, [1.1, 1.04, 2, 50]),
            "angles": pick(random, [None, None, [0, 90], [-33.3]]),
        }
        image = awkward_image(random)
        found = detector.set_params(n_jobs=2).detect(image, **options)
        assert found.boxes.shape == (len(found), 4)
        assert np.isfinite(found.boxes).all() and (found.boxes[:, 2:] > 0).all()
        assert np.isin(found.labels, detector.classes_).all()
        assert np.isfinite(found.scores).all() and (np.diff(found.scores) <= 0).all()
        alone = detector.set_params(n_jobs=1).detect(image.copy(), **options)
        np.testing.assert_array_equal(alone.boxes, found.boxes)
        np.testing.assert_array_equal(alone.scores, found.scores)
        n_found += bool(len(found))
    assert n_found


def test_every_pixel_gets_a_known_label_and_shares_that_add_up():
    for random in cases(100):
        forest = pick(random, saved("PixelForest*"))
        sides = [pick(random, [1, 2, 3, 15, 16, 17, 40]) for _ in range(forest.spatial_dims)]
        usual = pixels_for(forest)[0]
        image = awkward_array(random, (*sides, *usual.shape[len(sides) :]))
        if usual.dtype == np.uint8:
            image = image.astype(np.uint8)
        labels, shares = forest.predict(image), forest.predict_proba(image)
        assert list(labels.shape) == sides
        found = forest.objects(image)
        assert found.labels.shape == labels.shape and found.labels.max() == len(found)
        is_seen = image > 0 if forest.features == "depth" else np.ones(sides, bool)
        assert np.isin(labels[is_seen], forest.classes_).all()
        np.testing.assert_allclose(shares[is_seen].sum(axis=-1), 1, atol=1e-3)


def test_a_pixel_forest_learns_any_labels_and_its_objects_add_up():
    n_fitted = 0
    for random in cases(16):
        sides = [pick(random, [1, 3, 17, 40]) for _ in range(2)]
        image = awkward_array(random, (*sides, *pick(random, [(), (3,)])))
        grain = pick(random, [1, 4, 9])
        labels = random.integers(0, pick(random, [1, 2, 9]), (40, 40))
        labels = labels.repeat(grain, 0).repeat(grain, 1)[: sides[0], : sides[1]]
        forest = fw.PixelForest(n_estimators=2, n_samples=500, random_state=0)
        with maybe_refused() as refusals:
            forest.fit(image, labels, instances=bool(random.integers(2)))
        if not refusals:
            found, n_fitted = forest.objects(image), n_fitted + 1
            sizes = np.bincount(found.labels.ravel())[1:]
            np.testing.assert_array_equal(found.table["n_pixels"], sizes)
            assert sizes.all() and np.isin(forest.predict(image), forest.classes_).all()
    assert n_fitted


def test_a_target_is_absent_or_has_a_finite_outline():
    camera = [[200, 0, 60], [0, 200, 60], [0, 0, 1]]
    for random in cases(100):
        ferns = pick(random, saved("KeypointFerns"))
        found = ferns.locate(awkward_image(random), camera=pick(random, [None, camera]))
        assert found.scene_points.shape == found.target_points.shape
        assert np.isfinite(found.outline).all() if found else found.outline is None


def test_a_classifier_learns_any_images_and_gives_shares_that_add_up():
    for random in cases(15):
        images = [awkward_image(random) for _ in range(10)]
        model = fw.ImageClassifier(random_state=0, n_estimators=4).fit(images[:7], list("aaaabbc"))
        np.testing.assert_allclose((shares := model.predict_proba(images)).sum(axis=1), 1)
        np.testing.assert_allclose(model.predict_proba(images[-1:]), shares[-1:], atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_any_boxes_get_distinct_ids_that_change_class_only_in_place():
    for random in cases(40):
        tracker, last = fw.Tracker(max_missed=pick(random, [0, 2, 30])), {}
        reach, most = pick(random, [1, 50, 2**31 - 1]), pick(random, [2, 40, 2**31 - 1])
        for count in random.choice([0, 1, 3, 20], 8):
            places, sizes = (
                random.integers(-reach, reach, (count, 2)),
                random.integers(1, most, (count, 2)),
            )
            found = tracker.update(
                detections(np.hstack([places, sizes]), 1, random.integers(2, size=count))
            )
            assert len(set(found.ids)) == count
            for box in found:
                before, last[box.id] = last.get(box.id, box), box
                both = np.array([[*before], [*box]], np.int64)
                overlaps = (both[:, :2].max(axis=0) < (both[:, :2] + both[:, 2:]).min(axis=0)).all()
                assert before.label == box.label or overlaps
