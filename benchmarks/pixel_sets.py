"""The data sets for pixel forests, and their rules of scoring."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fernwood._io.images.pictures import read_image


class PixelSet(NamedTuple):
    folder: str
    settings: dict[str, Any]  # what the kind of data calls for; no tuning
    scored: list[int]

    def load(self, data: Path, part: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        folder = data / "pixels" / self.folder
        if (folder / part).is_dir():
            images, masks = (
                sorted((folder / part).glob(f"{kind}_*")) for kind in ("image", "label")
            )
            return [*map(read_image, images)], [read_image(path) // 255 for path in masks]
        arrays = np.load(folder / f"{part}.npz")
        if "depth" in arrays:
            return list(arrays["depth"]), list(arrays["label"])
        names = [name for name in arrays if name.startswith("image")]
        return [arrays[one] for one in names], [arrays["label" + one[5:]] for one in names]

    def score(self, found: list[np.ndarray], truth: list[np.ndarray]) -> float:
        """The mean IoU of the scored classes, with the pixels of all images pooled."""
        ours, true = (np.concatenate([one.ravel() for one in side]) for side in (found, truth))
        pairs = [(ours == label, true == label) for label in self.scored]
        return float(
            np.mean([(first & second).sum() / (first | second).sum() for first, second in pairs])
        )


SETS = {
    "Hand parts": PixelSet("hand_parts_3dbeats", {"features": "depth"}, [1, 2, 3, 4]),
    "Horses": PixelSet("weizmann_horses", {}, [1]),
    "Hippocampus": PixelSet("msd_hippocampus", {"spatial_dims": 3}, [1, 2]),
}
