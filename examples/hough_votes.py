"""A Hough forest finds drawn bicycles by the votes of their parts, half hidden or not."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from matplotlib.patches import Rectangle
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image

import fernwood as fw

photo = Image.fromarray(load_sample_image("china.jpg")).convert("L")
random = np.random.default_rng(0)


def draw_bicycle(image: Image.Image, x: int, y: int) -> None:
    """In a box of 72 by 44 pixels."""
    pen, ink = ImageDraw.Draw(image), int(random.choice([0, 255]))
    for left in (x + 3, x + 43):
        pen.ellipse((left, y + 15, left + 26, y + 41), outline=ink, width=3)
    corners = [
        (22, 6),
        (34, 28),
        (16, 28),
        (26, 12),
        (50, 12),
        (34, 28),
        (50, 12),
        (56, 28),
        (47, 3),
    ]
    pen.line([(x + across, y + down) for across, down in corners], ink, 3)


crops = []
for x, y in random.integers((560, 380), size=(100, 2)).tolist():
    draw_bicycle(crop := photo.crop((x, y, x + 72, y + 44)), 0, 0)
    crops.append(np.asarray(crop))
detector = fw.HoughForestDetector((72, 44), mirror=False, n_samples=20_000, random_state=0)
detector.fit(crops, backgrounds=[np.asarray(photo)])

scene = Image.fromarray(load_sample_image("flower.jpg")).convert("L").resize((400, 267))
for x, y in ((20, 30), (160, 100), (290, 190)):
    draw_bicycle(scene, x, y)
ImageDraw.Draw(scene).rectangle((335, 175, 375, 250), 128)
sizes = {"min_size": 72, "max_size": 72}

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.7), layout="constrained")
left.imshow(scene, cmap="gray")
found = detector.detect(scene, threshold=-np.inf, **sizes)
for (x, y, width, height), score in zip(found.boxes[:4], found.scores, strict=False):
    left.add_patch(Rectangle((x, y), width, height, fill=False, color="lime"))
    left.text(x, y - 3, f"{score:.2f}", color="lime")
right.imshow(detector.vote_map(scene, **sizes), cmap="magma")
left.set(title="The four best candidates", xticks=[], yticks=[])
right.set(title="The vote map", xticks=[], yticks=[])
save(figure, "hough_votes")
