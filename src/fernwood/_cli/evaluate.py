from typing import Annotated

from typer import Option

import fernwood as fw

from . import options
from .terminal import show


def evaluate(
    model: options.ModelFile,
    table: options.TableFile,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The true values, if not under the name seen in training."),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a model on a table with known targets."""
    from . import tables

    estimator = fw.load(model)
    with tables.reading(table, separator, decimal, date_order) as sheet:
        X, y = tables.labelled_rows_for(estimator, sheet, target)
    show(fw.evaluate(estimator, X, y), as_json)
