"""Records to an MQTT broker. Only the daemon's status is retained, so no subscriber is ever handed an old road."""

import logging
import socket
import ssl
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from vehicle_det.core.errors import ConfigError, OutputError
from vehicle_det.stream.outputs.config import Mqtt
from vehicle_det.stream.outputs.freshness import as_of_now
from vehicle_det.stream.record import Result

KEEPALIVE_S = 2  # a broker sends the will after one and a half of these in silence
TIMEOUT_S = 3.0

log = logging.getLogger(__name__)


class MqttSink:
    """Connects in the background, and again for ever: a broker that is away never keeps detection from starting."""

    def __init__(self, config: Mqtt, live: bool) -> None:
        self._config, self._live = config, live
        self._port = config.port or (8883 if config.uses_tls else 1883)
        self._status_topic = f"{config.topic}/status"
        self._tried = threading.Event()
        self._trouble: str | None = None
        # With the same name after a restart, the broker sends the old session's will before the new "online".
        name = uuid.uuid5(uuid.NAMESPACE_URL, f"{socket.gethostname()}/{config.topic}").hex[:13]
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"vehicledet{name}")
        if config.uses_tls:
            client.tls_set_context(_tls_context(config))
        client.username_pw_set(config.username, config.password)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.connect_timeout = TIMEOUT_S
        client.on_socket_open = _send_at_once
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.connect_async(config.host, self._port, KEEPALIVE_S)
        client.loop_start()

    def write(self, result: Result) -> None:
        self._tried.wait(TIMEOUT_S)
        self._tried.set()
        record = as_of_now(result, self._live).record
        payload = msgspec.json.encode(msgspec.structs.asdict(record) | {"unix_time": result.unix_ns // 10**6 / 1000})
        self._publish(f"{self._config.topic}/{quote(record.camera, safe='')}/record", payload)

    def close(self) -> None:
        with suppress(OutputError):  # the connection is lost, so the broker sends the will
            self._publish(self._status_topic, b"offline", qos=1, retain=True)
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _publish(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> None:
        if self._client.is_connected() and not self._trouble:  # the trouble ends once "online" is on its way
            with suppress(RuntimeError):  # the connection was lost meanwhile
                sending = self._client.publish(topic, payload, qos, retain)
                sending.wait_for_publish(TIMEOUT_S)  # paho's own queue has no bound
                if sending.is_published():
                    return
        raise OutputError(f"cannot publish to {self._config.host}:{self._port}: {self._trouble or 'no answer'}")

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if not reason.is_failure:
            client.publish(self._status_topic, "online", qos=1, retain=True)
        self._note(str(reason) if reason.is_failure else None)

    def _on_connect_fail(self, *_: Any) -> None:
        self._note(str(sys.exc_info()[1]))  # paho calls this while it handles the error, and does not pass it

    def _on_disconnect(self, *_: Any) -> None:
        self._note(self._trouble or "the connection was lost; do `port` and `tls` match the broker?")

    def _note(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            log.warning("MQTT broker %s:%d: %s", self._config.host, self._port, trouble or "connected")
        self._trouble = trouble
        self._tried.set()


def _send_at_once(_client: Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _tls_context(config: Mqtt) -> ssl.SSLContext:
    files = (config.ca_file, config.cert_file, config.key_file)
    authority, certificate, key = (file and str(Path(file).expanduser()) for file in files)
    reading = "ca_file"
    try:
        context = ssl.create_default_context(cafile=authority)
        if certificate:
            reading = "cert_file or key_file"
            context.load_cert_chain(certificate, key, password="")  # with None, OpenSSL would ask at the terminal
    except OSError as error:
        raise ConfigError(f"cannot use outputs.mqtt.{reading}: {error}") from error
    return context
