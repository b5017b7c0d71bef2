import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.cascade_twins import opencv_hits
from support.signs import PHOTOS, QUICK, crops, scenes

import fernwood as fw
from fernwood._engine.cascade.training.trainer import CascadeTrainer

pytestmark = pytest.mark.filterwarnings("ignore:Training ended after")


def quick(**changes):
    return fw.CascadeDetector(**QUICK | changes)


def learned(detector):
    state = detector.__getstate__()["learned"]
    found = detector.detect(scenes()[0][0], threshold=-np.inf)
    return pickle.dumps(state["cascade"]), detector.threshold_, found.scores.tolist()


@pytest.mark.parametrize(("features", "n_stages"), [("auto", 7), ("haar", 12), ("lbp", 12)])
def test_a_few_dozen_objects_in_scenes_are_enough(features, n_stages):
    detector = quick(features=features, n_stages=n_stages, n_positives=1000, n_negatives=1000)
    report = fw.evaluate(detector.fit(*scenes()), *scenes(6, seed=1))
    assert report["average_precision"] > 0.9
    assert min(report["precision"], report["recall"]) > 0.7


def test_crops_and_backgrounds_are_enough():
    detector = quick(n_stages=7).fit(crops(), backgrounds=PHOTOS)
    assert fw.evaluate(detector, *scenes(6, seed=1))["average_precision"] > 0.85
    assert (detector.features_, detector.window_) == ("channels", (24, 24))


@pytest.mark.parametrize(
    "settings",
    [
        {"features": "haar", "haar_shapes": "basic", "flavor": "discrete"},
        {"features": "haar", "haar_shapes": "tilted", "flavor": "real", "max_depth": 2},
        {"features": "haar", "flavor": "logit", "window": (31, 17)},
        {"features": "lbp"},
        {"features": "lbp", "flavor": "discrete", "max_depth": 3},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_stages_meet_their_goals_and_opencv_runs_them(settings, tmp_path):
    detector = quick(hit_rate=0.98, false_alarm_rate=0.3, **settings).fit(*scenes())
    for stage in detector.training_["stages"]:
        assert stage["hit_rate"] >= 0.98
        assert stage["false_alarm_rate"] <= 0.3
    fw.export.to_opencv(detector, path := tmp_path / "signs.xml")
    assert fw.load(path).threshold_ == detector.threshold_ != 2.5
    image = scenes()[0][0]
    boxes = fw.opencv.CascadeClassifier(path).detectMultiScale(image, 1.2, 0)
    assert len(boxes)
    assert_array_equal(boxes, opencv_hits(path, image, 1.2)[0])


@pytest.mark.parametrize("features", ["channels", "haar", "lbp"])
def test_a_resumed_run_equals_an_unbroken_one_at_any_thread_count(features, tmp_path, monkeypatch):
    expected, advance = (
        learned(quick(features=features, n_jobs=1).fit(*scenes())),
        CascadeTrainer.advance,
    )

    def interrupted(trainer, state):
        if len(state.records) == 2:
            raise KeyboardInterrupt
        return advance(trainer, state)

    with monkeypatch.context() as patch:
        patch.setattr(CascadeTrainer, "advance", interrupted)
        with pytest.raises(KeyboardInterrupt):
            quick(features=features).fit(*scenes(), checkpoint=tmp_path / "run")
    resumed = quick(features=features, n_jobs=3).fit(*scenes(), checkpoint=tmp_path / "run")
    assert learned(resumed) == expected


def test_a_checkpoint_serves_only_the_same_run(tmp_path):
    path, (images, boxes) = tmp_path / "run", scenes()
    quick().fit(images, boxes, checkpoint=path)
    shorter = quick(n_stages=2).fit(images, boxes, checkpoint=path)
    assert learned(shorter) == learned(quick(n_stages=2).fit(images, boxes))
    with pytest.raises(ValueError, match="mirror=True, not False"):
        quick(mirror=False).fit(images, boxes, checkpoint=path)
    with pytest.raises(ValueError, match="other images or boxes"):
        quick().fit(images[1:], boxes[1:], checkpoint=path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole checkpoint"):
        quick().fit(images, boxes, checkpoint=path)


def test_the_window_takes_the_shape_of_the_objects():
    wide = [crop.repeat(5, axis=1)[:, ::2] for crop in crops()]
    assert quick(n_stages=1).fit(wide, backgrounds=PHOTOS).window_ == (60, 24)


def test_a_window_of_another_shape_is_questioned():
    with pytest.warns(UserWarning, match="a width and then a height"):
        quick(n_stages=1, window=(12, 30)).fit(crops(), backgrounds=PHOTOS)


def test_a_large_window_fits_a_small_memory_limit():
    detector = quick(features="haar", window=(80, 40), n_negatives=None, memory_limit=1e8)
    assert 100 < detector.fit(*scenes()).training_["stages"][0]["n_negatives"] < 2000


def test_no_time_still_gives_one_stage():
    training = quick(time_budget=0).fit(*scenes()).training_
    assert (training["stop_reason"], len(training["stages"])) == ("time", 1)


def test_few_backgrounds_end_with_a_usable_model_and_advice():
    with pytest.warns(UserWarning, match="more of them would help"):
        detector = quick(n_stages=30).fit(crops(), backgrounds=PHOTOS[0][200:260, 100:160])
    assert len(detector.detect(scenes()[0][0]).boxes)


def test_progress_has_a_line_for_each_stage(capsys):
    quick(verbose=1).fit(*scenes())
    lines = capsys.readouterr().err.splitlines()
    assert [line.split()[1] for line in lines[1:6]] == ["stage", "1/3", "2/3", "3/3", "stage:"]
    assert "round 6/6" in lines[-1]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, ([],), "no objects"),
        ({}, (crops(),), "need backgrounds"),
        ({}, (crops(), None, [np.ones((9, 9))]), "smaller than the window"),
        ({}, ([np.ones(9)], None, PHOTOS), "must have the shape"),
        ({}, (PHOTOS, [[]]), "a list as long"),
        ({}, (PHOTOS, [[], [[1, 2, 3]]]), r"boxes\[1\]"),
        ({}, (PHOTOS, [[], [[600, 400, 640, 427]]]), "mostly outside"),
        ({"features": "haar"}, ([np.ones((30, 30))], None, PHOTOS), "too flat"),
        ({"features": "haar"}, (crops(), None, [np.ones((99, 99))]), "they are flat"),
        ({"features": "hog"}, scenes(), "'features' parameter"),
        ({"window": 24}, scenes(), "'window' parameter"),
        ({"memory_limit": 2000}, scenes(), "memory_limit"),
    ],
)
def test_what_cannot_be_learned_is_explained(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        quick(augment=False, **settings).fit(*arguments)
