"""A saved model of tables is rebuilt, and predicts, without scikit-learn or pandas."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from saved.make import KINDS, columns_for, table

import fernwood as fw
from fernwood import storage
from fernwood._estimator import model_of
from fernwood._io.state import FORMAT_VERSION
from fernwood.tabular.base import TableEstimator

SAVED = Path(__file__).parents[1] / "saved"
TABLE_KINDS = [name for name in fw.__all__ if name.endswith(("Classifier", "Regressor"))]
TABLE_KINDS = [name for name in TABLE_KINDS if not name.startswith(("Image", "Sequence"))]
PROGRAM = """
import json, sys
from fernwood.storage import load_model

answers = {}
for path, records in json.load(sys.stdin).items():
    model = load_model(path)
    answers[path] = [model.predict(records).tolist()]
    if model.targets.classes:
        answers[path].append(model.predict_proba(records).tolist())
heavy = {"sklearn", "pandas", "scipy.sparse", "scipy.special"} & set(sys.modules)
json.dump({"answers": answers, "imported": sorted(heavy)}, sys.stdout)
"""


def with_changed_parameters():
    """Prediction reads these parameters, and the learned state does not hold them."""
    X, targets = table()
    for model, changes in [
        (fw.RandomForestClassifier(5, max_depth=2), {"voting": "majority"}),
        (fw.ExtraTreesClassifier(5, max_depth=2), {"voting": "weighted"}),
        (fw.BaggingClassifier(fw.DecisionTreeClassifier(max_depth=2)), {"voting": "majority"}),
        (fw.BaggingClassifier(fw.ExtraTreesClassifier(2, max_depth=2)), {"voting": "majority"}),
        (fw.RandomFernsClassifier(9, n_tests=3), {"prior": 5.0, "class_prior": [1, 2, 9]}),
    ]:
        usual = model.set_params(random_state=0).fit(X, targets["Classifier"]).predict_proba(X)
        assert not np.array_equal(model.set_params(**changes).predict_proba(X), usual)
        yield model


def test_saved_models_predict_the_same_in_a_process_without_scikit_learn(tmp_path):
    for index, model in enumerate(with_changed_parameters()):
        fw.save(model, tmp_path / f"{index}.fw")
    released = [one for one in SAVED.glob("v*/*.fw") if one.stem.partition("-")[0] in TABLE_KINDS]
    given, expected = {}, {}
    for path in map(str, [*released, *tmp_path.iterdir()]):
        model = fw.load(path)
        X = columns_for(model)
        given[path] = json.loads(X.to_json(orient="records", date_format="iso"))
        expected[path] = [model.predict(X).tolist()]
        if hasattr(model, "classes_"):
            expected[path].append(model.predict_proba(X).tolist())
    assert len(released) > FORMAT_VERSION * len(TABLE_KINDS)
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {"answers": expected, "imported": []}


@pytest.mark.parametrize("name", KINDS)
def test_the_model_alone_is_of_the_class_that_its_estimator_learns(name):
    kind = getattr(fw, name)
    assert type(storage.load_model(SAVED / "v2" / f"{name}.fw")) is kind._model_class
    assert (storage._table_model_path(name) is not None) == issubclass(kind, TableEstimator)


def test_members_that_are_no_trees_are_loaded_as_estimators(tmp_path):
    X, targets = table()
    model = fw.BoostingClassifier(fw.AdaBoostClassifier(n_estimators=2), n_estimators=3)
    fw.save(model.fit(X, targets["Classifier"]), tmp_path / "model.fw")
    found = storage.load_model(tmp_path / "model.fw").predict_proba(X)
    np.testing.assert_array_equal(found, model_of(model).predict_proba(X))


def test_a_damaged_file_is_refused_by_name(tmp_path):
    (tmp_path / "cut.fw").write_bytes((SAVED / "v2" / "BaggingRegressor.fw").read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"cut\.fw cannot be read as a Fernwood model"):
        storage.load_model(tmp_path / "cut.fw")
