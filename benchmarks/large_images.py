"""Time and memory of each model of images, at a usual size and at ten times it. Needs Linux."""

import argparse
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from forests import seconds
from pixel_sets import SETS
from resources import peak_added
from scenes import car_training, face_training, full_hd_photo
from scipy.ndimage import zoom

import fernwood as fw
from fernwood._io.images.pictures import read_image


def tiled(image: np.ndarray, times: int) -> np.ndarray:
    return image if times == 1 else np.vstack([np.hstack([image] * (times // 2))] * 2)


def cascade(data: Path, times: int) -> tuple[Any, tuple, str]:
    faces, backgrounds = face_training(data)
    return fw.CascadeDetector(), (faces[: 650 * times], None, backgrounds[: 20 * times]), "detect"


def hough(data: Path, times: int) -> tuple[Any, tuple, str]:
    cars, others = car_training(data)
    return fw.HoughForestDetector(), (cars[: 55 * times], None, others[: 50 * times]), "detect"


def pixels(data: Path, times: int) -> tuple[Any, tuple, str]:
    images, labels = SETS["Horses"].load(data, "train")
    return fw.PixelForest(), (images[:100] * times, labels[:100] * times), "predict"


def keypoints(data: Path, times: int) -> tuple[Any, tuple, str]:
    target = read_image(data / "keypoints/graf/img1.jpg")
    enlarged = zoom(target, (times**0.5, times**0.5, 1)[: target.ndim], order=1)
    return fw.KeypointFerns(n_keypoints=1000 * times), (enlarged,), "locate"


def measure(job: Callable[[Path, int], tuple], data: Path, times: int) -> list[str]:
    """Seconds and added MB of the fit, and then of one photograph."""
    model, training, method = job(data, times)
    model.set_params(random_state=0, n_jobs=2)
    costs = [peak_added(lambda: seconds(model.fit, *training))]
    use, photo = getattr(model, method), tiled(full_hd_photo(), times)
    use(photo[:200, :200])  # loads the kernels
    costs.append(peak_added(lambda: seconds(use, photo)))
    return [cell for taken, added in costs for cell in (f"{taken:.2f}", f"{added:,.0f}")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    jobs = {
        "`CascadeDetector`, 650 / 6,500 faces": cascade,
        "`HoughForestDetector`, 55 / 550 cars": hough,
        "`PixelForest`, 100 / 1,000 photographs": pixels,
        "`KeypointFerns`, 0.5 / 5 megapixels": keypoints,
    }
    print("\n### Images\n\n| Model | Fit, s | Added, MB | 2 / 21 megapixels, s | Added, MB |")
    print("|---|---:|---:|---:|---:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes:
        for name, job in jobs.items():
            both = [fresh_processes.apply(measure, (job, data, times)) for times in (1, 10)]
            print(f"| {name} |", *(" / ".join(pair) + " |" for pair in zip(*both, strict=True)))
