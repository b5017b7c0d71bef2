import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.cascade_twins import photo
from support.signs import PHOTOS, crops, scenes

import fernwood as fw
from fernwood._io.annotations import read_annotations, read_vec
from fernwood._io.images.pictures import read_image, write_image

QUICK = "--set n_stages=2 --set n_positives=300 --set n_negatives=300"
CASCADE = "traincascade -data out -vec pos.vec -bg bg.txt -numPos 900 -numNeg 300"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, images in {"crops": crops(), "empty ones": PHOTOS, "scenes": scenes()[0]}.items():
        Path(folder).mkdir()
        for number, image in enumerate(images):
            write_image(f"{folder}/{number}.bmp", image)
    Path("bg.txt").write_text("\ufeffempty ones\\0.bmp\r\n\r\n./empty ones/1.bmp\r\n", newline="")
    lines = (
        f"scenes/{n}.bmp 4 {' '.join(map(str, np.ravel(b)))}" for n, b in enumerate(scenes()[1])
    )
    Path("boxes.txt").write_text("\n".join(lines))


def test_a_folder_a_list_and_arrays_give_one_model(run):
    Path("crops.txt").write_text("".join(f"crops/{number}.bmp\n" for number in range(40)))
    Path("crops/README.txt").write_text("Signs.")
    settings = {"n_stages": 2, "n_positives": 300, "n_negatives": 300, "random_state": 0}
    fw.save(fw.CascadeDetector(**settings).fit(crops(), backgrounds=PHOTOS), "expected.fw")
    for positives in ("crops", "crops.txt"):
        run(f"train-detector {positives} --backgrounds bg.txt -o signs.fw {QUICK}")
        assert Path("signs.fw").read_bytes() == Path("expected.fw").read_bytes()
    assert not list(Path().glob("*.checkpoint"))
    names = [f"crops/{number}.bmp" for number in range(40)]
    scenery = ["empty ones/0.bmp", Path(names[3]).absolute(), "empty ones/1.bmp"]
    with pytest.warns(UserWarning, match="Left out 1 background"):
        fw.save(fw.CascadeDetector(**settings).fit(names, backgrounds=scenery), "signs.fw")
    assert Path("signs.fw").read_bytes() == Path("expected.fw").read_bytes()


def test_boxes_in_shares_of_the_image_are_refused(run):
    Path("shares.txt").write_text("scenes/0.bmp 1 0.2 0.2 0.5 0.5")
    assert "give them in pixels" in run("train-detector shares.txt -o a.fw", 1).err
    with pytest.raises(ValueError, match="give them in pixels"):
        fw.CascadeDetector().fit(PHOTOS[:1], [[[0.2, 0.2, 0.5, 0.5]]])


def test_createsamples_takes_the_options_that_its_errors_advise(run):
    Path("boxes.csv").write_text("file,x,y,w,h,label\n0.bmp,1,1,30,30,a\n1.bmp,1,1,30,30,b")
    command = "createsamples -info boxes.csv -vec pos.vec --images scenes"
    assert "choose with --label" in run(command, 1).err
    assert "Wrote 1 sample" in run(f"{command} --label b").err


def test_several_classes_make_one_model_but_no_file_for_opencv(run):
    rows = [
        f"scenes/{n}.bmp,{'ab'[at % 2]},{','.join(map(str, box))}"
        for n, boxes in enumerate(scenes()[1])
        for at, box in enumerate(boxes)
    ]
    Path("boxes.csv").write_text("\n".join(["file,label,x,y,w,h", *rows]))
    result = run(f"train-detector boxes.csv -o a.fw --json {QUICK}")
    assert json.loads(result.out)["classes"] == ["a", "b"]
    assert "with --label" in run("train-detector boxes.csv --features lbp -o a.xml", 1).err


def test_scenes_to_a_file_for_opencv(run):
    result = run(f"train-detector boxes.txt --features LBP --window 30x24 -o a.xml --json {QUICK}")
    assert json.loads(result.out)["training"]["stop_reason"] == "stages"
    classifier = cv2.CascadeClassifier("a.xml")
    assert (classifier.getFeatureType(), classifier.getOriginalWindowSize()) == (1, (30, 24))


def test_a_folder_with_a_file_of_boxes_is_not_taken_for_crops(run):
    Path("scenes/boxes.json").write_text("{}")
    assert "give that file" in run("train-detector scenes --backgrounds bg.txt -o a.fw", 1).err


def test_detect_finds_faces_by_default(run):
    cv2.imwrite("photo.png", photo(200))
    assert len(run("detect photo.png").out.splitlines()) == 2


def test_an_old_tutorial_works(run):
    result = run(
        "createsamples -img crops/0.bmp -bg bg.txt -info info/info.lst -pngoutput info "
        "-maxxangle 0.5 -maxyangle -0.5 -maxzangle 0.5 -num 30"
    )
    assert "Ignored, as OpenCV does: -pngoutput info" in result.err
    assert len(read_annotations("info/info.lst")) == 30
    run("createsamples -info info/info.lst -num 1950 -w 20 -h 20 -vec pos.vec -show 4.0")
    assert read_vec("pos.vec", (20, 20)).shape == (30, 20, 20)
    assert read_image("pos.vec.png").shape == (5 * 22, 6 * 22)
    assert "using the 30 samples" in run(f"{CASCADE} -numStages 2 -w 20 -h 20 -featureType lbp").err
    assert cv2.CascadeClassifier("out/cascade.xml").getFeatureType() == 1


def test_a_second_run_goes_on_or_says_what_differs(run):
    run("createsamples -img crops/0.bmp -vec pos.vec -bg bg.txt -num 200")
    run(f"{CASCADE} -numStages 1")
    assert "after stage 1" in run(f"{CASCADE} -numStages 2").err
    assert fw.describe(fw.load("out/cascade.xml"))["n_stages"] == 2
    assert "-minHitRate 0.995, not 0.99" in run(f"{CASCADE} -minHitRate 0.99", 1).err
    assert "with -precalcValBufSize" in run(f"{CASCADE} -precalcValBufSize 99", 1).err
    assert "training checkpoint" in run("describe out/cascade.checkpoint", 1).err


def test_undistorted_samples_show_the_object_on_its_background(run):
    image = np.full((24, 24), 10, np.uint8)
    image[4:20, 6:12] = 200
    write_image("bar.png", image)
    still = "-maxxangle 0 -maxyangle 0 -maxzangle 0 -maxidev 0"
    run(f"createsamples -img bar.png -vec pos.vec -num 3 -bgcolor 30 -inv {still}")
    assert (read_vec("pos.vec", (24, 24)) == np.where(image == 200, 55, 30)).all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train-detector crops -o a.fw", "need backgrounds"),
        ("train-detector boxes.txt -o a.xml", "--features haar or lbp"),
        ("train-detector boxes.txt -o a.fw --set stages=3", "n_stages"),
        ("train-detector nowhere -o a.fw", "nowhere does not exist"),
        ("traincascade -data out", "-vec and -bg"),
        (f"{CASCADE} -featureType HOG", "cannot run HOG"),
        (f"{CASCADE} -numStages many", "-numStages takes a number"),
        (f"{CASCADE} -maxDepth 9", "-maxDepth must be"),
        (f"{CASCADE} -bt", "-bt needs a value"),
        ("createsamples -num 5", "Give -img and -vec"),
        ("createsamples -img crops/0.bmp -vec a.vec -bgthresh 255", "transparent"),
    ],
)
def test_mistakes_are_named(run, command, message):
    assert message in run(command, 1).err


def test_a_hough_forest_takes_the_same_commands(run):
    quick = "--set n_estimators=2 --set n_samples=4000 --set n_candidates=9 --set memory_limit=5e7"
    assert "votes" in run(f"train-detector boxes.txt --model hough -o signs.fw {quick}").out
    assert "scenes/0.bmp" in run("detect scenes/0.bmp --model signs.fw --draw drawn.png").out
    report = run("evaluate signs.fw boxes.txt --json --scale-factor 1.3").out
    assert json.loads(report)["average_precision"] > 0.5
    assert "needs a cascade" in run("train-detector boxes.txt --model hough -o signs.xml", 1).err


def yolo_set(**splits):
    """The scenes of these numbers in each split, four signs a scene, and a demo beside them."""
    for split, numbers in splits.items():
        for folder in ("images", "labels"):
            Path(f"set/{split}/{folder}").mkdir(parents=True)
        for number in numbers:
            image, boxes = scenes()[0][number], np.array(scenes()[1][number], float)
            write_image(f"set/{split}/images/{number}.bmp", image)
            boxes[:, :2] += boxes[:, 2:] / 2
            rows = np.insert(boxes / (image.shape[1::-1] * 2), 0, 0, axis=1)
            np.savetxt(f"set/{split}/labels/{number}.txt", rows)
    entries = "".join(f"{split}: ../{split}/images\n" for split in splits)
    Path("set/data.yaml").write_text(f"{entries}names: [sign]")
    write_image("set/demo.bmp", scenes()[0][0])


@pytest.mark.parametrize(
    "model",
    [QUICK, "--model hough --set n_estimators=1 --set n_samples=2000 --set n_candidates=9"],
    ids=["cascade", "hough"],
)
def test_train_is_learned_val_is_held_out_and_test_is_scored(run, model):
    yolo_set(train=range(4), val=[4, 5], test=[6])
    result = run(f"train-detector set -o a.fw {model}")
    assert "split train, and holding out val" in result.err and "val held out" in result.out
    facts = fw.load("a.fw").training_
    assert (facts["split"], facts["n_objects"], facts["n_held_out"]) == ("train", 16, 8)
    assert facts["hit_rate"] > 0.5 and facts["false_per_megapixel"] is not None
    result = run("evaluate a.fw set --scale-factor 1.5")
    assert result.out.split()[:4] == ["Split", "test", "Images", "1"] and not result.err
    report = json.loads(run("evaluate a.fw set --split val --json --scale-factor 1.5").out)
    assert (report["split"], report["n_objects"]) == ("val", 8)


def test_nothing_of_val_is_learned():
    yolo_set(train=range(4), val=[4, 5])
    settings = {"n_estimators": 1, "n_samples": 2000, "n_candidates": 9, "random_state": 0}
    found = []
    for number in (4, 8):  # the second val split shows something else
        write_image("set/val/images/4.bmp", scenes()[0][number])
        with pytest.warns(UserWarning, match="Left out 2 background"):
            detector = fw.HoughForestDetector(**settings).fit("set", backgrounds="set/val/images")
        learned = detector.__getstate__()["learned"]
        found.append([learned["voter"], learned["second_stage"]["heads"]])
    np.testing.assert_equal(*found)


def test_python_chooses_the_split_and_the_class():
    yolo_set(train=range(3), val=[4])
    detector = fw.CascadeDetector(n_stages=1, n_positives=300, n_negatives=300, random_state=0)
    facts = detector.fit("set/data.yaml", label="sign", split="all").training_
    assert (facts["n_objects"] + facts["n_held_out"], facts["held_out_split"]) == (16, None)
    facts = detector.set_params(validation_fraction=0).fit("set").training_
    assert (facts["n_objects"], facts["n_held_out"]) == (12, 0)
    assert fw.evaluate(detector, "set", scale_factor=2)["split"] == "val"
    assert (
        fw.evaluate(detector, "set", split="train", label="sign", scale_factor=2)["n_images"] == 3
    )
    with pytest.raises(ValueError, match="no test split; choose with split= among train, val"):
        fw.evaluate(detector, "set", split="test")
    with pytest.raises(ValueError, match="label= is for a file or folder"):
        detector.fit(*scenes(), label="sign")


def test_createsamples_cuts_from_the_train_split(run):
    yolo_set(train=range(3), val=[4])
    command = "createsamples -info set -vec pos.vec"
    assert "split train.\nWrote 12 sample" in run(command).err
    assert "Wrote 4 sample" in run(f"{command} -split val").err
    assert "choose with --split among" in run(f"{command} -split test", 1).err
