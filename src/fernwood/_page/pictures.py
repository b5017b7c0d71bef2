"""The page's pictures, as SVG. None goes through pyplot, which a notebook would show twice."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._models.tree_ensemble import TreeEnsemble
from .._report.box_matching import f1_scores
from .._report.learning_curves import Curve
from .._report.scored_rows import Source
from .._text import printable
from ..plot._charts import draw_bars, draw_curve
from ..plot._tree import draw_tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _HEIGHT = 4.6, 3.2  # inches: two fit a desktop's page, and one is legible on a phone
_MOST_BARS = 15
_MOST_POINTS = 600
_GREEN, _INK = "#2f7d5b", "#22302a"
_LINES: dict[Source, dict[str, str]] = {
    "test": {"color": _GREEN},
    "out-of-bag": {"color": "#c9772b", "linestyle": "--"},
    "training": {"color": "#7c8782", "linestyle": ":"},
}
_STYLE: dict[str, Any] = {
    "axes.edgecolor": "#aab3ae",
    "axes.formatter.useoffset": False,
    "axes.labelcolor": _INK,
    "axes.prop_cycle": f"cycler(color=['{_GREEN}'])",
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
        from matplotlib.ticker import PercentFormatter

        for source, curve in by_source.items():
            draw_curve(curve.counts, curve.scores, f"{source} rows", ax, **_LINES[source])
        ax.set(xlabel=members.capitalize(), ylabel=measure)
        if measure == "Accuracy":
            ax.yaxis.set_major_formatter(PercentFormatter(1))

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


def recall_curves(classes: list[dict[str, Any]]) -> Picture:
    """Precision against recall, for up to ten of a detector's classes."""

    def draw(ax: "Axes") -> None:
        from matplotlib import color_sequences

        lines = []
        for one, colour in zip(classes, color_sequences["tab10"], strict=False):
            lines += ax.plot(*_thinned(one["curve"], "recall", "precision"), color=colour)
            if one["precision"] is not None:
                ax.plot(one["recall"], one["precision"], "o", color=colour)
        ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        names = [printable(one["label"], 24) for one in classes]
        for text in ax.legend(lines, names, loc="lower left").get_texts():
            text.set_parse_math(False)

    return _picture(draw)


def f1_curve(curve: dict[str, list[float]], threshold: float) -> Picture:
    def draw(ax: "Axes") -> None:
        thresholds, precision, recall = _thinned(curve, "threshold", "precision", "recall")
        ax.plot(thresholds, precision, label="Precision", **_LINES["training"])
        ax.plot(thresholds, recall, label="Recall", **_LINES["out-of-bag"])
        ax.plot(thresholds, f1_scores(precision, recall), label="F1")
        if np.isfinite(threshold):
            ax.axvline(threshold, color=_INK, linewidth=0.8)
        ax.set(xlabel="Threshold", ylim=(0, 1.02))
        ax.legend()

    return _picture(draw)


def _thinned(curve: dict[str, list[float]], *names: str) -> list[np.ndarray]:
    """Most points of a detector's curve are weak candidates, so few of those are kept."""
    count = len(curve["recall"])
    kept = np.unique(np.geomspace(1, max(count, 1), _MOST_POINTS).round().astype(int))[:count] - 1
    return [np.array(curve[name], float)[kept] for name in names]


def tree(trees: TreeEnsemble, max_depth: int) -> Picture:
    return _picture(lambda ax: draw_tree(trees, max_depth, ax, sizes_figure=True))


def _picture(draw: Callable[["Axes"], object], height: float = _HEIGHT) -> Picture:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure, file = Figure((_WIDTH, height), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", dpi=160, metadata=unsigned)
    address = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return Picture(address, round(96 * figure.get_figwidth()))
