"""The `fernwood predict` command. It loads the `Model` alone, and so needs no scikit-learn."""

from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from ..options import ModelFile, check_output, require_kind
from . import options

if TYPE_CHECKING:
    from ..._models.base import TableModel


def predict(
    model: ModelFile,
    table: options.ScoredTable,
    output: options.ScoresFile = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Add bounds that hold this share of the targets, such as 0.9."
        ),
    ] = None,
    keep_options: options.KeepOptions = options.KEEP_NONE,
    read_options: options.ReadOptions = options.ALL_DETECTED,
) -> None:
    """Write a prediction for each row of a table, as CSV or Parquet."""
    from ...storage import load_model
    from .scoring import score_table

    if output:
        check_output(output, model, table)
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

    def score(X: Any) -> list[tuple[str, Any]]:
        header, results = _predictions(learned, X, probabilities)
        if interval is not None:
            header += [f"{header[0]}_low", f"{header[0]}_high"]
            results += list(learned.predict_interval(X, interval).T)
        return list(zip(header, results, strict=True))

    score_table(learned, table, output, read_options, keep_options, score)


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
