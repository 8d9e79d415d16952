import os
import socket
import subprocess
import sys

import msgspec
import pytest

from tests.stream.outputs.samples import FILES, open_all, open_one
from vehicle_det.core.errors import OutputError, VehicleDetError
from vehicle_det.stream.outputs.config import Http, Mqtt, Outputs


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"jsnol": "a"}, "jsnol"),
        ({"jsonl": ""}, "jsonl"),
        ({"jsonl": {"path": "-"}}, "path"),
        ({"video": {"path": "a.mp4", "cap_gb": 1}}, "cap_gb"),
        ({"video": {"path": "a.mp4", "cap_mb": 0}}, "cap_mb"),
        ({"mcap": {"path": "a.mcap", "rotate_minutes": float("nan")}}, "rotate_minutes"),
        ({"can": {"base_id": 0x800}}, "base_id"),
        ({"can": {"max_objects": 17}}, "max_objects"),
        ({"mqtt": {"topic": "a/#"}}, "topic"),
        ({"mqtt": {"password": "x"}}, "username"),
        ({"mqtt": {"key_file": "k"}}, "cert_file"),
        ({"mqtt": {"tls": False, "ca_file": "c"}}, "ca_file"),
        ({"http": {"port": 70000}}, "port"),
        ({"http": {"host": "localhost:80"}}, "host"),
        ({"http": {"token": "short"}}, "token"),
    ],
)
def test_a_wrong_value_is_refused_by_name(table, named):
    with pytest.raises(msgspec.ValidationError, match=named):
        msgspec.convert(table, Outputs)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "car.example", "127.0.0.1.example", "0"])
def test_an_address_beyond_loopback_needs_a_token(host):
    with pytest.raises(ValueError, match="needs a `token`"):
        Http(host=host)
    assert Http(host=host, token="t" * 16).host == host


def test_defaults_are_off_and_on_loopback():
    assert open_all({}) == {}
    assert Http().host == "127.0.0.1"


def test_a_broker_elsewhere_gets_tls_unless_told_otherwise():
    assert Mqtt(host="broker.example").uses_tls
    assert not Mqtt(host="broker.example", tls=False).uses_tls
    assert not Mqtt().uses_tls


def test_secrets_are_never_shown():
    assert "hunter2" not in repr(Outputs(mqtt=Mqtt(username="u", password="hunter2"), http=Http(token="hunter2" * 3)))
    with pytest.raises(msgspec.ValidationError, match="host") as refused:
        msgspec.convert({"mqtt": {"host": "mqtt://u:hunter2@localhost"}}, Outputs)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"video": "out.gif"}, "must end in one of .mp4"),
        ({"video": "-"}, "needs a file's name"),
        ({"mcap": "new/"}, "needs a file's name"),
        ({"mcap": "./deep/../deep/first.jsonl"}, "both name"),
        ({"mcap": "folder"}, "is a folder"),
        ({"mcap": "pipe"}, "is a pipe"),
        ({"mcap": "kept/out.mcap"}, "Not a directory"),
        ({"mcap": "kept"}, "--overwrite"),
        ({"can": {"interface": "sockcan"}}, "outputs.can.interface"),
        ({"mqtt": {"ca_file": "absent.pem"}}, "outputs.mqtt.ca_file"),
        ({"mqtt": {"cert_file": "kept"}}, "outputs.mqtt.cert_file"),
    ],
)
def test_one_bad_output_leaves_nothing_behind(tmp_path, monkeypatch, table, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "kept").write_text("mine")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(VehicleDetError, match=cause):
        open_all({"jsonl": "deep/first.jsonl"} | table)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "kept", "pipe"]
    assert (tmp_path / "kept").read_text() == "mine"


def test_a_port_is_named_when_taken_and_given_back_after_a_failure():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OutputError, match=f"port {port}: Address already in use"):
            open_one("http", {"port": port})
    with pytest.raises(VehicleDetError, match="interface"):
        open_all({"http": {"port": port}, "can": {"interface": "none"}})
    open_one("http", {"port": port}).close()


@pytest.mark.parametrize(
    ("key", "value", "module", "library"),
    [
        ("can", {"interface": "virtual"}, "can_bus", "can"),
        ("mqtt", {}, "mqtt", "paho.mqtt.client"),
        ("mcap", "out.mcap", "mcap_file", "mcap.writer"),
        ("http", {"port": 0}, "metrics", "prometheus_client"),
    ],
)
def test_a_missing_library_names_its_extra(monkeypatch, key, value, module, library):
    for name in (module, "http_server"):
        monkeypatch.delitem(sys.modules, f"vehicle_det.stream.outputs.{name}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(OutputError, match=rf"vehicle-det\[{key}\]"):
        open_one(key, value)


def test_json_lines_import_no_other_outputs_library():
    script = (
        "import sys; from vehicle_det.stream.outputs import config, opening;"
        "opening.open_sinks(config.Outputs(jsonl='-'), {'a': 30}, [], False, dict);"
        "print(sys.modules.keys() & {'av', 'can', 'paho', 'mcap', 'prometheus_client', 'http.server'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_run_that_ends_before_its_first_result_keeps_what_it_would_overwrite(tmp_path):
    for name in FILES.values():
        (tmp_path / name).write_text("earlier")
    for sink in open_all({key: str(tmp_path / name) for key, name in FILES.items()}, overwrite=True).values():
        sink.close()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 3
