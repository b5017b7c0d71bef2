"""The `fernwood segment` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..options import load_estimator
from ..terminal import tell


def segment(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that train-segmenter wrote.")],
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to write the labels.")
    ],
    probabilities: Annotated[bool, Option("--probabilities", help="Write these too.")] = False,
    overlay: Annotated[bool, Option("--overlay", help="Draw the labels over each image.")] = False,
) -> None:
    """Label every pixel of images or volumes."""
    from ..._io.images.pairing import labels_among
    from ..._io.images.volumes import VOLUME_SUFFIXES
    from ..._runtime.progress import progress
    from ..._text import counted
    from .label_images import write_results
    from .sources import distinct_names, names_of

    forest = load_estimator(model, "segmenter")
    if output.exists() and not output.is_dir():
        raise ValueError(f"{output} is a file; give -o the name of a folder.")
    names = names_of(inputs, VOLUME_SUFFIXES)
    if labels := set(labels_among(names)) - set(inputs):
        tell(f"Left out {counted(len(labels), 'file')} of labels, such as {min(labels)}.")
        names = {path: name for path, name in names.items() if path not in labels}
    if inside := [path for path in names if path.resolve().is_relative_to(output.resolve())]:
        raise ValueError(f"{inside[0]} is in {output}, where results could replace it; change -o.")
    stems, n_failed = distinct_names(output, names, lambda _: ""), 0
    with progress("Labelling", len(names), sys.stderr.isatty()) as advance:
        for path, stem in zip(names, stems, strict=True):
            try:
                write_results(forest, path, stem, probabilities, overlay)
            except ValueError as error:
                n_failed += 1
                tell(f"Error: {error}")
            advance()
    tell(f"Labelled {len(names) - n_failed:,} of {counted(len(names), 'file')}, into {output}.")
    if n_failed:
        raise Exit(1)
