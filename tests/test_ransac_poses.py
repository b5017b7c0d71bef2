"""Camera poses, rigid motions and similarities."""

import pickle

import cv2
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from support.two_views import (
    CAMERA,
    degrees_between,
    lifted,
    pictured,
    posed_scene,
    sampson_errors,
    spoiled,
)

from fernwood import ransac
from fernwood._engine.ransac.problems.five_point import five_point, new_five_point_work

pytestmark = pytest.mark.filterwarnings("error")

NOISE = 0.4
OTHER_CAMERA = np.array([[1500.0, 3, 700], [0, 1400, 450], [0, 0, 1]])
DISTORTION = np.array([-280, 90, 2, -3, -10, 20, -10, 5, 4, -2, -3, 1, 20, -30]) / 1000
with_and_without = pytest.mark.parametrize("threshold", [1.5, None])


def two_views(seed, n_points=150, on_plane=0, baseline=1.2, n_distant=0, noise=NOISE, n_wrong=60):
    random = np.random.default_rng(seed)
    src, points, turn, shift = posed_scene(random, n_points, on_plane)
    points[:n_distant] *= 1e6
    dst = pictured(points @ turn.T + baseline * shift)
    return *spoiled(random, src, dst, noise, n_wrong), turn, shift


def one_view(seed, n_points=80, is_flat=False, distance=5, noise=NOISE, n_wrong=60):
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (n_points + n_wrong, 3)) * (1, 1, not is_flat)
    turn, shift = Rotation.from_rotvec(random.normal(0, 0.4, 3)).as_matrix(), (0.3, -0.2, distance)
    pixels = pictured(points @ turn.T + shift) + random.normal(0, noise, (len(points), 2))
    pixels[n_points:] = random.uniform(200, 600, (n_wrong, 2))
    return points, pixels, turn, np.array(shift)


def through_lens(points, turn, shift, distortion):
    return cv2.projectPoints(points, cv2.Rodrigues(turn)[0], shift, CAMERA, distortion)[0][:, 0]


def degrees_off(pose, turn, shift):
    return max(degrees_between(pose[0], turn), degrees_between(pose[1], shift))


def test_five_points_give_the_true_matrix_and_as_many_as_opencv():
    n_exact = n_equal = 0
    for seed in range(200):
        src, dst, turn, shift = two_views(seed, 5, seed % 2, noise=0, n_wrong=0)
        src, dst = ((points - CAMERA[:2, 2]) / 800 for points in (src, dst))
        work, truth = new_five_point_work(), np.cross(shift, turn.T).T.ravel() / 2**0.5
        count = five_point(np.hstack([src, dst]).T.copy(), np.arange(5), work)
        cosines = work.matrices[:count] @ truth / np.linalg.norm(work.matrices[:count], axis=1)
        n_exact += abs(cosines).max(initial=0) > 1 - 1e-8
        n_equal += 3 * count == len(cv2.findEssentialMat(src, dst, np.eye(3))[0])
    assert n_exact >= 196 and n_equal >= 190


@with_and_without
@pytest.mark.parametrize(
    "scene",
    [{}, {"on_plane": 0.9}, {"n_distant": 130}],
    ids=["deep", "mostly flat", "mostly distant"],
)
def test_a_relative_pose_is_found(scene, threshold):
    for seed in range(10):
        src, dst, turn, shift = two_views(seed, **scene)
        found = ransac.essential(src, dst, CAMERA, threshold=threshold, random_state=seed)
        assert degrees_off((found.rotation, found.translation), turn, shift) < 1
        assert found.inliers[:150].mean() > 0.95 and found.inliers[150:].mean() < 0.1
        assert not found.is_pure_rotation and found.alternative is None
        assert np.linalg.norm(found.translation) == pytest.approx(1)
        np.testing.assert_allclose(found.model, np.cross(found.translation, found.rotation.T).T)


def test_two_cameras_give_the_least_sampson_distance_in_pixels():
    random = np.random.default_rng(0)
    src, points, turn, shift = posed_scene(random, 60)
    src, dst = spoiled(random, src, pictured(points @ turn.T + shift, OTHER_CAMERA), NOISE, 0)

    def misses(pose):
        matrix = np.cross(pose[3:], Rotation.from_rotvec(pose[:3]).as_matrix().T).T
        matrix = np.linalg.inv(OTHER_CAMERA).T @ matrix @ np.linalg.inv(CAMERA)
        signs = np.sign((lifted(src) @ matrix.T * lifted(dst)).sum(axis=1))
        return signs * sampson_errors(matrix, src, dst)

    for threshold in (0.4, 5):
        settings = {"threshold": threshold, "scoring": "truncated", "random_state": 0}
        found = ransac.essential(src, dst, CAMERA, OTHER_CAMERA, **settings)
        pose = np.append(Rotation.from_matrix(found.rotation).as_rotvec(), found.translation)
        assert found.inliers.tolist() == (abs(misses(pose)) <= threshold).tolist()
    assert np.square(misses(pose)).sum() / 2 == pytest.approx(
        least_squares(misses, pose).cost, 1e-4
    )


@with_and_without
@pytest.mark.parametrize("noise", [0, NOISE])
def test_a_flat_scene_gives_its_pose_and_any_other_that_fits(noise, threshold):
    n_ambiguous = 0
    for seed in range(20):
        src, dst, turn, shift = two_views(seed, on_plane=1, noise=noise)
        found = ransac.essential(src, dst, CAMERA, threshold=threshold, random_state=seed)
        assert degrees_off((found.rotation, found.translation), turn, shift) < 2
        if found.alternative:
            n_ambiguous += 1
            matrix, inverse = (
                np.cross(found.alternative[1], found.alternative[0].T).T,
                np.linalg.inv(CAMERA),
            )
            assert np.median(sampson_errors(inverse.T @ matrix @ inverse, src, dst)[:150]) < NOISE
            assert degrees_off(found.alternative, turn, shift) > 2
    assert 0 < n_ambiguous < 15


@with_and_without
@pytest.mark.parametrize(
    "scene", [{}, {"noise": 0, "n_wrong": 0}, {"n_points": 12, "n_wrong": 0}, {"n_points": 30}]
)
def test_a_pure_rotation_is_reported(scene, threshold):
    for seed in range(5):
        src, dst, turn, _ = two_views(seed, baseline=0, **scene)
        found = ransac.essential(src, dst, CAMERA, threshold=threshold, random_state=seed)
        assert found and found.is_pure_rotation and degrees_between(found.rotation, turn) < 0.15
        assert not found.translation.any() and not found.model.any()


@with_and_without
@pytest.mark.parametrize(("n_near", "n_wrong"), [(8, 80), (20, 300)])
def test_a_few_near_points_show_a_translation_among_wrong_matches(n_near, n_wrong, threshold):
    for seed in range(10):
        src, dst, turn, shift = two_views(seed, 200, 0, 0.6, 200 - n_near, n_wrong=n_wrong)
        found = ransac.essential(src, dst, CAMERA, threshold=threshold, random_state=seed)
        assert not found.is_pure_rotation
        assert degrees_off((found.rotation, found.translation), turn, shift) < 5


@with_and_without
def test_a_camera_that_sees_only_the_road_drives_along_it(threshold):
    for seed in range(5):
        random, shift = np.random.default_rng(seed), np.array([0, 0, -1])
        road = random.uniform((-2, 1.5, 5), (2, 1.5, 20), (150, 3))
        turn = Rotation.from_rotvec(random.normal(0, 0.01, 3)).as_matrix()
        src, dst = spoiled(random, pictured(road), pictured(road @ turn.T + shift), NOISE, 40)
        found = ransac.essential(src, dst, CAMERA, threshold=threshold, random_state=seed)
        assert degrees_off((found.rotation, found.translation), turn, shift) < 3


def test_a_camera_that_stood_still_has_not_turned():
    src = two_views(0)[0].round()
    found = ransac.essential(src, src, CAMERA, random_state=0)
    assert found.is_pure_rotation and found.inliers.all()
    np.testing.assert_allclose(found.rotation, np.eye(3), atol=1e-9)


@with_and_without
def test_few_matches_or_a_short_baseline_are_no_pure_rotation(threshold):
    for seed in range(30):
        for scene in ({"n_points": 8, "n_wrong": 0}, {"baseline": 0.1}):
            src, dst, _, shift = two_views(seed, **scene)
            found = ransac.essential(src, dst, CAMERA, threshold=threshold, random_state=seed)
            assert not found.is_pure_rotation and degrees_between(found.translation, shift) < 10


@with_and_without
@pytest.mark.parametrize("is_flat", [False, True])
def test_an_absolute_pose_is_found_and_the_inliers_are_its_own(is_flat, threshold):
    for seed in range(10):
        points, pixels, turn, shift = one_view(seed, is_flat=is_flat)
        found = ransac.pose(points, pixels, CAMERA, threshold=threshold, random_state=seed)
        assert degrees_between(found.rotation, turn) < 0.6 and found.alternative is None
        np.testing.assert_allclose(found.translation, shift, atol=0.02)
        misses = np.linalg.norm(pictured(lifted(points) @ found.model.T) - pixels, axis=1)
        assert found.inliers.tolist() == (misses <= found.threshold).tolist()


@pytest.mark.parametrize("distance", [3, 300])
def test_one_sample_of_exact_points_gives_the_pose(distance):
    for seed in range(100):
        points, pixels, turn, _ = one_view(seed, 4, seed % 2, distance, noise=0, n_wrong=0)
        found = ransac.pose(points, pixels, CAMERA, threshold=1e-3, max_trials=1, random_state=0)
        assert degrees_between(found.rotation, turn) < 1e-4


def test_a_small_flat_object_gets_the_better_of_its_two_tilts():
    for seed in range(20):
        points, pixels, turn, _ = one_view(seed, 30, True, distance=25, n_wrong=0)
        found = ransac.pose(
            points, pixels, CAMERA, threshold=3, scoring="truncated", random_state=0
        )
        least = cv2.solvePnPGeneric(points, pixels, CAMERA, None, flags=cv2.SOLVEPNP_IPPE)[3].min()
        misses = pictured(lifted(points) @ found.model.T) - pixels
        assert np.sqrt(np.square(misses).mean()) < least * 1.001
        turns = [found.rotation, *(found.alternative or ())[:1]]
        assert min(degrees_between(one, turn) for one in turns) < 10


def test_noise_along_one_direction_costs_less_than_in_least_squares():
    errors = []
    for seed in range(20):
        points, pixels, turn, _ = one_view(seed, noise=0.1, n_wrong=0)
        pixels += np.random.default_rng(seed).normal(0, 1, (80, 1)) * (0.8, 0.6)
        for scoring in ("magsac", "truncated"):
            found = ransac.pose(
                points, pixels, CAMERA, threshold=4, scoring=scoring, random_state=0
            )
            errors.append(degrees_between(found.rotation, turn))
    assert np.mean(errors[::2]) < 0.8 * np.mean(errors[1::2])


def test_normal_noise_is_fitted_nearly_as_by_least_squares():
    gaps = []
    for seed in range(20):
        points, pixels, turn, _ = one_view(seed, noise=0.5, n_wrong=0)
        graded, plain = (
            ransac.pose(points, pixels, CAMERA, threshold=4, scoring=one, random_state=0).rotation
            for one in ("magsac", "truncated")
        )
        gaps.append((degrees_between(graded, plain), degrees_between(plain, turn)))
    gap, error = np.median(gaps, axis=0)
    assert gap < 0.25 * error


def test_map_coordinates_and_a_wild_point_do_not_matter():
    points, pixels, turn, shift = one_view(0)
    origin = np.array([5e5, 6e6, 300])
    points = points * 100 + origin
    points[-1] = pixels[-2][0] = 1e300
    found = ransac.pose(points, pixels, CAMERA, random_state=0)
    position = -found.rotation.T @ found.translation
    np.testing.assert_allclose(position, origin - 100 * turn.T @ shift, atol=1.5, rtol=0)


def test_points_behind_the_camera_are_outliers():
    points, pixels, turn, shift = one_view(0, n_wrong=0)
    points[:20] = -2 * turn.T @ shift - points[:20]
    inliers = ransac.pose(points, pixels, CAMERA, threshold=2, random_state=0).inliers
    assert inliers.tolist() == [False] * 20 + [True] * 60


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_distortion_is_opencvs(count):
    distortion, (_, points, turn, shift) = (
        DISTORTION[:count],
        posed_scene(np.random.default_rng(0), 50),
    )
    src = through_lens(points, np.eye(3), np.zeros(3), distortion)
    dst = through_lens(points, turn, shift, distortion)
    for found in (
        ransac.pose(points, dst, CAMERA, distortion=distortion[None]),
        ransac.essential(src, dst, CAMERA, distortion=distortion),
        ransac.essential(pictured(points), dst, CAMERA, distortion2=distortion),
        ransac.essential(
            src, pictured(points @ turn.T + shift), CAMERA, CAMERA, distortion=distortion
        ),
    ):
        assert degrees_off((found.rotation, found.translation), turn, shift) < 1e-6
        assert found.inliers.all()


def test_errors_are_in_the_pixels_of_the_distorted_picture():
    random = np.random.default_rng(0)
    _, points, turn, shift = posed_scene(random, 200)
    pixels = through_lens(points, turn, shift, DISTORTION) + random.normal(0, NOISE, (200, 2))
    settings = {"distortion": DISTORTION, "scoring": "truncated", "random_state": 0}
    found = ransac.pose(points, pixels, CAMERA, threshold=5, **settings)
    _, best_turn, best_shift = cv2.solvePnP(points, pixels, CAMERA, DISTORTION)
    assert degrees_between(found.rotation, cv2.Rodrigues(best_turn)[0]) < 1e-4
    np.testing.assert_allclose(found.translation, best_shift.ravel(), atol=1e-5)
    found = ransac.pose(points, pixels, CAMERA, threshold=0.6, **settings)
    misses = np.hypot(
        *(through_lens(points, found.rotation, found.translation, DISTORTION) - pixels).T
    )
    assert (found.inliers == (misses <= 0.6))[abs(misses - 0.6) > 1e-3].all()


def test_a_pixel_that_no_ray_reaches_is_an_outlier():
    points, _, turn, shift = one_view(0, n_wrong=0)
    distortion = np.array([-0.5, 0, 0, 0])
    pixels = through_lens(points, turn, shift, distortion)
    pixels[:10] += 900
    found = ransac.pose(points, pixels, CAMERA, distortion=distortion, random_state=0)
    assert found.inliers.tolist() == [False] * 10 + [True] * 70


def moved_points(seed, n_axes, scale):
    random = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(random.normal(0, 2, 3) * (n_axes - 2, n_axes - 2, 1)).as_matrix()
    src = random.uniform(0, 100, (150, n_axes)) + 1e5
    dst = scale * (src @ turn[:n_axes, :n_axes].T + random.normal(0, NOISE, src.shape)) + 7
    dst[50:] = random.permuted(dst[50:], axis=0)
    return src, dst


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize(
    ("name", "scale"), [("rigid", 1), ("similarity", 1e-3), ("similarity", 40)]
)
def test_a_motion_is_umeyamas_fit_to_its_inliers(name, scale, n_axes):
    for seed, threshold in enumerate([None, 2 * scale] * 3):
        src, dst = moved_points(seed, n_axes, scale)
        found = getattr(ransac, name)(
            src, dst, threshold=threshold, scoring="truncated", random_state=0
        )
        misses = np.linalg.norm(lifted(src) @ found.model[:-1].T - dst, axis=1)
        assert found.inliers.tolist() == (misses <= found.threshold).tolist()
        assert found.inliers[:50].mean() > 0.95 and found.inliers[50:].mean() < 0.05
        before, after = (
            side[found.inliers] - side[found.inliers].mean(axis=0) for side in (src, dst)
        )
        left, sizes, right = np.linalg.svd(after.T @ before)
        np.testing.assert_allclose(found.rotation, left @ right, atol=1e-6)
        best = 1 if name == "rigid" else sizes.sum() / np.square(before).sum()
        assert found.scale == pytest.approx(best, 1e-6)
        np.testing.assert_allclose(
            found.model[:-1], np.c_[found.scale * found.rotation, found.translation]
        )


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize("find", [ransac.rigid, ransac.similarity])
def test_a_motion_is_never_a_mirror(find, n_axes):
    src = moved_points(0, n_axes, 1)[0]
    for threshold in (None, 1, 1000):
        found = find(src, src * [-1, 1, 1][:n_axes], threshold=threshold, random_state=0)
        assert not found or np.linalg.det(found.model) > 0
    fewest = find(src[:n_axes], src[:n_axes] * [-1, 1, 1][:n_axes], random_state=0)
    assert fewest.inliers.all() and np.linalg.det(fewest.rotation) == pytest.approx(1)


@with_and_without
def test_mirrored_points_give_no_model_of_a_slice(threshold):
    for seed in range(5):
        points, pixels, *_ = one_view(seed, 200, n_wrong=20)
        settings = {"threshold": threshold and 5, "random_state": seed}
        assert not ransac.pose(points * (1, -1, 1), pixels, CAMERA, **settings)
        flipped = points * (100, -100, 100) + np.random.default_rng(0).normal(0, NOISE, (220, 3))
        for find in ransac.rigid, ransac.similarity:
            for n_axes in 2, 3:
                assert not find(100 * points[:, :n_axes], flipped[:, :n_axes], **settings)


def search(name, points, moved, threshold):
    settings = {"threshold": threshold, "max_trials": 500, "random_state": 0}
    if name == "essential":
        return ransac.essential(pictured(points), pictured(moved), CAMERA, **settings)
    if name == "pose":
        return ransac.pose(points, pictured(moved), CAMERA, **settings)
    return getattr(ransac, name)(100 * points, 100 * moved, **settings)


@with_and_without
@pytest.mark.parametrize("name", ["essential", "pose", "rigid", "similarity"])
def test_degenerate_points_give_no_model(name, threshold):
    for seed in range(4):
        random = np.random.default_rng(seed)
        _, points, turn, shift = posed_scene(random, 80)
        line = points[0] + np.outer(random.random(80), points[1] - points[0])
        unrelated, noise = posed_scene(random, 80)[1], random.normal(0, 0.002, (80, 3))
        assert search(name, points, points @ turn.T + shift + noise, threshold)
        for case, (before, after) in {
            "unrelated": (points, unrelated),
            "one point": (points[[0] * 80], points[[0] * 80]),
            "two points": (points[[0, 1] * 40], points[[0, 1] * 40]),
            "a line": (line, line),
            "a noisy line": (line, line + noise),
            "a line and outliers": (np.r_[line, points[:20]], np.r_[line + noise, unrelated[:20]]),
            "all to one spot": (points, points[0] + noise),
        }.items():
            found = search(name, before, after @ turn.T + shift, threshold)
            assert not found and found.rotation is None and not found.inliers.any(), (case, seed)


def test_a_minimal_sample_has_several_poses_and_so_no_model():
    _, points, turn, shift = posed_scene(np.random.default_rng(0), 6)
    moved = points @ turn.T + shift
    for name, size in ("essential", 5), ("pose", 3):
        assert search(name, points[: size + 1], moved[: size + 1], None).inliers.all()
        assert not search(name, points[:size], moved[:size], None)
        with pytest.raises(ValueError, match=f"at least {size} points"):
            search(name, points[: size - 1], moved[: size - 1], None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"camera": CAMERA.T}, "camera must be the matrix"),
        ({"camera": np.eye(4)}, "camera must be the matrix"),
        ({"camera": None}, "camera must be the matrix"),
        ({"camera": np.diag([0, 1, 1])}, "focal lengths above 0"),
        ({"distortion": [0.1, 0.2]}, "4, 5, 8, 12 or 14"),
        ({"distortion": [0, 0, 0, np.nan]}, "finite"),
        ({"points3d": np.ones((6, 2))}, r"points3d must have the shape \(n, 3\)"),
        ({"points2d": np.ones((5, 2))}, "points3d has 6 points and points2d 5"),
        ({"points2d": np.full((6, 2), np.nan)}, "Point 0"),
    ],
)
def test_mistakes_are_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        ransac.pose(
            **{"points3d": np.eye(6, 3), "points2d": np.eye(6, 2), "camera": CAMERA} | changes
        )


def test_a_motion_needs_two_or_three_axes_on_both_sides():
    with pytest.raises(ValueError, match=r"\(n, 2\) or \(n, 3\)"):
        ransac.rigid(np.eye(4), np.eye(4))
    with pytest.raises(ValueError, match=r"dst must have the shape \(n, 3\)"):
        ransac.similarity(np.eye(4, 3), np.eye(4, 2))


def test_a_result_pickles_with_its_pose_and_older_pickles_open():
    found = ransac.pose(*one_view(0)[:2], CAMERA, random_state=0)
    older = pickle.dumps(found, 0).replace(b"ransac._result\n", b"ransac\n")
    np.testing.assert_equal(tuple(pickle.loads(older)), tuple(found))
    np.testing.assert_equal(vars(pickle.loads(pickle.dumps(found))), vars(found))
