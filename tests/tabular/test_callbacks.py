"""scikit-learn's callbacks."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.naive_bayes import GaussianNB

import fernwood as fw

callback = pytest.importorskip("sklearn.callback")
X, Y = load_breast_cancer(return_X_y=True)
ENSEMBLES = [
    fw.RandomForestClassifier(8, n_jobs=2),
    fw.BaggingClassifier(n_estimators=8, n_jobs=2),
    fw.BaggingClassifier(GaussianNB(), 8),
    fw.AdaBoostClassifier(n_estimators=8),
    fw.AdaBoostRegressor(n_estimators=8),
    fw.BoostingClassifier(n_estimators=8),
]


class Recorder(callback.FitCallback):
    def __init__(self, stop_after=None):
        self.stop_after, self.events, self.predictions = stop_after, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.events.append("end")
        if fitted_estimator is not None:
            self.predictions.append(fitted_estimator.predict(X))
        return len(self.predictions) == self.stop_after


@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
def test_a_callback_sees_each_member_and_can_stop_the_fit(model):
    recorder, model = Recorder(stop_after=3), clone(model).set_params(random_state=0)
    shorter = clone(model).set_params(n_estimators=3).fit(X, Y).predict(X)
    assert len(model.set_callbacks(recorder).fit(X, Y)) == 3
    assert np.array_equal(recorder.predictions[2], shorter)
    assert np.array_equal(pickle.loads(pickle.dumps(model.set_callbacks())).predict(X), shorter)
    assert recorder.events.count("begin") == recorder.events.count("end")
    assert recorder.events[0] == "setup" and recorder.events[-1] == "teardown"


STOPPING = [
    fw.GradientBoostingRegressor(n_members=1),
    fw.HistGradientBoostingRegressor(early_stopping=True),
]


@pytest.mark.parametrize(
    "model", [*ENSEMBLES, *STOPPING, fw.DecisionTreeClassifier(), fw.RANSACRegressor()], ids=repr
)
def test_watching_changes_nothing(model):
    recorder, model = Recorder(), clone(model).set_params(random_state=0)
    expected = model.fit(X[:, :3], Y).predict(X[:, :3])
    model.set_callbacks(recorder).fit(X[:, :3], Y)
    assert np.array_equal(recorder.predictions[-1], expected)
    assert recorder.events.count("begin") == recorder.events.count("end")


@pytest.mark.parametrize(
    ("model", "size"),
    [
        (fw.HistGradientBoostingRegressor(max_iter=8), "max_iter"),
        (fw.GradientBoostingRegressor(n_estimators=8, learning_rate=0.1), "n_estimators"),
        (fw.GradientBoostingRegressor(n_members=5, n_estimators=8, n_jobs=2), "n_members"),
    ],
    ids=repr,
)
def test_a_callback_sees_gradient_boostings_rounds_or_members_and_can_stop_it(model, size):
    recorder, model = Recorder(stop_after=3), clone(model).set_params(random_state=0)
    shorter = clone(model).set_params(**{size: 3}).fit(X, Y).predict(X)
    assert np.array_equal(model.set_callbacks(recorder).fit(X, Y).predict(X), shorter)
    assert np.array_equal(recorder.predictions[2], shorter)
    assert recorder.events.count("begin") == recorder.events.count("end")
