"""Camera poses beside PoseLib and OpenCV, and several models at once, on one thread each."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import poselib
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

import fernwood as fw

CONFIDENCE, MAX_TRIALS = 0.999, 10_000
LIMITS = {"confidence": CONFIDENCE, "max_trials": MAX_TRIALS}
RELATIVE, ABSOLUTE = 1.0, 3.0  # thresholds, in pixels
ESTIMATED, EARLY = "Fernwood, no threshold", "PoseLib, no least number of trials"

Pose = tuple[np.ndarray | None, np.ndarray | None]
Target = tuple[str, str, float]  # its name, its bound, and what was measured


def with_fernwood(find: Callable, threshold: float | None, *data: np.ndarray, seed: int) -> Pose:
    found = find(*data, threshold=threshold, random_state=seed, **LIMITS)
    return found.rotation, found.translation


def with_poselib(*data: np.ndarray, seed: int, **options: int) -> Pose:
    first, second, *matrices = data
    cameras = [
        {"model": "PINHOLE", "width": 0, "height": 0, "params": K[[0, 1, 0, 1], [0, 1, 2, 2]]}
        for K in matrices
    ]
    settings = {"success_prob": CONFIDENCE, "max_iterations": MAX_TRIALS, "seed": seed} | options
    settings |= {"max_epipolar_error": RELATIVE, "max_reproj_error": ABSOLUTE}
    if len(cameras) == 2:
        pose = poselib.estimate_relative_pose(first, second, *cameras, settings)[0]
    else:
        pose = poselib.estimate_absolute_pose(second, first, *cameras, settings)[0]
    return pose.R, pose.t


def essential_with_opencv(*data: np.ndarray, seed: int) -> Pose:
    src, dst, camera, other = data
    dst = cv2.undistortPoints(dst, other, None, P=camera)[:, 0]
    settings = cv2.USAC_MAGSAC, CONFIDENCE, RELATIVE, MAX_TRIALS
    matrix, mask = cv2.findEssentialMat(src, dst, camera, *settings)
    if matrix is None:
        return None, None
    _, rotation, translation, _ = cv2.recoverPose(matrix, src, dst, camera, mask=mask)
    return rotation, translation.ravel()


def pose_with_opencv(*data: np.ndarray, seed: int) -> Pose:
    is_found, turn, translation, _ = cv2.solvePnPRansac(
        *data, None, iterationsCount=MAX_TRIALS, reprojectionError=ABSOLUTE, confidence=CONFIDENCE
    )
    return (cv2.Rodrigues(turn)[0], translation.ravel()) if is_found else (None, None)


def libraries(find: Callable, threshold: float, with_opencv: Callable) -> dict[str, Callable]:
    return {
        "Fernwood": partial(with_fernwood, find, threshold),
        ESTIMATED: partial(with_fernwood, find, None),
        "PoseLib": with_poselib,
        EARLY: partial(with_poselib, min_iterations=0),
        "OpenCV": with_opencv,
    }


SETS = {  # the libraries, the degrees up to which the AUC runs, and the speed-up to reach
    "relative": (libraries(fw.ransac.essential, RELATIVE, essential_with_opencv), 5, 3),
    "absolute": (libraries(fw.ransac.pose, ABSOLUTE, pose_with_opencv), 1, 2),
}


def arguments_of(scene: dict[str, np.ndarray], seed: int) -> list[np.ndarray]:
    if "matches" in scene:
        points, cameras = np.hsplit(scene["matches"], 2), [scene["K1"], scene["K2"]]
    else:
        points, cameras = [scene["points3d"], scene["points2d"]], [scene["K"]]
    order = np.random.default_rng(seed).permutation(len(points[0]))
    return [part[order].astype(float) for part in points] + cameras


def degrees_off(scene: dict[str, np.ndarray], pose: Pose) -> float:
    rotation, translation = pose
    if rotation is None or not translation.any():
        return 180.0
    angle = Rotation.from_matrix(rotation @ scene["R"].T).magnitude()
    if "matches" in scene:
        across = np.linalg.norm(np.cross(translation, scene["t"]))
        angle = max(angle, np.arctan2(across, translation @ scene["t"]))
    return float(np.degrees(angle))


def print_poses(folder: Path, seeds: range) -> list[Target]:
    targets = []
    print("\n### Camera poses\n")
    print("| Set | Library | AUC | AUC, files not tuned on | Median error, ° | Mean time, ms |")
    print("|---|---|---:|---:|---:|---:|")
    for name, (finders, widest, speed_up) in SETS.items():
        scenes = [dict(np.load(path)) for path in sorted((folder / name).glob("*.npz"))]
        runs, areas, seconds = defaultdict(list), {}, {}
        for scene, seed in [(scenes[0], 0), *((one, seed) for one in scenes for seed in seeds)]:
            data = arguments_of(scene, seed)
            for library, find in finders.items():
                start = time.process_time()
                pose = find(*data, seed=seed)
                runs[library].append((time.process_time() - start, degrees_off(scene, pose)))
        for library, (_warm_up, *timed) in runs.items():
            times, errors = np.transpose(timed)
            by_scene = (1 - errors / widest).clip(0).reshape(len(scenes), -1)
            areas[library], seconds[library] = by_scene.mean(), times.mean()
            figures = f"{areas[library]:.3f} | {by_scene[1::2].mean():.3f}"
            figures += f" | {np.median(errors):.3f} | {1e3 * times.mean():.2f}"
            print(f"| {name}, to {widest}° | {library} | {figures} |")
        gain, ratio = areas["Fernwood"] - areas["PoseLib"], seconds["PoseLib"] / seconds["Fernwood"]
        targets.append((f"{name}: AUC less PoseLib's", "at least 0", gain))
        targets.append((f"{name}: speed over PoseLib's", f"at least {speed_up}", ratio))
    return targets


def wrongly_assigned(masks: list[np.ndarray], labels: np.ndarray) -> float:
    """Under the best pairing of structures. Outliers, labelled 0, pair only with outliers."""
    found = sum((place + 1) * mask for place, mask in enumerate(masks))
    counts = np.zeros((len(masks) + 1, labels.max() + 1))
    np.add.at(counts, (found + 0 * labels, labels), 1)
    paired = counts[1:, 1:][linear_sum_assignment(counts[1:, 1:], maximize=True)]
    return float(1 - (counts[0, 0] + paired.sum()) / len(labels))


def print_several(folder: Path, seeds: range) -> list[Target]:
    targets = []
    print("\n### Several models, with no settings\n")
    print(
        "| Set | Wrongly assigned | Right number of models | Mean time, ms |\n|---|---:|---:|---:|"
    )
    for name, prefix, function, bound in (
        ("planes", "H", fw.ransac.homography, 8),
        ("motions", "F", fw.ransac.fundamental, 12),
    ):
        scenes, runs = [dict(np.load(path)) for path in sorted(folder.glob(f"{prefix}_*.npz"))], []
        for scene, seed in [(scenes[0], 0), *((one, seed) for one in scenes for seed in seeds)]:
            order = np.random.default_rng(seed).permutation(len(scene["label"]))
            matches, labels = scene["matches"][order], scene["label"][order].astype(int)
            start = time.process_time()
            found = fw.ransac.find_all(function, *np.hsplit(matches, 2), random_state=seed)
            seconds = time.process_time() - start
            wrong = wrongly_assigned([one.inliers for one in found], labels)
            runs.append((wrong, len(found) == labels.max(), seconds))
        wrong, is_right, seconds = np.mean(runs[1:], axis=0)
        print(f"| {name} | {wrong:.1%} | {is_right:.0%} | {1e3 * seconds:.0f} |")
        targets.append((f"{name}: wrongly assigned, %", f"at most {bound}", 100 * wrong))
    return targets


def print_room(n_points: int = 1_000_000) -> list[Target]:
    """The six faces of a turned box, with noise of 5 mm; a fifth of the points are clutter."""
    random, sides = np.random.default_rng(0), np.array([6.0, 4.0, 2.5])
    labels = random.choice(7, n_points, p=[0.2, 0.06, 0.08, 0.1, 0.14, 0.18, 0.24])
    points, on = random.uniform(0, sides, (n_points, 3)), np.flatnonzero(labels)
    axes, is_far = np.divmod(labels[on] - 1, 2)
    points[on, axes] = is_far * sides[axes] + random.normal(0, 0.005, len(on))
    points = Rotation.from_rotvec([0.3, 0.5, 0.2]).apply(points)
    fw.ransac.find_all(fw.ransac.plane, points[:5000], random_state=0)  # warms up
    print(f"\n### Six planes in {n_points:,} points\n")
    print("| Threshold | Planes | Wrongly assigned | Seconds |\n|---|---:|---:|---:|")
    times = []
    for threshold in (None, 0.015):
        start = time.process_time()
        found = fw.ransac.find_all(fw.ransac.plane, points, threshold=threshold, random_state=0)
        times.append(time.process_time() - start)
        wrong = wrongly_assigned([one.inliers for one in found], labels)
        print(f"| {threshold or 'none'} | {len(found)} | {wrong:.1%} | {times[-1]:.2f} |")
    return [("six planes: seconds", "at most 1", max(times))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds strecha_poses and adelaidermf")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        measured = print_poses(arguments.folder / "strecha_poses", range(arguments.seeds))
        measured += print_several(arguments.folder / "adelaidermf", range(arguments.seeds))
        measured += print_room()
    print("\n### Targets\n\n| Figure | Target | Measured |\n|---|---|---:|")
    for figure, bound, value in measured:
        print(f"| {figure} | {bound} | {value:.3f} |")
