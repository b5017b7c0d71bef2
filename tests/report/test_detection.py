import json
from types import SimpleNamespace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.fakes import PatchDetector, detections, picture

from fernwood._io.annotations import Scene
from fernwood._io.images.pictures import write_image
from fernwood._report.detection import evaluate_detector


def row_of(*scores):
    return picture(*((12 * index, 0, 10, 10, score) for index, score in enumerate(scores)))


def boxes_at(*indices):
    return np.array([[12.0 * index, 0, 10, 10] for index in indices])


def replaying(results, classes):
    results = iter(results)
    return SimpleNamespace(
        detect=lambda *_, **__: next(results), n_jobs=1, threshold_=0, classes_=classes
    )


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
    detector = replaying([detections([[0, 0, 10, 10], [1, 0, 10, 10]], [2, 1])], ["object"])
    report = evaluate_detector(detector, [picture()], [[[0, 0, 10, 10], [3, 0, 10, 10]]])
    assert (report["n_correct"], report["n_false"]) == (1, 1)
    assert report["ap50"] == 1  # by COCO's rule it takes the next best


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


@pytest.mark.parametrize("seed", range(4))
def test_average_precisions_equal_those_of_pycocotools(tmp_path, seed):
    """With crowds, tied scores and overlaps, empty images, and classes that only one side has."""
    random, names = np.random.default_rng(seed), np.array(["ant", "bee", "cat", "dog", "eel"])
    images, annotations, results, found = [], [], [], []
    for image in range(1, 13):
        write_image(tmp_path / f"{image}.png", picture(size=(99, 99)))
        images.append({"id": image, "file_name": f"{image}.png", "width": 99, "height": 99})
        count = random.choice([0, 3, 25])
        boxes = 2 * np.hstack(
            [random.integers(0, 20, (count, 2)), random.integers(8, 14, (count, 2))]
        )
        classes = random.choice([0, 1, 2, 4], count)
        for box, number in zip(boxes.tolist(), classes.tolist(), strict=True):
            about = {"image_id": image, "category_id": number, "bbox": box, "area": 1}
            is_crowd = int(random.random() < 0.1)
            annotations.append(about | {"id": len(annotations) + 1, "iscrowd": is_crowd})
        n_stray = random.choice([0, 5, 500])
        near = np.tile(boxes, (2, 1)) + random.integers(-2, 3, (2 * count, 4))
        boxes = np.vstack([near, random.integers(10, 40, (n_stray, 4))])
        classes = np.append(np.tile(classes % 4, 2), random.integers(4, size=n_stray))
        scores = (random.random(len(boxes)) + 0.4 * (np.arange(len(boxes)) < count)).round(1)
        order = np.argsort(-scores, kind="stable")
        found.append(detections(boxes, scores, names[classes])[order])
        results += [
            {"image_id": image, "category_id": number, "bbox": list(box), "score": box.score}
            for box, number in zip(found[-1], classes[order].tolist(), strict=True)
        ]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    path = tmp_path / "boxes.json"
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(content))
    truth = COCO(path)
    oracle = COCOeval(truth, truth.loadRes(results), "bbox")
    oracle.params.areaRng = oracle.params.areaRng[:1]
    oracle.evaluate()
    oracle.accumulate()
    expected = oracle.eval["precision"][..., 0, -1].mean(axis=1)  # by overlap and class

    report = evaluate_detector(replaying(found, names[:4]), path)
    assert report["unknown_classes"] == ["eel"] and report["classes"][3]["ap50"] is None
    parts = [(report["classes"][at], expected[:, at]) for at in (0, 1, 2, 4)]
    for ours, theirs in [*parts, (report, expected[:, [0, 1, 2, 4]].mean(axis=1))]:
        figures = [ours["ap50"], ours["ap75"], ours["mean_ap"]]
        assert figures == pytest.approx([theirs[0], theirs[5], theirs.mean()], abs=1e-12)
    assert 0.01 < report["ap75"] < report["ap50"] < 0.9


def test_a_crowded_image_is_not_cut_at_a_hundred_detections():
    boxes = boxes_at(*range(150))
    report = evaluate_detector(replaying([detections(boxes)], ["object"]), [picture()], [boxes])
    assert report["mean_ap"] == 1


RED, GREEN = (200, 0, 0), (0, 200, 0)


def test_classes_f1_and_counts_from_one_scan():
    detector = PatchDetector(["Cat", "dog"])
    images = [row_of(RED, RED, GREEN, (0, 100, 0)), row_of(GREEN)]
    labels = [["cat", "dog", "dog", "dog"], []]
    report = evaluate_detector(detector, images, [boxes_at(0, 1, 2, 3), []], labels=labels)
    keys = ("label", "n_objects", "n_detections", "n_correct", "f1", "count_error")
    assert [[one[key] for key in keys] for one in report["classes"]] == [
        ["Cat", 1, 2, 1, 2 / 3, 0.5],
        ["dog", 3, 2, 1, 0.4, 1.5],
    ]
    assert (report["f1"], report["count_error"], len(detector.calls)) == (0.5, 1, 2)
    assert (report["best_f1"], report["best_threshold"]) == (pytest.approx(2 / 3), 100)
    assert report["average_precision"] == pytest.approx((1 / 2 + 4 / 9) / 2)
    assert "dog" in repr(report) and json.loads(json.dumps(report)) == report


def test_how_classes_pair_up(tmp_path):
    write_image(tmp_path / "a.png", row_of(RED, GREEN))
    path = tmp_path / "a.csv"
    path.write_text("file,x,y,width,height,label\na.png,0,0,10,10,7\na.png,12,0,10,10,8\n")
    assert evaluate_detector(PatchDetector([7, 8]), path)["f1"] == 1
    for detector in (PatchDetector([7, 8]), PatchDetector()):
        report = evaluate_detector(detector, path, label="7")
        assert (report["f1"], [str(one["label"]) for one in report["classes"]]) == (1, ["7"])
    report = evaluate_detector(PatchDetector([7]), path)
    assert report["ap50"] == 0.5 and "has not learned 8" in repr(report)
    with pytest.raises(ValueError, match="choose with label= among '7', '8'"):
        evaluate_detector(PatchDetector(), path)
    with pytest.raises(ValueError, match="finds 'a', 'b', but the boxes show '7', '8'"):
        evaluate_detector(PatchDetector(["a", "b"]), path)
    with pytest.raises(ValueError, match="have no classes"):
        evaluate_detector(PatchDetector([7, 8]), [row_of(RED)], [boxes_at(0)])
