"""Each flavour's defining property, and what they must all do."""

import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import erf, expit, softmax
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from support.twins import CATEGORY_COLUMNS, awkward_table, into_classes

import fernwood as fw
from fernwood.flavors import BY_NAME

X, SIGNAL = awkward_table(np.random.default_rng(0), 400)
UNSEEN, UNSEEN_SIGNAL = awkward_table(np.random.default_rng(1), 400)
Y = 2 * into_classes(SIGNAL, 2) - 1
THREE = into_classes(SIGNAL, 3)

every_flavor = pytest.mark.parametrize("flavor", BY_NAME)


def fit(flavor, y=Y, n_estimators=20, X=X, **settings):
    levels = CATEGORY_COLUMNS if X.shape[1] > max(CATEGORY_COLUMNS) else None
    settings = {"categorical_features": levels, "random_state": 0} | settings
    return fw.BoostingClassifier(flavor=flavor, n_estimators=n_estimators, **settings).fit(X, y)


def scores(flavor, **settings):
    return fit(flavor, **settings).decision_function(X)


def rounds_of(name, y=Y, n_estimators=20, X=X, estimator=None, **settings):
    """What the run held after each round."""
    rounds = []

    class Watched(BY_NAME[name]):
        _overfits = False

        def revise(self, run):
            super().revise(run)
            names = ["weights", "cells", "outputs", "scores", "steps", "error"]
            seen = {name: np.copy(getattr(run, name)) for name in names}
            rounds.append(SimpleNamespace(**seen, notes=vars(self).copy(), member=run.members[-1]))

    fit(Watched(**settings), y, n_estimators, X, estimator=estimator)
    return rounds


def sides_by_cell(one, weights=None):
    weights = one.weights if weights is None else weights
    return [np.bincount(one.cells, weights * (side == Y))[one.cells] for side in (-1, 1)]


def normalised(weights):
    return pytest.approx(weights / weights.sum())


def falls(losses):
    return (np.diff(losses) <= 1e-12).all() and losses[-1] < losses[0]


def exponential_losses(rounds):
    return [np.exp(-Y * one.scores).mean() for one in rounds]


def test_schapire_is_a_majority_of_three_filtered_learners():
    first, second, third = rounds = rounds_of("schapire", n_estimators=8)
    assert second.weights[first.outputs != Y].sum() == pytest.approx(0.5)
    assert third.weights == normalised(1.0 * (first.outputs != second.outputs))
    majority = np.sign(sum(one.outputs for one in rounds))
    assert (fit("schapire", n_estimators=3).predict(X) == majority).all()
    worst = max(one.error for one in rounds)
    assert np.mean(majority != Y) <= 3 * worst**2 - 2 * worst**3


def test_schapire_recurses():
    outputs = np.array([one.outputs for one in rounds_of("schapire", n_estimators=9)])
    majority = np.sign(np.sign(outputs.reshape(3, 3, -1).sum(axis=1)).sum(axis=0))
    assert (fit("schapire", n_estimators=9).predict(X) == majority).all()


@pytest.mark.parametrize(
    ("name", "y", "chance"),
    [("discrete", Y, 1 / 2), ("discrete", THREE, 2 / 3), ("m1", THREE, 0.5)],
)
def test_the_last_voter_is_left_at_chance(name, y, chance):
    rounds = rounds_of(name, y, 10, estimator=fw.DecisionTreeClassifier(max_depth=3))
    errors = [new.weights[old.outputs != y].sum() for old, new in itertools.pairwise(rounds)]
    assert errors == pytest.approx([chance] * 9)


def test_discrete_meets_its_bound():
    errors = fit("discrete").estimator_errors_
    bound = np.prod(2 * np.sqrt(errors * (1 - errors)))
    assert np.exp(-Y * scores("discrete")).mean() == pytest.approx(bound)


def test_m1_says_when_its_members_are_too_weak():
    with pytest.warns(UserWarning, match="too weak for M1"):
        assert fit("m1", into_classes(SIGNAL, 10)).n_estimators_ == 1


def test_real_gives_half_the_log_odds():
    for one in (rounds := rounds_of("real")):
        negative, positive = np.add(sides_by_cell(one), 1 / len(Y))
        assert one.outputs == pytest.approx(np.log(positive / negative) / 2)
    assert falls(exponential_losses(rounds))


def test_gentle_gives_the_weighted_mean():
    for one in (rounds := rounds_of("gentle")):
        negative, positive = sides_by_cell(one)
        assert one.outputs == pytest.approx((positive - negative) / (positive + negative))
    assert falls(exponential_losses(rounds))


def test_modest_discounts_by_the_inverted_weights():
    for one in (rounds := rounds_of("modest")):
        negative, positive = sides_by_cell(one)
        inverted = sides_by_cell(one, (1 - one.weights) / (len(Y) - 1))
        values = positive * (1 - inverted[1]) - negative * (1 - inverted[0])
        assert one.outputs == pytest.approx(values * (values * (positive - negative) > 0))
    assert falls(exponential_losses(rounds))


def test_logit_takes_newton_steps():
    rounds = rounds_of("logit", n_estimators=5, max_response=100)
    assert rounds[0].scores == pytest.approx(scores("gentle", n_estimators=1))
    for old, new in itertools.pairwise(rounds):
        p = expit(2 * old.scores)
        newton = np.bincount(new.cells, (Y > 0) - p) / np.bincount(new.cells, p * (1 - p))
        assert new.outputs == pytest.approx(newton[new.cells] / 2)


def test_logit_couples_its_classes():
    rounds = rounds_of("logit", THREE, n_estimators=2, max_response=100)
    shares = softmax([one.scores for one in rounds[:3]], axis=0)
    for p, one in zip(shares, rounds[3:], strict=True):
        assert one.weights == normalised(p * (1 - p))


def test_logit_keeps_both_sides_weights_when_a_share_rounds_to_one():
    x = np.arange(30.0)[:, None]
    rounds = rounds_of("logit", x[:, 0] // 10, 60, x, fw.DecisionTreeRegressor(max_depth=2))
    assert softmax([one.scores for one in rounds[-3:]], axis=0).max(axis=0).min() == 1
    # A row weighs 2 where its class is boosted, and 1 for each of the two others.
    assert rounds[-3].weights[:10].sum() == pytest.approx(0.5)


def exponential(y, scores):
    return np.exp(-y * scores)


def test_anyboost_with_the_exponential_loss_is_adaboost():
    by_gradient = fw.flavors.AnyBoost(gradient=lambda y, scores: -y * exponential(y, scores))
    for flavor in (fw.flavors.AnyBoost(exponential), by_gradient):
        assert scores(flavor) == pytest.approx(scores("discrete"), abs=1e-6)


def test_anyboost_descends_a_users_loss():
    def savage(y, scores):
        return expit(-2 * y * scores) ** 2

    model = fit(fw.flavors.AnyBoost(savage))
    assert falls([savage(Y, stage).mean() for stage in model.staged_decision_function(X)])
    with pytest.raises(ValueError, match="finite number for each row"):
        fit(fw.flavors.AnyBoost(lambda y, scores: savage(y, scores).mean()))


@pytest.mark.parametrize(
    "loss",
    [lambda y, scores: 1 - np.tanh(y * scores), lambda y, scores: np.maximum(1 - y * scores, 0)],
    ids=["tanh", "hinge"],
)
def test_anyboost_gets_past_kinks_and_endless_slopes(loss, tmp_path):
    model = fit(fw.flavors.AnyBoost(loss), n_estimators=60)
    first, *_, last = (loss(Y, one).mean() for one in model.staged_decision_function(X))
    assert last < 0.7 * first
    assert model.score(X, Y) > fit("discrete").score(X, Y)
    with pytest.raises(TypeError, match=r"model's flavor\.loss is"):
        fw.save(model, tmp_path / "model.fw")


def test_anyboost_says_what_is_wrong_with_a_loss():
    with pytest.warns(UserWarning, match="its loss is flat"):
        assert (
            fit(fw.flavors.AnyBoost(lambda y, scores: 1.0 * (y * scores <= 0))).n_estimators_ == 1
        )
    with pytest.raises(ValueError, match=r"a function of \(y, scores\)"):
        fit(fw.flavors.AnyBoost(lambda margins: np.exp(-margins)))


def test_margin_descends_within_the_convex_hull():
    rounds = rounds_of("margin")
    assert falls([np.logaddexp(0, -20 * Y * one.scores).mean() for one in rounds])
    assert max(one.steps.sum() for one in rounds) <= 1
    assert scores("margin") == pytest.approx(rounds[-1].scores)


def test_brown_keeps_its_potential_until_time_runs_out():
    rounds = rounds_of("brown", n_estimators=500, target_error=0.3)
    for one in rounds:
        reach = (Y * one.scores + one.notes["_time_left"]) / one.notes["_time"] ** 0.5
        assert np.mean(1 - erf(reach)) == pytest.approx(0.3)
    assert falls([one.notes["_time_left"] for one in rounds])
    assert rounds[-1].notes["_time_left"] == pytest.approx(0, abs=1e-9)


def test_weight_gates_each_member_by_the_score_so_far():
    assert scores(fw.flavors.Weight(beta=0)) == pytest.approx(scores("discrete"))
    rounds = rounds_of("weight")
    for old, new in itertools.pairwise(rounds):
        term = np.exp(-0.5 * np.abs(old.scores)) * new.steps[-1] * new.outputs
        assert new.scores == pytest.approx(old.scores + term)
    assert falls(exponential_losses(rounds))
    assert scores("weight") == pytest.approx(rounds[-1].scores)


def test_float_drops_members_only_for_a_record_and_replaces_them():
    rounds, least, size = rounds_of("float"), {}, 0
    for one in rounds:
        error, has_dropped, size = (
            np.mean(Y * one.scores <= 0),
            len(one.steps) <= size,
            len(one.steps),
        )
        assert not has_dropped or error < least[size]
        least[size] = min(error, least.get(size, 1))
    assert len(rounds) > size == 20
    assert scores("float") == pytest.approx(rounds[-1].scores)


@pytest.mark.parametrize("name", ["kl", "jensen-shannon"])
def test_divergence_flavours_refit_every_step_for_the_error(name):
    rounds = rounds_of(name)
    assert falls([np.mean(Y * one.scores <= 0) for one in rounds])
    assert any((new.steps[:-1] != old.steps).any() for old, new in itertools.pairwise(rounds))
    for one in rounds[1:]:
        negative, positive = np.add(sides_by_cell(one), 1 / len(Y))
        assert one.weights[Y > 0].sum() == pytest.approx(0.5)
        assert one.outputs == pytest.approx(
            np.log(positive / negative) / (1 if name == "kl" else 2)
        )


@pytest.mark.parametrize("name", ["kl", "jensen-shannon"])
def test_divergence_flavours_keep_only_members_that_count_and_can_be_slowed(name):
    model = fit(name, n_estimators=60)
    assert model.estimator_weights_.min() > 0
    assert (
        fit(name, n_estimators=60, learning_rate=0.1).predict(UNSEEN) != model.predict(UNSEEN)
    ).any()


def test_schapire_says_that_it_has_no_learning_rate():
    with pytest.warns(UserWarning, match="learning_rate has no effect"):
        fit("schapire", learning_rate=0.5)


@pytest.mark.parametrize("name", ["kl", "jensen-shannon", "infomax", "entropy", "schapire"])
def test_rows_learned_by_heart_do_not_make_probabilities_sure(name):
    noise = np.random.default_rng(0).integers(2, size=(2, 400))
    model = fit(name, noise[0], 81)
    assert log_loss(noise[1], model.predict_proba(UNSEEN)) < np.log(2) + 0.05


@pytest.mark.parametrize("name", ["discrete", "real", "logit", "float", "reweight"])
def test_getting_every_training_row_right_does_not_make_probabilities_sure(name):
    rows, wines = load_wine(return_X_y=True)
    model = fit(name, wines[::4], 100, rows[::4], categorical_features=None)
    assert model.score(rows[::4], wines[::4]) == 1
    assert log_loss(wines[1::2], model.predict_proba(rows[1::2])) < 0.5


@pytest.mark.parametrize("name", ["kl", "infomax"])
def test_projections_find_a_slanted_band(name):
    points = np.random.default_rng(0).normal(size=(1000, 2))
    is_inside = np.abs(points @ [1, 1]) < 1
    assert fit(name, is_inside, 1, points).score(points, is_inside) > 0.9
    assert fit("jensen-shannon", is_inside, 1, points).score(points, is_inside) < 0.7


def test_emphasis_mixes_error_with_nearness():
    for mix, expected in [(0.5, exponential), (0, lambda y, scores: np.exp(-(scores**2)))]:
        for old, new in itertools.pairwise(rounds_of("emphasis", on_errors=mix)):
            assert new.weights == normalised(expected(Y, old.scores))
            assert new.steps[-1] == pytest.approx(np.arctanh(new.weights @ (Y * new.outputs)))
            assert np.abs(new.outputs).max() == pytest.approx(1)


def test_entropy_gives_three_pure_runs_three_bins():
    x = np.arange(90.0)[:, None]
    (only,) = rounds_of("entropy", x[:, 0] // 30 == 1, 1, x)
    assert only.member.partition.n_leaves == 3
    assert [len(set(run)) for run in only.cells.reshape(3, 30)] == [1, 1, 1]


@pytest.mark.parametrize("y", [Y, THREE], ids=["two", "three"])
def test_reweight_votes_with_a_fern_of_the_last_stumps(y):
    alone = scores(fw.flavors.Reweight(n_reused=1), y=y)
    assert alone == pytest.approx(scores("discrete", y=y))
    rounds = rounds_of("reweight", y)
    assert [len(one.member.partition.parts) for one in rounds[:5]] == [1, 2, 3, 3, 3]
    assert max(len(set(one.cells)) for one in rounds) == 8
    for one in rounds:
        sums = np.array([np.bincount(one.cells, one.weights * (y == label)) for label in set(y)])
        assert one.error == pytest.approx(1 - sums.max(axis=0).sum())


def test_active_admits_the_least_sure_rows():
    assert scores(fw.flavors.Active(first_share=1)) == pytest.approx(scores("discrete"))
    rounds = rounds_of("active")
    assert [np.count_nonzero(one.weights) for one in rounds] == list(range(120, 200, 4))
    for old, new in itertools.pairwise(rounds):
        lead, is_new = np.abs(old.scores), (new.weights > 0) & (old.weights == 0)
        assert lead[is_new].max() <= lead[new.weights == 0].min() + 1e-6


def test_no_flavour_is_an_alias():
    tree = fw.DecisionTreeClassifier(max_depth=3)
    results = {name: scores(name, y=THREE, estimator=tree).ravel() for name in ("discrete", "m1")}
    assert np.corrcoef(*results.values())[0, 1] < 0.9999  # with two classes they are the same
    for (one, first), (other, second) in itertools.combinations(
        [(name, scores(name)) for name in BY_NAME if name != "m1"], 2
    ):
        assert np.corrcoef(first, second)[0, 1] < 0.9999, (one, other)


@every_flavor
@pytest.mark.parametrize("n_classes", [2, 4])
def test_learning_staging_and_saving(flavor, n_classes, tmp_path):
    y, truth = (into_classes(signal, n_classes) for signal in (SIGNAL, UNSEEN_SIGNAL))
    tree = fw.DecisionTreeClassifier(max_depth=3) if flavor == "m1" else None
    model = fit(flavor, y, estimator=tree)
    probabilities = model.predict_proba(UNSEEN)
    assert model.score(UNSEEN, truth) > 1 / n_classes + 0.12
    calibrated = fit(flavor, y, estimator=tree, n_iter_no_change=20, validation_fraction=0.25)
    assert log_loss(truth, calibrated.predict_proba(UNSEEN)) < 0.95 * np.log(n_classes)
    assert log_loss(truth, probabilities) < np.log(n_classes)
    assert (probabilities.argmax(axis=1) == model.predict(UNSEEN)).all()
    stages = list(model.staged_predict_proba(UNSEEN))
    assert stages[-1] == pytest.approx(probabilities)
    assert len(stages) == len(model.estimator_errors_) == len(model.estimator_weights_)
    assert fw.describe(model)["n_rounds"] == len(stages)
    fw.save(model, tmp_path / "model.fw")
    for copy in (fw.load(tmp_path / "model.fw"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_proba(UNSEEN) == probabilities).all()


@every_flavor
@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_a_perfect_member_stays_finite(flavor, n_classes):
    y = np.arange(30) % n_classes
    model = fit(flavor, y, 400, y[:, None], estimator=fw.DecisionTreeClassifier())
    assert np.isfinite(model.predict_log_proba(y[:, None])).all()
    assert model.predict_proba(y[:, None])[np.arange(30), y].min() > 0.7


@every_flavor
def test_thousands_of_rounds_stay_finite(flavor):
    points = np.random.default_rng(0).normal(size=(30, 2))
    y = points.sum(axis=1) > 0
    model = fit(flavor, y, 300 if flavor in ("kl", "infomax") else 2000, points)
    assert np.isfinite(model.predict_log_proba(100 * points)).all()
    assert model.score(points, y) >= 0.9


@every_flavor
@pytest.mark.filterwarnings("ignore:The first member")
def test_nothing_to_learn_gives_the_commoner_class(flavor):
    model = fit(flavor, [0, 1, 1, 1] * 5, X=np.full((20, 2), [1, np.nan]))
    assert model.predict([[1, 2], [np.nan, 0]]).tolist() == [1, 1]


@every_flavor
@pytest.mark.filterwarnings("ignore:The first member")
@pytest.mark.filterwarnings("ignore:learning_rate")
@pytest.mark.parametrize("learning_rate", [0.3, 100])
@pytest.mark.parametrize("y", [Y, THREE], ids=["two", "three"])
def test_all_options_at_once(flavor, learning_rate, y):
    options = {"weight_trimming": 0.1, "max_samples": 0.5, "n_iter_no_change": 5}
    model = fit(flavor, y, learning_rate=learning_rate, **options)
    assert np.isfinite(model.predict_log_proba(UNSEEN)).all()
    assert learning_rate > 1 or model.score(X, y) > 0.5


class Capped(fw.flavors.Flavor):
    def weigh(self, run):
        return np.minimum(-run.margins, 0), run.y

    def step(self, run):
        return 0.5


def test_a_users_own_flavour(tmp_path):
    model = fit(Capped(), THREE)
    assert (model.estimator_weights_ == 0.5).all()
    assert model.score(X, THREE) > 0.7
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == model.predict_proba(X)).all()
    with pytest.raises(TypeError, match=r"Capped.*pickle"):
        fw.save(model, tmp_path / "model.fw")


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"weigh": lambda _, run: -run.margins}, "must return two arrays"),
        ({"weigh": lambda _, run: (run.y[1:], run.y)}, "for each row"),
        ({"weigh": lambda _, run: (run.y, run.y[1:])}, "for each row"),
        ({"weigh": lambda _, run: (run.y * np.nan, run.y)}, "not a number"),
        ({"weigh": lambda _, run: (run.y, run.y * np.nan)}, "finite"),
        ({"weigh": lambda _, run: (run.y - np.inf, run.y)}, "no row any weight"),
        ({"cell_values": lambda *_: [1.0] * 5}, "for each cell"),
        ({"step": lambda *_: np.inf}, "infinite"),
        ({"criterion": "gini"}, "criterion must be one of"),
    ],
)
def test_a_faulty_flavour_is_told_why(part, message):
    with pytest.raises(ValueError, match=message):
        fit(type("Faulty", (fw.flavors.Flavor,), part)())
