"""All that the plugin does but draw: it needs neither napari nor a display."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fernwood as fw

from .._cli.images.label_folders import Batch
from .._cli.images.label_images import Wanted
from .._io.images.disk_arrays import is_large
from .._models.objects import ObjectOptions
from .._text import counted


class Canvas(NamedTuple):
    """An image and the strokes on it. 0 is no stroke."""

    channels: Sequence[Any]  # arrays in the shape of the strokes; or one, with colours last
    strokes: np.ndarray
    spacing: tuple[float, ...]

    def equals(self, other: "Canvas") -> bool:
        same_image = [*map(id, self.channels), self.spacing] == [
            *map(id, other.channels),
            other.spacing,
        ]
        return same_image and np.array_equal(self.strokes, other.strokes)

    def pixels(self) -> np.ndarray:
        shape, first = self.strokes.shape, self.channels[0]
        if len(shape) not in (2, 3):
            raise ValueError(f"The image has {len(shape)} axes; split it into images or volumes.")
        if first.shape[: len(shape)] != shape:
            raise ValueError("The strokes are for another image; press Paint for new ones.")
        if is_large(shape, np.uint8):
            raise ValueError("The image is too large to follow a brush; paint on a crop of it.")
        return np.asarray(first) if len(self.channels) == 1 else np.stack(self.channels, axis=-1)


class Result(NamedTuple):
    message: str
    labels: np.ndarray | None = None
    objects: Any = None


class Painter:
    """Holds the latest forest. `update` and `run_on` are for a background thread."""

    def __init__(self) -> None:
        self.forest: Any = None
        self._waiting: tuple[list[Canvas], bool] | None = None
        self._latest: tuple[list[Canvas], bool] = [], False
        self._lock = threading.Lock()

    @property
    def has_request(self) -> bool:
        return self._waiting is not None

    def request(self, canvases: Sequence[Canvas], counts_objects: bool) -> None:
        """To learn from all, and label the first. It replaces a request that has not started."""
        before, counted_before = self._latest
        is_same = len(canvases) == len(before) and all(map(Canvas.equals, canvases, before))
        if is_same and counts_objects == counted_before:
            return
        copies = [one._replace(strokes=np.array(one.strokes)) for one in canvases]
        with self._lock:
            self._waiting = self._latest = copies, counts_objects

    def update(self) -> Result:
        with self._lock:
            waiting, self._waiting = self._waiting, None
        if waiting is None:
            return Result("Nothing has changed.")
        try:
            return self._learned(*waiting)
        except ValueError as error:
            return Result(str(error))

    def _learned(self, canvases: list[Canvas], counts_objects: bool) -> Result:
        shown, pixels = canvases[0], canvases[0].pixels()
        n_spatial = shown.strokes.ndim
        painted = [
            (one.pixels(), one.strokes)
            for one in canvases
            if one.strokes.ndim == n_spatial and one.strokes.any()
        ]
        painted = [one for one in painted if one[0].shape[n_spatial:] == pixels.shape[n_spatial:]]
        if len({label for _, own in painted for label in np.unique(own[own != 0])}) < 2:
            self.forest = None
            return Result(
                "Paint the background with one label, and the objects with another.",
                np.zeros_like(shown.strokes),
            )
        # A forest measures images that state no spacing in its own, so it gets only the ratios.
        ratios = tuple(float(size / min(shown.spacing)) for size in shown.spacing)
        forest = fw.PixelForest(
            spatial_dims=n_spatial,
            spacing=ratios if max(ratios) > 1 else None,
            unlabeled=0,
            random_state=0,
        )
        self.forest = forest.fit(*zip(*painted, strict=True))
        message = f"Learned from {counted(len(painted), 'image')}."
        if not counts_objects:
            return Result(message, forest.predict(pixels))
        objects = forest.objects(pixels, spacing=shown.spacing)
        return Result(
            f"{counted(len(objects), 'object')}. {message}", forest.predict(pixels), objects
        )

    def save(self, path: Path) -> str:
        fw.save(self._trained(), path := path if path.suffix else path.with_suffix(".fw"))
        return f"Saved the model to {path}."

    def run_on(self, folder: Path, output: Path) -> Iterator[str]:
        """As `fernwood segment --objects`. Gives a message after each file."""
        forest, batch, errors = self._trained(), Batch.of([folder], output), []
        wanted = Wanted(objects=ObjectOptions(usual_spacing=forest.spacing))
        for number, outcome in enumerate(batch.run(forest, wanted), 1):
            errors += [f" {outcome.error}"] * bool(outcome.error)
            yield f"File {number:,} of {len(batch.stems):,}: {outcome.path.name}"
        n_done, files = len(batch.stems) - len(errors), counted(len(batch.stems), "file")
        yield f"Labelled {n_done:,} of {files}, into {output}." + "".join(errors[:1])

    def _trained(self) -> Any:
        if self.forest is None:
            raise ValueError("There is no model yet; paint strokes of two labels first.")
        return self.forest
