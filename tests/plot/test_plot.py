import io
import itertools
import re
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.linear_model import LogisticRegression

import fernwood as fw

matplotlib.use("agg")

X = np.random.default_rng(0).random((200, 2))
SIDE = np.where(X[:, 0] > 0.5, "right", "left")
DISC = np.hypot(*(X - 0.5).T) < 0.35


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn_text(ax):
    """SVG keeps plain text whole, and cuts mathematics into glyphs."""
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture, format="svg")
    return re.findall(r">\u200b?([^<>]+)</text>", picture.getvalue())


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("model", [fw.DecisionTreeClassifier(), LogisticRegression(C=100)])
@pytest.mark.parametrize("frame", [None, pd.DataFrame, pl.DataFrame, pa.table])
def test_regions_have_the_colours_of_their_rows(model, frame):
    table = frame({"a": X[:, 0], "b": X[:, 1]}) if frame else X
    ax = fw.plot.decision_regions(model.fit(table, SIDE), table, SIDE, resolution=10)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (("a", "b") if frame else ("x0", "x1"))
    assert [text.get_text() for text in ax.get_legend().texts] == ["left", "right"]
    cells, markers = np.asarray(ax.images[0].get_array()), ax.collections[0].get_facecolors()
    for half, side in ((cells[:, :4], "left"), (cells[:, 6:], "right")):
        assert np.allclose(half, 0.7 + 0.3 * markers[side == SIDE][0, :3], atol=0.01)


def test_marker_areas_follow_weights_and_rows_with_gaps_are_left_out():
    rows, y = [[0, 0], [1, 1], [np.nan, 1], [2, 0]], [0, 1, 1, 0]
    model = fw.DecisionTreeClassifier().fit(rows, y)
    markers = fw.plot.decision_regions(model, rows, y, weights=[1, 4, 9, 2]).collections[0]
    assert markers.get_offsets().tolist() == [[1, 1], [2, 0], [0, 0]]
    assert markers.get_sizes() / markers.get_sizes()[-1] == pytest.approx([4, 2, 1])


@pytest.mark.parametrize(
    ("flavor", "y"),
    [
        ("Gentle", DISC),
        ("Real", DISC),
        ("Entropy", DISC),
        ("Discrete", DISC),
        ("Discrete", DISC + (X[:, 0] > 0.5) * 1),
    ],
)
def test_adaboost_weights_are_those_of_the_next_round(flavor, y):
    seen = []

    class Watched(getattr(fw.flavors, flavor)):
        _overfits = False

        def revise(self, run):
            seen.append(run.weights.copy())

    fw.BoostingClassifier(flavor=Watched(), n_estimators=6, random_state=0).fit(X, y)
    model = fw.BoostingClassifier(flavor=flavor.lower(), n_estimators=5, random_state=0).fit(X, y)
    areas = fw.plot.decision_regions(model, X, y, weights="adaboost").collections[0].get_sizes()
    assert areas / areas.sum() == pytest.approx(np.sort(seen[5])[::-1])


@pytest.mark.parametrize("flavor", fw.flavors.BY_NAME)
def test_every_flavour_has_regions_and_a_curve(flavor):
    model = fw.BoostingClassifier(flavor=flavor, n_estimators=9, random_state=0).fit(X, DISC)
    ax = fw.plot.decision_regions(model, X, DISC, weights="adaboost", resolution=5)
    assert np.ptp(ax.collections[0].get_sizes()) > 0
    errors = fw.plot.error_curve(model, X, DISC).lines[0].get_ydata()
    assert len(errors) == model.n_estimators_
    assert errors[-1] == pytest.approx(1 - model.score(X, DISC))


@pytest.mark.parametrize("kind", [fw.BoostingClassifier, fw.AdaBoostClassifier])
def test_importances_of_boosted_stumps(kind):
    ax = fw.plot.importances(kind(n_estimators=5).fit(X[:, ::-1], SIDE))
    assert (ax.get_yticklabels()[0].get_text(), ax.patches[0].get_width()) == ("x1", 1)


def test_two_error_curves_share_an_axes():
    model = AdaBoostClassifier(n_estimators=12, random_state=0).fit(X[:100], DISC[:100])
    ax = fw.plot.error_curve(model, X[:100], DISC[:100], label="train")
    assert fw.plot.error_curve(model, X[100:], ~DISC[100:, None], label="_$a$", ax=ax) is ax
    assert ax.lines[0].get_xdata().tolist() == list(range(1, 13))
    assert ax.lines[1].get_ydata() == pytest.approx(list(model.staged_score(X[100:], DISC[100:])))
    assert ax.get_ylim()[0] <= 0 < max(ax.lines[1].get_ydata()) < ax.get_ylim()[1]
    assert {"train", "_$a$"} <= set(drawn_text(ax))


def test_a_regressors_curve():
    model = AdaBoostRegressor(n_estimators=3, random_state=0).fit(X, X[:, 0])
    last = fw.plot.error_curve(model, X, X[:, 0]).lines[0].get_ydata()[-1]
    assert last == pytest.approx(np.sqrt(np.mean((model.predict(X) - X[:, 0]) ** 2)))


def test_importances_are_ranked_from_the_top():
    model = fw.DecisionTreeRegressor().fit(np.c_[X, np.zeros(200)], X @ [1, 3])
    ax = fw.plot.importances(model, max_columns=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x1", "x0"]
    assert [bar.get_width() for bar in ax.patches] == model.feature_importances_[[1, 0]].tolist()
    assert ax.yaxis_inverted()
    assert "2 of 3" in ax.get_xlabel()


def test_a_tree_words_levels_and_gaps_and_puts_yes_above_no():
    table = pd.DataFrame({"sky": list("aabbccdd"), "wind": [1, None] * 4})
    model = fw.DecisionTreeRegressor().fit(table, [9, 9, 9, 9, 9, 9, 0, 1])
    heights = {text.get_text(): text.get_position()[1] for text in fw.plot.tree(model).texts}
    assert {"sky is d\n8 rows", "wind is not missing\n2 rows", "9\n6 rows"} <= set(heights)
    assert heights["0\n1 row"] < heights["1\n1 row"]
    assert fw.plot.tree(model, max_depth=0).texts[0].get_text() == "6.875\n8 rows\nin 3 leaves"


@pytest.mark.parametrize("y", [DISC, np.c_[DISC, X[:, 0] > 0.3], np.zeros(200)])
def test_boxes_neither_overlap_nor_leave_the_figure(y):
    model = fw.DecisionTreeClassifier(random_state=0).fit(X, y)
    ax = fw.plot.tree(model, max_depth=None)
    boxes = [patch.get_window_extent() for patch in ax.patches]
    assert len(boxes) == 2 * model.get_n_leaves() - 1
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("settings", [{}, {"text.parse_math": False}])
def test_markup_stays_text(settings):
    table, y = pd.DataFrame(X, columns=[r"$\no$", r"\$b"]), np.where(DISC, "$1-$5", "_rest")
    model = fw.DecisionTreeClassifier().fit(table, y)
    with matplotlib.rc_context(settings):
        regions = drawn_text(fw.plot.decision_regions(model, table, y))
        assert {*table, *y} <= set(regions)
        assert {*table} <= set(drawn_text(fw.plot.importances(model)))
        assert {*y} <= set(drawn_text(fw.plot.tree(model)))


def test_mistakes_leave_no_figure():
    tree, ferns = fw.DecisionTreeClassifier().fit(X, SIDE), fw.RandomFernsClassifier(2).fit(X, SIDE)
    large = fw.DecisionTreeRegressor().fit(np.arange(512)[:, None], np.arange(512))
    boosted = AdaBoostClassifier(n_estimators=2).fit(X, SIDE)
    own = fw.BoostingClassifier(fw.learners.RandomCircles(5), n_estimators=2).fit(X, SIDE)
    foreign = fw.BoostingClassifier(ferns, n_estimators=2).fit(X, SIDE)
    for message, draw in {
        'or "adaboost"': lambda: fw.plot.decision_regions(own, X, SIDE, weights="boost"),
        "boosted classifiers": lambda: fw.plot.decision_regions(tree, X, SIDE, weights="adaboost"),
        "the model lacks": lambda: fw.plot.decision_regions(own, X, DISC, weights="adaboost"),
        "BoostingClassifier has no": lambda: fw.plot.importances(foreign),
        "two columns": lambda: fw.plot.decision_regions(tree, np.c_[X, X], SIDE),
        "of numbers": lambda: fw.plot.decision_regions(
            tree, pd.DataFrame({"a": SIDE, "b": 1}), SIDE
        ),
        "y has 3": lambda: fw.plot.decision_regions(tree, X, SIDE[:3]),
        "need a classifier": lambda: fw.plot.decision_regions(large, X, SIDE),
        "no rounds": lambda: fw.plot.error_curve(tree, X, SIDE),
        "none of the model's classes": lambda: fw.plot.error_curve(boosted, X, DISC),
        "no feature_importances_": lambda: fw.plot.importances(ferns),
        "not fitted": lambda: fw.plot.importances(fw.DecisionTreeClassifier()),
        "not a single tree": lambda: fw.plot.tree(ferns),
        "max_depth to 8 or less": lambda: fw.plot.tree(large, max_depth=None),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            draw()
    assert not pyplot.get_fignums()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "jinja2>=\S+" "matplotlib>='):
        fw.plot.tree(fw.DecisionTreeClassifier().fit(X, SIDE))


def test_the_manual_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/guides/plots.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert all(f"`{name}(" in page for name in fw.plot.__all__)


def test_an_error_curve_needs_a_fitted_model():
    with pytest.raises(ValueError, match="not fitted"):
        fw.plot.error_curve(fw.BoostingClassifier(), [[0], [1]], [0, 1])
