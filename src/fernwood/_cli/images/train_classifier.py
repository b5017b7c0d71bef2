"""The `fernwood train-classifier` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fernwood as fw

from ..options import AsJson, Settings, check_output, parse_settings, set_parameters
from ..terminal import show, tell
from . import options


def train_classifier(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="Holds a folder of images for each class.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save it.")],
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, val, test or all; by default train.")
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a classifier of whole images, and save it."""
    from ..._data.images.class_folders import labelled_images
    from ..._runtime.waiting import working_time

    classifier = fw.ImageClassifier(random_state=0, verbose=1)
    set_parameters(classifier, parse_settings(settings))
    with options.errors_in_flags():
        paths, labels = labelled_images(folder, None, split, ["train"])
    check_output(output, *paths)
    start = working_time()
    fw.save(classifier.fit(paths, labels).set_params(verbose=0), output)
    tell(f"Trained a classifier in {working_time() - start:.0f} s, and saved it to {output}.")
    show(fw.describe(classifier), as_json)
