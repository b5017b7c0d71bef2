"""Every flavour of boosting, trained on clean labels and with a fifth of them flipped."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save
from sklearn.datasets import make_moons

import fernwood as fw

FLAVORS = [
    *("schapire", "discrete", "m1", "real", "gentle", "modest", "logit", "anyboost", "margin"),
    *("brown", "weight", "float", "kl", "jensen-shannon", "infomax", "emphasis", "entropy"),
    *("reweight", "active"),
]
NOISE, N_SETS = 0.2, 3

X_test, y_test = make_moons(2000, noise=0.15, random_state=N_SETS)


def trained(flavor: str, noise: float, seed: int) -> fw.BoostingClassifier:
    X, y = make_moons(400, noise=0.15, random_state=seed)
    y[: round(noise * len(y))] ^= 1  # the rows come shuffled
    return fw.BoostingClassifier(flavor=flavor, n_estimators=200, random_state=seed).fit(X, y)


def mean_error(flavor: str, noise: float) -> float:
    return 1 - np.mean([trained(flavor, noise, s).score(X_test, y_test) for s in range(N_SETS)])


clean, noisy = ({name: mean_error(name, noise) for name in FLAVORS} for noise in (0, NOISE))
ranked = sorted(FLAVORS, key=noisy.get, reverse=True)
for name in reversed(ranked):
    print(f"{name:15} {clean[name]:6.1%} {noisy[name]:6.1%}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
left.barh(ranked, [noisy[name] for name in ranked], color="0.75", label=f"{NOISE:.0%} flipped")
left.plot([clean[name] for name in ranked], ranked, "ko", markersize=4, label="clean labels")
left.set(title=f"After up to 200 rounds, mean of {N_SETS} sets", xlabel="Error rate on fresh rows")
left.xaxis.set(major_formatter="{x:.0%}", major_locator=plt.MultipleLocator(0.05))
left.margins(y=0.01)
left.legend()
for name in ("gentle", "discrete", "brown", "margin"):
    fw.plot.error_curve(trained(name, NOISE, 0), X_test, y_test, label=name, ax=right)
right.set(title=f"One set with {NOISE:.0%} flipped", ylabel="Error rate on fresh rows")
save(figure, "label_noise")
