import copy
import errno
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import sklearn.tree
from saved.make import KINDS, VARIANTS, answers, flat_target, table

import fernwood as fw
from fernwood import storage
from fernwood._io.model_file import write_state
from fernwood._io.state import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def forest():
    X, targets = table()
    model = fw.RandomForestClassifier(3, min_samples_leaf=2, random_state=0)
    return model.fit(X, targets["Classifier"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fw"


RELEASED = [(file.stem, int(file.parent.name[1:])) for file in sorted(SAVED.glob("v*/*.json"))]


@pytest.mark.parametrize(("kind", "version"), RELEASED)
def test_models_of_every_released_format_open_whole(kind, version):
    stem = SAVED / f"v{version}" / kind
    expected = json.loads(stem.with_suffix(".json").read_text())
    unpickled = pickle.loads(stem.with_suffix(".pickle").read_bytes())
    for model in (fw.load(stem.with_suffix(".fw")), unpickled):
        assert type(model) is getattr(fw, kind.partition("-")[0])
        for name, value in answers(model).items():
            # In pixels; and for features that another processor may round to the next byte.
            close = pytest.approx(expected[name], abs={"outline": 1, "shares": 1e-3}.get(name))
            assert value == (close if name != "labels" else expected[name])


def test_the_other_objects_that_the_first_release_pickled_open():
    kept = pickle.loads((SAVED / "v1" / "others.pickle").read_bytes())
    assert kept["opencv"].detectMultiScale(flat_target(), 1.2, 0).tolist() == kept["boxes"]
    assert kept["line"].model.round(6).tolist() in ([0, 1, -2], [0, -1, 2])
    assert len(kept["unfitted"]) == 19 + 19 + 4  # estimators, flavours and learners
    for one in kept["unfitted"]:
        assert one.get_params().keys() == type(one)().get_params().keys()


def test_every_public_model_has_a_saved_file():
    assert set(KINDS) == {name for name in fw.__all__ if name[0].isupper()} - {"Tracker"}
    assert {(kind, FORMAT_VERSION) for kind in [*KINDS, *VARIANTS]} <= set(RELEASED)
    assert sum(version == 1 for _, version in RELEASED) == 33


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-3, 2**62]),
        np.array([1.0, 2.0], np.float32),
        np.array(["$array", "é\n"]),
        np.array(["a", "b"], object),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    fw.save(fw.DecisionTreeClassifier().fit([[0], [1]], labels), path)
    np.testing.assert_array_equal(fw.load(path).predict([[0], [1]]), labels, strict=True)


def test_parameters_come_back_as_they_were(path):
    X = pd.DataFrame({"a": [0, 1, 2, 3]})
    parameters = {"class_weight": {0: 2.0, np.int64(1): 1}, "max_depth": np.int32(3)}
    model = fw.DecisionTreeClassifier(random_state=np.random.RandomState(0), **parameters)
    fw.save(model.set_params(categorical_features=X.columns).fit(X, [0, 1, 0, 1]), path)
    loaded = fw.load(path)
    assert {name: getattr(loaded, name) for name in parameters} == parameters
    assert loaded.categorical_features == ["a"]
    assert loaded.random_state.random() == model.random_state.random()


def test_saving_is_repeatable_and_respects_the_umask(forest, path):
    previous = os.umask(0o027)
    try:
        fw.save(forest, path)
    finally:
        os.umask(previous)
    first = path.read_bytes()
    fw.save(fw.load(path), path)
    assert path.read_bytes() == first
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_full_disk_leaves_the_old_file_whole(forest, path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.fw"):
        fw.save(forest, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_what_a_file_cannot_hold_is_refused_by_name(path):
    X, y = np.arange(30)[:, None], np.arange(30)
    with_function = fw.RandomForestRegressor(oob_score=np.dot, random_state=0).fit(X, y)
    with pytest.raises(TypeError, match=r"oob_score is dot.*pickle"):
        fw.save(with_function, path)
    with pytest.raises(TypeError, match=r"sklearn\.tree.*pickle"):
        fw.save(sklearn.tree.DecisionTreeRegressor().fit(X, y), path)
    with pytest.raises(ValueError, match="not fitted"):
        fw.save(fw.DecisionTreeRegressor(), path)
    assert not path.exists()
    assert pickle.loads(pickle.dumps(with_function)).oob_score_ == with_function.oob_score_


def test_a_cut_or_changed_file_is_refused(forest, path):
    fw.save(forest, path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in [0, 7, 8, len(whole) - 1, *rng.integers(0, len(whole), 150)]:
        changed = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        for damaged in (whole[:place], changed):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"model\.fw"):
                fw.load(path)


def test_other_files_are_refused(forest, path):
    for content, cause in [
        (b"a,b\n1,2\n", "does not begin as one"),
        (pickle.dumps(forest), "does not begin as one"),
        (safetensors.numpy.save({"a": np.zeros(1)}), "other program's"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            fw.load(path)
    with pytest.raises(FileNotFoundError, match="elsewhere"):
        fw.load(path.with_name("elsewhere"))


def test_a_newer_format_asks_for_an_upgrade(forest, path):
    state = storage._state_of(forest, "")
    for change in ({"format": FORMAT_VERSION + 1}, {"class": "Later"}, {"parameters": {"new": 1}}):
        write_state(path, state | change, storage._to_plain)
        with pytest.raises(ValueError, match="upgrade Fernwood"):
            fw.load(path)
    with pytest.raises(ValueError, match="upgrade Fernwood"):
        copy.copy(forest).__setstate__(state | {"format": FORMAT_VERSION + 1})


def test_a_pickle_names_no_inner_class_and_keeps_what_users_attach(forest):
    marked = copy.copy(forest)
    marked.note = "mine"
    pickled = pickle.dumps(marked)
    assert pickled.count(b"fernwood") == 1
    assert pickle.loads(pickled).note == "mine"


def test_a_file_cannot_overrule_the_number_of_columns(path):
    state = storage._state_of(fw.DecisionTreeRegressor().fit(np.eye(3), range(3)), "")
    state["learned"]["results"] = {"n_features_in_": 1}
    write_state(path, state, storage._to_plain)
    with pytest.raises(ValueError, match="3 features"):
        fw.load(path).predict([[0]])


@pytest.mark.parametrize(
    ("part", "change"),
    [("schema", {"names": "abc"}), ("results", {"oob_importances_": np.zeros((1, 3))})],
)
def test_a_part_of_another_shape_is_refused(path, part, change):
    state = storage._state_of(fw.DecisionTreeRegressor().fit(np.eye(3), range(3)), "")
    state["learned"][part] |= change
    write_state(path, state, storage._to_plain)
    with pytest.raises(ValueError, match="cannot be read"):
        fw.load(path)


def test_a_threshold_past_any_date_is_described_as_a_number(path):
    days = np.array([["2024-01-01"], ["2024-01-03"]], "datetime64[D]")
    state = storage._state_of(fw.DecisionTreeClassifier().fit(days, [0, 1]), "")
    state["learned"]["trees"]["threshold"] = np.array([1e300])
    write_state(path, state, storage._to_plain)
    assert fw.describe(fw.load(path))["rules"][0].startswith("if x0 <= 1e+300:")


def test_a_small_file_cannot_ask_for_huge_tables(path):
    state = storage._state_of(fw.RandomFernsClassifier(n_tests=1).fit([[0], [1]], [0, 1]), "")
    tests = state["learned"]["tests"]
    tests |= {name: np.tile(tests[name], 24) for name in ("column", "threshold", "missing_bit")}
    write_state(path, state, storage._to_plain)
    with pytest.raises(ValueError, match="memory_limit"):
        fw.load(path)
