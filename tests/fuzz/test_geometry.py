"""RANSAC finds a sound model or none, on points at any scale and with any repeats."""

import numpy as np
from support.damage import cases, pick

import fernwood as fw

COLUMNS = {"line": 2, "circle": 2, "plane": 3, "affine": 4, "homography": 4, "fundamental": 4}


def awkward_points(random, n_columns):
    shape = pick(random, [7, 8, 9, 47, 48, 49, 200]), n_columns
    points = [
        random.normal(size=shape),
        random.integers(0, pick(random, [1, 2, 5]), shape).astype(float),
        random.normal(size=(shape[0], 1)) * random.normal(size=n_columns),
        random.normal(size=(shape[0], 2)) @ random.normal(size=(2, n_columns)),
        random.standard_cauchy(shape) ** 3,
    ]
    scale = pick(random, [1, 100, 1e-100, 1e100])
    return (pick(random, points) + pick(random, [0, 0, 1e9])) * scale, scale


def test_a_model_is_finite_or_absent_and_a_seed_repeats_it():
    n_found = 0
    for random in cases(300):
        name = pick(random, list(COLUMNS))
        points, scale = awkward_points(random, COLUMNS[name])
        data = np.hsplit(points, 2) if COLUMNS[name] == 4 else [points]
        options = {
            "threshold": pick(random, [None, None, 1e-9 * scale, 0.1 * scale, 1e9 * scale]),
            "quality": pick(random, [None, random.integers(0, 3, len(points))]),
            "max_trials": pick(random, [1, 100]),
            "scoring": pick(random, ["magsac", "truncated"]),
            "random_state": 0,
        }
        found, again = (getattr(fw.ransac, name)(*data, **options) for _ in range(2))
        assert found.inliers.shape == (len(points),)
        assert found.inliers.any() == bool(found)
        assert np.isfinite(found.model).all() if found else found.model is None
        np.testing.assert_array_equal(again.model, found.model)
        n_found += bool(found)
    assert n_found
