import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.damage import cases, pick

import fernwood as fw


def fit(X, y, **parameters):
    return fw.SequenceClassifier(random_state=0, **parameters).fit(X, y)


def bursts(n_cases, seed=0):
    """Noise in three channels. Every second case has a burst in the last, at steps 40 to 55."""
    X, y = np.random.default_rng(seed).normal(size=(n_cases, 3, 80)), np.arange(n_cases) % 2
    X[y == 1, 2, 40:55] += 2
    return X, y


@pytest.fixture(scope="module")
def model():
    return fit(*bursts(100))


@parametrize_with_checks(
    [fw.SequenceClassifier(n_estimators=4)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Copies are learned as one case."
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_case_of_no_weight_is_left_out_and_so_is_its_class():
    X, y = bursts(40)
    X[30:], y[35:] = 1e6, 2
    weighted = fw.SequenceClassifier(random_state=0).fit(X, y, 3.0 * (np.arange(40) < 30))
    np.testing.assert_array_equal(weighted.predict_proba(X), fit(X[:30], y[:30]).predict_proba(X))


def test_weights_that_balance_the_classes_act_as_class_weight_does():
    X, y = (part[np.arange(90) % 6 < 2 + (np.arange(90) + 1) % 2 * 4] for part in bursts(90))
    weighted = fw.SequenceClassifier(random_state=0).fit(X, y, 1 / np.bincount(y)[y])
    expected = fit(X, y, class_weight="balanced").predict_proba(X)
    assert np.bincount(y).tolist() == [45, 15]
    np.testing.assert_allclose(weighted.predict_proba(X), expected, rtol=1e-4)


def test_copies_that_disagree_follow_their_weights():
    X, y = bursts(40)
    X[:4], weights = X[0], np.r_[1, 9, 1, 9, np.ones(36)]
    model = fw.SequenceClassifier(random_state=0).fit(X, y, weights)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.9, abs=0.1)


def test_importances_point_to_the_channel_and_the_time(model):
    importances = model.feature_importances_
    assert importances.shape == (3, 80) and importances.sum() == pytest.approx(1)
    channel, step = np.unravel_index(importances.argmax(), importances.shape)
    assert channel == 2 and 40 <= step < 55 and importances[2].sum() > 0.7
    assert model.score(*bursts(100, 1)) > 0.95


def test_a_pattern_is_found_anywhere_at_any_length_level_and_gain_and_with_gaps():
    random, X, y = np.random.default_rng(0), [], np.arange(200) % 2
    for label in y:
        case = random.normal(0, 0.3, random.integers(60, 140))
        start = random.integers(len(case) - 20)
        case[start : start + 20] += np.linspace(0, 3, 20)[:: 1 - 2 * label]  # up, or down
        case[random.random(len(case)) < 0.1] = np.nan
        X.append(case * np.exp(random.normal()) + random.normal(0, 10))
    assert fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.95


def test_a_relation_between_channels_is_learned():
    random, y = np.random.default_rng(0), np.arange(160) % 2
    first = random.normal(size=(160, 50))
    X = np.stack([first, np.where(y[:, None], first, -first)], axis=1)
    assert fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


def test_every_form_of_the_same_cases_gives_the_same_model():
    X, y = bursts(30)
    X[::3, :, 60:] = X[1, 0, 5:9] = X[2, 1] = np.nan
    listed = [case[:, :60] if index % 3 == 0 else case for index, case in enumerate(X)]
    frames = [pd.DataFrame(case.T, columns=list("xyz")) for case in listed]
    expected = fit(X, y).predict_proba(X)
    for form in (listed, frames, pd.Series(listed), np.ma.masked_invalid(X), X.tolist()):
        np.testing.assert_array_equal(fit(form, y).predict_proba(form), expected)
    np.testing.assert_allclose(fit(X * 1e-20, y).predict_proba(X * 1e-20), expected, atol=0.01)
    with pytest.raises(ValueError, match="same order"):
        fit(frames, y).predict([frames[0][list("zyx")]])


def test_threads_batches_and_saving_change_no_bit(tmp_path):
    X, y = bursts(260)
    one, two = fit(X, y, n_jobs=1), fit(X, y, n_jobs=2)
    fw.save(two, tmp_path / "model.fw")
    expected = one.predict_proba(X)
    for other in (two, fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(two))):
        np.testing.assert_array_equal(other.predict_proba(X), expected)
    np.testing.assert_array_equal(one.predict_proba(X[7:8]), expected[7:8])


def test_a_flat_case_has_the_same_shares_among_cases_of_other_lengths():
    X, y = bursts(20)
    model, flat = fit(X, y), [np.full((3, 80), level) for level in np.linspace(0.3, 900, 9)]
    among_others = model.predict_proba([*flat, X[0, :, :50]])[:-1]
    np.testing.assert_array_equal(among_others, model.predict_proba(flat))


def test_copies_do_not_raise_the_held_out_score_of_noise():
    X, y = np.random.default_rng(0).normal(size=(120, 40)), np.arange(120) % 2
    model = fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert model.held_out_score_ < 0.62
    assert model.predict_proba(-X[:, ::-1]).max(axis=1).mean() < 0.62


def test_cases_that_repeat_count_as_often_as_they_came(tmp_path):
    random, is_busy = np.random.default_rng(0), np.arange(300) % 3 == 0
    X = random.normal(size=(300, 20)) * is_busy[:, None]
    X[:15] = 0  # five busy cases look like the 200 idle ones
    fw.save(fit(X, is_busy), tmp_path / "model.fw")
    model = fw.load(tmp_path / "model.fw")
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(5 / 205, abs=0.005)
    assert model.predict(random.normal(size=(20, 20))).all()
    balanced = fit(X, is_busy, class_weight="balanced")
    assert balanced.predict_proba(X[:1])[0, 1] == pytest.approx(10 / 210, abs=0.005)


def test_a_few_patterns_with_noisy_labels_are_learned():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(3000, 6))
    model = fit(X, X[:, 0] ^ (random.random(3000) < 0.1))
    assert model.score(X, X[:, 0]) == 1 and model.held_out_score_ == pytest.approx(0.9, abs=0.1)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(0.9, abs=0.02)
    same = fit(np.ones((100, 9)), np.arange(100) % 5 == 0)
    assert same.predict_proba(np.ones((1, 9)))[0, 1] == pytest.approx(0.2, abs=0.01)


def test_balancing_finds_more_of_a_rare_class():
    X, y = np.random.default_rng(0).normal(size=(900, 30)), np.arange(900) % 10 == 0
    X[y] += 0.35
    models = [fit(X[:300], y[:300], class_weight=weight) for weight in (None, "balanced")]
    usual, balanced = (fw.evaluate(model, X[300:], y[300:]) for model in models)
    assert balanced["balanced_accuracy"] > usual["balanced_accuracy"] + 0.05
    assert models[0].predict_proba(X[300:])[:, 1].mean() == pytest.approx(0.1, abs=0.03)


def test_one_example_of_each_class_is_learned_but_not_scored():
    X = np.sin(np.arange(50) * np.array([[0.1], [0.4], [1.0]]))
    model = fit(X, list("abc"))
    assert model.predict(X + 0.01).tolist() == list("abc") and model.held_out_score_ is None


def test_awkward_cases_get_probabilities():
    for random in cases(25):
        n_channels, X = pick(random, [1, 2, 5]), []
        for _ in range(8):
            case = random.normal(size=(n_channels, pick(random, [1, 2, 3, 9, 33])))
            case = case * pick(random, [0, 1, 1, 1e-300, 1e90]) + pick(random, [0, 0, 1e15])
            case[:, 1:][random.random(case[:, 1:].shape) < 0.3] = np.nan
            X.append(case)
        model = fit([*X[:5], X[0][:, [0] * 9]], [0, 1, 2] * 2, n_estimators=4)
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros((2, 80, 3)), "80 channels, but the model has learned 3"),
        (np.zeros((2, 3, 4, 5)), "has the shape"),
        ([np.zeros((3, 9)), np.zeros((2, 9))], "Cases 0 and 1 have the shapes"),
        ([np.zeros((3, 9)), np.zeros((3, 0))], "Case 1 has the shape"),
        ([np.zeros((3, 9)), np.full((3, 9), np.nan)], "Case 1 has only missing"),
        ([pd.DataFrame({"t": pd.date_range("2020", periods=3), "x": 0})], "columns of times"),
        (np.full((1, 3, 9), np.inf), "infinity"),
        (np.zeros((1, 1001, 2)), "limit of 1,000"),
    ],
)
def test_wrong_input_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.predict(X)


def test_swapped_axes_get_a_warning_and_one_class_an_error():
    X, y = bursts(10)
    with pytest.warns(UserWarning, match="swap its last two axes"):
        fit(X.swapaxes(1, 2), y, n_estimators=4)
    with pytest.raises(ValueError, match="one class"):
        fit(X, y * 0)


def test_it_is_described_evaluated_and_reported(model):
    X, y = bursts(40, 1)
    y[5] = 0
    channels, scores = fw.describe(model)["channels"], fw.evaluate(model, X, y)
    assert max(channels, key=lambda one: one["importance"])["name"] == "2"
    assert scores["accuracy"] == model.score(X, y) and scores["mistakes"][0]["index"] == 5
    page = fw.report(model, test=(X, y)).html
    assert "Case 5" in page and 'id="importances"' in page and "too good" not in page
    with pytest.warns(UserWarning, match="trained on about 100%"):
        fw.evaluate(model, *bursts(100))


def test_its_importances_are_plotted_by_channel_and_step(model):
    (image,) = fw.plot.importances(model).images
    np.testing.assert_array_equal(image.get_array(), model.feature_importances_)


@pytest.mark.parametrize("wrapper", ["pipeline", "search", "calibration"])
def test_scikit_learns_wrappers_around_it_are_evaluated_and_reported(wrapper):
    last = fw.SequenceClassifier(n_estimators=4, random_state=0)
    pipeline = make_pipeline(FunctionTransformer(np.negative), last)
    outer = {
        "pipeline": pipeline,
        "search": GridSearchCV(pipeline, {}, cv=2),
        "calibration": CalibratedClassifierCV(pipeline, cv=2),
    }[wrapper].fit(*bursts(40))
    X, y = bursts(40, 1)
    y[5] = 0
    assert fw.evaluate(outer, X, y)["accuracy"] == outer.score(X, y) > 0.8
    assert ("Case 5" in fw.report(outer, test=(X, y)).html) == (wrapper != "calibration")
