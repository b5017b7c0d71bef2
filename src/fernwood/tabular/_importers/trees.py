"""From Treelite's arrays to a `ConvertedModel`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._data.schema import Schema
from ..._data.targets import Targets
from ..._engine.arrays import narrowed, require
from ..._engine.trees.leaves import ClassLeaves, NumberLeaves
from ..._engine.trees.structure import Splits
from ..._engine.trees.tree import Tree
from ..._models.converted import SCIKIT_LEARN, ConvertedModel
from .source import Source, refusal

_LEAF, _CATEGORICAL = 0, 2  # of a node's type
_MOST_COLUMNS = 10_000_000
_LINKS = {
    "identity": "identity",
    "exponential": "log",
    "sigmoid": "logit",
    "softmax": "softmax",
}
_Fields = Callable[[str], np.ndarray]


def converted(
    source: Source, target_names: Sequence[str] | None, classes: Sequence[Any] | None
) -> ConvertedModel:
    """Raises ValueError unless it passes the checks that a saved model does."""
    header = source.trees.get_header_accessor().get_field
    by_code = {
        column: own if isinstance(own, dict) else dict(enumerate(own))
        for column, own in (source.categories or {}).items()
    }
    source = source._replace(categories=by_code)
    schema = _schema(source, int(header("num_feature")[0]))
    is_forest = source.library == SCIKIT_LEARN and bool(header("average_tree_output")[0])
    link = None if is_forest else _link(source, header)
    targets = _targets(source, header, link, target_names, classes)
    fields = [source.trees.get_tree_accessor(i).get_field for i in range(source.trees.num_tree)]
    require(fields, f"The {source.library} model has no trees.")
    shapes = [_splits(source, schema, one) for one in fields]
    if is_forest:
        trees = [
            Tree(splits, _averaged_leaves(targets, one, nodes[~splits.is_split]))
            for one, (splits, nodes) in zip(fields, shapes, strict=True)
        ]
        model = ConvertedModel(schema, targets, trees)
    else:
        model = _boosted(source, schema, targets, link, fields, shapes)
    return ConvertedModel.from_state(model.updated(library=source.library).to_state())


def _schema(source: Source, n_columns: int) -> Schema:
    require(n_columns <= _MOST_COLUMNS, f"A model may have at most {_MOST_COLUMNS:,} columns.")
    lists = [list((source.categories or {}).get(one, {}).values()) for one in range(n_columns)]
    names = source.names and list(map(str, source.names))
    return Schema(names, ["category" if own else "number" for own in lists], lists, {}, {})


def _link(source: Source, header: _Fields) -> str:
    link = _LINKS.get(str(header("postprocessor")))
    if link is None:
        raise refusal(source.library, f"Fernwood lacks its link, {header('postprocessor')}")
    gives_classes = link in ("logit", "softmax")
    if gives_classes and header("num_target")[0] > 1:
        raise refusal(source.library, "it is boosted for several labels a row")
    if source.classes is not None and bool(source.classes) != gives_classes:
        gives = "probabilities, though it is a regressor" if gives_classes else "no probabilities"
        raise refusal(source.library, f"its objective gives {gives}; convert its Booster instead")
    return link


def _targets(
    source: Source,
    header: _Fields,
    link: str | None,
    names: Sequence[str] | None,
    classes: Sequence[Any] | None,
) -> Targets:
    n_targets, n_classes = int(header("num_target")[0]), int(header("num_class").max())
    known = source.classes
    if known is None:
        known = [np.arange(max(n_classes, 2))] if link in ("logit", "softmax") else []
    if classes is not None:
        count = len(known[0]) if len(known) == 1 else 0
        is_suited = len(set(classes)) == len(classes) == count
        require(is_suited, f"The model takes {count} different classes, not {len(classes)}.")
        known = [np.array(classes)]
    n_targets = n_targets if known else n_targets * n_classes
    is_suited = names is None or len(names) == n_targets
    require(is_suited, f"The model has {n_targets} target(s), not {len(names or ())}.")
    return Targets([None] * n_targets if names is None else list(names), known)


def _splits(source: Source, schema: Schema, field: _Fields) -> tuple[Splits, np.ndarray]:
    """A tree's splits, and Treelite's number for each of our nodes."""
    kinds, lefts, rights = field("node_type"), field("cleft"), field("cright")
    columns, missing_left = field("split_index"), field("default_left").astype(bool)
    is_split, thresholds = kinds != _LEAF, source.thresholds(field("threshold"))
    require(columns.max() < len(schema.kinds), "a split reads a column that is not there")
    if source.columns is not None:
        columns = source.columns[columns]
    lists, skipped = {}, np.arange(len(kinds))
    is_subset = is_split & ((kinds == _CATEGORICAL) | (schema.n_categories[columns] > 0))
    for node in np.flatnonzero(is_subset).tolist():
        known = (source.categories or {}).get(int(columns[node]))
        require(known is not None, "a split does not suit its column")
        codes = np.fromiter(known or (), np.int64)
        goes_left = codes <= thresholds[node]  # ordered categories are cut like numbers
        if kinds[node] == _CATEGORICAL:
            listed = slice(field("category_list_begin")[node], field("category_list_end")[node])
            goes_left = np.isin(codes, field("category_list")[listed])
            goes_left ^= bool(field("category_list_right_child")[node])
        lists[node] = np.flatnonzero(goes_left != missing_left[node])
        if not len(lists[node]):  # all rows go one way
            skipped[node] = (lefts if missing_left[node] else rights)[node]
    while not np.array_equal(skipped, skipped[skipped]):
        skipped = skipped[skipped]
    children, levels = skipped[np.c_[lefts, rights]], [skipped[:1]]
    while len(levels[-1]):
        levels.append(children[levels[-1][is_split[levels[-1]]]].ravel())
    nodes = np.concatenate(levels)
    tests = nodes[is_split[nodes]]
    own = [lists[node] for node in tests[is_subset[tests]].tolist()]
    n_categories = np.zeros(len(tests), np.int32)
    n_categories[is_subset[tests]] = list(map(len, own))
    splits = Splits(
        is_split[nodes],
        columns[tests].astype(np.int32),
        np.where(is_subset, 0.0, thresholds)[tests].astype(np.float64),
        missing_left[tests],
        n_categories,
        np.concatenate([np.empty(0, np.int32), *own], dtype=np.int32),
    )
    return splits, nodes


def _covers(field: _Fields, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leaves' rows and weights. A library may have kept only one of the two, or zeros."""
    kept = [field(name)[leaves] for name in ("data_count", "sum_hess") if field(name).any()]
    n_rows, weights = (kept[0], kept[-1]) if kept else np.ones((2, len(leaves)))
    n_rows = np.clip(np.nan_to_num(n_rows).round(), 1, 2**31 - 1).astype(np.int32)
    return n_rows, np.maximum(weights, 1e-30).astype(np.float64)


def _leaf_values(field: _Fields, leaves: np.ndarray) -> np.ndarray:
    starts, ends = field("leaf_vector_begin")[leaves], field("leaf_vector_end")[leaves]
    if starts[0] == ends[0]:
        return field("leaf_value")[leaves, None].astype(np.float64)
    places = starts.astype(np.int64)[:, None] + np.arange(int(ends[0] - starts[0]))
    return field("leaf_vector")[places].astype(np.float64)


def _averaged_leaves(
    targets: Targets, field: _Fields, leaves: np.ndarray
) -> ClassLeaves | NumberLeaves:
    (n_rows, weights), values = _covers(field, leaves), _leaf_values(field, leaves)
    if not targets.classes:
        return NumberLeaves(n_rows, weights, values, np.zeros(len(leaves)))
    counts = np.diff(targets.class_starts)  # Treelite pads each output to the most classes
    shares = values[:, (np.arange(counts.max()) < counts[:, None]).ravel()]
    rows, classes = np.nonzero(shares)
    sizes = np.count_nonzero(shares, axis=1).astype(np.int32)
    return ClassLeaves(n_rows, sizes, classes, shares[rows, classes] * weights[rows])


def _boosted(
    source: Source,
    schema: Schema,
    targets: Targets,
    link: str | None,
    fields: list[_Fields],
    shapes: list[tuple[Splits, np.ndarray]],
) -> ConvertedModel:
    """A tree whose leaves hold several scores becomes one tree for each."""
    header = source.trees.get_header_accessor().get_field
    firsts = np.maximum(header("class_id"), 0) + np.maximum(header("target_id"), 0)
    scale = source.scale * (float(header("sigmoid_alpha")[0]) if link == "logit" else 1.0)
    intercept = scale * header("base_scores")[: int(header("num_class").sum())]
    if header("average_tree_output")[0]:
        scale /= np.count_nonzero(firsts == 0)
    is_pair = link == "softmax" and len(intercept) == 2  # whose difference is the log odds
    trees, scores, gains = [], [], np.zeros(len(schema.kinds))
    for first, field, (splits, nodes) in zip(firsts.tolist(), fields, shapes, strict=True):
        leaves = nodes[~splits.is_split]
        for score, means in enumerate(_leaf_values(field, leaves).T, first):
            means = means[:, None] * (-scale if is_pair and score == 0 else scale)
            held = NumberLeaves(*_covers(field, leaves), means, np.zeros(len(leaves)))
            trees.append(Tree(splits, held))
            scores.append(0 if is_pair else score)
        if field("gain").size:
            np.add.at(gains, splits.column, np.maximum(field("gain")[nodes[splits.is_split]], 0))
    boosting = {
        "link": "logit" if is_pair else link,
        "scores": narrowed(np.array(scores)),
        "intercept": np.diff(intercept) if is_pair else intercept,
        "gains": gains,
    }
    return ConvertedModel.boosted(schema, targets, trees, boosting)
