"""Classifying small image crops: each pixel is a column."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save

import fernwood as fw

SIZE, KINDS = 16, ("disc", "ring", "cross", "nothing")
random = np.random.default_rng(0)


def crop(kind: str) -> np.ndarray:
    """A shape of random place, size and contrast, on a noisy background."""
    down, across = np.indices((SIZE, SIZE)) - random.uniform(6, 9, (2, 1, 1))
    distance = np.hypot(down, across) / random.uniform(4, 6)
    is_on_axis = np.minimum(abs(down), abs(across)) < 1
    parts = {"disc": True, "ring": distance > 0.6, "cross": is_on_axis, "nothing": False}
    shape = (distance < 1) & parts[kind]
    return (
        random.normal(random.uniform(0.2, 0.5), 0.12, shape.shape)
        + random.uniform(0.1, 0.5) * shape
    )


labels = np.tile(KINDS, 750)
crops = np.array([crop(kind) for kind in labels])
X = crops.reshape(len(crops), -1)
X = X - X.mean(axis=1, keepdims=True)  # a test on one pixel then ignores the crop's brightness
X, y, X_test, y_test, crops = X[:2000], labels[:2000], X[2000:], labels[2000:], crops[2000:]

tree = fw.DecisionTreeClassifier(max_depth=3)
model = fw.BoostingClassifier(tree, flavor="logit", n_estimators=50, random_state=0)
predicted = model.fit(X, y).predict(X_test)

figure = plt.figure(figsize=(11, 4.4), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[2, 1])
left.suptitle(f"Fresh crops and their predicted class: {np.mean(predicted == y_test):.1%} right")
is_right = predicted == y_test
shown = [*np.flatnonzero(is_right)[:16], *np.flatnonzero(~is_right)[:8]]
for ax, row in zip(left.subplots(3, 8).flat, shown, strict=False):
    ax.imshow(crops[row], cmap="gray", vmin=0, vmax=1)
    title = predicted[row] if is_right[row] else f"{predicted[row]}\n(is {y_test[row]})"
    ax.set_title(title, size="medium", color="black" if is_right[row] else "firebrick")
    ax.set_axis_off()
right.suptitle("Importance of each pixel")
ax = right.subplots()
right.colorbar(ax.imshow(model.feature_importances_.reshape(SIZE, SIZE)), shrink=0.7)
ax.set_axis_off()
save(figure, "image_crops")
