"""Keeping the passwords in a camera's address out of logs, records and pages."""

import os
import re

# Up to the last @, since people type @, / and spaces into passwords without escaping them.
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^/]*:.*|[^/]*)@|(?:^(?!gst:)|(?<=/))[^/:]*:(?!/).*@", re.DOTALL)
_NAMED_SECRET = re.compile(r"""(?i)((?:pass|pw|token|key|secret|auth|sig)[\w-]*\s*=\s*)("(?:\\.|[^"])*"|[^&\s]*)""")


def without_secrets(address: str) -> str:
    return printable(_NAMED_SECRET.sub(r"\1***", _USER_AND_PASSWORD.sub("", address)))


def printable(name: str | os.PathLike[str]) -> str:
    """A file's name may be any bytes, but a record is UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")
