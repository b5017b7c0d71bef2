"""What scikit-learn's tools read of a fitted model."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.inspection import partial_dependence

import fernwood as fw

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3)).round(2).astype(np.float32)
VALUES = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + RANDOM.normal(scale=0.2, size=400)
LABELS, WEIGHTS = np.digitize(VALUES, [-0.5, 0.5]), RANDOM.random(400)


def both(name, y):
    kinds = (getattr(home, name) for home in (fw, sklearn.tree))
    return [kind(max_depth=3, min_samples_leaf=20).fit(X, y, WEIGHTS) for kind in kinds]


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    ("name", "y"), [("DecisionTreeClassifier", LABELS), ("DecisionTreeRegressor", VALUES)]
)
def test_the_view_of_a_tree_is_scikit_learns_in_another_order(name, y, n_outputs):
    ours, theirs = both(name, y if n_outputs == 1 else np.column_stack([y, X[:, 0] > 0]))
    order = np.argsort(theirs.tree_.compute_node_depths(), kind="stable")
    for part in ("feature", "threshold", "value", "impurity", "weighted_n_node_samples"):
        assert getattr(ours.tree_, part) == pytest.approx(
            getattr(theirs.tree_, part)[order], abs=1e-6
        )
    assert (ours.decision_path(X) != theirs.decision_path(X)[:, order]).nnz == 0
    assert ours.tree_.predict(X) == pytest.approx(theirs.tree_.predict(X))
    gains = [one.tree_.compute_feature_importances(normalize=False) for one in (ours, theirs)]
    assert gains[0] == pytest.approx(gains[1])
    assert all(hasattr(ours.tree_, part) for part in dir(theirs.tree_) if part[0] != "_")
    with pytest.raises(ValueError, match="read-only"):
        ours.tree_.threshold[0] = 0


@pytest.mark.parametrize(
    ("name", "y"), [("DecisionTreeClassifier", LABELS), ("DecisionTreeRegressor", VALUES)]
)
def test_scikit_learn_prints_and_draws_our_trees(name, y):
    trees = both(name, y)
    assert len({sklearn.tree.export_text(tree, decimals=3) for tree in trees}) == 1
    boxes = [
        sklearn.tree.plot_tree(tree, ax=FigureCanvasAgg(Figure()).figure.subplots(), filled=True)
        for tree in trees
    ]
    assert len({tuple(sorted(box.get_text() for box in own)) for own in boxes}) == 1


def test_categories_are_flagged_as_in_scikit_learn():
    frame = pd.DataFrame({"size": [1, 1, 1], "kind": pd.Categorical(list("abc"))})
    tree = fw.DecisionTreeRegressor(categorical_features="from_dtype").fit(frame, [0, 9, 0])
    assert tree.is_categorical_.tolist() == [False, True]
    assert tree.tree_.split_kind.tolist() == [1, -1, -1]
    assert tree.fit([[0], [1]], [0, 9]).is_categorical_ is None
    assert tree.tree_.split_kind.tolist() == [0, -1, -1]


def test_a_subset_split_is_not_passed_off_as_a_threshold():
    tree = fw.DecisionTreeRegressor().fit(pd.DataFrame({"kind": list("abc")}), [0, 9, 0])
    with pytest.raises(ValueError, match=r"by subsets.*fw\.explain.*fw\.export"):
        sklearn.tree.export_text(tree)


def test_partial_dependence_is_scikit_learns():
    found = [
        partial_dependence(one, X, [0, 2], grid_resolution=9)
        for one in both("DecisionTreeRegressor", VALUES)
    ]
    assert found[0].average == pytest.approx(found[1].average)


@pytest.mark.parametrize("method", ["auto", "brute"])
def test_partial_dependence_on_categories(method):
    frame = pd.DataFrame({"size": X[:, 0].astype(float), "kind": np.array(list("cab"))[LABELS]})
    forest = fw.RandomForestRegressor(5, random_state=0).fit(frame, LABELS * 10.0)
    found = partial_dependence(
        forest, frame, ["kind"], categorical_features=["kind"], method=method
    )
    assert found.average[0] == pytest.approx([10, 20, 0])


def test_a_forests_paths_are_its_trees():
    forest = fw.ExtraTreesClassifier(3, random_state=0).fit(X, LABELS)
    paths, starts = forest.decision_path(X)
    assert len(forest) == 3 and type(forest[0]) is fw.ExtraTreeClassifier
    for tree, start, end in zip(forest, starts, starts[1:], strict=False):
        assert (paths[:, start:end] != tree.decision_path(X)).nnz == 0


@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.BaggingRegressor])
def test_samples_are_the_rows_that_members_learned_from(kind, tmp_path):
    model = kind(n_estimators=3, max_samples=0.5).fit(X, VALUES, LABELS > 0)
    fw.save(model, tmp_path / "model.fw")
    for tree, rows in zip(model, fw.load(tmp_path / "model.fw").estimators_samples_, strict=True):
        assert len(rows) == np.count_nonzero(LABELS) // 2 and LABELS[rows].all()
        assert tree.tree_.value[0, 0, 0] == pytest.approx(VALUES[rows].mean())


def test_a_warm_start_gives_the_forest_of_one_fit():
    whole = fw.RandomForestRegressor(40, oob_score=True, quantiles=True, random_state=0)
    warm = clone(whole).set_params(n_estimators=25, warm_start=True).fit(X, VALUES)
    warm.set_params(n_estimators=40).fit(X, VALUES)
    assert np.array_equal(warm.oob_prediction_, whole.fit(X, VALUES).oob_prediction_)
    assert np.array_equal(warm.predict_interval(X), whole.predict_interval(X))
    with pytest.warns(UserWarning, match="adds no members"):
        warm.fit(X, VALUES)
    for changes, rows, complaint in [
        ({"n_estimators": 39}, X, "n_estimators of 40 or more"),
        ({"n_estimators": 41}, X[:, :2], "the columns"),
        ({}, X[:99], "the rows of the first fit"),
        ({"criterion": "absolute_error"}, X, "the criterion"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            warm.set_params(**changes).fit(rows, VALUES[: len(rows)])
    assert np.array_equal(warm.predict(X), whole.predict(X))
