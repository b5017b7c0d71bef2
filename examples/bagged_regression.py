"""Bagging 4, 10 and 60 trees: how much the fit varies from one training set to the next."""

import matplotlib.pyplot as plt
import numpy as np
from _pictures import save

import fernwood as fw

N_SETS, N_ROWS, NOISE = 50, 80, 0.3

random = np.random.default_rng(0)
inputs = random.uniform(0, 6, (N_SETS, N_ROWS, 1))
targets = np.sin(inputs[..., 0]) + random.normal(0, NOISE, (N_SETS, N_ROWS))
x = np.linspace(0, 6, 300)

models = {"one tree": fw.DecisionTreeRegressor()}
models |= {f"{size} members": fw.BaggingRegressor(n_estimators=size) for size in (4, 10, 60)}

figure, axes = plt.subplots(1, 4, figsize=(11, 3.4), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    fits = [
        model.set_params(random_state=seed).fit(inputs[seed], targets[seed]).predict(x[:, None])
        for seed in range(N_SETS)
    ]
    mean, deviation = np.mean(fits, axis=0), np.std(fits, axis=0)
    band = mean - 2 * deviation, mean + 2 * deviation
    ax.fill_between(x, *band, alpha=0.2, linewidth=0, label=f"±2 deviations over {N_SETS} sets")
    ax.plot(inputs[0], targets[0], ".", color="0.4", markersize=4, label="one training set")
    ax.plot(x, fits[0], linewidth=1, label="the fit to it")
    ax.plot(x, np.sin(x), "k--", linewidth=1, label="sin x")
    ax.set(title=f"{name}: variance {np.mean(deviation**2):.3f}", xlabel="x")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
save(figure, "bagged_regression")
