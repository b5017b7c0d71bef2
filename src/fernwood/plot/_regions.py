"""What a classifier predicts all over the plane of two columns."""

from typing import TYPE_CHECKING, Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import is_regressor
from sklearn.utils import column_or_1d

from .._data.frames import as_frame
from .._data.schema import Schema
from .._data.targets import row_weights, target_matrix
from .._engine.arrays import require
from .._estimator import model_of
from .._models.boosting import BoostingModel
from ._canvas import (
    MOST_NAMED_CLASSES,
    TEXT_RULES,
    class_colours,
    column_names,
    drawing,
    escaped,
    tint,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FINEST = 2000
_LARGEST_MARKER = 400  # square points
_INSIDE: dict[str, Any] = {"loc": "upper right"}
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "borderaxespad": 0}


def decision_regions(
    model: Any,
    X: Any,
    y: Any,
    *,
    weights: ArrayLike | Literal["adaboost"] | None = None,
    resolution: int = 300,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the classes that a model predicts over two columns of numbers, under the given rows.

    Parameters
    ----------
    model : estimator
        Any classifier that was fitted on two columns.
    X : array-like or data frame of shape (n_samples, 2)
        The rows to mark. They set the extent of the plot. Rows with a missing value are left out.
    y : array-like of shape (n_samples,)
        Their classes. The legend names up to 20.
    weights : array-like of shape (n_samples,) or "adaboost", default=None
        A marker's area is in proportion to its weight. With one of Fernwood's boosted classifiers,
        "adaboost" is `exp(-margin)`: the weights that AdaBoost would use in its next round.
    resolution : int, default=300
        The number of predictions along each side, from 2 to 2,000.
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
    >>> X, y = make_moons(100, noise=0.3, random_state=0)
    >>> model = fw.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> fw.plot.decision_regions(model, X, y, weights="adaboost").get_xlabel()
    'x0'
    """
    if is_regressor(model):
        raise TypeError(f"Decision regions need a classifier, and not {type(model).__name__}.")
    require(2 <= resolution <= _FINEST, f"resolution must be from 2 to {_FINEST}.")
    schema, points = Schema.learn(X, None)
    require(schema.kinds == ["number"] * 2, "X must have just two columns, both of numbers.")
    labels = column_or_1d(target_matrix(y, len(points), True))
    if isinstance(weights, str):
        require(weights == "adaboost", 'weights must be a number for each row, or "adaboost".')
        weights = _adaboost_weights(model, X, labels)
    weights = row_weights(weights, len(points))
    placed = ~np.isnan(points).any(axis=1)
    require(placed.any(), "No row of X has a value in both columns.")
    points, labels, weights = points[placed].astype(float), labels[placed], weights[placed]
    require(weights.any(), "Every row has a weight of zero; at least one needs more.")

    across, up = (_edges(column, resolution) for column in points.T)
    predicted = np.ravel(model.predict(_centres(across, up, X, schema.names))).tolist()
    known = np.ravel(getattr(model, "classes_", ())).tolist()
    classes = list(dict.fromkeys([*known, *sorted(set(labels.tolist())), *sorted(set(predicted))]))
    number_of = {label: number for number, label in enumerate(classes)}

    with drawing(ax) as ax:
        from matplotlib.lines import Line2D

        colours = class_colours(len(classes))
        regions = tint(colours, 0.3)[[number_of[label] for label in predicted]]
        ax.imshow(
            regions.reshape(resolution, resolution, 3),
            extent=(across[0], across[-1], up[0], up[-1]),
            origin="lower",
            aspect=ax.get_aspect(),
        )
        order = np.argsort(-weights, kind="stable")  # small markers lie on top of large ones
        areas = _areas(weights, ax)[order]
        ax.scatter(
            points[order, 0],
            points[order, 1],
            s=areas,
            c=colours[[number_of[label] for label in labels[order].tolist()]],
            edgecolors="white",
            linewidths=np.minimum(0.5, areas / 40),
        )
        names = schema.names or column_names(model, 2)
        ax.set_xlabel(escaped(names[0], 60), **TEXT_RULES)
        ax.set_ylabel(escaped(names[1], 60), **TEXT_RULES)
        if len(classes) <= MOST_NAMED_CLASSES:
            keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours]
            texts = [escaped(label, 24) for label in classes]
            has_room = ax.figure.figure.get_layout_engine() is not None  # for a legend outside
            ax.legend(keys, texts, handletextpad=0, **(_BESIDE if has_room else _INSIDE))
    return ax


def _adaboost_weights(model: Any, X: Any, labels: np.ndarray) -> np.ndarray:
    """`exp(-margin)`. Log odds, unlike decision values, have one scale in all flavours."""
    try:
        boosted = model_of(model, BoostingModel)
    except TypeError:
        raise TypeError(
            f'weights="adaboost" needs one of Fernwood\'s boosted classifiers, and not '
            f"{type(model).__name__}; give a number for each row."
        ) from None
    logs = boosted.uncalibrated_logits(X)
    is_own = labels.astype(object)[:, None] == np.asarray(model.classes_, object)
    require(is_own.any(axis=1).all(), "y has a class that the model lacks, so it has no weight.")
    return softmax(logs.mean(axis=1) - logs[is_own])


def _edges(values: np.ndarray, resolution: int) -> np.ndarray:
    margin = 0.04 * (np.ptp(values) or abs(values[0]) or 1)
    return np.linspace(values.min() - margin, values.max() + margin, resolution + 1)


def _centres(across: np.ndarray, up: np.ndarray, X: Any, names: list[str] | None) -> Any:
    """The middle of every cell, in the kind of table that `X` is."""
    middles = [(edges[1:] + edges[:-1]) / 2 for edges in (across, up)]
    columns = [grid.ravel() for grid in np.meshgrid(*middles)]
    frame = as_frame(X)
    if frame is None or names is None:
        return np.column_stack(columns)
    named = dict(zip(names, columns, strict=True))
    return nw.from_dict(named, backend=frame.implementation).to_native()


def _areas(weights: np.ndarray, ax: "Axes") -> np.ndarray:
    """Together the markers cover about a fifth of the axes, but none is very large."""
    room = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2
    shares = weights / weights.max()
    usual = np.clip(0.2 * room / len(weights), 1, 30)
    return shares * usual / max(shares.mean(), usual / _LARGEST_MARKER)
