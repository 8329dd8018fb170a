import numpy as np
import pytest
from PIL import Image

from mmir_plugin.apis.score_irstd import score_irstd
from mmir_plugin.errors import InputError
from mmir_plugin.metrics.irstd import encode_probability

NAMES = ["a", "b", "c"]
TRUTH = np.zeros((32, 64), np.uint8)
TRUTH[10:14, 20:24] = 255


def save(folder, pixels, names=NAMES):
    folder.mkdir(exist_ok=True, parents=True)
    for name in names:
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "set"
    save(root / "images", TRUTH // 2 + 30)
    save(root / "masks", TRUTH)
    (root / "test.txt").write_text("\n".join(NAMES))
    return root


@pytest.fixture
def out(tmp_path):
    return tmp_path / "predictions"


def test_another_projects_predictions_on_nuaa_sirst(real_data, caplog):
    predictions = real_data(
        "predictions/sirst-50_50-resunet",
        what="one outside ResUNet's masks, which are not part of NUAA-SIRST, as",
    )
    result = score_irstd(predictions, real_data("NUAA-SIRST"), lists="50_50")
    figures = [round(result[name], 3) for name in ("IoU", "nIoU", "Pd", "Fa")]
    assert figures == [75.893, 78.985, 95.057, 37.456]
    assert (result["detected"], result["targets"], result["false_pixels"]) == (250, 263, 546)
    assert caplog.text.count("Misc_111") == 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda mask: mask,
        lambda mask: mask > 0,
        lambda mask: mask // 255,
        lambda mask: mask * np.uint16(257),
        lambda mask: np.dstack([mask] * 3),
    ],
    ids=["0/255", "1-bit", "0/1", "16-bit", "RGB"],
)
def test_every_form_of_mask_scores_the_same(root, out, convert):
    result = score_irstd(save(out, convert(np.roll(TRUTH, 1, axis=1))), root)
    assert (result["IoU"], result["Pd"], result["Fa"]) == (pytest.approx(60), 100, 0)
    assert (result["input_size"], result["images"], result["roc"]) == ("native", 3, None)


def test_probability_maps_follow_the_threshold_and_give_a_curve(root, out):
    probability = np.where(TRUTH, 0.7, 0.1)
    probability[0, 0] = 0.5
    save(out, encode_probability(probability))
    results = [score_irstd(out, root, threshold=threshold) for threshold in (0.4, 0.5, 0.8)]
    assert [(each["detected"], each["false_pixels"]) for each in results] == [
        (3, 3),
        (3, 0),
        (0, 0),
    ]
    curve = results[0]["roc"]
    step = curve["threshold"].index(0.25)
    assert (curve["tpr"][step], curve["fpr"][step]) == (1, 1 / (32 * 64 - 16))


@pytest.mark.parametrize("level", [1, 200, 255])
def test_our_own_faint_maps_are_never_taken_for_masks(root, out, level):
    save(out, encode_probability(np.where(TRUTH, level / 65535, 0)))
    assert score_irstd(out, root)["detected"] == 0


@pytest.mark.parametrize(("peak", "detected"), [(200, 2), (255, 3)], ids=["maps", "masks"])
def test_a_file_of_zeros_and_ones_is_read_like_its_neighbours(root, out, caplog, peak, detected):
    save(out, TRUTH.clip(0, peak), ["a"])
    save(out, TRUTH, ["b"])
    save(out, TRUTH // 255, ["c"])
    assert score_irstd(out, root)["detected"] == detected
    assert ("c.png holds only 0 and 1" in caplog.text) == (detected == 2)


@pytest.mark.parametrize("peak", [255, 250], ids=["mask", "map"])
def test_smaller_predictions_are_resized_with_one_warning(root, out, caplog, peak):
    result = score_irstd(save(out, TRUTH[::2, ::2].clip(0, peak)), root)
    assert (result["IoU"], result["input_size"]) == (100, "32x16")
    assert caplog.text.count("resized") == 1
    assert score_irstd(save(out, TRUTH, ["a"]), root)["input_size"] == "mixed"


def test_the_paper_protocol_scores_at_256(root, out, caplog):
    predicted = TRUTH.repeat(8, axis=0).repeat(4, axis=1)
    predicted[0, 0] = 255
    result = score_irstd(save(out, predicted), root, protocol="paper")
    assert result["IoU"] == pytest.approx(100 * 512 / 513)
    assert result["Fa"] == pytest.approx(1e6 / 256**2)
    assert (result["protocol"], result["input_size"]) == ("paper", "256x256")
    assert "resized" not in caplog.text


def test_a_true_mask_of_another_size_is_resized_and_named(root, out, caplog):
    save(root / "masks", TRUTH.repeat(2, axis=0).repeat(2, axis=1), ["b"])
    assert score_irstd(save(out, TRUTH), root)["IoU"] == 100
    assert caplog.text.count("b.png") == 1


def test_a_frame_without_a_mask_can_count_as_empty(root, out):
    (root / "masks" / "c.png").unlink()
    result = score_irstd(save(out, TRUTH), root, missing_masks="empty")
    assert (result["targets"], result["false_pixels"]) == (2, 16)


def test_missing_and_unreadable_predictions_are_named_together(root, out):
    (save(out, TRUTH, ["a"]) / "c.png").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"(?s)2 of 3.*b: no prediction.*c\.png"):
        score_irstd(out, root)


def test_a_missing_folder_is_named(root, out):
    with pytest.raises(InputError, match="predictions is not a folder"):
        score_irstd(out, root)


def test_a_set_without_lists_is_scored_whole_and_left_as_it_was(root, out):
    (root / "test.txt").unlink()
    before = sorted(root.rglob("*"))
    assert score_irstd(save(out, TRUTH), root)["images"] == 3
    assert score_irstd(out, root, "train")["images"] == 3
    assert sorted(root.rglob("*")) == before


def test_labels_are_read_and_refused_as_in_training(root, out):
    save(root / "masks", np.uint8((TRUTH > 0)[..., None] * [48, 112, 32]))
    assert score_irstd(save(out, TRUTH), root)["IoU"] == 100
    save(root / "masks", (TRUTH > 0) + np.roll(TRUTH // 127, 20, 1))
    assert score_irstd(out, root)["Pd"] == 50
    save(root / "masks", ~TRUTH)
    with pytest.raises(InputError, match="inverted"):
        score_irstd(out, root)


@pytest.mark.parametrize("level", [2, 100])
def test_dark_masks_are_not_scored_as_having_found_nothing(root, out, level):
    save(out, TRUTH // 255 * level)
    with pytest.raises(InputError, match="--threshold 0"):
        score_irstd(out, root)
    assert score_irstd(out, root, threshold=0)["IoU"] == 100
