import errno
from importlib.resources import files

import can
import cantools
import msgspec
import pytest
from can.interfaces.virtual import VirtualBus
from crccheck.crc import Crc8SaeJ1850
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.outputs.samples import CAR, COLLISION, PERSON, UNRANGED, blind, open_one, seen
from vehicle_det.core.errors import ConfigError, OutputError
from vehicle_det.stream.outputs import can_layout as layout
from vehicle_det.stream.outputs.config import Can
from vehicle_det.stream.record import Hazard, Reason

SHIPPED = files("vehicle_det.stream.outputs").joinpath("vehicle_det.dbc").read_text()
DBC = cantools.database.load_string(SHIPPED, "dbc", strict=True)


class Vehicle:
    """The other end of a virtual bus."""

    def __init__(self, channel):
        self.channel, self.bus, self.sinks = channel, can.Bus(channel, "virtual", ignore_config=True), []

    def connect(self, table=None, **options):
        self.sinks.append(open_one("can", {"interface": "virtual", "channel": self.channel} | (table or {}), **options))
        return self.sinks[-1]

    def heard(self):
        frames = []
        while (frame := self.bus.recv(0)) is not None:
            assert frame.data[0] == Crc8SaeJ1850.calc(frame.arbitration_id.to_bytes(2, "little") + frame.data[1:])
            assert not frame.is_extended_id
            message = DBC.get_message_by_frame_id(frame.arbitration_id)
            values = {name: getattr(value, "name", value) for name, value in message.decode(frame.data).items()}
            frames.append({"name": message.name} | values)
        return frames


@pytest.fixture
def vehicle(request):
    vehicle = Vehicle(request.node.name)
    yield vehicle
    for sink in vehicle.sinks:
        sink.close()
    vehicle.bus.shutdown()


def holds(frame, **expected):
    return {name: frame[name] for name in expected} == pytest.approx(expected, abs=0.02)


def test_the_shipped_dbc_is_the_senders_layout():
    assert layout.dbc_text(Can().base_id, 4) == SHIPPED


def test_a_cycle_is_a_status_then_the_most_urgent_objects(vehicle):
    vehicle.connect().write(seen(0, [UNRANGED, PERSON, CAR], [COLLISION], dropped=2))
    status, car, car_box, person, _, rider, rider_box = vehicle.heard()
    assert holds(status, name="Cam0Status", State="ok", Reason="none", ObjectsSent=3, ObjectsSeen=3, Age=4, Dropped=2)
    assert holds(status, Collision="active", Crossing="clear", WarningTtc=1.9)
    assert holds(car, Index=0, TrackId=3, Range=18.2, Lateral=-0.4, Closing=9.5, Ttc=1.9, Warning="collision")
    assert holds(car_box, Class="car", Score=0.91, Left=140 / 320, Top=70 / 180, Right=200 / 320, Bottom=120 / 180)
    assert holds(person, Index=1, TrackId=45, Range=9, Closing=-1, Ttc="unknown", Warning="none")
    assert holds(rider, TrackId="unknown", Range="unknown", Lateral="unknown", Closing="unknown")
    assert holds(rider_box, Index=2, Class="rider")


def test_a_crowd_is_cut_to_the_limit_but_never_its_warned_object(vehicle):
    crowd = [msgspec.structs.replace(PERSON, track_id=index, range_m=1.0 + index) for index in range(300)]
    vehicle.connect({"max_objects": 2}).write(seen(0, crowd, [Hazard("crossing", 40, None)]))
    status, first, _, second, _ = vehicle.heard()
    assert holds(status, ObjectsSent=2, ObjectsSeen=254, Crossing="active", WarningTtc="unknown")
    assert (first["TrackId"], first["Warning"], second["TrackId"]) == (40, "crossing", 0)


@pytest.mark.parametrize("reason", Reason.__args__)
def test_blind_has_no_count_and_no_all_clear(vehicle, reason):
    vehicle.connect().write(blind(reason=reason))
    (status,) = vehicle.heard()
    assert holds(status, State="blind", Reason=reason, ObjectsSeen="unknown", ObjectsSent="unknown")
    assert holds(status, Collision="unavailable", Crossing="unavailable")


def test_an_empty_road_is_clear_only_if_warnings_are_on(vehicle):
    sink = vehicle.connect()
    sink.write(seen(0, []))
    sink.write(seen(1, [], None))
    assert [(s["ObjectsSeen"], s["Collision"]) for s in vehicle.heard()] == [(0, "clear"), (0, "unavailable")]


def test_a_warning_stands_though_its_object_is_not_among_those_reported(vehicle):
    vehicle.connect().write(seen(0, [UNRANGED], [COLLISION]))
    status, rider, _ = vehicle.heard()
    assert holds(status, Collision="active", WarningTtc=1.9, ObjectsSent=1) and rider["Warning"] == "none"


def test_zeros_read_as_blind():
    assert DBC.decode_message("Cam0Status", bytes(8))["State"] == "blind"


@pytest.mark.parametrize(
    ("live", "latency_ms", "state"), [(True, 4.0, "blind"), (False, 4.0, "ok"), (True, 60_000.0, "ok")]
)
def test_a_live_result_that_aged_in_the_queue_goes_out_as_stale(vehicle, live, latency_ms, state):
    vehicle.connect(live=live).write(seen(0, [], age_s=2, latency_ms=latency_ms))
    assert holds(vehicle.heard()[0], State=state, Reason="stale" if state == "blind" else "none")


def test_each_camera_counts_its_own_cycles_and_says_when_it_stops(vehicle):
    sink = vehicle.connect(cameras=("front", "rear"))
    for frame in range(18):
        sink.write(seen(frame, camera="rear"))
    assert [frame["Counter"] for frame in vehicle.heard()] == [cycle % 16 for cycle in range(18) for _ in range(3)]
    sink.close()
    last = [(s["name"], s["Counter"], s["State"], s["Reason"]) for s in vehicle.heard()]
    assert last == [("Cam0Status", 0, "blind", "stopped"), ("Cam1Status", 2, "blind", "stopped")]


def test_another_models_classes_do_not_borrow_the_dbcs_names(vehicle):
    users = [msgspec.structs.replace(CAR, label="bus"), PERSON]
    vehicle.connect(classes=("bus", "truck", "person")).write(seen(0, users))
    assert [frame["Class"] for frame in vehicle.heard() if "Class" in frame] == ["person", 3]


def test_identifiers_must_fit(vehicle):
    with pytest.raises(ConfigError, match="base_id"):
        vehicle.connect({"base_id": 0x7FC}, cameras="ab")


def test_a_full_queue_is_waited_for_and_a_lost_adapter_reopened(vehicle, clock, monkeypatch):
    sink, send, faults = vehicle.connect(), VirtualBus.send, [errno.ENOBUFS] * 3

    def faulty_send(bus, message, timeout):
        if faults:
            raise can.CanOperationError("Failed to transmit", faults.pop())
        send(bus, message, timeout)

    monkeypatch.setattr(VirtualBus, "send", faulty_send)
    sink.write(seen())
    assert len(vehicle.heard()) == 3
    faults.append(errno.ENODEV)
    for cause in ("Failed to transmit", "is down"):
        with pytest.raises(OutputError, match=cause):
            sink.write(seen())
    clock.now += 1
    sink.write(seen())
    assert [frame["Counter"] for frame in vehicle.heard()] == [3] * 3


@given(st.sampled_from(list(layout.MESSAGES)), st.data())
def test_any_value_decodes_to_the_nearest_in_range(name, data):
    signals = layout.MESSAGES[name][1:]
    values = {s.name: data.draw(st.floats(-60, 300) | st.floats(allow_nan=False)) for s in signals}
    message = DBC.get_message_by_name(f"Cam0{name}")
    decoded = message.decode(layout.pack(name, message.frame_id, values), decode_choices=False)
    for signal in message.signals[1:]:
        nearest = min(max(values[signal.name], signal.minimum), signal.maximum)
        assert decoded[signal.name] == pytest.approx(nearest, abs=signal.scale * 0.501)
