"""One detector for several classes: labels, shapes, tight boxes, sizes and thresholds."""

import copy
import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from support.signs import PHOTOS, QUICK

import fernwood as fw
from fernwood._engine.cascade.training.trainer import StageRecord
from fernwood._engine.detection.nms import best_ious
from fernwood.vision._detector_training import _n_best

pytestmark = pytest.mark.filterwarnings("ignore:Training ended after")


def draw(pen, label, x, y, width, height):
    pen.rectangle((x, y, x + width - 1, y + height - 1), "yellow" if label == "bar" else "blue")
    if label != "bar":
        tip, tail = (0.15, 0.85) if label == "left" else (0.85, 0.15)
        corners = (tip, 0.5), (tail, 0.15), (tail, 0.85)
        pen.polygon([(x + u * width, y + v * height) for u, v in corners], "white")


@functools.cache
def scenes(count, seed):
    """Arrows that are each other's mirror images, and bars that lie or stand."""
    random, made = np.random.default_rng(seed), []
    for number in range(count):
        left, top = random.integers((400, 300))
        image = Image.fromarray(PHOTOS[number % 2][top : top + 90, left : left + 240])
        labels, boxes = random.permutation(["left", "right", "bar"]).tolist(), []
        for place, label in enumerate(labels):
            size = random.uniform(30, 44, 2)
            size *= random.permutation([1.5, 0.5]) if label == "bar" else 1
            boxes.append([80 * place + random.integers(10), random.integers(20), *size.astype(int)])
            draw(ImageDraw.Draw(image), label, *boxes[-1])
        made.append((np.array(image), boxes, labels))
    return list(zip(*made, strict=True))


def fitted(boxes=None, labels=None, **changes):
    images, all_boxes, all_labels = scenes(40, 0)
    settings = QUICK | {"n_stages": 5, "n_positives": 1200, "validation_fraction": 0.2} | changes
    return fw.CascadeDetector(**settings).fit(
        images, boxes or all_boxes, labels=labels or all_labels
    )


def report_of(detector, **options):
    images, boxes, labels = scenes(12, 1)
    return fw.evaluate(detector, images, boxes, labels=labels, **options)


@pytest.fixture(scope="module")
def detector():
    return fitted()


def test_classes_are_named_and_counted_and_boxes_are_tight(detector):
    assert detector.classes_.tolist() == ["bar", "left", "right"]
    for own in report_of(detector, min_overlap=0.75)["classes"]:
        assert own["f1"] > 0.85


def test_a_class_of_two_shapes_gets_two_windows(detector):
    assert sorted(round(np.log(w / h)) for w, h in detector.windows_) == [-1, 0, 1]


def test_results_iterate_and_select(detector):
    found = detector.detect(scenes(12, 1)[0][0])
    assert sorted(box.label for box in found) == ["bar", "left", "right"]
    assert_array_equal([tuple(box) for box in found], found.boxes)
    assert found[found.labels == "bar"][0].label == "bar"
    assert (found.ids, found[0].id, found[0].score) == (None, None, found.scores[0])


def test_an_object_that_the_frame_cuts_is_found(detector):
    n_found = 0
    for image, boxes, labels in zip(*scenes(12, 1), strict=True):
        x, y, width, height = boxes[labels.index("left")]
        found = detector.detect(image[y + height // 5 :])
        whole = np.array([[x, 0, width, height - height // 5]], float)
        n_found += best_ious(whole, found[found.labels == "left"].boxes)[0][0] > 0.6
    assert n_found >= 10


def n_found_at(detector, zoom, size=None, **options):
    """Of 24 arrows, in scenes that are resized, and then cut or padded to `size`."""
    images, boxes, labels = scenes(12, 1)
    count = 0
    for image, own, names in zip(images, boxes, labels, strict=True):
        image = Image.fromarray(image).resize((round(240 * zoom), round(90 * zoom)))
        for label in ("left", "right"):
            box = zoom * np.array([own[names.index(label)]], float)
            corner = np.maximum(box[0, :2] - 10, 0).astype(int)
            shown = image.crop((*corner, *(corner + size))) if size else image
            found = detector.detect(np.asarray(shown), **options)
            box[0, :2] -= corner if size else 0
            count += best_ious(box, found[found.labels == label].boxes)[0][0] > 0.6
    return count


@pytest.mark.parametrize("zoom", [0.5, 5])
def test_objects_are_found_at_another_resolution(detector, zoom):
    assert n_found_at(detector, zoom) >= 20


def test_a_wider_view_keeps_the_sizes_of_training(detector):
    assert n_found_at(detector, 1, (900, 500)) >= 22


def test_larger_objects_are_found_with_lower_scores(detector):
    image = np.asarray(Image.fromarray(scenes(12, 1)[0][0][:, :80]).resize((320, 360)))
    model = dataclasses.replace(detector._model, scene_span=np.full(2, 340.0))
    detector = fw.CascadeDetector()._adopt(model)
    usual, asked = detector.detect(image)[0], detector.detect(image, min_size=1)[0]
    assert usual.label == asked.label == scenes(12, 1)[2][0][0]
    assert usual.width * usual.height > 115**2 and usual.score < asked.score


def test_smaller_objects_are_found_where_that_is_cheap():
    images, boxes, labels = scenes(40, 0)
    large = [image.repeat(3, 0).repeat(3, 1) for image in images]
    settings = QUICK | {"n_stages": 5, "n_positives": 1200}
    detector = fw.CascadeDetector(**settings).fit(large, np.multiply(boxes, 3), labels=labels)
    assert fw.describe(detector)["sides"][0] > 44  # the largest arrow
    assert n_found_at(detector, 1, (720, 270)) >= 18


def test_objects_without_a_box_are_not_learned_as_background():
    _, boxes, labels = scenes(40, 0)
    report = report_of(fitted([own[:2] for own in boxes], [own[:2] for own in labels]))
    assert report["recall"] > 0.9


def test_a_file_and_any_thread_count_give_the_same(detector, tmp_path):
    fw.save(detector, tmp_path / "a.fw")
    image = np.vstack(scenes(12, 1)[0])
    expected = detector.detect(image, threshold=-np.inf)
    for other in (fw.load(tmp_path / "a.fw"), pickle.loads(pickle.dumps(detector))):
        found = other.set_params(n_jobs=3).detect(image, threshold=-np.inf)
        assert list(found) == list(expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["classes"].pop(),
        lambda state: state["others"].pop(),
        lambda state: state.update(second_stage=None),
        lambda state: state["second_stage"]["heads"][0]["descriptor"].update(side=4000),
        lambda state: state["second_stage"]["heads"][1]["descriptor"].update(n_cells=3),
        lambda state: state["second_stage"]["heads"][0]["machine"]["weights"].fill(np.nan),
        lambda state: state["second_stage"]["heads"][1]["machine"].pop("landmarks"),
        lambda state: state["second_stage"]["units"].fill(0),
        lambda state: state["scale_spans"].fill(np.nan),
        lambda state: state["scene_span"].fill(0),
    ],
)
def test_a_damaged_model_is_refused(detector, damage):
    damage(state := copy.deepcopy(detector._model.to_state()))
    with pytest.raises(ValueError, match=r"second stage|sizes"):
        type(detector._model).from_state(state)


def test_a_threshold_that_no_score_can_reach_is_refused(detector):
    with pytest.raises(ValueError, match="from 0 to 1"):
        detector.detect(np.zeros((50, 50, 3), np.uint8), threshold=20)


def test_numbers_stay_numbers_and_opencv_gets_one_class(tmp_path):
    numbers = [[len(label) for label in own] for own in scenes(40, 0)[2]]
    detector = fitted(labels=numbers, features="lbp", n_stages=2, n_positives=200)
    assert detector.classes_.tolist() == [3, 4, 5]
    with pytest.raises(ValueError, match="one class"):
        fw.export.to_opencv(detector, tmp_path / "a.xml")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([["a"]], "an entry for each"),
        ([["a", "b"]] * 40, "2 label.* for 3 box"),
        ([["a", "b", 3]] * 40, "both names and numbers"),
        ([["a", "b", None]] * 40, "names or whole numbers"),
    ],
)
def test_wrong_labels_are_explained(labels, message):
    with pytest.raises(ValueError, match=message):
        fitted(labels=labels)


@pytest.mark.parametrize(
    ("recalls", "count"),
    [([None, 0.8, 0.97, 0.92, 0.7], 3), ([None, 0.97, 0.965], 3), ([None, None], 2)],
)
def test_the_last_stage_that_is_about_the_best_is_kept(recalls, count):
    assert _n_best(tuple(StageRecord(1, 1, 1, 1, 1, 1, 1, one) for one in recalls)) == count
