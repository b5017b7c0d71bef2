import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import fernwood as fw

RANDOM = np.random.default_rng(0)
X = RANDOM.random((400, 3))
AMOUNT = 10 * X[:, 0] + RANDOM.normal(0, 1, 400)
GRADE = np.array(["low", "mid", "top"])[np.digitize(AMOUNT, [3, 7])]
OLD, NEW = slice(300), slice(300, None)


class Read(HTMLParser):
    """A page as a reader sees it: the words and the pictures' words of each section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.words, self.drawn, self._section = [], {}, {}, None
        self.feed(html)
        self.words = {name: " ".join(text.split()) for name, text in self.words.items()}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes := dict(attributes)))
        if tag == "section":
            self._section = attributes["id"]
        if tag == "img":
            svg = base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,"))
            texts = ElementTree.fromstring(svg).iterfind(".//{*}text")
            self.drawn.setdefault(self._section, []).extend(text.text for text in texts)

    def handle_data(self, data):
        self.words[self._section] = f"{self.words.get(self._section, '')} {data}"


def read(*arguments, **options):
    return Read(fw.report(*arguments, **options).html)


@pytest.fixture(scope="module")
def forest():
    return fw.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X[OLD], GRADE[OLD])


@pytest.fixture(scope="module")
def page(forest):
    return fw.report(forest, X[OLD], GRADE[OLD], test=(X[NEW], GRADE[NEW]))


def test_figures_are_those_of_the_rows_that_they_name(forest, page):
    words, guessed = Read(page.html).words, forest.predict(X[NEW])
    accuracy = metrics.accuracy_score(GRADE[NEW], guessed)
    area = metrics.roc_auc_score(GRADE[NEW], forest.predict_proba(X[NEW]), multi_class="ovr")
    on_test, out_of_bag = words["scores"].split("On 300 out-of-bag rows")
    assert f"On 100 test rows ROC AUC {area:.4f} guess 0.5000" in on_test
    assert f"Accuracy {accuracy:.1%}" in on_test
    assert f"Accuracy {forest.oob_score_:.1%}" in out_of_bag
    assert "held out" not in words["scores"] and "too" not in words["scores"]
    assert "on 100 test rows" in words["errors"]
    for label, row in zip(
        forest.classes_, metrics.confusion_matrix(GRADE[NEW], guessed), strict=True
    ):
        assert " ".join([label, *(str(count or "·") for count in row)]) in words["errors"]
    assert "on 100 test rows and 300 out-of-bag rows." in words["curve"]
    assert "300 training rows of 3 columns" in words["data"]


def test_the_page_needs_nothing_else(page, tmp_path):
    page.save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    tags = Read(html).tags
    assert html == page.html and not re.search(r"<script|<link|url\(|@import|://", html)
    assert [one["src"][:5] for _, one in tags if "src" in one or "href" in one] == ["data:"] * 9


def test_a_notebook_gets_one_frame(page):
    [(tag, attributes)] = Read(page._repr_html_()).tags
    assert tag == "iframe" and "sandbox" in attributes and attributes["srcdoc"] == page.html


def test_the_users_style_and_figures_are_left_alone(forest, page):
    from matplotlib import pyplot

    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(matplotlib.rcParams), pyplot.get_fignums()
        again = fw.report(forest, X[OLD], GRADE[OLD], test=(X[NEW], GRADE[NEW]))
        assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == before
    assert again.html == page.html


def test_training_scores_come_with_a_warning():
    words = read(fw.RandomForestRegressor(3).fit(X, AMOUNT), X, AMOUNT).words
    assert "No rows were held out" in words["scores"] and "oob_score=True" in words["scores"]
    assert all("400 training rows" in words[name] for name in ("scores", "errors", "curve"))


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_test_rows_that_were_trained_on_are_pointed_out(form):
    model = fw.RANSACRegressor(random_state=0).fit(form(X[OLD]), AMOUNT[OLD])
    words = read(model, form(X[OLD]), AMOUNT[OLD], test=(form(X[240:]), AMOUNT[240:])).words
    assert "60 of 160 test rows also occur in training" in words["scores"]
    assert f"{metrics.r2_score(AMOUNT[240:], model.predict(X[240:])):.4f}" in words["scores"]
    assert words.keys() - {"importances", "dependence"} == {None, "scores", "errors", "data"}


def test_out_of_bag_votes_are_not_matched_with_other_rows(forest):
    with pytest.raises(ValueError, match="fitted on 300 rows, but X has 100"):
        fw.report(forest, X[NEW], GRADE[NEW])
    with pytest.warns(UserWarning, match="no out-of-bag figures"):
        words = read(forest, X[OLD][::-1], GRADE[OLD][::-1]).words
    assert "out-of-bag rows" not in words["scores"]


def test_rows_without_a_vote_and_a_users_metric():
    model = fw.RandomForestRegressor(3, oob_score=metrics.max_error, oob_importance=True)
    with pytest.warns(UserWarning, match="every member's sample"):
        voted = ~np.isnan(model.fit(X, AMOUNT).oob_prediction_)
    words, r2 = (
        read(model, X, AMOUNT).words,
        metrics.r2_score(AMOUNT[voted], model.oob_prediction_[voted]),
    )
    assert f"On {voted.sum()} out-of-bag rows R² {r2:.4f}" in words["scores"]
    assert f"leaves out {400 - voted.sum()} " in words["scores"]
    assert f"on {voted.sum()} out-of-bag rows" in words["curve"]
    assert "out-of-bag rows" in words["importances"]


def test_test_rows_are_enough_and_unseen_levels_warn_once():
    frame = pl.DataFrame({"size": X[:, 0], "kind": ["a", "b"] * 199 + ["new"] * 2})
    model = fw.AdaBoostClassifier(n_estimators=3).fit(frame[OLD], GRADE[OLD])
    with pytest.warns(UserWarning, match="did not see") as caught:
        words = read(model, test=(frame[NEW], GRADE[NEW])).words
    assert len(caught) == 1
    assert "100 test rows of 2 columns" in words["data"] and "kind category 2.0%" in words["data"]


def test_names_stay_text():
    names = ["<script>alert(1)</script>", r"$\frac$ & $x$", "{{ 7 * 7 }} 名前"]
    labels = np.array(['"><b>$a$', "</td>\x00"], object)[(X.sum(axis=1) > 1.5) * 1]
    frame, y = pd.DataFrame(X, columns=names), pd.Series(labels, name="<i>y</i>")
    model = fw.DecisionTreeClassifier(class_weight={labels[0]: 2}).fit(frame, y)
    page = read(model, frame, y, title="</title><u>")
    assert not {"script", "i", "u"} & {tag for tag, _ in page.tags}
    assert all(name in page.words["data"] for name in [*names, y.name])
    assert set(names[1:]) <= set(page.drawn["importances"]) & set(page.drawn["dependence"])
    assert repr(labels[1]) in page.words["ranking"] and repr(labels[1]) in page.words["thresholds"]
    assert '"><b>$a$' in page.words["errors"] and '"><b>$a$' in page.drawn["tree"]


def test_rows_that_chose_a_threshold_are_scored_under_the_choices_of_others():
    y = np.where(AMOUNT > 8, "ill", "well")
    model = fw.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    assert "likeliest class finds" not in read(model, X, y).words["thresholds"]
    words = read(model.calibrate().set_threshold("recall=0.9"), X, y).words
    assert "with a calibration and threshold from the other four fifths" in words["scores"]
    assert f"Threshold {model.threshold_}, chosen for recall=0.9 on 400 out-of-bag" in words[None]
    assert "in use" not in words["thresholds"] and "before calibration" in words["curve"]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_partial_dependence_on_numbers_dates_and_categories(kind):
    days = np.datetime64("2020-01-01") + (X[:, 1] * 1500).astype(int)
    frame = kind({"size": X[:, 0], "day": days, "town": np.where(X[:, 2] > 0.5, "Ayr", "Ely")})
    model = fw.DecisionTreeRegressor(max_depth=6).fit(frame, X.sum(axis=1))
    drawn = read(model, frame, X.sum(axis=1)).drawn["dependence"]
    assert {"size", "day", "2022", "town", "Ayr", "Ely"} <= set(drawn)


def test_records_give_the_page_of_their_frame():
    frame = pd.DataFrame({"size": X[:, 0], "town": np.where(X[:, 2] > 0.5, "Ayr", "Ely")})
    model = fw.DecisionTreeRegressor(max_depth=2).fit(frame[OLD], AMOUNT[OLD])
    forms = frame[NEW], frame[NEW].to_dict("records"), frame[NEW].to_dict("list")
    assert len({fw.report(model, test=(rows, AMOUNT[NEW])).html for rows in forms}) == 1


def test_the_data_summary():
    frame = pd.DataFrame(
        {
            "price": [1.5, np.nan, 20000, 3],
            "day": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-03-01", None]),
            "town": ["Ayr", "Ely", "Ely", None],
            "empty": np.nan,
        }
    )
    words = read(fw.DecisionTreeRegressor().fit(frame, [7] * 4), frame, [7] * 4).words
    for line in [
        "number 0% always 7",
        "price number 25.0% 1.5 to 20,000; median 3",
        "day date 25.0% 2024-01-01 to 2024-03-01; median 2024-01-03",
        "town category 25.0% 2 levels; commonest Ely (50%)",
        "empty number 100% none",
    ]:
        assert line in words["data"]


def test_several_targets_in_any_order():
    y = pd.DataFrame({"grade": GRADE, "wide": (X[:, 1] > 0.5) * 1})
    model = fw.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    page, votes = read(model, X, y[["wide", "grade"]]), model.oob_decision_function_
    for output, name in enumerate(y):
        right = model.classes_[output][votes[:, :, output].argmax(axis=1)] == y[name]
        assert re.search(rf"{name}( \S+){{4}} {right.mean():.1%}", page.words["scores"])
    assert "out-of-bag rows" in page.drawn["curve"]


def test_a_large_table_of_many_classes_and_columns_is_cut_short():
    wide = RANDOM.integers(40, size=(60_000, 70), dtype=np.uint8)
    y = wide[:, 69]
    words = read(fw.DecisionTreeClassifier(max_depth=4).fit(wide[:500], y[:500]), wide, y).words
    assert "50,000 randomly chosen training rows" in words["scores"]
    assert "Least recalled of 40 classes" in words["errors"] and "mistakes" in words["errors"]
    assert "Values x69 number" in words["data"] and "the 60 most important" in words["data"]


def test_a_bagged_tree_names_the_tables_columns():
    model = fw.BaggingRegressor(n_estimators=1, max_features=1, random_state=3).fit(X, AMOUNT)
    [[column]] = model.estimators_features_
    tests = [text for text in read(model, X, AMOUNT).drawn["tree"] if text.startswith("x")]
    assert column > 0 and {test.split()[0] for test in tests} == {f"x{column}"}


def test_ransac_shows_its_tree_under_the_tables_names():
    frame = pd.DataFrame(X[:, :2], columns=["width", "depth"])
    model = fw.RANSACRegressor(fw.DecisionTreeRegressor(max_depth=1), min_samples=50)
    page = read(model.set_params(random_state=0).fit(frame, X[:, 1]), frame, X[:, 1])
    assert page.drawn["tree"][0].startswith("depth ") and "curve" not in page.drawn


def test_mistakes_are_refused(forest):
    with pytest.raises(TypeError, match="needs the training rows"):
        fw.report(forest, X)
    with pytest.raises(TypeError, match="must be a pair"):
        fw.report(forest, test=X)
    with pytest.raises(TypeError, match="Fernwood model of tables"):
        fw.report(LinearRegression(), X, AMOUNT)


def test_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/guides/report.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert "out-of-bag rows" in Read(Path("report.html").read_text("utf-8")).drawn["curve"]
