"""SHAP values against their definition, against shap's own, and in shap's plots."""

import functools
import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor
from support.mixed_tables import MODELS, X_NEW, X, as_list, fitted

import fernwood as fw

NOT_SUMS = {"weighted": "voting='weighted'", "median": "median"}


def answer(model, rows):
    if hasattr(model, "staged_decision_function"):
        return model.decision_function(rows)
    if getattr(model, "loss", None) == "poisson":
        return np.log(model.predict(rows))
    return model.predict_proba(rows) if hasattr(model, "classes_") else model.predict(rows)


def by_definition(worth, n_columns):
    """Shapley's sum over all sets of known columns."""
    values, worth = [0.0] * n_columns, functools.cache(worth)
    for size in range(n_columns):
        weight = 1 / (n_columns * math.comb(n_columns - 1, size))
        for known in itertools.combinations(range(n_columns), size):
            without = worth(known)
            for column in set(range(n_columns)) - {*known}:
                values[column] += weight * (worth(tuple(sorted([*known, column]))) - without)
    return np.array(values)


def expected_answer(splits, training, answers, row, known, node=0):
    """An unknown column sends the row both ways, in the shares of the training rows."""
    if not splits.is_split[node]:
        return answers.mean(axis=0)
    split = splits.is_split[:node].sum()
    column, missing_left = splits.column[split], splits.missing_left[split]
    values = np.append(training[:, column], row[column])
    if splits.n_categories[split]:
        categories = splits.categories[splits.n_categories[:split].sum() :][
            : splits.n_categories[split]
        ]
        is_left = np.isin(values, categories) != missing_left
    else:
        is_left = np.where(np.isnan(values), missing_left, values <= splits.threshold[split])
    total = 0.0
    for child, goes in ((2 * split + 1, is_left), (2 * split + 2, ~is_left)):
        if share := goes[-1] if column in known else goes[:-1].mean():
            below = training[goes[:-1]], answers[goes[:-1]]
            total += share * expected_answer(splits, *below, row, known, child)
    return total


@pytest.mark.parametrize("name", [name for name in MODELS if name not in NOT_SUMS])
def test_values_add_up_to_the_answer(name):
    model = fitted(name)
    pairs = zip(as_list(fw.explain(model, X_NEW)), as_list(answer(model, X_NEW)), strict=True)
    for explanation, expected in pairs:
        totals = explanation.base_values + explanation.values.sum(axis=1)
        assert_allclose(totals, expected, rtol=0, atol=1e-11, strict=True)
        assert list(explanation.feature_names) == list(X.columns)


@pytest.mark.parametrize("name", ["tree", "regression tree"])
def test_values_are_shapleys_with_subsets_and_missing_values(name):
    model = fitted(name)
    splits, rows = model._model.trees[0].splits, X_NEW[X_NEW.isna().any(axis=1)][:3]
    assert splits.n_categories.max() > 2
    seen = splits, fw.export.to_matrix(model, X), answer(model, X)
    explanation = fw.explain(model, rows)
    for row, values in zip(fw.export.to_matrix(model, rows), explanation.values, strict=True):
        expected = by_definition(lambda known, row=row: expected_answer(*seen, row, known), 5)
        assert_allclose(values, expected, atol=1e-12)


def test_values_are_shaps_for_the_same_tree_with_weights():
    random = np.random.default_rng(0)
    rows, weights = random.integers(0, 50, (500, 6)) * 1.0, random.uniform(0.1, 3, 500)
    y = rows[:, 0] * rows[:, 1] + 20 * rows[:, 2] + random.normal(0, 30, 500)
    limits = {"max_depth": 6, "min_samples_leaf": 12}
    ours = fw.DecisionTreeRegressor(**limits).fit(rows, y, weights)
    expected = shap.TreeExplainer(DecisionTreeRegressor(**limits).fit(rows, y, weights))(rows)
    assert_allclose(fw.explain(ours, rows).values, expected.values, atol=1e-8)


def test_a_tree_a_hundred_columns_deep_stays_accurate():
    rows, y = np.eye(100), np.arange(100.0) ** 2
    tree = fw.DecisionTreeRegressor().fit(rows, y)
    explanation = fw.explain(tree, rows)
    assert tree.get_depth() == 99
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), y, atol=1e-7)


def test_boosting_counts_from_its_mean_on_the_training_rows():
    model = fitted("stumps")
    assert_allclose(fw.explain(model, X[:1]).base_values, model.decision_function(X).mean())


def test_threads_change_no_bit():
    model = fitted("forest")
    one, three = (fw.explain(model.set_params(n_jobs=n), X_NEW).values for n in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize("name", NOT_SUMS)
def test_an_answer_that_is_no_sum_is_refused(name):
    with pytest.raises(ValueError, match=f"no exact SHAP values.*{NOT_SUMS[name]}"):
        fw.explain(fitted(name), X_NEW)


@pytest.mark.parametrize("n_rows", [1, 4, 5])  # as many as there are classes, or columns
def test_classes_and_columns_are_chosen_by_name(n_rows):
    explanation = fw.explain(fitted("forest"), X_NEW[:n_rows])
    assert_array_equal(explanation[:, :, "mid"].values, explanation.values[:, :, 1])
    assert_array_equal(explanation[:, "town"].values, explanation.values[:, 2])


@pytest.mark.parametrize("name", ["forest", "stumps"])
def test_shaps_plots_name_columns_categories_and_dates(name):
    plt.switch_backend("agg")

    def labels(plot, explanation):
        plot(explanation, show=False)
        axes = plt.gcf().axes[0]
        texts = [one.get_text() for one in axes.get_xticklabels() + axes.get_yticklabels()]
        plt.close("all")
        return " ".join(texts)

    explanation = fw.explain(fitted(name), X_NEW[:60])
    explanation = explanation[:, :, "low"] if name == "forest" else explanation
    index = X_NEW.notna().all(axis=1).argmax()
    waterfall, row = labels(shap.plots.waterfall, explanation[int(index)]), X_NEW.iloc[index]
    assert f"{row['town']} = town" in waterfall and f"{row['day']:%Y-%m-%d} = day" in waterfall
    assert "colour" in labels(shap.plots.beeswarm, explanation)
    assert "colour" in labels(shap.plots.bar, explanation)
    assert "grün" in labels(shap.plots.scatter, explanation[:, "colour"])
    assert "2024.4" in labels(shap.plots.scatter, explanation[:, "day"])


@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.DecisionTreeClassifier])
def test_shaps_own_explainer_takes_only_trees_that_float32_can_follow(kind):
    rows = np.random.default_rng(0).integers(0, 5, (200, 3))
    y = (rows[:, 0] % 2 + rows[:, 1]) // 2
    model = kind(max_depth=4).fit(rows, y)
    theirs = shap.TreeExplainer(model).shap_values(rows[:20])
    assert_allclose(theirs, fw.explain(model, rows[:20]).values, atol=1e-6)
    for unsuited in (
        kind(categorical_features=[0]).fit(rows, y),
        kind().fit(rows / 10, y),
        kind().fit(1.7e9 + 256 * rows, y),
    ):
        with pytest.raises(TypeError, match=r"use fw\.explain"):
            shap.TreeExplainer(unsuited)
