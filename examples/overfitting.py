"""A deeper tree fits its training rows better, and past some depth fresh rows worse."""

import matplotlib.pyplot as plt
from _pictures import save
from sklearn.datasets import make_moons

import fernwood as fw

DEPTHS, SHOWN = range(1, 16), (1, 3, 15)

X, y = make_moons(400, noise=0.35, random_state=0)
X_test, y_test = make_moons(5000, noise=0.35, random_state=1)
trees = {d: fw.DecisionTreeClassifier(max_depth=d, random_state=0).fit(X, y) for d in DEPTHS}
forests = {d: fw.RandomForestClassifier(max_depth=d, random_state=0).fit(X, y) for d in DEPTHS}

figure, axes = plt.subplot_mosaic([SHOWN, ["errors"] * 3], figsize=(9, 6), layout="constrained")
for depth in SHOWN:
    ax = fw.plot.decision_regions(trees[depth], X, y, ax=axes[depth])
    ax.get_legend().remove()
    ax.set(title=f"one tree, depth {depth}", xticks=[], yticks=[], xlabel="", ylabel="")

ax = axes["errors"]
for name, models, colour in (("tree", trees, "C3"), ("forest", forests, "C2")):
    for rows, data, style in (("fresh", (X_test, y_test), "o-"), ("training", (X, y), "--")):
        errors = [100 * (1 - model.score(*data)) for model in models.values()]
        ax.plot(DEPTHS, errors, style, color=colour, label=f"{name}, {rows} rows")
        print(f"{name}, {rows} rows:", *(f"{error:.1f}" for error in errors))
ax.set(xlabel="max_depth", ylabel="Error rate, %", xticks=DEPTHS)
ax.legend(loc="lower left", ncols=2)
ax.grid(alpha=0.3)
save(figure, "overfitting")
