"""Pixel forests, beside scikit-learn's forest on fixed features: python ... DATA"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from apart import fit_apart
from pixel_sets import SETS
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import fernwood as fw

N_SAMPLES, N_TREES, N_DEPTH_FEATURES = 100_000, 50, 200


class Baseline:
    def __init__(
        self, features: str = "intensity", spatial_dims: int = 2, is_raw: bool = False
    ) -> None:
        self.is_depth, self.n_spatial, self.is_raw = features == "depth", spatial_dims, is_raw
        self.random = np.random.default_rng(0)
        self.forest = RandomForestClassifier(N_TREES, max_depth=20, n_jobs=2, random_state=0)

    def table(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels that need a label, and a row for each."""
        if not self.is_depth:
            axis = -1 if image.ndim > self.n_spatial else None
            scaled = image / (1 if self.is_raw else np.percentile(image, 99))
            rows = multiscale_basic_features(scaled, channel_axis=axis, workers=self.forest.n_jobs)
            return np.ones(rows.shape[:-1], bool), rows.reshape(-1, rows.shape[-1])
        places, padded = (
            np.argwhere(image),
            np.pad(np.where(image, image, 1e6).astype("f4"), 1, constant_values=1e6),
        )
        probes = []
        for offsets in self.offsets:
            reached = places[:, None] + 1 + (offsets / image[image > 0][:, None, None]).astype(int)
            probes.append(padded[*np.moveaxis(reached.clip(0, np.add(image.shape, 1)), -1, 0)])
        return image > 0, probes[0] - probes[1]

    def fit(
        self, images: list[np.ndarray], labels: list[np.ndarray], unlabeled: int | None = None
    ) -> "Baseline":
        reach = 30 * np.median(images[0][images[0] > 0])
        self.offsets, rows, classes = self.random.normal(0, reach, (2, N_DEPTH_FEATURES, 2)), [], []
        for image, own in zip(images, labels, strict=True):
            wanted, table = self.table(image)
            chosen = self.random.integers(len(table), size=N_SAMPLES // len(images))
            if unlabeled is not None:
                chosen = np.flatnonzero(own[wanted] != unlabeled)
            rows.append(table[chosen])
            classes.append(own[wanted][chosen])
        self.forest.fit(np.concatenate(rows), np.concatenate(classes))
        return self

    def set_params(self, n_jobs: int) -> None:
        self.forest.n_jobs = n_jobs

    def predict(self, image: np.ndarray) -> np.ndarray:
        wanted, table = self.table(image)
        labels = np.zeros(wanted.shape, int)
        labels[wanted] = self.forest.predict(table)
        return labels


def timed(model: Any, images: list[np.ndarray], n_threads: int) -> tuple[list[np.ndarray], float]:
    model.set_params(n_jobs=n_threads)
    model.predict(images[0])
    start = time.perf_counter()
    found = [model.predict(image) for image in images]
    return found, 1e3 * (time.perf_counter() - start) / len(images)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print("| Set | Model | Fit, s | Peak GB | IoU | ms an image, 1 thread | 2 threads |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for name, kind in SETS.items():
        training, (images, labels) = kind.load(data, "train"), kind.load(data, "test")
        fw.PixelForest(**kind.settings, n_estimators=1).fit(training[0][0], training[1][0])
        models = {
            "`PixelForest`": fw.PixelForest(**kind.settings, random_state=0),
            "baseline": Baseline(**kind.settings),
        }
        for title, model in models.items():
            model, cost = fit_apart(model, *training)
            found, both = timed(model, images, 2)
            alone = "" if title == "baseline" else f"{timed(model, images, 1)[1]:.1f}"
            figures = f"{kind.score(found, labels):.3f} | {alone} | {both:.1f}"
            print(f"| {name} | {title} | {cost} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
