"""Weak learners and options of `BoostingClassifier`."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from saved.make import table
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_circles, make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from support.twins import CATEGORY_COLUMNS, awkward_table

import fernwood as fw
from fernwood import storage
from fernwood._engine.boosting import parts
from fernwood._engine.boosting.learners import binning, factory
from fernwood._io.model_file import write_state

POOLS = [getattr(fw.learners, name) for name in fw.learners.__all__]
OWN_LEARNERS = [
    None,
    fw.DecisionTreeClassifier(max_depth=3, criterion="entropy"),
    fw.DecisionTreeRegressor(max_leaf_nodes=5, splitter="random"),
    fw.RandomForestClassifier(2, max_depth=2),
    *(pool(50) for pool in POOLS),
]
X, Y = make_classification(600, 8, n_informative=5, flip_y=0.1, random_state=0)


def boosted(*arguments, **settings):
    return fw.BoostingClassifier(*arguments, random_state=0, **settings)


def checkerboard(n_points, seed):
    points = np.random.default_rng(seed).random((n_points, 2))
    return points, (3 * points).astype(int).sum(axis=1) % 2


@pytest.mark.parametrize(
    ("learner", "flavor"),
    [*((pool(50), "gentle") for pool in POOLS), (POOLS[0](50), "kl")],
    ids=repr,
)
def test_a_trial_fit_leaves_the_real_one_its_own_standardisation(learner, flavor):
    points = np.random.default_rng(0).normal(size=(3, 120, 2))[2]
    points[2] *= 300  # so that the deviations depend on whether the trial has this row
    y = points.sum(axis=1) > 0.3
    model = boosted(learner, flavor, 30).fit(points, y)
    assert model.score(points, y) > 0.97
    assert log_loss(y, model.predict_proba(points)) < 0.3


@pytest.mark.parametrize("pool", POOLS)
def test_pools_learn_a_checkerboard(pool):
    model = boosted(pool(200), "discrete", 80).fit(*checkerboard(800, 0))
    assert model.score(*checkerboard(1000, 1)) > 0.88


def test_many_candidates_take_little_memory_and_find_the_best_shape():
    points, y = make_circles(100, noise=0.02, factor=0.7, random_state=0)
    model = boosted(fw.learners.RandomProjections(10), n_estimators=1).fit(points, y)  # compiles
    tracemalloc.start()
    model.set_params(estimator__n_candidates=100_000).fit(points, y := points @ [2, 1] > 0.3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8e6  # the responses of all candidates would take 80 MB
    assert model.score(points, y) == 1


@pytest.mark.parametrize("flavor", ["gentle", "discrete", "logit", "reweight", "kl"])
@pytest.mark.parametrize("learner", OWN_LEARNERS, ids=repr)
def test_own_learners_take_gaps_levels_and_dates_and_are_saved(learner, flavor, tmp_path):
    frame, labels = table()[0], table()[1]["Classifier"]
    model = boosted(learner, flavor, 15).fit(frame, labels)
    assert model.score(frame, labels) > 0.8
    fw.save(model, tmp_path / "model.fw")
    loaded, novel = fw.load(tmp_path / "model.fw"), frame.assign(colour="pink")
    assert (loaded.predict_proba(novel) == model.predict_proba(novel)).all()
    assert fw.describe(loaded) == fw.describe(model)


def test_one_stump_takes_subsets_of_levels_and_missing_values():
    levels, gappy = pd.DataFrame({"x": list("abcd")}), [[np.nan], [np.nan], [3], [4], [5], [6]]
    for model in (boosted(n_estimators=1), fw.AdaBoostClassifier(n_estimators=1)):
        assert model.fit(levels, [0, 1, 0, 1]).score(levels, [0, 1, 0, 1]) == 1
        assert model.fit(gappy, [0, 0, 0, 1, 1, 1]).score(gappy, [0, 0, 0, 1, 1, 1]) == 1


@pytest.mark.parametrize("flavor", ["gentle", "discrete", "logit"])
@pytest.mark.parametrize(
    "learner", [SVC(gamma=20), KNeighborsClassifier(), make_pipeline(SVC(gamma=20))], ids=repr
)
def test_foreign_members(learner, flavor):
    model = boosted(learner, flavor, 15, max_samples=60).fit(*checkerboard(500, 0))
    points, y = checkerboard(500, 1)
    first, *_, last = model.staged_score(points, y)
    assert last > max(first, 0.85)
    assert (pickle.loads(pickle.dumps(model)).predict(points) == model.predict(points)).all()


def test_members_get_weights_if_they_take_them_and_else_a_weighted_sample():
    seen = []

    class Weighted(SVC):
        def fit(self, X, y, sample_weight=None):
            seen.append((len(X), np.average(y, weights=sample_weight)))
            return super().fit(X, y, sample_weight)

    class Unweighted(Weighted):
        def fit(self, X, y):
            return super().fit(X, y)

    weights = 1 + 8 * Y
    for learner in (Weighted(), Unweighted()):
        boosted(learner, n_estimators=1).fit(X, Y, weights)
    share = np.average(Y, weights=weights)
    assert seen == [(600, pytest.approx(share)), (600, pytest.approx(share, abs=0.04))]


def test_foreign_members_see_the_frame_and_are_not_saved(tmp_path):
    frame, y = pd.DataFrame({"colour": list("rgb") * 20}), list("xyz") * 20
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]))
    for flavor, last in [("discrete", LogisticRegression()), ("logit", Ridge())]:
        model = boosted(make_pipeline(encoder, last), flavor, 3).fit(frame, y)
        assert model.score(frame, y) == 1
    with pytest.raises(TypeError, match=r"Pipeline.*pickle"):
        fw.save(model, tmp_path / "model.fw")


@pytest.mark.parametrize(
    ("learner", "coder"), [(None, "BinnedColumns"), (OWN_LEARNERS[1], "rank_matrix")]
)
def test_the_table_is_coded_once(learner, coder, monkeypatch):
    calls, code = [], getattr(factory, coder)
    monkeypatch.setattr(factory, coder, lambda *arguments: calls.append(1) or code(*arguments))
    boosted(learner, n_estimators=5).fit(X, np.arange(600) % 3)
    assert calls == [1]


def test_the_learning_rate_scales_steps_and_stages_are_shorter_models():
    whole, slow = (boosted(None, "discrete", 10, learning_rate=r).fit(X, Y) for r in (1, 0.1))
    assert slow.estimator_weights_[0] == pytest.approx(whole.estimator_weights_[0] / 10)
    errors = slow.estimator_errors_
    assert slow.estimator_weights_ == pytest.approx(0.05 * np.log((1 - errors) / errors))
    fourth = list(whole.staged_decision_function(X))[3]
    assert boosted(None, "discrete", 4).fit(X, Y).decision_function(X) == pytest.approx(fourth)


def test_trimming_hides_rows_but_costs_little():
    sizes = []

    class Counted(fw.DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            sizes.append(len(X))
            return super().fit(X, y, sample_weight)

    boosted(Counted(max_depth=2), n_estimators=20, weight_trimming=0.1).fit(X, Y)
    assert sizes[0] == 600
    assert sizes[-1] < 450
    whole, trimmed = (boosted(weight_trimming=share).fit(X[::2], Y[::2]) for share in (0, 0.05))
    assert trimmed.score(X[1::2], Y[1::2]) > whole.score(X[1::2], Y[1::2]) - 0.03


def test_early_stopping_keeps_the_best_round():
    model = boosted(n_estimators=1000, n_iter_no_change=15, validation_fraction=0.3).fit(X, Y)
    losses = model.validation_losses_
    assert losses[model.n_estimators_ - 1] <= losses.min() + model.tol
    assert len(model.validation_losses_) == model.n_estimators_ + 15
    assert not hasattr(model.set_params(n_iter_no_change=None).fit(X, Y), "validation_losses_")


def test_early_stopping_sees_progress_on_a_rare_class():
    X, y = make_classification(12000, n_informative=8, weights=[0.9], class_sep=0.7, random_state=1)
    model = boosted(n_estimators=100, learning_rate=0.3, n_iter_no_change=10).fit(X[::2], y[::2])
    assert roc_auc_score(y[1::2], model.decision_function(X[1::2])) > 0.75


@pytest.mark.parametrize("learner", [fw.DecisionTreeClassifier(), KNeighborsClassifier(1)])
def test_held_out_rows_teach_nothing(learner):
    noise = np.random.default_rng(0).integers(2, size=600)
    model = boosted(learner, n_iter_no_change=3, validation_fraction=0.5).fit(X, noise)
    assert model.validation_losses_.min() > 0.65


@pytest.mark.parametrize(
    "model",
    [
        fw.AdaBoostClassifier(fw.DecisionTreeClassifier(max_depth=4), random_state=0),
        boosted(None, "gentle", 30),
        boosted(None, "logit", 30),
    ],
    ids=repr,
)
def test_probabilities_of_ten_classes_mean_something(model):
    pixels, digits = load_digits(return_X_y=True)
    probabilities = model.fit(pixels[::2], digits[::2]).predict_proba(pixels[1::2])
    assert log_loss(digits[1::2], probabilities) < 0.5
    accuracy = model.score(pixels[1::2], digits[1::2])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


@pytest.mark.parametrize("flavor", ["gentle", "real", "logit", "anyboost"])
def test_probabilities_reach_the_shares_of_the_classes(flavor):
    x, y = np.repeat([[0], [1]], 100, axis=0), np.repeat([0, 1, 2] * 2, [70, 20, 10, 10, 30, 60])
    probabilities = boosted(flavor=flavor).fit(x, y).predict_proba([[0], [1]])
    np.testing.assert_allclose(probabilities, [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], atol=0.01)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("learner", "flavor"),
    [
        (None, "gentle"),
        (None, "entropy"),
        (None, "infomax"),
        (fw.DecisionTreeClassifier(max_depth=3, max_features=5), "logit"),
        (fw.learners.RandomGaussians(300), "discrete"),
    ],
)
def test_threads_change_no_bit(learner, flavor, n_classes):
    X, y = make_classification(7000, 30, n_informative=9, n_classes=n_classes, random_state=0)
    models = (boosted(learner, flavor, 3, max_samples=0.5, n_jobs=n_jobs) for n_jobs in (1, 3))
    one, several = (model.fit(X, y).decision_function(X) for model in models)
    assert (one == several).all()


def test_importances_find_the_column_that_matters():
    for flavor in ("gentle", "discrete", "logit", "entropy"):
        model = boosted(flavor=flavor, n_estimators=10).fit(X, np.digitize(X[:, 3], [-1, 1]))
        # Histograms cut between bins, and then chase one bin's stray rows through other columns.
        assert model.feature_importances_[3] > (0.7 if flavor == "entropy" else 0.95)
    assert not hasattr(boosted(SVC(), n_estimators=2).fit(X, Y), "feature_importances_")


@pytest.mark.parametrize(
    ("learner", "flavor"),
    [(None, "kl"), (None, "infomax"), (None, "reweight"), *((one(), "gentle") for one in POOLS)],
)
def test_importances_of_shapes_and_ferns(learner, flavor):
    points = np.random.default_rng(0).normal(size=(400, 10))
    importances = boosted(learner, flavor, 5).fit(points, points[:, 3] > 0).feature_importances_
    assert importances.argmax() == 3
    assert importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("learner", [None, OWN_LEARNERS[1], POOLS[1](20)], ids=repr)
def test_members_add_up_to_the_scores(learner):
    frame, labels = table()[0], table()[1]["Classifier"]
    model = boosted(learner, "gentle", 4, learning_rate=0.5).fit(frame, labels == "low")
    outputs = [member.predict(frame) for member in model.estimators_]
    assert model.estimator_weights_ @ outputs == pytest.approx(model.decision_function(frame))
    assert np.shape(model.fit(frame, labels).estimators_) == model.estimator_weights_.shape
    model.set_params(flavor="discrete", n_estimators=1).fit(frame, labels)
    assert (model.estimators_[0].predict(frame) == model.predict(frame)).all()


@pytest.mark.parametrize("flavor", [fw.flavors.Gentle, fw.flavors.Real, fw.flavors.Discrete])
def test_rescaled_weights_give_the_model_of_fresh_ones(flavor):
    class Fresh(flavor):
        def weigh(self, run):
            return -run.margins, run.y

    points, signal = awkward_table(np.random.default_rng(0), 3000)
    weights = np.random.default_rng(1).lognormal(size=3000)
    quick, plain = (
        boosted(None, one(), 150, categorical_features=CATEGORY_COLUMNS)
        .fit(points, signal > 1, weights)
        .decision_function(points)
        for one in (flavor, Fresh)
    )
    np.testing.assert_allclose(quick, plain, atol=1e-9)


@pytest.mark.parametrize(("flavor", "trimming"), [("gentle", 0), ("gentle", 0.3), ("logit", 0)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_table_in_parts_gives_the_model_of_a_whole_one(flavor, trimming, n_classes, monkeypatch):
    points, signal = awkward_table(np.random.default_rng(0), 30_001)
    model = boosted(
        None, flavor, 12, categorical_features=CATEGORY_COLUMNS, weight_trimming=trimming
    )

    def scores(n_jobs):
        model.set_params(n_jobs=n_jobs).fit(points, np.digitize(signal, [1, 2][: n_classes - 1]))
        return model.decision_function(points)

    whole = scores(1)
    monkeypatch.setattr(parts, "_FEWEST_ROWS", 3000)
    monkeypatch.setattr(binning, "_VALUES_FOR_THREADS", 0)
    assert len(parts.parts_of(len(points))) == 8
    np.testing.assert_allclose(in_parts := scores(1), whole, atol=1e-9)
    for n_jobs in (2, 7):
        np.testing.assert_array_equal(scores(n_jobs), in_parts)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_stumps_predict_together_as_they_do_one_by_one(n_classes):
    points = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    model = boosted(n_estimators=50).fit(points, (Y + (X[:, 0] > 0)) % n_classes)
    many = np.tile(points, (70, 1))[:-1]
    *_, last = model.staged_decision_function(many)
    assert (model.set_params(n_jobs=3).decision_function(many) == last).all()


def test_settings_of_flavours_and_pools_can_be_searched():
    grid = {"flavor__beta": [0.5], "estimator__n_candidates": [1, 100]}
    search = GridSearchCV(boosted(POOLS[0](), "weight", 5), grid, cv=2).fit(X, Y)
    assert search.best_params_["estimator__n_candidates"] == 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flavor": "mild"}, "'gentle'"),
        ({"flavor": fw.flavors.Gentle}, r"flavor=Gentle\(\)"),
        ({"estimator": SVC}, r"estimator=SVC\(\)"),
        ({"flavor": fw.flavors.Brown(target_error=2)}, "'target_error' parameter of Brown"),
        ({"estimator": POOLS[0](0)}, "n_candidates"),
        ({"estimator": fw.DecisionTreeClassifier(max_depth=0)}, "max_depth"),
        ({"estimator": SVC(), "categorical_features": [0]}, "data frame"),
        ({"n_iter_no_change": 2, "validation_fraction": 0.0}, "holds out no row"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        boosted(**settings).fit(X, Y)


def arrays_in(parts):
    for name, part in parts.items():
        if isinstance(part, dict):
            yield from arrays_in(part)
        elif isinstance(part, np.ndarray) and part.size:
            yield parts, name


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        boosted(None, "gentle", 3),
        boosted(None, "entropy", 3),
        boosted(None, "reweight", 3),
        boosted(None, "kl", 3),
        boosted(POOLS[1](5), "discrete", 3),
        fw.AdaBoostClassifier(n_estimators=3, random_state=0),
        fw.AdaBoostRegressor(n_estimators=3, random_state=0),
    ],
    ids=repr,
)
def test_wrong_arrays_with_a_right_checksum_never_lead_a_kernel_astray(model, tmp_path):
    (frame, targets), rng, n_refused = table(), np.random.default_rng(0), 0
    model.fit(frame, targets["Regressor" if "Regressor" in repr(model) else "Classifier"])
    for _ in range(150):
        state = storage._state_of(model, "")
        places = list(arrays_in({name: state["learned"][name] for name in ("chains", "space")}))
        arrays, name = places[rng.integers(len(places))]
        array = arrays[name] = arrays[name].copy()
        if rng.random() < 0.2:
            arrays[name] = [array[:-1], array.astype("i8"), None][rng.integers(3)]
        else:
            array.flat[rng.integers(array.size)] = rng.choice([0, 1, 2, 70, 255])
        write_state(tmp_path / "model.fw", state, storage._to_plain)
        try:
            loaded = fw.load(tmp_path / "model.fw")
        except ValueError:
            n_refused += 1
        else:
            for one in filter(None, [loaded, *np.ravel(loaded.estimators_)]):
                assert len(one.predict(frame)) == len(frame)
            assert len(list(loaded.staged_predict(frame))) == fw.describe(loaded)["n_rounds"]
    assert n_refused > 30
