"""What all exports share: the trees, their input matrix, and the legend of its columns."""

from typing import Any

import numpy as np

from .._data.checks import is_sparse
from .._estimator import model_of
from .._models.base import NoTreeEnsembleError, TableModel
from .._models.tree_ensemble import TreeEnsemble


def to_matrix(model: Any, X: Any) -> np.ndarray:
    """Encode rows as the matrix of numbers that a model's exports take.

    A category becomes its position among the training categories, a date its seconds since 1970,
    and a missing value or an unseen category NaN. Gradient boosting adds the columns that it
    derives from categories: Treelite needs them, and ONNX works them out itself.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood model of tables.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        Anything that `model.predict` takes.

    Returns
    -------
    ndarray of shape (n_samples, n_columns)
        Dense, C-contiguous and float64. The table's own columns come first.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier(categorical_features=[0]).fit([["a"], ["b"]], [0, 1])
    >>> fw.export.to_matrix(tree, [["b"], [None]]).tolist()
    [[1.0], [nan]]
    """
    matrix = model_of(model, TableModel).extended(X.toarray() if is_sparse(X) else X)
    return np.ascontiguousarray(matrix, np.float64)


def tree_ensemble_of(estimator: Any, refusal: str) -> TreeEnsemble:
    """`refusal`, such as "ONNX cannot hold", begins the error for a model that is none."""
    try:
        return model_of(estimator, TableModel).tree_ensemble()
    except NoTreeEnsembleError as error:
        raise ValueError(f"{refusal} this {type(estimator).__name__}: {error}.") from None


def legend_of(model: TableModel) -> dict[str, Any]:
    """All that a program without Fernwood needs to make that matrix and to name the classes."""
    schema = model.schema
    columns = [
        {"name": name, "kind": kind}
        | ({"levels": categories} if kind == "category" else {})
        | ({"unit": schema.units[name]} if name in schema.units else {})
        for name, kind, categories in zip(
            schema.labels, schema.kinds, schema.categories, strict=True
        )
    ]
    targets: list[dict[str, Any]] = [{"name": name} for name in model.targets.names]
    for target, classes in zip(targets, model.targets.classes, strict=False):  # if it has any
        target["classes"] = plain_labels(classes).tolist()
    if model.decision.threshold is not None:
        positive = targets[0]["classes"][model.positive]
        targets[0] |= {"positive": positive, "threshold": model.decision.threshold}
    return {"format": 1, "columns": columns, "targets": targets}


def legend_with_lookups(model: TableModel) -> dict[str, Any]:
    """For a format that takes the derived columns too."""
    legend, labels = legend_of(model), model.schema.labels
    for columns, keys, values in model.lookups():
        # Among the columns, where a program that knows no lookups will fail, and not skip them.
        name = f"lookup of {' & '.join(labels[column] for column in columns)}"
        # As text, since Treelite's parser of JSON changes the last bit of some numbers.
        table = {"of": columns, "keys": keys.tolist(), "values": values.astype(str).tolist()}
        legend["columns"].append({"name": name, "kind": "lookup"} | table)
        legend["format"] = 2
    return legend


def plain_labels(classes: np.ndarray) -> np.ndarray:
    """Numbers and flags stay as they are; anything else is text."""
    return classes if classes.dtype.kind in "biuf" else np.array(list(map(str, classes)), object)
