"""Checkpoints that an earlier release wrote must resume. Their files are never rewritten."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fernwood as fw

FOLDER = Path(__file__).parents[1] / "saved" / "checkpoints"
SMALL = {"window": (12, 12), "random_state": 0}
CASCADE = SMALL | {"n_positives": 60, "n_negatives": 60, "stage_size": 4}
DETECTORS = {
    "channels": lambda: fw.CascadeDetector("channels", **CASCADE, n_stages=3),
    "haar": lambda: fw.CascadeDetector("haar", **CASCADE, n_stages=3),
    "hough": lambda: fw.HoughForestDetector(**SMALL, n_estimators=3, n_samples=200),
}

pytestmark = pytest.mark.filterwarnings("ignore:Training ended after")


def fit(detector, checkpoint):
    cross = np.full((12, 12), 40, np.uint8)
    cross[4:8, 1:11] = cross[1:11, 4:8] = 220
    clutter = np.random.RandomState(0).randint(0, 256, (2, 40, 40)).astype(np.uint8)
    backgrounds = list(clutter.repeat(3, 1).repeat(3, 2))
    return detector.fit([cross], backgrounds=backgrounds, checkpoint=checkpoint)


@pytest.mark.parametrize("name", DETECTORS)
def test_a_checkpoint_of_one_stage_or_round_resumes(name, tmp_path):
    path = Path(shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path))
    stored = path.read_bytes()
    # Without time a run adds nothing to a checkpoint, but would write its first stage anew.
    written = path.stat().st_ino
    first = fit(DETECTORS[name]().set_params(time_budget=0), path)
    assert (path.stat().st_ino, path.read_bytes()) == (written, stored)
    whole = fit(DETECTORS[name](), path)
    assert fw.describe(whole)["n_trees"] > fw.describe(first)["n_trees"]
    assert whole.training_.get("stages", [])[:1] == first.training_.get("stages", [])
