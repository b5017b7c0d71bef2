import csv
import json
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support.targets import POSED, SHIFT, SLANT, TURN, projected, scene_of, texture

import fernwood as fw
from fernwood._cli.app import main
from fernwood._io.images.pictures import read_image, write_image
from fernwood._io.images.video import read_frames, writing_video

TARGET = texture(0)
OUTLINE = projected(SLANT, [[0, 0], [239, 0], [239, 199], [0, 199]])
CORNERS = ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]


@pytest.fixture(scope="module")
def ferns():
    return fw.KeypointFerns(n_keypoints=200, n_tests=7, n_views=150, random_state=0).fit(TARGET)


@pytest.fixture
def track(ferns, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fw.save(ferns, "target.fw")
    write_image("target.png", TARGET)
    write_image("with.png", scene_of(TARGET))
    write_image("without.png", scene_of(texture(1)))

    def track(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["fernwood", "track", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return track


def test_a_picture_is_learned_saved_and_drawn(track):
    out = track("target.png with.png without.png --save kept.fw --draw drawn").out
    present, absent = csv.DictReader(out.splitlines())
    np.testing.assert_allclose([float(present[name]) for name in CORNERS], OUTLINE.flat, atol=2)
    assert [present["found"], absent["found"], absent["x1"]] == ["True", "False", ""]
    x, y = OUTLINE[1:3].mean(axis=0).round().astype(int)
    assert np.ptp(read_image("drawn/with.png")[y - 1 : y + 2, x], axis=1).max() > 100
    assert np.ptp(np.atleast_3d(read_image("drawn/without.png")), axis=2).max() == 0
    assert track("kept.fw with.png without.png").out == out


def test_a_video_gets_a_row_for_each_frame(track):
    with writing_video("clip.mp4", Fraction(10)) as add:
        for number, name in enumerate(["with.png", "without.png", "with.png"]):
            add(np.dstack([read_image(name)] * 3), number / 10)
    assert track("target.fw clip.mp4 --json -o rows.jsonl --draw drawn.mp4").out == ""
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    assert [(row["frame"], row["found"]) for row in rows] == [(0, True), (1, False), (2, True)]
    np.testing.assert_allclose([rows[2][name] for name in CORNERS], OUTLINE.flat, atol=3)
    assert rows[1]["x1"] is None
    assert len(list(read_frames(Path("drawn.mp4")))) == 3


def test_a_camera_adds_the_pose(track):
    write_image("posed.png", scene_of(TARGET, POSED))
    command = "target.fw posed.png without.png --target-width 0.3 --camera"
    out = track(f"{command} 420,420,200,160").out
    present, absent = csv.DictReader(out.splitlines())
    pose = [float(present[kind + axis]) for kind in "rt" for axis in "xyz"]
    np.testing.assert_allclose(pose, [*TURN, *SHIFT], atol=0.015)
    assert absent["rx"] == absent["tz"] == ""
    assert track(f"{command} [[420,0,200],[0,420,160],[0,0,1]] --distortion -0,0,0,0").out == out
    assert track(f"{command} 420,420,200,160 --distortion -0.2,0,0,0").out != out


def test_a_bad_input_does_not_stop_the_others(track):
    Path("bad.jpg").write_text("not a picture")
    printed = track("target.fw bad.jpg with.png", 1)
    assert "bad.jpg" in printed.err and "with.png,0,True" in printed.out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("blank.png with.png", "too few corners"),
        ("target.fw with.png --camera 420,200,160", "FX,FY,CX,CY"),
        ("target.fw with.png --camera camera.yml", "takes numbers"),
        ("target.fw with.png --camera 0,420,200,160", "focal lengths above 0"),
        ("target.fw with.png --camera 420,420,200,160 --distortion 0.1", "4, 5, 8, 12 or 14"),
        ("target.fw with.png --target-width 2", "give --camera too"),
        ("missing.png with.png", "missing.png"),
        ("clip.mp4 target.png", "name the target before"),
        ("tree.fw with.png", "a model for tables"),
        ("target.png with.png --save other.png", "no name for a model"),
        ("target.png with.png --draw target.png", "would replace"),
        ("target.fw with.png -o target.fw", "target.fw"),
    ],
)
def test_a_mistake_gets_one_sentence(track, arguments, complaint):
    write_image("blank.png", np.zeros((100, 100), np.uint8))
    Path("tree.fw").symlink_to(Path(__file__).parents[2] / "saved/v1/DecisionTreeRegressor.fw")
    printed = track(arguments, 1)
    assert complaint in printed.err and printed.err.count("\n") == 1 and not printed.out
