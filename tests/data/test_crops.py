import cv2
import numpy as np
import pytest

from vehicle_det.data.colour import Colour, recolour
from vehicle_det.data.crops import Augment, Cropper
from vehicle_det.data.dataset import Labels, Sample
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
