"""Classifying drawn signs from 20 examples of each. Two of them differ only by mirroring."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

import fernwood as fw

ARROW = np.array([(-7, -2), (1, -2), (1, -6), (8, 0), (1, 6), (1, 2), (-7, 2)])
ANGLES = np.arange(10) * np.pi / 5
SHAPES = {
    "left": ARROW * (-1, 1),
    "right": ARROW,
    "up": -ARROW[:, ::-1],
    "star": np.c_[np.sin(ANGLES), -np.cos(ANGLES)] * np.resize([8.5, 3.5], 10)[:, None],
    "triangle": np.array([(0, -7), (7, 5), (-7, 5)]),
    "square": np.array([(-5, -5), (5, -5), (5, 5), (-5, 5)]),
}
photographs, random = load_sample_images().images, np.random.default_rng(0)


def sign(name: str) -> np.ndarray:
    """Of any size and colour, a little turned and off centre, on a bit of a photograph."""
    side, (y, x), turn = (
        random.integers(50, 110),
        random.integers(300, size=2),
        random.normal(0, 0.15),
    )
    image = Image.fromarray(photographs[random.integers(2)][y : y + side, x : x + side])
    turned = SHAPES[name] @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    corners = (turned * random.uniform(0.04, 0.055) + random.uniform(0.44, 0.56, 2)) * side
    colour = tuple(random.integers(256, size=3).tolist())
    ImageDraw.Draw(image).polygon(corners.ravel().tolist(), colour, "white", 2)
    return np.asarray(image)


labels = list(SHAPES) * 20
model = fw.ImageClassifier(random_state=0).fit(list(map(sign, labels)), labels)
print(fw.describe(model))

figure, panels = plt.subplots(3, 9, figsize=(11, 4.4), layout="constrained")
for panel, name in zip(panels.flat, random.permutation(labels[: panels.size]), strict=True):
    (probabilities,) = model.predict_proba(image := sign(name))
    predicted = model.classes_[probabilities.argmax()]
    colour = "black" if predicted == name else "red"
    panel.imshow(image)
    panel.set_title(f"{predicted} {probabilities.max():.0%}", fontsize=10, color=colour)
    panel.set_axis_off()
save(figure, "signs")
