"""The kernel's derivatives are those of the losses' values, and an intercept is their least."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_pinball_loss, mean_tweedie_deviance

from fernwood._engine.gradient_boosting.losses import (
    Huber,
    LogLoss,
    Loss,
    Quantile,
    Tweedie,
    derive,
    weighted_quantile,
)
from fernwood._models.links import softmax
from fernwood._runtime.kernels import kernel

LOSSES = [Loss(), Quantile(0.3), Huber(0.7), *map(Tweedie, [1.0, 1.4, 2.0])]
LOSSES += [LogLoss(2), LogLoss(4)]
N_ROWS = 101
compiled_derive = kernel(derive)


def rows_for(loss):
    random = np.random.default_rng(0)
    y = random.gamma(2, size=N_ROWS)
    if isinstance(loss, LogLoss):
        y = 1.0 * random.integers(loss.parameter, size=N_ROWS)
    elif isinstance(loss, Tweedie) and loss.parameter < 2:
        y[::3] = 0
    return y, random.exponential(size=N_ROWS), 2 * random.normal(size=(loss.n_scores, N_ROWS))


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_derivatives_are_finite_differences(loss):
    (y, weights, scores), step = rows_for(loss), 1e-4
    found, kind = np.empty((len(scores), 2, N_ROWS)), (loss.kind, loss.prepare(y, weights, scores))
    compiled_derive(kind, y, scores, 0, found, np.empty((2, N_ROWS)))
    for (gradients, hessians), move in zip(found, step * np.eye(len(scores)), strict=True):
        below, above = (loss.values(y, scores + sign * move[:, None]) for sign in (-1, 1))
        np.testing.assert_allclose(gradients, (above - below) / 2 / step, 1e-5, 1e-4)
        if loss.searches_leaves:
            assert (hessians == 1).all()
            continue
        usual = np.exp(scores[0]) if isinstance(loss, Tweedie) else y  # the expected hessian
        below, at, above = (loss.values(usual, scores + one * move[:, None]) for one in (-1, 0, 1))
        np.testing.assert_allclose(hessians, (above - 2 * at + below) / step**2, 1e-4, 1e-5)


@pytest.mark.parametrize("loss", [one for one in LOSSES if not isinstance(one, Huber)], ids=repr)
def test_the_intercept_is_the_best_constant(loss):
    y, weights, _ = rows_for(loss)
    scores = loss.intercept(y, weights)[:, None].repeat(N_ROWS, axis=1)
    for move in np.r_[np.eye(len(scores)), -np.eye(len(scores))] / 1000:
        assert weights @ loss.values(y, scores + move[:, None]) > weights @ loss.values(y, scores)


@pytest.mark.parametrize("loss", [LOSSES[1], *LOSSES[3:]], ids=repr)
def test_values_are_scikit_learns_metrics(loss):
    y, _, scores = rows_for(loss)
    if isinstance(loss, Quantile):
        expected = mean_pinball_loss(y, scores[0], alpha=loss.parameter)
    elif isinstance(loss, Tweedie):
        expected = mean_tweedie_deviance(y, np.exp(scores[0]), power=loss.parameter) / 2
    else:
        expected = log_loss(y, softmax(scores.T if len(scores) > 1 else scores.T * [0, 1]))
    assert loss.values(y, scores).mean() == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.5, 0.9])
def test_a_weighted_quantile_is_that_of_repeated_rows(share):
    values, counts = np.random.default_rng(0).normal(size=40), np.arange(40) % 4
    expected = np.quantile(values.repeat(counts), share, method="averaged_inverted_cdf")
    assert weighted_quantile(values, 1.0 * counts, share) == pytest.approx(expected)
