"""Time and memory of each model of images, at a usual size and at ten times it. Needs Linux."""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from forests import seconds
from pixel_microscopy import load_nuclei
from pixel_sets import SETS
from resources import peak_added
from scenes import car_training, full_hd_photo
from scipy.ndimage import zoom

import fernwood as fw
from fernwood._io.annotations import read_annotations
from fernwood._io.images.pictures import read_image

Job = tuple[Any, dict[str, Any], str, np.ndarray]  # a model, for its fit, a method, and its input


def tiled(image: np.ndarray, times: int) -> np.ndarray:
    return image if times == 1 else np.vstack([np.hstack([image] * (times // 2))] * 2)


def cascade(data: Path, times: int) -> Job:
    scenes = read_annotations(data / "detection/road_signs/train.csv")[: 660 : 10 // times]
    training = {
        "images": [scene.path for scene in scenes],
        "boxes": [scene.boxes for scene in scenes],
        "labels": [scene.labels for scene in scenes],
    }
    return fw.CascadeDetector(), training, "detect", full_hd_photo()


def hough(data: Path, times: int) -> Job:
    cars, others = car_training(data)
    training = {"images": cars[: 55 * times], "backgrounds": others[: 50 * times]}
    return fw.HoughForestDetector(), training, "detect", full_hd_photo()


def pixels(data: Path, times: int) -> Job:
    images, labels = SETS["Horses"].load(data, "train")
    training = {"images": images[:100] * times, "labels": labels[:100] * times}
    return fw.PixelForest(), training, "predict", full_hd_photo()


def objects(data: Path, times: int) -> Job:
    images, nuclei = load_nuclei(data, "train")
    training = {"images": images[:10] * times, "labels": nuclei[:10] * times, "instances": True}
    field = np.pad(images[0], [(0, 1080), (0, 1920)], "symmetric")[:1080, :1920]
    return fw.PixelForest(), training, "objects", field


def keypoints(data: Path, times: int) -> Job:
    target = read_image(data / "keypoints/graf/img1.jpg")
    enlarged = zoom(target, (times**0.5, times**0.5, 1)[: target.ndim], order=1)
    return (
        fw.KeypointFerns(n_keypoints=1000 * times),
        {"target": enlarged},
        "locate",
        full_hd_photo(),
    )


def measure(job: Callable[[Path, int], Job], data: Path, times: int) -> list[str]:
    """Seconds and added MB of the fit, and then of one photograph."""
    model, training, method, image = job(data, times)
    model.set_params(random_state=0, n_jobs=2)
    costs = [peak_added(lambda: seconds(partial(model.fit, **training)))]
    use, photo = getattr(model, method), tiled(image, times)
    use(photo[:200, :200])  # loads the kernels
    costs.append(peak_added(lambda: seconds(use, photo)))
    return [cell for taken, added in costs for cell in (f"{taken:.2f}", f"{added:,.0f}")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    jobs = {
        "`CascadeDetector`, 66 / 660 scenes of four classes": cascade,
        "`HoughForestDetector`, 55 / 550 cars": hough,
        "`PixelForest`, 100 / 1,000 photographs": pixels,
        "`PixelForest` of objects, 10 / 100 images": objects,
        "`KeypointFerns`, 0.5 / 5 megapixels": keypoints,
    }
    print("\n### Images\n\n| Model | Fit, s | Added, MB | 2 / 21 megapixels, s | Added, MB |")
    print("|---|---:|---:|---:|---:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes:
        for name, job in jobs.items():
            both = [fresh_processes.apply(measure, (job, data, times)) for times in (1, 10)]
            print(f"| {name} |", *(" / ".join(pair) + " |" for pair in zip(*both, strict=True)))
