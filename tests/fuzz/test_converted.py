"""A damaged file of another library's model is converted into something sound, or refused."""

import random

import lightgbm
import numpy as np
import pytest
import xgboost
from saved.make import table
from support.damage import damaged, maybe_refused, n_inputs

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
        path.write_bytes(damaged(whole, random.Random(seed)))
        with maybe_refused() as refusals:
            model = fw.convert(path)
            assert np.isfinite(model.predict(np.full((20, model.n_features_in_), np.nan))).all()
        n_refused += len(refusals)
    assert 0 < n_refused < n_inputs(150)
