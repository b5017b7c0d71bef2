"""`fw.evaluate`: a model's scores on data whose answers are known."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, cast

from .._estimator import Estimator, model_of
from .._text import Report


class _Options(TypedDict, total=False):
    interval: float | None
    positive: Any
    verbose: int
    instances: bool
    min_overlap: float
    false_counts: Sequence[int]
    labels: Any
    label: str | Sequence[str] | None
    split: str | None
    image_folder: str | os.PathLike[str] | None
    min_size: int | tuple[int, int] | None
    max_size: int | tuple[int, int] | None
    threshold: float | None
    scale_factor: float
    angles: Sequence[float] | None
    channel_order: Literal["rgb", "bgr"]


def evaluate(model: Any, X: Any, y: Any = None, **options: Unpack[_Options]) -> Report:
    """Score a model on labelled rows, on images and their boxes, or on labelled pixels.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood model of tables, classifier of images or sequences, detector or pixel
        forest. Or a fitted scikit-learn pipeline, search or other wrapper around a model of tables
        or a classifier.
    X : array-like, data frame, list of images or path
        The rows, of shape (n_samples, n_features). For a detector, a list of images, or a file or
        folder of boxes. For the other models, what their `fit` takes.
    y : array-like, list or path, default=None
        The true targets, of shape (n_samples,) or (n_samples, n_outputs). For a detector, each
        image's (n, 4) boxes, or None if `X` holds them. For a pixel forest, the labels.
    **options : dict
        A model of tables takes:

        - `threshold` and `positive`: a probability and a class, to overrule a classifier's own.
          One of images or sequences takes only `positive`.
        - `interval`: a share such as 0.9, to score a regressor's `predict_interval` too.

        Models of images take `verbose`, and a classifier of them `split` and `channel_order`.
        A pixel forest takes `instances`: whether the labels number the objects, by default as in
        its `fit`. A detector also takes:

        - `labels`: with lists, the classes of each image's boxes.
        - `min_overlap=0.5`: the intersection over union at which a detection matches a box.
        - `false_counts=(10, 50)`: the numbers of false detections at which to give the recall.
        - `label`, `split` and `image_folder`, for a file or folder of boxes. `label` names the
          class or classes to score. The split is test by default, or else val.
        - The arguments of its `detect`.

    Returns
    -------
    dict
        Plain values, which print as text. `fernwood evaluate --json` has the same keys.

    See Also
    --------
    describe : A model's settings, size and columns.
    report : Scores, errors and importances on a page of HTML.

    Notes
    -----
    The keys depend on the model.

    - Classifiers: `n_rows`, `roc_auc`, `average_precision`, `log_loss`, `brier`, `accuracy`,
      `balanced_accuracy`, and those six for a `constant_guess`; `positive`, `threshold`, and
      `thresholds` (each with `threshold`, `flagged`, `precision`, `recall`, `f1`); `classes` (each
      with `label`, `n_rows`, `precision`, `recall`, `roc_auc`, `average_precision`) and `confusion`
      (true by predicted; None past 1,000 classes). ROC AUC and average precision are those of the
      positive one of two classes, the mean over up to 30, and else None.
    - Regressors: `n_rows`, `r2`, `rmse`, `mae`; if asked, `interval`, `coverage`, `mean_width`,
      `median_width`.
    - Several outputs: `targets`, and one of the above for each in `outputs`.
    - Detectors: `split`, `n_images`, `min_overlap`, `threshold`, `recall_at_false`,
      `unknown_classes` and `classes` (each with `label`). Overall and for each class: `n_objects`;
      at the threshold `n_detections`, `n_correct`, `n_false`, `precision`, `recall`, `f1`,
      `count_error`; over all thresholds `ap50`, `ap75`, `mean_ap` (COCO's rule),
      `average_precision` (VOC's), `best_f1`, `best_threshold`, `curve`.
    - Classifiers of images and of sequences: as classifiers, and the 24 surest `mistakes` (each
      with `index`, `file`, `true`, `predicted`, `probability`).
    - Pixel forests: `n_images`, `n_pixels`, `accuracy`, `mean_iou` and `classes` (each with
      `label`, `n_pixels`, `iou`, `precision`, `recall`). With numbered objects also `n_objects`,
      `n_found`, `object_precision`, `object_recall`, `object_f1`, `count_error` (the mean for an
      image) and `relative_count_error`.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeRegressor().fit([[1], [2]], [1, 2])
    >>> fw.evaluate(tree, [[1], [2]], [1, 4])["mae"]
    1.0
    """
    if not isinstance(model, Estimator):
        from .wrappers import unwrapped

        model, transform = unwrapped(model)
        X = transform(X)
    kind = model_of(model).kind if isinstance(model, Estimator) else "table"  # or a wrapper
    # Each is imported only if needed, as the readers of images are slow to load.
    if kind == "detector":
        from .detection import evaluate_detector

        return evaluate_detector(model, X, y, **options)
    if kind == "segmenter":
        from .segmentation import evaluate_segmenter

        return evaluate_segmenter(model, X, y, **cast(Any, options))
    if kind in ("image classifier", "sequence classifier"):
        from .classification import ScoredExamples

        positive = options.pop("positive", None)
        return ScoredExamples.of(model, X, y, **options).scores(positive)
    from .table_scores import evaluate_on_table

    return evaluate_on_table(model, X, y, **options)
