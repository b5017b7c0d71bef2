import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cascade_twins import opencv_hits, photo, stock

import fernwood as fw
from fernwood._engine.detection.nms import iou

RGB = photo(256)[..., ::-1]
FACE = np.array([[78.0, 52, 112, 112]])


@pytest.fixture(scope="module", params=["opencv", "bundled"])
def detector(request):
    return fw.load(stock("frontalface_alt")) if request.param == "opencv" else fw.face_detector()


def test_the_face_is_the_one_detection(detector):
    found = detector.detect(RGB)
    assert found.boxes.shape == (1, 4)
    assert iou(FACE, found.boxes) > 0.45
    assert found.angles.tolist() == [0]
    assert len(found) == 1
    assert not detector.detect(RGB[:5])


@pytest.mark.parametrize("quality", [50, 75])
def test_the_bundled_model_finds_a_face_in_a_jpeg(quality):
    grey = np.pad(cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY), ((0, 0), (0, 144)), "edge")
    packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    found = fw.face_detector().detect(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    assert len(found) == 1 and iou(FACE, found.boxes) > 0.45


@pytest.mark.parametrize(
    "image",
    [
        np.dstack([RGB, RGB[..., 0]]),
        RGB.astype(np.uint16) * 257,
        RGB / 255,
        RGB.astype(np.float32),
        np.asfortranarray(RGB),
        RGB.repeat(2, axis=1)[:, ::2],
        cv2.cvtColor(np.ascontiguousarray(RGB), cv2.COLOR_RGB2GRAY),
    ],
    ids=["rgba", "16-bit", "float", "float to 255", "fortran", "strided", "grey"],
)
def test_every_form_of_an_image_gives_the_same(detector, image):
    assert repr(detector.detect(image)) == repr(detector.detect(RGB))


def test_threads_and_channel_order_change_nothing(detector):
    expected = repr(detector.set_params(n_jobs=1).detect(RGB, threshold=-np.inf))
    detector.set_params(n_jobs=3)
    assert repr(detector.detect(photo(256), threshold=-np.inf, channel_order="bgr")) == expected


def test_threshold_cuts_a_ranked_list():
    eyes = fw.load(stock("eye"))
    scores = eyes.detect(photo(), threshold=-np.inf).scores
    assert len(scores) > 3
    assert (np.diff(scores) <= 0).all()
    assert_array_equal(eyes.detect(photo(), threshold=scores[2]).scores, scores[:3])


@pytest.mark.parametrize("limits", [(40, 60), (None, 22), (15, 18), (100, 100), ((30, 50), None)])
def test_size_limits_are_honoured(limits):
    sides = fw.load(stock("eye")).detect(photo(), *limits, threshold=-np.inf).boxes[:, 2:]
    assert (sides >= (limits[0] or 0)).all()
    assert (sides <= (limits[1] or np.inf)).all()


@pytest.mark.parametrize("angle", [-45, 90])
def test_a_tilted_face_is_found_with_its_angle(detector, angle):
    matrix = cv2.getRotationMatrix2D((134, 108), angle, 1)
    found = detector.detect(cv2.warpAffine(RGB, matrix, (256, 300)), angles=[0, -45, 45, 90])
    assert found.angles[0] == angle
    assert_allclose(found.boxes[0, :2] + found.boxes[0, 2:] / 2, (134, 108), atol=16)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (5, 500), (19, 19, 3)])
def test_too_small_an_image_has_no_objects(detector, shape):
    found = detector.detect(np.ones(shape, np.uint8), angles=(0, 30))
    assert [found.boxes.shape, found.scores.shape, found.angles.shape] == [(0, 4), (0,), (0,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": RGB.T}, "shape"),
        ({"image": None}, "found the file"),
        ({"image": RGB * np.nan}, "values"),
        ({"min_size": 50, "max_size": 40}, "larger than"),
        ({"min_size": "big"}, "min_size"),
        ({"max_size": (-1, 4)}, "max_size"),
        ({"scale_factor": 1}, "above 1"),
        ({"scale_factor": 1.000001}, "sizes of the image"),
        ({"angles": []}, "angles"),
        ({"threshold": np.nan}, "threshold"),
    ],
)
def test_bad_arguments_are_named(detector, arguments, message):
    with pytest.raises(ValueError, match=message):
        detector.detect(**{"image": RGB} | arguments)


def test_a_cascade_goes_through_both_formats_and_back_to_opencv(tmp_path):
    fw.save(fw.load(stock("eye_tree_eyeglasses")), tmp_path / "eye.fw")
    fw.export.to_opencv(fw.load(tmp_path / "eye.fw"), tmp_path / "eye.xml.gz")
    hits = [
        opencv_hits(path, photo())
        for path in (stock("eye_tree_eyeglasses"), tmp_path / "eye.xml.gz")
    ]
    assert len(hits[0][0])
    assert_array_equal(np.column_stack(hits[0]), np.column_stack(hits[1]))


@pytest.mark.parametrize("text", ["nan", "high", "1 2", ""])
def test_a_damaged_threshold_in_xml_is_named(text, tmp_path):
    fw.export.to_opencv(fw.load(stock("eye")), path := tmp_path / "eye.xml")
    path.write_text(re.sub("(?<=<fernwoodThreshold>)[^<]*", text, path.read_text()))
    with pytest.raises(ValueError, match="fernwoodThreshold"):
        fw.load(path)


def test_what_cannot_be_loaded_or_exported_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere\.xml"):
        fw.load("nowhere.xml")
    with pytest.raises(ValueError, match="no channel features"):
        fw.export.to_opencv(fw.face_detector(), tmp_path / "faces.xml")
    with pytest.raises(ValueError, match="not fitted"):
        fw.CascadeDetector().detect(RGB)


def test_describe_and_evaluate_take_a_detector(detector):
    assert fw.describe(detector)["window"] == list(detector.window_)
    assert fw.evaluate(detector, [RGB], [FACE], min_overlap=0.3)["recall"] == 1


def test_detecting_imports_neither_scikit_learn_nor_opencv():
    program = (
        "import sys, fernwood as fw; fw.describe(faces := fw.face_detector()); faces.detect([[0]]);"
        "assert not {'sklearn', 'cv2'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
