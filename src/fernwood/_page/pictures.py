"""The page's pictures, as SVG. None goes through pyplot, which a notebook would show twice."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._models.base import TableModel
from .._models.decision import Tally
from .._models.tree_ensemble import TreeEnsemble
from .._report.box_matching import f1_scores
from .._report.dependence import Dependence
from .._report.learning_curves import Curve
from .._report.scored_rows import Source
from ..plot._canvas import escaped
from ..plot._charts import draw_bars, draw_curve, draw_steps
from ..plot._tree import draw_tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _HEIGHT = 4.6, 3.2  # inches: two fit a desktop's page, and one is legible on a phone
_THIRD = 3.1  # three fit
_MOST_BARS, _MOST_POINTS = 15, 300
_GREEN, _INK = "#2f7d5b", "#22302a"
_CLASS_COLOURS = [_GREEN, "#c9772b", "#3b6ea5", "#a8457c", "#7c8782", "#b3a125"]
_CHANCE: dict[str, Any] = {"color": "#7c8782", "linestyle": ":", "linewidth": 1}
_LINES: dict[Source, dict[str, str]] = {
    "test": {"color": _GREEN},
    "out-of-bag": {"color": "#c9772b", "linestyle": "--"},
    "training": {"color": "#7c8782", "linestyle": ":"},
}
_STYLE: dict[str, Any] = {
    "axes.edgecolor": "#aab3ae",
    "axes.formatter.useoffset": False,
    "axes.labelcolor": _INK,
    "axes.prop_cycle": f"cycler(color={_CLASS_COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser sets the text, and has fonts for every script
    "svg.hashsalt": "fernwood",  # so that the same report has the same bytes
    "text.color": _INK,
}


class Picture(NamedTuple):
    address: str
    width: int  # in the browser's pixels


def curves(by_source: dict[Source, Curve], members: str, measure: str) -> Picture:
    def draw(ax: "Axes") -> None:
        for source, curve in by_source.items():
            draw_curve(curve.counts, curve.scores, f"{source} rows", ax, **_LINES[source])
        ax.set(xlabel=members.capitalize(), ylabel=measure)

    return _picture(draw)


def bars(names: list[str], values: np.ndarray) -> Picture:
    def draw(ax: "Axes") -> None:
        draw_bars(names, values, _MOST_BARS, 24, ax)
        ax.margins(x=0.2)
        ax.locator_params("x", nbins=4)
        ax.xaxis.label.set(x=1, horizontalalignment="right")  # long names leave it no room

    return _picture(draw, 0.7 + 0.2 * min(len(names), _MOST_BARS))


def residuals_by_prediction(predicted: np.ndarray, residuals: np.ndarray) -> Picture:
    def draw(ax: "Axes") -> None:
        opacity = 0.7 if len(predicted) < 300 else 0.3
        ax.scatter(predicted, residuals, s=10, alpha=opacity, linewidths=0, rasterized=True)
        ax.axhline(0, color=_INK, linewidth=0.8)
        ax.set(xlabel="Predicted", ylabel="True minus predicted")
        ax.locator_params(nbins=5)

    return _picture(draw)


def residual_histogram(residuals: np.ndarray) -> Picture:
    def draw(ax: "Axes") -> None:
        n_bins = int(np.clip(np.sqrt(len(residuals)), 5, 60))
        ax.hist(residuals, n_bins, range=(min(residuals.min(), 0), max(residuals.max(), 0)))
        ax.axvline(0, color=_INK, linewidth=0.8)
        ax.set(xlabel="True minus predicted", ylabel="Rows")
        ax.locator_params("x", nbins=5)
        ax.locator_params("y", nbins=5, integer=True)

    return _picture(draw)


def roc(tallies: dict[Any, Tally], point: tuple[float, float] | None) -> Picture:
    def draw(ax: "Axes") -> None:
        ax.plot([0, 1], [0, 1], **_CHANCE)
        for label, tally in tallies.items():
            x, y = _thinned(np.r_[0, tally.false_alarm_rates], np.r_[0, tally.recalls])
            ax.plot(x, y, label=escaped(label, 16))
        _shares_against_shares(ax, "False positive rate", "Recall", 1, point, len(tallies))

    return _picture(draw, _THIRD, _THIRD)


def precision_recall(tallies: dict[Any, Tally], point: tuple[float, float] | None) -> Picture:
    def draw(ax: "Axes") -> None:
        for tally in tallies.values():
            x, y = np.r_[0, tally.recalls], np.r_[tally.precisions[0], tally.precisions]
            (line,) = ax.plot(*_thinned(x, y), drawstyle="steps-pre")
            ax.axhline(y[-1], color=line.get_color(), linestyle=":", linewidth=1)
        _shares_against_shares(ax, "Recall", "Precision", 1, point, 1)

    return _picture(draw, _THIRD, _THIRD)


def calibration(bins: dict[Any, np.ndarray]) -> Picture:
    def draw(ax: "Axes") -> None:
        most = min(1.15 * max(max(own[:2].max() for own in bins.values()), 1e-4), 1)
        ax.plot([0, most], [0, most], **_CHANCE)
        for means, shares, errors in bins.values():
            bars = 2 * errors if len(bins) == 1 else None
            ax.errorbar(means, shares, bars, marker="o", markersize=3, elinewidth=0.7)
        _shares_against_shares(ax, "Predicted probability", "Observed share", most, None, 1)

    return _picture(draw, _THIRD, _THIRD)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points at even steps along the curve."""
    lengths = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
    along = np.searchsorted(lengths, np.linspace(0, lengths[-1], _MOST_POINTS))
    across = np.searchsorted(x, np.linspace(0, 1, _MOST_POINTS))
    kept = np.union1d(along, across).clip(max=len(x) - 1)
    return x[kept], y[kept]


def _shares_against_shares(
    ax: "Axes", x: str, y: str, most: float, point: tuple[float, float] | None, n_named: int
) -> None:
    from matplotlib.ticker import PercentFormatter

    if point:
        ax.plot(*point, "o", color=_INK, markersize=5, clip_on=False)
    limits = -0.02 * most, 1.02 * most
    ax.set(xlabel=x, ylabel=y, xlim=limits, ylim=limits)
    ax.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    if n_named > 1:
        ax.legend(loc="lower right")


def dependence(
    model: TableModel,
    column: int,
    found: Dependence,
    lines: dict[Any, int],
    limits: tuple[float, float],
) -> Picture:
    """`lines` are columns of its means, by name. All columns' pictures share the `limits`."""
    schema, (values, means, _) = model.schema, found

    def draw(ax: "Axes") -> None:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
        from matplotlib.ticker import PercentFormatter

        kind, places = schema.kinds[column], np.arange(len(values))
        for label, index in lines.items():
            style: Any = {"marker": "o", "markersize": 3, "label": escaped(label, 16)}
            if kind == "category":
                ax.plot(means[:, index], places, **style | {"markersize": 5, "linestyle": ""})
            else:
                dates = values.astype("datetime64[s]") if kind == "date" else None
                ax.plot(values if dates is None else dates, means[:, index], **style)
        if kind == "category":
            names = [escaped(schema.categories[column][int(value)], 16) for value in values]
            ax.set_yticks(places, names)
            ax.set_ylim(len(places) - 0.5, -0.5)
            ax.update_datalim([(limit, 0) for limit in limits])
        else:
            ax.update_datalim([(0, limit) for limit in limits], updatex=False)
        if kind == "date":
            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            ax.locator_params("x", nbins=4)
        ax.autoscale_view()
        if model.targets.classes:
            (ax.xaxis if kind == "category" else ax.yaxis).set_major_formatter(PercentFormatter(1))
        ax.set_title(escaped(schema.labels[column], 32), fontsize=10, fontweight="bold")
        ax.grid(alpha=0.3)
        if len(lines) > 1:
            ax.figure.legend(loc="outside lower center", ncols=3, fontsize=8, columnspacing=1)

    return _picture(draw, 2.4 + 0.3 * (len(lines) > 1), _THIRD)


def recall_curves(classes: list[dict[str, Any]]) -> Picture:
    """Precision against recall, for up to ten of a detector's classes."""

    def draw(ax: "Axes") -> None:
        from matplotlib import color_sequences

        for one, colour in zip(classes, color_sequences["tab10"], strict=False):
            points = _best_points(one["curve"], "recall", "precision")
            ax.plot(*points, color=colour, label=escaped(one["label"], 24))
            if one["precision"] is not None:
                ax.plot(one["recall"], one["precision"], "o", color=colour)
        ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        ax.legend(loc="lower left")

    return _picture(draw)


def f1_curve(curve: dict[str, list[float]], threshold: float) -> Picture:
    def draw(ax: "Axes") -> None:
        thresholds, precision, recall = _best_points(curve, "threshold", "precision", "recall")
        ax.plot(thresholds, precision, ":", color="#7c8782", label="Precision")
        ax.plot(thresholds, recall, "--", color="#c9772b", label="Recall")
        ax.plot(thresholds, f1_scores(precision, recall), label="F1")
        if np.isfinite(threshold):
            ax.axvline(threshold, color=_INK, linewidth=0.8)
        ax.set(xlabel="Threshold", ylim=(0, 1.02))
        ax.legend(frameon=True, framealpha=1)

    return _picture(draw)


def _best_points(curve: dict[str, list[float]], *names: str) -> list[np.ndarray]:
    """Most points of a detector's curve are weak candidates, so few of those are kept."""
    count = len(curve["recall"])
    kept = (
        np.unique(np.geomspace(1, max(count, 1), 2 * _MOST_POINTS).round().astype(int))[:count] - 1
    )
    return [np.array(curve[name], float)[kept] for name in names]


def signal(case: np.ndarray) -> Picture:
    """The first channels of a (channels, length) sequence."""

    def draw(ax: "Axes") -> None:
        ax.plot(case[: len(_CLASS_COLOURS)].T, linewidth=0.9, rasterized=case.shape[1] > 1000)
        ax.locator_params(nbins=4)

    return _picture(draw, 1.5, _THIRD)


def by_channel_and_time(importances: np.ndarray, names: list[str]) -> Picture:
    height = 0.9 + 0.2 * min(len(importances), _MOST_BARS)
    return _picture(lambda ax: draw_steps(names, importances, _MOST_BARS, ax), height, 2 * _WIDTH)


def tree(trees: TreeEnsemble, max_depth: int) -> Picture:
    return _picture(lambda ax: draw_tree(trees, max_depth, ax, sizes_figure=True))


def _picture(
    draw: Callable[["Axes"], object], height: float = _HEIGHT, width: float = _WIDTH
) -> Picture:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure, file = Figure((width, height), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", dpi=160, metadata=unsigned)
    address = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return Picture(address, round(96 * figure.get_figwidth()))
