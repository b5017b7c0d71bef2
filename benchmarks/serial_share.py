"""The share of a job that more cores cannot speed up: python benchmarks/serial_share.py DATA

A job is told that it has 16 threads, and its tasks are then run one after another. Time outside
them is on one thread. Inside them, a timer's signal samples whether the GIL is held. The two
together are Amdahl's serial fraction. The limit on 16 threads also counts threads that would lack
a task, and the cost of handing tasks out, but not the memory's bandwidth. Needs Linux.
"""

import argparse
import ctypes
import gc
import heapq
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
import tables
from pixel_sets import SETS
from scenes import car_training, full_hd_photo

import fernwood as fw
from fernwood._runtime import threads

MANY = 16
SAMPLING_SECONDS = 0.000_487  # not round, so that it keeps step with nothing
Job = Callable[[int], object]  # of a number of threads

SAMPLES = np.zeros(2, np.int64)  # without the GIL, and with it
ADDRESS = SAMPLES.ctypes.data
holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))


@numba.extending.intrinsic
def pointer_to(_: Any, address: Any) -> Any:
    kind = numba.types.CPointer(numba.int64)
    return kind(address), lambda context, code, _, values: code.inttoptr(
        values[0], context.get_value_type(kind)
    )


@numba.cfunc("void(intc)")
def take_sample(_: int) -> None:
    """Machine code, since a handler in Python would run only once it had the GIL."""
    pointer_to(ADDRESS)[holds_gil()] += 1


@contextmanager
def sampling() -> Iterator[None]:
    ctypes.CDLL(None).signal(signal.SIGALRM, ctypes.c_void_p(take_sample.address))
    signal.setitimer(signal.ITIMER_REAL, SAMPLING_SECONDS, SAMPLING_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Tasks:
    """Stands in for `threads.run_all`, the library's only parallelism."""

    def __init__(self) -> None:
        self.seconds = self.seconds_on_many = 0.0
        self.samples, self.is_running = np.zeros_like(SAMPLES), False
        idle = [seconds(lambda n: threads.run_all(abs, range(n), n), MANY) for _ in range(200)]
        self.seconds_a_helper = float(np.median(idle)) / (MANY - 1)

    def run_all(self, work: Callable[[Any], Any], items: Sequence[Any], n_threads: int) -> list:
        if self.is_running or n_threads == 1 or len(items) <= 1:
            return [work(item) for item in items]
        results, times, before = [], [], SAMPLES.copy()
        self.is_running = True
        with threads.on_one_thread():
            for item in items:
                start = time.perf_counter()
                results.append(work(item))
                times.append(time.perf_counter() - start)
        self.is_running, samples = False, SAMPLES - before
        ends = [helper * self.seconds_a_helper for helper in range(min(n_threads, len(items)))]
        for taken in times:  # the first thread that is free takes the next task
            heapq.heapreplace(ends, ends[0] + taken)
        self.seconds, self.samples = self.seconds + sum(times), self.samples + samples
        self.seconds_on_many += max(ends)
        return results


def replace_everywhere(old: Any, new: Any) -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("fernwood.") and vars(module).get("run_all") == old:
            module.run_all = new


def seconds(job: Job, n_threads: int) -> float:
    start = time.perf_counter()
    job(n_threads)
    return time.perf_counter() - start


def shares(job: Job) -> tuple[float, float, float]:
    """The shares on one thread and under the GIL, and the most that `MANY` threads could gain."""
    tasks, real = Tasks(), threads.run_all
    gc.collect()  # or a search of all that the benchmark has imported may fall into the job
    replace_everywhere(real, tasks.run_all)
    with sampling():
        whole = seconds(job, MANY)
    replace_everywhere(tasks.run_all, real)
    alone, held = (
        whole - tasks.seconds,
        tasks.seconds * tasks.samples[1] / (sum(tasks.samples) or 1),
    )
    return alone / whole, held / whole, whole / (alone + max(tasks.seconds_on_many, held))


def fitting(model: Any, n_rows: int, n_classes: int = 2) -> Job:
    X, y, *_ = tables.synthetic(n_rows)
    if n_classes > 2:
        ranks = X[:, :4].sum(axis=1).argsort().argsort()
        y = y + 2 * (ranks * (n_classes // 2) // len(X))
    return lambda n_threads: model.set_params(random_state=0, n_jobs=n_threads).fit(X, y)


def using(model: Any, method: str, inputs: Sequence[Any]) -> Job:
    use = getattr(model, method)
    return lambda n_threads: [model.set_params(n_jobs=n_threads), *map(use, inputs)]


def forest_prediction(data: Path) -> Job:
    forest = fitting(fw.RandomForestClassifier(), 100_000)(-1)
    return using(forest, "predict", [tables.synthetic(1_000_000)[0]])


def haar_detection(data: Path) -> Job:
    import cv2

    detector = fw.load(Path(cv2.data.haarcascades, "haarcascade_frontalface_default.xml"))
    return using(detector, "detect", [full_hd_photo()] * 20)


def hough_detection(data: Path) -> Job:
    cars, others = car_training(data)
    detector = fw.HoughForestDetector(n_samples=10_000, random_state=0).fit(
        cars[:55], None, others[:50]
    )
    return using(detector, "detect", [full_hd_photo()])


def labelling(data: Path, is_entangled: bool = False) -> Job:
    images, labels = SETS["Horses"].load(data, "train")
    forest = fw.PixelForest(entangled=is_entangled, random_state=0).fit(images[:20], labels[:20])
    return using(forest, "predict", [np.tile(full_hd_photo(), (2, 2, 1))])


JOBS: dict[str, Callable[[Path], Job]] = {
    "Forest fit, 100,000 rows": lambda _: fitting(fw.RandomForestClassifier(), 100_000),
    "Forest predict, 1,000,000 rows": forest_prediction,
    "Boosting, 100 stumps, 1,000,000 rows": lambda _: fitting(fw.BoostingClassifier(), 1_000_000),
    "Boosting, 1,000 stumps, 100,000 rows": lambda _: fitting(
        fw.BoostingClassifier(n_estimators=1000), 100_000
    ),
    "Boosting, 20 classes, 100,000 rows": lambda _: fitting(
        fw.BoostingClassifier(n_estimators=50), 100_000, 20
    ),
    "Boosting, 20 classes, 1,000,000 rows": lambda _: fitting(
        fw.BoostingClassifier(n_estimators=30), 1_000_000, 20
    ),
    "Boosting, 100 trees of depth 5, 100,000 rows": lambda _: fitting(
        fw.BoostingClassifier(fw.DecisionTreeClassifier(max_depth=5)), 100_000
    ),
    "Detection, Haar, 20 frames of 1080p": haar_detection,
    "Detection, `face_detector()`, 20 frames of 1080p": lambda _: using(
        fw.face_detector(), "detect", [full_hd_photo()] * 20
    ),
    "Detection, `face_detector()`, 33 megapixels": lambda _: using(
        fw.face_detector(), "detect", [np.tile(full_hd_photo(), (4, 4, 1))]
    ),
    "Detection, Hough forest, 1080p": hough_detection,
    "Pixel labelling, 8 megapixels": labelling,
    "Pixel labelling, entangled": lambda data: labelling(data, is_entangled=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="the jobs whose names contain this")
    arguments = parser.parse_args()
    print(
        "| Job | One thread, s | Gain on 2 | On one thread | Under the GIL | Serial share "
        f"| Limit on {MANY} |\n|---|---:|---:|---:|---:|---:|---:|"
    )
    for name in filter(lambda name: arguments.only in name, JOBS):
        job = JOBS[name](arguments.data)
        job(2)  # loads the kernels
        one, two, (alone, held, limit) = seconds(job, 1), seconds(job, 2), shares(job)
        cells = f"{one:.2f} | {one / two:.2f}x | {alone:.1%} | {held:.1%} | {alone + held:.1%}"
        print(f"| {name} | {cells} | {limit:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
