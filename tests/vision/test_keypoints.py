import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image
from support.targets import CAMERA, POSED, SHIFT, SLANT, TURN, projected, scene_of, texture

import fernwood as fw
from fernwood import storage
from fernwood._io.model_file import write_state

pytestmark = pytest.mark.filterwarnings("error")

TARGET = texture(0)
SCENE = scene_of(TARGET)
CORNERS = np.array([[0, 0], [239, 0], [239, 199], [0, 199]])
SMALL = {"n_keypoints": 200, "n_estimators": 20, "n_tests": 7, "n_views": 250, "random_state": 0}


@pytest.fixture(scope="module")
def ferns():
    return fw.KeypointFerns(**SMALL, n_jobs=1).fit(TARGET)


@pytest.mark.parametrize(
    "truth",
    [
        SLANT,
        [[-0.6, 0, 300], [0, -0.6, 250], [0, 0, 1]],
        [[0, -1.5, 350], [1.5, 0, -20], [0, 0, 1]],
        [[0.55, 0, 90], [0, 1.2, 40], [0, 0, 1]],
    ],
    ids=["slanted", "far and upside down", "near and cut off", "tilted by 63 degrees"],
)
def test_a_target_is_located(ferns, truth):
    found = ferns.locate(scene_of(TARGET, np.array(truth)))
    assert found and found.confidence > 0.6
    np.testing.assert_allclose(found.outline, projected(truth, CORNERS), atol=2.5)
    np.testing.assert_allclose(found.outline, projected(found.homography, CORNERS))
    np.testing.assert_allclose(found.scene_points, projected(truth, found.target_points), atol=8)


@pytest.mark.parametrize("distortion", [None, np.array([-0.3, 0.05, 0.004, -0.003])])
def test_a_camera_gives_the_targets_pose(ferns, distortion):
    pixels = np.mgrid[:320, :400][::-1].reshape(2, -1).T.astype(np.float32)
    ideal = cv2.undistortPoints(pixels, CAMERA, distortion, P=CAMERA).reshape(320, 400, 2)
    scene = cv2.remap(scene_of(TARGET, POSED), ideal, None, cv2.INTER_LINEAR)
    found = ferns.locate(scene, camera=CAMERA, distortion=distortion, target_width=0.3)
    np.testing.assert_allclose(cv2.Rodrigues(found.rotation)[0].ravel(), TURN, atol=0.01)
    np.testing.assert_allclose(found.translation, SHIFT, atol=0.002)
    in_pixels = ferns.locate(scene, camera=CAMERA, distortion=distortion)
    np.testing.assert_allclose(in_pixels.translation, 800 * found.translation, rtol=1e-3)
    np.testing.assert_array_equal(ferns.locate(scene).homography, found.homography)


def test_a_guessed_camera_gives_a_rough_pose(ferns):
    found = ferns.locate(scene_of(TARGET, POSED), camera=[[600, 0, 150], [0, 570, 200], [0, 0, 1]])
    np.testing.assert_allclose(cv2.Rodrigues(found.rotation)[0].ravel(), TURN, atol=0.25)


def test_there_is_no_pose_without_a_camera_that_fits(ferns):
    assert ferns.locate(SCENE).rotation is None
    assert ferns.locate(texture(5), camera=CAMERA).translation is None
    found = ferns.locate(scene_of(TARGET, POSED), camera=np.diag([20, 90, 1]))
    assert found and found.rotation is None


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"camera": CAMERA.T}, "camera must be"),
        ({"target_width": 2}, "give camera too"),
        ({"camera": CAMERA, "target_width": 0}, "above 0"),
    ],
)
def test_a_bad_calibration_is_refused_even_without_a_target(ferns, keywords, message):
    with pytest.raises(ValueError, match=message):
        ferns.locate(texture(5), **keywords)


def test_a_half_hidden_target_is_located(ferns):
    hidden = np.hstack([TARGET[:, :60], texture(1, (120, 200)), TARGET[:, 180:]])
    outline = ferns.locate(scene_of(hidden)).outline
    np.testing.assert_allclose(outline, projected(SLANT, CORNERS), atol=3)


@pytest.mark.parametrize(
    "scene",
    [
        *(scene_of(texture(seed)) for seed in range(1, 6)),
        SCENE[:, ::-1],
        np.zeros((100, 100)),
        np.indices((200, 200)).sum(axis=0) // 9 % 2.0,
        *(SCENE[:height, :width] for height, width in [(0, 0), (1, 1), (36, 36), (20, 400)]),
    ],
)
def test_an_absent_target_is_not_reported(ferns, scene):
    found = ferns.locate(scene)
    assert not found and found.homography is None and found.outline is None
    assert found.confidence < 0.5
    assert found.target_points.shape == found.scene_points.shape == (0, 2)


def test_a_large_target_is_located_in_its_own_pixels():
    large = np.asarray(Image.fromarray(texture(0, (400, 300))).resize((1600, 1200)))
    ferns = fw.KeypointFerns(**SMALL | {"n_views": 60}).fit(large)
    outline = ferns.locate(np.pad(large[::2, ::2], 30)).outline
    assert ferns.target_size_ == (1600, 1200)
    np.testing.assert_allclose(outline, [[30, 30], [829, 30], [829, 629], [30, 629]], atol=2)


def test_every_form_of_a_scene_gives_one_answer(ferns, tmp_path):
    colour = np.dstack([SCENE, SCENE, SCENE // 2])
    Image.fromarray(colour).save(tmp_path / "scene.png")
    expected = ferns.locate(colour).homography
    for scene in (tmp_path / "scene.png", Image.fromarray(colour), np.asfortranarray(colour / 255)):
        np.testing.assert_array_equal(ferns.locate(scene).homography, expected)
    bgr = ferns.locate(colour[..., ::-1], channel_order="bgr")
    np.testing.assert_array_equal(bgr.homography, expected)


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        (np.full((200, 200), 128), "too few corners"),
        (np.tile(np.arange(200), (200, 1)), "too few corners"),
        (TARGET[:40, :40], "40x40, is too small"),
        (np.zeros((0, 0)), "too small"),
        (np.zeros((70, 3000)), "too narrow"),
        (np.full((99, 99), np.nan), "all NaN"),
        (np.zeros(5), "must have the shape"),
        (None, "is None"),
    ],
)
def test_a_useless_target_is_refused(target, complaint):
    with pytest.raises(ValueError, match=complaint):
        fw.KeypointFerns(**SMALL).fit(target)


def test_a_chessboard_gets_a_warning():
    with pytest.warns(UserWarning, match="its own picture"):
        fw.KeypointFerns(**SMALL).fit((np.indices((200, 200)) // 20).sum(axis=0) % 2.0)


def test_misuse_is_explained(ferns):
    with pytest.raises(ValueError, match="n_tests"):
        fw.KeypointFerns(n_tests=15).fit(TARGET)
    with pytest.raises(ValueError, match="GB"):
        fw.KeypointFerns(n_tests=14, n_estimators=200).fit(TARGET)
    with pytest.raises(ValueError, match="not fitted"):
        fw.KeypointFerns().locate(SCENE)
    with pytest.raises(ValueError, match="n_corners"):
        copy.copy(ferns).set_params(n_corners=0).locate(SCENE)
    with pytest.raises(ValueError, match=r"\(n, 32, 32\)"):
        ferns.predict(np.zeros((32, 32)))
    assert not hasattr(fw.KeypointFerns(), "keypoints_")


def test_patches_are_classified(ferns):
    image, boxes = Image.fromarray(TARGET), ferns.keypoints_[:, :2] + 0.5
    sides = ferns.keypoints_[:, 2:]
    boxes = np.hstack([boxes - sides / 2, boxes + sides / 2])
    patches = np.array([image.transform((32, 32), Image.Transform.EXTENT, box) for box in boxes])
    for seen in (patches, np.rot90(patches, axes=(1, 2)), patches / 400):
        assert (ferns.predict(seen) == np.arange(len(seen))).mean() > 0.9
    alone = [ferns.predict(patch[None])[0] for patch in patches]
    assert ferns.predict(np.tile(patches, (15, 1, 1))).tolist() == alone * 15
    assert ferns.predict(patches[:0]).shape == (0,)


def test_threads_change_no_bit(ferns):
    threaded = fw.KeypointFerns(**SMALL, n_jobs=3).fit(TARGET)
    np.testing.assert_equal(threaded.__getstate__()["learned"], ferns.__getstate__()["learned"])
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(threaded.locate, [SCENE] * 6):
            np.testing.assert_equal(vars(found), vars(ferns.locate(SCENE)))


def test_a_saved_model_answers_the_same_without_scikit_learn(ferns, tmp_path):
    fw.save(ferns, tmp_path / "target.fw")
    for loaded in (fw.load(tmp_path / "target.fw"), pickle.loads(pickle.dumps(ferns))):
        assert fw.describe(loaded) == fw.describe(ferns)
        np.testing.assert_equal(vars(loaded.locate(SCENE)), vars(ferns.locate(SCENE)))
    script = "import sys, fernwood; fernwood.load('target.fw'); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_the_tables_take_a_byte_an_entry(ferns):
    facts = fw.describe(ferns)
    assert facts["n_bytes"] == len(ferns.keypoints_) * 20 * 2**7
    assert facts["target_size"] == [240, 200] and "240x200" in str(facts)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("size", lambda size: size // 2),
        ("points", lambda points: points[:-1]),
        ("points", lambda points: points * np.nan),
        ("angles", lambda angles: angles * np.inf),
        ("levels", lambda levels: levels + 200),
        ("pairs", lambda pairs: pairs * 2),
        ("pairs", lambda pairs: pairs * np.nan),
        ("pairs", lambda pairs: np.tile(pairs, (1, 2, 1, 1))),
        ("pairs", lambda pairs: pairs[:0]),
        ("evidence", lambda evidence: evidence[:-1]),
        ("evidence", lambda evidence: evidence.astype("f4")),
        ("evidence", lambda evidence: None),
        ("step", lambda step: -step),
        ("step", lambda step: np.array([step])),
    ],
)
def test_a_wrong_file_with_a_right_checksum_is_refused(ferns, name, damage, tmp_path):
    state = storage._state_of(ferns, "")
    state["learned"][name] = damage(state["learned"][name])
    write_state(tmp_path / "target.fw", state, storage._to_plain)
    with pytest.raises(ValueError, match="cannot be read"):
        fw.load(tmp_path / "target.fw")
