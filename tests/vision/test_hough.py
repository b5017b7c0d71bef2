import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import pixel_twins as twins
from support.signs import PHOTOS, crops, scenes

import fernwood as fw
from fernwood._data.images.planes import image_planes
from fernwood._engine.hough import voting
from fernwood.vision import _detector_training

QUICK = {
    "n_estimators": 3,
    "n_samples": 6000,
    "n_candidates": 20,
    "memory_limit": 1e8,
    "random_state": 0,
}


@functools.cache
def detector():
    return fw.HoughForestDetector((24, 24), **QUICK).fit(*scenes())


def test_objects_of_many_sizes_are_found():
    report = fw.evaluate(detector(), *scenes(4, seed=1), scale_factor=1.2)
    assert report["average_precision"] > 0.85
    assert fw.describe(detector())["n_trees"] == 3


@pytest.mark.parametrize("step", [1, 2, 3])
def test_votes_equal_the_twins_in_any_tiles(monkeypatch, step):
    forest = dataclasses.replace(detector()._model.forest, step=step)
    (counts, amounts, offsets), planes = forest.votes, image_planes(crops()[0], forest.n_planes)
    nodes = twins.nodes_of(
        forest.family, forest.trees, twins.planes_of(forest.family, planes[:, None], [])
    )
    expected, starts = np.zeros(np.add(planes.shape[1:], 48), int), counts.cumsum() - counts
    for (tree, pixel), node in np.ndenumerate(nodes):
        across, down = offsets[starts[node] :][: counts[node]].T
        y, x = divmod(pixel, planes.shape[2])
        if (x - tree) % step == (y - tree - tree // step) % step == 0:
            np.add.at(expected, (y + down + 24, x + across + 24), amounts[node])
    assert expected.any()
    monkeypatch.setattr(voting, "_VISITS_PER_BAND", 100)
    assert_array_equal(forest.accumulate(planes, 3), expected)
    monkeypatch.setattr(voting, "_PIXELS_PER_TILE", 150)
    assert_array_equal(forest.accumulate(planes, 1), expected)


def test_the_vote_map_peaks_at_a_detection():
    image = scenes(4, seed=1)[0][0]
    votes, found = detector().vote_map(image, 40), detector().detect(image, 40)
    assert votes.shape == image.shape[:2]
    middles = found.boxes[:, :2] + found.boxes[:, 2:] / 2
    peak = np.argwhere(votes == votes.max()).mean(axis=0)[::-1]
    assert np.abs(peak - middles).max(axis=1).min() < 5


def test_classes_of_two_shapes_get_a_forest_each_and_one_file(tmp_path):
    def with_blue_wide_signs(images, boxes):
        wide = [np.repeat(image[::2, :, ::-1], 2, axis=1)[:, :640] for image in images]
        stretched = [np.multiply(own, [2, 0.5, 2, 0.5]) for own in boxes]
        stretched = [own[own[:, 0] < 640] for own in stretched]
        labels = ["red"] * len(images) + ["blue"] * len(images)
        return [*images, *wide], [*boxes, *stretched], labels

    images, boxes, labels = with_blue_wide_signs(*scenes(8))
    fw.save(fw.HoughForestDetector(**QUICK).fit(images, boxes, labels=labels), tmp_path / "a.fw")
    loaded = fw.load(tmp_path / "a.fw")
    assert loaded.classes_.tolist() == ["blue", "red"] and fw.describe(loaded)["n_trees"] == 6
    images, boxes, labels = with_blue_wide_signs(*scenes(2, seed=1))
    report = fw.evaluate(loaded, images, boxes, labels=labels)
    assert min(one["ap50"] for one in report["classes"]) > 0.8


@pytest.mark.parametrize("step", [0, 25, 2.0, None])
def test_a_wrong_step_is_refused(step):
    with pytest.raises(ValueError, match="no step"):
        voting.HoughForest.from_state(detector()._model.forest.to_state() | {"step": step})


@pytest.mark.parametrize("shape", [(0, 0), (5, 300), (17, 17)])
def test_too_small_an_image_has_no_objects(shape):
    assert not detector().detect(np.zeros(shape), threshold=-np.inf)
    assert detector().vote_map(np.zeros(shape)).shape == shape


def test_a_resumed_run_equals_an_unbroken_one_at_any_thread_count(tmp_path, monkeypatch):
    def fit(**changes):
        model = fw.HoughForestDetector((24, 24), **QUICK | changes)
        return model.fit(*scenes(), checkpoint=tmp_path / "run")

    assert fit(time_budget=0, n_jobs=1).training_["stop_reason"] == "time"
    unbroken, rounds, next_round = detector(), [], _detector_training.next_round
    monkeypatch.setattr(
        _detector_training, "next_round", lambda *a: rounds.append(1) or next_round(*a)
    )
    states = [pickle.dumps(one._model.to_state()) for one in (fit(n_jobs=3), unbroken)]
    assert (states[0], len(rounds)) == (states[1], 2)
    with pytest.raises(ValueError, match="model='HoughForestDetector'"):
        fw.CascadeDetector().fit(crops(), backgrounds=PHOTOS, checkpoint=tmp_path / "run")
