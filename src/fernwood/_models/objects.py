"""The objects that a pixel forest finds in an image, and their measurements."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._data.images.planes import is_path
from .._data.images.volumes import name_of, with_channels
from .._engine.pixels import shells
from .._engine.pixels.prediction import probabilities_of, strongest
from .._parameters import FLAG, number
from .pixels import SPACING, PixelModel

MOST_PIXELS = 500_000_000  # since objects are found in memory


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
        and `min_x` to `max_y` and `max_x`, `mean_intensity`, and `certainty`, which is the class's
        mean probability. Volumes add `z`, several channels give `mean_intensity_0` and so on, and a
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
    split: bool = True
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
        if not FLAG.accepts(self.split):
            raise ValueError(f"split must be True or False, not {self.split!r}.")

    def classes_of(self, model: PixelModel) -> np.ndarray:
        """Those that hold objects."""
        usual = model.classes[model.background]
        return model.classes[
            model.classes != (usual if self.background is None else self.background)
        ]


def find_objects(
    model: PixelModel, options: ObjectOptions, n_threads: int, image: Any, name: str
) -> Objects:
    frames, axes = model.axes.frames(image, name)
    finder = ObjectFinder.of(model, options, image, frames)
    found = [finder.objects(frame, name, n_threads)[0] for frame in frames]
    return of_film(found) if len(axes) > model.axes.n_spatial else found[0]


class ObjectFinder(NamedTuple):
    """For one image, or the frames of one film."""

    model: PixelModel
    options: ObjectOptions
    spacing: np.ndarray
    unit: str

    @classmethod
    def of(cls, model: PixelModel, options: ObjectOptions, image: Any, frames: list[Any]) -> Self:
        options.check(model)
        if (count := len(frames) * frames[0][0].size) > MOST_PIXELS:
            raise ValueError(
                f"{name_of(image, 'image')} has {count:,} pixels, and objects are found in up to "
                f"{MOST_PIXELS:,}; cut it up, or only label it."
            )
        spacing, unit = options.spacing, ""
        if spacing is None and is_path(image):
            from .._io.images.spacing import read_spacing

            spacing, unit = read_spacing(image, model.axes.n_spatial) or (None, "")
        if spacing is None:
            spacing = options.usual_spacing
        if spacing is None:
            spacing, unit = np.ones(model.axes.n_spatial), "pixel"
        return cls(model, options, np.array(spacing, float), unit)

    def objects(self, pixels: Any, name: str, n_threads: int) -> tuple[Objects, np.ndarray]:
        """Those of a frame; and its labels, as (depth, height, width)."""
        model, options, pixels = self.model, self.options, np.asarray(pixels)
        winners, shares, depths = self._votes(pixels, name, n_threads)
        # An image that does not state its spacing is taken to have that of the training images.
        ratios = np.array((self.unit == "pixel" and model.spacing) or self.spacing)
        labels, classes = np.zeros(winners.shape, np.int32), []
        for place in model.classes.searchsorted(options.classes_of(model)):
            if (mask := winners == place).any():
                own = self._of_class(mask, shares, depths if place else None, ratios / ratios.min())
                is_new = (own > 0) & ((labels == 0) | mask)
                labels[is_new] = own[is_new] + len(classes)
                shares = np.where(
                    is_new & ~mask, 1 - shares, shares
                )  # in the holes that were filled
                classes += [place] * int(own.max())
        sizes = np.bincount(labels[labels > 0], minlength=len(classes) + 1)
        is_kept = sizes >= max(1, (model.least_size or 0) * (options.min_size is None))
        is_kept &= sizes * self.spacing.prod() >= (options.min_size or 0)
        labels = (np.cumsum(is_kept, dtype=np.int32) * is_kept)[labels]
        channels = with_channels(pixels, len(model.scaling.ranges), name).reshape(-1, *labels.shape)
        table = measured(
            labels, model.classes[classes][is_kept[1:]], channels, shares, self.spacing
        )
        return Objects(labels, table, self.unit), model.classes[winners].reshape(pixels.shape[1:])

    def _votes(self, pixels: np.ndarray, name: str, n_threads: int) -> tuple[Any, Any, Any]:
        """Each pixel's class, by its place; the probability of that; and any expected depth."""
        model, shape = self.model, pixels.shape[1:]
        winners = np.full(shape, model.background, np.uint8)
        shares, depths = np.ones(shape, np.float32), np.zeros(shape, np.float32)

        def use(where: Any, sums: np.ndarray) -> None:
            if model.has_instances:
                depths[where] = np.einsum("...i,i->...", probabilities_of(sums), shells.DEPTHS)
                sums = shells.as_two_classes(sums)
            winners[where], shares[where] = strongest(sums), probabilities_of(sums).max(axis=-1)

        model.predictor.visit(model.scaled(pixels, name), use, n_threads)
        own = shape[-model.axes.n_spatial :]
        return (
            winners.reshape(own),
            shares.reshape(own),
            depths.reshape(own) if model.has_instances else None,
        )

    def _of_class(
        self, mask: np.ndarray, shares: np.ndarray, depths: Any, ratios: np.ndarray
    ) -> np.ndarray:
        from scipy import ndimage

        from .._engine.pixels import objects

        mask = objects.filled(mask, shares, ratios)
        if not self.options.split:
            found = ndimage.label(mask)[0]
        elif depths is None:
            found = objects.by_shape(mask, ratios)
        else:
            found = objects.by_depth(mask, depths, shares, ratios)
        return objects.without_specks(found, shares) if self.options.min_size is None else found


def measured(
    labels: np.ndarray,
    classes: np.ndarray,
    channels: np.ndarray,
    certainties: np.ndarray,
    spacing: np.ndarray,
) -> dict[str, np.ndarray]:
    """The table of `Objects`. `classes` has one for each, and the arrays just the spatial axes."""
    from scipy import ndimage

    is_object, count = labels > 0, len(classes)
    owners, axes = labels[is_object] - 1, "zyx"[-labels.ndim :]

    def means(values: np.ndarray) -> np.ndarray:
        has_data = np.isfinite(values)
        totals = np.bincount(owners[has_data], values[has_data], count)
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(owners[has_data], None, count)

    n_pixels = np.bincount(owners, minlength=count)
    table = {"label": np.arange(1, count + 1), "class": classes, "n_pixels": n_pixels}
    table["size"] = n_pixels * spacing.prod()
    for axis, places, size in zip(axes, np.nonzero(is_object), spacing, strict=True):
        table[f"centre_{axis}"] = means(places) * size
    boxes = [[(side.start, side.stop - 1) for side in box] for box in ndimage.find_objects(labels)]
    ends = np.reshape(boxes, (count, len(axes), 2)).T * spacing[:, None]
    for name, own in zip(("min", "max"), ends, strict=True):
        table |= {f"{name}_{axis}": places for axis, places in zip(axes, own, strict=True)}
    for index, channel in enumerate(channels):
        table["mean_intensity" + f"_{index}" * (len(channels) > 1)] = means(channel[is_object])
    return table | {"certainty": means(certainties[is_object])}


def of_film(frames: list[Objects]) -> Objects:
    """Objects are numbered on from frame to frame; they are not followed."""
    counts = list(map(len, frames))
    labels = np.stack([one.labels for one in frames])
    for own, first in zip(labels, np.cumsum([0, *counts[:-1]]), strict=True):
        own[own > 0] += first
    table = {name: np.concatenate([one.table[name] for one in frames]) for name in frames[0].table}
    table["label"] = np.arange(1, sum(counts) + 1)
    numbers = np.repeat(np.arange(len(frames)), counts)
    return Objects(labels, {"frame": numbers} | table, frames[0].unit)
