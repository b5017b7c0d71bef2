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


def test_the_vote_map_peaks_at_the_best_detection():
    image = scenes(4, seed=1)[0][0]
    votes, found = detector().vote_map(image, 40), detector().detect(image, 40)
    assert votes.shape == image.shape[:2]
    assert votes.max() == found.scores[0]
    middle = found.boxes[0, :2] + found.boxes[0, 2:] / 2
    assert np.abs(np.argwhere(votes == votes.max()).mean(axis=0)[::-1] - middle).max() < 4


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
