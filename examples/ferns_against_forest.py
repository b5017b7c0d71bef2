"""Ferns and forests name the corners of a photograph, from the same patches and the same tests."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from scipy import ndimage
from sklearn.datasets import load_sample_image

import fernwood as fw

SIZES, CLASS_COUNTS = (1, 2, 5, 10, 20, 50), (10, 30, 100, 300)
USUAL_SIZE, USUAL_CLASS_COUNT = 20, 100
N_TRAINING_VIEWS, N_TEST_VIEWS, DEPTH = 60, 20, 10
MODELS = {
    f"Ferns of {DEPTH} tests": lambda size: fw.RandomFernsClassifier(size, n_tests=DEPTH),
    f"Random trees of depth {DEPTH}": lambda size: fw.ExtraTreesClassifier(
        size, max_depth=DEPTH, max_features=1
    ),
    "Random forest, fully grown": fw.RandomForestClassifier,
}

random = np.random.default_rng(0)
image = load_sample_image("china.jpg").mean(axis=2)
keypoints = fw.KeypointFerns(n_keypoints=1000, n_views=20, random_state=0).fit(image).keypoints_
corners = random.permutation(keypoints[keypoints[:, 2] == 32, :2])[: max(CLASS_COUNTS)] @ [1, 1j]
pairs = random.uniform(-15, 15, (2, 256, 2)) @ [1, 1j]  # points of a patch, as x + iy
smooth = ndimage.gaussian_filter(image, 1.5)


def view() -> np.ndarray:
    """A row for each corner: which of each pair is darker, in a turned, tilted, noisy patch."""
    turn, axis = np.exp(1j * random.uniform([-0.5, -np.pi], [0.5, np.pi]))
    warped = (
        random.uniform(0.7, 1.4) * turn * (pairs + random.uniform(0, 0.4) * axis * pairs.conj())
    )
    places = (corners + random.normal(0, 1, (len(corners), 2)) @ [1, 1j])[:, None, None] + warped
    values = ndimage.map_coordinates(smooth, [places.imag, places.real], order=0, mode="nearest")
    return values[:, 0] < random.normal(values[:, 1], 5)


training, test = (np.array([view() for _ in range(n)]) for n in (N_TRAINING_VIEWS, N_TEST_VIEWS))


def accuracy(name: str, size: int, n_classes: int) -> float:
    def rows(views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.vstack(views[:, :n_classes]), np.tile(np.arange(n_classes), len(views))

    return MODELS[name](size).set_params(random_state=0).fit(*rows(training)).score(*rows(test))


figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for name in MODELS:
    by_size = [accuracy(name, size, USUAL_CLASS_COUNT) for size in SIZES]
    by_classes = [accuracy(name, USUAL_SIZE, count) for count in CLASS_COUNTS]
    print(f"{name:28}", *(f"{share:4.0%}" for share in by_size + by_classes))
    left.semilogx(SIZES, by_size, "o-")
    right.semilogx(CLASS_COUNTS, by_classes, "o-", label=name)
left.set(title=f"{USUAL_CLASS_COUNT} keypoints", xlabel="Ferns or trees", ylim=(0, 1))
left.set_ylabel("Fresh patches named rightly")
left.yaxis.set_major_formatter("{x:.0%}")
right.set(title=f"{USUAL_SIZE} ferns or trees", xlabel="Keypoints")
right.legend(loc="lower left")
for panel, ticks in ((left, SIZES), (right, CLASS_COUNTS)):
    panel.set_xticks(ticks, map(str, ticks))
    panel.minorticks_off()
save(figure, "ferns_against_forest")
