import shutil
from pathlib import Path

import cv2
import onnxruntime
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal
from support.mixed_tables import GRADE, X_NEW, X, fitted

import fernwood as fw


@pytest.fixture(autouse=True)
def in_a_folder_with_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fw.save(fitted("against the rest"), "boosted.fw")
    fw.save(fw.face_detector(), "faces.fw")


@pytest.mark.parametrize("model", ["forest", "gradient-boosting"])
def test_a_model_of_a_csv_file_goes_to_both_formats(run, model):
    X.assign(grade=GRADE).to_csv("table.csv", index=False)
    run(f"train table.csv --target grade --model {model} --set n_estimators=30 -o forest.fw")
    run("export forest.fw -o forest.ONNX")
    run("export forest.fw -o forest.bin --format treelite")
    model = fw.load("forest.fw")
    matrix = fw.export.to_matrix(model, X_NEW)
    (labels,) = onnxruntime.InferenceSession("forest.ONNX").run(["label"], {"X": matrix})
    assert_array_equal(labels, model.predict(X_NEW))
    shares = treelite.gtil.predict(treelite.Model.deserialize("forest.bin"), matrix)
    assert_allclose(shares[:, 0], model.predict_proba(X_NEW), atol=1e-6)  # a float32 softmax


def test_scores_go_where_probabilities_cannot(run):
    assert "--scores" in run("export boosted.fw -o boosted.tl", 1).err
    run("export boosted.fw -o boosted.tl --scores")
    assert treelite.Model.deserialize("boosted.tl").num_tree == 20


def test_a_cascade_goes_to_opencv(run):
    shutil.copy(Path(__file__).parents[1] / "saved" / "v1" / "CascadeDetector-lbp.fw", "lbp.fw")
    run("export lbp.fw -o lbp.xml")
    assert cv2.CascadeClassifier("lbp.xml").getOriginalWindowSize() == fw.load("lbp.fw").window_


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("boosted.fw -o model.json", "names no format"),
        ("boosted.fw -o model.xml", "BoostingClassifier, which has no opencv form"),
        ("faces.fw -o model.onnx", "CascadeDetector, which has no onnx form"),
        ("boosted.fw -o model.onnx --scores", "only for Treelite"),
        ("boosted.fw -o boosted.fw --format onnx", "also an input"),
        ("absent.fw -o model.onnx", "absent.fw"),
    ],
)
def test_a_mistake_gets_a_sentence_and_no_file(run, arguments, cause, tmp_path):
    assert cause in run(f"export {arguments}", 1).err
    assert not list(tmp_path.glob("model.*"))
