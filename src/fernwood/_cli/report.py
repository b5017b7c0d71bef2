"""The `fernwood report` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from .images import options as image_options
from .options import ModelFile, PageFile, load_estimator, refuse_flags
from .tables import options as table_options
from .terminal import tell


def report(
    model: ModelFile,
    data: Annotated[Path, Argument(metavar="DATA", help="A table, boxes or class folders.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PAGE", help="The HTML to write.")],
    target: table_options.KnownTarget = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Overrule the model's threshold.")
    ] = None,
    positive: table_options.Positive = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The heading; by default, the files' names.")
    ] = None,
    read_options: table_options.ReadOptions = table_options.ALL_DETECTED,
    images: image_options.BoxesImages = None,
    label: image_options.BoxesLabel = None,
    split: image_options.TestSplit = None,
) -> None:
    """Write an HTML page on how a saved model does on a table, boxes or class folders."""
    from .._estimator import model_of
    from .._models.base import TableModel
    from .images.evaluation import on_boxes, on_class_folders

    page = PageFile(output, "-o", title or f"{model.name} on {data.name}")
    page.check(model, data)
    estimator = load_estimator(model, "table", "detector", "image classifier")
    kind = model_of(estimator).kind
    of_tables = {"target": target, "positive": positive, **read_options._asdict()}
    of_boxes: dict[str, Any] = {"images": images, "label": label}
    if kind == "detector":
        refuse_flags(f"{model} is a detector", of_tables)
        settings = {} if threshold is None else {"threshold": threshold}
        on_boxes(estimator, data, page, None, settings, split=split, **of_boxes)
    elif kind == "image classifier":
        others = of_tables | of_boxes | {"threshold": threshold}
        refuse_flags(f"{model} is a classifier of images", others)
        on_class_folders(estimator, data, page, split, None)
    else:
        from .tables.columns import read_labelled

        refuse_flags(f"{model} is a model for tables", of_boxes | {"split": split})
        rows = read_labelled(data, read_options, model_of(estimator, TableModel), target)
        fw.report(
            estimator, test=rows, title=page.title, threshold=threshold, positive=positive
        ).save(output)
    tell(f"Wrote the report to {output}.")
