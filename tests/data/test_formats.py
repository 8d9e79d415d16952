import json
import logging
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.data.folders import (
    TRUTH,
    WRITERS,
    coco_document,
    content,
    kitti_line,
    put,
    put_picture,
    voc_text,
    write_coco,
    write_kitti,
    write_voc,
    write_yolo,
)
from vehicle_det.core.errors import DataError
from vehicle_det.core.images import read_image
from vehicle_det.data.fingerprint import count_trained, fingerprint, picture_marks
from vehicle_det.data.formats import load_dataset, training_split

each_format = pytest.mark.parametrize("write", WRITERS)
UNTIDY = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "no last line end": str.rstrip,
    "class case": lambda text: text.replace("car", "CAR").replace("Pedestrian", "pedestrian"),
}


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO)
    return caplog


@each_format
@pytest.mark.parametrize("change", UNTIDY)
def test_untidy_text_gives_the_clean_result(tmp_path, write, change):
    for path in write(tmp_path).rglob("*.*"):
        if path.suffix not in (".jpg", ".png"):
            put(path, UNTIDY[change](path.read_text()))
    assert content(load_dataset(tmp_path, None)) == TRUTH


@each_format
def test_letter_case_and_debris_in_file_names_change_nothing(tmp_path, write):
    for path in sorted(write(tmp_path).rglob("*"), reverse=True):
        if path.suffix == ".jpg":
            put(path.with_name(f"._{path.name}"), "resource fork")
        path.rename(path.with_name(path.name.upper()))
    put(tmp_path / "README.txt", "About this set")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert content(load_dataset(tmp_path, None)) == TRUTH


@pytest.mark.parametrize("write", [write_kitti, write_yolo])
@pytest.mark.parametrize("gap", [",", ", "])
def test_commas_and_comments(tmp_path, write, gap):
    for path in write(tmp_path).rglob("*.txt"):
        put(path, "# made by a script\n" + path.read_text().replace(" ", gap))
    assert content(load_dataset(tmp_path, None)) == TRUTH


@each_format
def test_clipped_empty_and_orphaned_labels_are_counted(tmp_path, write, logged):
    write(tmp_path, {"a": [("car", -4, 8, 164, 40), ("car", 8, 8, 8, 20)], "gone": TRUTH["a_1"]})
    next(path for path in tmp_path.rglob("gone.*") if path.suffix in (".jpg", ".png")).unlink()
    assert content(load_dataset(tmp_path, None)) == {"a": [("car", 0, 8, 160, 40)]}
    for count in "edge, clipped: 1", "no area in the picture, left out: 1", "labels without a picture, left out: 1":
        assert count in logged.text


@each_format
def test_a_picture_without_labels_is_background_only_in_yolo(tmp_path, write, logged):
    put_picture(load_dataset(write(tmp_path), None).samples[0].image.with_name("extra.jpg"))
    assert content(load_dataset(tmp_path, None)) == TRUTH | ({"extra": []} if write is write_yolo else {})
    assert ("kept as background: 1" if write is write_yolo else "without labels, left out: 1") in logged.text


@each_format
def test_renaming_merges_and_drops(tmp_path, write, logged):
    merged = load_dataset(write(tmp_path), None, {"Person": "car"})
    assert "person" not in merged.classes and [box[0] for box in content(merged)["a_1"]] == ["car", "car"]
    assert content(load_dataset(tmp_path, None, {"car": ""}))["a_1"] == TRUTH["a_1"][1:]
    assert "dropped classes, left out: 2" in logged.text
    with pytest.raises(DataError, match=r"cannot rename 'lorry'.*car"):
        load_dataset(tmp_path, None, {"lorry": "car"})


@each_format
@pytest.mark.parametrize(("box", "cause"), [((40, 8, 20, 40), "negative"), ((8, 8, 900, 40), "far outside")])
def test_impossible_boxes_name_their_place(tmp_path, write, box, cause):
    write(tmp_path, {"a": [TRUTH["a_1"][0], ("car", *box)]})
    with pytest.raises(DataError, match=rf"(a\.txt:2|a\.xml:4|json: annotations\[1\]): .*{cause}"):
        load_dataset(tmp_path, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-1 .5 .5 .1 .1", "class -1"),
        ("2 .5 .5 .1 .1", "class 2"),
        ("1.5 .5 .5 .1 .1", "class 1.5"),
        ("0 nan .5 .1 .1", "not a finite"),
        ("0 80 40 20 20", "not pixels"),
        ("0 0,5 0,5 0,1 0,1", "with a point"),
        ("0 .5 .5 .1 .1 .9", "has 6"),
    ],
)
def test_yolo_errors_are_counted_and_placed(tmp_path, line, cause):
    put(write_yolo(tmp_path) / "labels/a_2.txt", f"\n{line}\n{line}\n")
    with pytest.raises(DataError, match=rf"2 errors.*a_2\.txt:2: .*{cause}.*a_2\.txt:3"):
        load_dataset(tmp_path, None)


@pytest.mark.parametrize(
    ("write", "name", "text", "message"),
    [
        (write_kitti, "training/label_2/a_1.txt", "Car 0 0 0 1 2 3", r"a_1\.txt:1: .*15 fields"),
        (write_kitti, "training/image_2/a_1.png", "", r"a_1\.png cannot be read"),
        (write_kitti, "training/image_2/a_1.jpg", "", "fits two pictures"),
        (write_voc, "Annotations/a_1.xml", "<annotation>\n<object>", r"a_1\.xml:2: .*not valid XML"),
        (write_voc, "Annotations/a_1.xml", voc_text([("", 1, 1, 9, 9)]), r"a_1\.xml:3: .*no name"),
        (write_voc, "Annotations/a_1.xml", voc_text([("car", 0.1, 0.1, 0.5, 0.5)]), "not fractions"),
        (write_voc, "Annotations/a_1.xml", voc_text([], (160, 320)), r"a_1\.xml:2: .*320x160.*160x80"),
        (write_coco, "more.json", '{"images": [\n{"file_name": }', r"more\.json:2"),
        (write_yolo, "data.yaml", "names: [car, person]\nnc: 3", r"data\.yaml:2: `nc`"),
        (write_yolo, "data.yaml", "names: [car, person]\ntrain: /x/y", r"data\.yaml:2: no pictures"),
        (write_yolo, "data.yaml", "names: [car\ntrain: x: y", r"data\.yaml:2: .*not valid YAML"),
    ],
)
def test_broken_files_name_the_cause(tmp_path, write, name, text, message):
    put(write(tmp_path) / name, text)
    with pytest.raises(DataError, match=message):
        load_dataset(tmp_path, None)


@pytest.mark.parametrize("write", [write_kitti, write_yolo])
def test_any_text_loads_inside_the_picture_or_is_refused(tmp_path, write):
    path = next(write(tmp_path, {"a": []}).rglob("a.txt"))
    words = st.sampled_from(["0", "1", ".5", "-.1", "1e308", "inf", "Car", ",", "#", "x", "70"])

    @given(st.one_of(st.lists(words, min_size=5, max_size=5), st.lists(words, max_size=16)))
    def load(fields):
        put(path, " ".join(fields))
        try:
            xyxy = load_dataset(tmp_path, None).samples[0].labels.xyxy
        except DataError as error:
            assert "a.txt:1" in str(error)
        else:
            assert (xyxy >= 0).all() and (xyxy <= [160, 80, 160, 80]).all()

    load()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_follow_a_rotated_photo(tmp_path, suffix, orientation):
    pixels, exif = np.zeros((80, 160, 3), np.uint8), Image.Exif()
    pixels[8:24, 16:64], exif[274] = 255, orientation
    Image.fromarray(pixels).save(picture := tmp_path / f"a{suffix}", exif=exif)
    rows, columns = np.nonzero(read_image(picture)[..., 0] > 127)
    shown = ("car", columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    for text in voc_text([("car", 16, 8, 64, 24)]), voc_text([shown], (160, 80)):
        put(tmp_path / "a.xml", text)
        assert content(load_dataset(tmp_path, None)) == {"a": [shown]}
    (tmp_path / "a.xml").unlink()
    left, top, right, bottom = np.array(shown[1:]) / (80, 160, 80, 160)
    put(tmp_path / "a.txt", f"0 {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}")
    assert content(load_dataset(tmp_path, None, {"0": "car"})) == {"a": [shown]}


@pytest.mark.parametrize("path", ["images/{}", "../old/Images/{}/", r"C:\Users\me\images\{}", "/home/me/{}.txt"])
def test_yolo_paths_from_anywhere(tmp_path, path):
    splits = {"day": {"a": TRUTH["a_1"]}, "night": {"a": TRUTH["a_2"]}}
    for name, truth in splits.items():
        put(write_yolo(tmp_path, truth, name) / f"{name}.txt", f"/mnt/set/images/{name}/a.jpg\n")
    put(
        tmp_path / "data.yaml", f"names: [car, person]\ntrain: {path.format('day')}\nval: {path.format('night')}\ntest:"
    )
    assert content(load_dataset(tmp_path, training_split(tmp_path))) == splits["day"]
    assert content(load_dataset(tmp_path / "data.yaml", "valid")) == splits["night"]


def test_yolo_names_from_a_list_and_polygons(tmp_path):
    (write_yolo(tmp_path) / "data.yaml").unlink()
    assert load_dataset(tmp_path, None).classes == ("0", "1")
    put(tmp_path / "labels/classes.txt", "car\nperson\n")
    put(tmp_path / "labels/b_1.txt", "0 .25 .5 1 .75 .5 1")
    assert content(load_dataset(tmp_path, None)) == TRUTH


def test_coco_splits_may_share_file_names_and_hold_crowds(tmp_path):
    write_coco(tmp_path, {"a": TRUTH["a_1"]}, "train2017")
    write_coco(tmp_path, {"a": []}, "val2017")
    document = coco_document({"a": TRUTH["a_1"]})
    document["annotations"][1]["iscrowd"] = 1
    put(tmp_path / "annotations/instances_val2017.json", json.dumps(document))
    assert content(load_dataset(tmp_path, "train")) == {"a": TRUTH["a_1"]}
    (sample,) = load_dataset(tmp_path, "val2017").samples
    assert sample.image.parent.name == "val2017" and len(sample.labels.xyxy) == 1
    assert sample.crowd_ids == (1,) and sample.labels.ignored_xyxy.tolist() == [[100, 20, 120, 70]]


def test_kitti_as_downloaded(tmp_path):
    kinds = "Car Van Truck Pedestrian Person_sitting Cyclist Tram Misc DontCare"
    for index in range(8):
        put_picture(tmp_path / f"data_object_image_2/training/image_2/{index:06}.png", hw=(375, 1242))
        put_picture(tmp_path / f"data_object_image_2/testing/image_2/{index:06}.png")
        lines = "".join(kitti_line(kind, 1, 2, 30, 40) for kind in kinds.split())
        put(tmp_path / f"data_object_label_2/training/label_2/{index:06}.txt", lines)
    whole = load_dataset(tmp_path, None)
    assert whole.classes == ("car", "person", "rider") and len(whole.samples) == 8
    assert whole.samples[0].labels.class_ids.tolist() == [0, 0, 0, 1, 1, 2]
    assert len(whole.samples[0].labels.ignored_xyxy) == 1
    assert 0 < len(load_dataset(tmp_path, training_split(tmp_path)).samples) < 8
    assert load_dataset(tmp_path, None, {"truck": "truck", "rider": "person"}).classes == ("car", "truck", "person")


def test_kitti_layout_with_other_classes(tmp_path):
    put(write_kitti(tmp_path) / "training/label_2/b_2.txt", kitti_line("Cone", 1, 2, 30, 40))
    assert load_dataset(tmp_path, None).classes == ("car", "person", "Cone")


@each_format
def test_marks_follow_pictures_and_the_fingerprint_labels_too(tmp_path, write):
    dataset = load_dataset(write(tmp_path / "here"), None)
    moved = load_dataset(shutil.copytree(tmp_path / "here", tmp_path / "there"), None, {"car": ""})
    assert count_trained(moved, "".join(picture_marks(dataset)[:3])) == 3
    assert fingerprint(load_dataset(tmp_path / "there", None)) == fingerprint(dataset) != fingerprint(moved)


def test_kitti_marks_survive_another_encoding(tmp_path):
    before = picture_marks(load_dataset(write_kitti(tmp_path), None))
    (tmp_path / "training/image_2/a_1.png").unlink()
    put_picture(tmp_path / "training/image_2/a_1.jpg")
    assert picture_marks(load_dataset(tmp_path, None)) == before


@pytest.mark.parametrize(
    ("name", "pictures", "classes"),
    [("kitti", 5127, 3), ("bdd100k", 200, 4), ("neu-det", 1260, 6), ("coco128", 128, 80)],
)
def test_real_sets_load_as_they_are(real_data, name, pictures, classes):
    dataset = load_dataset(real_data / name, training_split(real_data / name))
    assert (len(dataset.samples), len(dataset.classes)) == (pictures, classes)
