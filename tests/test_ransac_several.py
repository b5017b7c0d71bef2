"""`find_all`: several models at once."""

import numpy as np
import pytest
from support.two_views import CAMERA, degrees_between, pictured, posed_scene

from fernwood import ransac
from fernwood._engine.ransac.several.neighbours import means_around, nearest

pytestmark = pytest.mark.filterwarnings("error")

SIZES, NOISE = (120, 80, 50), 0.3


class Slope:
    sample_size = 2

    def solve(self, sample):
        return np.polyfit(*sample, 1) if np.ptp(sample[0]) > 1e-6 else None

    def residuals(self, solution, data):
        return np.polyval(solution, data[0]) - data[1]

    def refine(self, solution, data, weights):
        return np.polyfit(*data, 1, w=np.sqrt(weights))


def structure(name, random, size):
    """Exact points of one random model, in a space about 600 wide, as a table."""
    if name == "circle":
        angles = random.uniform(0, 2 * np.pi, size)
        return (
            random.uniform(200, 400, 2)
            + random.uniform(80, 200) * np.c_[np.cos(angles), np.sin(angles)]
        )
    if name in ("line", "fit", "plane"):
        free = random.uniform(-300, 300, (size, 1 + (name == "plane")))
        return np.c_[free, free @ random.uniform(-1, 1, free.shape[1]) + random.uniform(-99, 99)]
    src, points, turn, shift = posed_scene(random, size, name == "homography")
    moved = points @ turn.T + shift
    return {
        "rigid": 100 * np.c_[points, moved],
        "similarity": np.c_[100 * points, 70 * moved],
        "affine": np.c_[src, src @ turn[:2, :2] + 100 * shift[:2]],
        "pose": np.c_[100 * points, pictured(moved)],
    }.get(name, np.c_[src, pictured(moved)])


def scene(name, seed=0, sizes=SIZES, n_wrong=80):
    random = np.random.default_rng(seed)
    table = np.vstack([structure(name, random, size) for size in sizes])
    wrong = random.uniform(table.min(0), table.max(0), (n_wrong, table.shape[1]))
    labels = np.repeat([*range(len(sizes)), -1], [*sizes, n_wrong])
    return np.vstack([table + random.normal(0, NOISE, table.shape), wrong]), labels


def find_all(name, table, **keywords):
    width = table.shape[1]
    arguments = np.hsplit(table, [(width + 1) // 2]) if width > 3 else [table]
    if name == "fit":
        arguments = [Slope(), tuple(table.T)]
    if name in ("essential", "pose"):
        arguments.append(CAMERA)
    return ransac.find_all(getattr(ransac, name), *arguments, **{"random_state": 0} | keywords)


def labels_of(results):
    masks = np.array([found.inliers for found in results])
    assert masks.sum(axis=0).max() == 1
    return np.where(masks.any(axis=0), masks.argmax(axis=0), -1)


NAMES = sorted(set(ransac.__all__) - {"Result", "find_all"})


@pytest.mark.parametrize("threshold", [None, 1.8])
@pytest.mark.parametrize("name", NAMES)
def test_every_function_finds_its_models_from_the_largest_down(name, threshold):
    for seed in range(2):
        table, labels = scene(name, seed)
        results = find_all(name, table, threshold=threshold)
        assert len(results) == 3 and (labels_of(results) == labels).mean() > 0.93
        assert all(found.threshold == threshold or not threshold for found in results)


@pytest.mark.parametrize("threshold", [None, 1.8])
@pytest.mark.parametrize("name", NAMES)
def test_points_without_structure_give_an_empty_list(name, threshold):
    random, width = np.random.default_rng(0), scene(name)[0].shape[1]
    for table in (
        random.uniform(0, 600, (30, width)),
        random.normal(300, 90, (400, width)),
        random.integers(0, 200, (400, width)),
        np.ones((50, width)),
    ):
        assert find_all(name, table, threshold=threshold, max_trials=300) == []


@pytest.mark.parametrize("name", NAMES)
def test_one_clean_structure_is_not_split(name):
    (found,) = find_all(name, scene(name, sizes=[300], n_wrong=0)[0])
    assert found.inliers.mean() > 0.97


@pytest.mark.parametrize(("name", "n_axes"), [("line", 2), ("circle", 2), ("plane", 3)])
def test_a_few_round_clumps_make_no_shape(name, n_axes):
    for seed in range(5):
        random = np.random.default_rng(seed)
        clumps = random.normal(random.uniform(0, 600, (6, n_axes)), 8, (100, 6, n_axes))
        assert find_all(name, clumps.reshape(-1, n_axes), max_trials=300) == []


@pytest.mark.parametrize(("name", "n_axes"), [("line", 2), ("circle", 2), ("plane", 3)])
@pytest.mark.parametrize("law", ["exponential", "lognormal", "pareto"])
def test_the_dense_side_of_a_skewed_cloud_is_no_shape(name, n_axes, law):
    for seed in range(2):
        points = getattr(np.random.default_rng(seed), law)(2, size=(1500, n_axes))
        assert find_all(name, points, max_trials=300) == []


def test_a_floor_is_found_under_clutter_that_thins_out_upwards():
    random = np.random.default_rng(0)
    heights = np.r_[random.normal(0, 0.02, 1000), random.exponential(1.5, 2000)]
    (floor,) = find_all("plane", np.c_[random.uniform(0, 10, (3000, 2)), heights])
    assert floor.inliers[:1000].mean() > 0.97 and floor.inliers[1000:].mean() < 0.1


@pytest.mark.parametrize("name", ["homography", "affine"])
@pytest.mark.parametrize("shift", [(1, 0, 0.2), (0.3, 0, 0.1), (0, 0, 1)])
def test_a_scene_without_planes_is_no_rough_map_unless_a_threshold_allows_it(name, shift):
    random = np.random.default_rng(0)
    points = random.uniform((-0.5, -0.4, 1), (0.5, 0.4, 1), (400, 3))
    points *= random.uniform(4, 12, (400, 1))
    table = np.c_[pictured(points), pictured(points + shift)] + random.normal(0, NOISE, (400, 4))
    assert find_all(name, table, max_trials=300) == []
    assert find_all(name, table, threshold=100)[0].inliers.mean() > 0.9


def test_a_plane_with_much_noise_is_still_one():
    random = np.random.default_rng(0)
    (found,) = find_all("homography", random.normal(structure("homography", random, 200), 8))
    assert found.inliers.mean() > 0.95


def test_a_dozen_markers_measured_many_times_make_a_plane():
    random = np.random.default_rng(0)
    points = random.normal(random.uniform(0, (5, 5, 0), (12, 3)), 0.003, (50, 12, 3))
    (found,) = find_all("plane", points.reshape(-1, 3))
    assert found.inliers.mean() > 0.99


@pytest.mark.parametrize(("name", "sides"), [("line", (100, 2)), ("plane", (50, 50, 2))])
def test_even_noise_is_not_sliced_into_layers(name, sides):
    for seed in range(5):
        (found,) = find_all(name, np.random.default_rng(seed).uniform(0, sides, (2000, len(sides))))
        assert found.inliers.all()


def test_close_parallel_lines_stay_apart():
    random, labels = np.random.default_rng(0), np.arange(500) % 5 // 3
    points = np.c_[random.uniform(0, 300, 500), random.normal(6 * labels, 1)]
    assert (labels_of(find_all("line", points)) == labels).mean() > 0.97


def test_inliers_are_within_a_threshold_and_outliers_within_none():
    table, _ = scene("plane")
    results = find_all("plane", table)
    near = [abs(table @ one.model[:3] + one.model[3]) <= one.threshold for one in results]
    assert all(is_near[one.inliers].all() for is_near, one in zip(near, results, strict=True))
    assert np.any(near, axis=0).tolist() == (labels_of(results) >= 0).tolist()


def test_a_point_on_two_models_goes_with_its_neighbours():
    random = np.random.default_rng(0)
    floor = random.uniform((0, 0, 0), (10, 10, 0), (3000, 3))
    sign = random.uniform((5, 0, 3), (5, 10, 6), (1000, 3))  # whose plane cuts through the floor
    points = np.vstack([floor, sign]) + random.normal(0, 0.02, (4000, 3))
    assert labels_of(find_all("plane", points, threshold=0.2)).tolist() == [0] * 3000 + [1] * 1000


def test_each_model_gets_a_threshold_for_its_own_noise():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, 500)
    y = np.r_[
        random.normal(20, 0.05, 250), random.normal(70, 0.5, 150), random.uniform(0, 100, 100)
    ]
    sharp, rough = find_all("line", np.c_[x, y])
    assert 0.12 < sharp.threshold < 0.3 and 1.2 < rough.threshold < 3


def test_rounded_points_make_no_models_of_their_rows():
    x = np.arange(300.0)
    points = np.r_[np.c_[x, x / 40], np.c_[x, 200 - x / 25][:200]].round()
    assert [found.inliers.sum() for found in find_all("line", points)] == [300, 200]


def test_a_plane_too_small_for_the_first_sample_is_found_among_the_rest():
    table, labels = scene("plane", sizes=(150_000, 50_000, 200), n_wrong=1000)
    results = find_all("plane", table)
    assert len(results) == 3 and results[2].inliers[labels == 2].mean() > 0.9


def test_many_small_circles():
    random = np.random.default_rng(0)
    centres = 50.0 * np.mgrid[:5, :4].reshape(2, -1).T + random.uniform(0, 15, (20, 2))
    angles = random.uniform(0, 2 * np.pi, (40, 20))
    rims = (centres + 12 * np.dstack([np.cos(angles), np.sin(angles)])).reshape(-1, 2)
    points = np.r_[rims + random.normal(0, 0.2, rims.shape), random.uniform(0, 220, (200, 2))]
    models = np.array([found.model for found in find_all("circle", points)])
    assert len(models) == 20 and abs(models[:, 2] - 12).max() < 0.3
    assert np.linalg.norm(models[:, None, :2] - centres, axis=2).min(axis=0).max() < 0.4


def test_a_moving_object_is_told_from_a_turning_cameras_background():
    random = np.random.default_rng(0)
    src, points, turn, shift = posed_scene(random, 300)
    other = posed_scene(random, 1)[2]
    dst = pictured(np.r_[points[:200] @ turn.T, points[200:] @ other.T + shift])
    background, mover = find_all("essential", np.c_[src, dst] + random.normal(0, NOISE, (300, 4)))
    assert background.is_pure_rotation and degrees_between(background.rotation, turn) < 0.05
    assert degrees_between(mover.translation, shift) < 1


def test_the_number_and_the_size_of_the_models_can_be_limited():
    table, labels = scene("homography")
    for limit in ({"max_models": 2}, {"min_inliers": 60}):
        found = labels_of(find_all("homography", table, **limit))
        assert (found == np.where(labels < 2, labels, -1)).mean() > 0.98
    assert find_all("homography", table, min_inliers=200) == []


def test_a_seed_repeats_a_search():
    table = scene("circle")[0]
    first, second = (find_all("circle", table, quality=table[:, 0]) for _ in range(2))
    np.testing.assert_equal([*map(tuple, first)], [*map(tuple, second)])


def test_mistakes_are_explained():
    points = scene("line")[0]
    with pytest.raises(TypeError, match="one of these functions"):
        ransac.find_all("line", points)
    with pytest.raises(TypeError, match="dst"):
        ransac.find_all(ransac.homography, points)
    with pytest.raises(TypeError, match="no keyword 'max_iters'"):
        ransac.find_all(ransac.line, points, max_iters=5)
    with pytest.raises(ValueError, match="max_models must be"):
        ransac.find_all(ransac.line, points, max_models=101)
    with pytest.raises(ValueError, match=r"shape \(n, 3\)"):
        ransac.find_all(ransac.plane, points)


def test_neighbours_match_numpy():
    random = np.random.default_rng(0)
    queries, points, values = (
        random.random((3, 5000)),
        random.random((3, 70)),
        random.random((2, 70)),
    )
    expected = np.square(queries.T[:, None] - points.T).sum(axis=2).argsort(axis=1)[:, :9].copy()
    np.testing.assert_array_equal(nearest(queries, points, 9), expected)
    np.testing.assert_allclose(means_around(values, expected), values[:, expected].mean(axis=2))
