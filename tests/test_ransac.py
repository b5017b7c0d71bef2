"""The geometric models of `fw.ransac`, and the user's own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from support.two_views import mapped, sampson_errors, spoiled, transfer_errors, views

from fernwood import ransac

N_RIGHT, NOISE = 120, 0.3


class Kind(NamedTuple):
    exact: Callable  # points that fit one model, as a table; matches have four columns
    residuals: Callable
    sample_size: int


def on_a_flat(n_axes):
    def exact(random):
        free = random.uniform(0, 600, (N_RIGHT, n_axes - 1))
        return np.column_stack([free, free @ random.uniform(0.5, 1, n_axes - 1) + 40])

    return Kind(exact, lambda model, points: abs(points @ model[:-1] + model[-1]), n_axes)


def on_a_circle(random):
    angles = random.uniform(0, 4, N_RIGHT)
    return np.column_stack([300 + 250 * np.cos(angles), 200 + 250 * np.sin(angles)])


def sheared(random):
    src = random.uniform(0, 600, (N_RIGHT, 2))
    return np.hstack([src, src @ [[0.9, 0.3], [0.4, -1.1]] + (30, 700)])


def of_matches(errors):
    return lambda model, table: errors(model, table[:, :2], table[:, 2:])


KINDS = {
    "line": on_a_flat(2),
    "plane": on_a_flat(3),
    "circle": Kind(on_a_circle, lambda m, points: abs(np.hypot(*(points - m[:2]).T) - m[2]), 3),
    "affine": Kind(sheared, of_matches(transfer_errors), 3),
    "homography": Kind(lambda r: np.hstack(views(r, N_RIGHT, 1)), of_matches(transfer_errors), 4),
    "fundamental": Kind(lambda r: np.hstack(views(r, N_RIGHT, 0)), of_matches(sampson_errors), 7),
}
every_kind = pytest.mark.parametrize("name", KINDS)


def find(name, table, **keywords):
    arguments = np.hsplit(table, 2) if table.shape[1] == 4 else [table]
    return getattr(ransac, name)(*arguments, **{"threshold": 1.5, "random_state": 0} | keywords)


def scene(name, seed=0, n_wrong=100):
    """Exact points, and the same with noise and then outliers."""
    random = np.random.default_rng(seed)
    exact = KINDS[name].exact(random)
    wrong = random.uniform(exact.min(0), exact.max(0), (n_wrong, exact.shape[1]))
    return exact, np.vstack([exact + random.normal(0, NOISE, exact.shape), wrong])


@every_kind
@pytest.mark.parametrize("scoring", ["magsac", "truncated"])
def test_the_model_is_found_and_the_inliers_are_its_own(name, scoring):
    for seed in range(5):
        exact, table = scene(name, seed)
        model, inliers, _ = find(name, table, scoring=scoring, random_state=seed)
        assert KINDS[name].residuals(model, exact).mean() < NOISE / 2
        assert inliers.tolist() == (KINDS[name].residuals(model, table) <= 1.5).tolist()
        assert inliers[:N_RIGHT].mean() > 0.95 and inliers[N_RIGHT:].mean() < 0.1


@every_kind
@pytest.mark.parametrize(("offset", "scale"), [(5e6, 1), (0, 1e5), (0, 1e-6)])
def test_offset_and_scale_do_not_matter(name, offset, scale):
    exact, table = (points * scale + offset for points in scene(name))
    model, inliers, _ = find(name, table, threshold=1.5 * scale)
    assert KINDS[name].residuals(model, exact).mean() < scale * NOISE / 2
    assert inliers.tolist() == (KINDS[name].residuals(model, table) <= 1.5 * scale).tolist()


@every_kind
def test_one_wild_point_changes_nothing(name):
    exact, table = scene(name)
    table[-1] = 1e300
    model, inliers, _ = find(name, table)
    assert KINDS[name].residuals(model, exact).mean() < NOISE / 2
    assert inliers[:N_RIGHT].mean() > 0.95


@every_kind
def test_the_fewest_points_are_fitted_exactly_and_fewer_refused(name):
    table = scene(name)[0][: KINDS[name].sample_size]
    model, inliers, _ = find(name, table)
    assert inliers.all() and KINDS[name].residuals(model, table).max() < 1e-6
    for n_points in (0, len(table) - 1):
        with pytest.raises(ValueError, match=f"at least {len(table)} points, but got {n_points}"):
            find(name, table[:n_points])


def test_the_form_of_each_model():
    found = {name: find(name, scene(name)[1]).model for name in KINDS}
    for flat in (found["line"], found["plane"]):
        assert np.linalg.norm(flat[:-1]) == pytest.approx(1)
    assert found["circle"] == pytest.approx([300, 200, 250], abs=0.2)
    assert found["affine"][2].tolist() == [0, 0, 1]
    assert found["homography"][2, 2] == 1
    assert np.linalg.norm(found["fundamental"]) == pytest.approx(1)
    assert np.linalg.matrix_rank(found["fundamental"], 1e-13) == 2


def test_an_upright_line_and_a_rectified_pair():
    upright = np.column_stack([np.full(9, 4), np.arange(9)])
    assert find("line", upright).model == pytest.approx([1, 0, -4])
    x, y, disparity = np.random.default_rng(0).uniform(0, (600, 400, 60), (40, 3)).T
    model = find("fundamental", np.column_stack([x, y, x - disparity, y])).model
    assert (model / model[2, 1]).ravel() == pytest.approx([0, 0, 0, 0, 0, -1, 0, 1, 0], abs=1e-6)


@every_kind
def test_repeated_points_give_no_model(name):
    few = scene(name)[0][: KINDS[name].sample_size - 1]
    for table in (np.repeat(few, 10, axis=0), np.zeros((20, few.shape[1]))):
        model, inliers, n_trials = find(name, table, max_trials=300)
        assert (model, inliers.tolist(), n_trials) == (None, [False] * len(table), 300)


@pytest.mark.parametrize("name", ["plane", "circle", "affine", "homography", "fundamental"])
def test_collinear_points_give_no_model(name):
    random, width = np.random.default_rng(0), scene(name)[0].shape[1]
    table = np.outer(random.uniform(0, 500, 60), [1, 0.7, 0.9, -0.4][:width]) + 20
    assert find(name, table).model is None
    if name != "circle":  # a very large one fits these as well as a line does
        assert find(name, table + random.normal(0, NOISE, table.shape)).model is None


def test_a_fundamental_matrix_is_right_off_a_dominant_plane():
    for seed in range(10):
        random = np.random.default_rng(seed)
        src, dst = views(random, 300, 0.95)
        found = ransac.fundamental(*spoiled(random, src, dst, NOISE, 60), random_state=seed)
        assert sampson_errors(found.model, src[285:], dst[285:]).mean() < 1


@every_kind
def test_a_seed_repeats_a_run_and_the_input_is_left_alone(name):
    table = scene(name)[1]
    table.setflags(write=False)
    for seed in (lambda: 3, lambda: np.random.RandomState(3)):
        first, second = (find(name, table, random_state=seed()) for _ in range(2))
        np.testing.assert_equal(tuple(first), tuple(second))


def test_trials_stop_at_the_confidence_or_the_limit():
    table = scene("homography", n_wrong=N_RIGHT)[1]
    for confidence in (0.99, 0.999999):
        found = find("homography", table, confidence=confidence)
        needed = np.log(1 - confidence) / np.log(1 - found.inliers.mean() ** 4)
        assert found.n_trials == pytest.approx(needed, rel=0.1)
    assert find("homography", table, confidence=1, max_trials=777).n_trials == 777


def test_good_qualities_save_trials_and_bad_ones_do_no_harm():
    exact, table = scene("homography", n_wrong=3000)
    quality = np.random.default_rng(0).normal(size=len(table))
    quality[:N_RIGHT] += 3
    found = find("homography", table, quality=quality)
    assert found.n_trials < 200 and found.inliers[:N_RIGHT].mean() > 0.95
    exact, table = scene("homography")
    model = find("homography", table, quality=np.arange(len(table))).model
    assert KINDS["homography"].residuals(model, exact).mean() < NOISE / 2


def test_points_come_in_many_forms():
    src = np.array([(0, 0), (90, 0), (90, 70), (0, 70), (30, 20)])
    for form in (
        src.tolist(),
        src.astype(np.uint8),
        src.astype(np.float32)[:, None],
        src.T.copy().T,
    ):
        model = ransac.homography(form, 2 * src + 5, random_state=0).model
        assert mapped(model, np.array([[10, 10]]))[0] == pytest.approx([25, 25])


@every_kind
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_point_that_is_not_finite_is_named(name, value):
    table = scene(name)[1]
    table[17, -1] = value
    with pytest.raises(ValueError, match=r"Point 17 .* NaN or infinite"):
        find(name, table)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"src": np.ones((5, 3))}, r"src must have the shape \(n, 2\)"),
        ({"dst": np.ones((6, 2))}, "src has 5 points and dst 6"),
        ({"dst": np.full((5, 2), "1")}, "real numbers"),
        ({"dst": np.ma.masked_equal(np.eye(5, 2), 1)}, "masked"),
        ({"threshold": 0}, "threshold must be a number above 0"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"confidence": 99}, "confidence must be"),
        ({"max_trials": 0}, "max_trials must be"),
        ({"scoring": "best"}, "'magsac', 'truncated'"),
        ({"random_state": -1}, "random_state must be"),
        ({"quality": [1, 2]}, "quality must be 5 numbers"),
        ({"quality": [1, 2, 3, 4, np.nan]}, "NaN"),
        ({"max_iters": 5}, "no keyword 'max_iters'"),
    ],
)
def test_mistakes_are_explained(changes, message):
    with pytest.raises(TypeError if "max_iters" in changes else ValueError, match=message):
        ransac.homography(**{"src": np.eye(5, 2), "dst": np.eye(5, 2)} | changes)


class Parabola:
    sample_size = 3

    def solve(self, sample):
        return np.polyfit(*sample, 2)

    def residuals(self, solution, data):
        return np.polyval(solution, data[0]) - data[1]


class RefinedParabola(Parabola):
    def refine(self, solution, data, weights):
        return np.polyfit(*data, 2, w=np.sqrt(weights))


@pytest.fixture
def arc():
    random, x = np.random.default_rng(0), np.linspace(-10, 10, 200)
    y = 2 * x**2 - x + 5 + random.normal(0, NOISE, 200)
    y[::3] += random.uniform(10, 200, 67)
    return x, y


@pytest.mark.parametrize("model", [Parabola(), RefinedParabola()], ids=["solved", "refined"])
def test_a_model_of_the_users(model, arc):
    solution, inliers, n_trials = ransac.fit(model, arc, threshold=1, random_state=0)
    best = np.polyfit(*np.delete(arc, np.s_[::3], axis=1), 2)
    assert solution == pytest.approx(best, abs=0.03 if hasattr(model, "refine") else 0.4)
    assert inliers.tolist() == (abs(model.residuals(solution, arc)) <= 1).tolist()
    assert n_trials < 50 and not inliers[::3].any()


def test_a_line_in_python_ends_where_the_compiled_one_does():
    class Line:
        sample_size = 2

        def solve(self, sample):
            return self.refine(None, sample, np.ones(2))

        def residuals(self, solution, data):
            return data @ solution[:2] + solution[2]

        def refine(self, solution, data, weights):
            centre = np.average(data, axis=0, weights=weights)
            normal = np.linalg.svd((data - centre) * np.sqrt(weights)[:, None])[2][1]
            return np.append(normal, -normal @ centre)

    table = scene("line")[1]
    plain, compiled = ransac.fit(Line(), table, threshold=1.5, random_state=0), find("line", table)
    assert plain.model / plain.model[1] == pytest.approx(compiled.model / compiled.model[1], 1e-4)
    assert plain.inliers.tolist() == compiled.inliers.tolist()


def test_the_best_points_are_the_first_sample(arc):
    model, samples = Parabola(), []
    model.solve = lambda sample: samples.append(sorted(sample[0]))
    found = ransac.fit(model, arc, quality=arc[0], max_trials=20, random_state=0)
    assert samples[0] == arc[0][-3:].tolist()
    assert (found.model, found.inliers.any(), found.n_trials) == (None, False, 20)


def test_a_sample_may_have_several_solutions_and_nan_is_an_outlier(arc):
    model = Parabola()
    model.solve = lambda sample: [np.full(3, np.nan), None, np.polyfit(*sample, 2), np.zeros(3)]
    assert ransac.fit(model, arc, random_state=0).model == pytest.approx([2, -1, 5], abs=0.4)


def test_mistakes_in_a_model_of_the_users(arc):
    with pytest.raises(TypeError, match="needs solve, residuals"):
        ransac.fit(object(), arc)
    with pytest.raises(ValueError, match="equally many rows"):
        ransac.fit(Parabola(), (arc[0], arc[1][1:]))
    with pytest.raises(ValueError, match="NaN or infinity"):
        ransac.fit(Parabola(), (arc[0], arc[1] * np.nan))
    model = Parabola()
    model.residuals = lambda solution, data: 0.0
    with pytest.raises(ValueError, match="each of the 200 rows"):
        ransac.fit(model, arc)


def test_a_result_without_a_model_is_false():
    assert ransac.line([(0, 0), (1, 1), (2, 2)])
    assert not ransac.line([(1, 1)] * 3)
