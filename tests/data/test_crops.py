import cv2
import numpy as np
import pytest

from vehicle_det.data.colour import Colour, recolour
from vehicle_det.data.crops import Augment, Cropper
from vehicle_det.data.dataset import Labels, Sample
from vehicle_det.data.disguise import cover
from vehicle_det.data.pictures import Pictures

PLAIN = Colour(jitter=0, hue=0, grey=0, night=0, blur=0, noise=0, jpeg=0)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """A blue object, a green one and a red ignored area, in a picture large enough to be shrunk on reading."""
    xyxy = np.array([[100, 60, 260, 200], [400, 100, 480, 260], [600, 40, 760, 160]], np.float32)
    bgr = np.zeros((300, 800, 3), np.uint8)
    for channel, (left, top, right, bottom) in enumerate(xyxy.astype(int)):
        bgr[top:bottom, left:right, channel] = 255
    cv2.imwrite(str(path := tmp_path_factory.mktemp("crops") / "a.png"), bgr)
    return Pictures([Sample(path, Labels(xyxy[:2], np.array([0, 1], np.int32), xyxy[2:]))], 400, 10**6)


def painted(xyxy, hw, grow):
    mask = np.zeros(hw, bool)
    for left, top, right, bottom in (xyxy + np.array([-grow, -grow, grow, grow])).round().astype(int).clip(0):
        mask[top:bottom, left:right] = True
    return mask


@pytest.mark.parametrize("seed", range(40))
def test_labels_follow_their_pixels_through_flip_scale_and_mosaic(pictures, seed):
    bgr, labels = Cropper(pictures, "ab", 320, Augment(colour=PLAIN)).crop((192, 256), np.random.default_rng(seed))
    pure = bgr.astype(int) - np.median(bgr, axis=2, keepdims=True)
    for class_id in 0, 1:
        xyxy = labels.xyxy[labels.class_ids == class_id]
        assert (pure[painted(xyxy, (192, 256), -1), class_id] > 100).all()
        assert painted(np.concatenate([xyxy, labels.ignored_xyxy]), (192, 256), 1)[pure[..., class_id] > 150].all()
    assert painted(labels.ignored_xyxy, (192, 256), 1)[pure[..., 2] > 150].all()


def test_drawn_crops_are_labelled_by_name_and_kept_from_other_sets(pictures):
    def crop(classes, drawn):
        return Cropper(pictures, classes, 320, Augment(drawn=drawn)).crop((160, 384), np.random.default_rng(0))

    bgr, labels = crop(("car", "person", "rider"), 1)
    assert bgr.shape == (160, 384, 3)
    assert len(labels.xyxy) == len(labels.class_ids) > 0
    assert (crop(("Rider", "Car", "Person"), 1)[1].class_ids == (labels.class_ids + 1) % 3).all()
    for classes in ("scratch", "patch"), ("car", "person", "bicycle", "truck"):
        assert (crop(classes, 1)[0] == crop(classes, 0)[0]).all()


@pytest.mark.parametrize("effect", Colour.__struct_fields__)
def test_each_colour_effect_changes_a_copy(effect):
    bgr = np.random.default_rng(0).integers(256, size=(40, 700, 3), dtype=np.uint8)
    before, colour = bgr.copy(), Colour(**dict.fromkeys(Colour.__struct_fields__, 0) | {effect: 1})
    results = [recolour(bgr, colour, np.random.default_rng(seed)) for seed in range(3)]
    assert any((result != before).any() for result in results)
    assert (bgr == before).all()


@pytest.mark.parametrize("seed", range(20))
def test_pasted_objects_are_labelled_and_bury_none(pictures, seed):
    def crop(pasted):
        augment = Augment(colour=PLAIN, pasted=pasted)
        return Cropper(pictures, "ab", 320, augment).crop((192, 256), np.random.default_rng(seed))

    (_, before), (bgr, labels) = crop(0), crop(8)
    assert len(labels.xyxy) > len(before.xyxy)
    assert (labels.xyxy[: len(before.xyxy)] == before.xyxy).all()
    pure = bgr.astype(int) - np.median(bgr, axis=2, keepdims=True)
    for class_id in 0, 1:
        xyxy = labels.xyxy[labels.class_ids == class_id]
        assert painted(np.concatenate([xyxy, labels.ignored_xyxy]), (192, 256), 1)[pure[..., class_id] > 150].all()
    assert pure[painted(labels.xyxy[-1:], (192, 256), -1), labels.class_ids[-1]].max() > 100


@pytest.mark.parametrize(("by_drive", "share"), [(0, 0.1), (1, 0.5)])
def test_a_short_drive_can_count_as_much_as_a_long_one(pictures, by_drive, share):
    whole = pictures.samples[0]
    blue, green = (Labels(whole.labels.xyxy[[n]], np.zeros(1, np.int32), whole.labels.xyxy[:0]) for n in (0, 1))
    samples = [Sample(whole.image, blue, drive="long")] * 9 + [Sample(whole.image, green, drive="short")]
    augment = Augment(colour=PLAIN, mosaic=0, on_object=1, by_drive=by_drive, zoom=0, stretch=0, scale=(1, 1))
    cropper, rng = Cropper(Pictures(samples, 400, 10**7), "a", 200, augment), np.random.default_rng(0)
    widths = np.array([np.ptp(cropper.crop((96, 96), rng)[1].xyxy[0, ::2]) for _ in range(400)])
    assert (widths < 30).mean() == pytest.approx(share, abs=0.07)


def varied(pictures, seed, **changes):
    augment = Augment(colour=PLAIN, mosaic=0, on_object=1, **changes)
    return Cropper(pictures, "ab", 320, augment).crop((192, 256), np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(20))
def test_both_mixed_pictures_are_labelled(pictures, seed):
    (_, before), (bgr, labels) = varied(pictures, seed), varied(pictures, seed, mixup=1)
    assert len(labels.xyxy) > len(before.xyxy)
    pure = bgr.astype(int) - bgr.min(axis=2, keepdims=True)
    for class_id in 0, 1:
        xyxy = labels.xyxy[labels.class_ids == class_id]
        assert (pure[painted(xyxy, (192, 256), -1), class_id] > 50).all()
        assert painted(np.concatenate([xyxy, labels.ignored_xyxy]), (192, 256), 1)[pure[..., class_id] > 50].all()


@pytest.mark.parametrize("seed", range(40))
def test_a_cover_hides_a_part_of_its_object_and_little_else(seed):
    rng = np.random.default_rng(seed)
    corner, before = rng.uniform(0, 60, 2), rng.random((100, 100, 3))
    xyxy, bgr = np.array([[*corner, *corner + 40]], np.float32), before.copy()
    cover(bgr, xyxy[0], rng)
    changed = (bgr != before).any(axis=2)
    assert 0.15 < changed[painted(xyxy, (100, 100), 0)].mean() < 0.6
    assert painted(xyxy, (100, 100), 9)[changed].all()


def test_covered_objects_keep_their_whole_boxes(pictures):
    (plain, before), (bgr, labels) = varied(pictures, 0), varied(pictures, 0, covered=1)
    assert (bgr != plain).any()
    assert (labels.xyxy == before.xyxy).all()


def test_boxes_follow_a_shear(pictures):
    moved = 0
    for seed in range(40):
        (plain, _), (bgr, labels) = varied(pictures, seed), varied(pictures, seed, shear=0.2)
        moved += (bgr != plain).any()
        pure = bgr.astype(int) - np.median(bgr, axis=2, keepdims=True)
        for xyxy, class_id in zip(labels.xyxy, labels.class_ids, strict=True):
            if (xyxy[:2] > 0).all() and (xyxy[2:] < (256, 192)).all():
                assert (pure[painted(xyxy[None], (192, 256), 0), class_id] > 100).mean() > 0.7
    assert 10 < moved < 30
