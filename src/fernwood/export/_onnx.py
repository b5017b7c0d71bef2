"""A `TreeEnsemble` in ONNX: its trees as the operator of that name, its link as ordinary ones."""

import json
import os
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .._estimator import model_of
from .._io.filesystem import write_bytes
from .._models.base import Lookup, TableModel
from .._models.links import Link
from .._models.tree_ensemble import TreeEnsemble
from ._inputs import legend_of, plain_labels, tree_ensemble_of
from ._onnx_graph import Graph
from ._onnx_trees import ensemble_attributes

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, path: str | os.PathLike[str] | None = None) -> "onnx.ModelProto":
    """Convert a model of trees to ONNX.

    It needs the extra `export`, and the result onnxruntime 1.23 or later.

    Parameters
    ----------
    model : estimator
        A fitted Fernwood tree or forest, or bagged or boosted Fernwood trees.
    path : str or path, default=None
        A file to write the result to.

    Returns
    -------
    onnx.ModelProto
        Its input "X" is what `to_matrix` gives, or just the table's own columns of that. A
        regressor's output is "prediction". A classifier's are "label" and "probabilities"; with
        several targets, "label_0", "probabilities_0" and so on. The metadata "fernwood" names the
        columns and the classes. Any calibration and threshold are a part of the graph.

    Raises
    ------
    ValueError
        If the model is not a sum of trees, or would pass ONNX's 2 GB. The message says why.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"])
    >>> [output.name for output in fw.export.to_onnx(tree).graph.output]
    ['label', 'probabilities']
    """
    trees, learned = tree_ensemble_of(model, "ONNX cannot hold"), model_of(model, TableModel)
    n_columns, lookups = len(learned.schema.kinds), learned.lookups()
    graph = Graph("columns" if lookups else n_columns)  # those past its own are ignored
    matrix = _extended(graph, n_columns, lookups) if lookups else "X"
    scores = graph.apply("TreeEnsemble", matrix, domain="ai.onnx.ml", **ensemble_attributes(trees))
    if trees.link is Link.MEDIAN:
        graph.output("prediction", _weighted_median(graph, scores, trees.tree_weights), np.float64)
    elif trees.link is Link.EXP:
        graph.output(
            "prediction", graph.apply("Squeeze", graph.apply("Exp", scores), [1]), np.float64
        )
    elif trees.link is Link.IDENTITY and trees.n_scores == 1:
        graph.output("prediction", graph.apply("Squeeze", scores, [1]), np.float64)
    elif trees.link is Link.IDENTITY:
        graph.output("prediction", scores, np.float64, trees.n_scores)
    elif trees.link.takes_log_odds:
        _add_class_outputs(graph, learned, 0, *_classify_by_log_odds(graph, scores, trees))
    else:
        for index, (start, end) in enumerate(pairwise(trees.targets.class_starts)):
            votes = graph.apply("Slice", scores, [start], [end], [1])
            shares = graph.apply("Div", votes, graph.apply("ReduceSum", votes, [1]))
            _add_class_outputs(graph, learned, index, shares, shares)
    exported = graph.model(type(model).__name__, {"fernwood": json.dumps(legend_of(learned))})
    if path is not None:
        write_bytes(path, exported.SerializeToString())
    return exported


def _extended(graph: Graph, n_columns: int, lookups: list[Lookup]) -> str:
    """The table's own columns, and then those that are looked up."""
    parts = [graph.apply("Gather", "X", np.arange(n_columns), axis=1)]
    for columns, keys, values in lookups:
        codes = graph.apply("Gather", "X", columns, axis=1)
        codes = graph.apply("Where", graph.apply("GreaterOrEqual", codes, 0.0), codes, -1.0)
        # One number for each key, which is exact in float64. A code past them all matches none.
        radix = keys.max(axis=0) + 3
        factors = np.r_[1, radix[:-1]]
        codes = graph.apply("Min", codes, radix - 2.0)
        key = graph.cast(graph.apply("MatMul", codes, 1.0 * factors), np.int64)
        places = graph.apply(
            "LabelEncoder",
            key,
            domain="ai.onnx.ml",
            keys_int64s=(keys @ factors).tolist(),
            values_int64s=list(range(len(keys))),
            default_int64=len(keys),
        )
        parts.append(graph.apply("Gather", np.pad(values, [(0, 1), (0, 0)]), places))
    return graph.apply("Concat", *parts, axis=1)


def _classify_by_log_odds(graph: Graph, scores: str, trees: TreeEnsemble) -> tuple[str, str]:
    """The ranks of the classes, and their probabilities."""
    if trees.link is Link.SIGMOID:
        scores = graph.apply("Mul", scores, [-0.5, 0.5])
    logits = graph.apply("Mul", scores, trees.scale)
    if trees.link is Link.ONE_VS_REST:
        logits = graph.apply("Add", _log_sigmoid(graph, logits), graph.apply("Mul", logits, 1e-6))
    # As in `predict`, a tie to within rounding goes to the first class.
    best = graph.apply("ReduceMax", scores, [1])
    least = graph.apply("Sub", best, graph.apply("Mul", graph.apply("Abs", best), 1e-12))
    is_best = graph.cast(graph.apply("GreaterOrEqual", scores, least), np.int32)
    return is_best, graph.apply("Softmax", logits, axis=1)


def _add_class_outputs(
    graph: Graph, model: TableModel, index: int, ranks: str, probabilities: str
) -> None:
    """The label is that of the first class with the highest of `ranks`, or as `Decision` has it."""
    classes, decision = model.targets.classes[index], model.decision
    suffix = f"_{index}" if len(model.targets.classes) > 1 else ""
    if decision.calibration:
        slope, floor, biases = decision.calibration
        logs = graph.apply("Log", graph.apply("Add", probabilities, floor))
        logits = graph.apply("Add", graph.apply("Mul", logs, slope), biases)
        ranks = probabilities = graph.apply("Softmax", logits, axis=1)
    if decision.threshold is not None:
        is_reached = graph.apply("GreaterOrEqual", probabilities, decision.threshold)
        is_positive = np.arange(len(classes)) == decision.positive
        first_or_last = graph.apply("Where", is_reached, 2.0, -1.0)
        ranks = graph.apply("Where", is_positive, first_or_last, probabilities)
    labels, positions = plain_labels(classes), graph.apply("ArgMax", ranks, axis=1, keepdims=0)
    graph.output(f"label{suffix}", graph.apply("Gather", labels, positions), labels.dtype)
    graph.output(f"probabilities{suffix}", probabilities, np.float64, len(classes))


def _log_sigmoid(graph: Graph, odds: str) -> str:
    """`min(x, 0) - log(1 + exp(-|x|))`, which cannot overflow."""
    tail = graph.apply("Exp", graph.apply("Neg", graph.apply("Abs", odds)))
    excess = graph.apply("Log", graph.apply("Add", tail, 1.0))
    return graph.apply("Sub", graph.apply("Min", odds, 0.0), excess)


def _weighted_median(graph: Graph, predictions: str, weights: Any) -> str:
    ascending, order = graph.apply_for(2, "TopK", predictions, [len(weights)], axis=1, largest=0)
    cumulative = graph.apply("CumSum", graph.apply("Gather", weights, order), 1)
    half = graph.apply("Div", graph.apply("Gather", cumulative, [-1], axis=1), 2.0)
    is_past_half = graph.cast(graph.apply("GreaterOrEqual", cumulative, half), np.int32)
    positions = graph.apply("ArgMax", is_past_half, axis=1)
    return graph.apply("Squeeze", graph.apply("GatherElements", ascending, positions, axis=1), [1])
