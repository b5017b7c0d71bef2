import numpy as np
import pytest
from scipy import stats
from sklearn import tree as reference
from support import twins

import fernwood as fw
from fernwood._engine.trees.grow import pruning

GUARDS = [{"max_p_value": 0.05}, {"mdl_pruning": True}]


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_pruning_path_is_scikit_learns_and_each_alpha_prunes_to_it(name):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 1)).astype(np.float32), rng.integers(1024, 2048, 300) / 1024
    y = 50 * (X[:, 0] + rng.normal(size=300))
    y = y if "Regressor" in name else twins.into_classes(y, 3)
    ours, theirs = (getattr(library, name)(min_samples_leaf=3) for library in (fw, reference))
    path, expected = (one.cost_complexity_pruning_path(X, y, weights) for one in (ours, theirs))
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-10)
    np.testing.assert_allclose(path.impurities, expected.impurities)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        leaves = ours.set_params(ccp_alpha=alpha).fit(X, y, weights).apply(X)
        parts = [leaves == leaf for leaf in set(leaves)]
        total = sum(twins.impurity(y[part], weights[part], ours.criterion) for part in parts)
        assert total / weights.sum() == pytest.approx(impurity)
    assert ours.get_n_leaves() == 1


def test_p_values_are_scipys():
    rng = np.random.default_rng(0)
    side, y = rng.integers(0, 2, (80, 1)), rng.integers(0, 3, 80)
    table = [np.bincount(y[side[:, 0] == one]) for one in (0, 1)]
    g_test = stats.chi2_contingency(table, lambda_="log-likelihood")
    f_test = stats.f_oneway(y[side[:, 0] == 0], y[side[:, 0] == 1])
    for kind, p_values, expected in [
        (fw.DecisionTreeClassifier, pruning.class_p_values, g_test),
        (fw.DecisionTreeRegressor, pruning.number_p_values, f_test),
    ]:
        model = kind(criterion="entropy") if kind is fw.DecisionTreeClassifier else kind()
        fitted = model.fit(side, y)._model
        tree = fitted.trees[0]
        assert p_values(tree.splits, fitted.statistics(tree), 1) == pytest.approx([expected.pvalue])


@pytest.mark.parametrize("guard", GUARDS, ids=str)
@pytest.mark.parametrize("kind", [fw.DecisionTreeClassifier, fw.DecisionTreeRegressor])
def test_noise_is_seldom_split(kind, guard):
    n_split = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = twins.awkward_table(rng, 300, n_categories=30)[0]
        y = rng.integers(0, 2, 300) if "Classifier" in kind.__name__ else rng.normal(size=300)
        model = kind(categorical_features=[6], random_state=0, **guard)
        n_split += model.fit(X, y).get_n_leaves() > 1
    assert n_split <= 3


@pytest.mark.parametrize("guard", GUARDS, ids=str)
@pytest.mark.parametrize("kind", [fw.DecisionTreeClassifier, fw.DecisionTreeRegressor])
def test_the_true_rule_survives_and_its_noise_does_not(kind, guard):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 5))
    truth = (X[:, 0] > 0.5) & (X[:, 1] > 0.4)
    is_classifier = "Classifier" in kind.__name__
    y = truth ^ (rng.random(2000) < 0.1) if is_classifier else truth + rng.normal(0, 0.3, 2000)
    tree = kind(random_state=0, **guard).fit(X, y)
    assert tree.get_n_leaves() == 3
    assert np.mean((tree.predict(X) > 0.5) == truth) > 0.99


def test_mdl_keeps_a_useless_split_that_makes_good_ones_possible():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    y = X[:, 0] ^ X[:, 1]
    assert fw.DecisionTreeClassifier(mdl_pruning=True).fit(X, y).score(X, y) == 1
    assert fw.DecisionTreeClassifier(max_p_value=0.05).fit(X, y).get_n_leaves() == 1
