"""How records are put to people, on the video and on the live page."""

from vehicle_det.stream.record import Hazard, Record, RoadUser

REASONS = {
    "no_signal": "No signal from the camera",
    "hung": "The camera has stopped answering",
    "frozen": "The picture is frozen or looping",
    "covered": "The lens is covered",
    "dazzled": "The lens is dazzled",
    "stale": "The newest result is too old",
    "fault": "The detector has failed",
    "unreadable": "The picture cannot be read",
}
_HAZARDS = {"collision": "COLLISION WARNING", "crossing": "CROSSING AHEAD"}
_SHOWN_TTC_S = 10  # longer times are mostly noise, and clutter the picture


def reason_text(record: Record) -> str:
    return REASONS.get(record.reason or "", record.reason or "")


def hazard_text(hazard: Hazard) -> str:
    return _HAZARDS[hazard.kind] + ("" if hazard.ttc_s is None else f"   {hazard.ttc_s:.1f} s")


def caption(user: RoadUser, hazard: Hazard | None = None) -> str:
    """A warned object shows its warning's time, so that it agrees with the banner."""
    ttc_s = user.ttc_s if hazard is None or hazard.ttc_s is None else hazard.ttc_s
    parts = [f"{user.label} {user.score:.0%}" if user.track_id is None else f"{user.label} #{user.track_id}"]
    if user.range_m is not None:
        parts.append(f"{user.range_m:.{1 if user.range_m < 10 else 0}f} m")
    if ttc_s is not None and ttc_s < _SHOWN_TTC_S:
        parts.append(f"{ttc_s:.1f} s")
    return "  ".join(parts)


def most_urgent(hazards: list[Hazard]) -> Hazard:
    return min(hazards, key=lambda hazard: (hazard.ttc_s is None, hazard.ttc_s or 0))
