import csv
import tomllib
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from support.pixel_twins import balls

import fernwood as fw
from fernwood._napari import painting
from fernwood._napari.painting import Canvas, Painter

IMAGE, TRUTH = balls((80, 96), [(15, 15), (50, 20), (45, 60)], 11)


def canvas(*labels, channels=(IMAGE,), spacing=(1.0, 1.0)):
    strokes = np.zeros(IMAGE.shape, np.uint8)
    strokes[70:73], strokes[14:17, 8:23] = 1 in labels, 2 * (2 in labels)
    return Canvas(channels, strokes, spacing)


def answer(painter, *canvases, counts_objects=False):
    painter.request(canvases, counts_objects)
    return painter.update()


def test_labels_follow_the_strokes():
    painter = Painter()
    assert "another" in answer(painter, canvas(1)).message and painter.forest is None
    assert np.mean(answer(painter, canvas(1, 2)).labels == 1 + (TRUTH > 0)) > 0.93
    found = answer(painter, canvas(1, 2, spacing=(0.5, 0.5)), counts_objects=True)
    assert found.message.startswith("3 objects")
    assert (found.objects.table["size"] == found.objects.table["n_pixels"] / 4).all()
    assert not answer(painter, canvas(2)).labels.any() and painter.forest is None


def test_only_the_latest_new_strokes_are_learned():
    painter, live = Painter(), canvas(1, 2)
    painter.request([canvas(1)], False)
    painter.request([live], False)
    live.strokes[:] = 0  # the brush goes on while the request waits
    assert painter.update().labels.max() == 2 and not painter.has_request
    painter.request([canvas(1, 2)], False)
    assert not painter.has_request


def test_strokes_on_other_images_and_channels_count():
    assert answer(Painter(), canvas(), canvas(1), canvas(2)).message == "Learned from 2 images."
    answer(painter := Painter(), canvas(1, 2, channels=[IMAGE, IMAGE // 2]), canvas(1, 2))
    assert fw.describe(painter.forest)["n_channels"] == 2


def test_an_image_that_does_not_suit_gets_a_message():
    film = np.zeros((2, 3, 9, 9), np.uint8)
    assert "4 axes" in answer(Painter(), Canvas([film], film, (1.0,) * 4)).message
    assert "another image" in answer(Painter(), canvas(1, 2, channels=[IMAGE.T])).message


def test_the_model_is_saved_and_runs_on_a_folder(tmp_path):
    with pytest.raises(ValueError, match="no model yet"):
        Painter().save(tmp_path / "model")
    labels = answer(painter := Painter(), canvas(1, 2)).labels
    painter.save(tmp_path / "model")
    assert (fw.load(tmp_path / "model.fw").predict(IMAGE) == labels).all()
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(IMAGE).save(folder / "a.png")
    (folder / "b.png").write_text("no picture")
    *_, last = painter.run_on(folder, tmp_path / "out")
    assert "1 of 2 files" in last and "b.png" in last
    (row,) = csv.DictReader((tmp_path / "out/counts.csv").read_text().splitlines())
    assert row["count"] == "3"


def test_napari_is_told_where_the_panel_is():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    package, name = project["entry-points"]["napari.manifest"]["fernwood"].split(":")
    folder = Path(painting.__file__).parent
    (command,) = yaml.safe_load((folder / name).read_text())["contributions"]["commands"]
    module, panel = command["python_name"].removeprefix(package + ".").split(":")
    assert f"class {panel}(" in (folder / f"{module}.py").read_text()
