import json
import os
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from support.fakes import PatchDetector, picture

import fernwood as fw
from fernwood._cli.images.frames import read_ahead
from fernwood._cli.images.outputs import box_corners, draw_outlines
from fernwood._io.images.pictures import read_image, write_image
from fernwood._io.images.video import read_frames, writing_video

HEADER = "file,frame,x,y,width,height,score,angle"
TREE = fw.load(Path(__file__).parents[2] / "saved" / "v1" / "DecisionTreeClassifier.fw")


@pytest.fixture(autouse=True)
def detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/sub").mkdir(parents=True)
    write_image("in/a.png", picture((10, 30, 30, 20, 200)))
    write_image("in/sub/a.png", picture((50, 30, 20, 20, 150)))
    with writing_video("clip.mp4", Fraction(10)) as add:
        for number in range(12):
            add(picture((4 * number, 32, 16, 16, 220)), number / 10)
    detector = PatchDetector()
    monkeypatch.setattr(fw, "load", lambda path: detector if path.name == "m" else TREE)
    return detector


def test_a_folder_with_a_bad_file(run):
    Path("in/b.jpg").write_text("not a picture")
    result = run("detect in --model m --draw out", 1)
    rows = ["in/a.png,0,10,30,30,20,200.0,0.0", "in/sub/a.png,0,50,30,20,20,150.0,0.0"]
    assert result.out.split() == [HEADER, *rows]
    assert "b.jpg is not an image" in result.err and "2 frames at" in result.err
    assert read_image("out/sub/a.png")[40, 50].tolist() == [0, 255, 80]


def test_an_image_with_unusable_values_is_named_and_stops_no_batch(run):
    write_image("in/0.tif", np.float32([[np.nan, np.inf]]))
    result = run("detect in --model m", 1)
    assert "0.tif: The image's values" in result.err and len(result.out.split()) == 3
    Path("boxes.txt").write_text("in/0.tif 1 0 0 2 1")
    assert "0.tif: The image's values" in run("evaluate m boxes.txt", 1).err


def test_deep_video_is_drawn_at_its_own_brightness_and_shape(run):
    levels = [250, 60, 15, 3]
    with av.open("fade.mov", "w") as video:
        stream = video.add_stream("libx264", 10, width=96, height=64, pix_fmt="yuv420p10le")
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for level in levels:
            pixels = np.full((64, 96, 3), 257 * level, np.uint16)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb48le")))
        video.mux(stream.encode())
    run("detect fade.mov --model m --threshold 1e6 --draw out.mp4")
    frames = list(read_frames("out.mp4"))
    assert [frame.pixels.mean() for frame in frames] == pytest.approx(levels, abs=4)
    assert frames[0].pixel_aspect == Fraction(4, 3)


def test_video(run):
    lines = run("detect clip.mp4 --model m --json --draw out.mkv").out.splitlines()
    assert [(row["frame"], row["x"]) for row in map(json.loads, lines)] == [
        (number, 4 * number) for number in range(12)
    ]
    frames = list(read_frames("out.mkv"))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 10)
    red, green, _ = frames[11].pixels[40, 44].tolist()
    assert green > red + 60


def test_drawings_get_distinct_names(run):
    run("detect in/a.png clip.mp4 in/sub/a.png in --model m --draw out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a-2.png", "a.png", "clip.mp4"]


def test_options_reach_the_detector(run, detector):
    run("detect in/a.png --model m --min-size 8 --max-size 90x40 --angles -20,0 --scale-factor 2")
    expected = {"min_size": 8, "max_size": (90, 40), "angles": [-20, 0], "scale_factor": 2}
    assert detector.calls == [expected]
    assert run("detect in --model m --threshold 201").out.split() == [HEADER]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detect in --model m --draw in", "would replace in/a.png"),
        ("detect clip.mp4 --model m --draw in/../clip.mp4", "would replace"),
        ("detect in --model m --draw one.png", "give --draw a folder"),
        ("detect clip.mp4 --model m --draw one.png", "To draw on a video"),
        ("detect in --model m -o in/a.png", "also an input"),
        ("detect in --model m -o new.png", "use --draw"),
        ("detect in --model m --min-size big", "--min-size takes"),
        ("detect in --model m --draw clip.mp4/out -o b.csv", "out/a.png cannot be written"),
        ("detect in --model forest", "a model for tables"),
        ("evaluate forest a.csv --min-overlap 0.3", "leave out --min-overlap"),
        ("evaluate m a.csv --target y", "leave out --target"),
    ],
)
def test_mistakes(run, command, message):
    assert message in run(command, 1).err


def test_detections_read_back_as_boxes(run):
    for name in ("=a  b.png", "=A  b.png"):
        write_image(name, picture((5, 5, 20, 20, 250)))
    run("detect . --model m -o in/all.csv")
    assert "is a video" in run("evaluate m in/all.csv", 1).err
    Path("clip.mp4").unlink()
    run("detect . --model m -o in/all.csv")
    command = "evaluate m in/all.csv --false-counts 0 --curve curve.csv --threshold 160 --json"
    report = json.loads(run(command).out)
    assert (report["recall"], report["recall_at_false"]) == (0.75, {"0": 1})
    curve = Path("curve.csv").read_text().split()
    assert (curve[0], curve[-1]) == ("threshold,precision,recall,n_false", "150.0,1.0,1.0,0")


def test_images_without_a_row_are_mentioned(run):
    write_image("in/empty.png", picture())
    run("detect in --model m -o all.csv")
    assert "1 image(s) that all.csv does not name" in run("evaluate m all.csv").err


def test_ctrl_c_leaves_no_files_or_threads(run, detector):
    def interrupted(image, scan=detector.detect, **options):
        if len(detector.calls) == 6:
            raise KeyboardInterrupt
        return scan(image, **options)

    detector.detect = interrupted
    run("detect clip.mp4 --model m --draw out.mp4 -o out.csv", 130)
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mp4", "in"]
    assert not [one for one in threading.enumerate() if one.name.startswith("fernwood-frames")]


def test_a_closed_pipe_is_quiet_and_scikit_learn_stays_out(detector):
    script = f"""
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
sys.modules["sklearn"] = None
import fernwood, fernwood._report.detection
from support import fakes
fernwood.load = lambda path: fakes.PatchDetector()
from fernwood._cli.app import main
main()"""
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-c", script, "detect", "clip.mp4", "--model", "m", "--json"]
    ending = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, timeout=60)
    os.close(writing)
    assert (ending.returncode, ending.stderr) == (1, b"")


def test_reading_ahead_is_bounded():
    numbers = iter(range(100))
    with read_ahead(numbers) as items:
        assert next(items) == 0
    assert next(numbers) <= 3


def test_boxes_turn_counter_clockwise():
    top_right = box_corners([0, 0, 21, 11], 90)[1]
    assert top_right == pytest.approx([5, -5])


@pytest.mark.parametrize("pixels", [np.uint16([[0, 4095]]), np.float32([[0, 1]])])
def test_deep_pictures_are_drawn_visibly(pixels):
    assert draw_outlines(pixels, []).tolist() == [[[0, 0, 0], [255, 255, 255]]]
