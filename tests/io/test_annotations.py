import json
import struct
from pathlib import Path

import numpy as np
import pytest
from fakes import picture
from scipy import ndimage

from fernwood._io.annotations import read_annotations, read_image_list, read_vec, write_vec
from fernwood._io.images import write_image

BOXES = {"my 1.png": [[10, 20, 30, 10], [0, 0, 50, 25]], "b.png": []}


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set/images").mkdir(parents=True)
    for name in BOXES:
        write_image(f"set/images/{name}", picture(size=(100, 50)))


def saved(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def boxes(path, **options):
    scenes = read_annotations(path, **options)
    assert all(scene.path.is_file() for scene in scenes)
    return {scene.path.name: scene.boxes.round(6).tolist() for scene in scenes}


@pytest.mark.parametrize(
    "text",
    [
        "images/my 1.png 2 10 20 30 10 0 0 50 25\nimages/b.png 0",
        "\ufeffimages\\my 1.png\t2 10 20 30 10  0 0 50 25 \r\n\r\n# note\r\n.\\images\\b.png 0\r\n",
        '"set/images/my 1.png" 2\n10 20 30 10\n0 0 50 25\nset/images/b.png 0\n',
        "C:\\old\\images\\my 1.png 1 10 20 30 10\nb.png 0\nC:/old/images/my 1.png 1 0 0 50 25",
        "file,x,y,width,height\nmy 1.png,10,20,30,10\nb.png,,,,\nmy 1.png,0,0,50,25",
        "Filename;width;height;class;X_min;ymin;xmax;ymax\nmy 1.png;100;50;Cat;10,0;20;40;30\n"
        "my 1.png;100;50;cat;0;0;50;25\nb.png;100;50;;;;;",
    ],
)
def test_lists_and_tables(text):
    assert boxes(saved("set/boxes.txt", text)) == BOXES


def test_corners_are_inclusive():
    assert boxes(saved("set/a.txt", "my 1.png 10 20 39 29\nb.png\nmy 1.png 0 0 49 24")) == BOXES


def test_moved_images():
    path = saved("far/a.txt", "pos/b.png 1 1 2 3 4")
    assert boxes(path, images="set/images") == {"b.png": [[1, 2, 3, 4]]}
    for text in ("pos/b.png 0\nneg/b.png 0", "pos/b.png 0\nb.png 0"):
        with pytest.raises(ValueError, match="both lead to"):
            boxes(saved(path, text), images="set/images")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "b.png 0\n\ngone.png 0", "line 3: the image 'gone.png'"),
        ("a.txt", "b.png 2 1 2 3 4", "line 1: found a count of 2 and 4 more"),
        ("a.txt", "b.png 30 30 10 10", "line 1: expected 'file xmin"),
        ("a.txt", "0 .5 .5 .1 .1", "give their folder"),
        ("a.txt", "", "names no images"),
        ("a.csv", "file,x,y,w,h\n\ngone.png,1,2,3,4", "line 3: the image"),
        ("a.csv", "file,x,y,w,h\nb.png,1,2,,4", "lacks a number"),
        ("a.csv", "file,x,y,w,h\nb.png,.1,.2,.3,.4", "in pixels"),
        ("a.csv", "file,cx,cy,w,h\nb.png,1,2,3,4", "needs the columns"),
        ("a.json", "[1]", "not COCO"),
        ("a.json", '{"images": [', "not valid JSON"),
        ("a.xml", "<annotation>", "not valid XML"),
    ],
)
def test_faults_are_named(name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_annotations(saved(f"set/{name}", text))


def test_coco():
    objects = [(1, box, 0) for box in BOXES["my 1.png"]]
    objects += [(2, [1, 1, 5, 5], 0), (1, [2, 2, 9, 9], 1)]
    content = {
        "images": [{"id": i, "file_name": name, "width": 100} for i, name in enumerate(BOXES)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"image_id": 0, "category_id": kind, "bbox": box, "iscrowd": crowd}
            for kind, box, crowd in objects
        ],
    }
    path = saved("set/annotations/all.json", json.dumps(content))
    assert boxes(path, label="Cat") == BOXES
    assert read_annotations(path, label="cat")[0].ignored.tolist() == [[2, 2, 9, 9]]
    for label in (None, "cow"):
        with pytest.raises(ValueError, match="'cat', 'dog'"):
            read_annotations(path, label=label)
    content["images"][0]["height"] = 75
    with pytest.warns(UserWarning, match="says 100x75, but .* is 100x50"):
        read_annotations(saved(path, json.dumps(content)), label="cat")


def test_voc():
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format
    objects = [f"<part>{box(1, 1, 2, 2)}</part>{box(11, 21, 40, 30)}", box(1, 1, 50, 25)]
    objects.append(f"<difficult>1</difficult>{box(3, 3, 4, 4)}")
    body = "".join(f"<object><name>cat</name>{one}</object>" for one in objects)
    path = saved("set/xml/my 1.xml", f"<annotation><filename>b.png</filename>{body}</annotation>")
    saved("set/xml/other.xml", "<annotation><filename>b.png</filename></annotation>")
    saved("set/cascade.xml", "<opencv_storage/>")
    assert boxes("set") == boxes("set/xml") == BOXES
    assert read_annotations(path)[0].ignored.tolist() == [[2, 2, 2, 2]]


@pytest.mark.parametrize(
    ("labels", "given", "images"),
    [("set/labels", given, None) for given in ("set", "set/labels", "set/images")]
    + [("set/images", "set/images", None), ("far", "far", "set/images")],
)
def test_yolo(labels, given, images):
    path = saved(f"{labels}/my 1.txt", "1 .25 .5 .3 .2\r\n0 .5 .5 .1 .1\n\n1 .25 .25 .5 .5")
    assert boxes(given, images=images, label="1") == BOXES
    saved(f"{labels}/classes.txt", "dog\ncat\n")
    assert boxes(given, images=images, label="cat") == BOXES
    for text, message in [("0 25 25 30 10", "in pixels"), ("0 .1 .1 .2 .1 .2 .2", "expected")]:
        saved(path, text)
        with pytest.raises(ValueError, match=f"line 1: .*{message}"):
            boxes(given, images=images)


def test_yolo_labels_without_an_image():
    saved("set/labels/gone.txt", "0 0.5 0.5 0.1 0.1")
    with pytest.raises(ValueError, match=r"gone\.txt has no image"):
        read_annotations("set")


def test_image_lists():
    path = saved("set/bg.txt", "\ufeffimages\\b.png\r\n\r\n# note\r\nset/images/my 1.png \r\n")
    expected = [Path("set/images/b.png"), Path("set/images/my 1.png")]
    assert read_image_list(path) == read_image_list("set") == expected
    with pytest.raises(ValueError, match=r"line 2: the image 'gone\.png'"):
        read_image_list(saved(path, "images/b.png\ngone.png"))


@pytest.mark.parametrize("shape", [(24, 24), (12, 48), (40, 16)])
def test_vec(shape):
    noise = np.random.default_rng(0).integers(0, 256, (30, *shape), dtype=np.uint8)
    samples, path = ndimage.gaussian_filter(noise, (0, 1, 1)), Path("a.vec")
    write_vec(path, samples)
    content = path.read_bytes()
    assert content[:15] == struct.pack("<iihhBh", 30, noise[0].size, 0, 0, 0, samples[0, 0, 0])
    np.testing.assert_array_equal(read_vec(path), samples, strict=True)
    with pytest.warns(UserWarning, match=f"look like {shape[1]}x{shape[0]}"):
        read_vec(path, (shape[1] // 2, shape[0] * 2))
    with pytest.raises(ValueError, match="not 5x5"):
        read_vec(path, (5, 5))
    path.write_bytes(struct.pack("<i", 1000) + content[4:-3])
    with pytest.warns(UserWarning, match="claims 1,000 samples and holds 29"):
        np.testing.assert_array_equal(read_vec(path), samples[:29])
    write_vec(path, noise)
    with pytest.raises(ValueError, match="give the window"):
        read_vec(path)
    with pytest.raises(ValueError, match=r"not a \.vec"):
        read_vec("set/images/b.png")
