import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fernwood as fw

SLOPES = [3.0, -2.0, 0.5]
# A function of the user's takes a fit off the compiled path.
both_paths = pytest.mark.parametrize(
    "path", [{}, {"is_data_valid": lambda X, y: True}], ids=["compiled", "python"]
)


def table(n_rows=300, share=0.3):
    """The outliers come first."""
    random = np.random.default_rng(0)
    X, is_wrong = random.normal(size=(n_rows, 3)), np.arange(n_rows) < share * n_rows
    y = X @ SLOPES + 7 + random.normal(0, 0.1, n_rows)
    return X, y + is_wrong * random.uniform(3, 50, n_rows), is_wrong


def fitted(X, y, sample_weight=None, **parameters):
    return fw.RANSACRegressor(**{"random_state": 0} | parameters).fit(X, y, sample_weight)


@both_paths
@pytest.mark.parametrize("threshold", [None, 0.3])
@pytest.mark.parametrize("n_rows", [300, 6000])
def test_the_fit_is_least_squares_on_its_own_inliers(path, threshold, n_rows):
    X, y, is_wrong = table(n_rows)
    model = fitted(X, y, residual_threshold=threshold, **path)
    inliers = model.inlier_mask_
    assert not inliers[is_wrong].any() and inliers[~is_wrong].mean() > 0.98
    assert model.residual_threshold_ == pytest.approx(0.3, rel=0.2)
    assert inliers.tolist() == (abs(model.predict(X) - y) <= model.residual_threshold_).tolist()
    expected = LinearRegression().fit(X[inliers], y[inliers])
    for name in ("coef_", "intercept_", "rank_", "singular_"):
        assert getattr(model.estimator_, name) == pytest.approx(getattr(expected, name), 5e-3)


@both_paths
def test_a_steep_line_does_not_widen_the_default_threshold(path):
    x = np.arange(100.0)
    for seed in range(5):
        y = 100 * x + np.random.default_rng(seed).normal(size=100) + 500 * (x % 5 == 0)
        inliers = fitted(x[:, None], y, random_state=seed, **path).inlier_mask_
        assert not inliers[::5].any() and inliers.sum() >= 78


@both_paths
@pytest.mark.parametrize("threshold", [None, 1.0])
def test_weights_decide_as_repeated_rows_would(path, threshold):
    x = np.arange(100.0)
    y, weights = np.where(x < 30, x, -x - 50), np.where(x < 30, 100, 1)
    for seed in range(5):
        model = fitted(
            x[:, None], y, weights, residual_threshold=threshold, random_state=seed, **path
        )
        assert model.estimator_.coef_ == pytest.approx([1])
        assert model.inlier_mask_.tolist() == (x < 30).tolist()


def test_rows_without_weight_are_judged_but_have_no_say():
    X, y, is_wrong = table(share=0.7)
    weights = ~is_wrong * 1.0
    weights[-5:] = 0
    model = fitted(X, y, weights)
    assert model.estimator_.coef_ == pytest.approx(SLOPES, abs=0.05)
    assert model.inlier_mask_[-5:].all() and not model.inlier_mask_[is_wrong].any()


@both_paths
def test_offsets_in_the_millions_and_columns_of_any_scale(path):
    X, y, is_wrong = table()
    scales = np.array([1e3, 1, 1e-1])
    model = fitted(X * scales + 5e6, y + 3e9, **path)
    assert model.estimator_.coef_ * scales == pytest.approx(SLOPES, abs=0.03)
    assert (model.inlier_mask_ != is_wrong).mean() > 0.98


@both_paths
def test_exact_rows_constant_targets_and_dependent_columns(path):
    X = table()[0]
    for y in (X @ SLOPES, np.full(len(X), 4.0), np.zeros(len(X))):
        for columns in (X, np.column_stack([X, X[:, 0], np.ones(len(X))])):
            model = fitted(columns, y, **path)
            assert model.inlier_mask_.all()
            assert model.predict(columns) == pytest.approx(y, abs=1e-9)


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_rows_with_a_rare_flag_are_no_outliers(threshold):
    X, y, is_wrong = table(5000)
    flags = np.arange(5000)[:, None] % 200 == [0, 1, 2]
    X, y = np.column_stack([X, flags]), y + flags @ [10, -20, 30]
    for seed in range(5):
        model = fitted(X, y, residual_threshold=threshold, random_state=seed)
        assert model.estimator_.coef_[3:] == pytest.approx([10, -20, 30], abs=0.1)
        assert not model.inlier_mask_[is_wrong].any()


@both_paths
@pytest.mark.parametrize(("step", "share_wrong"), [(1, 0), (0.25, 0), (1, 0.2)])
def test_a_rounded_target_does_not_look_exact(path, step, share_wrong):
    for seed in range(8):
        random = np.random.default_rng(seed)
        x = random.uniform(0, 20, 400)
        y = step * np.round(20 + 0.08 * x + random.normal(0, 0.3, 400))
        y += (random.random(400) < share_wrong) * random.uniform(8, 50, 400)
        model = fitted(x[:, None], y, random_state=seed, **path)
        assert model.estimator_.coef_ / step == pytest.approx([0.08], abs=0.02)


def test_a_placeholder_beside_a_constant_is_no_rounding():
    x = np.arange(100.0)
    assert fitted(x[:, None], np.where(x < 80, 5, 99)).inlier_mask_.tolist() == (x < 80).tolist()


@pytest.mark.parametrize("n_columns", [1, 3, 5])
def test_ten_clean_rows_are_all_kept_and_a_wrong_one_is_not(n_columns):
    n_whole = n_misled = 0
    for seed in range(50):
        random = np.random.default_rng(seed)
        X = random.normal(size=(10, n_columns))
        y = X.sum(axis=1) + random.normal(0, 0.1, 10)
        n_whole += fitted(X, y, random_state=seed).inlier_mask_.all()
        n_misled += fitted(X, y + 500 * np.eye(10)[0], random_state=seed).inlier_mask_[0]
    assert n_whole >= 47 and n_misled <= 1


def test_the_final_model_is_valid_too():
    def is_gentle(model, X=None, y=None):
        return abs(model.coef_[0]) <= 0.3

    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 200)
    y = 0.6 * x + random.normal(size=200)
    for threshold in (None, 1.5):
        model = fitted(x[:, None], y, is_model_valid=is_gentle, residual_threshold=threshold)
        assert is_gentle(model.estimator_)


@pytest.mark.parametrize("dtype", ["Int64", object])
def test_pandas_na_is_named(dtype):
    gappy, whole = pd.Series([1, 2, pd.NA, 4], dtype=dtype), pd.DataFrame({"a": range(4)})
    with pytest.raises(ValueError, match=r"'a' has a missing value \(NaN\) in row 2"):
        fitted(gappy.to_frame("a"), whole.a)
    with pytest.raises(ValueError, match="y contains NaN"):
        fitted(whole, gappy)
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        fitted(whole, whole.a, gappy)


def test_losses_set_the_units_of_the_threshold():
    X, y, _ = table()
    expected = fitted(X, y, residual_threshold=0.25).inlier_mask_
    for loss, threshold in ("squared_error", 0.0625), (lambda a, b: 4 * abs(a - b), 1.0):
        model = fitted(X, y, loss=loss, residual_threshold=threshold)
        assert model.residual_threshold_ == threshold
        assert model.inlier_mask_.tolist() == expected.tolist()


def test_sparse_rows_and_several_targets():
    X, y, is_wrong = table()
    model = fitted(scipy.sparse.csr_array(X), np.column_stack([y, -y]))
    assert model.estimator_.coef_[1] == pytest.approx(-np.array(SLOPES), abs=0.03)
    assert not model.inlier_mask_[is_wrong].any()
    assert fitted(X, y[:, None]).predict(X).shape == (len(X), 1)


def test_any_estimator():
    x = np.linspace(-3, 3, 120)
    y = x**2 + np.random.default_rng(0).normal(0, 0.05, 120) + 20 * (np.arange(120) % 6 == 0)
    curve = make_pipeline(PolynomialFeatures(2), LinearRegression())
    model = fitted(x[:, None], y, estimator=curve, min_samples=3)
    assert model.predict([[2.0]]) == pytest.approx([4], abs=0.05)
    assert not model.inlier_mask_[::6].any()


def test_rules_for_stopping():
    X, y, _ = table()
    settings = {"residual_threshold": 0.3, "stop_probability": 1.0, "max_trials": 60}
    assert fitted(X, y, **settings).n_trials_ == 60
    for rule in ({"stop_n_inliers": 200}, {"stop_score": 0.9}, {"stop_probability": 0.9}):
        assert fitted(X, y, **settings | rule).n_trials_ < 30
    with pytest.warns(ConvergenceWarning, match="max_skips"):
        model = fitted(X, y, max_skips=5, **settings)
    assert model.n_skips_no_inliers_ == 6


@pytest.mark.parametrize("what", ["data", "model"])
def test_refused_samples_are_counted(what):
    X, y, _ = table()
    model = fw.RANSACRegressor(max_trials=7, **{f"is_{what}_valid": lambda *_: False})
    with pytest.raises(ValueError, match="could not find a valid consensus set in 7 trials"):
        model.fit(X, y)
    assert getattr(model, f"n_skips_invalid_{what}_") == 7


def test_weights_are_routed():
    X, y, _ = table()
    weights = np.linspace(1, 2, len(y))
    expected = fitted(X, y, weights, estimator=Ridge(), min_samples=10).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        assert fitted(X, y, weights, estimator=ridge, min_samples=10).predict(X) == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (np.eye(4), {}, "it is 5, and n_samples = 4"),
        (np.eye(4, 1), {"estimator": Ridge()}, "min_samples"),
        (np.eye(4, 1), {"loss": "huber"}, "'absolute_error', 'squared_error'"),
        (np.eye(4, 1), {"estimator": KNeighborsRegressor(1)}, "does not support sample_weight"),
        (pd.DataFrame({"a": [1, 2, None, 4]}), {}, r"'a' has a missing value \(NaN\) in row 2"),
        (pd.DataFrame({"a": list("wxyz")}), {}, "'a' holds categories"),
    ],
)
def test_mistakes_are_explained(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        fitted(X, np.arange(4.0), np.ones(4), **parameters)


@pytest.mark.parametrize("shape", [(), (1,), (2,)])
@pytest.mark.parametrize("estimator", [None, fw.DecisionTreeRegressor(max_depth=2)], ids=str)
def test_saving_keeps_everything(shape, estimator, tmp_path):
    X, y, _ = table()
    model = fitted(X, np.multiply.outer(y, np.ones(shape)), estimator=estimator, min_samples=8)
    fw.save(model, tmp_path / "model.fw")
    for loaded in (fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
        for name in ("inlier_mask_", "n_trials_", "residual_threshold_", "n_skips_no_inliers_"):
            np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
        assert fw.describe(loaded)["n_inliers"] == model.inlier_mask_.sum()


def test_a_foreign_estimator_is_pickled_and_not_saved(tmp_path):
    X, y, _ = table()
    model = fitted(X, y, estimator=Ridge(), min_samples=8)
    with pytest.raises(TypeError, match=r"Ridge.*pickle"):
        fw.save(model, tmp_path / "model.fw")
    assert pickle.loads(pickle.dumps(model)).score(X, y) == model.score(X, y)
