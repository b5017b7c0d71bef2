"""RANSAC beside OpenCV's MAGSAC++, PoseLib and scikit-learn, on one thread each."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median

import cv2
import numpy as np
import pandas as pd
import poselib
from sklearn.linear_model import RANSACRegressor
from threadpoolctl import threadpool_limits

import fernwood as fw

CONFIDENCE, MAX_TRIALS, WORST_ERROR = 0.999, 10_000, 10.0
THRESHOLDS = {"homography": 3.0, "fundamental": 1.0}
ESTIMATED = "Fernwood, no threshold"
SETS = {"homogr": "homography", "kusvod2": "fundamental"}

Pair = tuple[np.ndarray, np.ndarray]  # matches and validation points, each (n, 4)
Target = tuple[str, str, float]  # a ratio: its name, its bound, and what was measured


def with_fernwood(kind: str, src: np.ndarray, dst: np.ndarray, seed: int) -> np.ndarray | None:
    limits = {"confidence": CONFIDENCE, "max_trials": MAX_TRIALS}
    find = getattr(fw.ransac, kind)
    return find(src, dst, threshold=THRESHOLDS[kind], random_state=seed, **limits).model


def with_no_threshold(kind: str, src: np.ndarray, dst: np.ndarray, seed: int) -> np.ndarray | None:
    return getattr(fw.ransac, kind)(src, dst, random_state=seed).model


def with_opencv(kind: str, src: np.ndarray, dst: np.ndarray, seed: int) -> np.ndarray | None:
    find = cv2.findHomography if kind == "homography" else cv2.findFundamentalMat
    limits = {"confidence": CONFIDENCE, "maxIters": MAX_TRIALS}
    return find(src, dst, cv2.USAC_MAGSAC, THRESHOLDS[kind], **limits)[0]


def with_poselib(kind: str, src: np.ndarray, dst: np.ndarray, seed: int) -> np.ndarray | None:
    limit = "max_reproj_error" if kind == "homography" else "max_epipolar_error"
    options = {"success_prob": CONFIDENCE, "max_iterations": MAX_TRIALS, "seed": seed}
    return getattr(poselib, f"estimate_{kind}")(src, dst, options | {limit: THRESHOLDS[kind]})[0]


LIBRARIES = {
    "Fernwood": with_fernwood,
    ESTIMATED: with_no_threshold,
    "cv2.USAC_MAGSAC": with_opencv,
    "PoseLib": with_poselib,
}


def error_of(kind: str, matrix: np.ndarray | None, validation: np.ndarray) -> float:
    """The mean transfer error or Sampson distance, up to WORST_ERROR."""
    if matrix is None:
        return WORST_ERROR
    src, dst = (np.insert(half, 2, 1, axis=1) for half in np.hsplit(validation, 2))
    there, here = src @ matrix.T, dst @ matrix
    with np.errstate(all="ignore"):
        if kind == "homography":
            errors = np.linalg.norm(there / there[:, 2:] - dst, axis=1)
        else:
            steepness = np.linalg.norm(np.hstack([there[:, :2], here[:, :2]]), axis=1)
            errors = abs((there * dst).sum(axis=1)) / steepness
    return float(np.fmin(errors.mean(), WORST_ERROR))


def pairs_in(folder: Path) -> Iterator[Pair]:
    matches, validation = (
        pd.read_csv(folder / f"{name}.csv.gz", index_col="pair")[["x1", "y1", "x2", "y2"]]
        for name in ("matches", "validation")
    )
    for name in matches.index.unique():
        yield matches.loc[[name]].to_numpy(), validation.loc[[name]].to_numpy()


def compare(
    kind: str, pairs: list[Pair], seeds: range, libraries: dict[str, Callable]
) -> dict[str, list[tuple[float, float]]]:
    """The error and the seconds of each run. Libraries take turns on the same shuffled matches."""
    runs = defaultdict(list)
    for matches, validation in pairs:
        for seed in seeds:
            shuffled = np.random.default_rng(seed).permutation(matches)
            src, dst = (half.copy() for half in np.hsplit(shuffled, 2))
            for name, find in libraries.items():
                start = time.perf_counter()
                matrix = find(kind, src, dst, seed)
                seconds = time.perf_counter() - start
                runs[name].append((error_of(kind, matrix, validation), seconds))
    return runs


def print_geometry(folder: Path) -> list[Target]:
    targets = []
    print("\n### Two-view geometry\n\n| Set | Library | Mean error, px | Mean time, ms |")
    print("|---|---|---:|---:|")
    for name, kind in SETS.items():
        pairs = list(pairs_in(folder / name))
        compare(kind, pairs, range(1), LIBRARIES)  # warms up
        errors, seconds = {}, {}
        for library, runs in compare(kind, pairs, range(30), LIBRARIES).items():
            errors[library], seconds[library] = np.mean(runs, axis=0)
            print(f"| {name} | {library} | {errors[library]:.3f} | {1e3 * seconds[library]:.3f} |")
        loss = errors.pop(ESTIMATED) / errors["Fernwood"]
        targets.append((f"{name}: error without a threshold over that with", "at most 1", loss))
        error = errors.pop("Fernwood") / min(errors.values())
        share = seconds["Fernwood"] / seconds["cv2.USAC_MAGSAC"]
        targets.append((f"{name}: error over the better peer's", "at most 1.03", error))
        targets.append((f"{name}: time over cv2.USAC_MAGSAC's", "at most 1", share))
    return targets


def print_regression() -> list[Target]:
    runs, times = defaultdict(list), defaultdict(list)
    for seed in range(21):
        random = np.random.default_rng(seed)
        X, slopes = random.normal(size=(10_000, 5)), random.normal(0, 3, 5)
        y = X @ slopes + random.normal(0, 0.5, len(X))
        y[:3000] = random.uniform(-50, 50, 3000)
        for threshold in (None, 1.5):
            for name, kind in ("Fernwood", fw.RANSACRegressor), ("scikit-learn", RANSACRegressor):
                model = kind(residual_threshold=threshold, random_state=seed)
                start = time.perf_counter()
                model.fit(X, y)
                seconds = time.perf_counter() - start
                error = np.linalg.norm(model.estimator_.coef_ - slopes)
                runs[threshold or "default", name].append((error, seconds))
    print("\n### RANSACRegressor, 10,000 x 5, 30% outliers\n")
    print("| Threshold | Library | Error of the slopes | Fit, ms |\n|---|---|---:|---:|")
    for (threshold, name), (_warm_up, *timed) in runs.items():
        errors, seconds = zip(*timed, strict=True)
        print(f"| {threshold} | {name} | {mean(errors):.4f} | {1e3 * median(seconds):.2f} |")
        times[threshold].append(median(seconds))
    return [
        (f"RANSACRegressor, threshold {threshold}: speed-up", "at least 10", theirs / ours)
        for threshold, (ours, theirs) in times.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the folders homogr and kusvod2")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        measured = print_geometry(parser.parse_args().folder) + print_regression()
    print("\n### RANSAC's targets\n\n| Ratio | Target | Measured |\n|---|---|---:|")
    for ratio, bound, value in measured:
        print(f"| {ratio} | {bound} | {value:.3f} |")
