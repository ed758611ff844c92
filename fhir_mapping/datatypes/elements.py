"""FHIR's data types, read from raw JSON."""

import re
from functools import lru_cache
from typing import Any

Json = dict[str, Any]

# What reading a resource of the wrong shape raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
MODIFIED = "The record has a modifier extension that Bedside does not know."

_LONGEST_WORDING = 200
_REFERENCE = re.compile(r"(?:^urn:uuid:|(?:^|/)(\w+)/)([^/]+)(?:/_history/[^/]+)?$")


def ends(period: object) -> tuple[object, object]:
    """A Period's start and end, as written."""
    return (period.get("start"), period.get("end")) if isinstance(period, dict) else (None, None)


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


def own_words(concept: Json | None) -> str | None:
    """A CodeableConcept's text, or else its first display."""
    if not concept:
        return None
    named = [concept.get("text"), *(each.get("display") for each in objects(concept.get("coding")))]
    return next(filter(None, map(plain, named)), None)


def address(resource: Json) -> str:
    """As "Condition/123"."""
    id = plain(resource.get("id"))
    return f"{resource['resourceType']}/{id}" if id else ""


def referenced_id(element: object, type: str) -> str | None:
    """The id in a Reference to this type, whether relative, absolute, versioned or a UUID."""
    reference = element.get("reference") if isinstance(element, dict) else None
    if not isinstance(reference, str):
        return None
    prefix, _, id = reference.partition("/")
    return id if prefix == type and id and "/" not in id else _matched(reference, type)


@lru_cache(maxsize=4096)
def _matched(reference: str, type: str) -> str | None:
    match = _REFERENCE.search(reference[-512:])
    return match[2] if match and match[1] in (type, None) else None


def encounter_of(resource: Json, element: str = "encounter") -> str | None:
    id = plain(referenced_id(resource.get(element), "Encounter"))
    return id and f"Encounter/{id}"


def is_modified(element: Json) -> bool:
    """A modifier extension can turn a record's meaning round, as "no history of" would."""
    return bool(element.get("modifierExtension"))
