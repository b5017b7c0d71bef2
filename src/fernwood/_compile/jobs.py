"""Small jobs that between them call every kernel, with each type of argument that it is given.

Only running a job tells those types, so no list of signatures has to be kept up to date.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import fernwood as fw

from .._data.training_set import DistantSet, InputSpec
from .._engine.detection.search import Proposals
from .._engine.gradient_boosting.distant.host import Host
from .._engine.gradient_boosting.distant.table import DistantTable
from .._engine.text.cells import LANES, Texts
from .._engine.text.dates import read_dates
from .._engine.text.floats import read_floats, write_floats
from .._engine.text.records import Records, join_records, split_records
from .._estimator import model_of
from .._models.base import TableModel
from .._models.detector import DetectorModel
from .._models.explainer import Explainer


def _table(n_rows: int = 600) -> tuple[np.ndarray, np.ndarray]:
    """Numbers with gaps, a last column of categories, and a target that depends on both."""
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(n_rows, 3)), random.integers(0, 40, n_rows)]
    y = X[:, 0] + X[:, 3] % 3 + random.normal(size=n_rows) / 4
    X[::9, 1] = np.nan
    return X, y


def _picture() -> np.ndarray:
    blocks = np.random.default_rng(0).integers(0, 256, (16, 20), np.uint8)
    return blocks.repeat(8, axis=0).repeat(8, axis=1)


def _use(model: Any, X: Any, y: np.ndarray) -> Any:
    model.set_params(random_state=0, n_jobs=1).fit(X, y)
    model.predict(X)
    model.predict(X[:1])
    model.predict(X[:2])
    return model


def _classification_forests() -> None:
    X, y = _table()
    for classes in (y > 1, np.digitize(y, [0, 2])):
        forest = fw.RandomForestClassifier(30, oob_score=True, oob_importance=True)
        _use(forest.set_params(categorical_features=[3]), X, classes).apply(X)
        _use(fw.DecisionTreeClassifier(), X, classes).decision_path(X)
    X = np.random.default_rng(0).random((len(y), 20))  # so wide that one tree predicts without bins
    _use(fw.DecisionTreeClassifier(), X, y > 1).apply(X)
    _csv_text()


def _csv_text() -> None:
    """What `fernwood predict` needs beside a model."""
    cells = [Texts.of(["a"]), write_floats(np.ones(1), ".")]
    text = join_records(cells, np.zeros((2, 1), bool), ",").tobytes()
    records, _ = split_records(text + bytes(LANES), len(text), 1, ",", 2, Records.empty(9, 1, 2))
    for read in (Texts.distinct, read_floats, read_dates):
        read(records.column(0))


def _regression_forests() -> None:
    X, y = _table()
    forest = fw.RandomForestRegressor(30, oob_score=True, quantiles=True, categorical_features=[3])
    _use(forest, X, y).predict_interval(X)
    # Over 65,535 thresholds on a column need wider bins, and as many leaves wider nodes.
    X, y = _table(100_000)
    for trees, rows in (
        (fw.DecisionTreeRegressor(), X[:, :1]),
        (fw.DecisionTreeRegressor(), X[:, :3]),  # predicts without bins
        (fw.RandomForestRegressor(3, max_samples=0.5), X[:, :1]),
        (fw.RandomForestRegressor(2, bootstrap=False), X[:, :3].round(2)),
    ):
        _use(trees, rows, y).apply(rows[:99])


def _detection() -> None:
    colour = np.dstack([_picture()] * 3)
    fw.face_detector().detect(colour, threshold=-np.inf)
    fw.face_detector().detect(_picture(), threshold=-np.inf)
    # These pictures show no face, so the second stage is given one.
    face = Proposals.of([(np.array([[0.0, 0, 99, 99]]), np.full(1, 1e9))])
    second_stage = model_of(fw.face_detector(), DetectorModel).second_stage
    assert second_stage
    second_stage.refine(_picture()[None], face, 1)


def _gradient_boosting() -> None:
    X, y = _table()
    X = np.c_[X, X[:, 3] % 2, X[:, 3] % 3]  # of few values, which are bundled
    _use(fw.GradientBoostingRegressor(categorical_features=[3]), X, y).predict_interval(X)
    X, y = _table(30_000)  # is shared among threads
    for classes in (y > 1, np.digitize(y, [0, 2])):
        model = fw.GradientBoostingClassifier(n_estimators=30, random_state=0, n_jobs=2)
        model.fit(X, classes).predict(X)
        model.predict(X[:1])
        next(model.staged_predict(X[:2]))


def _gradient_boosting_on_a_cluster() -> None:
    """With one host, in this process."""
    X, y = _table()
    host, data = Host(X, 0, 1), InputSpec("", False, False, False, None, None).read(X, y, None)
    table: Any = DistantTable(lambda name, calls: [getattr(host, name)(*calls[0])], [0, len(y)], 4)
    fw.GradientBoostingRegressor(n_estimators=2).fit(DistantSet(*data._replace(X=table)), None)


def _boosting() -> None:
    X, y = _table()
    for flavor in fw.flavors.BY_NAME:
        _use(fw.BoostingClassifier(n_estimators=6, flavor=flavor), X, y > 1)
    _use(fw.BoostingClassifier(n_estimators=6, categorical_features=[3]), X, np.digitize(y, [0, 2]))
    for learner in (fw.learners.RandomProjections(9), fw.learners.RandomGaussians(9)):
        _use(fw.BoostingClassifier(learner, n_estimators=2), X, y > 1)
    X, y = _table(120_000)  # is summed in parts
    _use(fw.BoostingClassifier(n_estimators=2), X, y > 1)


def _boosted_trees_and_ferns() -> None:
    X, y = _table()
    _use(fw.BoostingClassifier(fw.DecisionTreeClassifier(max_depth=2), n_estimators=2), X, y > 1)
    _use(fw.AdaBoostRegressor(n_estimators=2), X, y)
    _use(fw.BaggingClassifier(n_estimators=2, max_samples=0.5, bootstrap=False), X, y > 1)
    _use(fw.RandomFernsClassifier(), X, y > 1)


def _ransac() -> None:
    random = np.random.default_rng(0)
    points, noise = random.uniform(1, 9, (200, 3)), random.normal(size=(200, 2)) / 100
    points[:, 1] += 9 * random.random(200)
    src, dst = points[:, :2] / points[:, 2:], (points[:, :2] + 1) / (points[:, 2:] + 1) + noise
    flat = src * 2 + noise
    x = points[:, 0]
    for threshold in (None, 0.1):
        fw.ransac.homography(src, flat, threshold=threshold, random_state=0)
        fw.ransac.affine(src, flat, threshold=threshold, random_state=0)
        fw.ransac.fundamental(src, dst, threshold=threshold, random_state=0)
        fw.ransac.line(np.c_[x, x] + noise, threshold=threshold, random_state=0)
        fw.ransac.circle(np.c_[np.sin(x), np.cos(x)] + noise, threshold=threshold, random_state=0)
        fw.ransac.plane(np.c_[src, noise[:, 0]], threshold=threshold, random_state=0)
    fw.ransac.affine(src, flat, quality=x, random_state=0)
    _use(fw.RANSACRegressor(), points, x + noise[:, 0])
    _ransac_in_python()


def _ransac_in_python() -> None:
    """For a user's model, Python runs the loop and calls the kernels within it."""
    level = SimpleNamespace(
        sample_size=1,
        solve=lambda sample: sample[0, 0],
        residuals=lambda height, data: data[:, 0] - height,
        refine=lambda _, data, weights: np.average(data[:, 0], weights=weights),
    )
    random = np.random.default_rng(0)
    heights = np.r_[random.normal(size=150), random.uniform(-99, 99, 50)][:, None]
    for threshold in (None, 3.0):
        fw.ransac.fit(level, heights, threshold=threshold, random_state=0)


def _poses() -> None:
    random, camera = np.random.default_rng(0), np.eye(3)
    points = random.uniform(1, 9, (200, 3))
    moved = points + 1 + random.normal(size=points.shape) / 1000
    src, dst = points[:, :2] / points[:, 2:], moved[:, :2] / moved[:, 2:]
    for threshold in (None, 0.01):
        fw.ransac.essential(src, dst, camera, threshold=threshold, random_state=0)
        fw.ransac.pose(points, dst, camera, threshold=threshold, random_state=0)
        fw.ransac.rigid(points, moved, threshold=threshold, random_state=0)
    fw.ransac.find_all(fw.ransac.rigid, points, moved, random_state=0)


def _pixel_forests() -> None:
    image = _picture()[:48:2, :64:2]
    for features, pixels in (("intensity", np.dstack([image] * 3)), ("depth", image + 900.0)):
        forest = fw.PixelForest(features, entangled=True, n_estimators=3, random_state=0)
        forest.fit(pixels, image // 90).predict(pixels)
    for upright in (False, True):  # whichever validation would choose
        fw.PixelForest(upright=upright, n_estimators=6).fit(image, image // 90).predict(image)


def _train_detector(detector: Any) -> None:
    picture = _picture()
    detector.set_params(random_state=0).fit([picture[40:72, 40:80]], None, [picture.T])
    detector.detect(picture, angles=[0, 20])


def _cascades() -> None:
    for features in ("channels", "haar", "lbp"):
        _train_detector(fw.CascadeDetector(features, n_stages=2, n_positives=200, n_negatives=200))
    fw.opencv.groupRectangles([[0, 0, 9, 9]] * 2, 1)


def _hough_forests_and_keypoints() -> None:
    _train_detector(fw.HoughForestDetector(n_estimators=2, n_samples=1000))
    ferns = fw.KeypointFerns(n_keypoints=60, n_estimators=12, n_tests=5, random_state=0)
    ferns.fit(_picture()).locate(np.pad(_picture(), 40))


def _images_and_sequences() -> None:
    tiles, labels = _picture().reshape(16, 32, 40), np.arange(16) % 2
    _use(fw.ImageClassifier(), np.stack([tiles, tiles[::-1], tiles], axis=-1), labels)
    signals = np.random.default_rng(0).normal(size=(300, 2, 40))
    _use(fw.SequenceClassifier(), signals, np.arange(300) % 3)


def _sparse_tables() -> None:
    from scipy.sparse import csr_array

    X, y = _table()
    _use(fw.RandomForestClassifier(2), csr_array(np.nan_to_num(X).clip(0)), y > 1)
    rows = np.arange(len(y))
    wide = csr_array((y, (rows, 20 * rows)))  # large and empty enough to be fitted as it is
    _use(fw.RandomForestClassifier(2), wide, y > 1)
    _use(fw.RandomForestRegressor(2), wide, y)
    _other_criteria(wide, y)


def _other_criteria(X: Any, y: np.ndarray) -> None:
    _use(fw.RandomForestRegressor(2, criterion="absolute_error"), X, y)
    _use(fw.RandomForestClassifier(2, monotonic_cst=np.ones(X.shape[1])), X, y > 1)


def _criteria_and_explanations() -> None:
    from sklearn.inspection import partial_dependence

    X, y = _table()
    _other_criteria(X := np.nan_to_num(X), y)
    tree = _use(fw.DecisionTreeRegressor(max_depth=3), X, y)
    partial_dependence(tree, X, [0], method="recursion")
    Explainer(model_of(tree, TableModel)).values(X[:1])  # `explain` itself needs an extra


# The most wanted come first.
JOBS: dict[str, Callable[[], None]] = {
    "classification forests": _classification_forests,
    "gradient boosting": _gradient_boosting,
    "detection": _detection,
    "regression forests": _regression_forests,
    "boosting": _boosting,
    "RANSAC": _ransac,
    "boosted trees and ferns": _boosted_trees_and_ferns,
    "pixel forests": _pixel_forests,
    "camera poses and several models": _poses,
    "classifiers of images and sequences": _images_and_sequences,
    "cascade training": _cascades,
    "Hough forests and keypoints": _hough_forests_and_keypoints,
    "forests on sparse tables": _sparse_tables,
    "other criteria and explanations": _criteria_and_explanations,
    "gradient boosting on a cluster": _gradient_boosting_on_a_cluster,
}
COMMON_JOBS = list(JOBS)[:4]
