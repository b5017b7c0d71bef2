"""Another library's model is converted soundly or refused, on damaged files and awkward tables."""

from random import Random

import lightgbm
import numpy as np
import pytest
import xgboost
from saved.make import table
from sklearn import ensemble
from support.damage import cases, damaged, maybe_refused, n_inputs, pick

import fernwood as fw


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_a_damaged_file_is_converted_or_refused(name, tmp_path):
    X, targets = table()
    X, y = X[["size", "colour"]].astype({"colour": "category"}), targets["Regressor"] // 5
    if name == "model.txt":
        small = {"min_child_samples": 3, "min_data_per_group": 1, "verbose": -1}
        booster = lightgbm.LGBMClassifier(n_estimators=2, num_leaves=4, **small).fit(X, y).booster_
    else:
        booster = xgboost.XGBClassifier(n_estimators=2, max_depth=2, enable_categorical=True)
        booster.fit(X, y)
    booster.save_model(path := tmp_path / name)
    whole, n_refused = path.read_bytes(), 0
    for seed in range(n_inputs(150)):
        path.write_bytes(damaged(whole, Random(seed)))
        with maybe_refused() as refusals:
            model = fw.convert(path)
            assert np.isfinite(model.predict(np.full((20, model.n_features_in_), np.nan))).all()
        n_refused += len(refusals)
    assert 0 < n_refused < n_inputs(150)


def source_and_table(random):
    scale, small = pick(random, [1, 1e-36, 1e-6, 1e30]), {"n_estimators": 3, "n_jobs": 1}
    codes = random.choice([0, 1, 2, 7, 40], 120)
    X = np.c_[random.normal(size=120) * scale, random.integers(-1, 2, 120) * scale, codes]
    X[random.random(X.shape) < pick(random, [0, 0.3])] = np.nan
    light = {"min_child_samples": 2, "min_data_per_group": 1, "verbose": -1}
    histograms = {"max_iter": 3, "min_samples_leaf": 2, "categorical_features": [2]}
    sources = [
        (lightgbm.LGBMRegressor(**small, **light), {}),
        (lightgbm.LGBMRegressor(**small, **light), {"categorical_feature": [2]}),
        (xgboost.XGBRegressor(**small), {}),
        (ensemble.HistGradientBoostingRegressor(**histograms), {}),
        (ensemble.ExtraTreesRegressor(**small, random_state=0), {}),
    ]
    source, options = pick(random, sources)
    return source.fit(X, random.normal(size=120) + codes % 2, **options), X


@pytest.mark.filterwarnings("ignore")
def test_a_converted_model_answers_as_its_source_also_beside_its_thresholds():
    for random in cases(40):
        source, X = source_and_table(random)
        middles = np.sort(X, axis=0)[1:] / 2 + np.sort(X, axis=0)[:-1] / 2
        near = np.r_[X, middles, *(np.nextafter(middles, end) for end in (-np.inf, np.inf))]
        near[:, 2] = random.choice([0, 1, 2, 3, 7, 40, 99, np.nan], len(near))
        near, ours = random.permuted(near, axis=0), fw.convert(source)
        np.testing.assert_allclose(ours.predict(near), source.predict(near), atol=1e-5)
