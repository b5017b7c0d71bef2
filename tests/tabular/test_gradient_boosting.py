"""The estimators of gradient boosting, as a user meets them."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer, r2_score
from threadpoolctl import threadpool_limits

import fernwood as fw
from fernwood._models.links import softmax

pytestmark = pytest.mark.filterwarnings("ignore:Column .* has a category that training did not see")

Classifier, Regressor = fw.GradientBoostingClassifier, fw.GradientBoostingRegressor
HistClassifier, HistRegressor = fw.HistGradientBoostingClassifier, fw.HistGradientBoostingRegressor
KINDS = [Classifier, Regressor, HistClassifier, HistRegressor]
SHIFTABLE = ["squared_error", "absolute_error", "huber", "quantile"]
LOSSES = [*SHIFTABLE, "poisson", "gamma", "tweedie"]


def table(n_rows=600, seed=0):
    """The columns, the true mean, and the target."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n_rows, 4))
    mean = 2 * X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 0] * X[:, 2]
    return X, mean, mean + random.normal(size=n_rows) / 3


X, MEAN, Y = table()
X_NEW, MEAN_NEW, Y_NEW = table(2000, 1)


def made(kind, n_rounds=None, **parameters):
    if n_rounds:
        parameters["max_iter" if "Hist" in kind.__name__ else "n_estimators"] = n_rounds
    return kind(random_state=0, **parameters)


def target_for(model, y=Y, n_classes=2):
    edges = np.quantile(Y, np.arange(1, n_classes) / n_classes)
    return np.digitize(y, edges) if is_classifier(model) else y


def answers(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture(scope="module", autouse=True)
def scikit_learn_on_one_thread():
    """Its threads wait for each other for seconds on a busy machine."""
    with threadpool_limits(1, "openmp"):
        yield


def with_category(X):
    return pd.DataFrame(X, columns=list("abcd")).assign(b=pd.Categorical((X[:, 1] * 9).round()))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"l2_regularization": 5.0, "max_depth": 3},
        {"loss": "poisson"},
        {"interaction_cst": [[0, 1], [1, 2]]},
        {"early_stopping": True, "validation_fraction": None, "tol": 0.1, "n_iter_no_change": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_trees_are_scikit_learns(parameters, is_weighted):
    rows, weights = X.round(2), 3 * np.exp(X[:, 3]) if is_weighted else None
    rows[::7, 2] = np.nan
    kinds = HistRegressor, sklearn.ensemble.HistGradientBoostingRegressor
    ours, theirs = (made(kind, 20, **parameters).fit(rows, Y + 5, weights) for kind in kinds)
    np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows), rtol=1e-5)
    np.testing.assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-5)


def test_monotonic_trees_fit_as_well_as_scikit_learns():
    kinds = HistRegressor, sklearn.ensemble.HistGradientBoostingRegressor
    ours, theirs = (made(kind, 20, monotonic_cst=[1, -1, 0, 0]).fit(X, Y) for kind in kinds)
    assert ours.score(X, Y) > theirs.score(X, Y) - 0.005


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_probabilities_are_scikit_learns(n_classes):
    rows, y, weights = X.round(2), target_for(Classifier(), Y, n_classes), np.exp(X[:, 3])
    kinds = HistClassifier, sklearn.ensemble.HistGradientBoostingClassifier
    ours, theirs = (made(kind, 8, max_leaf_nodes=4).fit(rows, y, weights) for kind in kinds)
    for method in "predict_proba", "decision_function":
        expected = getattr(theirs, method)(rows)
        np.testing.assert_allclose(getattr(ours, method)(rows), expected, atol=1e-5)
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(rows)), ours.predict_proba(rows))


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_finds_what_it_stands_for(loss):
    random, y, truth = np.random.default_rng(0), Y, MEAN_NEW + (loss == "quantile") * 1.28 / 3
    if loss not in SHIFTABLE:
        y, truth = random.gamma(9, np.exp(MEAN / 2) / 9), np.exp(MEAN_NEW / 2)
    model = made(Regressor, loss=loss, n_members=2).fit(X, y)
    assert r2_score(truth, model.predict(X_NEW)) > 0.9
    assert model.predict(X_NEW).mean() == pytest.approx(truth.mean(), abs=0.15)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", [Regressor, HistRegressor])
def test_a_targets_scale_and_offset_do_not_matter(kind, loss):
    own = {"early_stopping": True, "quantile": 0.8} if kind is HistRegressor else {}
    model = made(kind, 25, loss=loss, n_iter_no_change=5, max_leaf_nodes=6, **own)
    rows, y = with_category(X), (64 * Y).round() + 400
    expected = clone(model).fit(rows, y)
    assert len(list(expected.staged_predict(rows[:1]))) > 15
    for scale, offset in [(2.0**-1000, 0), (2.0**1000, 0), (1, 1e12 * (loss in SHIFTABLE))]:
        predicted = model.fit(rows, y * scale + offset).predict(rows)
        np.testing.assert_allclose((predicted - offset) / scale, expected.predict(rows), 1e-5)
        np.testing.assert_allclose(model.feature_importances_, expected.feature_importances_, 1e-4)
        if kind is Regressor:
            interval = (model.predict_interval(rows) - offset) / scale
            np.testing.assert_allclose(interval, expected.predict_interval(rows), 0.02)


@pytest.mark.parametrize("outlier", [1e6, 1e300])
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_a_robust_loss_ignores_outliers(loss, outlier):
    y = np.where(np.arange(len(Y)) % 50, Y, outlier)
    assert made(Regressor, loss=loss, n_members=2).fit(X, y).score(X_NEW, MEAN_NEW) > 0.9


@pytest.mark.parametrize("alpha", [0.05, 0.9])
def test_a_quantile_has_its_share_of_new_rows_below_it(alpha):
    model = made(Regressor, loss="quantile", alpha=alpha).fit(X, Y)
    assert np.mean(model.predict(X_NEW) > Y_NEW) == pytest.approx(alpha, abs=0.03)


def squared_error(y, scores):
    return scores - y, 1.0, (scores - y) ** 2 / 2


def cross_entropy(y, scores):
    shares = softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]))
    gradients, hessians = shares - np.eye(shares.shape[1])[y], shares * (1 - shares)
    own = slice(None) if scores.ndim == 2 else 1
    return gradients[:, own], hessians[:, own], -np.log(shares[np.arange(len(y)), y])


@pytest.mark.parametrize(("kind", "n_classes"), [(Regressor, 0), (Classifier, 2), (Classifier, 3)])
def test_a_users_copy_of_a_loss_gives_the_same_model(kind, n_classes):
    model = made(kind, 20, max_leaf_nodes=4, n_iter_no_change=10)
    data = X, target_for(model, Y, n_classes), np.exp(X[:, 3])
    own = clone(model).set_params(loss=cross_entropy if n_classes else squared_error).fit(*data)
    np.testing.assert_allclose(answers(own, X), answers(model.fit(*data), X), atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, scores: scores - y, "a tuple of gradients and hessians"),
        (lambda y, scores: (scores[1:], 1), r"of shape \(600,\)"),
        (lambda y, scores: (scores * np.nan, 1), "NaN"),
        (lambda y, scores: (scores - y, -1), "negative hessian"),
        (lambda y, scores: (np.sign(scores - y), 0), "hessians are all 0"),
        (lambda y, scores: (scores - y, 1), "Early stopping needs"),
        (lambda y, scores: (scores - y, 1, 0.5), "for each row"),
    ],
)
def test_a_wrong_loss_is_explained(loss, message):
    with pytest.raises(ValueError, match=message):
        Regressor(loss=loss).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (Regressor(loss="gamma"), {}, "strictly positive"),
        (Regressor(loss="poisson"), {"X_val": X, "y_val": Y}, "y_val has a value"),
        (Regressor(learning_rate=50, n_estimators=99), {}, "lower the learning_rate"),
        (Regressor(interaction_cst=[["e"]]), {}, "not a column"),
        (Regressor(), {"X_val": X}, "y_val was not provided"),
        (Classifier(), {"X_val": X[:2], "y_val": [0, 7]}, "the class 7"),
        (HistRegressor(loss="quantile"), {}, "needs `quantile`"),
    ],
)
def test_what_cannot_work_is_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, 1 * (Y > 0), **arguments)


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_scikit_learns_parameters_are_taken_or_refused_with_advice(kind):
    theirs = getattr(sklearn.ensemble, kind.__name__)().get_params()
    for name in theirs.keys() - kind().get_params():
        with pytest.raises(TypeError, match=f"no parameter '{name}'. [A-Z]"):
            kind(**{name: theirs.pop(name)})
    model = kind(**theirs)
    assert model.fit(X, target_for(model)).score(X_NEW, target_for(model, Y_NEW)) > 0.88


@pytest.mark.parametrize("kind", KINDS)
def test_neither_the_unit_of_weights_nor_rows_without_any_matter(kind):
    model, weights = made(kind, 20), np.arange(len(Y)) % 3
    y, kept = target_for(model), weights > 0
    expected = answers(model.fit(X[kept], y[kept], weights[kept]), X)
    for unit in 2.0**-300, 2.0**90:
        np.testing.assert_array_equal(answers(model.fit(X, y, unit * weights), X), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_heavy_rows_outweigh_light_ones(kind):
    model, is_heavy = made(kind), np.arange(len(Y)) % 2 == 0
    model.fit(X, target_for(model, np.where(is_heavy, Y, -Y)), np.where(is_heavy, 1e20, 1e-20))
    assert model.score(X_NEW, target_for(model, Y_NEW)) > 0.85


def test_class_weights_are_row_weights():
    y = Y > 2
    expected = made(Classifier, 20).fit(X, y, np.where(y, 5, 1)).predict_proba(X)
    found = made(Classifier, 20, class_weight={True: 5, False: 1}).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("n_rows", [3000, 600])
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("n_levels", [2, 4, 12])
def test_the_exclusive_or_of_two_categories_is_learned(n_levels, noise, n_rows):
    random = np.random.default_rng(0)
    codes, sides = random.integers(n_levels, size=(5000, 2)), random.permutation(n_levels) % 2
    truth = sides[codes[:, 0]] ^ sides[codes[:, 1]]
    y = truth ^ (random.random(5000) < noise)
    model = made(Classifier, categorical_features=[0, 1]).fit(codes[:n_rows], y[:n_rows])
    assert model.score(codes[3000:], truth[3000:]) > 0.93


def test_a_thousand_categories_are_learned_and_a_new_one_is_average():
    random = np.random.default_rng(0)
    codes, effects = random.integers(1000, size=(8000, 1)), random.normal(size=1000)
    y = effects[codes[:, 0]] + random.normal(size=8000) / 2
    model = made(Regressor, categorical_features=[0], n_members=2).fit(codes, y)
    assert model.score(np.arange(1000)[:, None], effects) > 0.9
    assert abs(model.predict([[5000]])[0]) < 0.5


@pytest.mark.parametrize(
    ("kind", "loss"), [(Classifier, "log_loss"), *((Regressor, loss) for loss in LOSSES[:5])]
)
def test_predictions_are_monotonic(kind, loss):
    model = made(kind, 20, loss=loss, n_members=2, monotonic_cst={"a": 1, "d": -1})
    model.fit(with_category(X), target_for(model, Y + X[:, 3] ** 2 - X[:, 3]) + 9)
    rows, steps = with_category(X[:50].repeat(40, axis=0)), np.tile(np.linspace(-1, 1, 40), 50)
    for name, sign in model.monotonic_cst.items():
        changes = sign * np.diff(answers(model, rows.assign(**{name: steps})).reshape(50, 40))
        assert changes.min() > -1e-12 and changes.sum() > 5


def test_columns_that_may_not_interact_add_up_even_through_an_encoding():
    rows = with_category(X)
    model = made(Regressor, 50, interaction_cst=[["a", "c", "d"]]).fit(rows, Y + X[:, 0] * X[:, 1])
    change = model.predict(rows.assign(b=rows.b[0])) - model.predict(rows.assign(b=rows.b[1]))
    assert np.ptp(change) < 1e-9 < abs(change[0])


def test_groups_are_held_out_whole_and_so_are_copies():
    groups = np.arange(1200) // 6
    rows, y = X[groups], np.random.default_rng(0).normal(size=200)[groups]
    blurred = rows + np.random.default_rng(1).normal(size=rows.shape) / 1000
    assert made(Regressor, 50, n_iter_no_change=9).fit(blurred, y).held_out_score_ > 0.3
    assert made(Regressor).fit(blurred, y, groups=groups).held_out_score_ < 0.1
    assert made(Regressor).fit(rows, y).held_out_score_ < 0.1


@pytest.mark.parametrize("n_groups", [1, 2, 3])
def test_fewer_groups_than_members_do_not_boost_for_ever(n_groups):
    model = made(Regressor).fit(X, Y, groups=np.arange(len(Y)) % n_groups)
    assert model.n_estimators_ < 1500
    assert model.score(X_NEW, Y_NEW) > 0.85


def test_the_fit_stops_on_x_val_and_reports_its_score():
    rows, new = with_category(X), with_category(X_NEW)
    model = made(Regressor).fit(rows, Y, X_val=new, y_val=Y_NEW)
    assert model.held_out_score_ == pytest.approx(model.score(new, Y_NEW))
    assert model.n_estimators_ > 50
    assert model.fit(rows, Y, X_val=new, y_val=-Y_NEW).n_estimators_ <= 20


@pytest.mark.parametrize(
    ("kind", "n_classes", "scoring"),
    [
        (HistRegressor, 0, "neg_mean_absolute_error"),
        (HistClassifier, 2, "roc_auc"),
        (HistClassifier, 3, "neg_log_loss"),
        (HistClassifier, 3, "f1_macro"),
        (HistClassifier, 2, get_scorer("neg_brier_score")),
    ],
    ids=str,
)
def test_the_validation_scores_are_those_of_the_model(kind, n_classes, scoring):
    model, weights = made(kind, 6, scoring=scoring), np.exp(Y_NEW)
    y, y_new = (3 + 2 * target_for(model, one, n_classes) for one in (Y, Y_NEW))
    model.fit(X, y, X_val=X_NEW, y_val=y_new, sample_weight_val=weights)
    expected = get_scorer(scoring)(model, X_NEW, y_new, sample_weight=weights)
    assert model.validation_score_[-1] == pytest.approx(expected)
    assert model.train_score_[-1] == pytest.approx(get_scorer(scoring)(model, X, y))
    assert len(model.validation_score_) == model.n_iter_ + 1 == 7


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_a_stage_is_a_shorter_fit_and_a_warm_start_a_longer_one(kind, n_classes):
    short, long = (made(kind, count, learning_rate=0.2) for count in (4, 9))
    rows, y = with_category(X).assign(d=X[:, 3].round(2).astype(str) + "m"), Y
    y = target_for(short, y, n_classes)
    short.fit(rows, y), long.fit(rows, y)
    for name in "predict", "predict_proba", "decision_function":
        if hasattr(short, name):
            stages = list(getattr(long, "staged_" + name)(rows))
            assert len(stages) == 9
            np.testing.assert_allclose(stages[3], getattr(short, name)(rows), atol=1e-12)
    short = pickle.loads(pickle.dumps(short)).set_params(**long.get_params() | {"warm_start": True})
    for _ in range(2):
        np.testing.assert_allclose(answers(short.fit(rows, y), rows), answers(long, rows), 0, 1e-6)
    with pytest.raises(ValueError, match="the rows, weights and loss of the first fit"):
        short.fit(rows, y[::-1])


def test_a_warm_start_claims_no_held_out_score_and_no_intervals():
    model = made(Regressor, warm_start=True).fit(X, Y)
    n_rounds = model.n_estimators_
    assert model.fit(X, Y).n_estimators_ > n_rounds
    assert not hasattr(model, "held_out_score_")
    with pytest.raises(ValueError, match="no held-out errors"):
        model.predict_interval(X)


@pytest.mark.parametrize("kind", KINDS)
def test_threads_change_no_bit(kind):
    rows, _, y = table(12_000)
    own = {} if "Hist" in kind.__name__ else {"n_members": 2}
    model = made(kind, 10, n_iter_no_change=5, **own)
    rows, y = with_category(rows), target_for(model, y, 3)
    one, *others = (answers(model.set_params(n_jobs=n).fit(rows, y), rows) for n in (1, 2, 5))
    np.testing.assert_array_equal(others, [one, one])


@pytest.mark.parametrize("model", [Regressor(n_members=2), HistRegressor(max_iter=7)], ids=repr)
def test_progress_is_shown_only_if_asked_for(model, capsys):
    model.fit(X, Y)
    assert capsys.readouterr() == ("", "")
    clone(model).set_params(verbose=1).fit(X, Y)
    assert "Boosting" in "".join(capsys.readouterr())


def test_a_wide_sparse_table_gives_predictions_and_intervals():
    random = np.random.default_rng(0)
    words = sparse.random_array((1500, 500), density=0.004, random_state=random)
    rows = sparse.hstack([words, X_NEW[:1500] * (random.random((1500, 4)) < 0.1)], "csr")
    y = rows[:, -4:].sum(axis=1) + random.normal(size=1500) / 20
    for given in {}, {"X_val": rows[900:1200].toarray(), "y_val": y[900:1200]}:
        model = made(Regressor, n_members=2).fit(rows[:900], y[:900], **given)
        assert model.score(rows[1200:], y[1200:]) > 0.75
        interval = model.predict_interval(rows[1200:])
        np.testing.assert_allclose(interval, model.predict_interval(rows[1200:].toarray()))


@pytest.mark.parametrize(
    "parameters", [{}, {"n_estimators": 100, "quantiles": True}, {"loss": "gamma"}], ids=str
)
def test_intervals_cover_their_share_where_noise_is_low_and_where_it_is_high(parameters):
    rows, mean, y = table(7000)
    y, is_noisy = 20 + mean + (y - mean) * np.exp(1.5 * rows[:, 3]), rows[2000:, 3] > 0
    model = made(Regressor, **parameters).fit(rows[:2000], y[:2000])
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(rows[2000:], coverage).T
        is_covered = (low <= y[2000:]) & (y[2000:] <= high)
        assert is_covered.mean() == pytest.approx(coverage, abs=0.04)
        for half in is_noisy, ~is_noisy:
            assert is_covered[half].mean() == pytest.approx(coverage, abs=0.08)
    assert np.diff(model.predict_quantiles(rows, np.linspace(0, 1, 9))).min() >= 0
    assert model.predict_quantiles(rows, 0.5).shape == (7000,)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rows", [X[:1], np.ones((60, 2)), np.full((60, 2), np.nan), sparse.csr_array((60, 2))]
)
def test_a_table_that_tells_nothing_gives_the_mean(kind, rows):
    model, y = made(kind), 1 * (np.arange(rows.shape[0]) % 3 == 0)
    model = pickle.loads(pickle.dumps(model.fit(rows, y)))
    found = model.predict_proba(rows)[:, -1] if is_classifier(model) else model.predict(rows)
    np.testing.assert_allclose(found, y.mean(), atol=0.03)
    assert not model.feature_importances_.any()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_constant_target_is_predicted(loss):
    model = made(Regressor, loss=loss).fit(X[:99], np.full(99, 7.0))
    np.testing.assert_allclose(np.c_[model.predict(X), model.predict_interval(X)], 7)


def test_many_classes_and_one_of_a_single_row():
    random, y = np.random.default_rng(0), np.r_[np.arange(480) % 24, 24]
    rows = 9 * random.normal(size=(25, 4))[y] + random.normal(size=(481, 4))
    model = made(Classifier, 60, n_iter_no_change=10).fit(rows, y)
    assert model.n_trees_per_iteration_ == 25
    assert model.held_out_score_ > 0.9
    assert model.predict_proba(rows)[:, -1].argmax() == 480


def test_too_many_rows_times_classes_are_refused():
    with pytest.raises(ValueError, match="500,000,000 rows times classes"):
        Classifier().fit(np.zeros((600_000, 1)), np.arange(600_000) % 900)


@pytest.mark.parametrize("n_members", [1, 4])
def test_an_interruption_ends_the_fit_and_its_threads(n_members):
    rows, _, y = table(20_000)
    calls = iter(range(1_000_000))

    def interrupted(y, scores):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return squared_error(y, scores)

    model = made(Regressor, 100_000, loss=interrupted, n_members=n_members, n_jobs=4)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, y)
    assert next(calls) < 1000
    assert model.set_params(n_estimators=50).fit(rows, y).score(rows, y) > 0.9


def test_a_flag_is_paired_with_a_column_of_many_categories():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.integers(0, 2, 6000), rng.integers(0, 300, 6000)]
    labels = rows[:, 0] ^ rng.integers(0, 2, 300)[rows[:, 1]]
    model = fw.GradientBoostingClassifier(
        categorical_features=[0, 1], n_estimators=50, random_state=0
    )
    assert model.fit(rows[:5000], labels[:5000]).score(rows[5000:], labels[5000:]) > 0.97


def test_a_long_fit_holds_two_bytes_a_cell_and_64_a_row():
    random = np.random.default_rng(0)
    X, y = random.random((300_000, 32)), random.random(300_000) < 0.5
    model = fw.HistGradientBoostingClassifier(max_iter=1, max_leaf_nodes=4, n_jobs=1)
    model.set_params(early_stopping=False).fit(X[:500], y[:500])
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.size + 64 * len(X)


def test_two_classes_get_the_same_probabilities_in_any_batch():
    logits = np.random.default_rng(0).normal(size=(200, 2)) * np.geomspace(1e-3, 1e3, 200)[:, None]
    assert np.array_equal(softmax(logits), np.vstack([softmax(row[None]) for row in logits]))
