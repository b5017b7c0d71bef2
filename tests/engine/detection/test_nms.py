import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fernwood._engine.detection.nms import (
    areas,
    intersections,
    iou,
    merge_boxes,
    non_max_suppression,
)


def greedy_owners(is_near, scores):
    owners = np.full(len(scores), -1)
    for best in np.argsort(-scores):
        if owners[best] < 0:
            owners[is_near[best] & (owners < 0)] = best
    return owners


@pytest.mark.parametrize("seed", range(5))
def test_merging_equals_a_plain_greedy_search(seed):
    random = np.random.default_rng(seed)
    sizes = np.exp(random.uniform(2, 4.5, (400, 1))) * (1, 0.6)
    boxes, scores = np.hstack([random.uniform(0, 200, (400, 2)), sizes]), random.random(400)

    owners = greedy_owners(iou(boxes, boxes) > 0.4, scores)
    clusters = [owners == owner for owner in np.unique(owners)]
    means, sums = merge_boxes(boxes, scores)
    assert_allclose(means, [np.average(boxes[one], 0, scores[one]) for one in clusters])
    assert_allclose(sums, [scores[one].sum() for one in clusters])

    smaller = np.minimum.outer(areas(boxes), areas(boxes))
    kept = np.unique(greedy_owners(intersections(boxes, boxes) > 0.5 * smaller, scores))
    assert_array_equal(non_max_suppression(boxes, scores), kept[np.argsort(-scores[kept])])
