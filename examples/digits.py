"""Eight models on scikit-learn's 8 x 8 digits, as noise is added to every pixel."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

import fernwood as fw

MODELS = {
    "tree": fw.DecisionTreeClassifier(random_state=0),
    "boosted trees": fw.AdaBoostClassifier(
        fw.DecisionTreeClassifier(max_depth=5), n_estimators=100, random_state=0
    ),
    "forest": fw.RandomForestClassifier(random_state=0),
    "extra trees": fw.ExtraTreesClassifier(random_state=0),
    "ferns": fw.RandomFernsClassifier(random_state=0),
    "linear SVM": LinearSVC(dual=False),
    "neural network": MLPClassifier((64,), learning_rate_init=0.01, random_state=0),
    "naive Bayes": GaussianNB(var_smoothing=0.1),
}
DEVIATIONS = (0, 0.15, 0.3, 0.45, 0.6)

pixels, digits = load_digits(return_X_y=True)
pixels /= 16  # from 0 to 1
noise = np.random.default_rng(0).normal(size=pixels.shape)

layout = [["ranks", *["curves"] * len(DEVIATIONS)], ["ranks", *DEVIATIONS]]
shares = {"width_ratios": [3] + [1] * len(DEVIATIONS), "height_ratios": [5, 1]}
figure, axes = plt.subplot_mosaic(layout, figsize=(11, 5), layout="constrained", **shares)

scores = {name: [] for name in MODELS}
for deviation in DEVIATIONS:
    noisy = pixels + deviation * noise
    X, X_test, y, y_test = train_test_split(noisy, digits, test_size=0.5, random_state=0)
    for name, model in MODELS.items():
        scores[name].append(100 * model.fit(X, y).score(X_test, y_test))
    axes[deviation].imshow(noisy[0].reshape(8, 8), cmap="gray_r", vmin=0, vmax=1)
    axes[deviation].set(xticks=[], yticks=[])

for name in sorted(scores, key=scores.get):
    print(f"{name:15}", *(f"{score:5.1f}" for score in scores[name]))
    (line,) = axes["curves"].plot(DEVIATIONS, scores[name], ".-")
    bar = axes["ranks"].barh(name, scores[name][0], color=line.get_color())
    axes["ranks"].bar_label(bar, fmt="%.1f", padding=3)
axes["ranks"].set(title="Without noise", xlabel="Accuracy, %", xlim=(0, 115))
axes["curves"].set(title="With noise in training and test", ylabel="Accuracy, %")
axes["curves"].set(xlabel="Deviation of the noise", xticks=DEVIATIONS, xlim=(-0.065, 0.665))
axes["curves"].grid(alpha=0.3)
save(figure, "digits")
