import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from support.classes import drawn, write_folders

import fernwood as fw


def fit(*data, **parameters):
    return fw.ImageClassifier(random_state=0, **parameters).fit(*data)


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 32, 32), np.uint8)


@pytest.fixture(scope="module")
def model():
    return fit(*drawn(20))


def test_only_classes_that_bear_it_are_mirrored_and_turned(model):
    augmented = fw.describe(model)["augmented"]
    assert augmented == {
        "shift": ["left", "right", "square"],
        "mirror": ["square"],
        "turn": ["square"],
    }
    assert model.score(*drawn(30, 1)) == 1 == model.held_out_score_


@pytest.mark.parametrize("cue", ["colour", "brightness", "focus", "place"])
def test_one_cue_is_enough(cue):
    labels, images = np.arange(140) % 2, np.stack([noise(140, seed) for seed in range(3)], -1) / 2
    if cue == "focus":
        images[1::2] = gaussian_filter(images[1::2], (0, 0.6, 0.6, 0))
    elif cue == "place":
        images[::2, 8:24, 14:16] = images[1::2, 8:24, 16:18] = 255
    else:
        images[1::2] += (12, -6, 0) if cue == "colour" else 12
    images = images.clip(0, 255).astype(np.uint8)
    assert fit(images[:40], labels[:40]).score(images[40:], labels[40:]) > 0.97


def test_neither_views_nor_copies_leak_into_the_held_out_score_or_the_probabilities():
    images, labels = gaussian_filter(noise(120), (0, 2, 2)), np.arange(120) % 2
    model = fit(np.tile(images, (2, 1, 1)), np.tile(labels, 2))
    assert fw.describe(model)["n_landmarks"] == 8 * 120 and model.held_out_score_ < 0.62
    assert model.predict_proba(gaussian_filter(noise(50, 1), (0, 2, 2))).max(axis=1).mean() < 0.62


def filmed(scenes, n_frames):
    """Views of each scene from places up to two pixels apart."""
    places = [(step % 3, step // 3) for step in range(n_frames)]
    return np.array([one[y : y + 48, x : x + 48] for one in scenes for y, x in places])


def landscapes(count, seed):
    scenes = gaussian_filter(np.random.default_rng(seed).normal(size=(count, 50, 50)), (0, 8, 8))
    return (128 + 30 * scenes / scenes.std()).clip(0, 255).astype(np.uint8)


def test_frames_of_a_video_flatter_neither_the_held_out_score_nor_the_probabilities():
    frames, labels = filmed(landscapes(60, 0), 4), np.arange(240) // 4 % 2
    with pytest.warns(UserWarning, match="near copies.* it is 100%"):
        model = fit(frames, labels, augment=False)
    assert model.held_out_score_ < 0.7 and model.score(frames, labels) == 1
    assert model.predict_proba(landscapes(50, 1)).max(axis=1).mean() < 0.65


def test_near_copies_in_other_classes_are_no_leak():
    parts, is_bad = filmed(landscapes(3, 0), 1).repeat(30, axis=0), np.arange(90) % 2 == 1
    parts[:, :32, :32] += noise(90) // 200
    parts[is_bad, 40:42, 40:42] += 10
    assert fit(parts, is_bad, augment=False).held_out_score_ == 1


def test_probabilities_and_the_held_out_score_hold_on_new_images_of_uneven_classes():
    digits = load_digits()
    images = (digits.images * 8 + noise(1797)[:, :8, :8] * 0.45).astype(np.uint8)
    rows = np.random.default_rng(0).permutation(1797)
    rows = rows[(digits.target[rows] < 5) | (rows % 3 == 0)]
    images, labels = images[rows], digits.target[rows]
    model = fit(images[:230], labels[:230])  # has more views than landmarks
    probabilities = model.predict_proba(images[230:])
    accuracy = np.mean(probabilities.argmax(axis=1) == labels[230:])
    assert accuracy > 0.8 and model.held_out_score_ == pytest.approx(accuracy, abs=0.05)
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_threads_batches_and_saving_change_no_bit(model, tmp_path):
    images = drawn(12, 1)[0]
    images[3] = images[3][..., 0]
    expected = model.predict_proba(images)
    fw.save(model, tmp_path / "model.fw")
    others = [fit(*drawn(20), n_jobs=n_jobs) for n_jobs in (1, 3)]
    for other in (*others, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict_proba(images), expected)
    with ThreadPoolExecutor(4) as threads:
        singly = list(threads.map(fw.load(tmp_path / "model.fw").predict_proba, images))
    np.testing.assert_array_equal(np.concatenate(singly), expected)


def test_every_form_of_an_image_gives_the_same_answer(model, tmp_path):
    image = drawn(1, 1)[0][0]
    image[:5] = 255
    clear = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    clear[:5] = 0
    Image.fromarray(clear).save(tmp_path / "clear.png")
    expected = model.predict_proba(image)
    forms = [image / 255, image * np.uint16(257), Image.fromarray(image), image[None], clear]
    for form in (*forms, tmp_path / "clear.png", tmp_path):
        np.testing.assert_array_equal(model.predict_proba(form), expected)
    grey = Image.fromarray(clear).convert("LA")
    np.testing.assert_array_equal(*model.predict_proba([grey, grey.convert("RGBA")]))
    backwards = model.predict_proba([image[..., ::-1]], channel_order="bgr")
    np.testing.assert_array_equal(backwards, expected)
    assert model.predict([]).shape == (0,)


def test_dim_deep_images_keep_their_differences_of_brightness():
    labels = np.arange(80) % 2
    images = (noise(80) + 3000.0 + 60 * labels[:, None, None]).astype(np.uint16)
    assert fit(images[:40], labels[:40]).score(images[40:], labels[40:]) == 1


def test_a_folder_gives_its_train_split_to_fit_and_its_test_split_to_scores(tmp_path):
    write_folders(tmp_path / "Train", *drawn(4))
    write_folders(tmp_path / "valid", *drawn(2, 1))
    (tmp_path / "Train" / "left" / "Thumbs.db").write_text("")
    Image.new("L", (9, 9)).save(tmp_path / "Train" / "logo.png")
    (tmp_path / "Train" / "filmed").mkdir()
    with (
        pytest.warns(UserWarning, match="Left out 1 image.*logo.png"),
        pytest.warns(UserWarning, match="Left out 1 folder.*filmed"),
    ):
        model = fit(tmp_path)
    assert fw.describe(model)["class_sizes"] == [4, 4, 4]
    assert fw.evaluate(model, tmp_path)["n_rows"] == 6
    assert model.score(tmp_path) == model.score(*drawn(2, 1))
    with pytest.raises(ValueError, match="no test split, but train and val"):
        fw.evaluate(model, tmp_path, split="test")
    with pytest.raises(ValueError, match="no class folders"):
        fit(tmp_path / "valid" / "left")


def test_broken_files_in_a_folder_are_named_and_change_nothing(tmp_path):
    write_folders(tmp_path, *drawn(4))
    images, weights = drawn(3, 1)[0], np.arange(1.0, 16)
    expected = fit(tmp_path, None, weights[:12]).predict_proba(images)
    (tmp_path / "square" / "empty.jpg").write_bytes(b"")
    (tmp_path / "square" / "page.jpg").write_text("<html>")
    (tmp_path / "square" / "part.png").write_bytes((tmp_path / "left" / "0.png").read_bytes()[:200])
    with pytest.warns(UserWarning, match="(?s)Left out 3 file.*empty.jpg.*part.png is damaged"):
        model = fit(tmp_path, None, weights)
    np.testing.assert_array_equal(model.predict_proba(images), expected)
    with pytest.warns(UserWarning, match="Left out 3 file"):
        assert model.score(tmp_path) == 1
    with pytest.warns(UserWarning, match="Left out 3 file|trained on"):
        assert fw.evaluate(model, tmp_path)["n_rows"] == 12
    with pytest.raises(ValueError, match=r"empty\.jpg is not an image"):
        fit([images[0], tmp_path / "square" / "empty.jpg"], [0, 1])
    for path in tmp_path.glob("*/[0-7].png"):
        path.write_text("version https://git-lfs")
    with pytest.raises(ValueError, match="is not an image"):
        fit(tmp_path)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("archive/shapes/train", "archive/shapes/test"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/train", "test/test"),
        ("Training Set", "Validation Set"),
    ],
)
def test_splits_are_found_as_archives_have_them(train, test, tmp_path):
    write_folders(tmp_path / train, *drawn(3))
    write_folders(tmp_path / test, *drawn(2, 1))
    model = fw.ImageClassifier(augment=False).fit(tmp_path)
    assert fw.describe(model)["class_sizes"] == [3, 3, 3]
    assert fw.evaluate(model, tmp_path)["n_rows"] == 6


def test_a_lone_class_with_folders_of_its_own_is_no_wrapper(model, tmp_path):
    write_folders(tmp_path / "left", drawn(2, 1)[0][::3], ["monday", "tuesday"])
    assert model.score(tmp_path) == 1


def test_white_figures_on_a_clear_ground_are_seen():
    images, labels = drawn(15)
    icons = [np.dstack([0 * one + 255, np.uint8(255) * (one[..., 0] > 99)]) for one in images]
    assert fit(icons[:30], labels[:30], augment=False).score(icons[30:], labels[30:]) == 1


def test_a_large_photograph_gives_one_answer_as_a_file_and_as_an_array(model, tmp_path):
    images, labels = drawn(1, 1)
    turned = Image.Exif()
    turned[0x0112] = 6
    large = Image.fromarray(images[0]).resize((811, 703))
    large.rotate(90, expand=True).save(tmp_path / "large.png", exif=turned)
    large.save(tmp_path / "large.tif")
    answers = model.predict_proba([*tmp_path.iterdir(), large, np.array(large) / 255])
    assert (answers == answers[0]).all() and model.classes_[answers[0].argmax()] == labels[0]


def test_doubtful_labels_count_as_little_as_their_weights():
    (images, labels), test = drawn(40), drawn(20, 1)
    is_wrong = np.arange(120) >= 45
    given = np.where(is_wrong, np.roll(labels, 1), labels)
    assert fit(images, given, augment=False).score(*test) < 0.5
    model = fit(images, given, np.where(is_wrong, 0.001, 1), augment=False)
    assert model.score(*test) > 0.95 and model.held_out_score_ > 0.95
    assert model.score(images, given, ~is_wrong) == 1


def test_the_positive_class_is_chosen_as_for_tables():
    images, labels = noise(60), np.where(np.arange(60) % 5, "good", "bad")
    model = fit(images[:30], labels[:30], augment=False)
    assert fw.evaluate(model, images[30:], labels[30:])["positive"] == "bad"
    scores = fw.evaluate(model, images[30:], labels[30:], positive="good")
    assert scores["positive"] == "good" and "set_threshold" not in str(scores)


@pytest.mark.parametrize("names", [["bus", "train", "cafe\u0301"], ["0", "1", "2"]])
def test_a_class_may_be_called_train_or_be_a_number(names, tmp_path):
    images = drawn(4)[0]
    write_folders(tmp_path, images, names * 4)
    assert fit(tmp_path).classes_.tolist() == sorted(one.replace("e\u0301", "é") for one in names)
    assert fit(images, [0, 1, 2] * 4).score(tmp_path) == (names[0] == "0")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((noise(4),), "Give the images' labels"),
        ((noise(4), [0, 1]), "4 images and 2 labels"),
        ((noise(4), [1] * 4), "one class"),
        (([noise(1)[0], np.zeros((0, 5))], [0, 1]), "no pixels"),
        (([noise(1)[0], "missing.png"], [0, 1]), "missing.png does not exist"),
        ((np.zeros((2, 3, 32, 32)), [0, 1]), "must have the shape"),
        (("missing",), "missing is not a folder"),
    ],
)
def test_wrong_input_is_named_and_loses_no_model(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    assert len(model.classes_) == 3


def test_it_can_be_cross_validated_at_a_given_size():
    model = fw.ImageClassifier(size=(24, 16), augment=False, random_state=0)
    assert cross_val_score(model, *drawn(8), cv=2).min() > 0.9
    assert model.fit(*drawn(2)).size_ == (24, 16)


def test_the_worst_mistakes_are_listed_and_pictured_and_labels_stay_text(model):
    images, labels = drawn(5, 1)
    labels[0], labels[4] = "right", "<b>new"
    with pytest.warns(UserWarning, match="does not know"):
        scores, page = fw.evaluate(model, images, labels), fw.report(model, images, labels).html
    mistakes = sorted((one["index"], one["true"], one["predicted"]) for one in scores["mistakes"])
    assert mistakes == [(0, "right", "left"), (4, "<b>new", "right")]
    assert scores["confusion"] == [[4, 0, 0, 0], [1, 4, 0, 0], [0, 0, 5, 0], [0, 1, 0, 0]]
    assert page.count("data:image/jpeg") == 2 and 'class="matrix' in page and "<b>new" not in page
