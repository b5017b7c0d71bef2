"""The data sets for detectors, and their rules of scoring."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cbook import get_sample_data
from sklearn.datasets import load_sample_images

from fernwood._data.images.planes import grey_pixels
from fernwood._io.annotations import read_annotations
from fernwood._io.images.pictures import image_paths, read_image
from fernwood._report.detection import evaluate_detector


def crops(path: Path, height: int) -> np.ndarray:
    tall = grey_pixels(path)
    return tall.reshape(-1, height, tall.shape[1])


def face_training(data: Path) -> tuple[np.ndarray, list[Path]]:
    faces = crops(data / "detection/faces_caltech36/faces_36x36.png", 36)
    return faces, image_paths(data / "detection/backgrounds/images")


def face_scenes(data: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """All 130 of MIT+CMU, those without faces too."""
    folder = data / "detection/faces_mitcmu"
    scenes = read_annotations(folder / "ground_truth_bboxes.txt", images=folder / "images")
    boxes, paths = (
        {scene.path.name: scene.boxes for scene in scenes},
        image_paths(folder / "images"),
    )
    return list(map(grey_pixels, paths)), [boxes.get(one.name, np.empty((0, 4))) for one in paths]


def face_recalls(detector: object, scenes: tuple[list[np.ndarray], list[np.ndarray]]) -> str:
    recalls = evaluate_detector(detector, *scenes, min_overlap=0.3)["recall_at_false"]
    return f"{recalls['10']:.1%} | {recalls['50']:.1%}"


def car_training(data: Path) -> list[np.ndarray]:
    return [
        crops(data / f"detection/uiuc_cars/train_{side}_100x40.png", 40) for side in ("pos", "neg")
    ]


def car_recall(detector: Any, data: Path, is_scaled: bool, **options: int) -> float:
    """At equal error rate, by the rule of the set's own evaluator."""
    folder, suffix = data / "detection/uiuc_cars", "_Scale" * is_scaled
    verdicts, n_cars = [], 0
    for line in filter(str.strip, (folder / f"trueLocations{suffix}.txt").read_text().split("\n")):
        cars = [[*map(int, car.split(",")), 100][:3] for car in re.findall(r"\((.*?)\)", line)]
        image = folder / f"TestImages{suffix}" / f"test-{line.partition(':')[0]}.png"
        found, n_cars = detector.detect(image, threshold=-np.inf, **options), n_cars + len(cars)
        for (x, y, width, height), score in zip(found.boxes, found.scores, strict=True):
            matches = [
                (row, column, size)
                for row, column, size in cars
                if ((y + height / 2 - row - 0.2 * size) / (0.1 * size)) ** 2
                + ((x + width / 2 - column - size / 2) / (0.25 * size)) ** 2
                + is_scaled * ((width - size) / (0.25 * size)) ** 2
                <= 1
            ]
            verdicts.append((-score, bool(matches)))
            cars = [car for car in cars if tuple(car) not in matches[:1]]
    return sum(is_correct for _, is_correct in sorted(verdicts)[:n_cars]) / n_cars


def full_hd_photo() -> np.ndarray:
    """RGB, tiled at their own sharpness from a portrait, a landscape and a flower."""
    portrait = read_image(get_sample_data("grace_hopper.jpg", asfileobj=False))
    row = np.hstack([portrait[:427], *load_sample_images().images])
    return np.ascontiguousarray(np.tile(row, (3, 2, 1))[:1080, :1920])
