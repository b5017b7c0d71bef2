"""The `fernwood calibrate` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fernwood as fw

from ..options import ModelFile, check_output, load_estimator
from ..terminal import tell
from . import options


def calibrate(
    model: ModelFile,
    table: Annotated[
        Path, Argument(metavar="TABLE", help="Rows with known classes, not those of training.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")],
    threshold: options.Goal = None,
    positive: options.Positive = None,
    only_threshold: Annotated[
        bool, Option("--only-threshold", help="Leave the probabilities as they are.")
    ] = False,
    target: options.KnownTarget = None,
    read_options: options.ReadOptions = options.ALL_DETECTED,
) -> None:
    """Calibrate a saved or converted classifier on a table, and choose its threshold."""
    from ..._estimator import model_of
    from ..._models.base import TableModel
    from ..._models.decision import Goal, parse_threshold
    from ..._report.description import decision_rows
    from ..._report.table_scores import overruled
    from ..._text import format_table
    from .columns import read_labelled

    wanted = None if threshold is None else parse_threshold(threshold, "--threshold")
    if only_threshold and wanted is None:
        raise ValueError("--only-threshold needs --threshold.")
    check_output(output, model, table)
    estimator = load_estimator(model, "table")
    model_of(estimator, TableModel).require_one_choice()
    rows = read_labelled(table, read_options, model_of(estimator, TableModel), target)
    if wanted is None:
        estimator = overruled(estimator, None, positive)
    if not only_threshold:
        estimator.calibrate(*rows)
    if wanted is not None:
        given = rows if isinstance(wanted, Goal) else ()
        estimator.set_threshold(threshold, *given, positive=positive)
    fw.save(estimator, output)
    tell(format_table(decision_rows(model_of(estimator, TableModel)), n_left=2))
    tell(f"Wrote {output}.")
