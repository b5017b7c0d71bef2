import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from support.fakes import PatchDetector, picture

import fernwood as fw

CLASSES = ["<b>$\\x$", "_dog"]
IMAGE = picture((10, 10, 20, 20, (200, 0, 0)), (40, 10, 20, 20, (200, 0, 0)), size=(160, 80))
BOXES = [[10, 10, 20, 20], [40, 10, 20, 20], [100, 40, 20, 20]]


def test_the_page_shows_scores_mix_ups_and_mistakes():
    detector, labels = PatchDetector(CLASSES), [CLASSES[0], CLASSES[1], CLASSES[1]]
    html = fw.report(detector, test=([picture(), IMAGE], [[], BOXES], [[], labels])).html
    assert len(detector.calls) == 2 and "<b>$" not in html
    assert "<dt>F1</dt><dd>40.0%</dd>" in html
    assert '>_dog</td><td class="name">&lt;b&gt;$\\x$</td><td>1</td>' in html
    assert "Image 1: 1 correct, 1 false, 2 missed." in html
    (photo,) = re.findall(r"image/jpeg;base64,([^\"]*)", html)
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(photo))))
    edges = pixels[[80, 80, 200], [40, 160, 400]]
    assert (edges > 128).tolist() == [[0, 1, 0], [1, 0, 0], [1, 1, 0]]  # green, red and yellow


def test_a_page_without_any_detection():
    html = fw.report(PatchDetector(), [np.zeros((40, 50))], [BOXES[:1]]).html
    assert "0 correct, 0 false, 1 missed" in html


@pytest.mark.parametrize("given", [{}, {"X": [IMAGE], "test": "a.csv"}, {"test": 3}])
def test_it_takes_one_set_of_images(given):
    with pytest.raises(TypeError, match="test"):
        fw.report(PatchDetector(), **given)
