"""Whole processes, from `pip install .` into a new environment: the first run, and later ones."""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from PIL import Image
from skimage.data import astronaut

ROOT = Path(__file__).parents[1]
N_RUNS = 5
TRAIN = ["train", "adult.csv", "--target", "income"]
DIGITS = """
from sklearn.datasets import load_digits
from {} import RandomForestClassifier
X, y = load_digits(return_X_y=True)
RandomForestClassifier(n_jobs=2).fit(X, y).predict(X)
"""
READ_ADULT = """
import pandas as pd
X = pd.read_csv("adult.csv")
y = X.pop("income")
X = X.astype({name: "category" for name in X.select_dtypes(exclude="number")})
"""
LIGHTGBM = f"""{READ_ADULT}
from lightgbm import LGBMClassifier
LGBMClassifier().fit(X, y).booster_.save_model("lightgbm.txt")
"""
FOREST = f"""{READ_ADULT}
import joblib
from sklearn.ensemble import RandomForestClassifier
X = X.assign(**{{name: X[name].cat.codes for name in X.select_dtypes("category")}})
joblib.dump(RandomForestClassifier(n_jobs=-1).fit(X, y), "forest.joblib")
"""
OPENCV = """
import cv2
faces = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
print(faces.detectMultiScale(cv2.imread("photo.jpg")))
"""


def seconds(*command: str | Path, **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    return time.perf_counter() - start


def install(folder: Path, *packages: str | Path, **variables: str) -> float:
    seconds(sys.executable, "-m", "venv", folder)
    pip = folder / "bin" / "pip"
    return seconds(pip, "install", "-c", ROOT / "constraints.txt", *packages, **variables)


def print_jobs(folder: Path, bare: Path, peers: Path) -> None:
    python, fernwood = folder / "bin" / "python", folder / "bin" / "fernwood"
    jobs: dict[str, list[str | Path]] = {
        "scikit-learn: fit and predict digits": [python, "-c", DIGITS.format("sklearn.ensemble")],
        "The same script with Fernwood": [python, "-c", DIGITS.format("fernwood")],
        "`fernwood train` on adult": [fernwood, *TRAIN, "-o", "b.fw"],
        "pandas and LightGBM: read, fit and save": [peers, "-c", LIGHTGBM],
        "`fernwood train --model forest`": [fernwood, *TRAIN, "--model", "forest", "-o", "a.fw"],
        "pandas and scikit-learn's forest: the same": [peers, "-c", FOREST],
        "`fernwood predict`, five rows by our forest": [fernwood, "predict", "a.fw", "five.csv"],
        "`fernwood detect`, a photograph of 512 x 512": [fernwood, "detect", "photo.jpg"],
        "cv2: the same photograph": [sys.executable, "-c", OPENCV],
    }
    # The jobs take turns. Each run has a cache of its own, which is empty for the first of a pair.
    times: dict[str, list[list[float]]] = {name: [] for name in jobs}
    for _ in range(N_RUNS):
        for name, command in jobs.items():
            cache = tempfile.mkdtemp(dir=".")
            times[name].append([seconds(*command, FERNWOOD_CACHE_DIR=cache) for _ in range(2)])
    peer = median(later for _, later in next(iter(times.values())))
    print(
        "\n| Whole process | First run, s | Later, s | Over the first row |\n|---|---:|---:|---:|"
    )
    for name, pairs in times.items():
        first, later = map(median, zip(*pairs, strict=True))
        print(f"| {name} | {first:.2f} | {later:.2f} | {first / peer:.2f}; {later / peer:.2f} |")
    unbuilt = seconds(
        bare / "bin" / "python", "-c", DIGITS.format("fernwood"), FERNWOOD_CACHE_DIR="a"
    )
    print(f"\nThe script's first run with nothing prebuilt: {unbuilt:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    adult = gzip.decompress((parser.parse_args().folder / "adult" / "train.csv.gz").read_bytes())
    os.chdir(work := Path(tempfile.mkdtemp()))
    Path("adult.csv").write_bytes(adult)
    Path("five.csv").write_bytes(b"".join(adult.splitlines(keepends=True)[:6]))
    Image.fromarray(astronaut()).save("photo.jpg")
    bare, built = (
        install(work / "bare", ROOT, FERNWOOD_PREBUILD="none"),
        install(work / "built", ROOT),
    )
    # LightGBM would import Dask and Matplotlib if it found them.
    install(work / "peers", "pandas", "lightgbm", "scikit-learn")
    print(f"`pip install .` takes {built:.0f} s, and {bare:.0f} s without prebuilding.")
    print_jobs(work / "built", work / "bare", work / "peers" / "bin" / "python")
    shutil.rmtree(work)
