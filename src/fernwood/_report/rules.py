"""A tree as if-else rules."""

import numpy as np

from .._engine.arrays import starts_of
from .._models.tree_ensemble import TreeEnsemble
from .._text import counted, printable

_MOST_CATEGORIES_SHOWN = 12
_LAST_DATE = 2**63 / 1e6  # in seconds; only a damaged model has a later one


class TreeFormatter:
    """The tests and outcomes of a model's first tree, as text."""

    def __init__(
        self, model: TreeEnsemble, threshold_digits: int = 15, value_digits: int = 12
    ) -> None:
        self._model = model
        self._threshold_digits, self._value_digits = threshold_digits, value_digits
        self.is_split = model.trees[0].splits.is_split
        self._split_of = starts_of(self.is_split)

    def branches(self, node: int) -> tuple[str, int, int]:
        """A split's test, the child of the rows that pass it, and that of the others."""
        split = int(self._split_of[node])
        test, left_passes = _test(self._model, split, self._threshold_digits)
        left, right = 2 * split + 1, 2 * split + 2
        return (test, left, right) if left_passes else (test, right, left)

    def leaves_below(self, node: int) -> np.ndarray:
        """Their numbers among the leaves. At each depth, a node's descendants are neighbours."""
        found, span = [], np.array([node, node + 1])
        while span[0] < span[1]:
            found.append(np.arange(*(span - self._split_of[span])))
            span = 2 * self._split_of[span] + 1
        return np.concatenate(found)

    def values(self, node: int) -> np.ndarray:
        """The values of a node's rows, or the shares of their classes."""
        tree, targets = self._model.trees[0], self._model.targets
        if tree.costs is not None:  # medians and constrained values are no sums of leaves
            values = tree.node_values(targets.width)[[node]]
        else:
            values = tree.leaves.pooled_values(self.leaves_below(node), targets.width)[None]
        return (targets.shares(values) if targets.classes else values)[0]

    def outcome(self, node: int) -> tuple[str, str]:
        """What a node would predict as a leaf, and on what evidence."""
        targets, values = self._model.targets, self.values(node)
        rows = counted(self._model.trees[0].leaves.n_rows[self.leaves_below(node)].sum(), "row")
        if not targets.classes:
            return ", ".join(_rounded(value, self._value_digits) for value in values), rows
        by_output = zip(targets.classes, targets.by_output(values[None]), strict=True)
        best = [(printable(names[one.argmax()]), f"{one.max():.0%}") for names, one in by_output]
        labels, percentages = map(", ".join, zip(*best, strict=True))
        return labels, f"{percentages} of {rows}"


def rules_of(model: TreeEnsemble) -> list[str]:
    """The lines of the first tree, indented by depth."""
    formatter = TreeFormatter(model)

    def outcome(node: int) -> str:
        return "{} ({})".format(*formatter.outcome(node))

    def branches(node: int, depth: int) -> list[tuple[str, int, int]]:
        test, passing, failing = formatter.branches(node)
        return [("else:", failing, depth), (f"if {test}:", passing, depth)]

    if not formatter.is_split[0]:
        return [f"always: {outcome(0)}"]
    lines, pending = [], branches(0, 0)  # a stack, since a tree can be too deep to recurse into
    while pending:
        opening, node, depth = pending.pop()
        if formatter.is_split[node]:
            pending += branches(node, depth + 1)
        else:
            opening += f" {outcome(node)}"
        lines.append("    " * depth + opening)
    return lines


def _rounded(number: float, digits: int) -> str:
    """With more digits where these would not reach the first decimal."""
    needed = len(f"{abs(number):.0f}") + 1
    return f"{number:.{needed if digits < needed <= 15 else digits}g}"


def _test(model: TreeEnsemble, split: int, digits: int) -> tuple[str, bool]:
    """A condition that missing values fail, and whether the rows that pass it go left."""
    splits, schema = model.trees[0].splits, model.schema
    column, threshold = splits.column[split], float(splits.threshold[split])
    name, left_passes = printable(schema.labels[column]), not splits.missing_left[split]
    if splits.n_categories[split]:
        start = splits.n_categories[:split].sum()
        listed = splits.categories[start : start + splits.n_categories[split]]
        categories = [printable(schema.categories[column][category]) for category in listed]
        if len(categories) == 1:
            return f"{name} is {categories[0]}", left_passes
        if (n_hidden := len(categories) - _MOST_CATEGORIES_SHOWN) > 0:
            categories[_MOST_CATEGORIES_SHOWN:] = [f"{n_hidden} more"]
        return f"{name} is one of {', '.join(categories)}", left_passes
    if np.isinf(threshold):
        return f"{name} is not missing", left_passes
    limit = _rounded(threshold, digits)
    if schema.kinds[column] == "date" and abs(threshold) < _LAST_DATE:
        limit = np.datetime_as_string(np.datetime64(round(threshold * 1e6), "us"), unit="auto")
    return f"{name} {'<=' if left_passes else '>'} {limit}", left_passes
