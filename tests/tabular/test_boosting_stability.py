"""No flavour ends worse than it began, whatever the rate, the rounds, the balance or the noise."""

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1, make_hastie_10_2
from sklearn.metrics import log_loss, mean_absolute_error, recall_score, roc_auc_score

import fernwood as fw

pytestmark = pytest.mark.filterwarnings("ignore:learning_rate", "ignore:The first member")


def table(**settings):
    shape = {"n_informative": 5, "n_clusters_per_class": 1, "flip_y": 0, "random_state": 0}
    return make_classification(300, 8, **shape | settings)


TABLES = {
    "easy": table(class_sep=2, flip_y=0.02),
    "noisy": table(flip_y=0.4),
    "rare": table(weights=[0.95], flip_y=0.05),
    "three": table(n_classes=3, flip_y=0.1),
}
SETTINGS = [
    {"learning_rate": 0.1},
    {"learning_rate": 1.9},
    {"learning_rate": 3},
    {"learning_rate": 100},
    {"weight_trimming": 0.2},
    {"n_estimators": 150},
]


def boosted(flavor, **settings):
    return fw.BoostingClassifier(flavor=flavor, **{"random_state": 0} | settings)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("flavor", fw.flavors.BY_NAME)
def test_no_flavour_ends_worse_than_its_first_round(flavor, name):
    X, y = TABLES[name]
    first = boosted(flavor, n_estimators=1).fit(X, y).score(X, y)
    for settings in SETTINGS[: -1 if name == "three" else None]:
        model = boosted(flavor, **{"n_estimators": 15} | settings).fit(X, y)
        assert model.score(X, y) >= first - 0.04, settings


def test_a_rate_that_can_only_overshoot_is_replaced_by_one():
    X, y = TABLES["easy"]
    for kind in fw.AdaBoostClassifier, fw.AdaBoostRegressor, fw.BoostingClassifier:
        with pytest.warns(UserWarning, match="learning_rate=2.5 would overshoot"):
            model = kind(learning_rate=2.5, random_state=0).fit(X, y)
        assert (model.predict(X) == kind(random_state=0).fit(X, y).predict(X)).all()


def test_a_fit_that_ends_worse_keeps_its_best_round():
    X, y = TABLES["easy"]
    model = boosted(fw.flavors.Emphasis(on_errors=1)).fit(X, y)
    assert model.n_estimators_ < 100
    assert model.score(X, y) == max(model.staged_score(X, y)) > 0.9


def test_a_flavour_that_only_learns_the_noise_stops_early():
    X, y = make_classification(
        3000, 8, n_informative=5, n_clusters_per_class=1, flip_y=0.4, random_state=0
    )
    first, last = (boosted("infomax", n_estimators=n).fit(X[:600], y[:600]) for n in (1, 60))
    assert last.score(X[600:], y[600:]) > first.score(X[600:], y[600:]) - 0.03


@pytest.mark.parametrize("depth", [None, 3])
@pytest.mark.parametrize("flavor", ["gentle", "discrete", "logit", "brown"])
def test_a_small_noisy_table_does_not_make_probabilities_sure(flavor, depth):
    X, y = make_classification(3400, 8, n_informative=5, flip_y=0.3, random_state=2)
    model = boosted(flavor, estimator=depth and fw.DecisionTreeClassifier(max_depth=depth))
    assert log_loss(y[400:], model.fit(X[:400], y[:400]).predict_proba(X[400:])) < 0.62


@pytest.mark.parametrize("flavor", ["gentle", "real", "discrete", "float", "margin"])
def test_trimming_does_not_stall_a_fit(flavor):
    X, y = make_hastie_10_2(4000, random_state=1)
    whole, trimmed = (boosted(flavor, weight_trimming=share) for share in (0, 0.05))
    scores = [one.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for one in (whole, trimmed)]
    assert scores[1] > scores[0] - 0.02


def test_modest_finds_a_rare_class():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20_000, 8)), random.random(20_000) < 0.004
    X[y, :3] += 2.5
    model = boosted("modest").fit(X[::2], y[::2])
    assert roc_auc_score(y[1::2], model.decision_function(X[1::2])) > 0.97
    assert recall_score(y[1::2], model.predict(X[1::2])) > 0.3
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.004, rel=0.5)


@pytest.mark.parametrize("flavor", ["emphasis", "brown"])
def test_clean_labels_are_learned_and_stay_learned(flavor):
    X, y = make_classification(
        400, 10, n_informative=5, n_clusters_per_class=1, flip_y=0, random_state=0
    )
    scores = list(boosted(flavor, n_estimators=500).fit(X, y).staged_score(X, y))
    assert min(scores[len(scores) // 2 :]) > 0.98


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("learning_rate", [1, 1.9, 5])
def test_the_regressor_does_not_chase_outliers(loss, learning_rate):
    X, y = make_friedman1(500, random_state=0)
    y[::30] += 100
    settings = {"loss": loss, "learning_rate": learning_rate, "random_state": 0}
    first, last = (
        mean_absolute_error(
            y, fw.AdaBoostRegressor(n_estimators=n, **settings).fit(X, y).predict(X)
        )
        for n in (1, 100)
    )
    assert last < 1.5 * first
