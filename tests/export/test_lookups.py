"""Gradient boosting derives columns from categories, which exports and SHAP values must follow."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal

import fernwood as fw
from fernwood._estimator import model_of

pytestmark = pytest.mark.filterwarnings("ignore:.*did not see")


def table(n_rows, n_shops, seed):
    """The target depends on the pair of shop and item, and on neither alone."""
    random = np.random.default_rng(seed)
    shop, item, x = (
        random.integers(0, n_shops, n_rows),
        random.integers(0, 12, n_rows),
        random.random(n_rows),
    )
    item[(shop == 0) & (seed == 0)] %= 6  # so new rows have new pairs of known categories
    X = pd.DataFrame(
        {"shop": [f"s{one}" for one in shop], "x": x, "item": [f"i{one}" for one in item]}
    )
    effect = np.random.default_rng(7).normal(size=(40, 12))[shop, item]
    return X.mask(random.random(X.shape) < 0.05).assign(same=1.0), effect + x


X, Y = table(2000, 15, 0)
X_NEW = table(400, 17, 1)[0]
CASES = {
    "squared_error": Y,
    "quantile": Y,
    "poisson": np.exp(Y).round(),
    "gamma": 1e6 * np.exp(Y),
    "two classes": Y > 0.5,
    "ten classes": np.digitize(Y, np.linspace(-1, 2, 9)),
}


@pytest.fixture(scope="module", params=CASES)
def model(request):
    name, settings = request.param, {"n_estimators": 8, "n_members": 2, "random_state": 0}
    model = fw.GradientBoostingClassifier(**settings)
    if "classes" not in name:
        model = fw.GradientBoostingRegressor(loss=name, **settings)
    model.fit(X, CASES[name])
    assert [len(one.columns) for one in model_of(model).lookups()] == [1, 1, 2]
    return model


def answer(model):
    return model.predict_proba(X_NEW) if hasattr(model, "classes_") else model.predict(X_NEW)


def test_onnx_looks_up_what_it_needs_from_the_own_columns(model):
    session = onnxruntime.InferenceSession(fw.export.to_onnx(model).SerializeToString())
    legend = json.loads(session.get_modelmeta().custom_metadata_map["fernwood"])
    assert (legend["format"], [one["name"] for one in legend["columns"]]) == (1, list(X))
    matrix = fw.export.to_matrix(model, X_NEW)
    for given in (matrix, matrix[:, :4]):
        assert_allclose(session.run(None, {"X": given})[-1], answer(model), rtol=1e-12, strict=True)


def test_treelite_reads_the_matrix_that_its_legend_describes(model):
    exported, matrix = fw.export.to_treelite(model), fw.export.to_matrix(model, X_NEW)
    found = treelite.gtil.predict(exported, matrix, nthread=1)[:, 0]
    expected = answer(model).reshape(len(matrix), -1)[:, -found.shape[1] :]
    assert_allclose(found, expected, rtol=1e-6 if found.shape[1] > 1 else 1e-12)
    legend, parts = exported.attributes["fernwood"], [matrix[:, :4]]
    for lookup in legend["columns"][4:]:
        known = dict(zip(map(tuple, lookup["keys"]), lookup["values"], strict=True))
        keys, zeros = np.nan_to_num(matrix[:, lookup["of"]], nan=-1), [0] * len(lookup["values"][0])
        parts.append(np.array([known.get(tuple(key), zeros) for key in keys], float))
    assert legend["format"] == 2 and not np.any(parts[-1], axis=1).all()  # some pairs are new
    assert_array_equal(np.hstack(parts), matrix)


def test_shap_values_are_of_the_own_columns_and_add_up(model):
    explanation = fw.explain(model, X_NEW)
    expected = model.decision_function(X_NEW) if hasattr(model, "classes_") else answer(model)
    expected = np.log(expected) if model.loss in ("poisson", "gamma") else expected
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), expected, atol=1e-11)
    assert list(explanation.feature_names) == list(X) and explanation.data.shape == X_NEW.shape
    assert not explanation.values[:, 3].any()
    assert explanation.display_data[:, 2].tolist() == X_NEW["item"].fillna("(missing)").tolist()


def test_a_pair_shares_its_credit():
    model = fw.GradientBoostingRegressor(n_estimators=30, random_state=0).fit(X, Y)
    for shop, x, item, _ in (
        model.feature_importances_,
        np.abs(fw.explain(model, X).values).mean(0),
    ):
        assert 0.8 < shop / item < 1.25 and shop > x
