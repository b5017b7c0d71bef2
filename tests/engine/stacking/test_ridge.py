import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from threadpoolctl import threadpool_info, threadpool_limits

from fernwood._engine.stacking import ridge
from fernwood._engine.stacking.similarity import Similarity, side_by_side
from fernwood._engine.stacking.tuning import tuned
from fernwood._runtime.blas import serial_blas

RANDOM = np.random.default_rng(0)
BLOCKS = [RANDOM.random((90, 5)), RANDOM.random((90, 70))]
CODES, EDGES = side_by_side(BLOCKS)
SIMILARITY, LABELS = Similarity(EDGES, np.array([1e-5, 1e-6])), np.arange(30) % 3
VIEWS, TARGETS = CODES.reshape(30, 3, -1), np.eye(3)[LABELS.repeat(3)]
WEIGHTS = np.random.default_rng(1).lognormal(size=30)
OF_ROWS = WEIGHTS.repeat(3)


def test_similarities_equal_their_twin():
    blocks = [np.floor(255 * block + 0.5) for block in BLOCKS]
    squares = [np.square(block[:, None] - block[:7]).sum(axis=2) for block in blocks]
    expected = 1 + np.exp(-1e-5 * squares[0] - 1e-6 * squares[1])
    np.testing.assert_allclose(SIMILARITY.between(CODES, CODES[:7]), expected, rtol=1e-12)


def scikit_learns_scores(kept, of, weights=OF_ROWS):
    model = KernelRidge(0.1, kernel="precomputed")
    model.fit(SIMILARITY.between(CODES[kept], CODES[kept]), TARGETS[kept], weights[kept])
    return model.predict(SIMILARITY.between(of, CODES[kept]))


def test_held_out_scores_are_those_of_fits_without_any_view_of_the_example():
    model, held_out = ridge.fit_ridge(VIEWS, LABELS, WEIGHTS, SIMILARITY, 0.1, 1)
    np.testing.assert_allclose(model.scores(CODES), scikit_learns_scores(np.arange(90), CODES))
    expected = [scikit_learns_scores(np.arange(90) // 3 != n, VIEWS[n])[0] for n in range(30)]
    np.testing.assert_allclose(held_out, expected, atol=1e-9)


def test_another_view_is_scored_without_its_example():
    own, rows = CODES[:40], np.arange(40)
    fit = ridge.LeaveOneOut.fit(SIMILARITY.between(own, own), TARGETS[:40], 0.1)
    expected = [
        scikit_learns_scores(rows[rows != n], CODES[[40 + n]], np.ones(40))[0] for n in rows
    ]
    np.testing.assert_allclose(fit.scores(SIMILARITY.between(CODES[40:80], own)), expected)


def test_with_few_landmarks_all_rows_are_learned_and_still_held_out_whole(monkeypatch):
    for name, value in (("_LANDMARKS", (40, 40)), ("_STRIP", 7), ("_PER_UNEXPRESSED", 0)):
        monkeypatch.setattr(ridge, name, value)
    model, held_out = ridge.fit_ridge(VIEWS, LABELS, WEIGHTS, SIMILARITY, 0.1, 2)
    near, among = (SIMILARITY.between(rows, model.landmarks) for rows in (CODES, model.landmarks))

    def weights(kept):
        weighted = near[kept].T * OF_ROWS[kept]
        return np.linalg.solve(weighted @ near[kept] + 0.1 * among, weighted @ TARGETS[kept])

    np.testing.assert_allclose(model.weights.T, weights(np.arange(90)), atol=1e-4)
    expected = [near[3 * n] @ weights(np.arange(90) // 3 != n) for n in range(30)]
    np.testing.assert_allclose(held_out, expected, atol=1e-4)
    alone = ridge.fit_ridge(VIEWS, LABELS, WEIGHTS, SIMILARITY, 0.1, 1)[0]
    np.testing.assert_array_equal(alone.weights, model.weights)


@pytest.mark.parametrize("telling", [0, 1, None])
def test_tuning_favours_the_block_that_tells_the_classes_and_else_changes_nothing(telling):
    labels, blocks = np.arange(300) % 2, np.random.default_rng(1).random((3, 300, 32)) / 2
    if telling is not None:
        blocks[telling, :, :4] += labels[:, None] / 8
    codes, edges = side_by_side(list(blocks))
    scales = tuned(codes, labels, edges, [1, 1, 1], 1).similarity.scales
    assert scales.max() < 1.2 * scales.min() if telling is None else scales[telling] > 2 * scales[2]


def test_blas_stays_serial_until_the_last_of_overlapping_blocks_ends():
    def counts():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(2):
        first, second = serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}
