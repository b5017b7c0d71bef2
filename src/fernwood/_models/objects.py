"""The objects that a pixel forest finds in an image, and their measurements."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.images.planes import is_path
from .._data.images.volumes import by_frame, shape_of
from .._engine.pixels import shells
from .._engine.pixels.families import between
from .._engine.pixels.prediction import probabilities_of, strongest
from .._engine.pixels.stitching import blocks_of, stitched
from .._io.images.disk_arrays import pieces_of, zeros
from .._parameters import FLAG, number
from .pixels import SPACING, PixelModel


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects found in one image. `len` gives their number.

    Attributes
    ----------
    labels : ndarray of int32
        In the image's spatial shape: 0, and a number from 1 for each object.
    table : dict of ndarray
        A row for each object, ready for `pandas.DataFrame`. The columns are `label`, `class`,
        `n_pixels`, `size` (an area or a volume), `centre_y` and `centre_x`, the box from `min_y`
        and `min_x` to `max_y` and `max_x`, `mean_intensity`, and the `mean_probability` of its
        pixels' labels. Volumes add `z`, several channels give `mean_intensity_0` and so on, and a
        time-lapse adds `frame`.
    unit : str
        Of sizes and places: "µm" from a file, "pixel", or "" for that of a given `spacing`. The
        first pixel's centre is at 0, and a box ends at the centres of its outermost pixels.
    """

    labels: NDArray[np.int32]
    table: dict[str, NDArray[Any]]
    unit: str

    def __len__(self) -> int:
        return len(self.table["label"])


class ObjectOptions(NamedTuple):
    """The arguments of `PixelForest.objects`."""

    spacing: Any = None
    background: Any = None
    min_size: float | None = None
    keep_touching: bool = False
    usual_spacing: Any = None  # the forest's parameter

    def check(self, model: PixelModel) -> None:
        n_spatial = model.axes.n_spatial
        for spacing in (self.spacing, self.usual_spacing):
            if spacing is not None and not (SPACING.accepts(spacing) and len(spacing) == n_spatial):
                raise ValueError(f"spacing must be {n_spatial} positive sizes, not {spacing!r}.")
        if self.background is not None and self.background not in model.classes.tolist():
            raise ValueError(
                f"background must be one of the classes {model.classes.tolist()}, "
                f"not {self.background!r}."
            )
        if self.min_size is not None and not number(0).accepts(self.min_size):
            raise ValueError(f"min_size must be a size of 0 or more, not {self.min_size!r}.")
        if not FLAG.accepts(self.keep_touching):
            raise ValueError(f"keep_touching must be True or False, not {self.keep_touching!r}.")

    def classes_of(self, model: PixelModel) -> np.ndarray:
        """Those that hold objects."""
        usual = model.classes[model.background]
        return model.classes[
            model.classes != (usual if self.background is None else self.background)
        ]


def find_objects(
    model: PixelModel, options: ObjectOptions, n_threads: int, image: Any, name: str
) -> Objects:
    finder = ObjectFinder.of(model, options, image, n_threads)
    return finder.objects(*model.axes.frames(image, name), name)


class ObjectFinder(NamedTuple):
    """For one image, or the frames of one film."""

    model: PixelModel
    options: ObjectOptions
    spacing: np.ndarray
    unit: str
    n_threads: int
    scratch: Path | None  # a folder for large arrays, if they are not to be in memory

    @classmethod
    def of(
        cls,
        model: PixelModel,
        options: ObjectOptions,
        image: Any,
        n_threads: int,
        scratch: Path | None = None,
    ) -> Self:
        options.check(model)
        spacing, unit = options.spacing, ""
        if spacing is None and is_path(image):
            from .._io.images.spacing import read_spacing

            spacing, unit = read_spacing(image, model.axes.n_spatial) or (None, "")
        if spacing is None:
            spacing = options.usual_spacing
        if spacing is None:
            spacing, unit = np.ones(model.axes.n_spatial), "pixel"
        return cls(model, options, np.array(spacing, float), unit, n_threads, scratch)

    def objects(self, frames: list[Any], axes: str, name: str, labels: Any = None) -> Objects:
        """Of `Axes.frames`. The pixels' classes go to `labels`, if that is given.

        Objects are numbered on from frame to frame; they are not followed.
        """
        model, numbers = self.model, self._zeros(shape_of(frames, axes), np.int32)
        flat = (0,) * (3 - model.axes.n_spatial)  # an index that leaves the spatial axes
        all_labels = [None] * len(frames) if labels is None else by_frame(labels, frames, axes)
        tables, count = [], 0
        for pixels, own, own_labels in zip(
            frames, by_frame(numbers, frames, axes), all_labels, strict=True
        ):
            scaled = model.scaled(pixels, name)
            votes = [one[flat] for one in self._votes(scaled, own_labels)]
            new, classes = self._number(own[flat], scaled, *votes)
            channels = pixels[: len(model.scaling.ranges), *flat]
            table = _measured(own[flat], new, count, channels, votes[1], self.spacing)
            tables.append({"label": count + 1 + np.arange(len(classes)), "class": classes} | table)
            count += len(classes)
        table = {key: np.concatenate([own[key] for own in tables]) for key in tables[0]}
        if len(frames) > 1:
            counts = [len(own["label"]) for own in tables]
            table = {"frame": np.repeat(np.arange(len(frames)), counts)} | table
        return Objects(numbers, table, self.unit)

    def _zeros(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return zeros(shape, dtype, self.scratch) if self.scratch else np.zeros(shape, dtype)

    def _votes(self, pixels: Any, labels: Any) -> list[Any]:
        """Each pixel's class, by its place; the probability of that; and any expected depth."""
        model, kinds = self.model, [np.uint8, np.float32, np.float32]
        votes = [self._zeros(pixels.shape[1:], kind) for kind in kinds[: 2 + model.has_instances]]
        if model.is_depth:  # its trees skip the background, and need arrays in memory
            votes = [
                np.full(pixels.shape[1:], model.classes.searchsorted(0), np.uint8),
                np.asarray(votes[1]),
            ]

        def use(where: Any, sums: np.ndarray) -> None:
            if model.has_instances:
                votes[2][where] = np.einsum("...i,i->...", probabilities_of(sums), shells.DEPTHS)
                sums = shells.as_two_classes(sums)
            votes[0][where], votes[1][where] = strongest(sums), probabilities_of(sums).max(axis=-1)

        model.predictor.visit(pixels, use, self.n_threads, self._zeros)
        for box in () if labels is None else pieces_of(labels.shape):
            labels[box] = model.classes[np.asarray(votes[0][box])]
        return votes

    def _number(self, numbers: Any, image: Any, *votes: Any) -> tuple[np.ndarray, np.ndarray]:
        """Fill `numbers` with pieces. Gives each one's object, or 0; and the objects' classes."""
        model, min_size, places = self.model, self.options.min_size, [0]

        def in_box(box: tuple[slice, ...]) -> np.ndarray:
            winners, *others = (np.asarray(one[box]) for one in votes)
            found, first = np.zeros(winners.shape, np.int32), len(places)
            shown = None
            if not (model.is_depth or model.has_instances):
                whole = (slice(None),) * (4 - len(box))
                shown = image[*whole, *box].reshape(-1, *winners.shape)
            for place in model.classes.searchsorted(self.options.classes_of(model)):
                if (mask := winners == place).any():
                    own = self._of_class(mask, shown, *others[: 2 if place else 1])
                    is_new = (own > 0) & ((found == 0) | mask)
                    found[is_new] = own[is_new] + (len(places) - first)
                    places.extend([place] * int(own.max()))
            # The last may have lost all its pixels to another class.
            del places[first + found.max() :]
            return found

        owners, piece_sizes = stitched(numbers, in_box)
        sizes, classes = np.bincount(owners, piece_sizes), np.empty(owners.max() + 1, int)
        classes[owners] = places
        least = (model.least_size or 0) if min_size is None else min_size / self.spacing.prod()
        is_kept = sizes >= max(least * (1 - 1e-9), 1)
        return (np.cumsum(is_kept) * is_kept)[owners], model.classes[classes[is_kept]]

    def _of_class(
        self, mask: np.ndarray, image: Any, shares: Any, depths: Any = None
    ) -> np.ndarray:
        from scipy import ndimage

        from .._engine.pixels import objects

        # An image that does not state its spacing is taken to have that of the training images.
        spacing = np.array((self.unit == "pixel" and self.model.spacing) or self.spacing)
        mask = objects.filled(mask, shares, ratios := spacing / spacing.min())
        if self.options.keep_touching:
            found = ndimage.label(mask)[0]
        elif depths is None:
            found = objects.by_shape(mask, ratios, image)
        else:
            found = objects.by_depth(mask, depths, shares, ratios)
        return objects.without_specks(found, shares) if self.options.min_size is None else found


def _measured(
    numbers: Any, new: np.ndarray, first: int, channels: Any, shares: Any, spacing: np.ndarray
) -> dict[str, np.ndarray]:
    """Most columns of `Objects.table`. The pieces in `numbers` become `first` plus `new`."""
    axes, count = "zyx"[-numbers.ndim :], new.max()
    totals, n_values = np.zeros((2, len(axes) + len(channels) + 1, count))
    low, high = np.full((len(axes), count), np.inf), np.zeros((len(axes), count))
    for start, end in blocks_of(numbers.shape):
        own = new[np.asarray(numbers[box := between(start, end)])]
        numbers[box] = own + first * (is_object := own > 0)
        owners, places = (
            own[is_object] - 1,
            np.add(np.nonzero(is_object), start[:, None], dtype=float),
        )
        for axis, values in enumerate(places):
            np.minimum.at(low[axis], owners, values)
            np.maximum.at(high[axis], owners, values)
        others = (np.asarray(one[box])[is_object] for one in (*channels, shares))
        for row, values in enumerate(itertools.chain(places, others)):
            has_data = np.isfinite(values)
            with np.errstate(over="ignore", invalid="ignore"):
                np.add.at(totals[row], owners[has_data], values[has_data].astype(float))
            np.add.at(n_values[row], owners[has_data], 1.0)
    means = totals / np.where(n_values > 0, n_values, np.nan)
    table = {"n_pixels": n_values[0].astype(int), "size": n_values[0] * spacing.prod()}
    for name, rows in (("centre", means), ("min", low), ("max", high)):
        table |= {f"{name}_{axis}": rows[at] * spacing[at] for at, axis in enumerate(axes)}
    for index, row in enumerate(means[len(axes) : -1]):
        table["mean_intensity" + f"_{index}" * (len(channels) > 1)] = row
    return table | {"mean_probability": means[-1]}
