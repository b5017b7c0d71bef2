"""Learning a flat target from one picture, and finding it in scenes that show it or do not."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from matplotlib.patches import Circle, Polygon
from PIL import Image
from sklearn.datasets import load_sample_image

import fernwood as fw

photograph = Image.fromarray(load_sample_image("china.jpg")).convert("L")
background = Image.fromarray(load_sample_image("flower.jpg")).convert("L")
target, other = photograph.crop((20, 60, 380, 340)), photograph.crop((380, 140, 640, 420))
CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
SLANTED = [(250, 20), (560, 130), (440, 410), (70, 250)]


def scene(picture: Image.Image, outline: list[tuple[int, int]]) -> np.ndarray:
    """The background with the picture's corners at `outline`, and some noise."""
    back = fw.ransac.homography(outline, CORNERS * picture.size).model
    warp = Image.Transform.PERSPECTIVE, back.flat[:8], Image.Resampling.BILINEAR
    front = picture.convert("RGBA").transform(background.size, *warp)
    pixels = np.asarray(Image.alpha_composite(background.convert("RGBA"), front))[..., 0]
    return np.random.default_rng(0).normal(pixels, 4).clip(0, 255).astype(np.uint8)


hidden = scene(target, SLANTED)
hidden[:200] = np.asarray(background)[:200]
scenes = {
    "Turned and tilted": scene(target, SLANTED),
    "Far and upside down": scene(target, [(560, 370), (400, 390), (385, 265), (545, 245)]),
    "From the side": scene(target, [(230, 20), (410, 80), (410, 350), (230, 410)]),
    "Half hidden": hidden,
    "Another picture": scene(other, SLANTED),
}

ferns = fw.KeypointFerns(random_state=0).fit(target)

figure, panels = plt.subplots(2, 3, figsize=(11, 5.4), layout="constrained")
for panel, pixels in zip(panels.flat, [target, *scenes.values()], strict=True):
    panel.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    panel.set(xticks=[], yticks=[], autoscale_on=False)
panels[0, 0].set_title("The target and some of its patches")
for x, y, side in ferns.keypoints_[::25]:
    panels[0, 0].add_patch(Circle((x, y), side / 2, fill=False, color="orange", linewidth=0.7))
for panel, (name, pixels) in zip(panels.flat[1:], scenes.items(), strict=True):
    found = ferns.locate(pixels)
    panel.set_title(f"{name}: confidence {found.confidence:.2f}")
    if found:
        panel.add_patch(Polygon(found.outline, fill=False, color="lime", linewidth=1.5))
        panel.plot(*found.scene_points.T, ".", color="orange", markersize=3)
save(figure, "flat_target")
