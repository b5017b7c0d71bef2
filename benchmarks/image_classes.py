"""ImageClassifier beside HOG and LBP from scikit-image, with an SVM and with a random forest."""

import argparse
import csv
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from skimage.feature import hog, local_binary_pattern
from sklearn.svm import SVC

import fernwood as fw

THREADS = 2
Examples = tuple[list, np.ndarray]


def scenes(folder: Path, split: str) -> Examples:
    paths = sorted(folder.glob(f"classes/scenes15/{split}/*/*.jpg"))
    return paths, np.array([path.parent.name for path in paths])


def signs(folder: Path, split: str) -> Examples:
    """The boxes of the detection set, cut out."""
    crops, labels, home = [], [], folder / "detection/road_signs"
    with (home / f"{split}.csv").open() as file:
        for row in csv.DictReader(file):
            box = [int(row[key]) for key in ("xmin", "ymin", "xmax", "ymax")]
            with Image.open(home / "images" / row["file"]) as scene:
                crops.append(np.asarray(scene.convert("RGB").crop(box)))
            labels.append(row["label"])
    return crops, np.array(labels)


def first_of_each_class(examples: Examples, count: int) -> Examples:
    images, labels = examples
    rows = np.concatenate([np.flatnonzero(labels == one)[:count] for one in np.unique(labels)])
    return [images[row] for row in rows], labels[rows]


class HogAndLbp:
    """8x8 cells of HOG and 2x2 of uniform LBP, square-rooted, before a classifier."""

    def __init__(self, classifier: object, side: int) -> None:
        self.classifier, self.side = classifier, side

    def describe(self, image: Path | np.ndarray) -> np.ndarray:
        opened = Image.open(image) if isinstance(image, Path) else Image.fromarray(image)
        grey = np.asarray(opened.convert("L").resize((self.side,) * 2, Image.Resampling.BILINEAR))
        shape = hog(grey, pixels_per_cell=(self.side // 8,) * 2, cells_per_block=(2, 2))
        codes = local_binary_pattern(grey, 8, 1, "nri_uniform").astype(int)
        cells = codes.reshape(2, self.side // 2, 2, -1).swapaxes(1, 2).reshape(4, -1)
        texture = np.sqrt([np.bincount(cell, minlength=59) / len(cell) for cell in cells])
        return np.r_[shape, 8 * texture.ravel()]  # so that both count about as much

    def fit(self, images: list, labels: np.ndarray) -> "HogAndLbp":
        self.classifier.fit(np.array(list(map(self.describe, images))), labels)
        return self

    def predict(self, images: list) -> np.ndarray:
        return self.classifier.predict(np.array(list(map(self.describe, images))))


def compare(name: str, train: Examples, test: Examples, side: int) -> None:
    forest = fw.RandomForestClassifier(300, random_state=0, n_jobs=THREADS)
    models = {
        "`ImageClassifier`": fw.ImageClassifier(random_state=0, n_jobs=THREADS),
        "HOG and LBP, SVM": HogAndLbp(SVC(C=10), side),
        "HOG and LBP, our forest": HogAndLbp(forest, side),
    }
    arrays = [np.asarray(Image.open(one)) if isinstance(one, Path) else one for one in test[0][::4]]
    for title, model in models.items():
        start = time.perf_counter()
        model.fit(*train)
        seconds, times = time.perf_counter() - start, []
        accuracy = np.mean(model.predict(test[0]) == test[1])
        for image in arrays:
            start = time.perf_counter()
            model.predict([image])
            times.append(time.perf_counter() - start)
        held_out = f"{100 * model.held_out_score_:.1f}" if hasattr(model, "held_out_score_") else ""
        cells = f"{100 * accuracy:.1f} | {held_out} | {seconds:.1f} | {1e3 * median(times):.2f}"
        print(f"| {name} | {title} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds classes/scenes15 and detection/road_signs")
    folder = parser.parse_args().folder
    sets = [("scenes15", scenes, 128), ("Road signs", signs, 64)]
    fw.ImageClassifier().fit(*first_of_each_class(signs(folder, "train"), 9))  # loads the kernels
    print("| Set | Model | Test, % | Held out, % | Training, s | One image, ms |")
    print("|---|---|---:|---:|---:|---:|")
    for name, read, side in sets:
        train, test = read(folder, "train"), read(folder, "test")
        compare(name, train, test, side)
        compare(f"{name}, 20 a class", first_of_each_class(train, 20), test, side)
