"""A tree as boxes. It grows from left to right, since words are wider than they are tall."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.arrays import require
from .._estimator import model_of
from .._models.base import TableModel
from .._models.tree_ensemble import TreeEnsemble
from .._report.rules import TreeFormatter
from .._text import counted
from ._canvas import class_colours, drawing, escaped, tint

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BOXES = 511
_LINE_LENGTH, _MOST_LINES = 28, 6
_FONT_SIZE = 9
_PADDING, _GAP_ACROSS, _GAP_DOWN = 4, 38, 6  # like all lengths here, in points at that font size
_NOTE = "Missing values and unseen levels go to “no”."


@dataclass
class _Box:
    node: int
    depth: int
    text: str
    children: list["_Box"]  # for yes, then for no
    width: float = 0
    height: float = 0
    left: float = 0
    middle: float = 0  # measured downwards


def tree(model: Any, *, max_depth: int | None = 4, ax: "Axes | None" = None) -> "Axes":
    """Plot a decision tree's tests and outcomes, from left to right.

    A new figure is as large as the tree needs. On a given `ax`, the text is scaled to fit.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood decision tree, such as one of a forest's `estimators_`; or gradient
        boosting, whose first tree is drawn.
    max_depth : int or None, default=4
        How many tests deep to draw; a dashed box sums up the leaves past that. None draws the
        whole tree. At most 511 boxes are drawn.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"])
    >>> print(fw.plot.tree(tree).texts[0].get_text())
    x0 <= 1.5
    2 rows
    """
    learned = model_of(model, TableModel)
    # Where there are `estimators_`, the user chooses among them.
    trees = learned.single_tree() if hasattr(model, "estimators_") else learned.trees_to_show()
    if trees is None:
        raise TypeError(
            f"{type(model).__name__} is not a single tree; give a decision tree, such as one of "
            "the estimators_ of a forest or of AdaBoost."
        )
    return draw_tree(trees, max_depth, ax, sizes_figure=ax is None)


def draw_tree(
    trees: TreeEnsemble, max_depth: int | None, ax: "Axes | None", *, sizes_figure: bool
) -> "Axes":
    """The first of these trees."""
    require(max_depth is None or max_depth >= 0, "max_depth cannot be negative.")
    depths = trees.trees[0].splits.depths()
    depths = depths if max_depth is None else depths[depths <= max_depth]
    if len(depths) > _MOST_BOXES:
        raise ValueError(
            f"The tree would take {len(depths):,} boxes, past the limit of {_MOST_BOXES}; "
            f"set max_depth to {depths[_MOST_BOXES] - 1} or less."
        )
    formatter = TreeFormatter(trees, threshold_digits=7, value_digits=4)
    boxes = _boxes(formatter, depths)
    with drawing(ax) as ax:
        width, height = _arrange(boxes, ax)
        if sizes_figure:
            figure: Any = ax.figure
            figure.set(size_inches=(width / 72, height / 72), layout_engine="none")
            ax.set_position((0, 0, 1, 1))
        ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
        ax.set_axis_off()
        scale = min(_in_points(ax.bbox, ax) / (width, height))
        for box, fill in zip(boxes, _fills(boxes, formatter, trees), strict=True):
            _draw(box, fill, bool(formatter.is_split[box.node]), ax, scale)
        if len(boxes) > 1:
            ax.text(_GAP_DOWN, height - _GAP_DOWN, _NOTE, size=8 * scale, color="0.4")
    return ax


def _boxes(formatter: TreeFormatter, depths: np.ndarray) -> list[_Box]:
    """One for each of the nodes that `depths` covers, in their order."""
    boxes = [_Box(node, depth, "", []) for node, depth in enumerate(depths.tolist())]
    for box in boxes:
        title, evidence = formatter.outcome(box.node)
        if formatter.is_split[box.node] and box.depth < depths[-1]:
            title, *children = formatter.branches(box.node)
            box.children = [boxes[child] for child in children]
            evidence = evidence.split(" of ")[-1]
        elif formatter.is_split[box.node]:
            evidence += f"\nin {counted(len(formatter.leaves_below(box.node)), 'leaf', 'leaves')}"
        lines = textwrap.wrap(title, _LINE_LENGTH, break_on_hyphens=False)
        if len(lines) > _MOST_LINES:  # the end stays, for it holds the threshold
            lines[_MOST_LINES - 2 : -1] = ["…"]
        box.text = "\n".join([*map(escaped, lines), evidence])
    return boxes


def _arrange(boxes: list[_Box], ax: "Axes") -> tuple[float, float]:
    """Measure and place the boxes; gives the width and the height that they take."""
    widths = np.zeros(boxes[-1].depth + 1)
    for box in boxes:
        text = ax.text(0, 0, box.text, size=_FONT_SIZE)
        box.width, box.height = _in_points(text.get_window_extent(), ax) + 2 * _PADDING
        text.remove()
        widths[box.depth] = max(widths[box.depth], box.width + _GAP_ACROSS)
    bottoms = np.full(len(widths), float(_GAP_DOWN))  # how far down each column is taken

    def place(box: _Box) -> None:
        box.left = _GAP_DOWN + widths[: box.depth].sum()
        box.middle = bottoms[box.depth] + box.height / 2
        if box.children:
            for child in box.children:
                place(child)
            between = (box.children[0].middle + box.children[1].middle) / 2
            for child in box.children:
                lower(child, max(0, box.middle - between))
            box.middle = max(box.middle, between)
        claim_space(box)

    def lower(box: _Box, distance: float) -> None:
        box.middle += distance
        claim_space(box)
        for child in box.children:
            lower(child, distance)

    def claim_space(box: _Box) -> None:
        bottoms[box.depth] = max(bottoms[box.depth], box.middle + box.height / 2 + _GAP_DOWN)

    place(boxes[0])
    width = widths.sum() - _GAP_ACROSS + 2 * _GAP_DOWN
    return max(width, 5 * len(_NOTE)), bottoms.max() + 2 * _FONT_SIZE


def _in_points(extent: Any, ax: "Axes") -> np.ndarray:
    return extent.size * 72 / ax.figure.dpi


def _fills(boxes: list[_Box], formatter: TreeFormatter, trees: TreeEnsemble) -> list[Any]:
    """Tests are grey. An outcome is deeper in colour the surer, or the larger, it is."""
    values = np.array([formatter.values(box.node) for box in boxes])
    if classes := trees.targets.classes:
        shares = values[:, : len(classes[0])]  # of the first output
        colours, strengths = class_colours(len(classes[0]))[shares.argmax(1)], shares.max(1) ** 2
    else:
        colours = class_colours(1).repeat(len(boxes), axis=0)
        strengths = (values[:, 0] - values[:, 0].min()) / (np.ptp(values[:, 0]) or 1)
    return [
        "0.96" if box.children else tint(colour, 0.08 + 0.45 * strength)
        for box, colour, strength in zip(boxes, colours, strengths, strict=True)
    ]


def _draw(box: _Box, fill: Any, is_split: bool, ax: "Axes", scale: float) -> None:
    from matplotlib.patches import FancyBboxPatch

    stroke: dict[str, Any] = {"linewidth": 0.8 * scale, "clip_on": False}
    ax.add_patch(
        FancyBboxPatch(
            (box.left, box.middle - box.height / 2),
            box.width,
            box.height,
            boxstyle="round,pad=0,rounding_size=3",
            facecolor=fill,
            edgecolor="0.4",
            linestyle="--" if is_split and not box.children else "-",
            **stroke,
        )
    )
    centre, size = box.left + box.width / 2, _FONT_SIZE * scale
    ax.text(centre, box.middle, box.text, size=size, color="black", ha="center", va="center")
    for answer, child in zip(("yes", "no"), box.children, strict=False):
        fork = child.left - 0.7 * _GAP_ACROSS
        across = [box.left + box.width, fork, fork, child.left]
        ax.plot(across, [box.middle] * 2 + [child.middle] * 2, color="0.55", **stroke)
        ax.text((fork + child.left) / 2, child.middle - 3, answer, size=0.9 * size, ha="center")
