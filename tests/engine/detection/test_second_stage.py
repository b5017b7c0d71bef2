import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.signs import PHOTOS

import fernwood as fw
from fernwood._engine.cascade.scanner import Scanner
from fernwood._engine.cascade.training.assembly import shortened
from fernwood._engine.detection.calibration import Judged, _best_for_f1, _logistic
from fernwood._engine.detection.nms import suppressed_by_class
from fernwood._engine.detection.second_stage import heads
from fernwood._engine.detection.second_stage.learner import Learner
from fernwood._engine.detection.second_stage.machine import KernelMachine
from fernwood._engine.detection.second_stage.products import Matrix, product
from fernwood._runtime.blas import serial_blas


@pytest.mark.parametrize(("n_rows", "n_terms"), [(0, 5), (1, 1), (13, 300), (64, 700)])
def test_the_product_is_numpys_and_a_row_does_not_depend_on_the_others(n_rows, n_terms):
    random = np.random.default_rng(0)
    left, right = random.normal(size=(n_rows, n_terms)), random.normal(size=(n_terms, 32))
    for matrix in (Matrix.of(right.astype(np.float32)), Matrix.rounded(right)):
        assert_allclose(matrix.array, right, atol=0.04)
        assert_allclose(product(left, matrix), left @ matrix.array, atol=1e-3)
        assert_array_equal(product(left[3:], matrix), product(left, matrix)[3:])


def drawn(count, seed):
    """Objects lie in a disc, whose quadrants are two classes; mirror images have the other."""
    random = np.random.default_rng(seed)
    points, is_mirrored = random.uniform(-1, 1, (count, 2)), random.random(count) < 0.5
    ious, classes = 0.9 * (np.hypot(*points.T) < 0.8), (points.prod(axis=1) > 0) ^ is_mirrored
    targets = heads.Targets(ious, classes * 1, np.tile(points**2, 2) / 4, is_mirrored)
    return (100 * points).repeat(40, axis=1).astype(np.int8), targets


def learned(rows, targets, n_threads=1):
    with serial_blas():
        learner = Learner(rows, 2, 0.1, np.random.default_rng(0), n_threads)
        learner.add(rows, targets)
        learner.fit(is_draft=True)
        return learner.fit(is_draft=False)


@pytest.fixture(scope="module")
def machine():
    return learned(*drawn(9000, 0))


def test_a_machine_learns_objects_sides_and_the_classes_of_unmirrored_rows(machine):
    rows, targets = drawn(1000, 1)
    outputs, is_object = machine.outputs(rows), targets.ious > 0
    assert ((heads.object_logits(outputs) > 0) == is_object).mean() > 0.97
    assert np.abs(heads.shifts_in(outputs) - targets.shifts)[is_object].mean() < 0.005
    assert np.abs(heads.ious_in(outputs) - 0.9)[is_object].mean() < 0.01
    is_right = heads.class_logs(outputs, 2).argmax(axis=1) == targets.classes
    assert is_right[is_object & ~targets.is_mirrored].mean() > 0.93


def test_a_machine_is_its_formula_whatever_the_batch_and_the_threads(machine):
    rows = drawn(50, 1)[0]
    points = (rows - machine.means.astype(float)) @ machine.projection.array
    near = np.exp(-np.square(points[:, :, None] - machine.landmarks.points.array).sum(axis=1))
    expected = np.column_stack([near, points, np.ones(50)]) @ machine.weights.array
    assert_allclose(machine.outputs(rows), expected, atol=1e-2)
    assert_array_equal(machine.outputs(rows[7:10]), machine.outputs(rows)[7:10])
    assert_array_equal(learned(*drawn(9000, 0), 3).outputs(rows), machine.outputs(rows))


def test_a_machines_file_loses_nothing_and_is_checked(machine):
    rows, state = drawn(50, 1)[0], machine.to_state()
    assert_array_equal(KernelMachine.from_state(state, 80, 16).outputs(rows), machine.outputs(rows))
    for name, array in state.items():
        for damaged in (array[1:], array[..., 1:], np.full_like(array, np.inf, np.float32)):
            with pytest.raises(ValueError, match="damaged"):
                KernelMachine.from_state(state | {name: damaged}, 80, 16)


@pytest.mark.parametrize("iou", [0, 0.9])
def test_a_few_equal_rows_are_learned(iou):
    rows, targets = drawn(10, 0)
    outputs = learned(0 * rows, targets._replace(ious=np.full(10, iou))).outputs(0 * rows)
    assert np.isfinite(outputs).all()
    assert ((heads.object_logits(outputs) > 0) == bool(iou)).all()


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
