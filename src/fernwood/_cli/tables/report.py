"""The `fernwood report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fernwood as fw

from ..options import ModelFile, check_output, load_estimator
from ..terminal import tell
from . import options


def report(
    model: ModelFile,
    table: options.TableFile,
    output: Annotated[Path, Option("--output", "-o", metavar="PAGE", help="The HTML to write.")],
    target: options.KnownTarget = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Overrule the model's threshold.")
    ] = None,
    positive: options.Positive = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The heading; by default, the files' names.")
    ] = None,
    read_options: options.ReadOptions = options.ALL_DETECTED,
) -> None:
    """Write an HTML page on how a saved model does on a table with known targets."""
    from ..._estimator import model_of
    from ..._models.base import TableModel
    from .columns import read_labelled

    check_page(output, model, table, flag="-o")
    estimator = load_estimator(model, "table", "detector", "image classifier")
    if (kind := model_of(estimator).kind) != "table":
        what = "a detector" if kind == "detector" else "a classifier of images"
        raise ValueError(f"{model} is {what}; use fernwood evaluate with --report.")
    rows = read_labelled(table, read_options, model_of(estimator, TableModel), target)
    title = title or f"{model.name} on {table.name}"
    fw.report(estimator, test=rows, title=title, threshold=threshold, positive=positive).save(
        output
    )
    tell(f"Wrote the report to {output}.")


def check_page(page: Path, *inputs: Path | None, flag: str) -> None:
    from ..._page.layout import require_libraries

    check_output(page, *inputs, flag=flag)
    if page.suffix.lower() in (".pdf", ".png", ".docx", ".md", ".txt", ".json"):
        raise ValueError(f"The report is a page of HTML; end {page} in .html.")
    require_libraries()
