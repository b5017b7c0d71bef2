import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import twins

import fernwood as fw


def rules(X, y, **parameters):
    tree = fw.DecisionTreeClassifier(**parameters).fit(pd.DataFrame(X), y)
    return fw.describe(tree)["rules"]


def test_rules_are_worded_so_that_missing_values_take_the_else_branch():
    assert rules({"x": [1, 2, None]}, list("aba")) == [
        "if x > 1.5: b (100% of 1 row)",
        "else: a (100% of 2 rows)",
    ]
    assert rules({"x": [1, 2, None]}, list("abb"))[0] == "if x <= 1.5: a (100% of 1 row)"
    assert rules({"x": [1, 2, None]}, list("aab"))[0] == "if x is not missing: a (100% of 2 rows)"
    assert rules({"x": [*"pqr", None]}, list("abab"))[0].startswith("if x is one of p, r: a")
    assert rules({"x": [1, 1]}, list("ab")) == ["always: a (50% of 2 rows)"]


def test_rules_show_dates_and_thresholds_in_full():
    days = pd.to_datetime(["2024-01-01", "2024-01-03"])
    assert rules({"day": days}, [0, 1])[0].startswith("if day <= 2024-01-02:")
    assert rules({"t": [1700000000, 1700000001]}, [0, 1])[0].startswith("if t <= 1700000000.5:")


def test_a_description_is_json_and_harmless_on_a_terminal():
    X = pd.DataFrame({"\x1b[2J": np.arange(60), "b": list("xyz") * 20})
    forest = fw.RandomForestRegressor(oob_importance=True, max_depth=np.int64(2), random_state=0)
    report = fw.describe(forest.fit(X, pd.Series(np.arange(60), name="price")))
    facts = json.loads(json.dumps(report))
    assert (facts["targets"], facts["n_trees"], facts["depth"]) == (["price"], 100, 2)
    assert [column["n_levels"] for column in facts["columns"]] == [0, 3]
    assert "\x1b" not in str(report)


def test_scores_are_scikit_learns():
    X, y = twins.awkward_table(np.random.default_rng(0), 400)
    labels = twins.into_classes(y, 3)
    model = fw.RandomForestClassifier(max_depth=2, random_state=0).fit(X, labels)
    report, predicted = fw.evaluate(model, X, labels), model.predict(X)
    assert report["accuracy"] == metrics.accuracy_score(labels, predicted)
    assert report["log_loss"] == pytest.approx(metrics.log_loss(labels, model.predict_proba(X)))
    assert report["confusion"] == metrics.confusion_matrix(labels, predicted).tolist()
    precisions = metrics.precision_score(labels, predicted, average=None)
    assert [one["precision"] for one in report["classes"]] == pytest.approx(precisions)
    balanced = metrics.balanced_accuracy_score(labels, predicted)
    assert report["balanced_accuracy"] == pytest.approx(balanced)

    Y = np.column_stack([y, X[:, 0]])
    model = fw.DecisionTreeRegressor(max_depth=2).fit(X, Y)
    second, predicted = fw.evaluate(model, X, Y)["outputs"][1], model.predict(X)[:, 1]
    assert second["r2"] == pytest.approx(metrics.r2_score(Y[:, 1], predicted))
    assert second["rmse"] == pytest.approx(metrics.root_mean_squared_error(Y[:, 1], predicted))


def test_a_label_that_the_model_does_not_know_counts_as_wrong():
    tree = fw.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    with pytest.warns(UserWarning, match="1 of 2 rows .* such as 'c'"):
        assert fw.evaluate(tree, [[0], [1]], ["a", "c"])["accuracy"] == 0.5


def test_rules_tell_close_values_apart():
    tree = fw.DecisionTreeRegressor().fit([[0], [1]], [1700000000, 1700000030])
    assert fw.describe(tree)["rules"][1] == "else: 1700000030 (1 row)"


def test_a_tree_too_deep_to_recurse_into_is_described():
    tree = fw.DecisionTreeClassifier().fit(np.arange(2000.0)[:, None], np.arange(2000) % 2)
    rules = fw.describe(tree, max_leaves=2000)["rules"]
    assert len(rules) == 2 * 1999 and max(map(len, rules)) > 4 * 1998
