"""To fly or not: one wrong label grows a branch of its own, and pruning cuts it off."""

import itertools

import matplotlib.pyplot as plt
import pandas as pd
from _pictures import save

import fernwood as fw

# One day of each kind. We fly unless there is a storm, or wind and cloud come together.
days = pd.DataFrame(
    itertools.product(["clear", "cloudy", "stormy"], [5, 10, 25, 35], ["cold", "warm"]),
    columns=["sky", "wind", "air"],
)
is_grounded = (days.sky == "stormy") | ((days.sky == "cloudy") & (days.wind > 20))
right = is_grounded.map({False: "fly", True: "stay"})
wrong = right.mask((days.sky == "clear") & (days.wind == 5) & (days.air == "warm"), "stay")

cases = {
    "Right labels": (right, 0.0),
    "One wrong label: stay, on a clear warm day with a wind of 5": (wrong, 0.0),
    "The same wrong label, with ccp_alpha=0.05": (wrong, 0.05),
}
figure, axes = plt.subplots(3, figsize=(8, 7.5), height_ratios=[3, 5, 3], layout="constrained")
for ax, (title, (labels, ccp_alpha)) in zip(axes, cases.items(), strict=True):
    tree = fw.DecisionTreeClassifier(ccp_alpha=ccp_alpha, random_state=0).fit(days, labels)
    print(f"{title}: {tree.get_n_leaves()} leaves, {tree.score(days, right):.0%} of days right")
    fw.plot.tree(tree, max_depth=None, ax=ax).set_title(title, loc="left")
    ax.set_anchor("W")
save(figure, "weather")
