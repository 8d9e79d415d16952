"""Against a real Mosquitto on loopback."""

import getpass
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.stream.outputs.samples import COLLISION, blind, eventually, open_one, seen
from vehicle_det.core.errors import OutputError
from vehicle_det.stream.outputs import mqtt

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto")
STATUS, RECORD = "vehicle-det/status", "vehicle-det/front/record"


class Broker:
    """One open listener for the test's own subscribers, and one with the settings under test."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            self.open_port, self.port = first.getsockname()[1], second.getsockname()[1]
        self.folder, self.process, self.clients = folder, None, []

    def start(self, settings="allow_anonymous true"):
        (self.folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nlistener {self.port} 127.0.0.1\n{settings}\n"
            f"listener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
        )
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "broker.conf"])
        eventually(self._listens)

    def _listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.open_port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def connect(self, live=False, **table):
        self.clients.append(open_one("mqtt", {"host": "127.0.0.1", "port": self.port} | table, live=live))
        return self.clients[-1]

    def subscribe(self):
        """A function that returns the next topic and payload."""
        heard, client = queue.Queue(), Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_subscribe = lambda *_: heard.put(None)
        client.on_message = lambda _client, _data, message: heard.put((message.topic, message.payload.decode()))
        client.connect("127.0.0.1", self.open_port)
        client.loop_start()
        heard.get(timeout=30)
        return lambda: heard.get(timeout=30)


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    broker.process.send_signal(signal.SIGCONT)
    for sink in broker.clients:
        sink.close()
    broker.stop()


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    paths = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names, "-out", paths[0], "-keyout", paths[1]], check=True, capture_output=True)
    return paths


def delivers(sink, result):
    try:
        sink.write(result)
    except OutputError:
        return False
    return True


def test_records_come_between_online_and_offline(broker):
    broker.start()
    heard, sink = broker.subscribe(), broker.connect()
    sink.write(seen(0, warnings=[COLLISION]))
    sink.write(blind(1))
    sink.close()
    topics, payloads = zip(*(heard() for _ in range(4)), strict=True)
    assert (topics, payloads[0], payloads[3]) == ((STATUS, RECORD, RECORD, STATUS), "online", "offline")
    busy, unseen = map(json.loads, payloads[1:3])
    assert (busy["objects"][0]["range_m"], busy["warnings"][0]["track_id"]) == (18.2, 3)
    assert busy["unix_time"] == pytest.approx(time.time(), abs=60)
    assert (unseen["status"], unseen["objects"]) == ("blind", None)


def test_a_late_subscriber_gets_the_status_and_no_old_record(broker):
    broker.start()
    early, sink = broker.subscribe(), broker.connect()
    sink.write(seen(0, []))
    assert [early()[0], early()[0]] == [STATUS, RECORD]
    late = broker.subscribe()
    sink.write(seen(1))
    assert late() == (STATUS, "online")
    assert json.loads(late()[1])["frame"] == 1


def test_a_live_result_that_aged_in_the_queue_goes_out_as_stale(broker):
    broker.start()
    heard = broker.subscribe()
    broker.connect(live=True).write(seen(0, [], age_s=2))
    record = json.loads([heard(), heard()][1][1])
    assert (record["reason"], record["objects"]) == ("stale", None)


def test_the_will_reports_a_daemon_that_was_killed(broker):
    broker.start()
    heard = broker.subscribe()
    script = f"from tests.stream.outputs.samples import *; open_one('mqtt', dict(host='127.0.0.1', port={broker.port}))"
    command = [sys.executable, "-c", f"{script}; input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=Path(__file__).parents[3]) as daemon:
        assert heard() == (STATUS, "online")
        daemon.kill()
    assert heard() == broker.subscribe()() == (STATUS, "offline")


def test_a_broker_that_is_away_is_named_and_found_when_it_comes(broker):
    sink = broker.connect()
    with pytest.raises(OutputError, match="Connection refused"):
        sink.write(seen(0))
    broker.start()
    heard = broker.subscribe()
    eventually(lambda: delivers(sink, seen(1)))
    assert heard() == (STATUS, "online")
    assert json.loads(heard()[1])["frame"] == 1
    broker.stop()
    eventually(lambda: not delivers(sink, seen(2)))
    broker.start()
    assert broker.subscribe()() == (STATUS, "online")


def test_a_stalled_broker_refuses_records_instead_of_piling_them_up(broker, monkeypatch):
    broker.start()
    sink = broker.connect()
    sink.write(seen())
    monkeypatch.setattr(mqtt, "TIMEOUT_S", 0.2)
    broker.process.send_signal(signal.SIGSTOP)
    large = seen(source="x" * 500_000)
    assert not all(delivers(sink, large) for _ in range(100))


def test_credentials_are_used_and_never_logged(broker, tmp_path, caplog):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "car", "hunter2"], check=True)
    broker.start(f"password_file {tmp_path / 'users'}")
    with pytest.raises(OutputError, match="Not authorized") as refused:
        broker.connect(username="car", password="hunter3", topic="other").write(seen())
    assert delivers(broker.connect(username="car", password="hunter2"), seen())
    assert "hunter" not in caplog.text + str(refused.value)


def test_tls_checks_the_broker_and_proves_the_client(broker, tmp_path):
    (server, server_key), (client, client_key) = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    broker.start(
        f"allow_anonymous true\ncertfile {server}\nkeyfile {server_key}\ncafile {client}\nrequire_certificate true"
    )
    with pytest.raises(OutputError, match="CERTIFICATE_VERIFY_FAILED"):
        broker.connect(tls=True, topic="untrusting").write(seen())
    with pytest.raises(OutputError, match="tls"):
        broker.connect(topic="plain").write(seen())
    heard = broker.subscribe()
    broker.connect(ca_file=server, cert_file=client, key_file=client_key).write(seen())
    assert [heard()[0], heard()[0]] == [STATUS, RECORD]
