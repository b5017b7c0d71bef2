import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.fakes import detections

import fernwood as fw
from fernwood._engine.tracking import motion


def ids_of(frames, labels="cat", **settings):
    tracker = fw.Tracker(**settings)
    return [tracker.update(detections(boxes, 1, labels)).ids.tolist() for boxes in frames]


def test_the_detections_come_back_with_ids():
    found = detections([[0, 0, 9, 9], [50, 0, 9, 9]], [2, 1], ["a", "b"])
    tracked = fw.Tracker().update(found)
    assert [(*box, box.score, box.label, box.id) for box in tracked] == [
        (0, 0, 9, 9, 2, "a", 1),
        (50, 0, 9, 9, 1, "b", 2),
    ]
    assert found.ids is None and fw.Tracker().update(found[:0]).ids.tolist() == []


@pytest.mark.parametrize("scale", [0.3, 1, 20])
@pytest.mark.parametrize("speed", [1, 4, 12, 60])
def test_objects_keep_their_ids_through_a_head_on_crossing(speed, scale):
    """While they overlap, only one is seen. The order of the boxes tells nothing."""
    random, tracker, ids = np.random.default_rng(speed), fw.Tracker(), [set(), set()]
    for time in range(-40, 40):
        boxes = np.array([[speed * time, 0, 40, 40], [-speed * time, 4, 40, 40]])
        seen = random.permutation(1 if abs(2 * speed * time) < 24 else 2)
        boxes = (boxes + random.normal(0, 1.2, boxes.shape))[seen]
        for name, box in zip(seen, tracker.update(detections(scale * boxes)), strict=True):
            ids[name].add(box.id)
    assert sorted(map(sorted, ids)) == [[1], [2]]


@pytest.mark.parametrize(("gap", "last"), [(1, 1), (12, 1), (13, 2)])
def test_an_object_may_be_missed_for_so_long(gap, last):
    frames = [[] if 10 <= time < 10 + gap else [[9 * time, 0, 30, 30]] for time in range(30)]
    ids = ids_of(frames, max_missed=12)
    assert (ids[9], ids[10], ids[-1]) == ([1], [], [last])


def test_an_object_that_bounces_or_stops_keeps_its_id():
    xs = [*range(0, 200, 10), *range(200, 100, -10), *[100] * 10, *range(100, 300, 20)]
    assert ids_of([[x, 0, 30, 30]] for x in xs) == [[1]] * len(xs)


def test_a_distant_object_or_one_of_another_size_is_new():
    frames = [[[0, 0, 30, 30]]] * 10 + [[], [[300, 0, 30, 30]], [[-45, -45, 120, 120]]]
    assert ids_of(frames)[-2:] == [[2], [3]]


def test_classes_tell_objects_in_one_place_apart():
    tracker, boxes = fw.Tracker(), [[0, 0, 30, 30], [1, 0, 30, 30]]
    labels = [["cat", "dog"], ["dog"], ["cat"], ["dog", "cat"]]
    ids = [tracker.update(detections(boxes[: len(own)], 1, own)).ids.tolist() for own in labels]
    assert ids == [[1, 2], [2], [1], [2, 1]]


def test_an_object_keeps_its_id_when_its_class_wavers():
    tracker = fw.Tracker()
    for time, label in enumerate("333383888 33"):
        found = detections([[6 * time, 0, 30, 30]], 1, label)[[label != " "]]
        assert tracker.update(found).ids.tolist() == [1] * len(found)


@pytest.mark.parametrize(("x", "gap"), [(15, 0), (0, 3)])
def test_another_class_nearby_or_later_is_another_object(x, gap):
    tracker = fw.Tracker()
    for boxes in [[[0, 0, 30, 30]]] * 5 + [[]] * gap:
        tracker.update(detections(boxes, 1, "cat"))
    assert tracker.update(detections([[x, 0, 30, 30]], 1, "dog")).ids.tolist() == [2]


def test_a_jolt_of_the_camera_moves_what_is_hidden_too():
    boxes = np.array([[x, 0, 30, 30] for x in (0, 100, 200, 300, 330)])
    jolted = boxes + np.array([21, 0, 0, 0])
    ids = ids_of([*[boxes] * 20, jolted[:3], jolted[:4], jolted])
    assert ids[-2:] == [[1, 2, 3, 4], [1, 2, 3, 4, 5]]


def test_thousands_of_objects():
    random = np.random.default_rng(0)
    corners, velocities = 60 * np.indices((70, 70)).reshape(2, -1).T, random.normal(0, 1, (4900, 2))
    frames = [np.hstack([corners + t * velocities, np.full((4900, 2), 20)]) for t in range(4)]
    assert ids_of(frames) == [list(range(1, 4901))] * 4


def test_a_pickled_tracker_goes_on():
    tracker = fw.Tracker()
    tracker.update(detections([[0, 0, 9, 9], [50, 0, 9, 9]]))
    copy = pickle.loads(pickle.dumps(tracker))
    assert copy.update(detections([[51, 0, 9, 9], [99, 99, 9, 9]])).ids.tolist() == [2, 3]


def test_mistakes():
    with pytest.raises(ValueError, match="max_missed"):
        fw.Tracker(max_missed=-1)
    with pytest.raises(TypeError, match="not ndarray"):
        fw.Tracker().update(np.zeros((1, 4)))
    with pytest.raises(ValueError, match="width and height"):
        fw.Tracker().update(detections([[0, 0, 0, 9]]))


def test_without_switching_each_mode_is_a_textbook_kalman_filter(monkeypatch):
    monkeypatch.setattr(motion, "_SWITCHING", 0)
    points, noise = np.zeros((8, 4)), np.full(4, 0.05)
    points[:, 0] = np.random.default_rng(0).normal(0.01 * np.arange(8), 0.05)
    filters = motion.Filters.at(points[:1], noise, np.zeros(2))
    for point in points[1:]:
        filters = filters.predicted().corrected(point[None], noise)
    step = np.array([[1, 1], [0, 1]])
    for mode in range(3):
        state = np.array([points[0, 0], 0])
        spread = np.diag([0.05, motion._FIRST_SPEED[mode, 0]]) ** 2
        process = motion._ACCELERATION[mode, 0] ** 2 * np.array([[1 / 3, 1 / 2], [1 / 2, 1]])
        process[0, 0] += motion._DRIFT[mode, 0] ** 2
        for x in points[1:, 0]:
            state, spread = step @ state, step @ spread @ step.T + process
            gain = spread[:, 0] / (spread[0, 0] + 0.05**2)
            state, spread = state + gain * (x - state[0]), spread - np.outer(gain, spread[0])
        assert_allclose([filters.values[0, mode, 0], filters.velocities[0, mode, 0]], state)
