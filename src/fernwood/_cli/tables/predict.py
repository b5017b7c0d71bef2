"""The `fernwood predict` command. It loads the `Model` alone, and so needs no scikit-learn."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from ..options import ModelFile, OutputFile, check_output, require_kind
from . import options

if TYPE_CHECKING:
    from ..._models.base import TableModel


def predict(
    model: ModelFile,
    table: options.TableFile,
    output: OutputFile = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Add bounds that hold this share of the targets, such as 0.9."
        ),
    ] = None,
    read_options: options.ReadOptions = options.ALL_DETECTED,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    from ..._io.csv_writer import write_csv
    from ..._io.filesystem import replacing
    from ...storage import load_model
    from . import columns

    if output:
        check_output(output, model, table)
        if output.suffix.lower() in (".parquet", ".gz", ".xlsx", ".json", ".tsv"):
            raise ValueError(f"Predictions are written as plain CSV; end {output} in .csv.")
    if interval is not None and not 0 <= interval <= 1:
        raise ValueError(f"--interval takes a share such as 0.9, not {interval:g}.")
    learned = cast("TableModel", load_model(model))
    require_kind(learned.kind, model, "table")
    if probabilities and not learned.targets.classes:
        raise ValueError(f"{model} predicts quantities, not classes; leave out --probabilities.")
    if interval is not None and not learned.has_intervals:
        raise ValueError(
            f"{model} gives no intervals; train gradient boosting or a forest for regression, "
            "with --set quantiles=True."
        )
    with columns.open_table_file(table, read_options, learned.schema, every_row=True) as opened:
        X = columns.features(learned.schema, opened)
    header, results = _predictions(learned, X, probabilities)
    if interval is not None:
        header += [f"{header[0]}_low", f"{header[0]}_high"]
        results += list(learned.predict_interval(X, interval).T)
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        write_csv(file, header, results)


def _predictions(model: "TableModel", X: Any, probabilities: bool) -> tuple[list[str], list[Any]]:
    """The header, and the columns under it."""
    targets = model.targets
    names = [name or f"prediction_{index}" for index, name in enumerate(targets.names)]
    header = list(names) if len(names) > 1 else [targets.names[0] or "prediction"]
    if not probabilities:
        return header, list(model.predict(X).reshape(len(X), -1).T)
    by_output = model.predict_proba(X)
    by_output = by_output if len(names) > 1 else [by_output]
    labels, columns = [], []
    for name, classes, shares in zip(names, targets.classes, by_output, strict=True):
        prefix = f"probability_{name}_" if len(names) > 1 else "probability_"
        header += [f"{prefix}{label}" for label in classes]
        labels.append(classes[shares.argmax(axis=1)])
        columns += list(shares.T)
    return header, labels + columns
