"""No array has a number for every row and class, or for every pair of boxes, unless it must."""

import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from support.fakes import detections

import fernwood as fw
from fernwood._engine.detection.backgrounds import Background
from fernwood._engine.detection.nms import best_ious, iou
from fernwood._io.model_file import write_state
from fernwood._report.detection import evaluate_detector
from fernwood._report.scored_rows import LabelledRows, ScoredRows

pytestmark = pytest.mark.filterwarnings("ignore:.*in every member's sample")

BAGS = {
    "forest": lambda: fw.RandomForestClassifier(8, oob_importance=False),
    "bagged trees": lambda: fw.BaggingClassifier(n_estimators=8),
    "bagged neighbours": lambda: fw.BaggingClassifier(KNeighborsClassifier(1), 4),
}


def clusters(n_rows, n_classes, n_columns=4):
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    centres = 10 * random.normal(size=(n_classes, n_columns))
    return centres[y] + random.normal(size=(n_rows, n_columns)), y


def peak_bytes(call):
    call()  # compiles
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def bag(name):
    return BAGS[name]().set_params(oob_score=True, random_state=0, n_jobs=2)


@pytest.mark.parametrize("name", BAGS)
def test_out_of_bag_votes_among_many_classes_take_little_room(name):
    (X, y), model = clusters(16_000, 2000), bag(name)
    dense_bytes = 8 * 16_000 * 2000
    assert peak_bytes(lambda: model.fit(X, y)) < dense_bytes / 2
    rows = LabelledRows.of(model, X, y)
    assert peak_bytes(lambda: ScoredRows.out_of_bag(model, rows)) < dense_bytes / 2
    assert ScoredRows.out_of_bag(model, rows).scores[0]["accuracy"] == model.oob_score_
    assert model.oob_decision_function_.shape == (16_000, 2000)
    assert len(pickle.dumps(model)) < dense_bytes / 50


@pytest.mark.parametrize("name", BAGS)
def test_sparse_out_of_bag_votes_are_the_members_and_are_saved(name, tmp_path):
    X, y = clusters(4000, 800)  # two blocks
    model, totals = bag(name).fit(X, y), np.zeros((4000, 800))
    for member, sample in zip(model.estimators_, model.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(4000), sample)
        totals[np.ix_(rows, member.classes_.astype(int))] += member.predict_proba(X[rows])
    with np.errstate(invalid="ignore"):
        expected = totals / totals.sum(axis=1, keepdims=True)
    assert np.isnan(expected).any()
    copies = [pickle.loads(pickle.dumps(model))]
    if name != "bagged neighbours":
        fw.save(model, tmp_path / "model.fw")
        copies.append(fw.load(tmp_path / "model.fw"))
    for one in (model, *copies):
        np.testing.assert_allclose(one.oob_decision_function_, expected)
    assert model.fit(X[:3000], y[:3000]).oob_decision_function_.shape == (3000, 800)
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_decision_function_")


def test_sparse_out_of_bag_votes_of_two_outputs_have_an_axis_of_them():
    X, y = clusters(600, 200)
    forest = fw.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, np.c_[y, y % 3])
    votes = forest.oob_decision_function_
    assert votes.shape == (600, 200, 2)
    assert not votes[:, 3:, 1].any()
    assert (votes.argmax(axis=1) == np.c_[y, y % 3]).all(axis=1).mean() == forest.oob_score_


def test_a_saved_vote_for_an_unknown_class_is_refused(tmp_path):
    state = bag("forest").fit(*clusters(600, 200)).__getstate__()
    state["learned"]["oob_shares"]["columns"][0] = 200
    write_state(tmp_path / "model.fw", state | {"class": "RandomForestClassifier"}, None)
    with pytest.raises(ValueError, match="unknown class"):
        fw.load(tmp_path / "model.fw")


@pytest.mark.parametrize(
    ("parameters", "most_bytes"),
    [
        ({}, 30),
        ({"flavor": "logit"}, 38),
        ({"n_iter_no_change": 1}, 30),
        ({"estimator": fw.DecisionTreeClassifier(max_depth=2)}, 30),
    ],
    ids=["gentle", "logit", "early stopping", "trees"],
)
def test_boosting_takes_few_bytes_for_each_row_and_class(parameters, most_bytes):
    X, y = clusters(20_000, 200)
    model = fw.BoostingClassifier(n_estimators=2, n_jobs=2, **parameters)
    assert peak_bytes(lambda: model.fit(X, y, 1 + y % 2)) < most_bytes * 20_000 * 200


def test_gradient_boosting_takes_few_bytes_for_each_row_and_class():
    X, y = clusters(20_000, 200)
    model = fw.GradientBoostingClassifier(n_estimators=2, n_iter_no_change=1, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y)) < 24 * 20_000 * 200


def test_boosting_keeps_no_histograms_that_outweigh_the_table():
    X, y = clusters(6000, 200, n_columns=200)  # each class's take 0.8 MB
    model = fw.BoostingClassifier(n_estimators=2, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y)) < 80e6


@pytest.mark.parametrize(
    "model",
    [
        fw.RandomForestClassifier(3),
        fw.BaggingClassifier(n_estimators=3),
        fw.BoostingClassifier(n_estimators=1),
        fw.RandomFernsClassifier(5, n_tests=6),
    ],
    ids=lambda model: type(model).__name__,
)
def test_labels_and_scores_need_the_probabilities_of_only_some_rows(model):
    X, y = clusters(40_000, 1001)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model.set_params(random_state=0, n_jobs=2).fit(frame[:3000], y[:3000])
    assert peak_bytes(lambda: model.predict(frame)) < 4 * 40_000 * 1001
    assert peak_bytes(lambda: fw.evaluate(model, frame, y)) < 4 * 40_000 * 1001
    scores, shares = fw.evaluate(model, frame[:5000], y[:5000]), model.predict_proba(frame[:5000])
    assert scores["accuracy"] == np.mean(shares.argmax(axis=1) == y[:5000])
    assert scores["log_loss"] == pytest.approx(log_loss(y[:5000], shares.clip(1e-15)))


def crowd(side):
    return np.array([(40 * x, 40 * y, 34, 34) for y in range(side) for x in range(side)], float)


def test_a_crowded_scene_is_evaluated_and_mined_in_little_memory():
    boxes, image = crowd(90), np.zeros((3600, 3600), np.uint8)
    found = detections(np.r_[boxes[::2] + 1, boxes + np.array([20, 20, 0, 0])])
    detector = SimpleNamespace(
        detect=lambda *_, **__: found, threshold_=0, n_jobs=1, classes_=["object"]
    )
    assert peak_bytes(lambda: evaluate_detector(detector, [image], [boxes])) < 30e6
    scores = evaluate_detector(detector, [image], [boxes])
    assert (scores["n_correct"], scores["n_false"]) == (4050, 8100)
    view = Background(image[None], boxes[:4000], boxes[4000:]).flipped(0)
    assert peak_bytes(lambda: view.is_negative(found.boxes)) < 30e6
    assert view.is_negative(found.boxes).tolist() == [False] * 4050 + [True] * 8100


def test_the_best_overlaps_are_those_among_all_pairs():
    random = np.random.default_rng(0)
    these, those = (random.integers(1, [300, 300, 30, 30], (n, 4)) * 1.0 for n in (700, 2000))
    (best, owners), ious = best_ious(these, those), iou(these, those)
    np.testing.assert_array_equal(best, ious.max(axis=1))
    np.testing.assert_array_equal(owners[best > 0], ious.argmax(axis=1)[best > 0])
