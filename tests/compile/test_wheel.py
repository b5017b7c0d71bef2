"""A wheel as `pip install .` builds it, with the machine code that users get: no bounds checks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

ROOT = Path(__file__).parents[2]
COMMON_JOBS = """
import sys, fernwood as fw
from numba.core import event
from sklearn.datasets import load_digits
from fernwood._cli.app import app
X, y = load_digits(return_X_y=True)
with event.install_recorder("numba:compile") as compiled:
    assert fw.RandomForestClassifier().fit(X, y).score(X, y) == 1
    assert fw.ExtraTreesRegressor().fit(X.astype("f4"), y).score(X, y) == 1
    assert fw.GradientBoostingRegressor().fit(X, y).score(X, y) > 0.9
    for command in sys.argv[1:]:
        app(command.split(), standalone_mode=False)
print(fw.__file__, {found.data["dispatcher"].__name__ for _, found in compiled.buffer})
"""
COMMANDS = [
    "train table.csv --target sold -o sold.fw",
    "train table.csv --target price -o price.fw",
    "predict sold.fw table.csv -o sold.csv",
    "evaluate price.fw table.csv",
    "detect photo.jpg",
]


WITHOUT_BOUNDS_CHECKS = [
    "tests/engine/trees/test_predictor.py",
    "tests/engine/boosting",
    "tests/engine/gradient_boosting",
    "tests/engine/imaging",
    "tests/tabular/test_forests.py",
    "tests/tabular/test_categories.py",
    "tests/vision/test_detect.py",
]


def test_a_wheel_compiles_nothing_for_the_common_jobs_and_passes_a_share_of_the_tests(tmp_path):
    environment = os.environ | {"FERNWOOD_CACHE_DIR": str(tmp_path / "cache")}
    environment |= {"NUMBA_BOUNDSCHECK": "0", "FERNWOOD_PREBUILD": "common", "PYTHONPATH": ""}
    build = f"import hatch_build; hatch_build.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=ROOT, env=environment, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert not wheel.name.endswith("any.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    environment["PYTHONPATH"] = str(tmp_path / "site")

    random = np.random.default_rng(0)
    table = pd.DataFrame({"price": random.random(500), "shop": random.integers(0, 30, 500)})
    table = table.assign(sold=table.price > 0.5, shop="shop " + table.shop.astype(str))
    table.assign(age=table.price.where(table.index % 5 > 0)).to_csv(tmp_path / "table.csv")
    Image.fromarray(random.integers(0, 256, (90, 120, 3), np.uint8)).save(tmp_path / "photo.jpg")
    printed = subprocess.check_output(
        [sys.executable, "-c", COMMON_JOBS, *COMMANDS],
        cwd=tmp_path,
        env=environment,
        text=True,
    )
    assert printed.splitlines()[-1] == f"{tmp_path / 'site' / 'fernwood' / '__init__.py'} set()"

    pytest = [sys.executable, "-m", "pytest", "--quiet", f"--basetemp={tmp_path / 'tests'}"]
    subprocess.run([*pytest, *WITHOUT_BOUNDS_CHECKS], cwd=ROOT, env=environment, check=True)
