import json
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from scipy import ndimage
from support.fakes import picture

from fernwood._io.annotations import read_annotations, read_image_list, read_vec, write_vec
from fernwood._io.images.pictures import read_image, write_image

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


def test_accents_stored_apart_from_their_letters():
    write_image("set/images/cafe\u0301.png", picture())
    assert len(boxes(saved("set/a.txt", "caf\xe9.png 1 1 2 3 4"))) == 1


def test_a_parquet_table_with_nested_columns():
    columns = {"file": ["b.png"], "x": [1], "y": [2], "w": [3], "h": [4], "outline": [[1, 2]]}
    pq.write_table(pa.table(columns | {"meta": [{"camera": "left"}]}), "set/a.parquet")
    assert boxes("set/a.parquet") == {"b.png": [[1, 2, 3, 4]]}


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
        ("a.csv", "file;x;y;w;h\nb.png;1.250;2;3;4", "separator; save the table with commas"),
        ("a.json", "[1]", "not COCO"),
        ("a.json", '{"images": [', "not valid JSON"),
        ("a.xml", "<annotation>", "not valid XML"),
        ("a.xml", "<dataset/>", "not Pascal VOC or CVAT"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("a.json", '{"shapes": [{}], "imagePath": "images/b.png"}', "'label' is missing"),
        ("a.yaml", "train: a\nnames: [cat\nval: b", "line 3 is not valid YAML"),
        ("a.yaml", "train: images\nnames: cat", "names must list"),
        ("a.yaml", "train: ../set/..", "leads above the data set"),
        ("a.yaml", "epochs: 3", "has no train, val or test"),
        ("a.txt", "images/b.png", "no YOLO labels"),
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
    for label in (None, ["dog", "CAT"]):
        scene = read_annotations(path, label=label)[0]
        assert (scene.labels, scene.ignored_labels) == (["cat", "cat", "dog"], ["cat"])
    with pytest.raises(ValueError, match="'cat', 'dog'"):
        read_annotations(path, label="cow")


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
    for text, message in [("0 25 25 30 10", "in pixels"), ("0 .1 .1 .2", "expected")]:
        saved(path, text)
        with pytest.raises(ValueError, match=f"line 1: .*{message}"):
            boxes(given, images=images)


@pytest.mark.parametrize(
    "row",
    [
        ".25 .5 .3 .2 0.93",  # a confidence
        ".25 .5 .3 .2 17",  # a track
        ".25 .5 .3 .2 0.93 17",
        ".1 .4 .4 .5 .2 .6",  # a triangle
        ".25 .4 .4 .5 .25 .6 .1 .5",
        ".25 .4 .4 .5 .25 .6 .1 .5 0.99",
        ".25 .5 .3 .2 .2 .5 2 0 0 0",  # keypoints
        ".25 .5 .3 .2 0 0 0 0 0 0",
    ],
)
def test_yolo_rows_of_other_tasks_give_their_box(row):
    saved("set/labels/b.txt", f"0 {row}")
    assert boxes("set")["b.png"] == [[10, 20, 30, 10]]


def test_yolo_rows_that_mimic_a_polygon():
    saved("set/labels/b.txt", "0 .25 .5 .3 .2 .9 1")
    with pytest.raises(ValueError, match="may be a triangle"):
        boxes("set")
    saved("set/data.yaml", "names: [cat]\nkpt_shape: [1, 2]")
    assert boxes("set")["b.png"] == [[10, 20, 30, 10]]


def test_single_letters_in_two_cases_are_two_classes():
    path = saved("set/a.csv", "file,label,x,y,w,h\nb.png,a,1,2,3,4\nb.png,A,5,6,7,8")
    assert boxes(path, label="a") == {"b.png": [[1, 2, 3, 4]]}


def test_labelme():
    shapes = [
        ("cat", "rectangle", [[40, 20], [10, 30]], 1),
        ("cat", "circle", [[20, 20], [23, 24]], 1),
        ("cat", "polygon", [[0, 0], [9, 0], [0, 9]], 2),
        ("cat", None, [[50, 25], [40, 25], [50, 20]], 2),
        ("nose", "point", [[5, 5]], None),
        ("__ignore__", "rectangle", [[1, 1], [3, 3]], None),
    ]
    keys = "label", "shape_type", "points", "group_id"
    content = {"shapes": [dict(zip(keys, one, strict=True)) for one in shapes]}
    content |= {"imagePath": "..\\images\\b.png", "imageWidth": 100, "imageHeight": 50}
    path = saved("set/json/b.json", json.dumps(content))
    saved("set/json/settings.json", "{}")
    expected = {"b.png": [[10, 20, 30, 10], [15, 15, 10, 10], [0, 0, 50, 25]]}
    assert boxes("set") == boxes(path) == expected
    assert read_annotations(path)[0].ignored.tolist() == [[1, 1, 2, 2]]
    content["shapes"][1]["label"] = None
    with pytest.raises(ValueError, match="shape 2 has no label"):
        boxes(saved("set/json/b.json", json.dumps(content)))


def test_labelme_xml():
    points = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in [(10, 20), (40, 25), (20, 30)])
    one = f"<object><name>cat</name><deleted>{{}}</deleted><polygon>{points}</polygon></object>"
    path = saved("set/images/b.xml", f"<annotation>{one.format(0)}{one.format(1)}</annotation>")
    assert boxes(path) == {"b.png": [[10, 20, 30, 10]]}


@pytest.mark.parametrize(
    "shape",
    [
        '<box label="cat" xtl="10" ytl="20" xbr="40" ybr="30"/><tag label="indoors"/>',
        '<box label="cat" xtl="20" ytl="10" xbr="30" ybr="40" rotation="90"/>',
        '<ellipse label="cat" cx="25" cy="25" rx="5" ry="15" rotation="270"/>',
        '<polygon label="cat" points="10,20;40,25;20,30"/><points label="eye" points="1,1"/>',
        '<mask label="cat" left="10" top="20" width="5" height="5" group_id="3"/>'
        '<mask label="cat" left="35" top="25" width="5" height="5" group_id="3"/>',
    ],
)
def test_cvat(shape):
    images = f'<image name="my 1.png" width="100" height="50">{shape}</image><image name="b"/>'
    path = saved("set/annotations.xml", f"<annotations>{images}</annotations>")
    assert boxes(path) == boxes("set") == {"my 1.png": [[10, 20, 30, 10]], "b.png": []}


@pytest.mark.parametrize(
    "text",
    [
        "image_id,width,height,x,y,w,h\nb,100,50,10,20,30,10",
        "file,w,h,x,y,width,height\nb.png,100,50,10,20,30,10",
        "file,width,height,bbox_x,bbox_y,bbox_w,bbox_h\nb.png,100,50,10,20,30,10",
        "file,xmin,ymin,xmax,ymax,width,height\nb.png,10,20,40,30,30,10",
        "file,xmin,ymin,xmax,ymax,width,height\nb.png,10,20,40,30,0,0",
        "file,x,y,w,h,confidence,annotator\nb.png,10,20,30,10,0.9,Ann",
    ],
)
def test_a_table_tells_the_size_of_the_box_from_that_of_the_image(text):
    assert boxes(saved("set/a.csv", text)) == {"b.png": [[10, 20, 30, 10]]}


@pytest.mark.parametrize(
    ("header", "one", "other"),
    [("cell_type", "RBC", "WBC"), ("Fruit", "pear", "plum"), ("type_id", "1", "2")],
)
def test_a_class_column_of_another_name(header, one, other):
    rows = f"b.png,Ann,{one},1,2,3,4,no\nb.png,Bo,{other},5,6,7,8,yes"
    path = saved("set/a.csv", f"file,labelled_by,{header},x,y,w,h,checked\n{rows}")
    assert boxes(path, label=other) == {"b.png": [[5, 6, 7, 8]]}
    with pytest.warns(UserWarning, match=f"'{one}', '{other}'.*column '{header}'"):
        assert read_annotations(path)[0].labels == [one, other]


def test_two_columns_that_could_hold_the_classes():
    path = saved("set/a.csv", "file,pet,hue,x,y,w,h\nb.png,cat,red,1,2,3,4\nb.png,dog,tan,1,2,3,4")
    with pytest.raises(ValueError, match=r"'pet' or in 'hue'; call the right column 'class'"):
        boxes(path)


def stating(kind, name, size, box):
    """A file with one box, for an image of a stated size."""
    (width, height), (x, y, w, h) = size, box
    image = {"id": 1, "file_name": name, "width": width, "height": height}
    shape = {"label": "a", "shape_type": "rectangle", "points": [[x, y], [x + w, y + h]]}
    texts = {
        "coco.json": json.dumps(
            {"images": [image], "annotations": [{"image_id": 1, "category_id": 1, "bbox": box}]}
        ),
        "labelme.json": json.dumps(
            {"imagePath": name, "imageWidth": width, "imageHeight": height, "shapes": [shape]}
        ),
        "voc.xml": f"<annotation><filename>{name}</filename><size><width>{width}</width><height>"
        f"{height}</height></size><object><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin><xmax>"
        f"{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object></annotation>",
        "cvat.xml": f'<annotations><image name="{name}" width="{width}" height="{height}"><box '
        f'xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/></image></annotations>',
        "corners.csv": "file,width,height,xmin,ymin,xmax,ymax\n"
        f"{name},{width},{height},{x},{y},{x + w},{y + h}",
        "sides.csv": f"file,img_w,img_h,x,y,w,h\n{name},{width},{height},{x},{y},{w},{h}",
    }
    return saved(f"set/images/{kind}", texts[kind])


@pytest.mark.parametrize(
    "kind", ["coco.json", "labelme.json", "voc.xml", "cvat.xml", "corners.csv", "sides.csv"]
)
def test_boxes_for_another_size_are_scaled_or_refused(kind):
    with pytest.warns(UserWarning, match="size 300x150, but .* is 100x50"):
        scaled = boxes(stating(kind, "b.png", (300, 150), [30, 60, 90, 30]))
    assert scaled == {"b.png": [[10, 20, 30, 10]]}
    for size in [(100, 75), (50, 100), (20, 10)]:  # cropped; turned; too small for the box
        with pytest.raises(ValueError, match=r"b\.png is 100x50 upright; use the image that"):
            boxes(stating(kind, "b.png", size, [10, 20, 30, 10]))


@pytest.mark.parametrize("name", ["turned.png", "turned.tif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("scale", [1, 2])
def test_boxes_on_the_stored_pixels_are_turned_with_them(name, orientation, scale):
    exif = Image.Exif()
    exif[274] = orientation
    stored = picture((10, 5, 30, 10, 255), size=(100, 50))
    Image.fromarray(stored).save(f"set/images/{name}", exif=exif)
    ys, xs = np.nonzero(read_image(f"set/images/{name}")[..., 0])
    upright = [int(xs.min()), int(ys.min()), 10, 30]
    box = [scale * value for value in (10, 5, 30, 10)]
    with pytest.warns(UserWarning, match="Scaled or turned"):
        assert boxes(stating("coco.json", name, (100 * scale, 50 * scale), box)) == {
            name: [upright]
        }
    assert boxes(stating("coco.json", name, (50, 100), upright)) == {name: [upright]}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_text_from_windows(encoding):
    saved("set/labels/b.txt", "")
    Path("set/labels/b.txt").write_text("0 .25 .5 .3 .2\r\n", encoding)
    Path("set/data.yaml").write_text("names: [caf\xe9]\r\n", encoding)
    assert boxes("set", label="caf\xe9")["b.png"] == [[10, 20, 30, 10]]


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
