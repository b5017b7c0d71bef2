"""The classifier of sequences keeps its promises on signals of any length and scale, with gaps."""

import pickle

import numpy as np
import pytest
from support.damage import cases, maybe_refused, n_inputs, pick

import fernwood as fw

N_CASES = 30


def awkward_signal(random, n_channels, scale, gaps):
    shape = n_channels, pick(random, [1, 2, 8, 9, 10, 33, 200])
    kinds = [random.normal(size=shape), np.ones(shape), random.standard_cauchy(shape) ** 3]
    signal = pick(random, [*kinds, random.integers(0, 2, shape)]) * scale
    return np.where(random.random(shape) < gaps, np.nan, signal)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_fit_is_refused_or_gives_each_case_its_own_shares():
    n_fitted = 0
    for random in cases(N_CASES):
        n_cases, n_channels = pick(random, [2, 3, 12]), pick(random, [1, 1, 3])
        form = pick(random, [1, 1, 1e-300, 1e-30, 1e80]), pick(random, [0, 0, 0.05, 0.3])
        X = [awkward_signal(random, n_channels, *form) for _ in range(n_cases + 3)]
        model = fw.SequenceClassifier(n_estimators=4, random_state=0)
        with maybe_refused() as refusals:
            model.fit(X[:n_cases], np.arange(n_cases) % pick(random, [2, 5]))
            shares = model.predict_proba(X)
        if not refusals:
            np.testing.assert_allclose(shares.sum(axis=1), 1)
            twin = pickle.loads(pickle.dumps(model)).set_params(n_jobs=1)
            np.testing.assert_allclose(twin.predict_proba(X[-1:]), shares[-1:], atol=1e-9)
            assert np.isfinite(model.feature_importances_).all()
            n_fitted += 1
    assert n_fitted > n_inputs(N_CASES) / 2
