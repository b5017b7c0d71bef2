import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support.pixel_twins import balls, blobs, snowman

import fernwood as fw
from fernwood._io.images import disk_arrays
from fernwood._io.images.labels import read_labels
from fernwood._io.images.volumes import read_volume

QUICK = "-o model.fw --set n_estimators=3 --set n_samples=3000 --set reach=8"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "masks"):
        Path(folder).mkdir()
    for seed in range(5):
        image, labels = blobs((40, 50), seed)
        Image.fromarray(image).save(f"images/{seed}.png")
        Image.fromarray(labels.astype(np.uint8)).save(f"masks/{seed}_mask.png")


def test_train_segment_and_evaluate(run):
    assert "PixelForest" in run(f"train-segmenter images masks --entangled {QUICK}").out
    Path("images/broken.png").write_text("no picture")
    assert "broken.png" in run("segment model.fw images -o out --probabilities --overlay", 1).err
    forest = fw.load("model.fw")
    assert_array_equal(read_labels("out/3_labels.png"), forest.predict("images/3.png"))
    assert_allclose(
        tifffile.imread("out/3_probabilities.tif"), forest.predict_proba("images/3.png")
    )
    assert np.array(Image.open("out/3_overlay.png")).shape == (40, 50, 3)
    Path("images/broken.png").unlink()
    assert json.loads(run("evaluate model.fw images masks --json").out)["mean_iou"] > 0.8
    run("segment model.fw images -o again")
    assert json.loads(run("evaluate model.fw images again --json").out)["mean_iou"] == 1


def test_scribbles_come_back_in_their_colours(run):
    colours, labels = np.array([(0, 0, 255), (255, 0, 0)], np.uint8), blobs((40, 50))[1].clip(0, 1)
    scribbles = colours[labels]
    scribbles[np.arange(40) % 4 > 0] = 0
    Image.fromarray(scribbles).save("painted.png")
    run(f"train-segmenter images/0.png painted.png --unlabeled 0 {QUICK}")
    run("segment model.fw images/0.png -o out")
    assert np.mean(np.array(Image.open("out/0_labels.png")) == colours[labels]) > 0.95


@pytest.mark.parametrize("suffix", [".tif", ".npy"])
def test_volumes_are_noticed(suffix, run):
    write = np.save if suffix == ".npy" else tifffile.imwrite
    volume, labels = blobs((12, 14, 16))
    write("scan" + suffix, volume * np.int16(9) - 1000)
    write("truth" + suffix, labels)
    run(f"train-segmenter scan{suffix} truth{suffix} --spacing 2,1,1 {QUICK}")
    run(f"segment model.fw scan{suffix} -o out --probabilities --overlay")
    assert np.mean(read_labels("out/scan_labels" + suffix) == labels) > 0.9
    assert read_volume("out/scan_probabilities" + suffix, 3)[0].shape == (12, 14, 16, 3)
    assert tifffile.imread("out/scan_overlay.tif").shape == (12, 14, 16, 3)


def test_depth_comes_in_sixteen_bits(run):
    depth, labels = snowman((0, 0, 1300))
    Image.fromarray(depth).save("depth.png")
    Image.fromarray(labels.astype(np.uint16) * 300).save("parts.png")
    run(f"train-segmenter depth.png parts.png --features depth {QUICK}")
    run("segment model.fw depth.png -o out --overlay")
    assert np.mean(read_labels("out/depth_labels.png") == labels * 300) > 0.99


def test_mistakes_are_named(run):
    run(f"train-segmenter images masks {QUICK}")
    Image.new("L", (9, 9)).save("masks/2_mask.png")
    for command, message in [
        (
            f"train-segmenter images masks {QUICK}",
            "2_mask.png has the shape (9, 9), but images/2.png",
        ),
        (f"train-segmenter images masks/1_mask.png {QUICK}", "two folders or two files"),
        ("train-segmenter images masks -o images/1.png", "also an input"),
        ("segment model.fw images -o images", "could replace"),
        ("evaluate model.fw images/1.png", "and then their labels"),
        ("evaluate model.fw images masks --min-size 9", "leave out --min-size"),
        ("detect images --model model.fw", "use fernwood segment"),
        ("predict model.fw table.csv", "use fernwood segment"),
    ]:
        assert message in run(command, 1).err


@pytest.mark.parametrize(
    ("trained_on", "axes"), [("YX", "TYX"), ("YX", "TCYX"), ("TYX", "TYX"), ("ZYX", "TZYX")]
)
def test_a_time_lapse_keeps_its_axes(trained_on, axes, run):
    image, labels = blobs((12, 14, 16)[-len(trained_on) :])
    own = np.stack([image, image // 2]) if "C" in axes else image
    film = own if axes == trained_on else np.stack([own] * 5)
    for name, values, names in [
        ("scan", own, axes[-own.ndim :]),
        ("truth", labels, trained_on),
        ("film", film, axes),
    ]:
        tifffile.imwrite(f"{name}.tif", np.uint8(values), imagej=True, metadata={"axes": names})
    run(f"train-segmenter scan.tif truth.tif {QUICK}")
    run("segment model.fw film.tif -o out --probabilities --overlay")
    found, _, found_axes = read_volume("out/film_labels.tif", len(axes.replace("C", "")))
    assert found_axes == axes.replace("C", "") and np.mean(found == labels) > 0.9
    assert_array_equal(fw.load("model.fw").predict("film.tif"), found)
    assert tifffile.imread("out/film_overlay.tif").shape == (*found.shape, 3)
    assert tifffile.imread("out/film_probabilities.tif").shape == (*found.shape, 3)


def test_a_page_for_each_channel(run):
    image, labels = blobs((40, 50))
    tifffile.imwrite("bands.tif", np.stack([image] * 6))
    run(f"train-segmenter bands.tif masks/0_mask.png {QUICK}")
    assert np.mean(fw.load("model.fw").predict("bands.tif") == labels) > 0.9


def rows_in(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("most_bytes", [10**9, 1000], ids=["in memory", "on disk"])
def test_nuclei_are_counted(most_bytes, run, monkeypatch):
    image, truth = balls((60, 80), [(15, 15), (15, 33), (42, 60)], 10.5)
    Path("set").mkdir()
    Image.fromarray(image).save("set/image_01.png")
    Image.fromarray(truth.astype(np.uint16)).save("set/nuclei_01.png")
    run(f"train-segmenter set set --instances {QUICK}")
    assert json.loads(run("evaluate model.fw set --json").out)["object_f1"] == 1
    monkeypatch.setattr(disk_arrays, "MOST_BYTES_IN_MEMORY", most_bytes)
    film, metadata = np.stack([image, 0 * image + 60, image]), {"axes": "TYX", "unit": "um"}
    tifffile.imwrite("=film.tif", film, imagej=True, resolution=(2, 2), metadata=metadata)
    printed = run(
        "segment model.fw set/image_01.png =film.tif -o out --objects --overlay --probabilities"
    )
    assert "image_01.png: 3 objects" in printed.err
    counts = [list(row.values()) for row in rows_in("out/counts.csv")]
    assert counts == [
        ["set/image_01.png", "0", "3"],
        *(["'=film.tif", *pair] for pair in ("03", "10", "23")),
    ]
    rows, numbers = rows_in("out/objects.csv"), tifffile.imread("out/=film_objects.tif")
    assert rows == rows_in("out/image_01_objects.csv") + rows_in("out/=film_objects.csv")
    assert [row["unit"] for row in rows] == ["pixel"] * 3 + ["um"] * 6
    assert [4 * float(row["size"]) for row in rows[3:]] == np.bincount(numbers.ravel())[1:].tolist()
    assert_array_equal(numbers, fw.load("model.fw").objects("=film.tif").labels)
    assert_array_equal(
        read_labels("out/=film_labels.tif"), fw.load("model.fw").predict("=film.tif")
    )
    run(
        "segment model.fw set/image_01.png -o out --objects --keep-touching "
        "--spacing 2,2 --min-size 2000"
    )
    assert rows_in("out/counts.csv")[0]["count"] == "1"
    assert "need --objects" in run("segment model.fw set -o out --min-size 5", 1).err
    assert "of the classes" in run("segment model.fw set -o out --objects --background 5", 1).err
