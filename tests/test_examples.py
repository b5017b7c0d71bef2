"""Each example runs, on tiny ensembles, and draws the picture that the docs show."""

import runpy
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot
from PIL import Image
from sklearn.neural_network import MLPClassifier

import fernwood as fw

matplotlib.use("agg")

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted((ROOT / "examples").glob("[!_]*.py"))


@pytest.fixture(autouse=True)
def tiny_ensembles(monkeypatch):
    def shrink(kind, parameter, size=2):
        fit = kind.fit
        monkeypatch.setattr(
            kind,
            "fit",
            lambda m, *data, **more: fit(m.set_params(**{parameter: size}), *data, **more),
        )

    for kind in (
        fw.AdaBoostClassifier,
        fw.BaggingRegressor,
        fw.BoostingClassifier,
        fw.ExtraTreesClassifier,
        fw.HoughForestDetector,
        fw.PixelForest,
        fw.RandomFernsClassifier,
        fw.RandomForestClassifier,
    ):
        shrink(kind, "n_estimators")
    for parameter, size in (("n_stages", 2), ("n_positives", 200), ("n_negatives", 200)):
        shrink(fw.CascadeDetector, parameter, size)
    shrink(fw.KeypointFerns, "n_views", 20)
    shrink(MLPClassifier, "max_iter")
    yield
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_an_example_draws_its_picture(script, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path)])
    runpy.run_path(str(script))
    name = f"{script.stem}.png"
    with Image.open(tmp_path / name) as drawn, Image.open(ROOT / "docs/pictures" / name) as shown:
        assert drawn.size == shown.size
    assert f"(pictures/{name})" in (ROOT / "docs/examples.md").read_text()


def test_the_manual_has_every_flavour():
    page = (ROOT / "docs/guides/boosting.md").read_text()
    for name, kind in fw.flavors.BY_NAME.items():
        assert f"| `{name}` | `{kind.__name__}(" in page
