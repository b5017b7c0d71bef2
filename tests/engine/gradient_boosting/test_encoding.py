from functools import partial

import numpy as np

from fernwood._engine.gradient_boosting import encoding
from fernwood._engine.gradient_boosting.encoding import Encoder, Keys, draw_folds, telling_pairs

RANDOM = np.random.default_rng(1)
X = 1.0 * RANDOM.integers(0, [30, 6, 8], (2000, 3))
X[::17, 0] = np.nan
TARGET, WEIGHTS = RANDOM.normal(size=2000), RANDOM.integers(0, 3, 2000) / 1.5


def alike(row, columns):
    return (np.nan_to_num(X, nan=-1) == np.nan_to_num(row, nan=-1))[:, columns].all(axis=1)


def smoothed_mean(rows):
    return (WEIGHTS * TARGET)[rows].sum() / (WEIGHTS[rows].sum() + encoding._PRIOR_ROWS)


def test_a_new_row_gets_the_mean_and_count_of_its_like_and_an_unseen_one_zeros():
    encoder = Encoder.learn([Keys.of(X, 0), Keys.of(X, 0, 2)], TARGET[None], WEIGHTS)
    new = np.r_[X[:40], [[30, 0, 0], [3, 0, 8], [3, 0, np.nan]]]
    for row, extended in zip(new, encoder.extend(new), strict=True):
        single, pair = alike(row, [0]), alike(row, [0, 2])
        expected = [*row, smoothed_mean(single), single.sum(), smoothed_mean(pair), pair.sum()]
        np.testing.assert_allclose(extended, expected)


def test_a_training_row_learns_nothing_from_its_own_group():
    keys, groups = Keys.of(X, 0), np.arange(2000) // 40
    folds = draw_folds(groups, np.random.default_rng(0))
    means, counts = keys.out_of_fold_means(TARGET, WEIGHTS, folds), keys.counts_of_others(groups)
    assert (np.ptp(folds.reshape(-1, 40), axis=1) == 0).all()
    for row in range(0, 2000, 31):
        is_like, is_other = alike(X[row], [0]), (folds != folds[row]) | (WEIGHTS[row] == 0)
        np.testing.assert_allclose(means[row], smoothed_mean(is_like & is_other), atol=1e-12)
        assert counts[row] == (is_like.sum() - 1) * (is_like & (groups != groups[row])).any()


def test_only_a_pair_that_explains_residuals_is_chosen():
    singles, effect = [Keys.of(X, column) for column in range(3)], (X[:, 1] + X[:, 2]) % 2 - 0.5
    assert telling_pairs(partial(Keys.of, X), singles, TARGET[None]) == []
    pairs = telling_pairs(partial(Keys.of, X), singles, (TARGET + effect)[None])
    assert [sorted(pair.columns) for pair in pairs] == [[1, 2]]
