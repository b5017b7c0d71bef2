"""The `fernwood segment` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..options import load_estimator, parse_numbers
from ..terminal import tell


def segment(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that train-segmenter wrote.")],
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to write the labels.")
    ],
    probabilities: Annotated[bool, Option("--probabilities", help="Write these too.")] = False,
    overlay: Annotated[bool, Option("--overlay", help="Draw the labels over each image.")] = False,
    objects: Annotated[
        bool, Option("--objects", help="Number, measure and count the objects.")
    ] = False,
    spacing: Annotated[
        str | None,
        Option(metavar="SIZES", help="Of a pixel, such as 0.5,0.5; by default, the file's."),
    ] = None,
    background: Annotated[
        int | None, Option(metavar="CLASS", help="The class that holds no objects.")
    ] = None,
    min_size: Annotated[
        float | None, Option(metavar="SIZE", help="The least area or volume of an object.")
    ] = None,
    keep_touching: Annotated[
        bool, Option("--keep-touching", help="Do not part touching objects.")
    ] = False,
) -> None:
    """Label every pixel of images or volumes, and count their objects."""
    from ..._models.objects import ObjectOptions
    from ..._runtime.progress import progress
    from ..._text import counted
    from .label_folders import Batch
    from .label_images import Wanted

    sizes = tuple(parse_numbers(spacing, float, "--spacing", "3,1,1")) if spacing else None
    options = ObjectOptions(sizes, background, min_size, keep_touching)
    if options != ObjectOptions() and not objects:
        raise ValueError("--spacing, --background, --min-size and --keep-touching need --objects.")
    forest, batch = load_estimator(model, "segmenter"), Batch.of(inputs, output)
    if labels := batch.left_out:
        tell(f"Left out {counted(len(labels), 'file')} of labels, such as {labels[0]}.")
    options = options._replace(usual_spacing=forest.spacing)
    wanted, n_files, n_failed = (
        Wanted(probabilities, overlay, options if objects else None),
        len(batch.stems),
        0,
    )
    with progress("Labelling", n_files, sys.stderr.isatty()) as advance:
        for path, count, error in batch.run(forest, wanted):
            if error:
                n_failed += 1
                tell(f"Error: {error}")
            elif count is not None:
                tell(f"{path}: {counted(count, 'object')}")
            advance()
    tell(f"Labelled {n_files - n_failed:,} of {counted(n_files, 'file')}, into {output}.")
    if n_failed:
        raise Exit(1)
