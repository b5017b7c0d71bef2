"""How good a model is on data whose answers are known."""

from typing import Any

from .result import Report


def evaluate(model: Any, X: Any, y: Any = None, **options: Any) -> Report:
    """Score a model on labelled rows, or a detector on images and their boxes.

    The result is a dict that prints as text.
    A classifier gets `accuracy`, `balanced_accuracy`, `log_loss`, `classes` and `confusion`; a
    regressor `r2`, `rmse` and `mae`. With several outputs, these are listed under `outputs`.
    A detector gets `precision`, `recall`, `average_precision`, `recall_at_false` and a `curve`; it
    takes `min_overlap`, `false_counts` and the arguments of its `detect` as `options`, and with a
    file or folder of boxes `label`, `split` (by default test, or else val) and `image_folder`.
    A pixel forest takes what its `fit` does, and gets `accuracy`, `mean_iou` and `classes`.

    >>> from fernwood import DecisionTreeRegressor
    >>> evaluate(DecisionTreeRegressor().fit([[1], [2]], [1, 2]), [[1], [2]], [1, 4])["mae"]
    1.0
    """
    if hasattr(model, "detect"):
        from .detection import evaluate_detector

        return evaluate_detector(model, X, y, **options)
    if hasattr(model, "joints"):
        from .segmentation import evaluate_segmenter

        return evaluate_segmenter(model, X, y, **options)
    from .table_scores import evaluate_on_rows  # which imports scikit-learn

    if y is None:
        raise TypeError("evaluate needs the true targets, y.")
    if options:
        raise TypeError(f"evaluate takes {min(options)!r} only for a detector.")
    return evaluate_on_rows(model, X, y)
