import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import log_loss
from support import twins

import fernwood as fw
from fernwood._engine.ferns.counts import SPARE_BYTES


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X, y = twins.awkward_table(rng, 600)
    return X, twins.into_classes(y, 11), rng.exponential(size=600)


def plain_leaves(tests, X):
    leaves = np.zeros((len(tests.column), len(X)), int)
    for fern, test in np.ndindex(tests.column.shape):
        values, start = X[:, tests.column[fern, test]], tests.category_start[fern, test]
        if start < 0:
            bits = values > tests.threshold[fern, test]
        else:
            bits = tests.category_bits[start + np.nan_to_num(values).astype(int)]
        leaves[fern] = 2 * leaves[fern] + np.where(
            np.isnan(values), tests.missing_bit[fern, test], bits
        )
    return leaves


@pytest.mark.parametrize("class_prior", ["empirical", "uniform", np.arange(1, 12)])
def test_the_posterior_is_tempered_semi_naive_bayes_up_to_the_rounding_of_bytes(table, class_prior):
    X, y, weights = table
    ferns = fw.RandomFernsClassifier(6, n_tests=5, prior=0.5, class_prior=class_prior)
    ferns.set_params(categorical_features=twins.CATEGORY_COLUMNS, random_state=0).fit(X, y, weights)
    totals = np.bincount(y, weights)
    priors = {"empirical": totals, "uniform": np.ones(11)}.get(str(class_prior), class_prior)
    _, power, share_power = ferns._model.calibration
    logs = np.log(priors) + (share_power - 1) * np.log(totals)
    for leaves in plain_leaves(ferns._model.tests, X):
        counts = np.zeros((32, 11))
        np.add.at(counts, (leaves, y), weights)
        logs = logs + power * np.log((counts + 0.5) / (totals + 32 * 0.5))[leaves]
    tables = ferns._model.tables()
    assert tables.evidence.nbytes <= 6 * 32 * 11 + SPARE_BYTES
    assert (
        np.abs(ferns.predict_log_proba(X) - log_softmax(logs, axis=1)).max()
        < 6 * power * tables.step
    )


def test_every_test_parts_the_training_rows(table):
    X, y, _ = table
    X = np.column_stack([X, np.where(y > 5, 1.0, np.nan), np.where(y > 2, 0.0, np.nan)])
    ferns = fw.RandomFernsClassifier(300, n_tests=1, categorical_features=[5, 6, 8], random_state=0)
    tests = ferns.fit(X, y)._model.tests
    assert np.ptp(plain_leaves(tests, X), axis=1).all()
    assert set(tests.column.ravel()) == {0, 1, 2, 4, 5, 6, 7, 8}


def test_batches_add_up_exactly_at_any_thread_count(table, tmp_path):
    X, y, weights = table
    files = set()
    for n_jobs, ends in [(1, [200, 600]), (2, [200, 201, 450, 600])]:
        ferns = fw.RandomFernsClassifier(20, n_jobs=n_jobs, random_state=0)
        for start, end in zip([0, *ends], ends, strict=False):
            ferns.partial_fit(X[start:end], y[start:end], range(11), weights[start:end])
            fw.save(ferns, tmp_path / "ferns.fw")
            ferns = fw.load(tmp_path / "ferns.fw")
        fw.save(ferns.set_params(n_jobs=None), tmp_path / "ferns.fw")
        files.add((tmp_path / "ferns.fw").read_bytes())
    assert len(files) == 1


def test_a_class_without_rows_is_never_predicted_and_an_unknown_one_is_refused():
    ferns = fw.RandomFernsClassifier(class_prior="uniform").partial_fit(
        [[0], [1]], [1, 3], [1, 2, 3]
    )
    assert ferns.predict_proba([[0], [1], [np.nan]])[:, 1].tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="label 4"):
        ferns.partial_fit([[0]], [4])
    assert ferns.predict([[0], [1]]).tolist() == [1, 3]


def test_text_columns_and_close_values():
    X = pd.DataFrame({"colour": list("rgbrgb"), "time": 1.7e9 + np.repeat([0, 1e-6], 3)})
    assert fw.RandomFernsClassifier(random_state=0).fit(X, range(6)).score(X, range(6)) == 1


def test_digits_are_learned():
    X, y = load_digits(return_X_y=True)
    assert (
        fw.RandomFernsClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.94
    )


@pytest.mark.parametrize("shares", [[0.5], [0.93], [0.2, 0.3]], ids=str)
def test_probabilities_are_calibrated(shares):
    settings = {"n_informative": 5, "n_classes": len(shares) + 1, "weights": shares, "flip_y": 0.1}
    X, y = make_classification(4000, 8, random_state=0, **settings)
    ferns = fw.RandomFernsClassifier(random_state=0).fit(X[::2], y[::2])
    chances, accuracy = ferns.predict_proba(X[1::2]), ferns.score(X[1::2], y[1::2])
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert log_loss(y[1::2], chances) < 0.9 * log_loss(y, [np.bincount(y) / len(y)] * len(y))


def test_rows_that_repeat_give_their_classes_shares():
    x, y = np.repeat([[0], [1]], 500, axis=0), np.repeat([0, 1, 0, 1], [400, 100, 150, 350])
    chances = fw.RandomFernsClassifier(random_state=0).fit(x, y).predict_proba([[0], [1]])
    assert chances[:, 1] == pytest.approx([0.2, 0.7], abs=0.03)


@pytest.mark.parametrize(
    "weights",
    [np.r_[1e9, np.ones(1999)], np.r_[[1e6] * 10, np.ones(1990)], np.full(2000, 1e-6)],
    ids=["one huge", "ten huge", "all tiny"],
)
def test_extreme_weights_cost_little(weights):
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y, ferns = X[:, 0] + X[:, 1] > 0, fw.RandomFernsClassifier(random_state=0)
    plain, weighted = (
        ferns.fit(X[:2000], y[:2000], one).score(X[2000:], y[2000:]) for one in (None, weights)
    )
    assert weighted > plain - 0.02


def test_many_heavy_rows_keep_their_weight():
    x, y = np.zeros((1000, 1)), np.arange(1000) % 2
    weights = np.where((y == 1) & (np.arange(1000) < 450), 100, 1)
    ferns = fw.RandomFernsClassifier(5).fit(x, y, weights)
    assert ferns._model.class_weights.tolist() == np.bincount(y, weights).tolist()


def test_a_model_past_the_memory_limit_is_refused_with_its_size():
    ferns = fw.RandomFernsClassifier(1000, n_tests=20, n_jobs=1)
    with pytest.raises(ValueError, match=r"need about 3,171 MB, and the limit is 2,000 MB"):
        ferns.fit(np.eye(3), [0, 1, 2])


@pytest.mark.parametrize("n_rows", [1, 3])
def test_a_first_batch_that_no_test_can_part_gets_a_warning(n_rows):
    with pytest.warns(UserWarning, match="varied batch"):
        fw.RandomFernsClassifier(2).partial_fit([[1, np.nan]] * n_rows, [0] * n_rows, [0, 1])
