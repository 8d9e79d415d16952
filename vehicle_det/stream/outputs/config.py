"""The `[outputs]` table of the daemon's config. Every output is off until it is named."""

import ipaddress
import re
from typing import Annotated

import msgspec
from msgspec import Meta

Text = Annotated[str, Meta(min_length=1, max_length=4096)]
Port = Annotated[int, Meta(ge=1, le=65535)]

MIN_TOKEN_LENGTH = 16
_SECRETS = ("password", "token")


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in self.__struct_fields__ if name not in _SECRETS)
        return f"{type(self).__name__}({', '.join(shown)})"


class Rotating(_Table, frozen=True):
    """A recording kept as numbered files beside `path`. A restart goes on with the next number."""

    path: Text
    rotate_minutes: Annotated[float, Meta(gt=0, le=100_000)] = 10
    cap_mb: Annotated[float, Meta(ge=1, le=1e9)] | None = None  # the oldest files are deleted to stay under it

    def __post_init__(self) -> None:
        if self.path == "-":
            raise ValueError("`path` must name a file: standard output cannot rotate")


class Can(_Table, frozen=True):
    channel: Text = "can0"
    interface: Text = "socketcan"
    bitrate: Annotated[int, Meta(ge=10_000, le=1_000_000)] = 500_000  # SocketCAN takes it from `ip link` instead
    base_id: Annotated[int, Meta(ge=0, le=0x7FC)] = 0x500
    max_objects: Annotated[int, Meta(ge=0, le=16)] = 8


class Mqtt(_Table, frozen=True):
    host: Text = "localhost"
    port: Port | None = None  # 8883 with TLS, 1883 without
    topic: Text = "vehicle-det"
    username: Text | None = None
    password: Text | None = None
    tls: bool | None = None  # on, unless the broker is on this machine and no certificate is named
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None

    def __post_init__(self) -> None:
        _check_host(self.host)
        if re.search(r"[+#\0]|^\$|/$", self.topic):
            raise ValueError("`topic` cannot hold + or #, start with $ or end with /")
        if self.password and not self.username:
            raise ValueError("`password` needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("`ca_file` and `cert_file` have no use with `tls = false`")

    @property
    def uses_tls(self) -> bool:
        implied = bool(self.ca_file or self.cert_file) or not is_loopback(self.host)
        return implied if self.tls is None else self.tls


class Http(_Table, frozen=True):
    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8080  # 0 takes a free one
    token: str | None = None

    def __post_init__(self) -> None:
        _check_host(self.host)
        if self.token is None and not is_loopback(self.host):
            raise ValueError(f"`host` {self.host} is not loopback, so it needs a `token`")
        if self.token is not None and not re.fullmatch(rf"[\w.~-]{{{MIN_TOKEN_LENGTH},256}}", self.token, re.ASCII):
            raise ValueError(f"`token` must be {MIN_TOKEN_LENGTH} to 256 letters, digits or . _ ~ -")


class Outputs(_Table, frozen=True):
    """A plain path gives exactly that file, whole. Only a `Rotating` table splits or deletes anything."""

    jsonl: Text | Rotating | None = None  # "-" is standard output
    video: Text | Rotating | None = None
    mcap: Text | Rotating | None = None
    can: Can | None = None
    mqtt: Mqtt | None = None
    http: Http | None = None


def is_loopback(host: str) -> bool:
    """By its spelling alone, so that no name server decides it."""
    address = _address(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _check_host(host: str) -> None:
    # The value is not quoted: a URL in its place may hold a password.
    if _address(host) is None and not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host):
        raise ValueError("`host` must be a bare name or address, with no scheme, user or port")
