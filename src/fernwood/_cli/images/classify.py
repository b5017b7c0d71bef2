"""The `fernwood classify` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..options import ModelFile, OutputFile, check_output, load_estimator
from . import options


def classify(
    model: ModelFile,
    inputs: options.ImagesOrVideos,
    output: OutputFile = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    draw: Annotated[
        Path | None, Option(metavar="OUT", help="An image, video or folder to write the labels on.")
    ] = None,
    as_json: options.AsJsonLines = False,
) -> None:
    """Say what each image or frame of a video shows, and write a row for each."""
    from ..._estimator import model_of
    from ..._models.image_classifier import ImageClassifierModel
    from .frames import process_frames
    from .outputs import Outline, Result, box_corners, check_suffix
    from .sources import find_sources

    classifier = load_estimator(model, "image classifier")
    sources = find_sources(inputs, draw, model, output)
    if output:
        check_output(output, model, *(source.path for source in sources))
        check_suffix(output, as_json)
    classes = model_of(classifier, ImageClassifierModel).describe().facts["classes"]
    columns = ["label", "probability", *(f"probability_{one}" for one in classes if probabilities)]

    def label(pixels: Any) -> Result:
        (shares,) = classifier.predict_proba([pixels])
        best, rounded = int(shares.argmax()), [float(f"{one:.6g}") for one in shares]
        row = [classes[best], rounded[best], *rounded][: len(columns)]
        frame = box_corners([0, 0, *pixels.shape[1::-1]], 0)
        return Result([row], [Outline(frame, f"{classes[best]} {rounded[best]:.0%}", best)])

    process_frames(sources, label, columns, output, as_json)
