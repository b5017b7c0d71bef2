"""The `fernwood export` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

import fernwood as fw

from .options import ModelFile, check_output
from .terminal import tell


class Format(StrEnum):
    ONNX = "onnx"
    TREELITE = "treelite"
    OPENCV = "opencv"


_ENDINGS = {
    ".onnx": Format.ONNX,
    ".tl": Format.TREELITE,
    ".treelite": Format.TREELITE,
    ".xml": Format.OPENCV,
    ".xml.gz": Format.OPENCV,
}


def export(
    model: ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Ending in .onnx, .tl or .xml.")
    ],
    chosen: Annotated[
        Format | None,
        Option("--format", case_sensitive=False, help="By default the file's ending decides."),
    ] = None,
    scores: Annotated[
        bool, Option("--scores", help="For Treelite: the classes' scores, not probabilities.")
    ] = False,
) -> None:
    """Write trees for ONNX or Treelite, or a cascade for OpenCV."""
    from .._estimator import model_of
    from .._models.base import TableModel
    from .._models.cascade import CascadeModel

    check_output(output, model)
    chosen = chosen or _format_of(output)
    if scores and chosen != Format.TREELITE:
        raise ValueError("--scores is only for Treelite; leave it out.")
    loaded = fw.load(model)
    if not isinstance(model_of(loaded), CascadeModel if chosen == Format.OPENCV else TableModel):
        raise ValueError(
            f"{model} is a {type(loaded).__name__}, which has no {chosen} form; models of tables "
            "go to .onnx or .tl, and cascades to .xml."
        )
    if chosen == Format.OPENCV:
        fw.export.to_opencv(loaded, output)
    elif chosen == Format.TREELITE:
        fw.export.to_treelite(loaded, output, scores=scores)
    else:
        fw.export.to_onnx(loaded, output)
    tell(f"Wrote {output}.")


def _format_of(output: Path) -> Format:
    for ending, known in _ENDINGS.items():
        if output.name.lower().endswith(ending):
            return known
    raise ValueError(f"{output} names no format; end it in .onnx, .tl or .xml, or give --format.")
