"""The number in an Observation, in the catalogue's unit."""

from collections import Counter

from feature_catalogue import BadValueError
from feature_catalogue.measures import Measure
from fhir_mapping.elements import Json, plain
from fhir_mapping.facts import Gap
from fhir_mapping.vocabulary import Vocabulary

_UCUM = "http://unitsofmeasure.org"
_COMPARATORS = ("<", "<=", ">", ">=")


def read_quantity(
    result: Json, measure: Measure, words: Vocabulary, gaps: Counter[Gap]
) -> tuple[float | None, str | None]:
    """The value and a note on it, or None and the reason that it cannot be read."""
    quantity = result.get("valueQuantity", {"value": result.get("valueInteger")})
    number = quantity.get("value") if isinstance(quantity, dict) else None
    if isinstance(number, bool) or not isinstance(number, int | float):
        text = plain(result.get("valueString"))
        return None, f"The result is {f'text ({text})' if text else 'not a number'}."
    spelling = _spelling(quantity)
    try:
        unit = _unit(spelling, measure, words)
    except BadValueError as error:
        gaps[Gap("unit", spelling or "(none)", measure.quantity.name)] += 1
        return None, str(error)
    try:
        value = measure.quantity.measure(number, unit)
    except BadValueError as error:
        return None, str(error)
    except OverflowError:
        return None, "The number is too large."
    if (comparator := quantity.get("comparator")) in _COMPARATORS:
        return value, f"Reported as {comparator}{number:g} {unit}, and taken at that limit."
    converted = measure.quantity.conversion(unit) != (1, 0)
    return value, f"Recorded as {number:g} {unit}." if converted else None


def _spelling(quantity: Json) -> str:
    """The UCUM code decides. The unit's text is read only where there is no such code."""
    code, text = plain(quantity.get("code")), plain(quantity.get("unit"))
    return (code or text if quantity.get("system", _UCUM) == _UCUM else text or code) or ""


def _unit(spelling: str, measure: Measure, words: Vocabulary) -> str:
    quantity = measure.quantity
    unit = words.unit(quantity.name, spelling)
    if unit in ("", "1"):
        if measure.unitless is None:
            raise BadValueError(f"{quantity.label} has no unit.")
        return measure.unitless
    if measure.qualifier:
        unit = _qualified(unit, measure)
    quantity.conversion(unit)
    return unit


def _qualified(unit: str, measure: Measure) -> str:
    """Adds what the code says to the unit. One that contradicts the code becomes unknown."""
    # By moles, urea and urea nitrogen are equal.
    stated = measure.qualifier.casefold() in unit.casefold() or "mol" in unit.casefold()
    return unit if stated else f"{unit} {measure.qualifier}"
