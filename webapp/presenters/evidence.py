"""Where a value came from, in words."""

from datetime import date, datetime

from feature_catalogue import Feature, FeatureValue, Status

STATUS_WORDS = {
    Status.RECORDED: "Recorded",
    Status.NOT_RECORDED: "Not recorded",
    Status.STALE: "Stale",
    Status.UNREADABLE: "Unreadable",
    Status.UNKNOWN: "Unknown",
    Status.ENTERED: "Entered",
}


def status_word(found: FeatureValue) -> str:
    return STATUS_WORDS[found.status]


def day(time: date) -> str:
    return f"{time.day} {time:%b %Y}"


def moment(time: datetime) -> str:
    return f"{day(time)} {time:%H:%M %Z}"


def recorded_when(feature: Feature, found: FeatureValue, at: datetime) -> str | None:
    """Measurements get their hour, in the zone of the assessment's own time."""
    if found.time is None:
        return None
    if feature.kind not in ("vital", "lab"):
        return day(found.time)
    local = found.time.astimezone(at.tzinfo)
    return f"{day(local)} {local:%H:%M}"


def evidence(feature: Feature, found: FeatureValue, at: datetime) -> list[str]:
    """The record's date, its own wording, its code, and what the mapper noted."""
    parts = [recorded_when(feature, found, at), found.wording, found.code, found.note]
    return [part for part in parts if part]
