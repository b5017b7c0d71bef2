"""The `fernwood traincascade` command."""

import re
from pathlib import Path
from typing import Any

from typer import Context

import fernwood as fw

from ..images.train_detector import fit_and_save
from ..terminal import show, tell
from .flags import choice, parse

FLAGS: dict[str, Any] = {
    "data": Path,
    "vec": Path,
    "bg": Path,
    "numPos": 2000,
    "numNeg": 1000,
    "numStages": 20,
    "precalcValBufSize": 1024,
    "precalcIdxBufSize": 1024,
    "baseFormatSave": False,
    "numThreads": -1,
    "acceptanceRatioBreakValue": -1.0,
    "stageType": "BOOST",
    "featureType": "HAAR",
    "w": 24,
    "h": 24,
    "bt": "GAB",
    "minHitRate": 0.995,
    "maxFalseAlarmRate": 0.5,
    "weightTrimRate": 0.95,  # accepted, and unused: rows are drawn by weight instead
    "maxDepth": 1,
    "maxWeakCount": 100,
    "mode": "BASIC",
}
_PARAMETERS = {
    "n_positives": "numPos",
    "n_negatives": "numNeg",
    "n_stages": "numStages",
    "hit_rate": "minHitRate",
    "false_alarm_rate": "maxFalseAlarmRate",
    "max_depth": "maxDepth",
    "stage_size": "maxWeakCount",
}
_CHOICES = {
    "features": ("featureType", {"HAAR": "haar", "LBP": "lbp"}),
    "flavor": ("bt", {"GAB": "gentle", "DAB": "discrete", "RAB": "real", "LB": "logit"}),
    "haar_shapes": ("mode", {"BASIC": "basic", "CORE": "extended", "ALL": "tilted"}),
}
_LEAST_MEGABYTES = 512


def traincascade(context: Context) -> None:
    """Train a cascade with the flags of opencv_traincascade, into cascade.xml in -data."""
    from ..._io.annotations import read_image_list, read_vec
    from ..._parameters import check_parameters

    flags = parse(context.args, FLAGS)
    if missing := [f"-{name}" for name in ("data", "vec", "bg") if not getattr(flags, name)]:
        raise ValueError(f"Give {' and '.join(missing)}; --help lists all flags.")
    detector = _detector_for(flags)
    try:
        check_parameters(detector)
        samples, backgrounds = read_vec(flags.vec, detector.window), read_image_list(flags.bg)
        flags.data.mkdir(parents=True, exist_ok=True)
        _mention_differences(flags, len(samples))
        checkpoint, output = flags.data / "cascade.checkpoint", flags.data / "cascade.xml"
        fit_and_save(detector, list(samples), backgrounds, checkpoint, output, is_xml=True)
    except ValueError as error:
        raise ValueError(_in_flags(str(error))) from None
    show(fw.describe(detector), as_json=False)


def _detector_for(flags: Any) -> Any:
    if flags.featureType.upper() == "HOG":
        raise ValueError(
            "OpenCV cannot run HOG cascades since version 3; use HAAR or LBP, or the gradient "
            "channels of fernwood train-detector."
        )
    choice("stageType", flags.stageType, {"BOOST": ""})
    megabytes = max(flags.precalcValBufSize + flags.precalcIdxBufSize, _LEAST_MEGABYTES)
    detector = fw.CascadeDetector(
        window=(flags.w, flags.h),
        min_acceptance=max(flags.acceptanceRatioBreakValue, 0),
        learning_rate=1,
        augment=False,
        mirror=False,
        validation_fraction=0,
        memory_limit=megabytes * 1e6,
        random_state=0,
        n_jobs=flags.numThreads if flags.numThreads > 0 else None,
        verbose=1,
    )
    return detector.set_params(
        **{name: getattr(flags, flag) for name, flag in _PARAMETERS.items()},
        **{name: choice(flag, getattr(flags, flag), of) for name, (flag, of) in _CHOICES.items()},
    )


def _mention_differences(flags: Any, n_samples: int) -> None:
    if flags.numPos > n_samples:
        tell(f"-numPos is {flags.numPos:,}; using the {n_samples:,} samples in {flags.vec}.")
    if flags.baseFormatSave:
        tell("-baseFormatSave is ignored: OpenCV 2.4 and later read the newer format.")
    if (flags.data / "params.xml").exists():
        tell(f"OpenCV's own stages in {flags.data} are not used, and are left as they are.")


def _in_flags(message: str) -> str:
    """A message about the detector's parameters, in the words that the user typed."""
    flags = _PARAMETERS | {name: flag for name, (flag, _) in _CHOICES.items()}
    flags |= {"window": "w and -h", "min_acceptance": "acceptanceRatioBreakValue"}
    flags |= {"memory_limit": "precalcValBufSize plus -precalcIdxBufSize, in bytes,"}
    names = "|".join(flags)
    return re.sub(
        rf"The '({names})' parameter of CascadeDetector|\b({names})=",
        lambda found: f"-{flags[found[1] or found[2]]}" + " " * bool(found[2]),
        message,
    )
