import numpy as np
import pytest
from support.cascade_twins import random_cascade

from fernwood._engine.cascade.structure import (
    MOST_FEATURES,
    MOST_NODES,
    MOST_STAGES,
    Cascade,
    HaarFeatures,
    LbpFeatures,
    check,
)
from fernwood._io.model_file import read_state, write_state


def haar(rect=(0, 0, 10, 8), tilted=False, weight=1.0):
    rects = np.int32([[rect, [0] * 4, [0] * 4]])
    return HaarFeatures(rects, np.float32([[weight, 0, 0]]), np.array([tilted]))


def small(**changes):
    """One stage of a stump and a tree of three nodes, in a window of 10 by 8."""
    return Cascade(
        (10, 8),
        haar(),
        np.int32([2]),
        np.float32([0]),
        np.int32([1, 3]),
        np.zeros(4, np.int32),
        np.zeros(4, np.float32),
        np.int32([[0, -1], [1, 2], [0, -1], [-2, -3]]),
        np.zeros(6, np.float32),
    )._replace(**changes)


def with_cell(cell):
    return small(features=LbpFeatures(np.int32([cell])), tests=np.zeros((4, 8), np.uint32))


def with_tree(*children):
    return small(children=np.int32([[0, -1], *children]))


def test_features_may_touch_every_edge():
    check(small())
    check(small(features=haar((5, 0, 3, 5), tilted=True)))
    check(small(features=haar((5, 0, 5, 3), tilted=True)))
    check(with_cell((1, 2, 3, 2)))


@pytest.mark.parametrize(
    "cascade",
    [
        *(
            small(features=haar(rect))
            for rect in [(1, 0, 10, 8), (0, 1, 10, 8), (-1, 0, 2, 2), (0, -1, 2, 2), (4, 4, -1, 2)]
        ),
        small(features=haar((2**31 - 1, 0, 2**31 - 1, 1))),
        *(small(features=haar(rect, True)) for rect in [(4, 0, 3, 5), (6, 0, 5, 3), (5, 1, 3, 5)]),
        *map(with_cell, [(2, 2, 3, 2), (1, 3, 3, 2), (-1, 0, 1, 1), (0, 0, 2**30, 1)]),
    ],
)
def test_a_feature_outside_the_window_is_refused(cascade):
    with pytest.raises(ValueError, match="feature 0 reaches outside the 10x8 window"):
        check(cascade)


@pytest.mark.parametrize(
    "children",
    [
        ([1, 3], [0, -1], [-2, -3]),  # no such node
        ([1, 2], [0, -1], [-2, -4]),  # no such leaf
        ([1, 2], [0, -1], [-2, -(2**31)]),
        ([1, 2], [0, -1], [-2, -2]),  # a leaf twice
        ([1, 1], [0, -1], [-2, -3]),  # a node twice
        ([0, -1], [2, -2], [1, -3]),  # a loop apart from the root
        ([2, 0], [1, -1], [-2, -3]),  # its own child
    ],
)
def test_children_must_form_a_tree(children):
    with pytest.raises(ValueError, match="do not form trees"):
        check(with_tree(*children))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"window": (10.0, 8)}, "not two whole numbers"),
        ({"window": (10, 2)}, "smaller than 3x3"),
        ({"window": (1025, 8)}, "over the limit"),
        ({"window": (257, 256)}, "over the limit"),
        ({"features": None}, "unknown kind"),
        ({"features": haar(weight=0)}, "has no weight"),
        ({"features": haar(weight=np.inf)}, "weights is not a finite"),
        ({"features": LbpFeatures(np.ones((MOST_FEATURES + 1, 4)))}, "more than 100,000 features"),
        ({"features": LbpFeatures(np.int32([[0, 0, 1, 1]]))}, "subsets have the wrong type"),
        ({"stage_sizes": np.int32([])}, "no stages"),
        ({"stage_sizes": np.ones(MOST_STAGES + 1, np.int32)}, "more than 10,000 stages"),
        ({"stage_sizes": np.int32([0])}, "a stage has no trees"),
        ({"stage_sizes": np.int32([3])}, "trees have the wrong size"),
        ({"stage_thresholds": np.float32([np.nan])}, "not a finite"),
        ({"tree_sizes": np.int32([0, 4])}, "a tree has no nodes"),
        ({"tree_sizes": np.int32([1, MOST_NODES])}, "more than 100,000 nodes"),
        ({"node_features": np.int32([0, 0, 0, 1])}, "feature that is not there"),
        ({"node_features": np.int32([0, -1, 0, 0])}, "feature that is not there"),
        ({"tests": np.zeros(4)}, "wrong type"),
        ({"leaves": np.zeros(12, np.float32)[::2]}, "wrong type"),
        ({"leaves": np.zeros(5, np.float32)}, "wrong size"),
    ],
)
def test_other_faults_are_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        check(small(**changes))


@pytest.mark.parametrize("kind", ["haar", "lbp"])
def test_parts_pass_through_a_model_file(kind, tmp_path):
    cascade = random_cascade(kind, np.random.default_rng(0), most_nodes=4)
    write_state(tmp_path / "model", {"format": 1, "cascade": cascade.to_state()}, None)
    loaded = Cascade.from_state(read_state(tmp_path / "model", None)["cascade"])
    np.testing.assert_equal(loaded, cascade)
    assert type(loaded.features) is type(cascade.features)
    assert loaded.leaves.flags.writeable


@pytest.mark.parametrize("name", small().to_state())
def test_damaged_parts_are_refused(name):
    whole = small().to_state()
    for wrong in [None, "text", 3, [], [[1], [2, 3]], {}, np.zeros((2, 2)), np.int32(1)]:
        with pytest.raises(ValueError):
            Cascade.from_state(whole | {name: wrong})
    del whole[name]
    with pytest.raises(ValueError, match="missing"):
        Cascade.from_state(whole)
