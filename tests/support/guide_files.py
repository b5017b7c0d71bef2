"""Small stand-ins for the files that the guides' commands name, and those commands."""

import json
import re
import shlex
import shutil
from fractions import Fraction
from pathlib import Path

import cv2
import joblib
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from support import classes, signs, targets

import fernwood as fw
from fernwood._io.images.video import writing_video

SAVED = Path(__file__).parents[1] / "saved" / "v1"


def commands_in(text):
    """All but the demo and those for a cluster, which have tests of their own."""
    blocks = "".join(re.findall(r"```(?:sh)?\n(fernwood .*?|pip .*?)```", text, re.DOTALL))
    lines = re.findall(r"^fernwood (?!demo).*", blocks.replace("\\\n", ""), re.MULTILINE)
    return [] if "--cluster" in blocks else [shlex.split(line, comments=True) for line in lines]


def write_all(folder):
    _write_tables(folder)
    _write_other_models(folder)
    _write_scenes(folder)
    _write_target(folder)
    for seed, split in enumerate(("train", "test")):
        classes.write_folders(folder / "fruit" / split, *classes.drawn(3, seed))
    shutil.copy(SAVED / "RandomForestClassifier.fw", folder / "model.fw")
    for name in ("detector.fw", "cars.fw"):
        shutil.copy(SAVED / "CascadeDetector-lbp.fw", folder / name)
    stock = shutil.copy(Path(cv2.data.haarcascades, "haarcascade_frontalface_default.xml"), folder)
    fw.export.to_opencv(fw.load(SAVED / "CascadeDetector-lbp.fw"), Path(stock).with_stem("face"))


def _write_tables(folder):
    random, row = np.random.default_rng(0), np.arange(120)
    table = pd.DataFrame({"age": random.uniform(18, 80, 120), "encounter_id": row})
    table["patient"] = table["patient_nbr"] = row // 2
    table["diag_1"] = table["diag_2"] = table["diag_3"] = row % 7
    table["discharge_disposition_id"] = row % 3
    is_yes = (table["age"] > 50) ^ (row % 11 == 0)  # with some noise, boosting stops early
    table["sold"] = table["income"] = table["readmitted"] = np.where(is_yes, "yes", "no")
    table.assign(age=table["age"] + 0.5).to_csv(folder / "last-month.csv", index=False)
    for name in ("sales", "new", "train", "test", "visits"):
        table.to_csv(folder / f"{name}.csv", index=False)
    orders = table[["age", "diag_1", "diag_2", "sold"]].assign(order_id=row)
    orders.to_excel(folder / "sales.xlsx", index=False)
    orders.drop(columns="sold").to_excel(folder / "new.xlsx", index=False)
    table.to_csv(folder / "visits.csv.gz", index=False)
    table.replace({"readmitted": {"yes": "<30"}}).to_csv(folder / "diabetic_data.csv", index=False)
    table.to_parquet(folder / "new.parquet")
    readings = pd.DataFrame({"amps": row / 10, "volts": row + random.normal(0, 0.1, 120)})
    readings.to_csv(folder / "readings.csv", index=False)


def _write_other_models(folder):
    table = pd.read_csv(folder / "train.csv")
    X, y = table[["age"]], table["sold"] == "yes"
    lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(X, y).booster_.save_model(
        folder / "churn.txt"
    )
    xgboost.XGBClassifier(n_estimators=2).fit(X, y).save_model(folder / "churn.ubj")
    joblib.dump(RandomForestClassifier(2).fit(X, y), folder / "forest.joblib")
    fw.save(fw.RandomForestClassifier(2).fit(X, y), folder / "visits.fw")


def _write_scenes(folder):
    images, boxes = signs.scenes()
    masks = [(image[..., 0] > image[..., 2]).astype(np.uint8) for image in images[:2]]
    for names, pictures in {
        "scenes": images,
        "holiday street photos new images test-images": images[:2],
        "masks test-masks": masks,
        "signs crops": signs.crops(),
        "streets empty": [photo[::2, ::2] for photo in signs.PHOTOS],
    }.items():
        for name in names.split():
            _write_pictures(folder / name, pictures)
    Image.fromarray(images[0]).save(folder / "slide.tif")
    Image.fromarray((masks[0] + 1) * (np.indices(masks[0].shape)[0] % 20 == 0)).save(
        folder / "strokes.png"
    )
    marks = [(f"scenes/{n}.png", *map(int, box)) for n, own in enumerate(boxes) for box in own]
    columns = ["file", "x", "y", "width", "height"]
    pd.DataFrame(marks[:4], columns=columns).to_csv(folder / "test-boxes.csv", index=False)
    lines = ["{} 1 {} {} {} {}\n".format(*mark) for mark in marks]
    (folder / "positives.txt").write_text("".join(lines))
    (folder / "bg.txt").write_text("empty/0.png\nempty/1.png\n")
    for file, label, some in (("instances", "stop sign", marks), ("boxes", "face", marks[:4])):
        coco = {
            "images": [{"id": name, "file_name": name} for name in sorted({m[0] for m in some})],
            "categories": [{"id": 1, "name": label}],
            "annotations": [{"image_id": m[0], "category_id": 1, "bbox": m[1:]} for m in some],
        }
        (folder / f"{file}.json").write_text(json.dumps(coco))
    _write_yolo_set(folder / "dataset", images, boxes)


def _write_yolo_set(folder, images, boxes):
    """Each object is marked as every class that a guide asks for."""
    names, splits = ["car", "helmet", "stop"], {"train": slice(8), "val": slice(8, None)}
    for split, part in splits.items():
        _write_pictures(folder / "images" / split, images[part])
        (labels := folder / "labels" / split).mkdir(parents=True)
        for number, (image, own) in enumerate(zip(images[part], boxes[part], strict=True)):
            own, size = np.array(own, float), image.shape[1::-1]
            shares = np.c_[(own[:, :2] + own[:, 2:] / 2) / size, own[:, 2:] / size]
            rows = [[label, *box] for box in shares for label in range(len(names))]
            np.savetxt(labels / f"{number}.txt", rows, "%g")
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {names}\n")


def _write_target(folder):
    scene = targets.scene_of(cover := targets.texture(0))
    Image.fromarray(cover).save(folder / "cover.jpg")
    _write_pictures(folder / "photographs", [scene])
    for name in ("clip.mp4", "street.mp4"):
        with writing_video(folder / name, Fraction(25)) as add:
            for number in range(3):
                add(np.dstack([scene] * 3), number / 25)


def _write_pictures(folder, pictures):
    folder.mkdir(parents=True)
    for number, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=1)
