"""The `fernwood compare` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ..options import AsJson
from ..terminal import show
from . import options


def compare(
    table: options.TableFile,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    folds: Annotated[
        int | None,
        Option(min=2, max=100, metavar="N", help="Folds of cross-validation; 5 by default."),
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="TABLE", help="Score on this table, and not by folds.")
    ] = None,
    task: options.ChosenTask = None,
    positive: options.Positive = None,
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    groups: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Keep each group, such as a patient, in one fold."),
    ] = None,
    read_options: options.ReadOptions = options.ALL_DETECTED,
    as_json: AsJson = False,
) -> None:
    """Rank several kinds of model on a table."""
    from ..._report.comparison import Dataset, Folds, compare_models, learn_layout, make_folds
    from . import columns

    if test and not test.exists():
        raise ValueError(f"{test} does not exist; check --test.")
    if test and (folds or groups):
        remedy = "name its column in --ignore instead" if groups else "leave one of them out"
        raise ValueError(
            f"--test replaces the folds of --{'groups' if groups else 'folds'}; {remedy}."
        )
    with columns.open_table_file(table, read_options, [target]) as opened:
        targets, codes = columns.find_all(opened, [target]), columns.find_all(opened, categorical)
        if len(targets) > 1:
            raise ValueError("compare takes one target; run it once for each.")
        y, chosen_task = columns.training_targets(opened, targets, task, codes)
        X, y, group_ids = columns.training_rows(opened, y, ignore, codes, groups)

    layout = learn_layout(X, y, chosen_task == options.Task.CLASSIFICATION)
    if positive is not None:
        layout = layout.with_threshold(None, positive)
    data = Dataset.of(layout, X, y)._replace(groups=group_ids)
    held_out: Dataset | Folds
    if test:
        held_out = Dataset.of(layout, *columns.read_labelled(test, read_options, layout))
    else:
        held_out = make_folds(layout, data.y, folds or 5, group_ids)
    show(compare_models(layout, data, held_out, verbose=sys.stderr.isatty()), as_json)
