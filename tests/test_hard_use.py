"""Models under threads, forks, rival processes, kills and a cap on memory."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from saved.make import columns_for, examples_for, flat_target, pixels_for

import fernwood as fw

SAVED = Path(__file__).parent / "saved" / "v1"
OF_TABLES = sorted([*SAVED.glob("*Classifier*.fw"), *SAVED.glob("*Regressor*.fw")])
OF_IMAGES = sorted({*SAVED.glob("*.fw")} - {*OF_TABLES})
for pattern in ("*GradientBoosting*", "Converted*", "RandomForest*-decided"):
    OF_TABLES += sorted(SAVED.with_name("v2").glob(f"{pattern}.fw"))
for pattern in ("Cascade*-classes", "*-scales", "*-instances", "Image*", "Sequence*"):
    OF_IMAGES += sorted(SAVED.with_name("v2").glob(f"{pattern}.fw"))

SUM_WITH_A_KERNEL = """
import sys, numpy as np
from fernwood._runtime.kernels import kernel

@kernel
def ends(array):
    return array[0] + array[-1]

kinds = ["i2", "f4", "i8", "f8"]
print([float(ends(np.array([1, 2], kind))) for kind in np.random.permutation(kinds)])
print("numba" in sys.modules)
"""

DIE_WHILE_SAVING = """
import os, signal, sys, fernwood as fw
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
fw.save(fw.face_detector(), sys.argv[1])
"""


@pytest.mark.parametrize("path", OF_TABLES, ids=lambda path: path.stem)
def test_eight_threads_share_a_model_from_its_first_use(path):
    model = fw.load(path)
    X = columns_for(model)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(model.predict, [X[start:] for start in range(16)]))
    expected = fw.load(path).predict(X)
    for start, answer in enumerate(answers):
        np.testing.assert_array_equal(answer, expected[start:])


def look_with(model):
    if isinstance(model, fw.ImageClassifier | fw.SequenceClassifier):
        return model.predict_proba(examples_for(model)[0]).tolist()
    if isinstance(model, fw.PixelForest):
        return model.predict(pixels_for(model)[0]).tolist()
    if isinstance(model, fw.KeypointFerns):
        return model.locate(np.pad(flat_target(), 40)).outline.tolist()
    return model.detect(flat_target(), threshold=-np.inf).scores.tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("path", OF_IMAGES, ids=lambda path: path.stem)
def test_a_model_of_images_serves_eight_threads_and_then_a_fork(path):
    model = fw.load(path)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(look_with, [model] * 16))
    with multiprocessing.get_context("fork").Pool(1) as child:
        answers.append(child.apply_async(look_with, [model]).get(120))
    assert answers == [look_with(fw.load(path))] * 17


def fit_and_predict(kind):
    X = np.random.default_rng(0).random((3000, 4))
    return pickle.dumps(kind(n_estimators=8, random_state=0).fit(X, X[:, 0] > X[:, 1]).predict(X))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_models_fit_and_predict_after_a_fork():
    kinds = [fw.RandomForestClassifier, fw.BoostingClassifier, fw.RandomFernsClassifier]
    kinds += [fw.GradientBoostingClassifier]
    expected = [fit_and_predict(kind) for kind in kinds]
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert children.map_async(fit_and_predict, kinds).get(120) == expected


def test_four_processes_fill_a_cold_cache_at_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SUM_WITH_A_KERNEL)
    environment = os.environ | {"FERNWOOD_CACHE_DIR": str(tmp_path / "cache")}

    def run(_=None):
        output = subprocess.check_output([sys.executable, script], env=environment, text=True)
        return output.splitlines()

    with ThreadPoolExecutor(4) as threads:
        assert {sums for sums, _ in threads.map(run, range(4))} == {str([3.0] * 4)}
    assert run() == [str([3.0] * 4), "False"]


def test_a_kill_while_saving_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "model.fw"
    path.write_bytes(b"old")
    killed = subprocess.run([sys.executable, "-c", DIE_WHILE_SAVING, path], check=False)
    assert (killed.returncode, path.read_bytes()) == (-signal.SIGKILL, b"old")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set from /proc")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    script = Path(__file__).parent / "support" / "past_limits.py"
    lines = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True).splitlines()
    refusals = dict(line.split("\t") for line in lines)
    assert len(refusals) == 26
    assert {words: error for words, error in refusals.items() if words not in error} == {}
