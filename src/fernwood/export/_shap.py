"""`fw.explain`: the SHAP values of a `TreeEnsemble`, in the form that the shap library plots."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.schema import Schema
from .._estimator import model_of
from .._io.extras import needing
from .._models.base import TableModel
from .._models.explainer import Explainer, shown_values
from .._models.links import Link
from ._inputs import to_matrix

if TYPE_CHECKING:
    import shap

_SECONDS_A_YEAR = 365.2425 * 86_400


# With `list[Explanation]` in place of Any, type checkers would refuse `explain(...).values`.
def explain(model: Any, X: Any) -> "shap.Explanation | Any":
    """Compute exact SHAP values: how much each column of each row moves the model's answer.

    With `base_values`, a row's values add up to `predict` for a regressor, `predict_proba` for a
    tree, a forest or bagging, and `decision_function` for boosting. Under a Poisson, gamma or
    Tweedie loss they add up to the logarithm of `predict`. The algorithm is path-dependent
    TreeSHAP. It needs the extra `explain`.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood tree or forest, or bagged or boosted Fernwood trees.
    X : array-like or data frame of shape (n_samples, n_features)
        The rows to explain. Each visits every node, which takes milliseconds in a large forest.

    Returns
    -------
    shap.Explanation
        Its `values` have the shape (n_samples, n_features), and a last axis of classes or targets
        where the answer has one. A classifier of several targets gives a list of explanations.

    Raises
    ------
    ValueError
        If the model's answer is not a sum of trees. The message says why.

    Notes
    -----
    Gradient boosting derives numbers from categories. Their values go to the column that they come
    from, and half to each of a pair.

    Examples
    --------
    >>> import fernwood as fw
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> tree = fw.DecisionTreeRegressor().fit(X, [0, 2, 10, 12])
    >>> explanation = fw.explain(tree, [[1, 0]])
    >>> explanation.base_values.tolist(), explanation.values.round(9).tolist()
    ([6.0], [[5.0, -1.0]])
    """
    learned = model_of(model, TableModel)
    explainer = Explainer(learned)
    with needing("explain"):
        from shap import Explanation

    schema, targets, matrix = learned.schema, learned.targets, to_matrix(model, X)
    values, means = explainer.values(matrix), explainer.base_values
    matrix = matrix[:, : len(schema.kinds)]
    plotted, shown = _as_plotted(schema, matrix), _as_shown(schema, matrix)

    def explanation(values: np.ndarray, means: np.ndarray, names: Any) -> Any:
        return Explanation(
            values,
            base_values=np.repeat(means[None], len(matrix), axis=0),
            data=plotted,
            display_data=shown,
            feature_names=list(schema.labels),
            output_names=list(map(str, names)) if means.ndim else None,
        )

    if len(means) == 1 and explainer.link is not Link.MEAN:
        return explanation(values[..., 0], means[0], None)
    if not targets.classes:
        names = [name or f"y{index}" for index, name in enumerate(targets.names)]
        return explanation(values, means, names)
    starts = targets.class_starts[1:-1]
    by_target = np.split(values, starts, axis=2), np.split(means, starts)
    explanations = list(map(explanation, *by_target, targets.classes))
    return explanations if len(explanations) > 1 else explanations[0]


def _as_plotted(schema: Schema, matrix: np.ndarray) -> np.ndarray:
    """The matrix with dates in years, which can be read off an axis."""
    return np.where(np.array(schema.kinds) == "date", 1970 + matrix / _SECONDS_A_YEAR, matrix)


def _as_shown(schema: Schema, matrix: np.ndarray) -> np.ndarray | None:
    """The matrix with its categories and dates, for labels. shap gives each text a tick."""
    if set(schema.kinds) == {"number"}:
        return None
    shown, is_category = shown_values(schema, matrix), np.array(schema.kinds) == "category"
    shown[np.isnan(matrix)] = np.nan
    shown[np.isnan(matrix) & is_category] = "(missing)"
    return shown
