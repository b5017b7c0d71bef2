import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.cascade_twins import clip, grey, opencv_hits, photo, random_cascade, raw_hits, stock

import fernwood as fw
from fernwood._engine.cascade import haar
from fernwood._io.opencv_xml import write_cascade

STOCK = sorted(Path(cv2.data.haarcascades).glob("*.xml"))


def assert_as_opencv(path, image, factor=1.1, least=(0, 0), most=(0, 0), neighbours=0):
    expected, weights = opencv_hits(path, image, factor, least, most, neighbours)
    classifier = fw.opencv.CascadeClassifier(path)
    boxes, _, scores = classifier.detectMultiScale3(image, factor, neighbours, 0, least, most, True)
    assert_array_equal(np.reshape(boxes, (-1, 4)), expected)
    assert_array_equal(scores, weights)
    return len(expected)


@pytest.mark.parametrize("path", STOCK, ids=lambda path: path.stem)
def test_stock_cascades_give_opencvs_boxes_and_weights(path):
    assert_as_opencv(path, photo(300))
    assert_as_opencv(path, photo(301)[20:260, 11:], 1.25, neighbours=1)


@pytest.mark.parametrize("seed", range(12))
def test_random_cascades_give_opencvs_boxes_at_any_size_and_limits(seed, tmp_path):
    rng = np.random.default_rng(seed)
    window = tuple(rng.integers(6, 30, 2).tolist())
    cascade = random_cascade(["haar", "lbp"][seed % 2], rng, window, 5, 1 + seed % 3, share=0.4)
    write_cascade(cascade, path := tmp_path / "cascade.xml")
    assert assert_as_opencv(path, photo(int(rng.integers(260, 340))), 1.3) > 0
    for _ in range(4):
        image = photo(160)[: rng.integers(1, 180), : rng.integers(1, 160)]
        limits = (tuple((rng.integers(2) * rng.integers(1, 90, 2)).tolist()) for _ in range(2))
        assert_as_opencv(path, image, rng.uniform(1.05, 2), *limits, int(rng.integers(3)))


@pytest.mark.parametrize("side", [8, 9], ids=["fits 16 bits", "does not"])
@pytest.mark.parametrize("half", ["left", "right", "top", "bottom", "middle", "corners"])
def test_features_at_the_limit_of_16_bits_give_opencvs_boxes(side, half, tmp_path):
    """Black beside white gives the largest values: 128 pixels' worth, or 144."""
    rng, rects, weights = np.random.default_rng(0), np.zeros((3, 4), np.int32), [-1, 2, 0]
    rects[:2] = {
        "left": [(1, 2, 2 * side, 16), (1, 2, side, 16)],
        "right": [(1, 2, 2 * side, 16), (1 + side, 2, side, 16)],
        "top": [(1, 2, 16, 2 * side), (1, 2, 16, side)],
        "bottom": [(1, 2, 16, 2 * side), (1, 2 + side, 16, side)],
        "middle": [(0, 2, 24, side), (8, 2, 8, side)],
        "corners": [(1, 2, 2 * side, 16), (1, 2, side, 8)],
    }[half]
    if half == "middle":
        weights = [-1, 3, 0]
    elif half == "corners":
        rects[2], weights = (1 + side, 10, side, 8), [-1, 2, 2]
    cascade = random_cascade("haar", rng, (24, 24), 4, tilted=False)
    features = cascade.features
    features.rects[:], features.weights[:] = [(3, 3, 6, 4), (3, 3, 3, 4), (0, 0, 0, 0)], [-1, 2, 0]
    features.rects[::3], features.weights[::3] = rects, weights
    cascade.tests[:] = rng.normal(0, 0.2, len(cascade.tests))
    cascade.stage_thresholds[:] = -1.5
    write_cascade(cascade, path := tmp_path / "cascade.xml")
    assert haar.prepare(cascade, (64, 64), 2, may_stack=True).is_stacked
    blocks = 255 * rng.integers(0, 2, (31, 30), np.uint8)
    assert assert_as_opencv(path, blocks.repeat(8, axis=0).repeat(side, axis=1)[1:], 1.5) > 100
    assert assert_as_opencv(path, blocks[:9, :9].repeat(18, axis=0).repeat(18, axis=1), 1.5) > 10


@pytest.mark.parametrize("kind", ["haar", "lbp"])
def test_the_scanner_equals_its_twin(kind, tmp_path):
    cascade, image = random_cascade(kind, np.random.default_rng(1), most_nodes=3), photo(90)
    write_cascade(cascade, path := tmp_path / "cascade.xml")
    boxes = fw.opencv.CascadeClassifier(path).detectMultiScale(image, minNeighbors=0)
    assert_array_equal(boxes, clip(raw_hits(cascade, grey(image))[0], image))


@pytest.mark.parametrize("method", ["detectMultiScale", "detectMultiScale2"])
@pytest.mark.parametrize(
    "image", [photo(200), photo(200)[:60], photo(10)], ids=["face", "none", "tiny"]
)
def test_results_have_opencvs_types(method, image):
    path = str(stock("frontalface_alt"))
    ours, theirs = (
        getattr(module.CascadeClassifier(path), method)(image=image, minNeighbors=2, minSize=(9, 9))
        for module in (fw.opencv, cv2)
    )
    assert repr(ours) == repr(theirs)


def test_getters_and_flags_are_opencvs():
    ours, theirs = (module.CascadeClassifier(str(stock("smile"))) for module in (fw.opencv, cv2))
    for name in ("empty", "getFeatureType", "getOriginalWindowSize", "isOldFormatCascade"):
        assert getattr(ours, name)() == getattr(theirs, name)()
    flags = [name for name in fw.opencv.__all__ if name.isupper()]
    assert [getattr(fw.opencv, name) for name in flags] == [getattr(cv2, name) for name in flags]


@pytest.mark.parametrize("seed", range(10))
def test_group_rectangles_is_opencvs(seed):
    rng = np.random.default_rng(seed)
    middles = rng.integers(10, 90, (6, 4))
    boxes = (middles[rng.integers(6, size=40)] + rng.integers(-4, 5, (40, 4))).tolist()
    arguments = boxes, seed % 4, rng.uniform(0, 0.5)
    assert repr(fw.opencv.groupRectangles(*arguments)) == repr(cv2.groupRectangles(*arguments))


def test_one_classifier_serves_many_threads_and_pickles():
    classifier = fw.opencv.CascadeClassifier(stock("frontalface_default"), n_jobs=1)
    images = [photo(width) for width in range(100, 300, 20)]
    expected = [repr(classifier.detectMultiScale(image, 1.1, 0)) for image in images]
    shared = pickle.loads(pickle.dumps(classifier))
    shared.n_jobs = 3
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda image: repr(shared.detectMultiScale(image, 1.1, 0)), images * 3)
    assert list(found) == expected * 3


def test_a_missing_file_leaves_it_empty_and_is_named_later():
    classifier = fw.opencv.CascadeClassifier("nowhere.xml")
    assert classifier.empty()
    with pytest.raises(fw.opencv.error, match=r"nowhere\.xml"):
        classifier.detectMultiScale(photo(50))
    assert classifier.load(stock("eye"))
    assert not classifier.empty()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((photo(50) / 255,), "uint8"),
        ((photo(50)[..., :2],), "shape"),
        ((photo(50), 1.0), "above 1"),
        ((photo(50), 1.1, 2.5), "minNeighbors"),
        ((photo(50), 1.1, 3, 0, 30), "minSize"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(fw.opencv.error, match=message):
        fw.opencv.CascadeClassifier(stock("eye")).detectMultiScale(*arguments)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("data", "fw.face_detector"), ("imread", "PIL.Image.open"), ("Canny", "keep `import cv2`")],
)
def test_the_rest_of_cv2_says_what_to_use_instead(name, advice):
    with pytest.raises(AttributeError, match=f"no '{name}'.*{advice}"):
        getattr(fw.opencv, name)
