"""AdaBoost learns a 4 x 4 checkerboard, round by round, with each kind of weak learner."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from sklearn.svm import SVC

import fernwood as fw

LEARNERS = {
    "stumps": None,
    "trees of depth 3": fw.DecisionTreeClassifier(max_depth=3),
    "projections": fw.learners.RandomProjections(),
    "circles": fw.learners.RandomCircles(),
    "rectangles": fw.learners.RandomRectangles(),
    "Gaussians": fw.learners.RandomGaussians(),
    "SVMs on 30 rows": SVC(C=10, gamma=1),
}
ROUNDS = (1, 10, 40, 120)

points = np.random.default_rng(0).uniform(0, 4, (6000, 2))
colours = np.floor(points).sum(axis=1).astype(int) % 2
X, y, X_test, y_test = points[:1000], colours[:1000], points[1000:], colours[1000:]

figure, grid = plt.subplots(len(ROUNDS), len(LEARNERS), figsize=(10, 6.6), layout="constrained")
for column, (name, learner) in zip(grid.T, LEARNERS.items(), strict=True):
    model = fw.BoostingClassifier(learner, flavor="discrete", random_state=0)
    model.set_params(max_samples=30 if isinstance(learner, SVC) else None)
    for ax, n_rounds in zip(column, ROUNDS, strict=True):
        model.set_params(n_estimators=n_rounds).fit(X, y)
        fw.plot.decision_regions(model, X[:150], y[:150], weights="adaboost", resolution=140, ax=ax)
        ax.get_legend().remove()
        ax.set(xticks=[], yticks=[], xlabel=f"{model.score(X_test, y_test):.0%} right", ylabel="")
    column[0].set_title(name, size="medium")
for ax, n_rounds in zip(grid[:, 0], ROUNDS, strict=True):
    ax.set_ylabel(f"round {n_rounds}")
save(figure, "checkerboard")
