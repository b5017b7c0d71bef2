"""Wrong arrays with a right checksum never lead a kernel astray; bounds checks are on."""

import copy
from pathlib import Path

import numpy as np
import pytest
from saved.make import flat_target, pixels_for

import fernwood as fw
from fernwood import storage
from fernwood._io.model_file import write_state

SAVED = Path(__file__).parents[1] / "saved" / "v1"


def places_in(state):
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        yield from places_in(value) if isinstance(value, dict | list) else [(state, key)]


@pytest.mark.parametrize(
    "path", [*SAVED.glob("Pixel*.fw"), *SAVED.glob("*Detector*.fw")], ids=lambda path: path.stem
)
@pytest.mark.filterwarnings("ignore:.*check its unit")
def test_a_damaged_model_is_refused_or_runs(path, tmp_path):
    model, random, n_refused = fw.load(path), np.random.default_rng(0), 0
    is_forest, whole = isinstance(model, fw.PixelForest), storage._state_of(model, "")
    for _ in range(100):
        state = copy.deepcopy(whole)
        places = list(places_in({k: v for k, v in state["learned"].items() if k != "training"}))
        owner, key = places[random.integers(len(places))]
        number = random.choice([0, 1, 2, 70, 255, -3, 30_000])
        if isinstance(owner[key], np.ndarray) and random.random() < 0.8:
            owner[key].flat[random.integers(owner[key].size)] = number.astype(owner[key].dtype)
        else:
            owner[key] = [int(number), None, np.zeros(3)][random.integers(3)]
        write_state(tmp_path / "model.fw", state, storage._to_plain)
        try:
            loaded = fw.load(tmp_path / "model.fw")
            loaded.predict(pixels_for(model)[0]) if is_forest else loaded.detect(flat_target()[:60])
        except ValueError:
            n_refused += 1
    assert 20 < n_refused < 100
