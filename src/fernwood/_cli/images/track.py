"""The `fernwood track` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from ..options import OutputFile, check_output, load_estimator
from . import options

_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
_COLUMNS = ("found", "confidence", "n_matches", *_CORNERS)


def track(
    target: Annotated[
        Path, Argument(metavar="TARGET", help="A picture of a flat object, or a saved model of it.")
    ],
    inputs: options.ImagesOrVideos,
    draw: Annotated[
        Path | None, Option(metavar="OUT", help="An image, video or folder to draw the outline in.")
    ] = None,
    output: OutputFile = None,
    as_json: options.AsJsonLines = False,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Keep the model, to use as TARGET next time.")
    ] = None,
) -> None:
    """Find a flat target in images and videos, and write its outline in each frame."""
    from ..._io.images.pictures import IMAGE_SUFFIXES
    from ..._io.images.video import VIDEO_SUFFIXES
    from .frames import process_frames
    from .outputs import Outline, Result, check_suffix
    from .sources import find_sources

    sources = find_sources(inputs, draw, target, output, save)
    read = [target, *(source.path for source in sources)]
    if output:
        check_output(output, *read)
        check_suffix(output, as_json)
    if save:
        check_output(save, *read, flag="--save")
        is_output = output and output.resolve() == save.resolve()
        if is_output or save.suffix.lower() in IMAGE_SUFFIXES:
            raise ValueError(f"{save} is no name for a model; give --save one such as target.fw.")
    ferns: Any
    if target.suffix.lower() in IMAGE_SUFFIXES:
        ferns = fw.KeypointFerns(random_state=0, verbose=int(sys.stderr.isatty())).fit(target)
    elif target.is_dir() or target.suffix.lower() in VIDEO_SUFFIXES:
        raise ValueError(
            f"{target} is not a picture or a model; name the target before the inputs."
        )
    else:
        ferns = load_estimator(target, "keypoints")
    if save:
        fw.save(ferns, save)

    def locate(pixels: Any) -> Result:
        found = ferns.locate(pixels)
        corners = found.outline.round(2).ravel().tolist() if found else [None] * len(_CORNERS)
        row = (bool(found), round(found.confidence, 3), len(found.scene_points), *corners)
        return Result([row], [Outline(found.outline, f"{found.confidence:.2f}")] if found else [])

    process_frames(sources, locate, _COLUMNS, output, as_json)
