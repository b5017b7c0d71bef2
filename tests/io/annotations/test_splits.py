"""Data sets of boxes, as tools lay them out: their splits, and the names of their classes."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.fakes import picture

from fernwood._io.annotations import read_annotations, read_objects
from fernwood._io.images.pictures import write_image

SPLITS = {"train": "abc", "val": "de", "test": "f"}  # the names of the images
BOX = [10, 20, 30, 10]
VOC = (
    "<annotation><object><name>cat</name><bndbox><xmin>11</xmin><ymin>21</ymin><xmax>40</xmax>"
    "<ymax>30</ymax></bndbox></object></annotation>"
)
ROW = "0 .25 .5 .3 .2\n"
LABELME = json.dumps({"shapes": [{"label": "cat", "points": [[10, 20], [40, 30]]}]})

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        write_image(name, picture(size=(100, 50)))
    else:
        Path(name).write_text(text)


def for_each_image(pattern, text=None):
    for split, names in SPLITS.items():
        for name in names:
            save("set/" + pattern.format(split=split, Split=split.title(), name=name), text)


def for_each_split(pattern, text_of):
    for split, names in SPLITS.items():
        save("set/" + pattern.format(split=split), text_of(names))


def yolo(images="images/{split}", labels="labels/{split}"):
    for_each_image(images + "/{name}.png")
    for_each_image(labels + "/{name}.txt", ROW)


def coco(names):
    images = [{"id": name, "file_name": f"{name}.png"} for name in names]
    objects = [{"image_id": name, "category_id": 0, "bbox": BOX} for name in names]
    return json.dumps({"images": images, "annotations": objects})


def table(names):
    return "file,x,y,w,h\n" + "".join(f"{name}.png,10,20,30,10\n" for name in names)


def names_of(scenes):
    assert all(scene.boxes.round(6).tolist() == [BOX] for scene in scenes)
    return "".join(scene.path.stem for scene in scenes)


def check_splits(source="set", **options):
    training, test = read_objects(source, **options), read_annotations(source, **options)
    assert (training.split, names_of(training), names_of(training.held_out)) == (
        "train",
        "abc",
        "de",
    )
    assert (test.split, names_of(test), names_of(test.held_out)) == ("test", "f", "")
    assert names_of(read_annotations(source, split="Valid", **options)) == "de"
    assert sorted(names_of(read_annotations(source, split="all", **options))) == list("abcdef")


@pytest.mark.parametrize(
    ("images", "entries"),
    [
        ("images/{split}", "{split}: images/{split}"),
        ("{split}/images", "{split}: ../{split}/images"),  # Roboflow's
        ("{split}/images", "{split}: /content/old-1/{split}/images"),
        ("images/{split}", "{split}: C:\\old\\images\\{split}"),
        ("images/{split}", "path: ../datasets/old\n{split}: [images/{split}]"),
        ("old/images/{split}", "path: ../datasets/old\n{split}: images/{split}"),
        ("images", "{split}: {split}.txt"),
    ],
)
def test_data_yaml(images, entries):
    yolo(images, images.replace("images", "labels"))
    for_each_split("{split}.txt", lambda names: "".join(f"data/images/{n}.png\n" for n in names))
    lines = [entries.format(split=split) for split in SPLITS]
    save("set/data.yaml", "\n".join([*lines, "names: [cat, dog]"]))
    save("set/demo.png")
    save("set/runs/detect/train/batch.png")
    check_splits(label="cat")
    check_splits("set/data.yaml", label="0")


@pytest.mark.parametrize("names", ["[no, 010]", "{1: 010, 0: no}", "\n- no\n- '010'"])
def test_a_split_s_own_folder_is_named_by_the_data_yaml_above(names):
    yolo()
    save("set/pets.yml", f"names: {names}")
    save("set/hyp.yaml", "epochs: {{ many }}")
    save("set/labels/val/d.txt", ROW + "1 .5 .5 1 1")
    for source in ("set/images/val", "set/labels/val"):
        assert names_of(read_annotations(source, label="no")) == "de"
        assert read_annotations(source, label="010")[0].boxes.tolist() == [[0, 0, 100, 50]]


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/{split}2017", "labels/{split}2017"),
        ("{Split}/Images", "{Split}/Labels"),
        ("IMAGES/{split}", "labels/{split}"),
        ("obj_{split}_data", "obj_{split}_data"),
    ],
)
def test_yolo_splits_without_a_data_yaml(images, labels):
    yolo(images, labels)
    check_splits()
    save("set/runs/train/batch.png")
    with pytest.warns(UserWarning, match="Left out 1 image.* without labels"):
        check_splits()


def test_darknet_lists():
    yolo("obj", "obj")
    for_each_split("{split}.txt", lambda names: "".join(f"data/obj/{n}.png\n" for n in names))
    check_splits()
    assert names_of(read_objects("set/val.txt")) == "de"  # scenes, not crops


@pytest.mark.parametrize(
    ("images", "boxes", "text"),
    [
        ("{split}", "{split}/{name}.xml", VOC),
        ("Images/{split}", "Annotations/{split}/{name}.xml", VOC),
        ("{Split}", "{Split}/{name}.json", LABELME),
        ("{split}", "{split}/_annotations.coco.json", coco),
        ("{split}2017", "annotations/instances_{split}2017.json", coco),
        ("{split}", "{split}/_annotations.csv", table),
        ("images", "{split}.csv", table),
        ("images/{split}", "{split}_labels.csv", table),
    ],
)
def test_splits_by_the_names_of_folders_and_files(images, boxes, text):
    for_each_image(images + "/{name}.png")
    (for_each_split if callable(text) else for_each_image)(boxes, text)
    save("set/annotations/captions_val2017.json", '{"images": [], "annotations": [{"id": 1}]}')
    save("set/metadata.json", "{}")
    check_splits()


def test_splits_within_one_file():
    for_each_image("images/{split}/{name}.png")
    pairs = [(split, name) for split, names in SPLITS.items() for name in names]
    rows = "".join(f"{split}/{name}.png,10,20,30,10,{split}\n" for split, name in pairs)
    save("set/boxes.csv", f"file,x,y,w,h,split\n{rows}")
    check_splits("set/boxes.csv")
    box = '<box label="cat" xtl="10" ytl="20" xbr="40" ybr="30"/>'
    images = "".join(f'<image name="{n}.png" subset="{split}">{box}</image>' for split, n in pairs)
    save("set/annotations.xml", f"<annotations>{images}</annotations>")
    check_splits("set/annotations.xml")
    check_splits()


def test_voc_image_sets():
    for_each_image("VOC2007/JPEGImages/{name}.jpg")
    for_each_image("VOC2007/Annotations/{name}.xml", VOC)
    for_each_split("VOC2007/ImageSets/Main/{split}.txt", "\n".join)
    lists = Path("set/VOC2007/ImageSets/Main")
    save(lists / "trainval.txt", "\n".join("abcde"))
    save(lists / "train_val.txt", "d  1\ne -1")  # of the class "train"
    for source in ("set", "set/VOC2007", "set/VOC2007/Annotations", "set/VOC2007/JPEGImages"):
        check_splits(source)
    assert names_of(read_objects(lists / "trainval.txt")) == "abcde"
    assert names_of(read_annotations(lists / "train_val.txt")) == "de"
    (lists / "train.txt").unlink()
    save(lists / "test.txt", "JPEGImages\\f.jpg")
    Path("set/VOC2007/Annotations").rename("set/VOC2007/xmls")
    check_splits()
    save(lists / "test.txt", "f\ngone")
    with pytest.raises(ValueError, match=r"test\.txt, line 2: 'gone\.xml' is not in"):
        read_annotations("set")


@pytest.mark.parametrize("absent", ["set/test", "set/test/labels"])
def test_a_test_split_without_labels_gives_way_to_val(absent):
    yolo("{split}/images", "{split}/labels")
    save("set/images/other.png")
    save("set/data.yaml", "".join(f"{split}: ../{split}/images\n" for split in SPLITS))
    shutil.rmtree(absent)
    with pytest.warns(UserWarning, match="test split.* so val is used"):
        assert names_of(read_annotations("set")) == "de"
    assert names_of(read_annotations("set", split="all")) == "abcde"
    with pytest.raises(ValueError, match="no images with boxes in its test split"):
        read_annotations("set", split="test")


def test_a_val_split_that_is_the_train_split():
    yolo()
    save("set/data.yaml", "train: images/train\nval: images/train\ntest:")
    with pytest.warns(UserWarning, match="3 image.* are not held out"):
        assert not read_objects("set").held_out
    with pytest.warns(UserWarning, match="val split is the train split"):
        assert read_annotations("set").split == "val"


def test_a_val_split_that_is_absent():
    yolo()
    save("set/data.yaml", "train: images/train\nval: images/vall")
    with pytest.warns(UserWarning, match="vall, has no images with boxes"):
        assert not read_objects("set").held_out


def test_a_split_s_folder_is_not_split_again():
    for name in ("train_1", "test_1"):
        save(f"valid/{name}.png")
        save(f"valid/{name}.xml", VOC)
    assert len(read_annotations("valid")) == 2


def test_a_second_class_in_val_is_not_merged():
    yolo()
    save("set/labels/val/d.txt", ROW + "1 .5 .5 1 1")
    assert read_objects("set").classes == ["0"]
    assert read_objects("set").held_out[0].labels == ["0", "1"]
    assert names_of(read_objects("set", label="0").held_out) == "de"


def test_a_folder_of_trains_is_no_split():
    for name in ("bus/a", "train/b"):
        save(f"set/{name}.png")
        save(f"set/{name}.xml", VOC)
    assert (names_of(scenes := read_annotations("set")), scenes.split) == ("ab", None)


@pytest.mark.parametrize(
    ("name", "text", "options", "remedy"),
    [
        ("a.txt", "0 25 25 30 10", {}, "divide it by the image's size."),
        ("a.txt", ROW + "1 .5 .5 1 1", {"label": "2"}, "its classes are '0', '1'."),
        ("a.txt", ROW, {"split": "val"}, "has no splits; leave out split=."),
        ("a.txt", ROW, {"split": "fold"}, "one of train, val, test and all, not 'fold'."),
        ("gone.txt", ROW, {}, "or give image_folder= the images' folder."),
        ("a.xml", "<annotation>", {}, "export it again."),
        ("boxes.csv", table("a"), {}, "or move boxes.csv away."),
        ("README.txt", "Cats.", {"label": "cat"}, "has crops, not boxes; leave out label=."),
    ],
)
def test_each_error_ends_with_its_own_remedy(name, text, options, remedy):
    save("set/a.png")
    save(f"set/{name}", text)
    with pytest.raises(ValueError, match=f"{re.escape(remedy)}$"):
        read_objects("set", **options)


def test_two_files_about_one_image_do_not_double_its_boxes():
    save("set/a.png")
    save("set/a.xml", VOC)
    save("set/backup/a.xml", VOC)
    with pytest.raises(ValueError, match="both describe"):
        read_annotations("set")


def test_names_of_splits_in_camel_case():
    yolo("{Split}Data/images", "{Split}Data/labels")
    check_splits()


@pytest.mark.parametrize("form", ["yolo", "coco"])
def test_trainval_is_not_pooled_with_test(form):
    for split, names in {"trainval": "abc", "test": "f"}.items():
        for name in names:
            save(f"set/images/{name}.png" if form == "coco" else f"set/{split}/{name}.png")
            if form == "yolo":
                save(f"set/{split}/{name}.txt", ROW)
        if form == "coco":
            save(f"set/annotations/{split}.json", coco(names))
    assert (names_of(read_objects("set")), names_of(read_annotations("set"))) == ("abc", "f")


@pytest.mark.parametrize("has_yaml", [False, True])
def test_the_splits_of_a_set_inside_a_folder_of_its_own(has_yaml):
    yolo("data/obj", "data/obj")
    lists = "data/lists/{split}.txt" if has_yaml else "data/{split}.txt"
    for_each_split(lists, lambda names: "".join(f"data/obj/{n}.png\n" for n in names))
    if has_yaml:
        save("set/data/data.yaml", "".join(f"{one}: lists/{one}.txt\n" for one in SPLITS))
    check_splits()


def table_with(header, cells):
    for_each_image("{name}.png")
    rows = [
        f"{name}.png,10,20,30,10,{cell}" for name, cell in zip("abcdef", cells.split(), strict=True)
    ]
    save("set/boxes.csv", "\n".join([f"file,x,y,w,h,{header}", *rows]))
    return "set/boxes.csv"


def trained_and_scored(source="set"):
    return names_of(read_objects(source)), names_of(read_annotations(source))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("split", "trainval trainval trainval trainval test test"),
        ("fold", "TrainVal TrainVal TrainVal TrainVal Test Test"),
        ("set", "train_val train_val train_val train_val val val"),
        ("is_valid", "False False False False True True"),
        ("isTest", "0 0 0 0 1 1"),
        ("is_train", "yes yes yes yes no no"),
        ("train,test", "1,0 1,0 1,0 1,0 0,1 0,1"),
    ],
)
def test_other_ways_to_write_a_table_s_splits(header, cells):
    assert trained_and_scored(table_with(header, cells)) == ("abcd", "ef")


def test_a_flag_for_each_split():
    check_splits(table_with("is_val,is_test", "0,0 0,0 0,0 1,0 1,0 0,1"))


@pytest.mark.parametrize("cells", ["0 0 0 1 1 2", "train train train unseen unseen unseen"])
def test_splits_of_unknown_names_are_not_pooled_in_silence(cells):
    with pytest.warns(UserWarning, match=f"pooled, since '{cells[0]}.*rename them"):
        assert names_of(read_objects(table_with("split", cells))) == "abcdef"


def test_is_valid_may_be_about_the_boxes():
    table = table_with("is_valid", "1 1 1 1 1 1")
    assert trained_and_scored(table) == ("abcdef",) * 2
    save(table, Path(table).read_text() + "\na.png,50,20,30,10,0")
    with pytest.warns(UserWarning, match="is_valid.* differs within an image"):
        assert len(read_objects(table)) == 6


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("VOCtrainval", "VOCtest"),
        ("voctrain", "vocval"),
        ("PPETrain", "PPETest"),
        ("trainval", "val"),
    ],
)
@pytest.mark.parametrize("has_list", [False, True])
def test_voc_folders_side_by_side(first, second, has_list):
    for folder, names in {first: "abc", second: "f"}.items():
        for name in names:
            save(f"set/{folder}/JPEGImages/{name}.jpg")
            save(f"set/{folder}/Annotations/{name}.xml", VOC)
    if has_list:
        save(f"set/{first}/ImageSets/Main/trainval.txt", "a\nb\nc")
    assert trained_and_scored() == ("abc", "f")


@pytest.mark.parametrize("lists", ["{split}.txt", "splits/{split}_list.txt"])
@pytest.mark.parametrize("line", ["{0}", "/old/{0}.jpg", "JPEGImages/{0}.jpg Annotations/{0}.xml"])
def test_voc_lists_outside_image_sets(lists, line):
    for_each_image("JPEGImages/{name}.jpg")
    for_each_image("Annotations/{name}.xml", VOC)
    for_each_split(lists, lambda names: "\n".join(map(line.format, names)))
    save("set/training_log.txt", "epoch 1")
    check_splits()
    assert names_of(read_objects("set/" + lists.format(split="val"))) == "de"


def test_voc_lists_beside_the_images():
    for_each_image("{name}.jpg")
    for_each_image("{name}.xml", VOC)
    save("set/test.txt", "f")
    with pytest.warns(UserWarning, match=r"test\.txt is the only list"):
        assert names_of(read_objects("set")) == "abcdef"
    save("set/trainval.txt", "\n".join("abcde"))
    save("set/val.txt", "d\ne")
    check_splits()


@pytest.mark.parametrize("way", ["folder", "image_folder", "data.yaml", "splits"])
@pytest.mark.parametrize("name", ["unlabeled", "test"])
def test_a_folder_without_labels_is_no_background_unless_it_says_so(way, name):
    part = "train" if way == "splits" else ""
    yolo(*(() if part else ("images", "labels")))
    name = "more" if part else name
    save(f"set/images/{part}/{name}/u.png")
    save(f"set/images/{part}/backgrounds/y.png")
    save(f"set/images/{part}/z.png")
    if way == "data.yaml":
        save("set/data.yaml", "train: images")
    source, images = ("set/labels", "set/images") if way == "image_folder" else ("set", None)
    with pytest.warns(UserWarning, match=r"Left out 1 image.* without labels.*u\.png"):
        scenes = read_objects(source, images=images)
    assert {scene.path.stem for scene in scenes if not len(scene.boxes)} == {"y", "z"}


def test_a_column_of_splits_under_another_header():
    for_each_image("{name}.png")
    rows = [f"{name}.png,10,20,30,10,cat,{one}" for one, own in SPLITS.items() for name in own]
    save("set/boxes.csv", "\n".join(["file,x,y,w,h,class,dataset", *rows]))
    check_splits("set/boxes.csv")
