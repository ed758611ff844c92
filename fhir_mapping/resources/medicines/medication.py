"""Medication: which drug a code or a resource names, and by which route it is given."""

import re
from collections import Counter
from functools import lru_cache

from feature_catalogue.codes.medicines import ingredients_of
from feature_catalogue.values import Route
from fhir_mapping.chart import DRUGS, UNDATED, Drug, Order, Record
from fhir_mapping.datatypes.elements import (
    MODIFIED,
    Json,
    address,
    is_modified,
    objects,
    own_words,
    plain,
)
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.records.gathered import Gap, Gathered, unmapped
from fhir_mapping.records.vocabulary import Vocabulary

# Routes and dose forms, by their words and by their codes in SNOMED CT and the NCI Thesaurus.
# The first match wins, so that an oral inhalation is inhaled, and an injection into a joint local.
_ROUTES: dict[Route, tuple[str, str]] = {
    "local": (
        r"topical|ophthalm|eyes?\b|otic|ears?\b|(intra)?nasal|nostril|nares|vaginal|dental|cream"
        r"|ointment|lotion|(intra.?)?(articular|lesional|vitreal|vesical|ocular|bursal|catheter)"
        r"|epidural|irrigation|swish|externally|(?<!sub.)cutaneous|opth|top\b",
        "6064005 54485002 10547007 46713006 16857009 12130007 418401004 372471009 404820008 "
        "C38304 C38287 C38192 C38284 C38313 C38223",
    ),
    "inhaled": (
        r"inhal|nebuli|respiratory|(inh|ipinhl|neb)\b",
        "447694001 18679011000001101 C38216",
    ),
    "systemic": (
        r"oral|by mouth|(po|iv|im|sc|sq|subq|sl|ng)\b|intraven|intramusc|sub.?cut|sublingual|buccal"
        r"|transdermal|nasogastric|gastrostomy|enteral|[gj].tube|tablet|capsule"
        r"|orogastric|feeding tube|(ivpb|ivinj|ivpush)\b",
        "26643006 260548002 47625008 78421000 34206005 37839007 45890007 127490009 127492001 "
        "C38288 C38276 C28161 C38299 C38300 C38305",
    ),
}
_ROUTE_WORDS = {route: re.compile(rf"\b({words})", re.I) for route, (words, _) in _ROUTES.items()}
_ROUTE_CODES = {code: route for route, (_, codes) in _ROUTES.items() for code in codes.split()}


def read_medication(
    medication: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    if medication.get("status") != "entered-in-error":
        gathered.series[DRUGS].append(described(medication, words, gaps))


def described(medication: Json, words: Vocabulary, gaps: Counter[Gap]) -> Record:
    """A Medication as an undated record."""
    record, unused = _described(medication, words)
    if unused:
        gaps[unused] += 1
    return record


@by_content
def _described(medication: Json, words: Vocabulary) -> tuple[Record, Gap | None]:
    """A drug with no code of its own is known by its ingredients, if all of them are coded."""
    product = medication.get("code")
    active = (e for e in objects(medication.get("ingredient")) if e.get("isActive") is not False)
    parts = [each.get("itemCodeableConcept") for each in active]
    codings = [_codings(concept) for concept in (product, *parts)]
    drug, code = _drug(words, *codings)
    unused = None if drug.coded or drug.added else unmapped(product, "Medication")
    modified = is_modified(medication)
    record = Record(
        UNDATED,
        None if modified else True,
        address(medication),
        next(filter(None, map(own_words, (product, *parts))), None),
        code,
        MODIFIED if modified else None,
        order=Order(drug, route=route_of(medication.get("form"))),
    )
    return record, unused


@by_content
def route_of(concept: Json | None) -> Route | None:
    if not concept:
        return None
    codings = objects(concept.get("coding"))
    for coding in codings:
        if route := _ROUTE_CODES.get(coding.get("code", "")):
            return route
    text = " ".join(str(each) for each in (own_words(concept), *(c.get("code") for c in codings)))
    return next((route for route, words in _ROUTE_WORDS.items() if words.search(text)), None)


def _codings(concept: Json | None) -> tuple[tuple[str, str], ...]:
    codings = concept.get("coding", ()) if concept else ()
    pairs = ((each.get("system"), each.get("code")) for each in codings)
    return tuple((str(system), str(code).strip()) for system, code in pairs if system and code)


def _rxnorm_codes(words: Vocabulary, codings: tuple[tuple[str, str], ...]) -> list[str]:
    """Some systems pad a code with zeros, or write 0 for none."""
    found = (code.lstrip("0") for uri, code in codings if words.system(uri).list == "rxnorm")
    return [code for code in found if code.isdecimal()]


@lru_cache(maxsize=1 << 14)
def _drug(words: Vocabulary, *concepts: tuple[tuple[str, str], ...]) -> tuple[Drug, str | None]:
    """From the codings of a product and then of each ingredient. Also gives a code to show."""
    product, *parts = (_rxnorm_codes(words, each) for each in concepts)
    codes = [*product, *(code for each in parts for code in each)]
    held = [ingredient for code in codes for ingredient in ingredients_of(code)]
    routes = {each.route for each in held} - {None}
    codings = [coding for each in concepts for coding in each]
    # What a site says of the product itself overrides what it says of an ingredient.
    edits = words.site_edits([*(("rxnorm", each.code) for each in held), *codings])
    drug = Drug(
        coded=bool(product) or (bool(parts) and all(parts)),
        codes=tuple(dict.fromkeys([*codes, *(each.code for each in held)])),
        ingredients=tuple(sorted({each.name for each in held})),
        route=routes.pop() if len(routes) == 1 else None,
        added=tuple(name for name, counts in edits.items() if counts),
        removed=tuple(name for name, counts in edits.items() if not counts),
    )
    shown = [*(("rxnorm", code) for code in codes), *codings]
    return drug, next((plain(f"{words.system(uri).label} {code}") for uri, code in shown), None)
