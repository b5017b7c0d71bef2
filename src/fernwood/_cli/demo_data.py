"""The demo's data: two of scikit-learn's tables, and warning signs drawn on its photographs."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits, load_iris, load_sample_images

from .._io.csv_writer import write_csv

_N_SCENES = 12
_SIZE, _CELL = (480, 320), 160  # each cell holds one sign, or something that only looks like one


def write_tables() -> None:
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


def write_scenes(folder: Path) -> None:
    """Scenes with their list, boxes.txt; and new.jpg, which is not in it."""
    photos, random, lines = load_sample_images().images, np.random.default_rng(0), []
    folder.mkdir()
    for number in range(_N_SCENES):
        image, boxes = scene(photos[number % 2], random)
        image.save(folder / f"{number}.jpg")
        lines.append(" ".join(map(str, [f"{number}.jpg", len(boxes), *np.ravel(boxes)])))
    (folder / "boxes.txt").write_text("\n".join(lines))
    scene(np.ascontiguousarray(photos[0][:, ::-1]), random)[0].save(folder / "new.jpg")


def scene(photo: np.ndarray, random: np.random.Generator) -> tuple[Image.Image, list[list[int]]]:
    left, top = random.integers(np.subtract(photo.shape[1::-1], _SIZE)).tolist()
    image, boxes = Image.fromarray(photo[top : top + _SIZE[1], left : left + _SIZE[0]]), []
    for cell, corner in zip(random.permutation(6), np.ndindex(3, 2), strict=True):
        side, is_wanted = int(random.integers(32, 100)), cell < 4
        x, y = (np.multiply(corner, _CELL) + random.integers(_CELL - side, size=2)).tolist()
        sign = _sign(3 if is_wanted else int(random.choice([4, 8])), random).resize((side, side))
        image.paste(sign, (x, y), sign)
        boxes += [[x, y, side, side]] * int(is_wanted)
    return image, boxes


def _sign(n_sides: int, random: np.random.Generator) -> Image.Image:
    sign, light = Image.new("RGBA", (200, 200)), int(random.integers(150, 256))
    draw, middle = ImageDraw.Draw(sign), 120 if n_sides == 3 else 100
    for radius, colour in ((middle - 12, (light, 30, 30)), (middle - 45, (light, light, light))):
        draw.regular_polygon((100, middle, radius), n_sides, fill=colour)
    draw.line((100, 80, 100, 120), "black", 12)
    draw.ellipse((93, 130, 107, 144), "black")
    return sign.rotate(random.normal(0, 4), Image.Resampling.BILINEAR)
