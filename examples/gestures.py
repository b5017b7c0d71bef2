"""Classifying simulated gestures of unequal lengths, with gaps, and seeing where they differ."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save

import fernwood as fw

NAMES, CHANNELS = ["wave", "tap, then wave", "wave, then shake"], ["x", "y", "z"]
random = np.random.default_rng(0)


def gesture(name: str) -> np.ndarray:
    """Three channels of an accelerometer, which drops out for a moment."""
    time = np.linspace(0, 1, random.integers(90, 150))
    case = np.sin(12 * time + random.uniform(0, 7, (3, 1))) + random.normal(0, 0.25, (3, len(time)))
    if name == NAMES[1]:
        case[0] += 3 * np.exp(-(((time - random.normal(0.2, 0.02)) / 0.03) ** 2))
    if name == NAMES[2]:
        case[2] += 1.5 * np.sin(200 * time) * (abs(time - 0.75) < 0.1)
    start = random.integers(len(time) - 8)
    case[:, start : start + 6] = np.nan
    return case


labels = NAMES * 40
model = fw.SequenceClassifier(random_state=0).fit(list(map(gesture, labels)), labels)

layout = [NAMES, ["importances"] * 3]
figure, panels = plt.subplot_mosaic(
    layout, figsize=(11, 5), height_ratios=(2, 1), layout="constrained"
)
for name in NAMES:
    (probabilities,) = model.predict_proba([case := gesture(name)])
    panels[name].plot(case.T - [0, 5, 10], linewidth=1)
    title = f"{model.classes_[probabilities.argmax()]}: {probabilities.max():.0%}"
    panels[name].set(title=title, xlim=(0, 150), ylim=(-13.5, 4.5), xlabel="Step")
    panels[name].set_yticks([0, -5, -10], CHANNELS)
panels["importances"].imshow(
    model.feature_importances_, "Greens", aspect="auto", interpolation="none"
)
panels["importances"].set(title="Importances", xlabel="Step, at the usual length")
panels["importances"].set_yticks(range(3), CHANNELS)
save(figure, "gestures")
