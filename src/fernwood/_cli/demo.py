import contextlib
import tempfile
from pathlib import Path

from .terminal import tell

_COMMANDS = [
    "train digits-train.csv --target digit -o digits.fw",
    "evaluate digits.fw digits-test.csv",
    "predict digits.fw digits-new.csv",
    "train iris.csv --target species --model tree --set mdl_pruning=true -o iris.fw",
    "describe iris.fw",
    "train-detector signs/boxes.txt --set n_stages=7 "
    "--set n_positives=3000 --set n_negatives=3000 -o signs.fw",
    "detect signs/new.jpg --model signs.fw --draw found.png",
]
_PICTURE = "demo-detections.png"


def demo() -> None:
    """Train a forest, a tree and a detector, and leave demo-detections.png here."""
    from .._io.atomic import replacing
    from .app import app
    from .demo_scenes import write_scenes

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _write_tables()
        write_scenes(Path("signs"))
        for command in _COMMANDS:
            tell(f"\n$ fernwood {command}")
            app(command.split(), standalone_mode=False)
        picture = Path("found.png").read_bytes()
    with replacing(_PICTURE) as file:
        file.write(picture)
    tell(f"\nThe detector's findings in a new scene are drawn in {_PICTURE}.")


def _write_tables() -> None:
    import numpy as np
    from sklearn.datasets import load_digits, load_iris

    from .._io.csv_writer import write_csv

    digits, iris = load_digits(), load_iris()
    shuffled = np.random.default_rng(0).permutation(len(digits.target))
    pixels, labels = digits.data[shuffled], digits.target[shuffled]
    header = [*digits.feature_names, "digit"]
    tables = {
        "digits-train.csv": (header, [*pixels[:1300].T, labels[:1300]]),
        "digits-test.csv": (header, [*pixels[1300:].T, labels[1300:]]),
        "digits-new.csv": (header[:-1], list(pixels[-5:].T)),
        "iris.csv": (
            [*iris.feature_names, "species"],
            [*iris.data.T, iris.target_names[iris.target]],
        ),
    }
    for name, (names, columns) in tables.items():
        with Path(name).open("wb") as file:
            write_csv(file, names, columns)
