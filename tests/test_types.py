"""Type checkers, and so editors, know the parameters, fitted attributes and results."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from make_api import parsed, public_names

import fernwood as fw

ROOT = Path(__file__).parents[1]
PUBLIC = dict(public_names())
CLASSES = [name for name, one in PUBLIC.items() if hasattr(one, "get_params")]

# A line must be refused if it ends in `# wrong`, and have a type if it is a `reveal_type`.
PROGRAM = """
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import fernwood as fw

X, y, image = np.zeros((9, 2)), np.zeros(9), np.zeros((9, 9))
forest = fw.RandomForestClassifier(50, oob_score=True, max_features="sqrt").fit(X, y)
assert_type(forest, fw.RandomForestClassifier)
assert_type(forest.oob_score_, float)
assert_type(forest.score(X, y), float)
assert_type(forest.predict(X), np.ndarray)
assert_type(forest.set_params(max_depth=3), fw.RandomForestClassifier)
assert_type(fw.BaggingRegressor().fit(X, y).oob_score_, float)
assert_type(fw.RandomForestRegressor().predict_interval(X), np.ndarray)
assert_type(fw.BoostingClassifier(flavor=fw.flavors.Brown(target_error=0.2)).n_estimators_, int)
assert_type(fw.face_detector().detect(image).boxes, NDArray[np.int32])
assert_type(fw.KeypointFerns().fit(image).locate(image).confidence, float)
assert_type(fw.PixelForest("depth").joints(image).positions, NDArray[np.float64])
assert_type(fw.ransac.line(X, confidence=0.9).threshold, float)
assert_type(fw.report(forest).html, str)
forest.oob_scor_  # wrong
forest.fit(X, y, group=y)  # wrong
fw.RandomForestClassifier(max_depth="deep")  # wrong
fw.RandomForestClassifier(100, "gini")  # wrong
fw.RandomForrestClassifier()  # wrong
fw.face_detector().detect(image).box  # wrong
fw.ransac.line(X, confidense=0.9)  # wrong
"""


def program():
    lines = PROGRAM.strip().splitlines()
    for name in CLASSES:
        parameters = inspect.signature(PUBLIC[name]).parameters
        lines += [f"fw.{name}({', '.join(f'{one}=fw.{name}().{one}' for one in parameters)})"]
        lines += [f"fw.{name}(n_job=1)  # wrong"]
        for one in parsed(PUBLIC[name])["Attributes"]:
            is_users = one.type.startswith("estimator")  # which may be of any type
            lines += [f"{'' if is_users else 'reveal_type'}(fw.{name}().{one.name})"]
    return lines


def run(*words):
    environment = os.environ | {"MYPYPATH": str(ROOT / "src")}
    command = [sys.executable, "-m", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True).stdout


def mypy(path):
    """Each remark on the file: its line from 0, whether it is an error, and its text."""
    for one in map(json.loads, run("mypy", "--output=json", path).splitlines()):
        if Path(one["file"]).name == path.name:
            yield one["line"] - 1, one["severity"] == "error", one["message"]


def pyright(path):
    settings = {"typeCheckingMode": "standard", "extraPaths": [str(ROOT / "src")]}
    path.with_name("pyrightconfig.json").write_text(json.dumps(settings))
    printed = run("basedpyright", "--outputjson", "--pythonpath", sys.executable, "-p", path.parent)
    for one in json.loads(printed)["generalDiagnostics"]:
        yield one["range"]["start"]["line"], one["severity"] == "error", one["message"]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_a_checker_finds_the_mistakes_of_a_program_and_no_others(checker, tmp_path):
    lines, path = program(), tmp_path / "program.py"
    path.write_text("\n".join(lines))
    remarks = list(checker(path))
    errors = {line: text for line, is_error, text in remarks if is_error}
    typed = {line for line, _, text in remarks if re.search(r' is "(?!Any"|Unknown")', text)}
    faults = []
    for number, line in enumerate(lines):
        if (number in errors) != line.endswith("# wrong"):
            faults.append(f"{line}: {errors.get(number, 'accepted')}")
        elif "reveal_type" in line and number not in typed:
            faults.append(f"{line}: no type")
    assert not faults, "\n".join(faults)


def test_the_package_says_that_it_has_types():
    assert Path(fw.__file__).with_name("py.typed").is_file()
