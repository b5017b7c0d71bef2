"""`detect` with classes, `--track`, `--counts` and `--blur`."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from support.fakes import PatchDetector, detections, picture

import fernwood as fw
from fernwood._cli.images.hiding import hide, regions_of
from fernwood._cli.images.outputs import Outline, box_corners, draw_outlines
from fernwood._io.images.pictures import read_image, write_image
from fernwood._io.images.video import writing_video

RED, GREEN, SIZE = (220, 0, 0), (0, 220, 0), (320, 160)


@pytest.fixture(autouse=True)
def detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    write_image(
        "in/1.png", picture((8, 30, 20, 20, RED), (40, 30, 20, 20, GREEN), (70, 9, 9, 9, RED))
    )
    write_image("in/2.png", picture())
    write_image("in/3.png", picture((42, 30, 20, 20, GREEN)))
    detector = PatchDetector(["cat", "=dog"])
    monkeypatch.setattr(fw, "load", lambda path: detector)
    return detector


def record(frames, rate=25):
    with writing_video("clip.mp4", Fraction(rate)) as add:
        for number, pixels in enumerate(frames):
            add(pixels, number / rate)


def table(text):
    return list(csv.DictReader(text.splitlines()))


def two_cats_a_dog_and_a_flicker(number):
    patches = [(8 * number, 16, 24, 24, RED)] * (not 8 <= number < 14)
    patches += [(280 - 8 * number, 64, 24, 24, GREEN), (96, 112, 24, 24, RED)][: 1 + (number > 20)]
    return picture(*patches, *[(256, 128, 16, 16, GREEN)] * (number == 3), size=SIZE)


def test_rows_and_drawings_have_classes(run):
    out = run("detect in --model m --draw out").out
    assert [row["label"] for row in table(out)] == ["cat", "'=dog", "cat", "'=dog"]
    drawn = read_image("out/1.png")
    assert drawn[45, 8].tolist() == [0, 255, 80] and drawn[45, 40].tolist() == [255, 80, 224]


def test_a_caption_at_the_right_edge_is_drawn_whole():
    black, areas = picture(size=SIZE), []
    for x in (100, 300):
        outline = Outline(box_corners([x, 60, 20, 20], 0), "washer #12")
        areas.append(np.count_nonzero(draw_outlines(black, [outline])[:58]))
    assert areas[0] == areas[1] > 0


def test_evaluate_writes_curves_by_class_and_a_page_from_one_scan(run, detector):
    detector.classes_ = np.array(["cat", "dog"])
    run("detect in --model m -o all.csv")
    detector.calls.clear()
    report = json.loads(run("evaluate m all.csv --json --curve c.csv --report p.html").out)
    assert [(one["label"], one["mean_ap"]) for one in report["classes"]] == [("cat", 1), ("dog", 1)]
    assert [row["label"] for row in table(Path("c.csv").read_text())] == ["cat", "dog"]
    assert "Mean AP" in Path("p.html").read_text() and len(detector.calls) == 2
    run("report m all.csv -o same.html")
    assert Path("same.html").read_text() == Path("p.html").read_text()
    assert json.loads(run("evaluate m all.csv --json --label dog").out)["n_objects"] == 2
    assert "also an input" in run("evaluate m all.csv --curve in/1.png", 1).err
    assert "same file" in run("evaluate m all.csv --report a.html --curve a.html", 1).err


def test_counts_have_a_row_for_each_image_that_was_read(run, detector):
    Path("in/4.png").write_text("not a picture")
    assert run("detect in --model m --counts", 1).out.split() == [
        "file,frame,count,cat,'=dog",
        "in/1.png,0,3,2,1",
        "in/2.png,0,0,0,0",
        "in/3.png,0,1,0,1",
    ]
    detector.classes_ = np.array(["file", "dog"])
    row = json.loads(run("detect in/1.png --model m --counts --json").out)
    assert row == {"file": "in/1.png", "frame": 0, "count": 3, "count_file": 2, "count_dog": 1}


def test_a_tracked_video_has_ids_and_counts_each_object_once(run):
    record(map(two_cats_a_dog_and_a_flicker, range(30)))
    result = run("detect clip.mp4 --model m --track --draw out.mp4")
    objects = {(row["id"], row["label"], round(int(row["y"]) / 16)) for row in table(result.out)}
    assert sorted(one[1:] for one in objects) == [("'=dog", 4), ("cat", 1), ("cat", 7)]
    assert {one[0] for one in objects} == {"1", "2", "3"}
    assert "Left out 1 object seen in fewer than 3 frames" in result.err
    assert len(list(fw.read_video("out.mp4"))) == 30 and "Scanned 30 frames" in result.err
    counts = run("detect clip.mp4 in/2.png --model m --track --counts")
    assert counts.out.split()[1:] == ["clip.mp4,,3,2,1", "in/2.png,0,0,0,0"]
    by_frame = [row["count"] for row in table(run("detect clip.mp4 --model m --counts").out)]
    assert "".join(by_frame) == "22232222" + "1" * 6 + "2" * 7 + "3" * 9


def test_an_object_whose_class_wavers_is_counted_once_as_what_it_mostly_is(run):
    colours = [GREEN] * 3 + [RED] * 9 + [GREEN] * 3
    record(picture((4 * at, 16, 24, 24, one), size=SIZE) for at, one in enumerate(colours))
    assert run("detect clip.mp4 --model m --track --counts").out.split()[1:] == ["clip.mp4,,1,1,0"]


def test_a_slow_video_loses_no_detection(run):
    record(map(two_cats_a_dog_and_a_flicker, range(5)), rate=1)
    assert len(table(run("detect clip.mp4 --model m --track").out)) == 11


def test_a_folder_is_tracked_as_a_sequence(run):
    rows = table(run("detect in --model m --track").out)
    assert [row["id"] for row in rows] == ["1", "2", "3", "2"]
    assert run("detect in --model m --track --counts").out.split()[1:] == ["in,,3,2,1"]


def test_weak_detections_carry_an_object_on_but_get_no_row(run):
    shades = [220] * 5 + [90] * 40 + [220] * 5
    record(picture((4 * at, 16, 24, 24, (one, 0, 0)), size=SIZE) for at, one in enumerate(shades))
    assert [row["id"] for row in table(run("detect clip.mp4 --model m --track").out)] == ["1"] * 10


def test_a_damaged_video_is_tracked_and_drawn_up_to_the_fault_and_reported_once(run):
    frame = b"FRAME\n" + picture((8, 8, 20, 20, 220))[..., 0].tobytes()
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W96 H64 F25:1 Cmono\n" + 5 * frame + b"garbage\n" * 999)
    result = run("detect a.y4m --model m --track --draw out.mp4", 1)
    assert len(table(result.out)) == len(list(fw.read_video("out.mp4"))) == 5
    assert result.err.count("Error") == 1


@pytest.mark.parametrize("flags", ["", "--track"])
def test_blur_hides_an_object_in_every_frame_though_it_is_often_missed(run, detector, flags):
    """It is missed at first, while it bounces, and at the end."""
    xs = 40 + 4 * (28 - np.abs(np.arange(56) - 28))
    stripes = np.tile([[255], [255], [0], [0]], (8, 32))[..., None]
    frames = [picture((x, 16, 32, 32, stripes), (280, 120, 32, 32, stripes), size=SIZE) for x in xs]
    record(frames)
    is_seen = iter(np.isin(np.arange(56), [*range(8, 18), *range(38, 46)]))
    boxes = iter([[x, 16, 32, 32]] for x in xs)
    detector.detect = lambda *_, **__: detections(next(boxes), 200, "cat")[[next(is_seen)]]
    assert len(table(run(f"detect clip.mp4 --model m --blur --draw out.mp4 {flags}").out)) == 18
    for x, frame in zip(xs, fw.read_video("out.mp4"), strict=True):
        assert np.abs(np.diff(frame[16:48, x : x + 32].astype(int), axis=0)).max() < 20
        assert np.abs(frame[120:152, 280:312] - stripes).mean() < 10


def test_blur_hides_doubtful_objects_too(run):
    write_image("a.png", picture((10, 10, 20, 20, (70, 0, 0)), (60, 10, 20, 20, (60, 0, 0))))
    assert not table(run("detect a.png --model m --blur --draw b.png").out)
    assert read_image("b.png")[10, 10, 0] < 55 and read_image("b.png")[10, 60, 0] == 60


def test_what_is_hidden_cannot_be_recovered():
    """Pictures that differ in all but their mean colours come out the same."""
    random, results = np.random.default_rng(0), []
    for _ in range(2):
        image = Image.fromarray(random.integers(120, 150, (100, 100, 3), np.uint8))
        hide(image, regions_of(detections([[20, 20, 50, 50]]))[0])
        results.append(np.asarray(image))
    is_same = (results[0] == results[1]).all(axis=2)
    assert is_same[10:80, 10:80].all() and is_same[81:].mean() < 0.01


def test_a_turned_box_is_hidden_whole():
    found = detections([[0, 40, 100, 20]])
    found.angles[:] = 90
    assert regions_of(found)[0] == pytest.approx([36, -20, 64, 120])


def test_a_blurred_photo_has_no_face_and_no_metadata(run):
    exif = Image.Exif()
    exif[315] = "A name"
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as photo:
        photo.save("a.jpg", exif=exif)
    run("detect a.jpg --min-size 100 --blur --draw b.jpg -o a.csv")
    assert json.loads(run("evaluate faces a.csv --min-size 100 --json").out)["f1"] == 1
    assert not fw.face_detector().detect("b.jpg", min_size=100)
    assert b"A name" not in Path("b.jpg").read_bytes()
    assert "add --draw" in run("detect a.jpg --blur", 1).err


@pytest.mark.parametrize("command", ["detect in --blur --draw out", "evaluate faces all.csv"])
def test_a_threshold_that_no_score_can_reach_is_refused(run, command):
    run("detect in --model m --threshold 20 -o all.csv")
    assert "run from 0 to 1" in run(f"{command} --threshold 20", 1).err
    assert not Path("out").exists()
