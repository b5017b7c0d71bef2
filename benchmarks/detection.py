"""Running cascades, beside cv2: python benchmarks/detection.py DATA [--lbp FOLDER]"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from scenes import face_recalls, face_scenes, full_hd_photo

import fernwood as fw
from fernwood._models.detections import Detections

STOCK = Path(cv2.data.haarcascades)
WITH_BYTECODE = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
NAMES = ["frontalface_default", "frontalface_alt", "frontalface_alt2", "eye"]


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def stock(name: str) -> Path:
    return STOCK / f"haarcascade_{name}.xml"


def race(path: Path, images: list[np.ndarray], n_threads: int) -> tuple[float, float]:
    """Seconds for all the images, here and in cv2, which take turns."""
    cv2.setNumThreads(n_threads)
    both = fw.opencv.CascadeClassifier(path, n_jobs=n_threads), cv2.CascadeClassifier(str(path))
    for classifier in both:
        classifier.detectMultiScale(images[0])
    times = [[seconds(lambda: one.detectMultiScale(image)) for one in both] for image in images]  # noqa: B023
    return tuple(np.sum(times, axis=0))


def speed(paths: list[Path], photo: np.ndarray, scenes: list[np.ndarray]) -> None:
    sets = [([photo[..., ::-1].copy()] * 3, 1e3 / 3), (scenes, 1e3 / len(scenes))]
    print(f"Of MIT+CMU, {len(scenes)} scenes are timed.\n")
    print("| ms an image (cv2's; ratio) | 1080p, 1 thread | 1080p, 2 | MIT+CMU, 1 | MIT+CMU, 2 |")
    print("|---|---:|---:|---:|---:|")
    ratios = []
    for path in paths:
        times = [unit * np.array(race(path, images, n)) for images, unit in sets for n in (1, 2)]
        ratios.append([theirs / ours for ours, theirs in times])
        cells = (f"{ours:.0f} ({theirs:.0f}; {theirs / ours:.1f}x)" for ours, theirs in times)
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)
    means = np.exp(np.log(ratios[: len(NAMES)]).mean(axis=0))
    print(f"| Geometric mean of the Haar files | {' | '.join(f'{one:.1f}x' for one in means)} |\n")


class Neighbours:
    """cv2, with its counts of neighbours as scores."""

    n_jobs = 1
    threshold_ = 0
    classes_ = ("object",)

    def __init__(self, path: Path) -> None:
        self.classifier = cv2.CascadeClassifier(str(path))

    def detect(self, image: np.ndarray, **_: object) -> Detections:
        boxes, counts = self.classifier.detectMultiScale2(image, 1.1, 1)
        return Detections(
            np.reshape(boxes, (-1, 4)),
            np.ravel(counts),
            np.zeros(len(boxes)),
            np.repeat(self.classes_, len(boxes)),
        )


def frame_rate(detector: fw.CascadeDetector, photo: np.ndarray, **options: float) -> float:
    times = [seconds(lambda: detector.detect(photo, **options)) for _ in range(60)]
    return 1 / statistics.median(times)


def new_process(photo: np.ndarray, n_tiles: tuple[int, int]) -> tuple[float, float]:
    """Seconds and peak MB to start, load a cascade, read a JPEG file and detect."""
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(path := f"{folder}/photo.jpg", np.tile(photo[..., ::-1], (*n_tiles, 1)))
        program = (
            f"import fernwood as fw; fw.load({str(stock(NAMES[0]))!r}).detect({path!r});"
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        start = time.perf_counter()
        kilobytes = subprocess.check_output([sys.executable, "-c", program], env=WITH_BYTECODE)
        return time.perf_counter() - start, int(kilobytes) / 1000


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--lbp", type=Path, default=Path("/usr/share/opencv4/lbpcascades"))
    arguments = parser.parse_args()
    photo, scenes = full_hd_photo(), face_scenes(arguments.data)
    lbp = arguments.lbp.glob("lbpcascade_frontalface.xml")
    speed([*map(stock, NAMES), *lbp], photo, scenes[0][::3])

    print("| Recall on MIT+CMU | At 10 false | At 50 false |\n|---|---:|---:|")
    for name in NAMES[:2]:
        print(f"| {name}, `detect` | {face_recalls(fw.load(stock(name)), scenes)} |")
        print(f"| {name}, cv2's neighbours | {face_recalls(Neighbours(stock(name)), scenes)} |")
    print(f"| `face_detector()` | {face_recalls(fw.face_detector(), scenes)} |\n")

    rates = (
        frame_rate(fw.load(stock(NAMES[0])), photo, min_size=60, scale_factor=1.2),
        frame_rate(fw.face_detector(), photo, min_size=48),
    )
    print("| `detect`, two threads | Measured |\n|---|---:|")
    print(
        f"| 1080p, frontalface_default, from 60 px, factor 1.2 | {rates[0]:.0f} frames a second |"
    )
    print(f"| 1080p, `face_detector()`, from 48 px | {rates[1]:.0f} frames a second |")
    start = statistics.median(new_process(photo, (1, 1))[0] for _ in range(5))
    print(f"| A new process: start, load, detect on a 1080p file | {start:.2f} s |")
    print(f"| Its peak memory on 41 megapixels | {new_process(photo, (5, 4))[1]:.0f} MB |")


if __name__ == "__main__":
    main()
