"""Time and memory of readers and other jobs, at a usual size and at ten times it. Needs Linux.

The inputs are made here. A job takes a size and an empty folder, and gives the call to measure.
"""

import json
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import openpyxl
import pandas as pd
import tifffile
import xgboost
from forests import seconds
from PIL import Image
from resources import peak_added
from scenes import full_hd_photo

import fernwood as fw
from fernwood._io.annotations import read_annotations
from fernwood._io.images.video import writing_video
from fernwood._io.images.volumes import read_volume
from fernwood._io.tables.reader import open_table
from fernwood._io.tables.stream import stream_table
from fernwood._models.detections import Detections

Call = Callable[[], Any]
RANDOM, PHOTO = np.random.default_rng(0), full_hd_photo()
CAMERA = np.array([[800.0, 0, 320], [0, 800, 240], [0, 0, 1]])


def table(n_rows: int) -> pd.DataFrame:
    numbers = pd.DataFrame(RANDOM.normal(size=(n_rows, 4)).round(3), columns=list("abcd"))
    return numbers.assign(town=RANDOM.choice(["Lyon", "Oslo", "Rome"], n_rows))


def workbook(n_rows: int, folder: Path) -> Call:
    def read() -> list[Any]:
        sheet = open_table(path)
        return list(map(sheet.column, sheet.names))

    book, rows = openpyxl.Workbook(write_only=True), table(n_rows)
    deque(map(book.create_sheet().append, [list(rows), *rows.itertuples(False)]), 0)
    book.save(path := folder / "table.xlsx")
    return read


def streamed(n_rows: int, folder: Path) -> Call:
    def read() -> None:
        with stream_table(path) as stream:
            for batch in stream.batches(wanted):
                for name, (kind, known) in wanted.items():
                    batch.column(name, kind, known or None)

    wanted: Any = dict.fromkeys("abcd", ("number", [])) | {"town": ("category", ["Lyon", "Oslo"])}
    header, _, rows = table(1000).to_csv(index=False).partition("\n")
    (path := folder / "table.csv").write_text(header + "\n" + rows * (n_rows // 1000))
    return read


def video(n_frames: int, folder: Path) -> Call:
    with writing_video(path := folder / "clip.mp4", Fraction(25)) as add:
        for number in range(n_frames):
            add(PHOTO[:360, number : number + 640], number / 25)
    return lambda: deque(fw.read_video(path), 0)


def slide(megapixels: int, folder: Path) -> Call:
    stack = np.broadcast_to(PHOTO[:1000, :1000, 0] // 64, (megapixels, 1000, 1000))
    packed = {"compression": "zlib", "compressionargs": {"level": 1}, "photometric": "minisblack"}
    tifffile.imwrite(path := folder / "stack.tif", stack, **packed)
    return lambda: deque(map(np.asarray, read_volume(path, 3, may_stay_on_disk=True).values), 0)


def blank_images(count: int, folder: Path) -> Iterator[Path]:
    for number in range(count):
        Image.new("L", (64, 48)).save(path := folder / f"{number}.png")
        yield path


def labelme(count: int, folder: Path) -> Call:
    shapes = [{"label": "cat", "shape_type": "rectangle", "points": [[9, 8], [22, 24]]}] * 10
    for path in blank_images(count, folder):
        path.with_suffix(".json").write_text(json.dumps({"imagePath": path.name, "shapes": shapes}))
    return partial(read_annotations, folder)


def cvat(count: int, folder: Path) -> Call:
    boxes = '<box label="cat" xtl="9" ytl="8" xbr="22" ybr="24"/>' * 10
    images = "".join(
        f'<image name="{one.name}">{boxes}</image>' for one in blank_images(count, folder)
    )
    (path := folder / "annotations.xml").write_text(f"<annotations>{images}</annotations>")
    return partial(read_annotations, path)


def yolo(count: int, folder: Path) -> Call:
    for path in blank_images(count, folder):
        path.with_suffix(".txt").write_text("0 .5 .5 .2 .2\n" * 10)
    (path := folder / "data.yaml").write_text("train: .\nnames: [cat]\n")
    return partial(read_annotations, path)


def converted(name: str, n_trees: int, folder: Path) -> Call:
    X, y = RANDOM.normal(size=(2000, 10)), RANDOM.normal(size=2000)
    if name.endswith(".txt"):
        source = lightgbm.LGBMRegressor(n_estimators=n_trees, verbose=-1).fit(X, y).booster_
    else:
        source = xgboost.XGBRegressor(n_estimators=n_trees, learning_rate=0.01).fit(X, y)
    source.save_model(folder / name)
    return partial(fw.convert, folder / name)


def calibrated(n_rows: int, _: Path) -> Call:
    X, seen = table(n_rows), table(1000)
    model = fw.RandomForestClassifier(random_state=0).fit(seen, seen["a"] > 1)
    y = X["a"] + RANDOM.normal(size=n_rows) > 1
    return lambda: model.calibrate(X, y).set_threshold("f1", X, y)


def class_folders(count: int, folder: Path) -> Call:
    for number, (y, x) in enumerate(RANDOM.integers(0, [360, 500], (count, 2))):
        (home := folder / str(number % 3)).mkdir(exist_ok=True)
        crop = PHOTO[y : y + 64, x + 600 * (number % 3) :][:, :64]
        Image.fromarray(crop).save(home / f"{number}.jpg")
    return partial(fw.ImageClassifier(random_state=0).fit, folder)


def sequences(count: int, _: Path) -> Call:
    labels = np.arange(count) % 3
    waves = np.sin(np.arange(200) * (0.2 + labels[:, None] / 20) + RANDOM.random((count, 1)) * 7)
    return partial(fw.SequenceClassifier(random_state=0).fit, RANDOM.normal(waves), labels)


def tracked(n_objects: int, _: Path) -> Call:
    places = RANDOM.uniform(0, 150 * n_objects**0.5, (n_objects, 2))
    moves, sizes = RANDOM.normal(0, 2, places.shape), np.full(places.shape, 40)
    frames = [
        Detections(np.c_[places + number * moves, sizes].astype("i4"), *np.zeros((3, n_objects)))
        for number in range(100)
    ]
    return lambda: deque(map(fw.Tracker().update, frames), 0)


def pixels_of(points: np.ndarray) -> np.ndarray:
    """With noise, and a quarter of them anywhere."""
    pixels = RANDOM.normal((points / points[:, 2:] @ CAMERA.T)[:, :2], 0.5)
    return np.where(RANDOM.random((len(points), 1)) < 0.25, RANDOM.permutation(pixels), pixels)


def posed(function: Callable[..., Any], count: int, _: Path) -> Call:
    points = RANDOM.uniform([-2, -2, 4], [2, 2, 9], (count, 3))
    first = points if function is fw.ransac.pose else pixels_of(points)
    return partial(function, first, pixels_of(points + np.eye(3)[0]), CAMERA, random_state=0)


def planes(count: int, _: Path) -> Call:
    points = RANDOM.random((count, 3))
    for axis in range(3):
        points[axis::4, axis] = RANDOM.normal(0, 0.002, count // 4)
    return partial(fw.ransac.find_all, fw.ransac.plane, points, random_state=0)


# By title: a job, its usual size, and the unit of that.
JOBS: dict[str, tuple[Callable[[int, Path], Call], int, str]] = {
    "Read a workbook": (workbook, 10_000, "rows of 5 cells"),
    "Stream a CSV file": (streamed, 1_000_000, "rows of 5 cells"),
    "`read_video`": (video, 100, "frames of 360p"),
    "Read a compressed TIFF in pieces": (slide, 70, "megapixels"),
    "Read LabelMe": (labelme, 500, "images of 10 boxes"),
    "Read CVAT": (cvat, 500, "images of 10 boxes"),
    "Read YOLO by its `data.yaml`": (yolo, 500, "images of 10 boxes"),
    "`convert` LightGBM's file": (partial(converted, "model.txt"), 100, "trees"),
    "`convert` XGBoost's file": (partial(converted, "model.ubj"), 100, "trees"),
    "`calibrate` and `set_threshold`": (calibrated, 50_000, "rows"),
    "Fit an `ImageClassifier` on folders": (class_folders, 500, "images of 64x64"),
    "Fit a `SequenceClassifier`": (sequences, 1000, "cases of 200 steps"),
    "`Tracker`, 100 frames": (tracked, 100, "objects"),
    "`ransac.pose`": (partial(posed, fw.ransac.pose), 10_000, "matches"),
    "`ransac.essential`": (partial(posed, fw.ransac.essential), 10_000, "matches"),
    "`ransac.find_all`, three planes": (planes, 100_000, "points"),
}


def measure(job: Callable[[int, Path], Call], size: int) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        taken, added = peak_added(partial(seconds, job(size, Path(folder))))
    return f"{taken:.2f}", f"{added:,.0f}"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Many images are near copies")
    print(
        "\n### Readers and other jobs\n\n| Job | Size | Seconds | Added, MB |\n|---|---|---:|---:|"
    )
    for title, (job, size, unit) in JOBS.items():
        measure(job, size // 10)  # loads the kernels
        both = zip(measure(job, size), measure(job, 10 * size), strict=True)
        cells = f"{size:,} / {10 * size:,} {unit}", *map(" / ".join, both)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
