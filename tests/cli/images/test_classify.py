import csv
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.classes import drawn, write_folders

import fernwood as fw
from fernwood._io.images.video import read_frames, writing_video


@pytest.fixture
def trained(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folders("signs/train", *drawn(6))
    write_folders("signs/test", *drawn(2, 1))
    return json.loads(run("train-classifier signs -o signs.fw --set size=32 --json").out)


def test_a_folder_is_learned_evaluated_and_reported(trained, run):
    assert (trained["n_examples"], trained["size"], trained["held_out_score"]) == (18, [32, 32], 1)
    Path("signs/test/left/0.png").rename("signs/test/right/misplaced.png")
    printed = run("evaluate signs.fw signs --report page.html").out
    assert "predicted:" in printed and "right/misplaced.png" in printed
    assert "misplaced.png" in Path("page.html").read_text()
    run("report signs.fw signs -o same.html")
    assert Path("same.html").read_text() == Path("page.html").read_text()
    assert "leave out --target" in run("report signs.fw signs -o a.html --target x", 1).err
    assert "trained on about 100%" in run("evaluate signs.fw signs --split train").err


def test_images_and_frames_get_a_row_each(trained, run):
    with writing_video(Path("clip.mp4"), Fraction(5)) as add:
        for index, image in enumerate(drawn(1, 2)[0]):
            add(np.array(Image.fromarray(image).resize((32, 32))), index / 5)
    Path("signs/test/left/broken.png").write_text("no picture")
    printed = run("classify signs.fw signs/test clip.mp4 --probabilities --draw drawn", status=1)
    rows = list(csv.DictReader(printed.out.splitlines()))
    assert [row["label"] for row in rows[:6]] == [Path(row["file"]).parent.name for row in rows[:6]]
    assert [(row["frame"], row["label"]) for row in rows[6:]] == [
        ("0", "left"),
        ("1", "right"),
        ("2", "square"),
    ]
    expected = fw.load("signs.fw").predict_proba(rows[0]["file"])[0]
    found = [float(rows[0][f"probability_{name}"]) for name in trained["classes"]]
    assert found == pytest.approx(expected, rel=1e-5) and float(rows[0]["probability"]) == max(
        found
    )
    assert "broken.png" in printed.err and len(list(read_frames(Path("drawn/clip.mp4")))) == 3


def test_wrong_commands_are_refused_and_replace_nothing(trained, run):
    image = "signs/train/left/0.jpg"
    Image.open("signs/train/left/0.png").save(image)
    for command, message in [
        (f"train-classifier signs -o {image}", "also an input"),
        ("train-classifier signs -o other.fw --split val", "choose with --split"),
        (f"evaluate signs.fw signs --split train --report {image}", "also an input"),
        ("evaluate signs.fw signs --curve curve.csv", "leave out --curve"),
        ("classify signs.fw signs -o signs.fw", "also an input"),
        (f"detect {image} --model signs.fw", "use fernwood classify"),
    ]:
        assert message in run(command, status=1).err
    assert Image.open(image).format == "JPEG"
