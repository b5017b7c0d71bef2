import json
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier

import fernwood as fw
from fernwood._cli.app import main
from fernwood._data.schema import Schema
from fernwood._report import comparison
from fernwood._report.baselines import _preparation
from fernwood._runtime import cache
from fernwood._runtime.kernels import kernel

REGRESSORS = {"tree", "gradient boosting", "forest", "extra trees", "linear SVM", "neural network"}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"size": random.random(150).round(3), "colour": random.choice(["red", "tan", "sky"], 150)}
    )
    frame["price"] = 1e6 * (frame["size"] + (frame["colour"] == "tan")) + 0.5
    frame["liked"] = np.where(frame["price"] + random.normal(0, 1e5, 150) > 8e5, "yes", "no")
    frame.loc[::40, "size"] = frame.loc[5::50, "colour"] = None
    frame.to_csv("shop.csv", index=False)
    return frame


@pytest.fixture
def run(shop, monkeypatch, capsys):
    def run(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["fernwood", "compare", "--json", *arguments.split()])
        if "--text" in sys.argv:
            sys.argv = [word for word in sys.argv if word not in ("--json", "--text")]
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        facts = json.loads(out) if out.startswith("{") else {"models": []}
        models = {one["model"]: one for one in facts["models"]}
        return SimpleNamespace(out=out, err=err, facts=facts, models=models)

    return run


@pytest.fixture
def only(monkeypatch):
    return lambda **models: monkeypatch.setattr(comparison, "baselines", lambda *_: models)


def test_classifiers_are_ranked_on_seeded_stratified_folds(run, shop):
    result = run("shop.csv --target liked --ignore price --folds 3")
    assert set(result.models) == REGRESSORS | {"ferns", "naive Bayes"}
    scores = [one["score"] for one in result.models.values()]
    losses = [one["brier"] for one in result.models.values()]
    assert losses == sorted(losses) and losses[-1] < result.facts["constant_guess"]["brier"]
    assert min(scores) > 0.75 > result.facts["baseline"]
    assert result.err == ""
    expected = cross_val_score(
        fw.DecisionTreeClassifier(random_state=0),
        shop[["size", "colour"]],
        shop["liked"],
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
    )
    assert result.models["tree"]["scores"] == pytest.approx(expected)
    assert result.models["tree"]["spread"] == pytest.approx(expected.std(ddof=1))
    scorers = {"roc_auc": "roc_auc", "average_precision": "average_precision"}
    scorers |= {"log_loss": "neg_log_loss", "brier": "neg_brier_score"}
    ferns = fw.RandomFernsClassifier(random_state=0)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    X, y = shop[["size", "colour"]], shop["liked"] == "yes"
    for key, scoring in scorers.items():
        expected = abs(cross_val_score(ferns, X, y, cv=folds, scoring=scoring).mean())
        assert result.models["ferns"][key] == pytest.approx(expected)


def test_regressors_on_a_test_table(run, shop):
    shop[:100].to_csv("train.csv", index=False)
    shop[100:].iloc[:, ::-1].to_csv("test.csv", sep=";", decimal=",", index=False)
    result = run("train.csv --target price --ignore liked --test test.csv")
    assert set(result.models) == REGRESSORS
    assert min(one["score"] for one in result.models.values()) > 0.7
    X, y = shop[["size", "colour"]], shop["price"]
    forest = fw.RandomForestRegressor(random_state=0).fit(X[:100], y[:100])
    assert result.models["forest"]["score"] == pytest.approx(forest.score(X[100:], y[100:]))
    assert (result.facts["n_folds"], result.facts["n_test_rows"]) == (None, 50)


def test_new_labels_count_as_wrong_in_the_score_and_its_standard_error(run, only):
    only(tree=fw.DecisionTreeClassifier())
    Path("train.csv").write_text("x,y\na,p\na,p\nb,q\nb,q\n")
    Path("test.csv").write_text("x,y\nb,q\nb,q\nb,q\nc,new\n")
    result = run("train.csv --target y --test test.csv")
    assert result.models["tree"]["score"] == 0.75
    assert result.models["tree"]["spread"] == pytest.approx((0.75 * 0.25 / 4) ** 0.5)
    assert result.err.count("'new'") == result.err.count("did not see") == 1


def test_groups_stay_in_one_fold(run, only):
    only(tree=fw.DecisionTreeClassifier())
    patient = np.arange(200) // 5
    pd.DataFrame({"id": patient, "x": patient, "y": patient % 2}).to_csv("visits.csv", index=False)
    assert run("visits.csv --target y --ignore id").models["tree"]["score"] == 1
    assert run("visits.csv --target y --groups id").models["tree"]["score"] < 0.5


def test_gradient_boosting_is_given_the_groups_of_its_fold(run, only):
    patient = np.arange(200) // 5
    table = pd.DataFrame({"id": patient, "x": patient, "y": patient % 2})
    table.to_csv("visits.csv", index=False)
    given = []

    class Watched(fw.GradientBoostingClassifier):
        def fit(self, X, y, groups, X_val=None):
            given.append(len(set(zip(groups, X.columns["x"], strict=True))))
            return super().fit(X, y, groups=groups)

    only(boosting=Watched(n_members=1))
    assert run("visits.csv --target y --groups id").models["boosting"]["error"] is None
    assert len(given) == 5 and sum(given) == 4 * 40


def test_a_tiny_table_with_rare_classes(run):
    Path("tiny.csv").write_text("a,b,y\n1,x,p\n2,,p\n,y,q\n4,y,q\n5,z,r\n6,x,p\n")
    result = run("tiny.csv --target y")
    assert [one["error"] for one in result.models.values()] == [None] * 8
    assert result.err.count("\n") == 1
    assert "3 of 3 have fewer than 5 rows" in result.err


def test_failure_and_lack_of_convergence_are_noted_once(run, only):
    only(
        broken=fw.DecisionTreeClassifier(max_depth=-1),
        hasty=MLPClassifier(max_iter=1),
        tree=fw.DecisionTreeClassifier(),
    )
    result = run("shop.csv --target liked --ignore size,colour --text")
    assert [line.split()[0] for line in result.out.splitlines()[3:6]] == ["tree", "hasty", "broken"]
    assert result.out.count("broken failed") == result.out.count("hasty had not converged") == 1
    assert result.err == ""


def test_an_interruption_that_a_network_swallows_still_stops_the_command(run, only):
    class Interrupted(DummyClassifier):
        def fit(self, X, y):
            warnings.warn("Training interrupted by user.", stacklevel=1)
            return super().fit(X, y)

    only(network=Interrupted())
    assert run("shop.csv --target liked", status=130).out == ""


def test_times_leave_out_compiling(monkeypatch):
    monkeypatch.setattr(cache, "load", lambda *_: None)
    start = time.perf_counter()
    result, seconds = comparison._timed(kernel(lambda n: n + 2), 4)
    assert result == 6
    assert 0 < seconds < (time.perf_counter() - start) / 2


def test_indicators_are_bounded():
    schema, matrix = Schema.learn(pd.DataFrame({"name": [f"no. {n}" for n in range(500)]}), None)
    preparation = _preparation(schema).fit(matrix[:400])
    assert preparation.transform(matrix).shape == (500, 32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("shop.csv --target liked,price", "one target"),
        ("shop.csv --target liked --test none.csv", "none.csv does not exist"),
        ("shop.csv --target liked --test shop.csv --folds 3", "leave one of them out"),
        ("shop.csv --target liked --test shop.csv --groups colour", "--ignore"),
        ("shop.csv --target liked --groups colour", "line 7: the row has no 'colour'"),
        ("shop.csv --target price --groups liked", "2 groups cannot fill 5 folds"),
        ("few.csv --target x", "3 rows cannot fill 5 folds"),
        ("few.csv --target name --folds 2", "No class has more than one row"),
        ("few.csv --target same", "'same' is the same in every row"),
    ],
)
def test_mistakes(run, arguments, message):
    Path("few.csv").write_text("x,name,same\n0.5,a,k\n1.5,b,k\n2.5,c,k\n")
    assert message in run(arguments, status=1).err
