from types import SimpleNamespace

import numpy as np
import pytest
from support.fakes import PatchDetector, picture

from fernwood._io.annotations import Scene
from fernwood._io.images.pictures import write_image
from fernwood._report.detection import evaluate_detector


def row_of(*scores):
    return picture(*((12 * index, 0, 10, 10, score) for index, score in enumerate(scores)))


def boxes_at(*indices):
    return np.array([[12.0 * index, 0, 10, 10] for index in indices])


def test_figures_and_ties():
    images = [row_of(250, 200, 100), row_of(200), row_of()]
    truth = [boxes_at(0, 1, 2, 3), [], []]
    report = evaluate_detector(PatchDetector(), images, truth, false_counts=(0, 1))
    assert (report["precision"], report["recall"], report["n_false"]) == (2 / 3, 0.5, 1)
    assert report["curve"] == {
        "threshold": [250, 200, 100],
        "precision": [1, 2 / 3, 0.75],
        "recall": [0.25, 0.5, 0.75],
        "n_false": [0, 1, 1],
    }
    assert report["recall_at_false"] == {"0": 0.25, "1": 0.75}
    assert report["average_precision"] == 0.625
    assert evaluate_detector(PatchDetector(), images, truth, threshold=90)["recall"] == 0.75


def test_a_detection_has_only_its_best_box():
    found = SimpleNamespace(boxes=np.array([[0, 0, 10, 10], [1, 0, 10, 10]]), scores=[2, 1])
    detector = SimpleNamespace(detect=lambda *_, **__: found, n_jobs=1, threshold_=0)
    report = evaluate_detector(detector, [picture()], [[[0, 0, 10, 10], [3, 0, 10, 10]]])
    assert (report["n_correct"], report["n_false"]) == (1, 1)


@pytest.mark.parametrize(("min_overlap", "recall"), [(0.5, 1), (0.51, 0)])
def test_overlap(min_overlap, recall):
    truth = [[[0, 0, 20, 10]]]
    report = evaluate_detector(PatchDetector(), [row_of(200)], truth, min_overlap=min_overlap)
    assert report["recall"] == recall


def test_files_and_ignored_boxes(tmp_path):
    write_image(tmp_path / "a.png", row_of(200, 200, 200, 200))
    (tmp_path / "a.txt").write_text("a.png 1 0 0 10 10")
    assert evaluate_detector(PatchDetector(), tmp_path / "a.txt")["n_false"] == 3
    scene = Scene(tmp_path / "a.png", boxes_at(0), np.array([[0.0, 0, 35, 60]]))
    report = evaluate_detector(PatchDetector(), [scene])
    assert (report["n_correct"], report["n_false"]) == (1, 1)


def test_nothing_found():
    report = evaluate_detector(PatchDetector(), [row_of()], [boxes_at(0)])
    assert (report["precision"], report["recall"], report["average_precision"]) == (None, 0, 0)


@pytest.mark.parametrize("boxes", [None, [], [[]], [[[1, 2, 3]]], [[[1, 2, -3, 4]]]])
def test_wrong_boxes(boxes):
    with pytest.raises(ValueError, match="boxes"):
        evaluate_detector(PatchDetector(), [row_of()], boxes)
