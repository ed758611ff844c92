"""FHIR's data types, read from raw JSON."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from fhir_mapping.chart import UNDATED

Json = dict[str, Any]

# What reading a resource of the wrong shape raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)

# De-identified dates run past 2200. Dates outside these years, such as 9999, are placeholders.
YEARS = range(1850, 2500)
_LONGEST_WORDING = 200
_WHOLE_DAY = timedelta(days=1, seconds=-1)
_TO_A_DATE = {len("2020"): "-01-01", len("2020-03"): "-01"}
_REFERENCE = re.compile(r"(?:^urn:uuid:|(?:^|/)(\w+)/)([^/]+)(?:/_history/[^/]+)?$")


class Moment(NamedTuple):
    """The start of what a FHIR date or time covers."""

    time: datetime
    precision: Literal["none", "year", "month", "day", "clock", "instant"]

    @property
    def zoneless(self) -> bool:
        return self.precision not in ("none", "instant")

    @property
    def end(self) -> datetime:
        """As the end of a period, a date includes its day."""
        return self.time + _WHOLE_DAY if self.precision == "day" else self.time


@lru_cache(maxsize=64)
def _shared(zone: tzinfo) -> tzinfo:
    return zone


@lru_cache(maxsize=4096)
def _moment(text: str) -> Moment | None:
    try:
        time = datetime.fromisoformat(text + _TO_A_DATE.get(len(text), ""))
    except ValueError:
        return None
    if time.year not in YEARS:
        return None
    if time.tzinfo:
        # With one object for each zone, times compare and pickle several times as fast.
        zone = _shared(time.tzinfo)
        return Moment(datetime.combine(time, time.time(), zone), "instant")
    time = time.replace(tzinfo=UTC)
    if len(text) > 10:
        return Moment(time, "clock")
    return Moment(time, "year" if len(text) == 4 else "month" if len(text) == 7 else "day")


NO_MOMENT = Moment(UNDATED, "none")


def moment(text: object) -> Moment | None:
    return _moment(text) if isinstance(text, str) else None


def period(element: object) -> tuple[Moment | None, Moment | None]:
    if not isinstance(element, dict):
        return None, None
    return moment(element.get("start")), moment(element.get("end"))


def objects(element: object) -> list[Json]:
    """The well-formed members of a repeating element."""
    return [each for each in element if isinstance(each, dict)] if isinstance(element, list) else []


def codes(concept: Json | None) -> set[str]:
    """A CodeableConcept's codes, whatever their systems. For statuses, which have only one."""
    if not concept:
        return set()
    coded = {coding.get("code", "") for coding in concept.get("coding", ())}
    # Without this, a status that says "Entered in error" in words alone would be passed over.
    return coded or {"-".join(concept.get("text", "").casefold().split())}


def plain(text: object) -> str | None:
    """Text that is safe to print: on one line, of bounded length, with no control characters."""
    if not isinstance(text, str):
        return None
    text = text[:_LONGEST_WORDING]
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text.strip() or None


def address(resource: Json) -> str:
    """As "Condition/123"."""
    id = plain(resource.get("id"))
    return f"{resource['resourceType']}/{id}" if id else ""


@lru_cache(maxsize=4096)
def _referenced(reference: str, type: str) -> str | None:
    match = _REFERENCE.search(reference[-512:])
    return match[2] if match and match[1] in (type, None) else None


def referenced_id(element: object, type: str) -> str | None:
    """The id in a Reference to this type, whether relative, absolute, versioned or a UUID."""
    reference = element.get("reference") if isinstance(element, dict) else None
    return _referenced(reference, type) if isinstance(reference, str) else None


def encounter_of(resource: Json) -> str | None:
    id = plain(referenced_id(resource.get("encounter"), "Encounter"))
    return id and f"Encounter/{id}"


def patient_of(resource: Json) -> str | None:
    """The id of the patient whom a resource is about."""
    if resource.get("resourceType") == "Patient":
        id = resource.get("id")
        return id if isinstance(id, str) and id.isprintable() else None
    return referenced_id(resource.get("subject"), "Patient")
