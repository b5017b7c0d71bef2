"""Strokes as image editors save them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from support.pixel_twins import balls

import fernwood as fw
from fernwood._io.images.labels import COLOUR

GREEN, RED = (34, 177, 76), (237, 28, 36)
SHADES, TRUTH = balls((120, 150), [(30, 40), (80, 110), (90, 30)], 18)
PICTURE = Image.fromarray(SHADES + 20)


def layer(is_soft, width=5, ground=GREEN):
    large = Image.new("RGBA", (600, 480))
    ImageDraw.Draw(large).line([(20, 225), (300, 235), (560, 60)], ground, 20)
    for line in ([(120, 110), (200, 135)], [(400, 300), (470, 350)]):
        ImageDraw.Draw(large).line(line, RED, int(4 * width))
    return large.resize(PICTURE.size, Image.Resampling.BOX if is_soft else Image.Resampling.NEAREST)


def saved(strokes, beneath, path):
    if beneath:
        canvas = PICTURE if beneath == "picture" else Image.new("RGB", PICTURE.size, beneath)
        strokes = Image.alpha_composite(canvas.convert("RGBA"), strokes).convert("RGB")
    strokes.save(path)
    return path


@pytest.mark.filterwarnings("ignore:The labels")
@pytest.mark.parametrize("beneath", [None, "white", "black", "picture"])
@pytest.mark.parametrize("is_soft", [False, True])
def test_strokes_have_their_two_colours_on_any_canvas(beneath, is_soft, tmp_path):
    image, path = np.array(PICTURE), saved(layer(is_soft), beneath, tmp_path / "strokes.png")
    forest = pickle.loads(pickle.dumps(fw.PixelForest(random_state=0).fit(image, path)))
    assert_array_equal(forest.classes_ - COLOUR, [0x22B14C, 0xED1C24])
    assert len(forest.objects(image)) == 3 and "#ed1c24" in str(fw.describe(forest))
    scores = fw.evaluate(forest, image, path)
    assert scores["n_pixels"] < 0.1 * image.size and scores["accuracy"] > 0.99


@pytest.mark.filterwarnings("ignore:The labels")
@pytest.mark.parametrize(
    ("strokes", "beneath", "unlabeled"),
    [
        (layer(True, width=1.5), "white", -1),
        (layer(True), "white", 0),
        (layer(True, ground=(0, 0, 0)), "white", -1),
        (layer(True, ground=(0, 0, 0)), "picture", -1),
    ],
    ids=["a fine brush", "white for 0", "black on white", "black on the picture"],
)
def test_no_paint_is_lost(strokes, beneath, unlabeled, tmp_path):
    forest = fw.PixelForest(random_state=0, unlabeled=unlabeled)
    forest.fit(np.array(PICTURE), saved(strokes, beneath, tmp_path / "strokes.png"))
    assert len(forest.classes_) == 2 and len(forest.objects(np.array(PICTURE))) == 3


@pytest.mark.filterwarnings("error::UserWarning")
def test_masks_on_white_keep_their_background():
    forest = fw.PixelForest(n_estimators=2).fit(SHADES, np.where(TRUTH, TRUTH, 255))
    assert forest.classes_.tolist() == [1, 2, 3, 255]
