import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from support import twins

import fernwood as fw
from fernwood._runtime.threads import thread_count


class Witness(RegressorMixin, BaseEstimator):
    """Remembers the rows that it was given, whose number is in the first column."""

    def fit(self, X, y):
        self.rows_ = X[:, 0].astype(int)
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.rows_) * 1.0


ROWS = np.arange(200.0)[:, None]


@pytest.fixture(scope="module")
def table():
    X, y = twins.awkward_table(np.random.default_rng(0), 500)
    return X, y, twins.into_classes(y, 3)


def test_bagged_trees_are_a_forest_that_tries_every_column(table):
    X, y, _ = table
    settings = {"n_estimators": 30, "oob_score": True, "random_state": 0}
    tree = fw.DecisionTreeRegressor(min_samples_leaf=3, categorical_features=[6])
    bag = fw.BaggingRegressor(tree, **settings).fit(X, y)
    forest = fw.RandomForestRegressor(min_samples_leaf=3, categorical_features=[6], **settings)
    assert np.array_equal(bag.predict(X), forest.fit(X, y).predict(X))
    assert bag.oob_score_ == forest.oob_score_


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("voting", ["average", "majority"])
@pytest.mark.parametrize(
    "member",
    [fw.DecisionTreeClassifier(max_depth=3), KNeighborsClassifier(), fw.RandomFernsClassifier(3)],
    ids=lambda member: type(member).__name__,
)
def test_members_on_their_columns_add_up_to_the_vote(table, member, voting, repeats):
    X, y = np.nan_to_num(table[0]), np.array(["a", "b", "c"])[table[2]]
    bag = fw.BaggingClassifier(member, max_features=4, bootstrap_features=repeats, voting=voting)
    bag.set_params(random_state=0).fit(X, y)
    votes = [
        one.predict_proba(X[:, columns])
        if voting == "average"
        else one.predict(X[:, columns])[:, None] == bag.classes_
        for one, columns in zip(bag.estimators_, bag.estimators_features_, strict=True)
    ]
    np.testing.assert_allclose(bag.predict_proba(X), np.mean(votes, axis=0))
    n_distinct = {len(set(columns)) for columns in bag.estimators_features_}
    assert (n_distinct == {4}) != repeats


@pytest.mark.parametrize(
    ("bootstrap", "max_samples", "size"), [(True, None, 200), (False, 0.3, 60)]
)
def test_samples_and_their_out_of_bag_rows(bootstrap, max_samples, size):
    bag = fw.BaggingRegressor(Witness(), 40, bootstrap=bootstrap, max_samples=max_samples)
    bag.set_params(oob_score=True, random_state=0).fit(ROWS, ROWS[:, 0])
    assert {len(one.rows_) for one in bag.estimators_} == {size}
    assert all((len(set(one.rows_)) < size) == bootstrap for one in bag.estimators_)
    assert not bag.oob_prediction_.any()


def test_a_member_without_weights_gets_rows_drawn_by_weight():
    weights = np.repeat([0, 1, 9], [50, 75, 75])
    bag = fw.BaggingRegressor(Witness(), 30, random_state=0).fit(ROWS, ROWS[:, 0], weights)
    drawn = weights[np.concatenate([one.rows_ for one in bag.estimators_])]
    assert (drawn > 0).all()
    assert np.mean(drawn == 9) == pytest.approx(0.9, abs=0.03)


def test_groups_are_drawn_whole():
    bag = fw.BaggingRegressor(Witness(), random_state=0).fit(
        ROWS, ROWS[:, 0], groups=ROWS[:, 0] // 5
    )
    for one in bag.estimators_:
        assert not np.ptp(np.bincount(one.rows_, minlength=200).reshape(-1, 5), axis=1).any()


def test_samples_that_lack_classes():
    X, y = load_iris(return_X_y=True)
    bag = fw.BaggingClassifier(SVC(), 200, max_samples=4, random_state=0).fit(X, y)
    assert {len(one.classes_) for one in bag.estimators_} == {1, 2, 3}
    assert bag.score(X, y) > 0.8
    assert bag.decision_function(X).shape == (150, 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_members_get_the_users_frame(frame):
    X, y = frame({"size": np.arange(60.0), "colour": list("rgb") * 20}), [0, 1, 0] * 20
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), ["colour"]))
    bag = fw.BaggingClassifier(make_pipeline(encode, LogisticRegression()), random_state=0)
    assert bag.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("member", [None, KNeighborsRegressor()], ids=repr)
def test_stopping_warm_starts_and_threads_all_give_the_same_members(table, member):
    X, y = np.nan_to_num(table[0]), table[1]
    bag = fw.BaggingRegressor(member, 500, oob_step=5, oob_tol=0.005, random_state=0).fit(X, y)
    size = len(bag.estimators_)
    assert 15 <= size <= 100
    whole = fw.BaggingRegressor(member, size, oob_score=True, n_jobs=1, random_state=0).fit(X, y)
    grown = fw.BaggingRegressor(member, 3, warm_start=True, random_state=0).fit(X, y)
    grown.set_params(n_estimators=size).fit(X, y)
    assert np.array_equal(bag.predict(X), whole.predict(X))
    assert np.array_equal(bag.predict(X), grown.predict(X))
    assert bag.oob_score_ == pytest.approx(whole.oob_score_)
    with pytest.raises(ValueError, match="warm_start needs the columns"):
        grown.fit(X[:, :3], y)


def test_own_members_are_saved_and_foreign_ones_pickled(table, tmp_path):
    X, y = np.nan_to_num(table[0]), table[2]
    own = fw.BaggingClassifier(fw.RandomFernsClassifier(3), 3, max_features=0.5).fit(X, y)
    fw.save(own, tmp_path / "bag.fw")
    assert np.array_equal(fw.load(tmp_path / "bag.fw").predict_proba(X), own.predict_proba(X))
    foreign = fw.BaggingClassifier(SVC(), 3).fit(X, y)
    with pytest.raises(TypeError, match=r"estimator is sklearn\.svm.*SVC.*pickle"):
        fw.save(foreign, tmp_path / "bag.fw")
    assert np.array_equal(pickle.loads(pickle.dumps(foreign)).predict(X), foreign.predict(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_members_never_mistake_one_kind_of_column_for_another():
    X, y = pd.DataFrame({"code": pd.Categorical([1, 2, 3, 4] * 5), "size": 0.5}), [0, 1] * 10
    bag = fw.BaggingClassifier(fw.RandomForestClassifier(3)).fit(X, y)
    with pytest.raises(ValueError, match="pass a data frame"):
        bag.predict(X.to_numpy(float))
    with pytest.raises(ValueError, match="other columns than their categorical_features"):
        bag.set_params(max_features=1, estimator__categorical_features=[0]).fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_members_run_on_one_thread(n_jobs):
    class Counter(Witness):
        def predict(self, X):
            return np.full(len(X), thread_count(8))

    assert (
        fw.BaggingRegressor(Counter(), 3, n_jobs=n_jobs).fit(ROWS, ROWS[:, 0]).predict([[0]]) == 1
    )


@pytest.mark.parametrize("member", [fw.DecisionTreeRegressor(max_depth=1), KNeighborsRegressor()])
def test_a_regressor_cannot_vote_for_a_class(member):
    with pytest.raises(ValueError, match="is a regressor"):
        fw.BaggingClassifier(member).fit(*load_iris(return_X_y=True))
