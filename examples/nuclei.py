"""A few strokes are enough to count the nuclei of an image, also those that touch."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from matplotlib.colors import ListedColormap
from scipy import ndimage
from scipy.spatial import KDTree

import fernwood as fw

random, shape = np.random.default_rng(0), (240, 320)
centres = []
while len(centres) < 60:
    centre = random.uniform(12, np.subtract(shape, 12))
    if all(np.hypot(*(centre - other)) > 19 for other in centres):
        centres.append(centre)
distances, nearest = KDTree(centres).query(np.moveaxis(np.indices(shape), 0, -1))
nuclei = distances < random.uniform(8, 12, 60)[nearest]
brightness = random.uniform(12, 30, 60)
glow = ndimage.gaussian_filter(nuclei * brightness[nearest], 1.2)
image = random.poisson(glow + np.linspace(15, 30, shape[1]))

strokes = np.zeros(shape, np.uint8)
strokes[np.ix_([40, 41, 42, 180, 181, 182], range(shape[1]))] = 1
strokes[distances < 13] = 0
for y, x in np.array(centres, int)[
    brightness.argsort()[[0, 1, 2, 3, 10, 20, 40, 59]]
]:  # dim ones too
    strokes[y - 1 : y + 2, x - 7 : x + 8] = 2

forest = fw.PixelForest(unlabeled=0, random_state=0).fit(image, strokes)
objects = forest.objects(image)

colours = {"cmap": ListedColormap(["deepskyblue", "gold"]), "vmin": 1, "vmax": 2}
figure, panels = plt.subplots(1, 3, figsize=(12, 3.3), layout="constrained")
titles = ["Strokes on 60 drawn nuclei", "Labels", f"{len(objects)} objects"]
for panel, title in zip(panels, titles, strict=True):
    panel.imshow(image, cmap="gray")
    panel.set(title=title, xticks=[], yticks=[])
panels[0].imshow(np.ma.masked_equal(strokes, 0), interpolation="nearest", **colours)
panels[1].imshow(forest.predict(image), alpha=0.4, **colours)
panels[2].imshow(
    np.ma.masked_equal(objects.labels, 0) % 7, cmap="hsv", vmax=7, interpolation="nearest"
)
save(figure, "nuclei")
