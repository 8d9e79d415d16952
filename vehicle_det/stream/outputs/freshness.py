"""A result that was true when it was made may be too old by the time that an output gets to it."""

import time

import msgspec

from vehicle_det.stream.record import Record, Result

MAX_AGE_MS = 500
MAX_WAIT_MS = 100


def age_ms(result: Result) -> float:
    return max(result.record.latency_ms, (time.time_ns() - result.unix_ns) / 1e6)


def as_stale(record: Record) -> Record:
    if record.status == "blind":
        return record
    return msgspec.structs.replace(record, status="blind", reason="stale", objects=None, warnings=None)


def as_of_now(result: Result, live: bool) -> Result:
    """Blind if it has grown old while it waited. The age at which it was made is the daemon's to judge."""
    if live and age_ms(result) > max(MAX_AGE_MS, result.record.latency_ms + MAX_WAIT_MS):
        return Result(as_stale(result.record), result.bgr, result.unix_ns)
    return result
