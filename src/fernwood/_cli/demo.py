"""The `fernwood demo` command."""

import contextlib
import tempfile
from pathlib import Path

from typer import Context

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


def demo(context: Context) -> None:
    """Train boosted trees, a tree and a detector, and leave demo-detections.png here."""
    from .._io.filesystem import write_bytes
    from .demo_data import write_scenes, write_tables

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_tables()
        write_scenes(Path("signs"))
        for command in _COMMANDS:
            tell(f"\n$ fernwood {command}")
            context.find_root().command.main(command.split(), standalone_mode=False)
        picture = Path("found.png").read_bytes()
    write_bytes(_PICTURE, picture)
    tell(f"\nThe detector's findings in a new scene are drawn in {_PICTURE}.")
