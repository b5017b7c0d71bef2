"""The models of tables keep their promises on awkward tables with any settings."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from support.damage import cases, maybe_refused, n_inputs, pick

import fernwood as fw

N_CASES = 150
FAMILIES = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "Bagging"]
TREES = [family + task for family in FAMILIES for task in ("Classifier", "Regressor")]
OTHERS = ["BoostingClassifier"] * 6 + ["AdaBoostClassifier", "AdaBoostRegressor"]
OTHERS += ["RandomFernsClassifier"]
GRADIENT = ["GradientBoostingClassifier", "GradientBoostingRegressor"]
GRADIENT += ["Hist" + name for name in GRADIENT]
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"]
LEARNERS = [None, None, fw.DecisionTreeClassifier(max_depth=3), fw.learners.RandomProjections(5)]
LEARNERS += [fw.learners.RandomRectangles(5), fw.learners.RandomGaussians(5)]
SETTINGS = {
    "max_depth": [1, 3],
    "max_leaf_nodes": [2, 7],
    "min_samples_split": [5, 0.5],
    "min_samples_leaf": [3, 0.2],
    "min_weight_fraction_leaf": [0.1, 0.5],
    "min_impurity_decrease": [0.01],
    "max_features": [1, 0.5],
    "ccp_alpha": [0.02],
    "class_weight": ["balanced"],
    "bootstrap": [True, False],
    "max_samples": [1, 0.5],
    "oob_score": [True],
    "oob_importance": [True],
    "voting": ["majority"],
    "quantiles": [True],
    "max_p_value": [0.05],
    "mdl_pruning": [True],
    "learning_rate": [1e-9, 0.3, 50],
    "weight_trimming": [0.5],
    "n_iter_no_change": [1],
    "n_tests": [1, 16],
    "prior": [1e-9, 1e9],
}


def awkward_column(random, n_rows):
    column = [
        random.normal(size=n_rows) * pick(random, [1, 1e-300, 1e300]),
        random.integers(0, pick(random, [1, 2, 5, 300]), n_rows).astype(float),
        1 + np.finfo(float).eps * random.integers(0, 3, n_rows),
        random.normal(size=n_rows) * (random.random(n_rows) < 0.1),
    ]
    return pick(random, column)


def case(random, kinds):
    """A model and the arguments of its fit."""
    n_rows, n_columns = pick(random, [1, 2, 3, 9, 65, 300]), pick(random, [1, 2, 6])
    X = np.column_stack([awkward_column(random, n_rows) for _ in range(n_columns)])
    model = getattr(fw, pick(random, kinds))()
    has_outputs = get_tags(model).target_tags.multi_output and random.random() < 0.25
    shape = (n_rows, 2) if has_outputs else n_rows
    if is_classifier(model):
        y = random.integers(0, pick(random, [1, 2, 3, 70]), shape)
        criterion = pick(random, ["gini", "entropy"])
    else:
        y = random.exponential(pick(random, [1, 1e-100, 1e100]), shape)
        criterion = pick(random, ["squared_error", "absolute_error", "poisson"])
    wanted = {name: pick(random, SETTINGS[name]) for name in SETTINGS if random.random() < 0.15}
    wanted |= {"criterion": criterion, "n_estimators": 3, "random_state": random.integers(1000)}
    if random.random() < 0.15:
        wanted["monotonic_cst"] = random.integers(-1, 2, n_columns)
    if random.random() < 0.2 and get_tags(model).input_tags.sparse:
        X = scipy.sparse.csr_array(X)
    else:
        if random.random() < 0.3:
            X[:, 0], wanted["categorical_features"] = random.integers(0, 70, n_rows), [0]
        X[random.random(X.shape) < pick(random, [0, 0, 0.2, 0.9])] = np.nan
    weights = [None, None, random.integers(0, 3, n_rows), 10 ** random.uniform(-9, 9, n_rows)]
    if isinstance(model, fw.BoostingClassifier):
        wanted |= {"flavor": pick(random, list(fw.flavors.BY_NAME)), "n_estimators": 9}
        wanted["estimator"] = pick(random, LEARNERS)
    if type(model).__name__ in GRADIENT:
        wanted |= {"max_iter": 5, "quantile": 0.2, "early_stopping": random.random() < 0.5}
        wanted |= {"n_estimators": pick(random, [3, 3, "auto"]), "n_members": pick(random, [1, 2])}
        wanted["interaction_cst"] = pick(random, [None, None, "pairwise", [[0]]])
        wanted["loss"] = "log_loss" if is_classifier(model) else pick(random, LOSSES)
        wanted.setdefault("min_samples_leaf", pick(random, [1, 5]))
        if y.max() > 9 and is_classifier(model):  # to be quick
            wanted["n_estimators"] = 2
    model.set_params(**{name: wanted[name] for name in wanted if name in model.get_params()})
    return model, X, y, pick(random, weights)


def check(model, X, y, weights):
    predicted = model.predict(X)
    assert predicted.shape == y.shape
    if is_classifier(model):
        assert np.isin(predicted, y).all()
        for shares in model.predict_proba(X) if y.ndim == 2 else [model.predict_proba(X)]:
            assert shares.min() >= 0
            np.testing.assert_allclose(shares.sum(axis=1), 1)
    elif type(model).__name__ in GRADIENT:  # whose sums can overshoot
        assert np.isfinite(predicted).all()
    else:
        slack = 1e-9 * y.max()
        assert y.min() - slack <= predicted.min() <= predicted.max() <= y.max() + slack
    if getattr(model, "quantiles", False) and (type(model).__name__ in TREES or len(y) > 100):
        assert np.diff(model.predict_quantiles(X)).min() >= 0
    importances = getattr(model, "feature_importances_", np.ones(1))
    assert importances.min() >= 0
    assert round(importances.sum(), 6) in (0, 1)
    np.testing.assert_array_equal(model.predict(X[-1:]), predicted[-1:])
    on_one_thread = clone(model).set_params(n_jobs=1).fit(X, y, weights)
    for twin in (on_one_thread, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(X), predicted)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "kinds", [TREES, OTHERS, GRADIENT], ids=["trees", "boosting and ferns", "gradient boosting"]
)
def test_a_fit_is_refused_or_keeps_its_promises(kinds):
    n_fitted = 0
    for random in cases(N_CASES):
        model, *data = case(random, kinds)
        with maybe_refused() as refusals:
            model.fit(*data)
        if not refusals:
            check(model, *data)
            n_fitted += 1
    assert n_fitted > n_inputs(N_CASES) / 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_calibration_and_a_threshold_are_refused_or_meet_their_goal():
    kinds, n_chosen = [kind for kind in TREES + OTHERS + GRADIENT if "Classifier" in kind], 0
    for random in cases(N_CASES):
        model, X, y, weights = case(random, kinds)
        recall, positive = pick(random, [1e-9, 0.5, 1]), y.flat[-1]
        seen, new = slice(0, None, 2), slice(1, None, 2)
        with maybe_refused() as refusals:
            model.fit(X[seen], y[seen])
            model.calibrate(X[new], y[new], None if weights is None else weights[new])
            model.set_threshold(f"recall={recall}", X[new], y[new], positive=positive)
        if not refusals:
            np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
            predicted = pickle.loads(pickle.dumps(model)).predict(X[new])
            assert np.mean(predicted[y[new] == positive] == positive) >= recall
            n_chosen += 1
    assert n_chosen > n_inputs(N_CASES) / 20
