"""The `fernwood explain` command. Like `predict`, it needs neither scikit-learn nor shap."""

from typing import Annotated

from typer import Option

from ..options import ModelFile
from ..terminal import tell
from . import options

_USUAL_REASONS = 3


def explain(
    model: ModelFile,
    table: options.ScoredTable,
    output: options.ScoresFile = None,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="How many reasons a row gets; by default 3.")
    ] = None,
    every_value: Annotated[
        bool, Option("--all", help="Write every column's SHAP value instead.")
    ] = False,
    positive: Annotated[
        str | None,
        Option(
            metavar="CLASS",
            help="The class to explain; by default the model's, or among many the predicted.",
        ),
    ] = None,
    keep_options: options.KeepOptions = options.KEEP_NONE,
    read_options: options.ReadOptions = options.ALL_DETECTED,
) -> None:
    """Write each row's prediction with its leading reasons, or all its SHAP values."""
    from .reasons import Reasons
    from .scoring import score_table, scoring_model

    if every_value and top:
        raise ValueError("Give --top or --all, not both.")
    learned = scoring_model(model, table, output)
    reasons = Reasons(learned, None if every_value else top or _USUAL_REASONS, positive)
    score_table(learned, table, output, read_options, keep_options, reasons.columns)
    tell(reasons.meaning())
