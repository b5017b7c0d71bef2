"""onnxruntime and Treelite give our predictions."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier
from support.mixed_tables import AMOUNT, GRADE, MODELS, X_NEW, X, as_list, fitted

import fernwood as fw

NOT_IN_TREELITE = {"weighted": "weighted", "against the rest": "the rest", "median": "median"}


def run_onnx(model, rows):
    exported = fw.export.to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    return session.run(None, {"X": fw.export.to_matrix(model, rows)})


def run_treelite(model, rows, **options):
    exported = fw.export.to_treelite(model, **options)
    return treelite.gtil.predict(exported, fw.export.to_matrix(model, rows), nthread=1)


def check_onnx(model, rows):
    answers, predicted = run_onnx(model, rows), model.predict(rows)
    if not hasattr(model, "classes_"):
        assert_allclose(answers[0], predicted, rtol=1e-13, atol=1e-13, strict=True)
        return
    for index, shares in enumerate(as_list(model.predict_proba(rows))):
        assert_allclose(answers[2 * index + 1], shares, rtol=0, atol=1e-13, strict=True)
        # Another order of adding can decide between classes that only rounding parts.
        gaps = shares.max(axis=1, keepdims=True) - shares
        is_clear = ~((gaps > 0) & (gaps < 1e-15)).any(axis=1)
        expected = predicted.reshape(len(rows), -1)[is_clear, index]
        assert answers[2 * index][is_clear].tolist() == expected.tolist()


def test_no_root_has_a_leaf_and_a_branch_of_one_number():
    """onnxruntime 1.21 to 1.23 would take it for a leaf."""
    rows = np.arange(6.0)[:, None]
    for y in ([9, 0, 0, 0, 1, 1], [0, 0, 1, 1, 1, 9]):
        nodes = fw.export.to_onnx(fw.ExtraTreesRegressor(9, random_state=0).fit(rows, y)).graph.node
        ensemble = next(node for node in nodes if node.op_type == "TreeEnsemble")
        lists = {one.name: np.array(one.ints) for one in ensemble.attribute}
        roots = lists["tree_roots"]
        assert (lists["nodes_truenodeids"][roots] != lists["nodes_falsenodeids"][roots]).all()


def check_treelite(model, rows):
    answers = run_treelite(model, rows)
    if not hasattr(model, "classes_"):
        assert_allclose(answers[:, :, 0], model.predict(rows).reshape(len(rows), -1), atol=1e-13)
        return
    for index, shares in enumerate(as_list(model.predict_proba(rows))):
        is_boosted = hasattr(model, "staged_predict")
        shares = shares[:, 1:] if is_boosted and shares.shape[1] == 2 else shares
        tolerance = 1e-6 if is_boosted and shares.shape[1] > 2 else 1e-13  # its softmax is float32
        assert_allclose(answers[:, index, : shares.shape[1]], shares, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_onnxruntime_gives_our_predictions(name):
    check_onnx(fitted(name), X_NEW)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in NOT_IN_TREELITE])
def test_treelite_gives_our_predictions(name):
    check_treelite(fitted(name), X_NEW)


def test_the_reference_evaluator_of_onnx_agrees():
    numbers = ["size", "day", "tick"]  # it misreads sets: it ends one at a 0, and reorders them
    model = fw.RandomForestClassifier(5, min_samples_leaf=4, random_state=0).fit(X[numbers], GRADE)
    rows = X_NEW[numbers][:40]
    evaluator = ReferenceEvaluator(fw.export.to_onnx(model))
    (shares,) = evaluator.run(["probabilities"], {"X": fw.export.to_matrix(model, rows)})
    assert_allclose(shares, model.predict_proba(rows), atol=1e-13)


@pytest.mark.parametrize("flavor", fw.flavors.BY_NAME)
@pytest.mark.parametrize("y", [AMOUNT > 2.7, GRADE], ids=["two", "four"])
@pytest.mark.filterwarnings("ignore:The first member")
def test_a_flavour_is_exact_or_refused_by_name(flavor, y):
    model = fw.BoostingClassifier(flavor=flavor, n_estimators=4, random_state=0).fit(X, y)
    try:
        fw.export.to_onnx(model)
    except ValueError as error:
        is_of_projections = flavor in ("kl", "infomax")
        name = "random shapes" if is_of_projections else fw.flavors.BY_NAME[flavor].__name__
        assert name in str(error)
    else:
        check_onnx(model, X_NEW)


@pytest.mark.parametrize("check", [check_onnx, check_treelite])
def test_subset_splits_that_follow_each_other_stay_apart(check):
    levels = np.arange(12)[:, None]
    for splitter in ("best", "random"):
        tree = fw.DecisionTreeClassifier(categorical_features=[0], splitter=splitter)
        for seed in range(5):
            y = np.random.default_rng(seed).integers(0, 5, 12)
            check(tree.set_params(random_state=seed).fit(levels, y), levels)


@pytest.mark.parametrize("check", [check_onnx, check_treelite])
def test_unseen_categories_count_as_missing(check):
    with pytest.warns(UserWarning, match="did not see"):
        check(fitted("forest"), X_NEW.assign(colour="mauve"))


@pytest.mark.parametrize("check", [check_onnx, check_treelite])
@pytest.mark.parametrize("pair", [(1.7e9, 1.7e9 + 30), (0, 1e-7), (1, 1 + 2**-52), (1, np.nan)])
def test_close_values_are_parted(check, pair):
    rows = np.array(pair)[:, None]
    tree = fw.DecisionTreeClassifier().fit(rows, [3, 5])
    assert tree.predict(rows).tolist() == [3, 5]
    check(tree, rows)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, bool, str, "datetime64[D]"])
def test_labels_are_numbers_of_their_own_type_or_text(dtype):
    y = np.array([0, 1]).astype(dtype)
    labels = run_onnx(fw.DecisionTreeClassifier().fit([[0], [1]], y), [[0], [1]])[0]
    assert_array_equal(labels, y if y.dtype.kind in "biuf" else y.astype(str).astype(object))


@pytest.mark.parametrize("name", NOT_IN_TREELITE)
def test_treelite_refuses_a_step_that_it_lacks(name, tmp_path):
    with pytest.raises(ValueError, match=f"Treelite cannot hold.*{NOT_IN_TREELITE[name]}.*ONNX"):
        fw.export.to_treelite(fitted(name), tmp_path / "model.tl")
    assert not list(tmp_path.iterdir())


def test_scores_stop_before_that_step():
    model = fitted("against the rest")
    scores = run_treelite(model, X_NEW, scores=True)[:, 0]
    assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(X_NEW))
    weights = run_treelite(fitted("weighted"), X_NEW, scores=True)[:, 1]
    shares = fitted("weighted").predict_proba(X_NEW)[1]
    assert_allclose(weights / weights.sum(axis=1, keepdims=True), shares)
    odds = np.exp(run_treelite(fitted("stumps"), X_NEW, scores=True)[:, 0, 0])
    assert_allclose(odds / (1 + odds), fitted("stumps").predict_proba(X_NEW)[:, 1])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (fw.RandomFernsClassifier(n_estimators=2), "RandomFernsClassifier: it is not a sum"),
        (fw.BaggingClassifier(DecisionTreeClassifier(), 2), "sklearn's DecisionTreeClassifier"),
        (fw.AdaBoostClassifier(DecisionTreeClassifier()), "sklearn's DecisionTreeClassifier"),
        (fw.BoostingClassifier(fw.learners.RandomCircles(5), n_estimators=2), "random shapes"),
    ],
)
def test_what_is_no_sum_of_trees_is_refused_by_name(model, cause):
    model.fit(AMOUNT[:, None], AMOUNT > 2.7)
    for convert in (fw.export.to_onnx, fw.export.to_treelite, lambda m: fw.explain(m, [[0.0]])):
        with pytest.raises(ValueError, match=cause):
            convert(model)


def test_only_fitted_models_of_fernwood_are_taken():
    with pytest.raises(NotFittedError):
        fw.export.to_onnx(fw.RandomForestClassifier())
    with pytest.raises(TypeError, match="Fernwood model of tables"):
        fw.export.to_treelite(DecisionTreeClassifier())


def test_a_model_too_large_for_onnx_is_refused(monkeypatch):
    monkeypatch.setattr("fernwood.export._onnx_trees._MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="2 GB"):
        fw.export.to_onnx(fitted("forest"))


@pytest.mark.parametrize("library", ["onnx", "treelite"])
def test_a_missing_library_names_its_extra(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=r'pip install "onnx>=\S+" "treelite>='):
        getattr(fw.export, f"to_{library}")(fitted("tree"))


def test_both_files_carry_the_legend(tmp_path):
    model = fitted("two targets")
    fw.export.to_onnx(model, tmp_path / "m.onnx")
    fw.export.to_treelite(model, tmp_path / "m.tl")
    legend = json.loads(onnx.load(tmp_path / "m.onnx").metadata_props[0].value)
    assert legend == treelite.Model.deserialize(tmp_path / "m.tl").attributes["fernwood"]
    assert legend["targets"] == [
        {"name": "high", "classes": [0, 7]},
        {"name": "grade", "classes": ["low", "mid", "tall", "très"]},
    ]
    assert legend["columns"][3] == {"name": "day", "kind": "date"}
    places = {level: place for place, level in enumerate(legend["columns"][1]["levels"])}
    assert_array_equal(X_NEW["colour"].map(places), fw.export.to_matrix(model, X_NEW)[:, 1])


def test_a_sparse_matrix_becomes_dense():
    tree = fw.DecisionTreeRegressor().fit(np.eye(3), [1, 2, 3])
    assert_array_equal(fw.export.to_matrix(tree, csr_array(np.eye(3))), np.eye(3), strict=True)
