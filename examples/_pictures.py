"""Where the examples' pictures go: docs/pictures, or a folder named on the command line."""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image


def save(figure: Figure, name: str) -> None:
    """As a PNG with a palette, to keep the file small."""
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "pictures"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.png"
    figure.savefig(path, dpi=100)
    with Image.open(path) as picture:
        picture.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)
    print(f"Wrote {path}")
