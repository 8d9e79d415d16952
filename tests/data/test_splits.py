import cv2
import pytest

from tests.data.folders import TRUTH, WRITERS, content, put, put_picture, write_voc, write_yolo
from vehicle_det.core.errors import DataError
from vehicle_det.data.formats import load_dataset, training_split
from vehicle_det.data.kitti_tables import drive_table, shipped_lists

CLIPS = {f"{clip}_{frame}": TRUTH["a_1"] for clip in "abcde" for frame in range(8, 12)}


def names(root, split):
    return set(content(load_dataset(root, split)))


@pytest.mark.parametrize("write", WRITERS)
def test_the_default_split_shares_no_clip_and_overwrites_nothing(tmp_path, write, cli):
    assert training_split(write(tmp_path, CLIPS)) is None
    assert cli("data", "split", tmp_path)[0] == 0
    train, val = names(tmp_path, training_split(tmp_path)), names(tmp_path, "val")
    assert train | val == set(CLIPS) and len(val) == 4 and len({name[0] for name in val}) == 1
    status, _, error = cli("data", "split", tmp_path, "--seed", 1)
    assert status == 1 and "--overwrite" in error and names(tmp_path, "val") == val


def test_two_lists_that_are_one_file_are_refused(tmp_path, cli):
    assert cli("data", "split", write_voc(tmp_path, CLIPS))[0] == 0
    before = (val := next(tmp_path.rglob("val.txt"))).read_text()
    val.with_stem("test").symlink_to(val.name)
    status, _, error = cli("data", "split", tmp_path, "--by", "frame", "--ratio", "6:2:2", "--overwrite")
    assert (status, "one file" in error, val.read_text()) == (1, True, before)


def test_the_papers_split_is_called_leaky(tmp_path, cli):
    _, out, _ = cli("data", "split", write_voc(tmp_path, CLIPS), "--by", "frame", "--ratio", "8:1:1")
    assert "leaky" in out and [len(names(tmp_path, each)) for each in ("train", "val", "test")] == [16, 2, 2]


def test_one_clip_is_cut_in_order(tmp_path, cli):
    _, out, _ = cli("data", "split", write_yolo(tmp_path, {f"frame{n}": TRUTH["a_1"] for n in range(1, 11)}))
    assert "cut in order" in out and names(tmp_path, "val") == {"frame9", "frame10"}


def test_no_class_vanishes_from_training(tmp_path, cli):
    truth = {f"{box[0]}_{n}": [box] for box in TRUTH["a_1"] for n in range(5)}
    truth["car_0"] = truth["person_0"] = TRUTH["a_1"]  # one stray picture of a class is not enough to learn it
    cli("data", "split", write_voc(tmp_path, truth))
    assert names(tmp_path, "val") == {"car_4", "person_4"}


def test_a_pattern_names_the_clips(tmp_path, cli):
    cli("data", "split", "--data", write_yolo(tmp_path, CLIPS), "--clip", r"_(\d+)", "--ratio", "3:1")
    assert len({name[2:] for name in names(tmp_path, "val")}) == 1


def test_a_test_split_stays_out_of_new_splits(tmp_path, cli):
    put(write_yolo(tmp_path, CLIPS) / "ImageSets/test.txt", "a_8\nb_8\n")
    cli("data", "split", tmp_path)
    assert names(tmp_path, "train") | names(tmp_path, "val") == set(CLIPS) - {"a_8", "b_8"}


@pytest.mark.parametrize("more", [{}, {"trainval": "\n".join(TRUTH)}, {"train": "\n".join(TRUTH), "car_val": "a_1 -1"}])
def test_training_never_takes_validation_pictures(tmp_path, more):
    for name, text in ({"val": "b_1\nb_2"} | more).items():
        put(write_voc(tmp_path) / f"ImageSets/Main/{name}.txt", text)
    assert names(tmp_path, training_split(tmp_path)) == {"a_1", "a_2"}


def test_a_set_that_is_all_validation_has_nothing_to_train_on(tmp_path):
    with pytest.raises(DataError, match="no split 'train', only: val"):
        load_dataset(write_yolo(tmp_path, split="val"), training_split(tmp_path))


@pytest.mark.parametrize("arguments", [("--ratio", "8:0"), ("--ratio", "nan:1"), ("--clip", "("), ("--clip", "zz")])
def test_bad_options_write_nothing(tmp_path, cli, arguments):
    status, _, error = cli("data", "split", write_yolo(tmp_path), *arguments)
    assert status == 1 and arguments[0] in error and not (tmp_path / "ImageSets").exists()


def test_the_shipped_tables_keep_new_drives_apart():
    drives = drive_table()
    lists = {name: set(path.read_text().split()) for name, path in shipped_lists().items()}
    assert len(drives) == 7481 and lists["train_4000"] < lists["train"] and not lists["train"] & lists["val_frames"]
    assert not {drives[each] for each in lists["train"]} & {drives[each] for each in lists["val_drives"]}


def test_check_finds_a_resized_copy_and_draws_a_sheet(tmp_path, cli):
    root = write_yolo(tmp_path / "set", split="train")
    write_yolo(root, {"copy": TRUTH["a_1"], "new": []}, "val")
    put_picture(root / "images/val/copy.jpg", seed=2, hw=(120, 240))
    put_picture(root / "images/val/new.jpg", seed=99)
    status, out, _ = cli("data", "check", root, "--sheet", tmp_path / "sheet.png")
    assert (
        status == 0 and "val (leaky): of 2 pictures, 1 have" in out and "copy.jpg is like images/train/b_1.jpg" in out
    )
    assert ["boxes", "6", "4", "2"] in [line.split() for line in out.splitlines()]
    assert cv2.imread(str(tmp_path / "sheet.png")).std() > 30


def test_check_lists_every_error(tmp_path, cli):
    put(write_yolo(tmp_path) / "labels/a_1.txt", "7 .5 .5 .1 .1\n0 .5 .5 -.1 .1\n")
    (tmp_path / "images/b_1.jpg").write_bytes(put_picture(tmp_path / ".whole.png").read_bytes()[:200])
    status, out, _ = cli("data", "check", tmp_path)
    assert status == 1 and all(each in out for each in ("errors: 3", "a_1.txt:1", "a_1.txt:2", "b_1.jpg"))
