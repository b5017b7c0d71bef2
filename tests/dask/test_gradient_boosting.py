"""The oracle is the same model, fitted in this process: the saved files must be equal."""

import os
import signal
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy import sparse
from sklearn.base import clone

import fernwood as fw
from fernwood._data.training_set import DistantSet
from fernwood._engine.gradient_boosting import binning, workspace
from fernwood._engine.gradient_boosting.distant.host import Host
from fernwood._engine.gradient_boosting.distant.leader import DistantBooster
from fernwood._engine.gradient_boosting.distant.table import DistantTable, host_starts
from fernwood.tabular.base import input_spec_of

Classifier, Regressor = fw.GradientBoostingClassifier, fw.GradientBoostingRegressor
HistClassifier, HistRegressor = fw.HistGradientBoostingClassifier, fw.HistGradientBoostingRegressor


def table(n_rows=2500):
    """Sorted, so that some columns are constant for a worker, and it lacks classes and gaps."""
    random = np.random.default_rng(0)
    place = np.linspace(0, 1, n_rows)
    flags = random.random((n_rows, 8)) < 0.3 * place[:, None] ** 3
    gaps = np.where(random.random(n_rows) < place - 0.7, np.nan, random.normal(size=n_rows))
    numbers = random.normal(size=(n_rows, 2))
    X = np.c_[flags[:, :4], numbers, place > 0.8, gaps, flags[:, 4:], np.ones(n_rows)]
    y = np.exp(numbers[:, 0] / 2) + flags.sum(axis=1) + np.isnan(gaps) + random.random(n_rows)
    return X, y, np.digitize(y + 4 * place, [2.5, 4, 7])


X, NUMBERS, CLASSES = table()


@pytest.fixture
def assert_same(tmp_path):
    def saved(model):
        fw.save(model, tmp_path / "model.fw")
        return (tmp_path / "model.fw").read_bytes()

    def check(one, other):
        np.testing.assert_equal(one.__getstate__()["learned"], other.__getstate__()["learned"])
        assert saved(one) == saved(other)

    return check


def fit_on_hosts(model, X, y, n_threads):
    """Hosts in this process, as many as wanted, with so many threads each."""
    data = input_spec_of(model).read(X, y, None)
    starts = host_starts(len(X), n_threads)
    hosts = [Host(data.X[a:b], a, n) for a, b, n in zip(starts, starts[1:], n_threads)]  # noqa: B905

    def ask(method, calls):
        return [getattr(host, method)(*own) for host, own in zip(hosts, calls, strict=True)]

    return model.fit(DistantSet(*data._replace(X=DistantTable(ask, starts, X.shape[1]))), None)


@pytest.mark.parametrize("n_threads", [[1], [1, 1, 1, 1], [1, 2]], ids=str)
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Classifier(n_members=2, learning_rate=0.5), CLASSES),
        (Classifier(n_estimators=5, n_members=2), CLASSES > 1),
        (Classifier(n_estimators=2), np.arange(len(X)) % 19),
        (Regressor(n_members=2, learning_rate=0.5), NUMBERS),
        (Regressor(n_estimators=8, loss="huber", quantiles=True), NUMBERS),
        (Regressor(n_estimators=5, loss="quantile", monotonic_cst=[1] * 13), NUMBERS),
        (Regressor(n_estimators=5, loss="tweedie", max_depth=3), NUMBERS),
        (HistClassifier(max_iter=9, early_stopping=True, max_features=0.5), CLASSES),
        (HistRegressor(max_iter=3, max_leaf_nodes=None, min_samples_leaf=1), NUMBERS),
        (HistRegressor(max_iter=5, interaction_cst="pairwise", max_bins=7), NUMBERS),
        (HistRegressor(max_iter=2, min_samples_leaf=2000), NUMBERS),
    ],
)
def test_hosts_give_the_model_of_one_machine(model, y, n_threads, assert_same):
    model = clone(model).set_params(random_state=0)
    assert_same(fit_on_hosts(clone(model), X, y, n_threads), model.fit(X, y))


def test_sampled_thresholds_and_histograms_that_are_not_kept(monkeypatch, assert_same):
    monkeypatch.setattr(binning, "_SAMPLED_ROWS", 700)
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", 40_000)
    model = HistRegressor(max_iter=5, random_state=0)
    assert_same(fit_on_hosts(clone(model), X, NUMBERS, [1, 1]), model.fit(X, NUMBERS))


def test_copies_of_rows_are_held_out_together(assert_same):
    model = Regressor(n_members=1, learning_rate=0.5, random_state=0)
    data = np.tile(X[::4], (3, 1)), np.tile(NUMBERS[::4], 3)
    assert_same(fit_on_hosts(clone(model), *data, [1, 1]), model.fit(*data))


def test_columns_that_are_all_constant(assert_same):
    model, same = HistRegressor(max_iter=2, random_state=0), np.ones((len(X), 2))
    assert_same(fit_on_hosts(clone(model), same, NUMBERS, [1, 1]), model.fit(same, NUMBERS))


@pytest.mark.parametrize("chunks", [(2500,), (300, 0, 1, 1400, 799)])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Classifier(n_estimators=4, class_weight="balanced"), CLASSES),
        (Regressor(n_members=2, learning_rate=0.9, n_iter_no_change=2), NUMBERS),
        (HistClassifier(max_iter=4, early_stopping=True), CLASSES > 0),
        (HistRegressor("absolute_error", max_iter=4), NUMBERS),
    ],
)
def test_arrays(client, model, y, chunks, assert_same):
    model, weights = clone(model).set_params(random_state=0), np.arange(len(y)) % 4
    rows = da.from_array(X, (chunks, -1))
    fitted = fw.dask.fit(clone(model), rows, da.from_array(y), da.from_array(weights))
    assert_same(fitted, model.fit(X, y, weights))
    np.testing.assert_array_equal(fw.dask.predict(fitted, rows).compute(), model.predict(X))


def test_frames_with_categories_and_their_pairs(client, assert_same):
    random = np.random.default_rng(0)
    shop, item = np.sort(random.integers(30, size=3000)), random.integers(12, size=3000)
    chance = random.random((30, 12))[shop, item]
    frame = pd.DataFrame(
        {
            "shop": [f"shop {one if row % 70 else -row}" for row, one in enumerate(shop)],
            "item": [None if one == 3 else "abcdefghijkl"[one] for one in item],
            "size": random.normal(size=3000),
            "sold": np.where(random.random(3000) < chance, "yes", "no"),
        }
    )
    model, columns = Classifier(n_estimators=5, n_members=2, random_state=0), list(frame)[:3]
    parts = dd.from_pandas(frame, 5)
    fitted = fw.dask.fit(clone(model), parts[columns], parts["sold"])
    assert_same(fitted, model.fit(frame[columns], frame["sold"]))
    assert [0, 1] in fitted._model.encoder.columns.tolist()
    shares = fw.dask.predict_proba(fitted, parts[columns]).compute()
    np.testing.assert_array_equal(shares, model.predict_proba(frame[columns]))
    model, columns = Regressor(n_estimators=5, quantiles=True, random_state=0), columns[:2]
    fitted = fw.dask.fit(clone(model), parts[columns], parts["size"])
    assert_same(fitted, model.fit(frame[columns], frame["size"]))


@pytest.mark.parametrize("n_rows", [40, 2500])
def test_data_in_memory_with_groups_and_a_client_of_ones_own(cluster, n_rows, assert_same):
    model = Regressor(n_members=1, learning_rate=0.9, n_iter_no_change=2, random_state=0)
    data, groups = (X[:n_rows], NUMBERS[:n_rows]), np.arange(n_rows) // 4
    with Client(cluster, set_as_default=False, direct_to_workers=True) as client:
        fitted = fw.dask.fit(clone(model), *data, groups=groups, client=client)
    assert_same(fitted, model.fit(*data, groups=groups))


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (Regressor(warm_start=True), {}, "warm_start cannot"),
        (Regressor(loss=lambda y, scores: (scores - y, 1)), {}, "function as loss cannot"),
        (HistRegressor(scoring="r2"), {}, "scoring other than 'loss' cannot"),
        (Regressor(), {"shard_rows": 100}, "shard_rows is not"),
        (Regressor(), {"groups": CLASSES}, "groups cannot"),
        (HistRegressor(), {"X": X, "y": NUMBERS, "groups": CLASSES}, "takes no groups"),
        (Regressor(), {"X": sparse.eye(9).tocsr(), "y": NUMBERS[:9]}, "a sparse X"),
        (HistRegressor(learning_rate=100, max_iter=20), {}, "grow without bound"),
        (Regressor(learning_rate=-1), {}, "learning_rate. parameter"),
    ],
)
def test_refusals(client, model, given, message):
    with pytest.raises(ValueError, match=message):
        fw.dask.fit(model, **{"X": da.from_array(X), "y": da.from_array(NUMBERS)} | given)


@pytest.mark.parametrize("delay", [0, 0.2])
def test_a_lost_worker_is_an_error(client, monkeypatch, delay, assert_same):
    """Between two calls, or with one under way. The cluster serves again afterwards."""
    worker, add_rounds = min(client.run(os.getpid).values()), DistantBooster.add_rounds

    def lose_a_worker(booster, count):
        add_rounds(booster, 1)
        os.kill(worker, signal.SIGSTOP if delay else signal.SIGKILL)
        if delay:
            threading.Timer(delay, os.kill, (worker, signal.SIGKILL)).start()
        add_rounds(booster, count)

    model, data = HistRegressor(max_iter=3, random_state=0), (X, NUMBERS)
    with monkeypatch.context() as patch:
        patch.setattr(DistantBooster, "add_rounds", lose_a_worker)
        with pytest.raises(RuntimeError, match="A worker was lost"):
            fw.dask.fit(model, *map(da.from_array, data))
    assert not hasattr(model, "n_iter_")
    client.wait_for_workers(2, timeout=60)
    assert_same(fw.dask.fit(clone(model), *map(da.from_array, data)), model.fit(*data))
