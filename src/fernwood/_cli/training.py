"""Fitting the model that the options of `train` describe on a table file."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from .._io.columns import Table
from .._runtime.waiting import working_time
from . import options, tables
from .models import Model, build


class Choices(NamedTuple):
    """What to learn, and from which columns."""

    model: Model
    settings: list[str]
    target: list[str]
    task: str | None
    categorical: list[str] | None
    ignore: list[str] | None


class Trained(NamedTuple):
    estimator: Any
    task: str
    n_rows: int
    seconds: float
    rows: tuple[Table, Table] | None  # X and y, unless they stayed on a cluster


def train_on_file(
    path: Path, choices: Choices, groups: str | None, conventions: options.Conventions
) -> Trained:
    if groups and choices.model not in (Model.FOREST, Model.EXTRA_TREES, Model.BAGGING):
        raise ValueError(f"--groups sets how bags are drawn, and --model {choices.model} has none.")
    task = choices.task or (options.Task.REGRESSION if choices.model == Model.RANSAC else None)
    with tables.reading(path, conventions) as sheet:
        targets = tables.find_all(sheet, choices.target)
        codes = tables.find_all(sheet, choices.categorical)
        y, task = tables.training_targets(sheet, targets, task, codes)
        estimator = build(choices.model, task, choices.settings, bool(groups))
        left_out = [*targets, *tables.find_all(sheet, choices.ignore)]
        left_out += [sheet.find(groups)] if groups else []
        rows = tables.rows_with_targets(sheet, y)
        X, y = tables.training_features(sheet, left_out, codes).take(rows), y.take(rows)
        extras = {"groups": tables.group_numbers(sheet, groups, rows)} if groups else {}
    start = working_time()
    estimator.set_params(verbose=estimator.verbose or sys.stderr.isatty()).fit(X, y, **extras)
    return Trained(estimator, task, len(X), working_time() - start, (X, y))
