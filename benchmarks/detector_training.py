"""Training detectors: python benchmarks/detector_training.py DATA [--traincascade PATH]"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from apart import fit_apart
from scenes import car_recall, car_training, face_recalls, face_scenes, face_training

import fernwood as fw
from fernwood._engine.detection.distortion import shrunk
from fernwood._io.annotations import read_annotations, write_vec
from fernwood._io.images.pictures import read_image

N_SAMPLES = 2000
WARM_UP = {"n_stages": 2, "n_positives": 200, "n_negatives": 200}


def fit(features: str, objects: np.ndarray, backgrounds: Any) -> tuple[fw.CascadeDetector, str]:
    """Once the kernels are in the cache."""
    fw.CascadeDetector(features, **WARM_UP).fit(objects[:50], backgrounds=backgrounds[:20])
    model, cost = fit_apart(
        fw.CascadeDetector(features, random_state=0), objects, None, backgrounds
    )
    return model, f"{cost} | {fw.describe(model)['n_trees']:,}"


def accuracy(data: Path, kinds: list[str]) -> None:
    scenes = face_scenes(data)
    print("\n| Faces | Seconds | Peak GB | Trees | Recall at 10 false | At 50 false |")
    print("|---|---:|---:|---:|---:|---:|")
    for features in kinds:
        detector, cost = fit(features, *face_training(data))
        print(f"| `{features}` | {cost} | {face_recalls(detector, scenes)} |", flush=True)


def cars(data: Path) -> None:
    detector, cost = fit("auto", *car_training(data))
    recalls = " | ".join(f"{car_recall(detector, data, scaled):.1%}" for scaled in (False, True))
    print("\n| UIUC cars | Seconds | Peak GB | Trees | One size | Many sizes |")
    print(f"|---|---:|---:|---:|---:|---:|\n| `auto` | {cost} | {recalls} |", flush=True)


def whole_sets(data: Path, names: list[str]) -> None:
    """All classes in one model; and, for the time of a scan, a model of the commonest sign."""
    print("| Set | Seconds | Peak GB | AP50 | AP75 | F1 below the best | ms an image | One class |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    for name in names:
        folder = data / "detection" / name
        detector, cost = fit_apart(fw.CascadeDetector(random_state=0), folder)
        loose, tight = (fw.evaluate(detector, folder, min_overlap=iou) for iou in (0.5, 0.75))
        gap = max(one["best_f1"] - one["f1"] for one in loose["classes"])
        images = [read_image(scene.path) for scene in read_annotations(folder)]
        single = "-"
        if name == "road_signs":
            alone = fw.CascadeDetector(random_state=0).fit(folder, label="speedlimit")
            single = _milliseconds(alone, images)
        print(
            f"| `{name}` | {cost} | {loose['average_precision']:.3f} | "
            f"{tight['average_precision']:.3f} | {gap:.3f} | {_milliseconds(detector, images)} | "
            f"{single} |",
            flush=True,
        )


def _milliseconds(detector: Any, images: list[np.ndarray]) -> str:
    detector.set_params(n_jobs=1).detect(images[0])
    start = time.process_time()
    for image in images:
        detector.detect(image)
    return f"{(time.process_time() - start) / len(images) * 1000:.0f}"


def beside_opencv(data: Path, peer: Path) -> None:
    """The same command line for both, as whole processes; and a whole cascade of ours."""
    faces, backgrounds = face_training(data)
    flags = f"-vec faces.vec -bg bg.txt -numPos {N_SAMPLES} -numNeg {N_SAMPLES} -numThreads 2"
    flags += " -precalcValBufSize 2800 -precalcIdxBufSize 1600"  # OpenCV's best: all is kept
    print("\n| Haar stumps | Stages | Stumps | Seconds |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        write_vec(Path(folder, "faces.vec"), [shrunk(face, (24, 24)) for face in faces])
        Path(folder, "bg.txt").write_text("".join(f"{path.resolve()}\n" for path in backgrounds))
        ours, times = [Path(sys.executable).with_name("fernwood"), "traincascade"], []
        # The long run goes first, so that the short one compiles nothing.
        for command, n_stages in ((ours, 15), (ours, 2), ([peer.resolve()], 2)):
            output, start = Path(tempfile.mkdtemp(dir=folder)), time.perf_counter()
            words = [*command, *flags.split(), "-numStages", str(n_stages), "-data", output]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
            facts = fw.describe(fw.load(output / "cascade.xml"))
            print(
                f"| {Path(command[0]).name} | {facts['n_stages']} | {facts['n_trees']} | "
                f"{times[-1]:.1f} |",
                flush=True,
            )
    print(f"\nTwo stages take OpenCV {times[2] / times[1]:.1f} times as long.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--traincascade", type=Path, help="opencv_traincascade, from OpenCV 3.4")
    parser.add_argument("--only", nargs="+", default=["road_signs", "bccd", "faces", "cars"])
    arguments = parser.parse_args()
    if sets := [name for name in arguments.only if name not in ("faces", "cars")]:
        faces, backgrounds = face_training(arguments.data)
        fw.CascadeDetector(**WARM_UP).fit(faces[:50], backgrounds=backgrounds[:20])
        whole_sets(arguments.data, sets)
    if "faces" in arguments.only:
        accuracy(arguments.data, ["auto", "haar", "lbp"])
    if "cars" in arguments.only:
        cars(arguments.data)
    if arguments.traincascade:
        beside_opencv(arguments.data, arguments.traincascade)
