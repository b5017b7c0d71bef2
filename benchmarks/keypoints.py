"""Keypoint ferns beside ORB and SIFT with MAGSAC++, on the Oxford pairs and on other scenes."""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import fernwood as fw

SEQUENCES = ("graf", "wall", "boat")
FOUND_WITHIN = 5.0

Finder = Callable[[np.ndarray], np.ndarray | None]  # from a scene to a homography


def read(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def with_descriptors(features: cv2.Feature2D, target: np.ndarray) -> Finder:
    """Brute-force matching, Lowe's ratio test and MAGSAC++. The target is described once."""
    corners, descriptors = features.detectAndCompute(target, None)
    matcher = cv2.BFMatcher(features.defaultNorm())

    def find(scene: np.ndarray) -> np.ndarray | None:
        seen, described = features.detectAndCompute(scene, None)
        pairs = matcher.knnMatch(descriptors, described, k=2) if len(seen) > 1 else []
        matches = [best for best, second in pairs if best.distance < 0.8 * second.distance]
        if len(matches) < 4:
            return None
        src = np.float32([corners[match.queryIdx].pt for match in matches])
        dst = np.float32([seen[match.trainIdx].pt for match in matches])
        limits = {"confidence": 0.999, "maxIters": 10_000}
        return cv2.findHomography(src, dst, cv2.USAC_MAGSAC, 3.0, **limits)[0]

    return find


def error_of(
    found: np.ndarray | None, truth: np.ndarray, target: np.ndarray, scene: np.ndarray
) -> float:
    """The mean distance over those points of a 10x10 grid on the target that the scene shows."""
    if found is None:
        return np.inf
    grid = np.dstack(np.meshgrid(*(np.linspace(0, side - 1, 10) for side in target.shape[::-1])))
    here, there = (cv2.perspectiveTransform(grid, matrix) for matrix in (found, truth))
    is_shown = ((there >= 0) & (there < scene.shape[::-1])).all(axis=2)
    return float(np.linalg.norm(here - there, axis=2)[is_shown].mean())


def timed(work: Callable, *arguments: object) -> tuple[object, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def compare(folder: Path, ferns: fw.KeypointFerns, errors: dict, seconds: dict) -> None:
    """Adds each library's error and time on the five pairs of a sequence."""
    target = read(folder / "img1.jpg")
    finders = {
        "Fernwood": lambda scene: ferns.locate(scene).homography,
        "ORB": with_descriptors(cv2.ORB_create(2000), target),
        "SIFT": with_descriptors(cv2.SIFT_create(), target),
    }
    for number in range(2, 7):
        scene, truth = read(folder / f"img{number}.jpg"), np.loadtxt(folder / f"H1to{number}p")
        for name, find in finders.items():
            found, times = zip(
                *(timed(find, scene) for _ in range(1 if name == "SIFT" else 7)), strict=True
            )
            errors[name][folder.name].append(error_of(found[0], truth, target, scene))
            seconds[name].append(median(times))


def megabytes_saved(ferns: fw.KeypointFerns) -> float:
    with tempfile.TemporaryDirectory() as folder:
        fw.save(ferns, Path(folder, "target.fw"))
        return Path(folder, "target.fw").stat().st_size / 1e6


def main(data: Path, seed: int) -> None:
    backgrounds = [read(path) for path in sorted(data.glob("detection/backgrounds/images/*"))]
    graf = read(data / "keypoints/graf/img1.jpg")
    large = fw.KeypointFerns(n_keypoints=1000, n_estimators=50, n_tests=11, n_views=20).fit(graf)
    large.locate(graf)  # everything is now compiled
    errors, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    training, sizes, false_finds, wrong_finds = {}, [], [], 0
    for name in SEQUENCES:
        folder, ferns = data / "keypoints" / name, fw.KeypointFerns(random_state=seed, n_jobs=2)
        training[name] = timed(ferns.fit, read(folder / "img1.jpg"))[1]
        sizes.append(megabytes_saved(ferns))
        compare(folder, ferns.set_params(n_jobs=1), errors, seconds)
        false_finds.append(sum(bool(ferns.locate(scene)) for scene in backgrounds))
        wrong_finds += sum(FOUND_WITHIN <= error < np.inf for error in errors["Fernwood"][name])

    print("\n### Oxford pairs: mean error in pixels for images 2 to 6, and time on one thread\n")
    print(
        f"| Library | {' | '.join(SEQUENCES)} | Found | ms a frame |\n|---|---|---|---|---:|---:|"
    )
    n_found = {}
    for name, of_library in errors.items():
        rows = list(of_library.values())
        n_found[name] = int((np.array(rows) < FOUND_WITHIN).sum())
        cells = [", ".join(f"{one:.1f}" if one < np.inf else "-" for one in row) for row in rows]
        print(
            f"| {name} | {' | '.join(cells)} | {n_found[name]} | {1e3 * mean(seconds[name]):.1f} |"
        )
    facts = fw.describe(large)
    print("\n| | Target | Measured |\n|---|---|---|")
    for row in [
        ("Pairs found of 15", "12", f"{n_found['Fernwood']}; {wrong_finds} more 5 px off or worse"),
        ("Speed against ORB", "2x", f"{mean(seconds['ORB']) / mean(seconds['Fernwood']):.1f}x"),
        (
            f"Each target in {len(backgrounds)} scenes without it",
            "at most 1",
            str(false_finds)[1:-1],
        ),
        ("Training on 800x640, two threads", "15 s", f"{training['graf']:.1f} s"),
        ("Model file", "under 50 MB", f"{max(sizes):.1f} MB"),
        (
            f"Tables of 50 ferns of 11 tests, {facts['n_keypoints']:,} classes",
            "105 MB",
            f"{facts['n_bytes'] / 1e6:.1f} MB",
        ),
    ]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds keypoints and detection/backgrounds")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main(arguments.folder, arguments.seed)
