"""The `fernwood convert` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from .options import check_output
from .terminal import tell


def convert(
    file: Annotated[Path, Argument(metavar="FILE", help="What the library's save_model wrote.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The name of the target, for evaluate and report."),
    ] = None,
    classes: Annotated[
        str | None,
        Option(metavar="A,B", help="The labels of the classes that the file calls 0, 1, ..."),
    ] = None,
    unpickle: Annotated[
        bool, Option("--unpickle", help="FILE is a pickle that you trust: opening it runs code.")
    ] = False,
) -> None:
    """Make a Fernwood model of a LightGBM, XGBoost or scikit-learn one."""
    check_output(output, file)
    labels = None if classes is None else [label.strip() for label in classes.split(",")]
    try:
        model = fw.convert(_unpickled(file) if unpickle else file, target=target, classes=labels)
    except TypeError as error:
        raise ValueError(f"{file}: {error}") from None
    fw.save(model, output)
    tell(f"Wrote {output}.")
    if model.source_ == "XGBoost" and not unpickle:
        tell("Only an empty cell or NaN is missing: XGBoost's files do not record missing=.")
    if hasattr(model, "classes_") and not (classes or unpickle):
        tell("The file knows its classes only as 0, 1, ...; --classes gives them labels.")


def _unpickled(file: Path) -> Any:
    import joblib

    with file.open("rb") as stream:
        try:
            return joblib.load(stream)
        except Exception as error:  # a pickle can raise anything
            raise ValueError(f"{file} cannot be unpickled: {error!r}.") from None
