import json
import math

import cv2
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from tests.stream.outputs.samples import CAR, COLLISION, UNRANGED, blind, open_one, read_bag, record_all, seen


@pytest.fixture(scope="module")
def results():
    return [seen(0, [CAR, UNRANGED], [COLLISION]), seen(1, []), blind(2, "covered"), blind(3)]


@pytest.fixture(scope="module")
def path(tmp_path_factory, results):
    path = tmp_path_factory.mktemp("bag") / "out.mcap"
    record_all("mcap", path, results)
    return path


def test_detections_carry_box_track_and_position(path, results):
    found = read_bag(path)["/front/detections"][0]
    assert (found.header.stamp.sec, found.header.stamp.nanosec) == divmod(results[0].unix_ns, 10**9)
    car, rider = found.detections
    box, (guess,) = car.bbox, car.results
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (170, 95, 60, 50)
    assert (car.id, guess.hypothesis.class_id, guess.hypothesis.score) == ("3", "car", 0.91)
    assert (guess.pose.pose.position.x, guess.pose.pose.position.z, guess.pose.pose.orientation.w) == (-0.4, 18.2, 1)
    assert rider.id == "" and math.isnan(rider.results[0].pose.pose.position.z)


def test_blind_is_an_error_and_never_an_empty_array(path):
    topics = read_bag(path)
    assert [len(found.detections) for found in topics["/front/detections"]] == [2, 0]
    states = [(message.status[0].level, message.status[0].message) for message in topics["/diagnostics"]]
    assert states == [(1, "collision"), (0, "ok"), (2, "blind: covered"), (2, "blind: no_signal")]
    records = [json.loads(message.data) for message in topics["/front/record"]]
    assert [record["warnings"] and record["warnings"][0]["ttc_s"] for record in records] == [1.9, [], None, None]


def test_pictures_are_the_cameras_own(path, results):
    for message, result in zip(read_bag(path)["/front/image/compressed"], results[:3], strict=True):
        assert cv2.absdiff(cv2.imdecode(message.data, cv2.IMREAD_COLOR), result.bgr).mean() < 1


def test_standard_types_are_those_of_ros(path):
    humble = get_typestore(Stores.ROS2_HUMBLE).fielddefs
    with AnyReader([path]) as reader:
        ours = {name: fields for name, fields in reader.typestore.fielddefs.items() if "vision_msgs" not in name}
    assert len(ours) >= 11
    assert ours == {name: humble[name] for name in ours}


def test_a_finished_file_has_an_index_and_right_checksums(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().chunk_indexes
        assert len(list(reader.iter_messages())) == reader.get_summary().statistics.message_count == 13


def test_an_unfinished_file_opens_though_cameras_and_clock_are_out_of_order(tmp_path, clock):
    sink = open_one("mcap", str(tmp_path / "out.mcap"), cameras=("front", "2nd cam"))
    for result in (seen(0), seen(0, camera="2nd cam", age_s=3600), seen(1)):
        clock.now += 1
        sink.write(result)
    topics = read_bag(tmp_path / "out.mcap")
    assert (len(topics["/front/detections"]), len(topics["/cam2nd_cam/detections"])) == (2, 1)
    with (tmp_path / "out.mcap").open("rb") as file:
        assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == 12
    sink.close()
