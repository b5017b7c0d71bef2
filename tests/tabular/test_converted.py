"""Converted models against their sources."""

import functools
import json
import pickle

import lightgbm as lgb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import shap
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import fernwood as fw

random = np.random.default_rng(0)
NUMBERS = random.normal(size=(600, 4)) * [1, 1e-3, 1e6, 1]
NUMBERS[::3, 3] = 0
VALUES = np.exp((NUMBERS @ [1, 1e3, 1e-6, 1] + random.normal(size=600)) / 3)
GAPS = np.where(random.random(NUMBERS.shape) < [0.2, 0.1, 0, 0], np.nan, NUMBERS)
TWO, THREE = (VALUES > 1).astype(int), np.digitize(VALUES, [0.7, 1.4])
PAIRS, NAMED = np.c_[VALUES, THREE], np.array(["low", "mid", "high"])[THREE]
FRAME = pd.DataFrame(
    {
        "size in m": GAPS[:, 0],
        "town": pd.Categorical(np.where(VALUES > 2, None, [f"t{i}" for i in THREE * 7 + TWO])),
        "weight": GAPS[:, 1],
        "code": pd.Categorical(10 * (random.integers(0, 40, 600) + 30 * TWO)),
    }
)
NOISY = np.where(random.random(600) < 0.3, 1 - TWO, TWO)


def light(kind="Regressor", **parameters):
    usual = {"n_estimators": 8, "verbose": -1, "n_jobs": 1}
    return getattr(lgb, f"LGBM{kind}")(**usual | parameters)


def extreme(kind="Regressor", **parameters):
    usual = {"n_estimators": 8, "n_jobs": 1, "enable_categorical": True}
    return getattr(xgb, f"XGB{kind}")(**usual | parameters)


def histograms(kind="Regressor", **parameters):
    return getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=8, **parameters)


def boosting(kind="Regressor", **parameters):
    return getattr(ensemble, f"GradientBoosting{kind}")(**{"n_estimators": 8} | parameters)


CASES = {
    "tree": (tree.DecisionTreeClassifier(), GAPS, NAMED),
    "regression tree": (tree.ExtraTreeRegressor(), GAPS, VALUES),
    "forest": (ensemble.RandomForestClassifier(5, min_samples_leaf=3), GAPS, NAMED),
    "balanced": (ensemble.ExtraTreesClassifier(5, class_weight="balanced"), GAPS, TWO),
    "two outputs": (ensemble.RandomForestClassifier(5), GAPS, np.c_[TWO, THREE]),
    "two values": (ensemble.RandomForestRegressor(5), GAPS, PAIRS),
    "medians": (ensemble.RandomForestRegressor(2, criterion="absolute_error"), NUMBERS, VALUES),
    "boosting": (boosting(loss="huber"), NUMBERS, VALUES),
    "boosted classes": (boosting("Classifier", subsample=0.5), NUMBERS, NAMED),
    "exponential": (boosting("Classifier", loss="exponential"), NUMBERS, TWO),
    "from zero": (boosting("Classifier", init="zero"), NUMBERS, TWO),
    "stopped": (boosting(n_estimators=900, n_iter_no_change=1, learning_rate=1), NUMBERS, VALUES),
    "histograms": (histograms("Classifier"), GAPS, NAMED),
    "histograms of counts": (histograms(loss="poisson"), GAPS, VALUES),
    "histograms of categories": (histograms("Classifier"), FRAME, NOISY),
    "light": (light(), GAPS, VALUES),
    "light classes": (light("Classifier"), GAPS, NAMED),
    "light sigmoid": (light("Classifier", sigmoid=0.5), GAPS, TWO),
    "light softmax of two": (light("Classifier", objective="softmax", num_class=2), GAPS, TWO),
    "light tweedie": (light(objective="tweedie", boosting_type="dart"), GAPS, VALUES),
    "light forest": (light("Classifier", boosting_type="rf", colsample_bytree=0.6), GAPS, THREE),
    "light categories": (light("Classifier", min_data_per_group=3), FRAME, NOISY),
    "light constant": (light(min_child_samples=500), GAPS, VALUES),
    "light and deep": (
        light(n_estimators=1, num_leaves=99, min_child_samples=1, min_data_in_bin=1),
        np.eye(60),
        1.3 ** np.arange(60),
    ),
    "extreme": (extreme(), GAPS, VALUES),
    "extreme classes": (extreme("Classifier"), GAPS, THREE),
    "extreme labels": (extreme("Classifier", objective="multi:softmax"), GAPS, THREE),
    "extreme pruned": (xgb.XGBClassifier(n_estimators=8, tree_method="exact", gamma=3), GAPS, TWO),
    "extreme dart": (extreme(booster="dart", rate_drop=0.3, objective="reg:gamma"), GAPS, VALUES),
    "extreme forest": (extreme("RFClassifier"), GAPS, THREE),
    "extreme values": (extreme(), GAPS, PAIRS),
    "extreme vectors": (extreme(multi_strategy="multi_output_tree"), GAPS, PAIRS),
    "extreme categories": (extreme("Classifier"), FRAME, NOISY),
}


@functools.cache
def pair(name):
    model, X, y = CASES[name]
    return model.set_params(random_state=0).fit(X, y), fw.convert(model)


def answer(model, X):
    found = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    return np.hstack(found) if isinstance(found, list) else found


def check(theirs, ours, X):
    precision = 2e-6 if "xgboost" in type(theirs).__module__ else 1e-12
    assert_allclose(answer(ours, X), answer(theirs, X), rtol=precision, atol=precision)


def at_thresholds(ours, X):
    """Rows with a value at each threshold, and at its neighbours in both precisions."""
    splits = [one.splits for one in ours._model.trees]
    columns = np.concatenate([one.column for one in splits])
    cuts = np.concatenate([one.threshold for one in splits])
    cuts, columns = cuts[np.abs(cuts) < 1e30], columns[np.abs(cuts) < 1e30]
    singles = cuts.astype(np.float32)
    near = [np.nextafter(own, own + step) for own in (cuts, singles) for step in (-1e9, 0, 1e9)]
    rows = X[np.arange(6 * len(cuts)) % len(X)]
    rows[np.arange(len(rows)), np.tile(columns, 6)] = np.concatenate(near)
    return rows


@pytest.mark.parametrize("name", CASES)
def test_predictions_agree_also_at_thresholds_and_after_saving(name, tmp_path):
    (theirs, ours), X = pair(name), CASES[name][1]
    if X is not FRAME:
        X = np.vstack([X, at_thresholds(ours, X)])
    if CASES[name][1] is GAPS:
        X[::5, 2:] = np.nan  # in columns that had no gaps in training
    check(theirs, ours, X)
    if is_classifier(theirs) and "forest" not in name and name != "two outputs":  # which has ties
        assert_array_equal(ours.predict(X), theirs.predict(X))
    fw.save(ours, tmp_path / "model.fw")
    for copy in (fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(ours))):
        assert_array_equal(answer(copy, X), answer(ours, X))


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][1] is FRAME])
def test_categories_are_matched_by_name(name):
    (theirs, ours), rows = pair(name), FRAME.iloc[::-1].astype({"town": object, "code": int})
    assert sum(len(one.splits.categories) for one in ours._model.trees) > 9
    assert_allclose(answer(ours, rows), answer(theirs, FRAME)[::-1], atol=1e-6)


def test_lightgbm_with_a_code_as_large_as_an_id():
    codes = np.array([1, 2, 3, 2_000_000_000])[np.arange(600) % 4, None]
    theirs = light(min_data_per_group=3).fit(codes, codes[:, 0] == 2, categorical_feature=[0])
    assert_allclose(fw.convert(theirs).predict(codes), theirs.predict(codes))


def test_lightgbm_with_codes_and_with_ordered_categories():
    codes = np.c_[GAPS[:, 0], FRAME["code"].astype(float)]
    theirs = light(min_data_per_group=3).fit(codes, NOISY, categorical_feature=[1])
    with pytest.warns(UserWarning, match="did not see"):
        check(theirs, fw.convert(theirs), np.vstack([codes, [[0, -1], [0, 7], [0, np.nan]]]))
    ordered = FRAME.assign(code=FRAME["code"].cat.as_ordered())
    theirs = light().fit(ordered, NOISY)
    with pytest.raises(ValueError, match=r"which columns had categories; give .* X"):
        fw.convert(theirs)
    ours = fw.convert(theirs, ordered[:0])
    check(theirs, ours, ordered.assign(code=ordered["code"].where(TWO > 0)))
    assert list(ours.feature_names_in_) == list(FRAME)
    with pytest.raises(ValueError, match="another order"):
        fw.convert(theirs, ordered[["weight", "town", "size in m", "code"]])


def test_xgboost_needs_a_frame_for_names_that_it_garbles():
    frame = FRAME.assign(town=FRAME["town"].cat.rename_categories(lambda name: f"{name}é"))
    theirs = extreme().fit(frame, VALUES)
    with pytest.raises(ValueError, match="names of its categories"):
        fw.convert(theirs)
    codes = frame.assign(town=frame["town"].cat.codes, code=frame["code"].cat.codes)
    codes = codes.assign(town=codes["town"].where(codes["town"] >= 0)).to_numpy()
    assert_allclose(fw.convert(theirs, frame).predict(frame), theirs.predict(codes), rtol=2e-6)


@pytest.mark.parametrize("ending", ["json", "ubj"])
def test_xgboost_stops_at_the_round_that_its_source_does(ending, tmp_path):
    theirs = extreme(n_estimators=90, early_stopping_rounds=5)
    theirs.fit(FRAME[:300], NOISY[:300], eval_set=[(FRAME[300:], NOISY[300:])], verbose=False)
    theirs.save_model(path := tmp_path / f"model.{ending}")
    check(theirs, fw.convert(theirs), FRAME)
    check(theirs, fw.convert(path), FRAME)
    whole = theirs.get_booster().inplace_predict(FRAME)
    assert np.abs(whole - theirs.predict(FRAME)).max() > 0.01
    assert_allclose(fw.convert(theirs.get_booster()).predict(FRAME), whole, atol=1e-6)


def test_a_lightgbm_file_takes_labels_and_a_target(tmp_path):
    theirs, path = pair("light categories")[0], tmp_path / "model.txt"
    text = theirs.booster_.model_to_string()
    for spelling in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        path.write_bytes(spelling)
        ours = fw.convert(path, target="sold", classes=["yes", "no"])
        check(theirs, ours, FRAME)
        assert_array_equal(ours.predict(FRAME) == "no", theirs.predict(FRAME))
    assert fw.describe(ours)["targets"] == ["sold"]
    with pytest.raises(ValueError, match="takes 2 different classes, not 3"):
        fw.convert(path, classes="abc")


def test_sparse_rows_are_zeros_but_for_xgboost():
    check(*pair("light"), csr_array(NUMBERS))
    with pytest.raises(ValueError, match="as missing, not as zero"):
        pair("extreme")[1].predict(csr_array(NUMBERS))


def test_shap_values_and_importances_are_the_sources_own():
    theirs, ours = pair("light categories")
    own = theirs.predict(FRAME, pred_contrib=True)
    assert_allclose(fw.explain(ours, FRAME).values, own[:, :-1], atol=1e-12)
    gains = theirs.booster_.feature_importance("gain")
    assert_allclose(ours.feature_importances_, gains / gains.sum(), atol=1e-6)
    theirs, ours = pair("extreme classes")
    own = theirs.get_booster().predict(xgb.DMatrix(GAPS), pred_contribs=True)
    assert_allclose(fw.explain(ours, GAPS).values, own[:, :, :-1].swapaxes(1, 2), atol=1e-5)
    theirs, ours = pair("forest")
    own = shap.TreeExplainer(theirs).shap_values(NUMBERS[:70])
    assert_allclose(fw.explain(ours, NUMBERS[:70]).values, own, atol=1e-12)
    for name in ("forest", "two values"):
        assert_allclose(pair(name)[1].feature_importances_, pair(name)[0].feature_importances_)


@pytest.mark.parametrize("name", ["forest", "light categories", "extreme values"])
def test_it_is_exported_evaluated_and_reported(name):
    ours, (_, X, y) = pair(name)[1], CASES[name]
    session = onnxruntime.InferenceSession(fw.export.to_onnx(ours).SerializeToString())
    exported = session.run(None, {"X": fw.export.to_matrix(ours, X)})[-1]
    assert_allclose(exported, answer(ours, X), atol=1e-12)
    assert "Converted" in fw.report(ours, X, y)._repr_html_()


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (light(linear_tree=True), VALUES, "linear_tree"),
        (light(zero_as_missing=True), VALUES, "zero_as_missing"),
        (light(reg_sqrt=True), VALUES, "reg_sqrt"),
        (light("Classifier", objective="multiclassova"), THREE, "multiclassova"),
        (light(objective="cross_entropy"), TWO, "though it is a regressor"),
        (light("Classifier", objective=lambda y, s: (s - y, y * 0 + 1)), TWO, "no probabilities"),
        (extreme(booster="gblinear"), VALUES, "gblinear"),
        (extreme(missing=0), VALUES, "takes 0 as missing"),
        (extreme("Classifier", objective="binary:hinge"), TWO, "binary:hinge"),
        (extreme("Classifier"), np.c_[TWO, NOISY], "several labels"),
        (boosting(init=tree.DecisionTreeRegressor(max_depth=1)), VALUES, "init="),
        (ensemble.IsolationForest(n_estimators=2), VALUES, "IsolationForest"),
        (make_pipeline(boosting()), VALUES, "last step"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_expressed_is_refused_by_name(model, y, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fw.convert(model.fit(NUMBERS, y))


@pytest.mark.parametrize("model", [light(), extreme(), boosting()], ids=["light", "extreme", "own"])
def test_a_model_must_be_fitted(model):
    with pytest.raises(ValueError, match="fit"):
        fw.convert(model)


def test_a_pickle_or_a_dump_is_not_opened(tmp_path):
    (path := tmp_path / "model").write_bytes(pickle.dumps(pair("tree")[0]))
    with pytest.raises(ValueError, match="runs the code"):
        fw.convert(path)
    path.write_text(json.dumps(pair("light")[0].booster_.dump_model()))
    with pytest.raises(ValueError, match="save_model"):
        fw.convert(path)


def test_an_xgboost_file_that_records_another_missing_value_is_refused(tmp_path):
    booster = extreme().fit(GAPS, VALUES).get_booster()
    booster.set_attr(scikit_learn='{"missing": NaN}')
    fw.convert(booster)
    booster.set_attr(scikit_learn='{"missing": -999}')
    booster.save_model(tmp_path / "old.json")
    with pytest.raises(ValueError, match="takes -999 as missing"):
        fw.convert(tmp_path / "old.json")
