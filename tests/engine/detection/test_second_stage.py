import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.signs import PHOTOS

import fernwood as fw
from fernwood._engine.cascade.scanner import Scanner
from fernwood._engine.cascade.training.assembly import shortened
from fernwood._engine.detection.calibration import Judged, _best_for_f1, _logistic
from fernwood._engine.detection.nms import suppressed_by_class
from fernwood._engine.detection.second_stage.network import Learner, Network, _adam, product


@pytest.mark.parametrize(("n_rows", "n_terms"), [(0, 5), (1, 1), (13, 300), (64, 700)])
def test_the_product_is_numpys_and_a_row_does_not_depend_on_the_others(n_rows, n_terms):
    random = np.random.default_rng(0)
    left, right = random.normal(size=(n_rows, n_terms)), random.normal(size=(n_terms, 32))
    assert_allclose(product(left, right), left @ right, atol=1e-3)
    assert_array_equal(product(left.T, right, True), product(left, right))
    assert_array_equal(product(left[3:], right), product(left, right)[3:])


def test_a_step_of_adam():
    weights, gradient, *moments = np.random.default_rng(0).random((4, 50), np.float32)
    means, squares = 0.9 * moments[0] + 0.1 * gradient, 0.99 * moments[1] + 0.01 * gradient**2
    expected = 0.95 * weights - 0.1 * means / np.sqrt(squares)
    _adam(weights, gradient, np.array(moments), 0.1, 0.95)
    assert_allclose(weights, expected, atol=1e-4)


def test_a_network_learns_and_its_file_loses_nothing():
    random = np.random.default_rng(0)
    rows = random.integers(0, 100, (256, 4)).repeat(10, axis=1).astype(np.int8)
    wanted, learner = np.abs(rows[:, :1] - 50.0) / 25, Learner(rows, 32, 16, random)
    for step in range(600):
        learner.step(rows, lambda outputs: (outputs - wanted).astype("f4") / 256, 1 - step / 600)
    network = learner.network()
    assert np.abs(network.outputs(rows) - wanted).mean() < 0.2
    assert_array_equal(Network.from_state(network.to_state(), 40, 16)[0], network[0])


def test_cascades_that_share_a_scan_propose_what_each_does_alone():
    whole = fw.face_detector()._model.cascade
    cascades = shortened(whole, 70), shortened(whole, 45)._replace(window=(24, 40))
    planes, scales = PHOTOS[0][None, ::2, ::2, 1], 1.2 ** np.arange(8)
    is_used = np.column_stack([scales > 0, scales > 1.3])
    together = Scanner(cascades[0], others=cascades[1:]).proposals(planes, scales, is_used, 1.2, 2)
    for at, cascade in enumerate(cascades):
        alone = Scanner(cascade).proposals(planes, scales, is_used[:, [at]], 1.2, 1)
        assert len(alone.boxes)
        assert_array_equal(together.boxes[together.windows == at], alone.boxes)
        assert_array_equal(together.scores[together.windows == at], alone.scores)


def test_suppression_knows_classes():
    boxes = [0, 0, 40, 40], [5, 5, 10, 10], [5, 5, 10, 10], [1, 0, 40, 40], [24, 0, 40, 40]
    classes, scores = np.array([0, 0, 1, 2, 0]), np.arange(5.0, 0, -1)
    assert suppressed_by_class(np.array(boxes, float), scores, classes).tolist() == [0, 2, 4]


def test_each_class_gets_the_threshold_of_its_best_f1():
    random = np.random.default_rng(0)
    classes, is_correct = random.integers(2, size=4000), random.random(4000) < 0.3
    scores = random.normal(size=4000) + 3 * is_correct + 2 * classes
    n_objects = np.bincount(classes[is_correct])
    judged = Judged(scores[:, None], classes, is_correct, n_objects, 1.0)
    weights, biases = _logistic(judged, np.ones(1))
    biases -= _best_for_f1(judged, weights, biases)
    for label, threshold in enumerate(-biases / weights):
        kept = (scores[:, None] >= np.append(threshold, np.linspace(0, 6, 99))) & (
            classes == label
        )[:, None]
        f1 = 2 * kept[is_correct].sum(axis=0) / (kept.sum(axis=0) + n_objects[label])
        assert f1[0] > f1.max() - 0.01
