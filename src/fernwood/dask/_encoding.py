"""Encoding all partitions alike, after a pass that finds their columns, categories and classes."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from scipy.sparse import issparse

from .._data.frames import categorize
from .._data.schema import Schema
from .._data.targets import HEAVIEST, MOST_CLASSES, Targets, class_weights, row_weights
from .._data.text_columns import CategoryCounts, TextParser, TextValues, parse_text_columns
from .._data.training_set import TrainingSet
from .._engine.arrays import require
from .._io.columns import Kind, kind_of, positions_in
from ..tabular.base import TableEstimator, input_spec_of
from ._workers import Workers, shipped, task

_CHANGED = "A partition changed between two readings; persist the data, or seed what makes it."


class PartitionReader(NamedTuple):
    """Encodes one partition by its own categories and classes."""

    categorical_features: Any
    is_classifier: bool

    def read(self, partition: tuple[Any, Any, Any], parse: TextParser) -> TrainingSet:
        X, y, sample_weight = partition
        require(not issparse(X), "Partitions cannot be sparse; make them dense, or compute X.")
        schema, matrix = Schema.learn(X, self.categorical_features, parse)
        targets, y = Targets.learn(y, len(matrix), self.is_classifier)
        weights = row_weights(sample_weight, len(matrix))
        return TrainingSet(schema, targets, matrix, y, weights, np.flatnonzero(weights))


class Encoder(NamedTuple):
    """Encodes any partition as one matrix: the columns, then the targets, then a weight."""

    reader: PartitionReader
    schema: Schema
    targets: Targets
    class_factors: np.ndarray | None
    text_values: TextValues

    @property
    def width(self) -> int:
        return len(self.schema.kinds) + len(self.targets.names) + 1

    def rows(self, partition: tuple[Any, Any, Any], n_rows: int) -> np.ndarray:
        own = self.reader.read(partition, lambda *_: self.text_values)
        require(len(own.X) == n_rows, _CHANGED)
        y, weights = own.y, own.weights
        if self.targets.classes:
            y = _class_numbers(own.targets, self.targets)[y]
        if self.class_factors is not None:
            with np.errstate(over="ignore"):
                weights = weights * self.class_factors[y].prod(axis=1)
            require(weights.max() <= HEAVIEST, f"With class_weight, a weight passes {HEAVIEST}.")
        rows = np.column_stack([own.X, y, weights]).astype(np.float64, copy=False)
        for index in np.flatnonzero(own.schema.n_categories):
            places = _places(own.schema.categories[index], self.schema.categories[index])
            is_known = ~np.isnan(rows[:, index])
            rows[is_known, index] = places[rows[is_known, index].astype(np.intp)]
        return rows

    def training_set(self, rows: np.ndarray) -> TrainingSet:
        n_columns, weights = len(self.schema.kinds), rows[:, -1].copy()
        y = rows[:, n_columns:-1].astype(np.int64 if self.targets.classes else np.float64)
        X, kept = rows[:, :n_columns], np.flatnonzero(weights)
        return TrainingSet(
            self.schema, self.targets, X, y, weights, kept, self.unweighted(y, weights)
        )

    def unweighted(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The rows' weights without those of their classes."""
        if self.class_factors is None:
            return weights
        return weights / np.where(weights > 0, self.class_factors[y].prod(axis=1), 1)


class PartitionedTable(NamedTuple):
    encoder: Encoder
    shipped_encoder: Delayed
    blocks: list[Delayed]  # the `Encoder.rows` of each partition that has any
    sizes: list[int]
    class_totals: np.ndarray  # of the rows' weights


class _PartitionSummary(NamedTuple):
    schema: Schema
    targets: Targets
    n_rows: int
    has_values: np.ndarray  # of each column
    class_totals: np.ndarray
    has_weight: bool
    texts: dict[int, CategoryCounts]  # of the columns of plain text


def scan_partitions(
    model: TableEstimator, partitions: Sequence[Delayed], workers: Workers
) -> PartitionedTable:
    spec = input_spec_of(model)
    reader = PartitionReader(spec.categorical_features, spec.is_classifier)
    shipped_reader = shipped(reader)
    tasks = [task(_summarize, shipped_reader, one) for one in partitions]
    summaries = workers.run("Reading", tasks)
    found = [one for one in summaries if one is not None]
    require(found, "There are no rows to learn from; every partition is empty.")
    has_weight = any(one.has_weight for one in found)
    require(has_weight, "Every row has a weight of zero; at least one needs more.")
    schema, text_values = _common_schema(found)
    targets = _common_targets([one.targets for one in found])
    spec.check_outputs(len(targets.names))
    totals = np.zeros(targets.width)
    for one in found if targets.classes else ():
        totals[_class_numbers(one.targets, targets)] += one.class_totals
    class_factors = _class_factors(spec.class_weight, targets, totals)
    encoder = Encoder(reader, schema, targets, class_factors, text_values)
    shipped_encoder = shipped(encoder)
    blocks = [
        task(Encoder.rows, shipped_encoder, partition, one.n_rows)
        for partition, one in zip(partitions, summaries, strict=True)
        if one is not None
    ]
    return PartitionedTable(encoder, shipped_encoder, blocks, [one.n_rows for one in found], totals)


def _summarize(
    reader: PartitionReader, partition: tuple[Any, Any, Any]
) -> _PartitionSummary | None:
    X, y, _ = partition
    if not issparse(X) and len(X) == len(y) == 0:
        return None
    texts: dict[int, CategoryCounts] = {}

    def defer(columns: Mapping[int, CategoryCounts], _: list[str]) -> TextValues:
        """Alone, a partition might take for numbers the few codes that it holds."""
        texts.update(columns)
        return TextValues({}, {}, {})

    data = reader.read(partition, defer)
    totals = np.zeros(data.targets.width)
    if reader.is_classifier:
        np.add.at(totals, data.y, data.weights[:, None])
    has_values = ~np.isnan(data.X).all(axis=0)
    has_weight = len(data.kept) > 0
    return _PartitionSummary(
        data.schema, data.targets, len(X), has_values, totals, has_weight, texts
    )


def _common_schema(found: list[_PartitionSummary]) -> tuple[Schema, TextValues]:
    first = found[0].schema
    require(
        all(one.schema.labels == first.labels for one in found),
        "The partitions have different columns; give all the same ones, in the same order.",
    )
    text = parse_text_columns(_common_texts(found), first.labels)
    kinds: list[Kind] = []
    categories = []
    for index, name in enumerate(first.labels):
        # Where a column is empty, its type is an accident.
        read = kind_of(text.values[index][1]) if index in text.values else None
        held = [one for one in found if one.has_values[index]]
        seen = {read if read and index in one.texts else one.schema.kinds[index] for one in held}
        require(
            len(seen) < 2,
            f"Column {name!r} is a {' in some partitions and a '.join(sorted(seen))} in others; "
            "give it one type, or name it in categorical_features.",
        )
        kinds.append(seen.pop() if seen else first.kinds[index])
        named = [category for one in found for category in one.schema.categories[index]]
        categories.append([] if read else categorize(named).categories)
    schema = replace(first, kinds=kinds, categories=categories)
    if text.values:
        schema = replace(schema, units=text.units, notation=text.notation)
    return schema, text


def _common_texts(found: list[_PartitionSummary]) -> dict[int, CategoryCounts]:
    totals: dict[int, Counter[Any]] = defaultdict(Counter)
    for one in found:
        for index, (categories, counts) in one.texts.items():
            totals[index].update(dict(zip(categories, counts.tolist(), strict=True)))
    texts = {}
    for index, total in sorted(totals.items()):
        categories = categorize(list(total)).categories
        texts[index] = CategoryCounts(categories, np.array([total[one] for one in categories]))
    return texts


def _common_targets(found: list[Targets]) -> Targets:
    classes = []
    for of_output in zip(*(one.classes for one in found), strict=True):
        are_text = {isinstance(one[0], str) for one in of_output}
        require(len(are_text) == 1, "y's labels must be all text or all numbers.")
        classes.append(functools.reduce(np.union1d, of_output))
    targets = Targets(found[0].names, classes)
    require(
        targets.width <= MOST_CLASSES,
        f"y has more than {MOST_CLASSES:,} classes; if it holds quantities, use a regressor.",
    )
    return targets


def _class_factors(class_weight: Any, targets: Targets, totals: np.ndarray) -> np.ndarray | None:
    """Each class's factor under `class_weight`, as if one row held all of the class's weight."""
    if class_weight is None:
        return None
    rules = class_weight if isinstance(class_weight, list) else [class_weight]
    if isinstance(class_weight, str):
        rules *= len(targets.names)
    require(len(rules) == len(targets.names), "class_weight needs one dict for each output of y.")
    factors = [
        class_weights(rule, Targets([None], [classes]), np.arange(len(classes))[:, None], sums[0])
        for rule, classes, sums in zip(
            rules, targets.classes, targets.by_output(totals[None]), strict=True
        )
    ]
    return np.concatenate(factors)


def _class_numbers(own: Targets, common: Targets) -> np.ndarray:
    """The number that each of a partition's classes has among those of all partitions."""
    outputs = zip(own.classes, common.classes, common.class_starts[:-1], strict=True)
    return np.concatenate(
        [start + _places(some.tolist(), every.tolist()) for some, every, start in outputs]
    )


def _places(some: list[Any], every: list[Any]) -> np.ndarray:
    places = positions_in(every, some)
    require((places >= 0).all(), _CHANGED)
    return places
