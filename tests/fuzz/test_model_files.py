"""A wrong model with a right checksum is refused or runs, and never leads a kernel astray."""

import copy
import os
from pathlib import Path

import numpy as np
import pytest
from saved.make import columns_for, examples_for, flat_target, pixels_for
from support.damage import cases, maybe_refused, n_inputs, pick

import fernwood as fw
from fernwood import storage
from fernwood._io.model_file import write_state

N_COPIES = 30
FILES = sorted((Path(__file__).parents[1] / "saved").glob("v*/*.fw"))
NUMBERS = [0, 1, 2, 3, 70, 255, -1, -3, 30_000, 2**31 - 1, 2**40, 0.5, 1e300, np.nan, np.inf]


def places_in(state):
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        yield state, key
        if isinstance(value, dict | list) and key != "training":  # only a record, for people
            yield from places_in(value)


def damage(learned, random):
    places = list(places_in(learned))
    arrays = [(owner, key) for owner, key in places if isinstance(owner[key], np.ndarray)]
    places = arrays if arrays and random.random() < 0.6 else places
    owner, key = pick(random, places)
    value, number = owner[key], pick(random, NUMBERS)
    others = [number, number, number, None, "text", [], {}, np.zeros(3)]
    if isinstance(value, np.ndarray) and value.size and value.dtype.kind in "biuf":
        changed = value.copy()
        changed.flat[random.integers(value.size)] = np.array(number).astype(value.dtype)
        others = [changed] * 12 + [value.astype("i8"), value.astype("f4"), value[None], None]
    if isinstance(value, np.ndarray | list) and len(value):
        others += [value[:-1], value[::-1], value[:0]]
    owner[key] = pick(random, others)


def use(model):
    if isinstance(model, fw.PixelForest):
        model.predict(pixels_for(model)[0])
        model.objects(pixels_for(model)[0])
    elif isinstance(model, fw.ImageClassifier | fw.SequenceClassifier):
        assert len(model.predict(examples_for(model)[0])) == 6
    elif isinstance(model, fw.KeypointFerns):
        model.locate(flat_target())
    elif isinstance(model, fw.CascadeDetector | fw.HoughForestDetector):
        model.detect(flat_target()[:60])
    else:
        X = columns_for(model)
        assert len(model.predict(X)) == len(X)
        for method in ("apply", "decision_path", "predict_interval", "decision_function"):
            with maybe_refused():
                getattr(model, method, len)(X)
    str(fw.describe(model))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_damaged_model_is_refused_or_runs(file, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    whole, path, n_refused = storage._state_of(fw.load(file), ""), tmp_path / "model.fw", 0
    for random in cases(N_COPIES):
        state = copy.deepcopy(whole)
        damage(state["learned"], random)
        write_state(path, state, storage._to_plain)
        with maybe_refused() as refusals:
            use(fw.load(path))
        n_refused += len(refusals)
    assert 0 < n_refused < n_inputs(N_COPIES)


@pytest.mark.parametrize(
    "name, outer, inner, value, reason",
    [
        ("AdaBoostRegressor", "outputs", "names", [np.zeros(3)], "a target's name is not text"),
        ("PixelForest", "scaling", "kind", np.zeros(3), "its contents are damaged"),
    ],
)
def test_an_array_in_place_of_text_is_refused_in_our_words(
    name, outer, inner, value, reason, tmp_path
):
    state = storage._state_of(fw.load(FILES[0].with_stem(name)), "")
    state["learned"][outer][inner] = value
    write_state(tmp_path / "model.fw", state, storage._to_plain)
    with pytest.raises(ValueError, match=reason):
        fw.load(tmp_path / "model.fw")
