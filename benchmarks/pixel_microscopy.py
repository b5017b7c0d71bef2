"""Pixel forests on microscopy, beside scikit-learn's forest on fixed features: python ... DATA"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from apart import run_apart
from pixel_drawings import DRAWINGS, noisy_stack, strokes_on
from pixel_forests import Baseline, timed
from pixel_sets import PixelSet
from scipy import ndimage

import fernwood as fw
from fernwood._io.images.pictures import read_image

N_SLICES = 56  # of 2.5 MB: a stack that is read in tiles
N_DRAWS = 3  # of five training images, and of strokes on them
iou = PixelSet("", {}, [1]).score


def load_nuclei(data: Path, part: str) -> list[list[np.ndarray]]:
    folder = data / "pixels" / "dsb_nuclei" / part
    return [[*map(read_image, sorted(folder.glob(f"{kind}_*")))] for kind in ("image", "nuclei")]


def object_f1(found: list[np.ndarray], truth: list[np.ndarray]) -> float:
    n_matched = n_objects = 0
    for ours, true in zip(found, truth, strict=True):
        shared = np.zeros((ours.max() + 1, int(true.max()) + 1))
        np.add.at(shared, (ours, true), 1)
        rows, columns = shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]
        n_matched += np.sum(3 * shared[1:, 1:] > rows[:, None] + columns)
        n_objects += np.count_nonzero(rows) + np.count_nonzero(columns)
    return 2 * n_matched / n_objects


def compare(
    title: str, training: Any, test: Any, kind: str, scored: int = 1, **settings: Any
) -> None:
    """A row for each model. The labels are numbered objects, masks, or strokes of 1 and 2."""
    (images, labels), (others, truth) = training, test
    shift, spatial_dims = int(kind == "strokes"), settings.get("spatial_dims", 2)
    forest = fw.PixelForest(unlabeled=0 if shift else None, random_state=0, **settings)
    forest.fit(images, labels, instances=kind == "numbered objects")
    models: dict[str, Any] = {"`PixelForest`": forest}
    for values in ("raw", "scaled") if kind != "numbered objects" else ():
        baseline = Baseline(spatial_dims=spatial_dims, is_raw=values == "raw")
        models[f"baseline, {values}"] = baseline.fit(images, labels, 0 if shift else None)
    for name, model in models.items():
        found, both = timed(model, others, 2)
        masks = [one > shift for one in found]
        if model is forest:
            objects = [one.labels for one in forest.objects(others, background=shift)]
        else:
            objects = [ndimage.label(one)[0] for one in masks]
        score = iou([one == scored for one in masks], [(one > 0) == scored for one in truth])
        counts = [sum(len(np.unique(one[one > 0])) for one in side) for side in (objects, truth)]
        figures = f"{score:.3f} | {object_f1(objects, truth):.3f} | {counts[0]} of {counts[1]}"
        print(f"| {title} | {kind} | {name} | {figures} | {both:.1f} |", flush=True)


def nuclei(data: Path) -> None:
    (images, truth), test = load_nuclei(data, "train"), load_nuclei(data, "test")
    compare("Nuclei", (images, truth), test, "numbered objects")
    compare("Nuclei", (images, [one > 0 for one in truth]), test, "masks")
    for seed in range(N_DRAWS):
        five = np.random.default_rng(seed).choice(len(images), 5, replace=False)
        painted = [images[at] for at in five], [strokes_on(truth[at], at) for at in five]
        compare(f"Nuclei, draw {seed + 1}", painted, test, "strokes")


def drawings(_: Path) -> None:
    for title, draw in DRAWINGS.items():
        (image, truth), (other, its_truth) = draw(10), draw(11)
        settings = {"spatial_dims": 3, "spacing": (2, 1, 1)} if truth.ndim == 3 else {}
        training, scored = ([image], [strokes_on(truth, 0, 8)]), int(title != "Membranes")
        compare(title, training, ([other], [its_truth]), "strokes", scored, **settings)


def latency(data: Path) -> None:
    image, strokes = (
        read_image(data / f"pixels/maize/{name}.png")[:512, 64:576] for name in ("image", "strokes")
    )
    for title, pixels in (("grey", image), ("colour", np.dstack([image, image // 2, image.T]))):
        times = []
        for _ in range(6):
            start = time.perf_counter()
            fw.PixelForest(unlabeled=0, n_jobs=2).fit(pixels, strokes).predict(pixels)
            times.append(time.perf_counter() - start)
        print(f"From strokes to labels, 512 x 512, {title}: {np.median(times[1:]):.2f} s")


def large_stack(_: Path) -> None:
    volume, truth = noisy_stack(0)
    forest = fw.PixelForest(spatial_dims=3, spacing=(2, 1, 1), unlabeled=0, random_state=0)
    forest.set_params(n_scales=4)  # as masks would give, which takes the most memory
    with tempfile.TemporaryDirectory() as folder:
        fw.save(forest.fit(volume, strokes_on(truth, 0, 8)), f"{folder}/model.fw")
        pages = (np.tile(volume[at % len(volume)], (10, 10)) for at in range(N_SLICES))
        shape = N_SLICES, 1120, 1120
        tifffile.imwrite(f"{folder}/stack.tif", pages, shape=shape, dtype=np.uint16, bigtiff=True)
        command = ["segment", f"{folder}/model.fw", f"{folder}/stack.tif", "-o", f"{folder}/out"]
        seconds, peak = run_apart("-m", "fernwood", *command, "--objects")
    print(f"Objects in {np.prod(shape) / 1e6:.0f} million voxels: {seconds:.0f} s, {peak:.0f} MB")


def main() -> None:
    parts = {"nuclei": nuclei, "drawings": drawings, "latency": latency, "stack": large_stack}
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    given = parser.parse_args()
    print("| Set | Labels | Model | IoU | Object F1 | Count | ms an image |")
    print("|---|---|---|---:|---:|---:|---:|")
    for name in given.parts:
        parts[name](given.data)


if __name__ == "__main__":
    main()
