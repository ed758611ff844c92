"""The number in an Observation, in the catalogue's unit."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from feature_catalogue import BadValueError
from feature_catalogue.measures import MEASURES, Measure
from fhir_mapping.elements import Json, plain
from fhir_mapping.facts import Gap
from fhir_mapping.vocabulary import Vocabulary

_UCUM = "http://unitsofmeasure.org"
_COMPARATORS = ("<", "<=", ">", ">=")


def read_quantity(
    result: Json, meaning: str, words: Vocabulary, gaps: Counter[Gap]
) -> tuple[float | None, str | None]:
    """The value and a note on it, or None and the reason that it cannot be read."""
    quantity = result.get("valueQuantity") or {"value": result.get("valueInteger")}
    number = quantity.get("value") if isinstance(quantity, dict) else None
    if isinstance(number, bool) or not isinstance(number, int | float):
        text = plain(result.get("valueString"))
        return None, f"The result is {f'text ({text})' if text else 'not a number'}."
    code, text, system = quantity.get("code"), quantity.get("unit"), quantity.get("system")
    unit = _unit(words, meaning, str(code or ""), str(text or ""), str(system or ""))
    if unit.refusal:
        gaps[Gap("unit", unit.name or "(none)", MEASURES[meaning].quantity.name)] += 1
        return None, unit.refusal
    comparator = quantity.get("comparator")
    return _converted(meaning, number, unit, comparator if comparator in _COMPARATORS else None)


class _Unit(NamedTuple):
    name: str
    converted: bool = False
    refusal: str | None = None


@lru_cache(maxsize=1 << 15)
def _converted(
    meaning: str, number: float, unit: _Unit, comparator: str | None
) -> tuple[float | None, str | None]:
    quantity = MEASURES[meaning].quantity
    try:
        if comparator:
            quantity.check_limit(comparator)
        value = quantity.measure(number, unit.name if unit.converted else None)
    except BadValueError as error:
        return None, str(error)
    except OverflowError:
        return None, "The number is too large."
    if comparator:
        return value, f"Reported as {comparator}{number:g} {unit.name}, and taken at that limit."
    return value, f"Recorded as {number:g} {unit.name}." if unit.converted else None


@lru_cache(maxsize=1024)
def _unit(words: Vocabulary, meaning: str, code: str, text: str, system: str) -> _Unit:
    """The UCUM code decides. The unit's text is read only where there is no such code."""
    measure = MEASURES[meaning]
    spelling = plain((code or text) if system in (_UCUM, "") else (text or code)) or ""
    unit = words.unit(measure.quantity.name, spelling)
    if unit in ("", "1"):
        if measure.unitless is None:
            return _Unit(spelling, refusal=f"{measure.quantity.label} has no unit.")
        unit = measure.unitless
    elif measure.qualifier:
        unit = _qualified(unit, measure)
    try:
        return _Unit(unit, converted=measure.quantity.conversion(unit) != (1, 0))
    except BadValueError as error:
        return _Unit(spelling, refusal=str(error))


def _qualified(unit: str, measure: Measure) -> str:
    """Adds what the code says to the unit. One that contradicts the code becomes unknown."""
    # By moles, urea and urea nitrogen are equal.
    stated = measure.qualifier.casefold() in unit.casefold() or "mol" in unit.casefold()
    return unit if stated else f"{unit} {measure.qualifier}"
