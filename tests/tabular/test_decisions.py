"""Calibration and thresholds, as parts of a fitted classifier."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import ensemble, metrics
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import fernwood as fw
from fernwood._estimator import model_of
from fernwood._models.decision import Calibration
from fernwood._models.fingerprint import Fingerprint
from fernwood.storage import load_model

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(9000, 4))
CHANCE = 1 / (1 + np.exp(2.6 - 1.3 * X[:, 0] - 0.7 * X[:, 1]))
Y = np.where(RANDOM.random(9000) < CHANCE, "fraud", "legit")
THREE = np.where((Y == "legit") & (X[:, 2] + RANDOM.normal(size=9000) > 0), "review", Y)
OLD, SPARE, NEW = slice(2000), slice(2000, 4000), slice(4000, None)
BALANCED = {"class_weight": "balanced", "random_state": 0}
HOLDING_OUT = [
    fw.GradientBoostingClassifier(**BALANCED),
    fw.HistGradientBoostingClassifier(early_stopping=True, validation_fraction=0.4, **BALANCED),
    fw.RandomForestClassifier(40, min_samples_leaf=10, oob_score=True, **BALANCED),
    fw.BaggingClassifier(GaussianNB(priors=[0.5, 0.5]), 30, oob_score=True, random_state=0),
]
OTHERS = [
    fw.DecisionTreeClassifier(max_depth=4, **BALANCED),
    fw.ExtraTreesClassifier(10, min_samples_leaf=10, **BALANCED),
    fw.RandomFernsClassifier(30, n_tests=4, class_prior="uniform", random_state=0),
    fw.BaggingClassifier(fw.DecisionTreeClassifier(max_depth=3), random_state=0),
    fw.AdaBoostClassifier(n_estimators=20),
    fw.BoostingClassifier(n_estimators=20),
]


def name_of(model):
    return type(model).__name__


def fitted(template, y=Y):
    return clone(template).fit(X[OLD], y[OLD])


@pytest.mark.parametrize("template", HOLDING_OUT, ids=name_of)
def test_the_rows_that_a_fit_held_out_undo_class_weights_and_reach_a_recall(template):
    model = fitted(template)
    before = model.predict_proba(X[NEW])[:, 0]
    after = model.calibrate().predict_proba(X[NEW])[:, 0]
    assert before.mean() > 0.2 and after.mean() == pytest.approx(CHANCE.mean(), abs=0.025)
    assert (np.diff(after[before.argsort()]) > -1e-15).all()
    found = model.set_threshold("recall=0.8").predict(X[NEW])
    assert metrics.recall_score(Y[NEW], found, pos_label="fraud") == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("template", [*HOLDING_OUT, *OTHERS, None], ids=name_of)
def test_every_classifier_obeys_both_and_keeps_them(template, tmp_path):
    theirs = ensemble.GradientBoostingClassifier(n_estimators=5)
    model = fw.convert(fitted(theirs)) if template is None else fitted(template)
    before = metrics.log_loss(Y[SPARE], model.predict_proba(X[SPARE]))
    model.calibrate(X[SPARE], Y[SPARE]).set_threshold("f1", X[SPARE], Y[SPARE], positive="fraud")
    assert metrics.log_loss(Y[SPARE], model.predict_proba(X[SPARE])) < before + 1e-4
    shares = model.predict_proba(X[NEW])
    expected = np.where(shares[:, 0] >= model.threshold_, "fraud", "legit")
    assert model.threshold_ < 0.45 and model.positive_class_ == "fraud"
    if template is not None:
        assert_allclose(np.exp(model.predict_log_proba(X[NEW])), shares)
    if template is HOLDING_OUT[-1]:  # no file can hold its members
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[NEW]), expected)
        return
    fw.save(model, path := tmp_path / "model.fw")
    for copy in (model, fw.load(path), load_model(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X[NEW]), expected)
        assert_array_equal(copy.predict_proba(X[NEW]), shares)
    assert fw.describe(fw.load(path)) == fw.describe(model)
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize("weighs", [False, True])
def test_each_goal_gets_the_best_of_all_thresholds(weighs):
    model, weights = fitted(OTHERS[1]), RANDOM.integers(0, 4, 400) if weighs else np.ones(400)
    rows, is_fraud = X[SPARE][:400], Y[SPARE][:400] == "fraud"
    shares = model.predict_proba(rows)[:, 0]

    def counts(flags):
        return flags @ (weights * is_fraud), flags @ (weights * ~is_fraud)

    def chosen(goal):
        model.set_threshold(goal, rows, Y[SPARE][:400], weights)
        return counts(model.predict(rows) == "fraud")

    (hits, alarms), total = counts(shares >= np.r_[shares, 2][:, None]), weights @ is_fraud
    hit, alarm = chosen("F1")
    assert hit / (hit + alarm + total) == (hits / (hits + alarms + total)).max()
    for recall in (0.3, 0.8, 1):
        is_enough = hits / total >= recall
        assert sum(chosen(f"recall={recall}")) == (hits + alarms)[is_enough].min()
    for cost in (0.01, 1, 7, 1e6):
        hit, alarm = chosen(f"cost = {cost}")
        assert alarm - cost * hit == (alarms - cost * hits).min()


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(1)
    stated = random.dirichlet([0.7] * 3, 20_000)
    true = stated**0.5 * [1, 2, 4]
    true /= true.sum(axis=1, keepdims=True)
    labels = (random.random((20_000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    slope, _, biases = Calibration.fit(stated, labels, np.ones(20_000), True)
    assert_allclose([slope, *np.diff(biases)], [0.5, np.log(2), np.log(2)], atol=0.05)


def test_classes_that_are_parted_perfectly_are_not_made_certain():
    model = fw.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    rows = np.r_[np.linspace(-1, 0.2, 8), np.linspace(0.7, 2, 8)][:, None]
    shares = model.calibrate(rows, [0] * 8 + [1] * 8).predict_proba([[0], [1]])
    assert_allclose(shares, [[0.9, 0.1], [0.1, 0.9]], atol=1e-4)


def test_sample_weights_count_in_calibration():
    weights = np.where(Y[OLD] == "legit", 5, 1)  # as if four in five had been left out
    for template in HOLDING_OUT[::2]:
        model = clone(template).fit(X[OLD], Y[OLD], weights).calibrate()
        found = model.predict_proba(X[OLD])[:, 0] @ weights / weights.sum()
        assert found == pytest.approx((Y[OLD] == "fraud") @ weights / weights.sum(), abs=0.015)


def test_among_more_classes_the_rest_go_to_the_likeliest_other():
    model = fitted(HOLDING_OUT[2], THREE).calibrate().set_threshold(0.2)
    shares = model.predict_proba(X[NEW])
    others = model.classes_[1 + shares[:, 1:].argmax(axis=1)]
    assert_array_equal(model.predict(X[NEW]), np.where(shares[:, 0] >= 0.2, "fraud", others))
    assert_allclose(
        shares.mean(axis=0), pd.Series(THREE).value_counts(True, False).sort_index(), 0.2
    )


def test_calibrating_chooses_a_goals_threshold_again_and_a_fit_drops_both():
    model = fitted(HOLDING_OUT[2]).set_threshold("f1")
    before, flagged = model.threshold_, model.predict(X[NEW])
    assert model.calibrate().threshold_ < before - 0.1
    assert (model.predict(X[NEW]) == flagged).mean() > 0.999
    assert model.set_threshold(0.3).calibrate().threshold_ == 0.3
    assert model.set_threshold(None).threshold_ is None
    model.set_threshold(0.3, positive="legit").fit(X[OLD], Y[OLD])
    assert (model.threshold_, model.positive_class_) == (None, "fraud")
    assert_array_equal(model.predict_proba(X[NEW]), fitted(HOLDING_OUT[2]).predict_proba(X[NEW]))


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([0, 1, 1, 1], 1),
        ([False, True, True, True], True),
        (["No", "Yes", "Yes", "Yes"], "Yes"),
        (["bad", "good", "good", "good"], "bad"),
        (["cat", "cat", "dog", "dog"], "dog"),
        (["<30", ">30", ">30", "NO", "NO"], "<30"),
        (["a", "b", "c"], None),
        (["a", "a"], None),
    ],
)
def test_the_positive_class(labels, positive, tmp_path):
    fw.save(fw.DecisionTreeClassifier().fit(X[: len(labels)], labels), tmp_path / "model.fw")
    assert fw.load(tmp_path / "model.fw").positive_class_ == positive


@pytest.mark.parametrize("template", [*HOLDING_OUT, *OTHERS], ids=name_of)
def test_training_rows_are_refused(template):
    model = fitted(template)
    for rows in (OLD, slice(500), slice(None), RANDOM.permutation(2000)[:1000]):
        with pytest.raises(ValueError, match="fitted on these rows"):
            model.calibrate(X[rows], Y[rows])
    with pytest.raises(ValueError, match="fitted on these rows"):
        model.set_threshold("f1", X[OLD], Y[OLD])
    assert model_of(model).decision.is_plain


@pytest.mark.parametrize("n_values", [2, 5, 12, 30])
def test_new_rows_that_equal_old_ones_by_chance_are_taken(n_values):
    for seed, n_new in enumerate([20, 200, 2000, 20_000] * 5):
        table = np.random.default_rng(seed).zipf(1.5, (2000 + n_new, 3)) % n_values
        assert not Fingerprint.of(table[:2000]).matches(table[2000:])


def test_a_fingerprint_ignores_how_the_numbers_are_stored():
    table = (X * (X > -0.5)).astype(np.float32)[:300]
    own = Fingerprint.of(table)
    assert own.matches(csr_array(table)) and own.matches(np.asfortranarray(table, np.float64))
    assert not own.matches(table[:, ::-1])


def arrays_in(state):
    if isinstance(state, dict):
        return [array for part in state.values() for array in arrays_in(part)]
    return [state] if isinstance(state, np.ndarray) else []


@pytest.mark.parametrize("y", [Y, THREE], ids=["two", "three"])
def test_a_saved_model_lists_no_row(y):
    model = model_of(fitted(HOLDING_OUT[0], y).calibrate(X[SPARE], y[SPARE]))
    state = {key: model.to_state()[key] for key in ("held_out", "training_rows", "decision")}
    saved = np.concatenate([one.ravel() for one in arrays_in(state)])
    secrets = (
        model.held_out.probabilities,
        model.training_rows.hashes,
        model.decision.calibrated_on.fingerprint.hashes,
    )
    assert not any(np.isin(one, saved).any() for one in secrets)
    assert state["held_out"]["sums"].sum(axis=1).min() >= 10
    few = clone(HOLDING_OUT[2]).fit(X[:7], y[:7] == y[0])
    assert model_of(few).to_state()["held_out"] is None
    assert model_of(few).to_state()["training_rows"]["digest"] is None


@pytest.mark.parametrize("y", [Y, THREE], ids=["two", "three"])
@pytest.mark.parametrize("template", HOLDING_OUT[::2], ids=name_of)
def test_a_loaded_model_chooses_as_the_fitted_one_does(template, y, tmp_path):
    model = clone(template).fit(X[OLD], y[OLD], np.where(X[OLD, 3] > 0, 3.3, 1))
    fw.save(model, first := tmp_path / "first.fw")
    fw.save(loaded := fw.load(first), second := tmp_path / "second.fw")
    assert first.read_bytes() == second.read_bytes()
    for _ in ("raw", "calibrated"):
        for goal, positive, measure in [
            ("recall=0.8", "fraud", metrics.recall_score),
            ("cost=1", "legit", metrics.accuracy_score),
            ("f1", "legit", metrics.f1_score),
        ]:
            both = (one.set_threshold(goal, positive=positive) for one in (model, loaded))
            exact, binned = (
                measure(y[NEW] == positive, m.predict(X[NEW]) == positive) for m in both
            )
            assert binned == pytest.approx(exact, abs=0.03)  # a bin of ten rows
        assert_array_equal(*(one.calibrate().predict_proba(X[NEW]) for one in (model, loaded)))


def test_counts_follow_a_calibration_on_other_rows_only_for_two_classes():
    two, three = (
        pickle.loads(pickle.dumps(fitted(HOLDING_OUT[2], y).calibrate(X[SPARE], y[SPARE])))
        for y in (Y, THREE)
    )
    found = two.set_threshold("recall=0.8").predict(X[NEW])
    assert metrics.recall_score(Y[NEW], found, pos_label="fraud") == pytest.approx(0.8, abs=0.08)
    with pytest.raises(ValueError, match="calibrated on other rows"):
        three.set_threshold("f1")


def test_a_loaded_model_knows_its_whole_training_table():
    model = pickle.loads(pickle.dumps(fitted(OTHERS[0])))
    for rows in (OLD, slice(None), np.r_[5000:6000, :2000]):
        with pytest.raises(ValueError, match="fitted on these rows"):
            model.calibrate(X[rows], Y[rows])
    model.calibrate(X[SPARE], Y[SPARE])


def test_held_out_scores_do_not_gain_from_the_choice_of_a_threshold():
    """On noise, the best threshold always pays on the rows that chose it, and on no others."""
    gains = []
    for seed in range(12):
        y = np.random.default_rng(seed).integers(2, size=150)
        forest = fw.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X[:150], y)
        model = model_of(forest.set_threshold("cost=1"))
        kept, decision = model.held_out, model.decision
        found = decision.classes(kept.probabilities), kept.cross_fitted(decision, False)[1]
        gains.append([np.mean(one == kept.labels) for one in found])
    flattered, honest = np.mean(gains, axis=0)
    assert flattered > 0.54 and honest < flattered - 0.025


def test_gradient_boosting_cannot_tell_the_size_of_a_group():
    """Every visit but a patient's last is followed by another, and no column says so."""
    random = np.random.default_rng(0)
    patient = np.arange(1500).repeat(random.choice([1, 1, 1, 8], 1500))
    table = pd.DataFrame({"ward": random.integers(12, size=1500)[patient].astype(str)})
    model = fw.GradientBoostingClassifier(categorical_features=["ward"], random_state=0)
    model.fit(table, np.r_[np.diff(patient) == 0, False], groups=patient)
    kept = model_of(model).held_out
    assert metrics.roc_auc_score(kept.labels, kept.probabilities[:, 1]) < 0.6


def test_mistakes_are_refused_and_change_nothing():
    model, spare = fitted(OTHERS[0]), (X[SPARE], Y[SPARE])
    for wrong in (1.5, -0.1, np.nan, True, "best", "recall=80", "recall", "cost=0", "f1=1", [0.2]):
        with pytest.raises(ValueError, match="threshold takes a probability"):
            model.set_threshold(wrong)
    for call, message in [
        (model.calibrate, "held no rows out"),
        (lambda: model.set_threshold(0.2, positive="scam"), "one of 'fraud', 'legit'; got 'scam'"),
        (lambda: model.calibrate(X[SPARE], THREE[SPARE]), "'review', which the model does not"),
        (lambda: model.calibrate(X[SPARE], ["legit"] * 2000), "all of one class"),
        (lambda: model.set_threshold("f1", X[SPARE], ["legit"] * 2000), "0 of the 2,000 given"),
        (lambda: model.calibrate(*spare, np.zeros(2000)), "weight of zero"),
        (lambda: model.calibrate(X[:0], Y[:0]), "0 sample"),
        (lambda: fitted(OTHERS[0], np.c_[Y, Y]).set_threshold(0.5), "of one target"),
        (lambda: fitted(OTHERS[0], np.arange(2000) % 3).set_threshold(0.5), "needs a positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for call in (lambda: model.calibrate(X[SPARE]), lambda: model.set_threshold(0.2, *spare)):
        with pytest.raises(TypeError):
            call()
    assert model_of(model).decision.is_plain


@pytest.mark.parametrize(
    ("template", "change"),
    [
        (
            fw.RandomForestClassifier(30, max_depth=4, oob_score=True, voting="weighted"),
            {"voting": "majority"},
        ),
        (
            fw.BaggingClassifier(n_estimators=30, oob_score=True, voting="majority"),
            {"voting": "average"},
        ),
        (fw.RandomFernsClassifier(30, n_tests=4, class_prior=[1, 2]), {"class_prior": [2, 1]}),
        (fw.RandomFernsClassifier(30, n_tests=4, prior=0.3), {"prior": 9.0}),
    ],
)
def test_choices_last_only_as_long_as_the_probabilities(template, change, tmp_path):
    template, spare = clone(template).set_params(random_state=0), (X[SPARE], Y[SPARE])
    model = fitted(template)
    assert (model_of(model).held_out is not None) == hasattr(model, "oob_score_")
    model.calibrate(*spare).set_threshold("f1", *spare)
    shares = model.predict_proba(X[NEW])
    fw.save(model.set_params(**clone(template).get_params() | {"n_jobs": 1}), tmp_path / "m.fw")
    for same in model, fw.load(tmp_path / "m.fw"), load_model(tmp_path / "m.fw"):
        assert_array_equal(same.predict_proba(X[NEW]), shares)
    with pytest.warns(UserWarning, match="lost its calibration and threshold"):
        fw.save(model.set_params(**change), tmp_path / "m.fw")
    plain = fitted(template).set_threshold(0.3).set_params(**change)
    assert (model.threshold_, plain.threshold_) == (None, 0.3)
    for changed in model, load_model(tmp_path / "m.fw"):
        assert_array_equal(changed.predict_proba(X[NEW]), plain.predict_proba(X[NEW]))
    with pytest.raises(ValueError, match="give X and y"):
        plain.calibrate()
