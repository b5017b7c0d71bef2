"""Labelling many files into one folder, with tables of their objects and counts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..._estimator import model_of
from ..._io.csv_writer import write_rows
from ..._io.filesystem import replacing
from ..._io.images.pairing import labels_among
from ..._io.images.volumes import VOLUME_SUFFIXES
from ..._models.objects import Objects
from ..._models.pixels import PixelModel
from .label_images import Wanted, write_results
from .sources import distinct_names, names_of

_ROWS_PER_WRITE = 10_000


class Outcome(NamedTuple):
    path: Path
    n_objects: int | None = None  # if they are wanted
    error: ValueError | None = None


class Batch(NamedTuple):
    output: Path
    stems: dict[Path, Path]  # for each input, how the names of its results start
    left_out: list[Path]  # labels that lie beside their images

    @classmethod
    def of(cls, inputs: Sequence[Path], output: Path) -> Self:
        if output.exists() and not output.is_dir():
            raise ValueError(f"{output} is a file; give the name of a folder for the results.")
        names = names_of(inputs, VOLUME_SUFFIXES)
        labels = set(labels_among(names)) - set(inputs)
        names = {path: name for path, name in names.items() if path not in labels}
        if inside := [path for path in names if path.resolve().is_relative_to(output.resolve())]:
            raise ValueError(
                f"{inside[0]} is in {output}, where results could replace it; "
                "give them another folder."
            )
        stems = distinct_names(output, names, lambda _: "")
        return cls(output, dict(zip(names, stems, strict=True)), sorted(labels))

    def run(self, forest: Any, wanted: Wanted) -> Iterator[Outcome]:
        """A file at a time. The tables of all files appear only once the last is done."""
        model = model_of(forest, PixelModel)
        if wanted.objects:
            wanted.objects.check(model)
        with ExitStack() as stack:
            tables: list[Any] = []
            for path, stem in self.stems.items():
                try:
                    objects, n_frames = write_results(forest, path, stem, wanted)
                except ValueError as error:
                    yield Outcome(path, error=error)
                    continue
                if wanted.objects and objects is not None:
                    name, is_first = os.fsencode(path).decode(errors="replace"), not tables
                    if is_first:
                        paths = (self.output / f"{own}.csv" for own in ("objects", "counts"))
                        tables = [stack.enter_context(replacing(own)) for own in paths]
                    columns = _columns(name, objects)
                    with replacing(stem.with_name(stem.name + "_objects.csv")) as file:
                        _write(file, columns, True)
                    _write(tables[0], columns, is_first)
                    classes = wanted.objects.classes_of(model)
                    _write(tables[1], _counts(name, columns, n_frames, classes), is_first)
                yield Outcome(path, None if objects is None else len(objects))


def _columns(name: str, objects: Objects) -> dict[str, np.ndarray]:
    first = {"file": np.full(len(objects), name, object), "frame": np.zeros(len(objects), int)}
    return first | objects.table | {"unit": np.full(len(objects), objects.unit.replace("µ", "u"))}


def _counts(
    name: str, columns: dict[str, np.ndarray], n_frames: int, classes: np.ndarray
) -> dict[str, np.ndarray]:
    """A row for each frame, also for an empty one."""
    counts = {"file": np.full(n_frames, name, object), "frame": np.arange(n_frames)}
    counts["count"] = np.bincount(frames := columns["frame"], minlength=n_frames)
    for label in classes.tolist() if len(classes) > 1 else ():
        counts[f"class_{label}"] = np.bincount(frames[columns["class"] == label], None, n_frames)
    return counts


def _write(file: Any, columns: dict[str, np.ndarray], with_header: bool) -> None:
    write_rows(file, [list(columns)] * with_header)
    for first in range(0, len(columns["file"]), _ROWS_PER_WRITE):
        rows = zip(
            *(own[first:][:_ROWS_PER_WRITE].tolist() for own in columns.values()), strict=True
        )
        write_rows(
            file,
            (
                [float(f"{cell:.8g}") if type(cell) is float else cell for cell in row]
                for row in rows
            ),
        )
