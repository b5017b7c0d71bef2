"""Id switches on simulated tracks and on a video of faces: python benchmarks/tracking.py DATA

The peers' package brings an OpenCV that would replace the other scripts', so it goes in a folder
of its own: `pip install --target FOLDER trackers`, and then `--trackers FOLDER`.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scenes import crops
from scipy.optimize import linear_sum_assignment
from simulated_tracks import SCENES, SIZE, Scene, Sightings, identity_scores, paths, simulate
from sklearn.datasets import load_sample_image

import fernwood as fw
from fernwood._cli.images.detections import Presenter
from fernwood._cli.images.hiding import regions_of
from fernwood._engine.detection.nms import iou
from fernwood._io.images.video import writing_video
from fernwood._models.detections import Detections

RATE, POST = Fraction(30), slice(600, 680)


def ours() -> Callable[[np.ndarray], np.ndarray]:
    tracker = fw.Tracker()
    return lambda boxes: tracker.update(Detections(boxes, *np.zeros((3, len(boxes))))).ids


def peer(name: str) -> Callable[[np.ndarray], np.ndarray]:
    import supervision
    import trackers

    tracker = getattr(trackers, name)()

    def update(boxes: np.ndarray) -> np.ndarray:
        corners, ids = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), np.arange(len(boxes))
        given = supervision.Detections(corners, confidence=np.ones(len(ids)), data={"row": ids})
        tracked, ids = tracker.update(given), np.full(len(boxes), -1)
        ids[tracked.data.get("row", [])] = tracked.tracker_id
        return ids

    return update


def print_row(title: str, runs: list[Sightings], trackers: dict[str, Any]) -> None:
    cells = []
    for new_tracker in trackers.values():
        totals, start = 0, time.process_time()
        for frames in runs:
            update = new_tracker()
            totals += identity_scores(frames, [update(boxes) for boxes, _ in frames])
        n_objects, n_switches, n_boxes, n_right = totals
        pace = 1e3 * (time.process_time() - start) / sum(map(len, runs))
        cells.append(f"{n_switches} / {n_right / n_boxes:.1%} / {pace:.1f}")
    print(f"| {title} | {n_objects} | {' | '.join(cells)} |", flush=True)


def film(path: Path, faces: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Faces drift over a photograph, and pass behind each other and a post."""
    random = np.random.default_rng(0)
    truth, faces = list(paths(Scene(12, shake=0.01), 300, random)), random.permutation(faces)
    photo = Image.fromarray(load_sample_image("china.jpg")).resize(SIZE.tolist())
    with writing_video(path, RATE) as add:
        for number, (boxes, names) in enumerate(truth):
            image = photo.copy()
            for (x, y, *size), name in zip(
                boxes.round().astype(int)[::-1], names[::-1], strict=True
            ):
                image.paste(Image.fromarray(faces[name]).resize(size), (x, y))
            pixels = np.array(image)
            pixels[:, POST] = 90
            add(pixels, float(number / RATE))
    return truth


def named(found: Detections, true: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ious, own = iou(found.boxes, true), np.full(len(found), -1)
    rows, columns = linear_sum_assignment(ious, maximize=True)
    own[rows] = np.where(ious[rows, columns] > 0.3, names[columns], -1)
    return found.boxes.astype(float), own


def share_hidden(truth: list[tuple[np.ndarray, np.ndarray]], hidden: list[Any]) -> float:
    """Of the faces that are wholly in the frame and clear of the post: wholly in one region."""
    verdicts = []
    for (boxes, _), regions in zip(truth, hidden, strict=True):
        low, high, regions = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], np.reshape(regions, (-1, 4))
        is_shown = ((low >= 0) & (high <= SIZE)).all(axis=1)
        is_shown &= (high[:, 0] < POST.start) | (low[:, 0] > POST.stop)
        is_within = (regions[:, None, :2] <= low) & (regions[:, None, 2:] >= high)
        verdicts.append(is_within.all(axis=2).any(axis=0)[is_shown])
    return np.concatenate(verdicts).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--trackers", help="a folder that has the package `trackers`")
    arguments = parser.parse_args()
    sys.path += [arguments.trackers] if arguments.trackers else []
    faces = crops(arguments.data / "detection/faces_caltech36/faces_36x36.png", 36)
    trackers = {"Fernwood": ours}
    if find_spec("trackers"):
        trackers["ByteTrack"] = lambda: peer("ByteTrackTracker")
        trackers["OC-SORT"] = lambda: peer("OCSORTTracker")
    for new_tracker in trackers.values():
        new_tracker()  # so that no import is timed
    print("Id switches / boxes with their object's own id / ms a frame\n")
    print(f"| Scene | Objects | {' | '.join(trackers)} |\n|---|{'---:|' * (1 + len(trackers))}")
    for title, scene in SCENES.items():
        print_row(title, [simulate(scene, seed) for seed in range(2)], trackers)

    detector = fw.face_detector()
    presenter = Presenter(detector.classes_.tolist(), detector.threshold_, True, True, True)
    with tempfile.TemporaryDirectory() as folder:
        truth = film(path := Path(folder, "faces.mp4"), faces)
        weak = [detector.detect(one, 36, 120, presenter.least_score) for one in fw.read_video(path)]
    found = [one[one.scores >= detector.threshold_] for one in weak]
    sightings = [named(one, *true) for one, true in zip(found, truth, strict=True)]
    print_row("Video of faces", [sightings], trackers)
    results, [[count]] = presenter.review(weak, RATE)
    n_faces = len(np.unique([names for _, names in truth]))
    print(f"\n--track --counts: {count}, of {n_faces} faces")
    print(f"Hidden frame by frame: {share_hidden(truth, list(map(regions_of, found))):.1%}")
    print(f"Hidden by --blur: {share_hidden(truth, [one.hidden for one in results]):.1%}")
