"""`fw.ransac` without a threshold, and on input that tempts it to a degenerate model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from test_ransac import (
    KINDS,
    N_RIGHT,
    NOISE,
    Parabola,
    RefinedParabola,
    every_kind,
    find,
    scene,
)

from fernwood import ransac


def estimated(name, table, seed=0, **keywords):
    return find(name, table, threshold=None, random_state=seed, **keywords)


@every_kind
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (0, 1 / 600), (0, 1e-9), (5e6, 1e3)])
@pytest.mark.parametrize("n_wrong", [0, 100, 200])
def test_the_threshold_follows_the_noise_at_any_scale(name, offset, scale, n_wrong):
    for seed in range(3):
        exact, table = (points * scale + offset for points in scene(name, seed, n_wrong))
        found, residuals = estimated(name, table, seed), KINDS[name].residuals
        assert 2.5 < found.threshold / (scale * NOISE) < 15
        assert residuals(found.model, exact).mean() < scale * NOISE * 0.6
        assert found.inliers.tolist() == (residuals(found.model, table) <= found.threshold).tolist()
        assert found.inliers[:N_RIGHT].mean() > 0.95
        assert found.inliers[N_RIGHT:].sum() <= n_wrong / 10


@every_kind
def test_exact_repeated_wild_and_fewest_points(name):
    exact, table = scene(name)
    found = estimated(name, np.vstack([exact, table[N_RIGHT:]]))
    assert found.inliers.tolist() == [True] * N_RIGHT + [False] * 100
    assert estimated(name, exact[: KINDS[name].sample_size]).inliers.all()
    assert estimated(name, np.tile(table[:20], (5, 1))).inliers.mean() > 0.85
    assert not estimated(name, np.zeros_like(table), max_trials=300)
    table[-1] = 1e300
    assert estimated(name, table).inliers[:N_RIGHT].mean() > 0.95


@every_kind
def test_one_point_more_than_a_sample_is_no_outlier(name):
    for seed in range(30):
        table = scene(name, seed)[1][: KINDS[name].sample_size + 1]
        assert estimated(name, table, seed).inliers.all()


@every_kind
def test_points_without_structure_give_no_model(name):
    found = estimated(name, np.random.default_rng(0).random((300, scene(name)[0].shape[1])))
    assert not found and np.isnan(found.threshold)


def test_few_inliers_among_many_points_are_found_by_their_quality():
    exact, table = scene("homography", n_wrong=30_000)
    found = estimated("homography", table, quality=-np.arange(len(table)), max_trials=200)
    assert KINDS["homography"].residuals(found.model, exact).mean() < NOISE / 2


@pytest.mark.parametrize("size", [(5, 4, 2.5), (100, 100, 4)], ids=["room", "street"])
def test_the_ground_is_found_under_walls_and_clutter(size):
    random = np.random.default_rng(0)
    parts = [(3500, (1, 1, 0)), (2000, (0, 1, 1)), (1500, (1, 0, 1)), (3000, (1, 1, 1))]
    points = np.vstack([random.random((n, 3)) * shape * size for n, shape in parts])
    found = estimated("plane", points + random.normal(0, 0.005, points.shape))
    assert found.model == pytest.approx([0, 0, 1, 0], abs=0.01)
    assert found.inliers[:3500].mean() > 0.95 and found.inliers[3500:].mean() < 0.05


@pytest.mark.parametrize("rounded", [[1], [0, 1]], ids=["one axis", "both"])
def test_rounded_points_do_not_look_exact(rounded):
    for seed in range(5):
        random = np.random.default_rng(seed)
        x = random.uniform(0, 20, 400)
        points = np.column_stack([x, 20 + 0.1 * x + random.normal(0, 0.3, 400)])
        points[:, rounded] = points[:, rounded].round()
        found = estimated("line", points / 640, seed)
        assert -found.model[0] / found.model[1] == pytest.approx(0.1, abs=0.02)
        assert found.inliers.mean() > 0.95


def test_the_squares_of_a_calibration_board_are_no_rounding():
    board = np.mgrid[:30, :20].reshape(2, -1).T
    seen = board @ [[20, 3], [-2, 18]] + np.random.default_rng(0).normal(0, NOISE, board.shape)
    seen[:50] += 10
    inliers = ransac.homography(seen, board, random_state=0).inliers
    assert inliers[50:].mean() > 0.95 and not inliers[:50].any()


@pytest.mark.parametrize("scales", [(1, 1e3), (1e3, 1)])
def test_the_two_pictures_may_have_different_units(scales):
    table = scene("homography")[1] * np.repeat(scales, 2)
    inliers = estimated("homography", table).inliers
    assert inliers[:N_RIGHT].mean() > 0.95 and not inliers[N_RIGHT:].any()


@pytest.mark.parametrize("model", [Parabola(), RefinedParabola()], ids=["solved", "refined"])
@pytest.mark.parametrize(("n_right", "unit"), [(100, 1), (65, 1e-8), (35, 1e8)])
def test_a_model_of_the_users_gets_a_threshold_in_its_own_units(model, n_right, unit):
    random = np.random.default_rng(0)
    x = random.uniform(-5, 5, 100)
    y = np.append(2 * x[:n_right] ** 2, random.uniform(0, 60, 100 - n_right))
    found = ransac.fit(model, (x, unit * (y + random.normal(0, 0.1, 100))), random_state=0)
    assert found.model / unit == pytest.approx([2, 0, 0], abs=0.15)
    assert found.inliers[:n_right].mean() > 0.9 and found.inliers[n_right:].sum() <= 3


def test_a_result_keeps_its_threshold_and_still_unpacks():
    found = pickle.loads(pickle.dumps(find("line", scene("line")[1], threshold=0.7)))
    assert (found.threshold, len(found)) == (0.7, 3)


def test_a_missing_coordinate_or_quality_is_named():
    gappy = pd.Series([1, 2, pd.NA, 4], dtype=object)
    with pytest.raises(ValueError, match="missing coordinate"):
        ransac.line(pd.DataFrame({"x": range(4), "y": gappy}))
    with pytest.raises(ValueError, match="quality must be 4 numbers"):
        ransac.line(np.eye(4, 2), quality=gappy)


def test_a_circle_is_the_least_squares_fit_at_a_generous_threshold():
    gaps = KINDS["circle"].residuals
    for seed in range(40):
        random = np.random.default_rng(seed)
        angles = random.uniform(0, 2, 12)
        points = 40 + 15 * np.column_stack([np.cos(angles), np.sin(angles)])
        points += random.normal(0, 0.8, points.shape)
        found = ransac.circle(points, threshold=10, scoring="truncated", random_state=seed)
        best = least_squares(gaps, [40, 40, 15.0], args=(points,))
        assert np.sum(gaps(found.model, points) ** 2) <= 1.01 * np.sum(best.fun**2)


@pytest.mark.parametrize("threshold", [None, 1.5])
@pytest.mark.parametrize(
    ("name", "axis"), [("affine", 2), ("homography", 2), ("fundamental", 2), ("fundamental", 0)]
)
def test_matches_that_end_at_a_few_spots_do_not_outvote_the_true_model(name, axis, threshold):
    for seed in range(3):
        exact, table = scene(name, seed, 340)
        random = np.random.default_rng(seed)
        spots = np.repeat(exact[:2, axis : axis + 2] + 40, 160, axis=0)
        table[-320:, axis : axis + 2] = spots + random.normal(0, NOISE, spots.shape)
        found = find(name, table, threshold=threshold, random_state=seed)
        assert KINDS[name].residuals(found.model, exact).mean() < NOISE
        residuals = KINDS[name].residuals(found.model, table)
        assert found.inliers.tolist() == (residuals <= found.threshold).tolist()
