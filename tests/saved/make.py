"""Writes the missing files of the current format. Never redo one that has been released."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble

import fernwood as fw
from fernwood._io.state import FORMAT_VERSION

FAMILIES = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "Bagging"]
KINDS = [family + task for family in FAMILIES for task in ("Classifier", "Regressor")]
KINDS.append("RandomFernsClassifier")
KINDS += ["BoostingClassifier", "AdaBoostClassifier", "AdaBoostRegressor"]
BOOSTERS = ["GradientBoosting", "HistGradientBoosting"]
KINDS += [family + task for family in BOOSTERS for task in ("Classifier", "Regressor")]
KINDS += ["ConvertedClassifier", "ConvertedRegressor"]
KINDS += [
    "RANSACRegressor",
    "KeypointFerns",
    "CascadeDetector",
    "HoughForestDetector",
    "PixelForest",
    "ImageClassifier",
    "SequenceClassifier",
]
# Each stores its members in another way.
VARIANTS = {
    "RandomForestRegressor-quantiles": {"quantiles": True, "criterion": "absolute_error"},
    "CascadeDetector-haar": {"features": "haar", "haar_shapes": "tilted", "max_depth": 2},
    "PixelForest-volumes": {"spatial_dims": 3, "entangled": True, "spacing": (2, 1, 1)},
    "PixelForest-colours": {"entangled": True},
    "PixelForest-scales": {"upright": False},
    "PixelForest-light": {"n_scales": 2},  # it follows the light of new images
    "PixelForest-instances": {"upright": False, "spatial_dims": 3, "spacing": (2, 1, 1)},
    "PixelForest-depth": {"features": "depth", "entangled": True},
    "CascadeDetector-deep": {"window": (20, 16)},  # of 16-bit images
    "CascadeDetector-lbp": {"features": "lbp"},
    "CascadeDetector-classes": {},  # with two windows and a second stage
    "CascadeDetector-sizes": {},  # it knows the size of its training scenes
    "HoughForestDetector-classes": {},
    "BoostingClassifier-trees": {
        "estimator": fw.DecisionTreeClassifier(max_depth=2),
        "flavor": "logit",
    },
    "BoostingClassifier-shapes": {"estimator": fw.learners.RandomGaussians(20), "flavor": "weight"},
    "BoostingClassifier-histograms": {"flavor": fw.flavors.KL(n_bins=4)},
    "BoostingClassifier-ferns": {"flavor": "reweight"},
    "BoostingClassifier-majorities": {"flavor": "schapire"},
    "BoostingClassifier-models": {"estimator": fw.ExtraTreesClassifier(2, max_depth=2)},
    "GradientBoostingRegressor-intervals": {"loss": "gamma", "quantiles": True, "n_members": 2},
    "GradientBoostingClassifier-decided": {"n_members": 2, "n_iter_no_change": 2},
    "RandomForestClassifier-decided": {},
    "ConvertedClassifier-lightgbm": {},
    "ConvertedRegressor-xgboost": {},
    "RandomForestClassifier-counted-decided": {},  # with counts of its out-of-bag rows
    "RANSACRegressor-tree": {"estimator": fw.DecisionTreeRegressor(max_depth=2), "min_samples": 24},
}


@functools.cache
def table():
    row = np.arange(48)
    X = pd.DataFrame(
        {
            "size": np.where(row % 7 == 0, np.nan, row * 37 % 48 / 10),
            "colour": np.array(["red", "green", "blue", "grey", None], object)[row % 5],
            "day": np.datetime64("2024-01-01") + row * 11 % 48,
        }
    )
    values = X["size"].fillna(9) + row % 5 % 2 * 3 + row * 11 % 48 / 20
    labels = pd.Series(np.array(["low", "middle", "high"])[np.digitize(values, [3, 6])])
    return X, {"Classifier": labels.rename("level"), "Regressor": values.rename("value")}


def flat_target():
    blocks = np.random.RandomState(0).randint(0, 256, (16, 20))  # a stream that never changes
    return blocks.astype(np.uint8).repeat(8, axis=0).repeat(8, axis=1)


def picture_for(detector):
    return flat_target() if detector.window is None else flat_target().astype(np.uint16) * 7 + 900


def columns_for(model):
    X = table()[0]
    if isinstance(model, fw.ConvertedClassifier | fw.ConvertedRegressor):
        return X[list(model.feature_names_in_)]
    is_linear = isinstance(model, fw.RANSACRegressor) and model.estimator is None
    return X[["size", "day"]].fillna({"size": 2.0}) if is_linear else X


def pixels_for(model):
    """An image and its labels."""
    blocks = flat_target()[:48:2, :64:2]
    if model.spatial_dims == 3:
        volume = np.stack([blocks, blocks[::-1], blocks[:, ::-1]] * 2) * 3.5
        return volume, (volume // 300).astype(int)
    if model.features == "depth":
        return (blocks > 50) * (blocks + 900.0), blocks // 90
    return np.dstack([blocks, blocks[::-1], blocks[:, ::-1]]), blocks // 90 * 7


def examples_for(model):
    """Six images or sequences of several sizes, and their labels."""
    parts = [flat_target()[n : 20 + 3 * n, 4 * n : 9 * n + 30] for n in range(6)]
    if isinstance(model, fw.ImageClassifier):
        return [np.dstack([one, one[::-1], one // 2]) for one in parts], list("abcabc")
    return [np.where(one == one[0, 0], np.nan, one)[:9:8] for one in parts], list("abcabc")


def converted(kind):
    """One is a forest, and the others are boosted, with categories."""
    X, targets = table()
    if kind == "ConvertedRegressor":
        forest = ensemble.RandomForestRegressor(3, max_depth=4, random_state=0)
        return fw.convert(forest.fit(X[["size"]], targets["Regressor"]))
    X = X[["size", "colour"]].astype({"colour": "category"})
    if kind.endswith("xgboost"):
        from xgboost import XGBRegressor

        counts = XGBRegressor(n_estimators=3, objective="count:poisson", enable_categorical=True)
        return fw.convert(counts.fit(X, targets["Regressor"]))
    if kind.endswith("lightgbm"):
        from lightgbm import LGBMClassifier

        small = LGBMClassifier(n_estimators=3, min_child_samples=3, min_data_per_group=1)
        return fw.convert(small.fit(X, targets["Classifier"].replace("middle", "high")))
    booster = ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3)
    return fw.convert(booster.fit(X, targets["Classifier"]), target="level")


def of_two_classes(kind):
    boxes = [[[x, y, 24, 24], [x, y + 40, 48, 16]] for x in range(8, 100, 16) for y in (8, 56)]
    quick = {"n_stages": 4, "n_positives": 200, "n_negatives": 200}
    if kind.startswith("Hough"):
        quick = {"n_estimators": 2, "n_samples": 500, "max_depth": 6}
    detector, count = getattr(fw, kind)(random_state=0, **quick), len(boxes)
    return detector.fit([flat_target()] * count, boxes, labels=[["square", "bar"]] * count)


def answers(model):
    if isinstance(model, fw.ImageClassifier | fw.SequenceClassifier):
        shares = model.predict_proba([one[:, 3:] for one in examples_for(model)[0]])
        return {
            "labels": [*model.classes_.tolist(), model.held_out_score_],
            "shares": shares.ravel().tolist(),
        }
    if isinstance(model, fw.PixelForest):
        shares = model.predict_proba(np.flip(pixels_for(model)[0], 1))
        return {"labels": model.classes_.tolist(), "predictions": shares.ravel()[::7].tolist()}
    if isinstance(model, fw.KeypointFerns):
        outline = model.locate(np.pad(np.rot90(flat_target()), 40)).outline
        return {"keypoints": model.keypoints_.ravel().tolist(), "outline": outline.ravel().tolist()}
    if isinstance(model, fw.CascadeDetector | fw.HoughForestDetector):
        found = model.detect(picture_for(model), threshold=-np.inf)
        return {
            "labels": [
                getattr(model, "features_", ""),
                *model.window_,
                model.training_["stop_reason"],
                *(found.labels.tolist() if len(model.classes_) > 1 else ()),
            ],
            "boxes": found.boxes.ravel().tolist(),
            "scores": [model.threshold_, *found.scores.tolist()],
        }
    X = columns_for(model)
    is_classifier = hasattr(model, "classes_")
    return {
        "labels": [
            *model.feature_names_in_,
            *getattr(model, "classes_", ()),
            getattr(model, "max_depth", None),
        ],
        **({"decided": model.predict(X).tolist()} if getattr(model, "threshold_", None) else {}),
        "predictions": (model.predict_proba if is_classifier else model.predict)(X)
        .ravel()
        .tolist(),
        "samples": [int(rows.sum()) for rows in getattr(model, "estimators_samples_", ())],
        "intervals": model.predict_interval(X).ravel().tolist()
        if getattr(model, "quantiles", False)
        else [],
        "leaves": model.apply(X).ravel().tolist() if hasattr(model, "apply") else [],
        "importances": list(getattr(model, "feature_importances_", ())),
        "out_of_bag": [getattr(model, "oob_score_", 0), *getattr(model, "oob_importances_", ())],
    }


def write(model, stem):
    stem.parent.mkdir(exist_ok=True)
    fw.save(model, stem.with_suffix(".fw"))
    stem.with_suffix(".pickle").write_bytes(pickle.dumps(model))
    stem.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    targets = table()[1]
    for file in [*KINDS, *VARIANTS]:
        stem, kind = Path(__file__).parent / f"v{FORMAT_VERSION}" / file, file.partition("-")[0]
        if stem.with_suffix(".fw").exists():
            continue
        if kind.startswith("Converted"):
            write(converted(file), stem)
            continue
        if file.endswith(("Detector-classes", "Detector-sizes")):
            write(of_two_classes(kind), stem)
            continue
        model = getattr(fw, kind)(random_state=0, **VARIANTS.get(file, {}))
        wanted = {"max_depth": 4, "n_estimators": 4, "n_tests": 4}
        if kind.startswith("RandomForest"):
            wanted |= {"oob_score": True, "oob_importance": True}
        if kind.startswith("Hist"):
            wanted |= {"max_iter": 4, "min_samples_leaf": 5, "early_stopping": True}
        if kind == "BaggingRegressor":  # members that are models of their own, not one forest
            wanted |= {"estimator": fw.ExtraTreesRegressor(2, max_depth=2), "max_features": 2}
        data = (
            columns_for(model),
            targets["Classifier" if kind.endswith("Classifier") else "Regressor"],
        )
        if kind == "KeypointFerns":
            wanted, data = {"n_keypoints": 60, "n_estimators": 12, "n_tests": 5}, (flat_target(),)
        if kind in ("ImageClassifier", "SequenceClassifier"):
            data = examples_for(model)
        if kind == "PixelForest":
            wanted, data = {"max_depth": 6, "n_estimators": 2}, pixels_for(model)
        if kind.endswith("Detector"):
            wanted = {"n_stages": 3, "n_positives": 300, "n_negatives": 300}
            wanted |= {"n_estimators": 2, "n_samples": 1000} if kind[0] == "H" else {}
            data = [picture_for(model)[40:72, 40:80]], None, [picture_for(model).T]
        model.set_params(**{name: wanted[name] for name in wanted if name in model.get_params()})
        model.fit(*data, **{"instances": True} if file.endswith("-instances") else {})
        if file.endswith("-decided"):
            model.calibrate().set_threshold("recall=0.9", positive="middle")
        write(model, stem)
