"""TensorRT's bindings. They fail by returning None or False, and tell only their logger why."""

import logging
from collections import deque
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from vehicle_det.core.errors import ModelError
from vehicle_det.infer import board

OLDEST_MAJOR = 10  # strongly typed networks
KEPT_MESSAGES = 3

T = TypeVar("T")
log = logging.getLogger(__name__)


class TensorRtError(ModelError):
    """A step that TensorRT refused."""


class Library:
    """`trt` is the module: `tensorrt`, or its sibling `tensorrt_rtx`."""

    def __init__(self, trt: Any) -> None:
        self.trt = trt
        self.version: str = trt.__version__
        self._errors: deque[str] = deque(maxlen=KEPT_MESSAGES)
        self.logger = _logger(trt, self._errors)

    def construct(self, kind: Any) -> Any:
        """A builder or a runtime, or None."""
        try:
            return kind(self.logger)
        except TypeError:  # "factory function returned nullptr"
            return None

    def need(self, result: T | None, step: str) -> T:
        """The result of a step, unless it is None or False."""
        reasons = list(self._errors)
        self._errors.clear()
        if result is None or result is False:
            raise TensorRtError(f"TensorRT {self.version} could not {step}: {'; '.join(reasons) or 'no reason given'}")
        return result


@cache  # TensorRT keeps the first logger that it is given for the life of the process
def load_library() -> Library:
    try:
        trt = import_module("tensorrt")
    except (ImportError, OSError) as error:
        raise TensorRtError(f"TensorRT does not load ({error}); {_remedy(error)}") from error
    if int(trt.__version__.partition(".")[0]) < OLDEST_MAJOR:
        raise TensorRtError(f"TensorRT {trt.__version__} is too old; install 10 or later, as in JetPack 6.1 and later")
    return Library(trt)


def _remedy(error: Exception) -> str:
    if not board.is_jetson():
        return "run `pip install tensorrt`"
    if "libnvdla_compiler" in str(error):  # TensorRT links to it, and some images of JetPack 6 leave it out
        return "run `sudo apt install nvidia-l4t-dla-compiler`"
    return "run `sudo apt install nvidia-jetpack`, and use a venv made with --system-site-packages"


def _logger(trt: Any, errors: deque[str]) -> Any:
    """Its own logger would print to standard output, where the records go."""
    severities = trt.ILogger.Severity

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        def log(self, severity: Any, message: str) -> None:
            if severity in (severities.INTERNAL_ERROR, severities.ERROR):
                errors.append(" ".join(message.split()))
            log.log(logging.WARNING if severity == severities.WARNING else logging.DEBUG, "TensorRT: %s", message)

    return Logger()
