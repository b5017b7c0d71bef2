"""The guides' commands run as written, and so do their `py` blocks, which need the user's files."""

import re
import shutil
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from saved.make import pixels_for
from support import guide_files, signs

import fernwood as fw

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
QUICK = {
    fw.CascadeDetector: {"n_stages": 2, "n_positives": 200, "n_negatives": 200},
    fw.HoughForestDetector: {"n_estimators": 2, "n_samples": 1000},
    fw.PixelForest: {"n_estimators": 2, "n_samples": 2000},
    fw.KeypointFerns: {"n_views": 100},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    guide_files.write_all(folder := tmp_path_factory.mktemp("files"))
    return folder


@pytest.fixture(autouse=True)
def among_files_with_quick_fits(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    for kind, amounts in QUICK.items():

        def fit(model, *data, whole_fit=kind.fit, amounts=amounts, **options):
            return whole_fit(model.set_params(**amounts), *data, **options)

        monkeypatch.setattr(kind, "fit", fit)


@pytest.mark.parametrize("page", [name for name in PAGES if guide_files.commands_in(PAGES[name])])
def test_the_commands_of_a_page_run(page, run):
    for _, *words in guide_files.commands_in(PAGES[page]):
        printed = run(words)
        outputs = [name for flag, name in pairwise(words) if flag in ("-o", "--draw", "-vec")]
        assert (
            all(Path(name).exists() for name in outputs) if outputs else any(vars(printed).values())
        )
    # A start lists the files that its commands write, with some of their columns.
    for name, text in re.findall(r"^\| `([\w/]+\.csv)` \|(.*)", PAGES[page], re.MULTILINE):
        header = Path(name).read_text().partition("\n")[0].split(",")
        assert set(re.findall("`(.*?)`", text)) <= set(header), name


@pytest.mark.parametrize("page", [name for name in PAGES if "```py\n" in PAGES[name]])
def test_the_fragments_of_a_page_run(page):
    plt.switch_backend("agg")
    (scenes, boxes), forest = signs.scenes(), fw.load(guide_files.SAVED / "PixelForest-depth.fw")
    given = {"fw": fw, "plt": plt, "image": scenes[0], "scenes": scenes, "boxes": boxes}
    given |= {"forest": forest, "depth": pixels_for(forest)[0]}
    exec("\n".join(re.findall(r"```py\n(.*?)```", PAGES[page], re.DOTALL)), names := dict(given))
    plt.close("all")
    assert set(names) - {*given, "__builtins__"}
