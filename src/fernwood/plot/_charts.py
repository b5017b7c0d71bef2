"""Error against rounds, and importances."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import root_mean_squared_error
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from .._data.targets import target_matrix
from .._engine.arrays import require
from .._estimator import model_of
from .._models.sequences import SequenceModel
from ._canvas import TEXT_RULES, column_names, drawing, escaped

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def error_curve(
    model: Any, X: Any, y: Any, *, label: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Plot a boosted model's error after each round.

    The error is the share of wrong rows, or for a regressor the root mean squared error. Call it
    again with the same `ax` to add a curve.

    Parameters
    ----------
    model : estimator
        Any fitted model with `staged_predict`.
    X : array-like or data frame of shape (n_samples, n_features)
        The rows to score.
    y : array-like of shape (n_samples,)
        Their true targets.
    label : str, default=None
        The curve's name in the legend.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fernwood as fw
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(200, noise=0.3, random_state=0)
    >>> model = fw.AdaBoostClassifier(n_estimators=20).fit(X[:100], y[:100])
    >>> ax = fw.plot.error_curve(model, X[:100], y[:100], label="train")
    >>> len(fw.plot.error_curve(model, X[100:], y[100:], label="test", ax=ax).lines)
    2
    """
    if not hasattr(model, "staged_predict"):
        raise TypeError(f"{type(model).__name__} has no rounds; give a model with staged_predict.")
    check_is_fitted(model)
    has_classes = is_classifier(model)
    truth = column_or_1d(target_matrix(y, np.shape(X)[0], has_classes))
    if has_classes and not set(truth.tolist()) & set(model.classes_.tolist()):
        raise ValueError("y has none of the model's classes; give labels like those in training.")
    errors = [
        np.mean(predicted != truth) if has_classes else root_mean_squared_error(truth, predicted)
        for predicted in model.staged_predict(X)
    ]
    with drawing(ax) as ax:
        from matplotlib.ticker import PercentFormatter

        ax.update_datalim([(1, 0)])  # shows zero; a fixed limit would cut off a later curve
        draw_curve(np.arange(1, len(errors) + 1), errors, label, ax)
        ax.set(xlabel="Rounds", ylabel="Error rate" if has_classes else "Root mean squared error")
        if has_classes:
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def draw_curve(counts: Any, values: Any, label: str | None, ax: "Axes", **style: Any) -> None:
    """A score or an error against the number of members."""
    from matplotlib.ticker import MaxNLocator

    (line,) = ax.plot(counts, values, **style)
    if len(values) == 1:
        line.set_marker("o")
    if ax.get_xscale() == "linear":
        whole_numbers = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        ax.xaxis.set_major_locator(whole_numbers)
    ax.grid(alpha=0.3)
    if label is not None:
        line.set_label(escaped(label))
        ax.legend()


def importances(model: Any, *, max_columns: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Plot the largest of a model's `feature_importances_` as bars.

    Those of a `SequenceClassifier` are drawn by channel and step.

    Parameters
    ----------
    model : estimator
        Any fitted model with `feature_importances_`.
    max_columns : int, default=20
        The most bars.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[0, 1], [0, 2]], ["no", "yes"])
    >>> [label.get_text() for label in fw.plot.importances(tree).get_yticklabels()]
    ['x1', 'x0']
    """
    require(max_columns >= 1, "max_columns must be at least 1.")
    check_is_fitted(model)
    values = getattr(model, "feature_importances_", None)
    if values is None:
        raise TypeError(f"This {type(model).__name__} has no feature_importances_ to draw.")
    with drawing(ax, (6.4, 1 + 0.26 * min(len(values), max_columns))) as ax:
        if values.ndim == 2:
            draw_steps(model_of(model, SequenceModel).channel_labels, values, max_columns, ax)
        else:
            draw_bars(column_names(model, len(values)), values, max_columns, 36, ax)
    return ax


def draw_steps(names: list[str], values: np.ndarray, most_named: int, ax: "Axes") -> None:
    """The (channels, length) importances of a classifier of sequences."""
    ax.imshow(values, "Greens", aspect="auto", interpolation="nearest", vmin=0)
    named = range(0, len(names), -(-len(names) // most_named))
    ax.set_yticks(named, [escaped(names[one], 16) for one in named], **TEXT_RULES)
    ax.set(xlabel="Step", ylabel="Channel")


def draw_bars(
    names: list[str], values: np.ndarray, max_columns: int, name_width: int, ax: "Axes"
) -> None:
    order = np.argsort(-values, kind="stable")[:max_columns]
    bars = ax.barh(np.arange(len(order)), values[order], height=0.7)
    ax.bar_label(bars, fmt="%.3f" if values.max() >= 0.05 else "%.4f", padding=3, fontsize="small")
    labels = [escaped(names[column], name_width) for column in order]
    ax.set_yticks(np.arange(len(order)), labels, **TEXT_RULES)
    ax.set_ylim(len(order) - 0.4, -0.6)
    ax.margins(x=0.12)
    share = f" (the top {len(order):,} of {len(values):,} columns)"
    ax.set_xlabel("Importance" + (share if len(order) < len(values) else ""))
    ax.spines[["top", "right"]].set_visible(False)
