"""The oracle is the same model, fitted in this process."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Event, Queue
from sklearn.base import clone
from sklearn.datasets import load_digits

import fernwood as fw
from fernwood.tabular.growing import ForestPlan

DIGITS = load_digits(return_X_y=True)


def saved(model, folder):
    fw.save(model, folder / "model.fw")
    return (folder / "model.fw").read_bytes()


@pytest.fixture
def frame():
    """Sorted, so that most partitions lack a class and a town, and the first has no notes."""
    random = np.random.default_rng(0)
    kind = np.sort(random.integers(3, size=600))
    return pd.DataFrame(
        {
            "size": np.where(random.random(600) < 0.1, np.nan, random.normal(kind)),
            "town": np.array(["Rome", "Oslo", "Lima", "Bern"])[kind + random.integers(2, size=600)],
            "note": pd.Series([None] * 200 + list(random.choice(["x", "y"], 400)), dtype=object),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(99, size=600), "D"),
            "kind": np.array(["c", "a", "b"])[kind],
            "price": random.normal(kind),
            "weight": random.integers(4, size=600),
        }
    )


COLUMNS = ["size", "town", "note", "day"]


def test_text_is_judged_over_all_partitions(client):
    X = pd.DataFrame(
        {
            "rooms": ["1", "2"] * 30 + ["3+"] * 30,
            "zip": ["10", "20"] * 44 + ["05"] * 2,
            "mass": [" "] * 30 + ["1.234 kg"] * 30 + ["0,5 kg"] * 30,
            "day": [None] * 30 + ["01/02/2024"] * 30 + ["25/02/2024"] * 30,
        }
    )
    y, model = pd.Series(np.arange(90.0)), fw.RandomForestRegressor(3, random_state=0)
    parts = dd.from_pandas(X, npartitions=3), dd.from_pandas(y, npartitions=3)
    there, here = fw.dask.fit(clone(model), *parts), model.fit(X, y)
    assert there.__getstate__()["learned"]["schema"] == here.__getstate__()["learned"]["schema"]
    assert here._model.schema.kinds == ["category", "category", "number", "date"]
    np.testing.assert_array_equal(fw.dask.predict(there, parts[0]).compute(), here.predict(X))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (fw.RandomForestClassifier(25, oob_score=True, class_weight="balanced_subsample"), "kind"),
        (fw.ExtraTreesRegressor(3), ["price", "weight"]),
        (fw.RandomFernsClassifier(9, n_tests=5), "kind"),
    ],
)
def test_data_in_memory_gives_the_same_bits(client, frame, model, target, tmp_path):
    data = frame[COLUMNS], frame[target], frame["weight"] / 3
    extras = {"groups": np.arange(600) // 4} if getattr(model, "bootstrap", False) else {}
    here = clone(model).set_params(random_state=0)
    there = fw.dask.fit(clone(here), *data, **extras)
    assert saved(there, tmp_path) == saved(here.fit(*data, **extras), tmp_path)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (fw.RandomForestClassifier(5, class_weight="balanced"), "kind"),
        (fw.RandomForestClassifier(5, class_weight={"a": 3, "c": 0}), "kind"),
        (fw.ExtraTreesClassifier(5, class_weight=[{"a": 2}, {"Oslo": 4}]), ["kind", "town"]),
        (fw.RandomForestRegressor(5, max_samples=0.5), "price"),
        (fw.RandomFernsClassifier(9, n_tests=5), "kind"),
    ],
)
def test_partitions_that_make_one_shard_lose_nothing(
    client, frame, model, target, assert_same_model
):
    frame["is_kept"] = (frame.index < 230) | (frame.index > 400)  # empties a partition
    parts, frame = (one[one["is_kept"]] for one in (dd.from_pandas(frame, npartitions=5), frame))
    here = clone(model).set_params(random_state=0)
    there = fw.dask.fit(clone(here), parts[COLUMNS], parts[target], parts["weight"])
    here.fit(frame[COLUMNS], frame[target], frame["weight"])
    assert_same_model(there, here)


def test_rows_sorted_by_class_give_a_good_forest(client):
    (X, y), order = DIGITS, np.argsort(DIGITS[1][:1400], kind="stable")
    parts = da.from_array(X[order], (140, 20)), da.from_array(y[order], 500)
    forest = fw.dask.fit(fw.RandomForestClassifier(60, random_state=0), *parts, shard_rows=500)
    whole = clone(forest).fit(X[:1400], y[:1400])
    assert forest.score(X[1400:], y[1400:]) > whole.score(X[1400:], y[1400:]) - 0.04


def test_shards_hold_each_row_once_and_each_class_evenly(client):
    rows = da.arange(403, chunks=101)
    forest = fw.ExtraTreesClassifier(4, random_state=0)
    fw.dask.fit(forest, rows[:, None], rows // 41, 2.0**20 + rows, shard_rows=101)
    fitted = forest._model
    weights = np.array([np.bincount(t.leaves.classes, t.leaves.weights) for t in fitted.trees])
    every_row = np.arange(403)
    assert (weights.sum(axis=0) == np.bincount(every_row // 41, 2.0**20 + every_row)).all()
    assert np.ptp(weights // 2**20, axis=0).max() <= 2


def test_ferns_count_every_row_of_every_partition(client):
    order = np.argsort(DIGITS[1])
    X, y = (one[order] for one in DIGITS)
    ferns = fw.RandomFernsClassifier(6, n_tests=4)
    fw.dask.fit(ferns, da.from_array(X, (200, 64)), da.from_array(y), shard_rows=300)
    cells = ferns._model.tests.leaves(X.T, slice(None))
    for of_fern, counts in zip(cells, ferns._model.counts, strict=True):
        places, numbers = np.unique(of_fern * 10 + y, return_counts=True)
        assert (counts.places.tolist(), counts.weights.tolist()) == (list(places), list(numbers))


def test_too_few_trees_for_the_shards_are_a_warning(client):
    parts = da.from_array(DIGITS[0], (900, 64)), da.from_array(DIGITS[1])
    with pytest.warns(UserWarning, match="set n_estimators=4 to use all rows") as caught:
        forest = fw.dask.fit(fw.ExtraTreesClassifier(2), *parts, shard_rows=450)
    assert caught[0].filename == __file__
    assert [abs(tree.leaves.n_rows.sum() - 449.5) for tree in forest._model.trees] == [0.5, 0.5]


def test_a_frame_read_from_parquet_keeps_x_beside_y(client, frame, tmp_path, assert_same_model):
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    parts, here = dd.read_parquet(tmp_path), fw.RandomForestRegressor(3, random_state=0)
    there = fw.dask.fit(clone(here), parts[COLUMNS], parts["price"])
    assert_same_model(there, here.fit(frame[COLUMNS], frame["price"]))


@pytest.mark.parametrize(
    ("model", "extras", "complaint"),
    [
        (fw.RandomForestClassifier(oob_score=True), {}, "oob_score cannot"),
        (fw.RandomForestRegressor(oob_importance=True), {}, "oob_importance cannot"),
        (fw.RandomForestClassifier(), {"groups": [0] * 8}, "groups cannot"),
        (fw.RandomForestClassifier(), {"shard_rows": 0}, "shard_rows must be"),
        (fw.RandomForestClassifier(max_depth=0), {}, "'max_depth' parameter"),
        (fw.ExtraTreesClassifier(max_samples=3), {}, "max_samples needs bootstrap"),
        (fw.RandomFernsClassifier(memory_limit=10), {}, "raise memory_limit"),
        (fw.BoostingClassifier(), {}, "BoostingClassifier cannot be fitted on a cluster"),
        (fw.RandomForestClassifier(), {"y": [0] * 8}, "y must be a Dask"),
        (fw.RandomForestClassifier(), {"y": da.zeros(9)}, "8 rows but y has 9"),
        (fw.RandomForestClassifier(), {"X": np.ones((8, 2))}, "X is in memory"),
        (fw.RandomForestClassifier(), {"X": da.full((8, 2), np.inf)}, "contains infinity"),
        (fw.RandomForestClassifier(), {"sample_weight": 0}, "weight of zero"),
    ],
)
def test_what_cannot_work_is_refused_by_name(client, model, extras, complaint):
    data = {"X": da.ones((8, 2), chunks=4), "y": da.arange(8) % 2}
    with pytest.raises((ValueError, TypeError), match=complaint):
        fw.dask.fit(model, **data | extras)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("name", ["warm_start", "quantiles"])
def test_settings_that_need_all_rows_are_refused(client, name):
    forest = fw.RandomForestRegressor()
    setattr(forest, name, True)
    with pytest.raises(ValueError, match=f"{name} cannot work on partitioned data"):
        fw.dask.fit(forest, da.ones((8, 2)), da.ones(8))


def test_a_column_of_two_kinds_is_refused(client):
    cells = da.from_array(np.array([[1], [2], ["a"], ["b"]], object), (2, 1))
    X = cells.map_blocks(lambda block: pd.DataFrame(block, columns=["code"]), dtype=object)
    with pytest.raises(ValueError, match="'code' is a category in some partitions and a number"):
        fw.dask.fit(fw.RandomForestRegressor(), X, da.ones(4))


def test_fitting_needs_a_cluster():
    with pytest.raises(ValueError, match="There is no Dask cluster"):
        fw.dask.fit(fw.RandomForestClassifier(), *DIGITS)


@pytest.mark.parametrize("target", ["kind", ["kind", "town"], "price", ["price", "weight"]])
def test_predictions_are_the_models(client, frame, target):
    is_number = "price" in target
    model = fw.RandomForestRegressor(3) if is_number else fw.RandomForestClassifier(3)
    model.fit(frame[COLUMNS], frame[target])
    parts = dd.from_pandas(frame[COLUMNS], npartitions=3)
    parts, X = parts.map_partitions(lambda part: part.loc[251:]), frame[COLUMNS].iloc[251:]
    found = fw.dask.predict(model, parts).compute()
    assert found.index.equals(X.index)
    assert np.array_equal(found, model.predict(X))
    assert np.array_equal(fw.dask.predict(model, X), model.predict(X))
    if is_number:
        with pytest.raises(TypeError, match="no probabilities"):
            fw.dask.predict_proba(model, parts)
    elif isinstance(target, list):
        towns = fw.dask.predict_proba(model, parts)[1].compute()
        assert list(towns.columns) == list(model.classes_[1])
        assert np.array_equal(towns, model.predict_proba(X)[1])


def test_predictions_obey_a_calibration_and_a_threshold(client):
    random = np.random.default_rng(0)
    rows = random.normal(size=(600, 2))
    y = rows[:, 0] + random.normal(size=600) > 1.5
    model = fw.GradientBoostingClassifier(class_weight="balanced", n_members=2, random_state=0)
    weights, parts = 1.0 + np.arange(600) % 3, da.from_array(rows, (200, 2))
    local = clone(model).fit(rows, y, weights).calibrate().set_threshold("f1")
    fw.dask.fit(model, parts, da.from_array(y, 200), sample_weight=da.from_array(weights, 200))
    model.calibrate().set_threshold("f1")
    assert np.array_equal(fw.dask.predict(model, parts).compute(), local.predict(rows))
    assert np.allclose(fw.dask.predict_proba(model, parts).compute(), local.predict_proba(rows))


def test_arrays_are_predicted_by_the_model_as_it_was(client):
    model, X = fw.RandomFernsClassifier(5).fit(*DIGITS), da.from_array(DIGITS[0], (700, 30))
    expected = model.predict(DIGITS[0]), model.predict_proba(DIGITS[0])
    lazy = fw.dask.predict(model, X), fw.dask.predict_proba(model, X)
    model.fit(DIGITS[0], DIGITS[1] % 2)
    for found, wanted in zip(lazy, expected, strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        assert np.array_equal(found.compute(), wanted)


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_a_worker_killed_in_the_middle_changes_nothing(client, is_partitioned):
    name = f"growing-{is_partitioned}"

    class StallingPlan(ForestPlan):
        def grow(self, *arguments):
            if not Event(name).is_set():
                Queue(name).put(os.getpid())
                Event(name).wait(60)
            return super().grow(*arguments)

    class Stalling(fw.RandomForestClassifier):
        def _plan(self, groups):
            return StallingPlan(**vars(super()._plan(groups)))

    data, extras = DIGITS, {"client": client}
    if is_partitioned:
        data = da.from_array(DIGITS[0], (300, 64)), da.from_array(DIGITS[1])
        extras["shard_rows"] = 400
    stalled, workers = Queue(name), client.run(os.getpid)
    with ThreadPoolExecutor(1) as thread:
        fitting = thread.submit(fw.dask.fit, Stalling(10, random_state=0), *data, **extras)
        victim = stalled.get(timeout=60)
        assert victim in workers.values()
        os.kill(victim, signal.SIGKILL)
        Event(name).set()
        disturbed = fitting.result(120)
    calm = fw.dask.fit(fw.RandomForestClassifier(10, random_state=0), *data, **extras)
    assert np.array_equal(disturbed.apply(DIGITS[0]), calm.apply(DIGITS[0]))
    assert np.array_equal(disturbed.predict_proba(DIGITS[0]), calm.predict_proba(DIGITS[0]))


def test_the_manual_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/guides/clusters.md").read_text()
    script = tmp_path / "script.py"
    script.write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    assert subprocess.check_output([sys.executable, script], text=True) == "[0 1 2 3 4]\n"
