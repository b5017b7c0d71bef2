"""The Hough forest on UIUC cars: python benchmarks/hough.py DATA"""

import argparse
import time
from pathlib import Path

from apart import fit_apart
from scenes import car_recall, car_training, full_hd_photo

import fernwood as fw
from fernwood._io.images.pictures import image_paths, read_image

ONE_SIZE = {"min_size": 100, "max_size": 100}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    cars, others = car_training(data)
    fw.HoughForestDetector(n_estimators=2, n_samples=500).fit(cars[:50], None, others[:50])
    detector, cost = fit_apart(fw.HoughForestDetector(random_state=0), cars, None, others)
    recalls = car_recall(detector, data, False, **ONE_SIZE), car_recall(detector, data, True)
    images = [*map(read_image, image_paths(data / "detection/uiuc_cars/TestImages"))]
    start = time.perf_counter()
    for image in images:
        detector.detect(image, **ONE_SIZE)
    pace = 1e3 * (time.perf_counter() - start) / len(images)
    frame, times = full_hd_photo(), []
    for _ in range(3):
        start = time.perf_counter()
        detector.detect(frame)
        times.append(time.perf_counter() - start)
    print("| Fit, s | Peak GB | One size | Many sizes | ms an image, one size | s a 1080p frame |")
    print("|---:|---:|---:|---:|---:|---:|")
    print(f"| {cost} | {recalls[0]:.1%} | {recalls[1]:.1%} | {pace:.1f} | {sorted(times)[1]:.2f} |")
