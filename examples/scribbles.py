"""A few strokes on one photograph are enough to label all of it."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from matplotlib.colors import ListedColormap
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image

import fernwood as fw

STROKES = {
    "sky": [[(330, 30), (600, 60)], [(20, 20), (90, 40)], [(380, 150), (610, 170)]],
    "pagoda": [
        [(190, 70), (185, 290)],
        [(110, 140), (260, 135)],
        [(80, 215), (290, 215)],
        [(100, 280), (270, 275)],
    ],
    "trees": [
        [(30, 350), (250, 400), (600, 400)],
        [(340, 340), (430, 365)],
        [(10, 270), (40, 310)],
    ],
    "water": [[(380, 255), (620, 250)], [(440, 290), (560, 300)]],
}

photo = load_sample_image("china.jpg")
sheet = Image.new("L", photo.shape[1::-1])
for label, strokes in enumerate(STROKES.values(), 1):
    for stroke in strokes:
        ImageDraw.Draw(sheet).line(stroke, label, width=7)
scribbles = np.asarray(sheet)

forest = fw.PixelForest(unlabeled=0, random_state=0).fit(photo, scribbles)
shares = forest.predict_proba(photo)

colours = {"cmap": ListedColormap(["gold", "red", "lime", "blue"]), "vmin": 1, "vmax": 4}
figure, panels = plt.subplots(1, 3, figsize=(12, 3.1), layout="constrained")
for panel, title in zip(panels, ["Scribbles", "Labels", "Certainty"], strict=True):
    panel.imshow(photo.mean(axis=2), cmap="gray")
    panel.set(title=title, xticks=[], yticks=[])
panels[0].imshow(np.ma.masked_equal(scribbles, 0), interpolation="nearest", **colours)
panels[1].imshow(forest.classes_[shares.argmax(axis=2)], alpha=0.45, **colours)
panels[2].imshow(shares.max(axis=2), cmap="gray", vmin=0.25, vmax=1)
save(figure, "scribbles")
