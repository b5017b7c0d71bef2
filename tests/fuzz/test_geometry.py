"""RANSAC finds a sound model or none, on points at any scale and with any repeats."""

import numpy as np
from support.damage import cases, pick

import fernwood as fw

CAMERA = np.array([[2.0, 0, 0.5], [0, 3, 0], [0, 0, 1]])
# A function, and the widths of its arrays of points.
KINDS = [("line", 2), ("circle", 2), ("plane", 3), ("rigid", 3, 3), ("similarity", 3, 3)]
KINDS += [(name, 2, 2) for name in ("rigid", "similarity", "affine", "homography", "fundamental")]
KINDS += [("essential", 2, 2), ("pose", 3, 2)]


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


def awkward_call(random):
    name, *widths = pick(random, KINDS)
    points, scale = awkward_points(random, sum(widths))
    data = np.hsplit(points, widths[:-1])
    options = {
        "threshold": pick(random, [None, None, 1e-9 * scale, 0.1 * scale, 1e9 * scale]),
        "quality": pick(random, [None, random.integers(0, 3, len(points))]),
        "max_trials": pick(random, [1, 100]),
        "scoring": pick(random, ["magsac", "truncated"]),
        "random_state": 0,
    }
    if name in ("essential", "pose"):
        options["camera"] = CAMERA * pick(random, [1, [[scale], [scale], [1]]])
        options["distortion"] = pick(random, [None, None, random.normal(0, 0.1, 14)])
    return getattr(fw.ransac, name), data, options


def check_is_sound(found):
    assert np.isfinite(found.model).all() and found.inliers.any()
    if found.rotation is not None:
        turn = found.rotation
        np.testing.assert_allclose(turn @ turn.T, np.eye(len(turn)), atol=1e-6)
        assert np.linalg.det(turn) > 0


def test_a_model_is_finite_or_absent_and_a_seed_repeats_it():
    n_found = 0
    for random in cases(500):
        function, data, options = awkward_call(random)
        found, again = (function(*data, **options) for _ in range(2))
        assert found.inliers.shape == (len(data[0]),)
        assert found.inliers.any() == bool(found)
        np.testing.assert_array_equal(again.model, found.model)
        if found:
            check_is_sound(found)
            n_found += 1
    assert n_found


def test_several_models_are_sound_and_share_no_point():
    n_found = 0
    for random in cases(120):
        function, data, options = awkward_call(random)
        results = fw.ransac.find_all(function, *data, **options)
        for found in results:
            check_is_sound(found)
        assert np.max(sum(found.inliers for found in results)) <= 1
        n_found += len(results)
    assert n_found
