"""A table with every kind of column, and models of it, for the tests of export and explanation."""

import functools

import numpy as np
import pandas as pd

import fernwood as fw


def table(n_rows, seed):
    """The columns, and a quantity that depends on all of them."""
    random = np.random.default_rng(seed)
    size, day = random.normal(size=n_rows), random.integers(0, 400, n_rows)
    colour, town = random.integers(0, 6, n_rows), random.integers(0, 45, n_rows)
    tick = random.integers(0, 4, n_rows)
    X = pd.DataFrame(
        {
            "size": size,
            "colour": np.array(["red", "None", "grün", "<b>", "tan", "sky"])[colour],
            "town": [f"town {one}" for one in town],
            "day": np.datetime64("2024-01-01") + day.astype("timedelta64[D]"),
            "tick": 2.0**24 + tick / 4,  # all the same in float32
        }
    ).mask(random.random((n_rows, 5)) < 0.1)
    amount = size + colour % 3 + np.sin(town) + day / 200 + tick % 2 + 2 * X["size"].isna()
    return X, amount.to_numpy() + random.normal(0, 0.3, n_rows)


X, AMOUNT = table(400, 0)
X_NEW = table(300, 1)[0]
GRADE = np.array(["low", "mid", "tall", "très"])[np.digitize(AMOUNT, [1.5, 2.7, 4])]
TARGETS = {
    "amount": AMOUNT,
    "amounts": np.column_stack([AMOUNT, AMOUNT**2]),
    "flag": AMOUNT > 2.7,
    "grade": GRADE,
    "both": pd.DataFrame({"high": 7 * (AMOUNT > 3), "grade": GRADE}),
    "count": np.round(np.exp(AMOUNT / 2)),
    "constant": np.full(len(X), 2.5),
    "one class": np.full(len(X), "only"),
}
_SMALL_TREE = fw.DecisionTreeClassifier(max_depth=3)
MODELS = {
    "tree": (fw.DecisionTreeClassifier(), "grade"),
    "regression tree": (fw.DecisionTreeRegressor(), "amount"),
    "lone leaf": (fw.DecisionTreeRegressor(), "constant"),
    "lone mixed leaves": (fw.RandomForestClassifier(3, min_samples_split=999), "grade"),
    "one class": (fw.RandomForestClassifier(2), "one class"),
    "forest": (fw.RandomForestClassifier(8), "grade"),
    "mixed leaves": (fw.RandomForestClassifier(5, min_samples_leaf=4), "grade"),
    "majority": (fw.RandomForestClassifier(6, max_depth=4, voting="majority"), "flag"),
    "weighted": (fw.RandomForestClassifier(5, max_depth=4, voting="weighted"), "both"),
    "two targets": (fw.ExtraTreesClassifier(5, min_samples_leaf=3), "both"),
    "extra trees": (fw.ExtraTreesClassifier(20), "grade"),
    "two amounts": (fw.ExtraTreesRegressor(5), "amounts"),
    "bagging": (fw.BaggingClassifier(n_estimators=5, max_features=3), "grade"),
    "bagged amounts": (fw.BaggingRegressor(n_estimators=5), "amount"),
    "adaboost": (fw.AdaBoostClassifier(n_estimators=15), "flag"),
    "samme": (fw.AdaBoostClassifier(_SMALL_TREE, n_estimators=10), "grade"),
    "median": (fw.AdaBoostRegressor(n_estimators=10), "amount"),
    "stumps": (fw.BoostingClassifier(n_estimators=15), "flag"),
    "against the rest": (fw.BoostingClassifier(_SMALL_TREE, n_estimators=5), "grade"),
    "logit": (fw.BoostingClassifier(flavor="logit", n_estimators=8), "grade"),
    "gradient flag": (fw.GradientBoostingClassifier(n_members=2, learning_rate=0.3), "flag"),
    "gradient grade": (fw.GradientBoostingClassifier(n_estimators=10), "grade"),
    "gradient amount": (fw.GradientBoostingRegressor(n_members=2, learning_rate=0.3), "amount"),
    "gradient count": (fw.HistGradientBoostingRegressor("poisson", max_iter=10), "count"),
    "gradient constant": (fw.HistGradientBoostingRegressor(max_iter=2), "constant"),
    "gradient one class": (fw.GradientBoostingClassifier(n_estimators=2), "one class"),
    "histogram grade": (fw.HistGradientBoostingClassifier(max_iter=5), "grade"),
}


@functools.cache
def fitted(name):
    model, target = MODELS[name]
    return model.set_params(random_state=0).fit(X, TARGETS[target])


def as_list(answer):
    """One item for each target."""
    return answer if isinstance(answer, list) else [answer]
