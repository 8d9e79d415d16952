"""The live page, its data, the health check and the metrics. Nothing here changes the daemon."""

import hmac
import logging
import re
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs

import msgspec

from vehicle_det.core.errors import OutputError
from vehicle_det.stream.outputs.board import Board, View
from vehicle_det.stream.outputs.config import Http, is_loopback
from vehicle_det.stream.outputs.freshness import as_of_now
from vehicle_det.stream.outputs.metrics import CONTENT_TYPE, Metrics
from vehicle_det.stream.outputs.wording import hazard_text, most_urgent, reason_text
from vehicle_det.stream.record import Result

MAX_CONNECTIONS = 64
IDLE_S = 10
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",  # or any site that the user visits could embed the picture
    "Content-Security-Policy": (
        "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; "
        "script-src 'unsafe-inline'; frame-ancestors 'none'"
    ),
}

Reply = tuple[HTTPStatus, str, bytes]  # status, content type, body
log = logging.getLogger(__name__)


class HttpSink:
    def __init__(
        self,
        config: Http,
        cameras: Mapping[str, float],
        classes: Sequence[str],
        dropped: Callable[[], Mapping[str, int]],
        live: bool,
    ) -> None:
        self._token, self._dropped, self._live = config.token, dropped, live
        self._board = Board(cameras)
        self._metrics = Metrics(self._board, classes, dropped)
        self._page = files("vehicle_det.stream.outputs").joinpath("page.html").read_bytes()
        self._closed = False
        host = "127.0.0.1" if config.host.lower() == "localhost" else config.host
        try:
            self._server = _Server(host, config.port, self.answer)
        except OSError as error:
            raise OutputError(f"cannot serve HTTP on {host} port {config.port}: {error.strerror}") from error
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.server_address[1]}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        log.info("live page at %s%s", self.url, "?token=..." if config.token else "")

    def write(self, result: Result) -> None:
        result = as_of_now(result, self._live)
        self._board.post(result)
        self._metrics.count(result.record)

    def close(self) -> None:
        self._closed = True  # connections that are kept alive outlast the listener
        self._server.shutdown()
        self._server.server_close()

    def answer(self, target: str, host: str, authorization: str) -> Reply:
        path, _, query = target.partition("?")
        fields = {key: values[0] for key, values in parse_qs(query).items()}
        if self._token:
            offered = authorization.removeprefix("Bearer ") or fields.get("token", "")
            if not hmac.compare_digest(offered.encode(), self._token.encode()):
                return _text(HTTPStatus.UNAUTHORIZED, "add ?token=TOKEN, or the header Authorization: Bearer TOKEN")
        elif host and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            # A web site can point its own name at 127.0.0.1, and would then be let in as the same origin.
            return _text(HTTPStatus.FORBIDDEN, "without a token, this server answers only to localhost")
        if self._closed:
            return _text(HTTPStatus.SERVICE_UNAVAILABLE, "the daemon has stopped")
        return self._route(path, fields)

    def _route(self, path: str, fields: dict[str, str]) -> Reply:
        views = self._board.views()
        if path == "/":
            return HTTPStatus.OK, "text/html; charset=utf-8", self._page
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE, self._metrics.text()
        if path in ("/health", "/healthz"):
            return _health(views)
        if path == "/state":
            state = {"cameras": [_state(view) for view in views.values()], "dropped": dict(self._dropped())}
            return HTTPStatus.OK, "application/json", msgspec.json.encode(state)
        if path == "/picture" and (jpeg := self._board.picture(fields.get("camera") or next(iter(views)))):
            return HTTPStatus.OK, "image/jpeg", jpeg
        return _text(HTTPStatus.NOT_FOUND, "try /, /health, /metrics, /state or /picture?camera=NAME")


def _text(status: HTTPStatus, text: str) -> Reply:
    return status, "text/plain; charset=utf-8", f"{text}\n".encode()


def _health(views: Mapping[str, View]) -> Reply:
    records = {name: view.result.record for name, view in views.items()}
    well = all(record.status == "ok" for record in records.values())
    cameras = {name: {"status": record.status, "reason": record.reason} for name, record in records.items()}
    body = msgspec.json.encode({"status": "ok" if well else "blind", "cameras": cameras})
    return HTTPStatus.OK if well else HTTPStatus.SERVICE_UNAVAILABLE, "application/json", body


def _state(view: View) -> dict[str, object]:
    record = view.result.record
    notice = hazard_text(most_urgent(record.warnings)) if record.warnings else reason_text(record)
    return {"record": record, "serial": view.serial, "fps": round(view.fps, 1), "notice": notice}


class _Server(socketserver.ThreadingTCPServer):
    """Not `http.server`'s own, which waits for a name server as it starts."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, answer: Callable[[str, str, str], Reply]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.answer = answer
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # a viewer that leaves is no error
            log.exception("an HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    timeout = IDLE_S
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        status, kind, body = self.server.answer(
            self.path, self.headers.get("Host", ""), self.headers.get("Authorization", "")
        )
        self.send_response_only(status)
        headers = {**_HEADERS, "Content-Type": kind, "Content-Length": str(len(body))}
        if status != HTTPStatus.OK:
            headers["Connection"] = "close"
        if status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: a request line may hold the token."""
