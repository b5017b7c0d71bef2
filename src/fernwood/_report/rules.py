"""A tree as rules that a person can follow."""

from collections.abc import Iterator

import numpy as np

from .._engine.ranks import starts_of
from .._engine.trees.leaves import NumberLeaves
from ..tabular._fitted_trees import FittedTrees
from .text import counted, shown

_MOST_LEVELS_SHOWN = 12


def rules_of(fitted: FittedTrees) -> list[str]:
    """The lines of the first tree, indented by depth."""
    splits, leaves = fitted.trees[0]
    split_of = starts_of(splits.is_split)

    def outcome(node: int) -> str:
        leaf = node - split_of[node]
        rows = counted(leaves.n_rows[leaf], "row")
        if isinstance(leaves, NumberLeaves):
            return f"{', '.join(f'{value:.12g}' for value in leaves.means[leaf])} ({rows})"
        held = slice(*starts_of(leaves.n_classes)[leaf : leaf + 2])
        totals = np.bincount(leaves.classes[held], leaves.weights[held], fitted.outputs.width)
        shares = fitted.outputs.by_output(fitted.outputs.shares(totals[None]))
        by_output = zip(fitted.outputs.classes, shares, strict=True)
        verdicts = [
            (shown(str(names[one.argmax()])), f"{one.max():.0%}") for names, one in by_output
        ]
        labels, percentages = map(", ".join, zip(*verdicts, strict=True))
        return f"{labels} ({percentages} of {rows})"

    def lines(node: int, indent: str) -> Iterator[str]:
        split = split_of[node]
        test, left_passes = _test(fitted, split)
        children = [2 * split + 1, 2 * split + 2][:: 1 if left_passes else -1]
        for opening, child in zip((f"if {test}:", "else:"), children, strict=True):
            if splits.is_split[child]:
                yield indent + opening
                yield from lines(child, indent + "    ")
            else:
                yield f"{indent}{opening} {outcome(child)}"

    return list(lines(0, "")) if splits.is_split[0] else [f"always: {outcome(0)}"]


def _test(fitted: FittedTrees, split: int) -> tuple[str, bool]:
    """A condition that missing values fail, and whether the rows that pass it go left."""
    splits, schema = fitted.trees[0].splits, fitted.schema
    column, threshold = splits.column[split], float(splits.threshold[split])
    name, left_passes = shown(schema.labels[column]), not splits.missing_left[split]
    if splits.n_levels[split]:
        start = splits.n_levels[:split].sum()
        listed = splits.levels[start : start + splits.n_levels[split]]
        levels = [shown(str(schema.levels[column][level])) for level in listed]
        if len(levels) == 1:
            return f"{name} is {levels[0]}", left_passes
        if len(levels) > _MOST_LEVELS_SHOWN:
            levels[_MOST_LEVELS_SHOWN:] = [f"{len(levels) - _MOST_LEVELS_SHOWN} more"]
        return f"{name} is one of {', '.join(levels)}", left_passes
    if np.isinf(threshold):
        return f"{name} is not missing", left_passes
    limit = f"{threshold:.15g}"
    if schema.kinds[column] == "date":
        limit = np.datetime_as_string(np.datetime64(round(threshold * 1e6), "us"), unit="auto")
    return f"{name} {'<=' if left_passes else '>'} {limit}", left_passes
