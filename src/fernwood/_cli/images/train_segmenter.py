"""The `fernwood train-segmenter` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fernwood as fw

from ..options import AsJson, Settings, check_output, parse_numbers, parse_settings, set_parameters
from ..terminal import show, tell


def train_segmenter(
    images: Annotated[
        Path, Argument(metavar="IMAGES", help="A file or a folder: PNG, JPEG, TIFF or .npy.")
    ],
    labels: Annotated[
        Path, Argument(metavar="LABELS", help="A file, or a folder of files with the same names.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")],
    features: Annotated[str, Option(metavar="KIND", help="intensity or depth.")] = "intensity",
    spatial_dims: Annotated[
        int | None, Option(metavar="N", help="2, or 3 for volumes; by default, as the labels.")
    ] = None,
    entangled: Annotated[
        bool, Option("--entangled", help="Let tests read the neighbours' labels.")
    ] = False,
    unlabeled: Annotated[
        int, Option(metavar="VALUE", help="The value of pixels without a label; 0 for scribbles.")
    ] = -1,
    spacing: Annotated[
        str | None,
        Option(metavar="SIZES", help="Of a voxel, such as 3,1,1; by default, the file's."),
    ] = None,
    instances: Annotated[
        bool, Option("--instances", help="The labels number the objects; learn their borders.")
    ] = False,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a forest that labels every pixel, and save it."""
    from ..._io.images.labels import read_labels
    from ..._io.images.pairing import paired_files
    from ..._runtime.waiting import working_time

    pairs = paired_files(images, labels)
    check_output(output, *(path for pair in pairs for path in pair))
    if spatial_dims is None:
        spatial_dims = 3 if sum(side > 1 for side in read_labels(pairs[0][1]).shape) > 2 else 2
    sizes = spacing and tuple(parse_numbers(spacing, float, "--spacing", "3,1,1"))
    forest = fw.PixelForest(
        features.lower(),
        spatial_dims,
        entangled,
        spacing=sizes or None,
        unlabeled=unlabeled,
        random_state=0,
        verbose=1,
    )
    set_parameters(forest, parse_settings(settings))
    start = working_time()
    forest.fit(*zip(*pairs, strict=True), instances=instances)
    fw.save(forest.set_params(verbose=0), output)
    tell(f"Trained a forest in {working_time() - start:.0f} s, and saved it to {output}.")
    show(fw.describe(forest), as_json)
