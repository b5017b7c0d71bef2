"""Calibration and thresholds in ONNX and Treelite."""

import numpy as np
import onnxruntime
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fernwood as fw

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(900, 3))
AMOUNT = X[:, 0] + RANDOM.normal(size=900)
TARGETS = [np.where(AMOUNT > 1, "bad", "good"), np.digitize(AMOUNT, [0, 1.5])]
OF_SUMS = [
    fw.GradientBoostingClassifier(n_estimators=10, class_weight="balanced"),
    fw.AdaBoostClassifier(n_estimators=10),
]
OF_VOTES = [fw.RandomForestClassifier(10), fw.DecisionTreeClassifier(max_depth=3)]


def decided(template, y, calibrates=True):
    model = clone(template).set_params(random_state=0).fit(X[:300], y[:300])
    return (model.calibrate(X[300:600], y[300:600]) if calibrates else model).set_threshold(0.3)


@pytest.mark.parametrize("template", [*OF_SUMS, *OF_VOTES, fw.BoostingClassifier()], ids=repr)
@pytest.mark.parametrize("y", TARGETS, ids=["two", "three"])
@pytest.mark.parametrize("calibrates", [False, True])
def test_onnx_decides_as_the_model_does(template, y, calibrates):
    model = decided(template, y, calibrates)
    session = onnxruntime.InferenceSession(fw.export.to_onnx(model).SerializeToString())
    labels, shares = session.run(None, {"X": X})
    assert_allclose(shares, model.predict_proba(X), atol=1e-12)
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("template", OF_SUMS, ids=repr)
@pytest.mark.parametrize("y", TARGETS, ids=["two", "three"])
def test_treelite_calibrates_sums_and_names_the_threshold(template, y):
    exported = fw.export.to_treelite(model := decided(template, y))
    shares = treelite.gtil.predict(exported, X)[:, 0]
    assert_allclose(shares, model.predict_proba(X)[:, -shares.shape[1] :], atol=1e-6)
    (target,) = exported.attributes["fernwood"]["targets"]
    assert (target["positive"], target["threshold"]) == (model.positive_class_, 0.3)


@pytest.mark.parametrize("template", OF_VOTES, ids=repr)
def test_treelite_refuses_the_calibration_of_votes(template):
    with pytest.raises(ValueError, match="no step for the calibration"):
        fw.export.to_treelite(decided(template, TARGETS[0]))
