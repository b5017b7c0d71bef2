"""One detector learns six classes of drawn signs: look-alikes, mirror images, and two shapes."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from matplotlib.patches import Rectangle
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_sample_images

import fernwood as fw

CLASSES = ["30", "50", "80", "left", "right", "lights"]
photos = [Image.fromarray(photo) for photo in load_sample_images().images]
random = np.random.default_rng(0)


def sign(label: str) -> Image.Image:
    image = Image.new("RGBA", (96, 96))
    pen = ImageDraw.Draw(image)
    if label == "lights":
        pen.rounded_rectangle((28, 0, 67, 95), 8, "#222")
        for top, colour in ((5, "red"), (35, "orange"), (65, "lime")):
            pen.ellipse((35, top, 60, top + 25), colour if random.random() < 0.5 else "#555")
    elif label.isdigit():
        pen.ellipse((0, 0, 95, 95), "white", "#d11", 11)
        pen.text((48, 48), label, "black", ImageFont.load_default(46), "mm", stroke_width=1)
    else:
        pen.ellipse((0, 0, 95, 95), "#15b", "white", 3)
        arrow = [(14, 48), (44, 22), (44, 40), (80, 40), (80, 56), (44, 56), (44, 74)]
        pen.polygon([(x if label == "left" else 95 - x, y) for x, y in arrow], "white")
    return image


def scene() -> tuple[np.ndarray, list[tuple[int, ...]], list[str]]:
    left, top = random.integers((280, 187)).tolist()
    image, boxes = photos[random.integers(2)].crop((left, top, left + 360, top + 240)), []
    labels = random.choice(CLASSES, 4).tolist()
    for place, label in zip(random.permutation(6), labels, strict=False):
        size = (random.uniform(32, 80) * random.uniform((0.75, 1), 1)).astype(int)
        drawn = sign(label).rotate(random.normal(0, 5)).resize(tuple(size.tolist()))
        drawn = drawn.crop(drawn.getbbox())
        x, y = (np.array([place % 3, place // 3]) * 120 + random.integers((0, 16), 40)).tolist()
        image.paste(drawn, (x, y), drawn)
        boxes.append((x, y, *drawn.size))
    pixels = np.asarray(image) * random.uniform(0.6, 1) + random.normal(0, 4, (240, 360, 3))
    return pixels.clip(0, 255).astype(np.uint8), boxes, labels


images, boxes, labels = zip(*(scene() for _ in range(120)), strict=True)
detector = fw.CascadeDetector(random_state=0).fit(images, boxes, labels=labels)

figure, panels = plt.subplots(2, 3, figsize=(10, 4.5), layout="constrained")
for panel in panels.flat:
    panel.imshow(image := scene()[0])
    for box in detector.detect(image):
        panel.add_patch(Rectangle((box.x, box.y), box.width, box.height, fill=False, color="lime"))
        style = {"facecolor": "lime", "pad": 1, "linewidth": 0}
        panel.text(box.x, box.y - 4, box.label, fontsize=9, bbox=style, clip_on=True)
    panel.set_axis_off()
save(figure, "sign_detector")
