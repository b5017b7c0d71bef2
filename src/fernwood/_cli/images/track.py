"""The `fernwood track` command."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fernwood as fw

from ..options import OutputFile, check_output, load_estimator
from . import options

_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
_COLUMNS = ("found", "confidence", "n_matches", *_CORNERS)
_POSE = ("rx", "ry", "rz", "tx", "ty", "tz")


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
    camera: Annotated[
        str | None,
        Option(metavar="FX,FY,CX,CY", help="The camera matrix, to write the target's pose too."),
    ] = None,
    distortion: Annotated[
        str | None, Option(metavar="K1,K2,P1,P2,...", help="Its distortion, in OpenCV's order.")
    ] = None,
    target_width: Annotated[
        float | None,
        Option(
            metavar="WIDTH", help="The target's real width, in the unit that the pose should have."
        ),
    ] = None,
) -> None:
    """Find a flat target in images and videos, and write its outline in each frame."""
    from ..._io.images.pictures import IMAGE_SUFFIXES
    from ..._io.images.video import VIDEO_SUFFIXES
    from .frames import process_frames
    from .outputs import Outline, Result, check_suffix
    from .sources import find_sources

    calibration = _calibration(camera, distortion, target_width)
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
        found = ferns.locate(pixels, **calibration)
        corners = found.outline.round(2).ravel().tolist() if found else [None] * len(_CORNERS)
        row = (bool(found), round(found.confidence, 3), len(found.scene_points), *corners)
        outlines = [Outline(found.outline, f"{found.confidence:.2f}")] if found else []
        return Result([row + _pose(found) if calibration else row], outlines)

    process_frames(sources, locate, _COLUMNS + _POSE if calibration else _COLUMNS, output, as_json)


def _calibration(camera: str | None, distortion: str | None, width: float | None) -> dict[str, Any]:
    """The keywords of `locate`, checked before any time goes into learning the target."""
    from ..._models.keypoints import Calibration

    if camera is None:
        if distortion is not None or width is not None:
            raise ValueError("--distortion and --target-width are for a pose; give --camera too.")
        return {}
    numbers = _numbers(camera, "--camera")
    if len(numbers) == 4:
        fx, fy, cx, cy = numbers
        numbers = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    if len(numbers) != 9:
        raise ValueError("--camera takes FX,FY,CX,CY, or the matrix's nine numbers row by row.")
    matrix = [numbers[:3], numbers[3:6], numbers[6:]]
    coefficients = None if distortion is None else _numbers(distortion, "--distortion")
    Calibration.checked(matrix, coefficients, width)
    return {"camera": matrix, "distortion": coefficients, "target_width": width}


def _numbers(text: str, flag: str) -> list[float]:
    """Also as NumPy or OpenCV print a matrix."""
    try:
        return [float(word) for word in re.findall(r"[^\s,;\[\]()]+", text)]
    except ValueError:
        raise ValueError(f"{flag} takes numbers with commas between them; got {text!r}.") from None


def _pose(found: Any) -> tuple[float | None, ...]:
    """OpenCV's `rvec` and `tvec`."""
    from scipy.spatial.transform import Rotation

    if found.rotation is None:
        return (None,) * len(_POSE)
    turn = Rotation.from_matrix(found.rotation).as_rotvec().round(5).tolist()
    return *turn, *(float(f"{length:.6g}") for length in found.translation)
