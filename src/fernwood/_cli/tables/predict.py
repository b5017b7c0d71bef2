"""The `fernwood predict` command. It loads the `Model` alone, and so needs no scikit-learn."""

from typing import Annotated, Any

from typer import Option

from ..options import ModelFile
from ..terminal import tell
from . import options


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
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Predict the positive class from this probability up."),
    ] = None,
    keep_options: options.KeepOptions = options.KEEP_NONE,
    read_options: options.ReadOptions = options.ALL_DETECTED,
) -> None:
    """Write a prediction for each row of a table, as CSV, Excel or Parquet."""
    from .scoring import predictions, score_table, scoring_model

    if interval is not None and not 0 <= interval <= 1:
        raise ValueError(f"--interval takes a share such as 0.9, not {interval:g}.")
    learned = scoring_model(model, table, output)
    if probabilities and not learned.targets.classes:
        raise ValueError(f"{model} predicts quantities, not classes; leave out --probabilities.")
    if threshold is not None:
        learned = learned.with_threshold(threshold)
        tell(
            f"Predicting {learned.positive_class!r} where its probability is {threshold:g} or more."
        )
    if interval is not None and not learned.has_intervals:
        raise ValueError(
            f"{model} gives no intervals; train gradient boosting or a forest for regression, "
            "with --set quantiles=True."
        )

    def score(X: Any) -> list[tuple[str, Any]]:
        results = predictions(learned, X, probabilities)
        if interval is not None:
            name, (low, high) = results[0][0], learned.predict_interval(X, interval).T
            results += [(f"{name}_low", low), (f"{name}_high", high)]
        return results

    score_table(learned, table, output, read_options, keep_options, score)
