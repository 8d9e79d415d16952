"""What holds for every recording: JSON Lines, video and MCAP."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.outputs.samples import COLLISION, FILES, blind, count_frames, open_one, record_all, seen
from vehicle_det.core.errors import OutputError
from vehicle_det.stream.outputs.disk import SafeFile

each_recording = pytest.mark.parametrize(("key", "name"), FILES.items())
each_container = pytest.mark.parametrize(
    ("key", "name"), [*FILES.items(), *(("video", f"out.{suffix}") for suffix in ("MOV", "mkv", "avi", "ts"))]
)


@pytest.fixture
def disk(monkeypatch):
    """A disk on which no file grows past `disk["room"]` bytes."""
    state, pwrite = {"room": 2**40}, os.pwrite

    def write_what_fits(descriptor, data, offset):
        if offset >= state["room"]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return pwrite(descriptor, data[: state["room"] - offset], offset)

    monkeypatch.setattr(os, "pwrite", write_what_fits)
    return state


def wait_for_syncs():
    for thread in threading.enumerate():
        if thread.name == "sync":
            thread.join()


def test_a_line_says_all_that_is_known(tmp_path):
    record_all("jsonl", tmp_path / "out.jsonl", [seen(warnings=[COLLISION]), seen(1, []), blind(2)])
    busy, empty, unseen = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [busy["objects"][0][key] for key in ("track_id", "range_m", "ttc_s")] == [3, 18.2, 1.9]
    assert busy["warnings"] == [{"kind": "collision", "track_id": 3, "ttc_s": 1.9}]
    assert (empty["status"], empty["objects"]) == ("ok", [])
    assert (unseen["status"], unseen["reason"], unseen["objects"]) == ("blind", "no_signal", None)


def test_standard_output_gets_each_line_at_once(capfd):
    sink = open_one("jsonl", "-")
    sink.write(seen(7))
    assert json.loads(capfd.readouterr().out)["frame"] == 7
    sink.close()
    assert not sys.stdout.closed


def test_a_named_pipe_opens_before_its_reader_comes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    sink = open_one("jsonl", str(tmp_path / "pipe"))
    writer = threading.Thread(target=lambda: (sink.write(seen(7)), sink.close()))
    writer.start()
    assert json.loads((tmp_path / "pipe").read_text())["frame"] == 7
    writer.join()


@each_container
def test_a_plain_path_gives_that_file_whole_however_long_the_run(tmp_path, clock, key, name):
    sink = open_one(key, str(tmp_path / "new" / name))
    for frame in range(20):
        clock.now += 3600
        sink.write(blind(frame) if frame % 7 == 0 else seen(frame))
    sink.close()
    assert [path.name for path in (tmp_path / "new").iterdir()] == [name]
    assert count_frames(tmp_path / "new" / name) == 20


@each_recording
def test_a_file_is_replaced_only_when_asked(tmp_path, key, name):
    record_all(key, tmp_path / name, map(seen, range(9)))
    with pytest.raises(OutputError, match="--overwrite"):
        open_one(key, str(tmp_path / name))
    record_all(key, tmp_path / name, map(seen, range(2)), overwrite=True)
    assert count_frames(tmp_path / name) == 2


def test_a_file_that_appears_after_the_check_is_kept(tmp_path):
    sink = open_one("jsonl", str(tmp_path / "out.jsonl"))
    (tmp_path / "out.jsonl").write_text("mine")
    with pytest.raises(OutputError, match="File exists"):
        sink.write(seen())
    assert (tmp_path / "out.jsonl").read_text() == "mine"


@each_recording
@pytest.mark.parametrize("rotating", [False, True])
def test_a_service_restarts_and_keeps_its_earlier_recordings(tmp_path, key, name, rotating):
    target = {"path": str(tmp_path / name)} if rotating else tmp_path / name
    for frames in (2, 3, 4):
        record_all(key, target, map(seen, range(frames)), live=True)
    assert sorted(map(count_frames, tmp_path.iterdir())) == [2, 3, 4]


@each_recording
def test_rotation_loses_no_frame(tmp_path, clock, key, name):
    sink = open_one(key, {"path": str(tmp_path / name), "rotate_minutes": 1})
    for frame in range(25):
        sink.write(seen(frame))
        clock.now += 6
    sink.close()
    assert [count_frames(path) for path in sorted(tmp_path.iterdir())] == [10, 10, 5]


def test_the_cap_deletes_the_oldest_of_its_own_files_and_nothing_else(tmp_path):
    stamp = "20990101T000000Z"
    others = [
        "o[u]t.jsonl",
        "o[u]t.1.jsonl",
        f"out.000001-{stamp}.jsonl",
        f"o[u]t.000001-{stamp}.mp4",
        f"o[u]t.000001-{stamp} (copy).jsonl",
    ]
    for name in others:
        (tmp_path / name).write_bytes(bytes(2_000_000))
    (tmp_path / f"o[u]t.000002-{stamp}.jsonl").symlink_to(others[0])
    foreign = set(tmp_path.iterdir())
    for run in range(2):
        sink = open_one("jsonl", {"path": str(tmp_path / "o[u]t.jsonl"), "cap_mb": 1})
        for frame in range(run * 100, run * 100 + 100):
            sink.write(seen(frame, size_hw=(9, 16), source="x" * 10_000))
            assert sum(path.stat().st_size for path in set(tmp_path.iterdir()) - foreign) <= 1_000_000
        sink.close()
    assert foreign <= set(tmp_path.iterdir())
    lines = [line for path in sorted(set(tmp_path.iterdir()) - foreign) for line in path.read_text().splitlines()]
    assert len(lines) > 80
    assert [json.loads(line)["frame"] for line in lines] == list(range(200 - len(lines), 200))


def test_cameras_share_the_cap_on_video(tmp_path):
    results = (seen(frame // 2, camera="ab"[frame % 2], size_hw=(360, 640)) for frame in range(400))
    record_all("video", {"path": str(tmp_path / "out.mp4"), "cap_mb": 1}, results, cameras="ab")
    assert 600_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1_000_000
    assert {path.name[:5] for path in tmp_path.iterdir()} == {"out-a", "out-b"}
    assert not list(tmp_path.glob("*.000001-*"))


@each_container
def test_a_power_cut_at_any_moment_costs_under_a_second(tmp_path, clock, monkeypatch, key, name):
    """Only what was synced counts as stored."""
    path, synced = tmp_path / name, []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(path.read_bytes()))
    sink, stored = open_one(key, str(path)), {}
    for frame in range(75):
        sink.write(seen(frame) if frame < 20 else blind(frame))  # a still picture fills no buffer
        wait_for_syncs()
        clock.now += 1 / 30
        if frame >= 30:
            if synced[-1] not in stored:
                path.with_stem("cut").write_bytes(synced[-1])
                stored[synced[-1]] = count_frames(path.with_stem("cut"))
            assert stored[synced[-1]] > frame - 24
    sink.close()


def test_a_slow_sync_holds_up_no_record_and_a_failed_one_is_reported(tmp_path, clock, monkeypatch):
    sink, released = open_one("jsonl", str(tmp_path / "out.jsonl")), threading.Event()
    sink.write(seen())

    def failing_sync(_):
        assert released.wait(30)
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", failing_sync)
    for frame in range(1, 5):
        clock.now += 1
        sink.write(seen(frame))
    assert count_frames(tmp_path / "out.jsonl") == 5
    released.set()
    with pytest.raises(OutputError, match="Input/output error"):
        sink.close()


def test_recordings_open_after_kill_9(tmp_path):
    script = """
import os, sys, time
from tests.stream.outputs.samples import FILES, open_all, seen
sinks = open_all({key: f"{sys.argv[1]}/{name}" for key, name in FILES.items()})
for frame in range(45):
    for sink in sinks.values():
        sink.write(seen(frame))
    time.sleep(1 / 30)
os.kill(os.getpid(), 9)
"""
    ended = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[3], check=False)
    assert ended.returncode == -signal.SIGKILL
    jsonl, video, mcap = (count_frames(tmp_path / name) for name in FILES.values())
    assert jsonl == 45
    assert min(video, mcap) >= 30


@each_recording
@pytest.mark.parametrize("frames_before", [0, 30])
def test_a_full_disk_is_named_and_leaves_a_file_that_opens_and_goes_on(tmp_path, clock, disk, key, name, frames_before):
    path = tmp_path / name
    sink, refused = open_one(key, str(path)), 0
    for frame in range(90):
        if frame == frames_before:
            disk["room"] = path.stat().st_size + 50 if frames_before else 0
        if frame == 60:
            assert not frames_before or count_frames(path) >= 15
            disk["room"] = 2**40
        try:
            sink.write(seen(frame))
        except OutputError as error:
            assert str(error) == f"cannot write {path}: No space left on device"
            refused += 1
        clock.now += 1 / 30
    sink.close()
    assert refused > 10
    assert count_frames(path) == 90 - refused + 1  # the first to be refused had been kept waiting


@each_recording
def test_a_run_that_ends_on_a_full_disk_says_so(tmp_path, clock, disk, key, name):
    sink = open_one(key, str(tmp_path / name))
    for frame in range(30):
        sink.write(seen(frame))
        clock.now += 1 / 30
    disk["room"] = (tmp_path / name).stat().st_size
    with suppress(OutputError):
        sink.write(seen(30))
    with pytest.raises(OutputError, match="No space"):
        sink.close()
    assert count_frames(tmp_path / name) >= 15


@given(st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=20), st.booleans()), max_size=12))
def test_a_safe_file_stores_what_a_plain_one_would(tmp_path_factory, steps):
    path, plain = tmp_path_factory.getbasetemp() / "safe", io.BytesIO()
    safe = SafeFile(path, overwrite=True)
    for place, data, commit in steps:
        for file in (safe, plain):
            file.seek(round(place * file.seek(0, os.SEEK_END)))
            file.write(data)
        if commit:
            safe.commit()
    safe.close()
    assert path.read_bytes() == plain.getvalue()
