"""Finds every Observation that can change the answer, in as few rounds of requests as possible.

A search by code finds a record whatever its category, and leaves out the many that no feature
uses. But US Core does not guarantee lists of codes. So the category search that it does guarantee
starts beside it, as a check on the first page and as the way on if the check fails.
"""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from feature_catalogue import CATALOGUE, FeatureValue, Status
from fhir_mapping.chart import Chart, Part
from fhir_mapping.elements import Json, objects
from fhir_mapping.mapper import observation_codes
from fhir_mapping.reading import Reading
from fhir_mapping.search import Page, query
from fhir_mapping.session import EhrError, unless_refused
from fhir_mapping.site_mapping import SiteMapping
from fhir_mapping.snapshot import snapshot

CATEGORIES = {Part.VITALS: "vital-signs", Part.LABS: "laboratory", Part.SOCIAL: "social-history"}
# Where coma scales and smoking status are often filed.
SPARE_CATEGORY = "survey"
# IIS, which Epic runs on, refuses a query string of over 2,048 characters.
MAX_CODES_LENGTH = 1_750

DAY = timedelta(days=1)

Parameters = Mapping[str, str | list[str]]


@dataclass(frozen=True)
class ObservationSearch:
    """The searches for one part of one patient's chart."""

    patient_id: str
    part: Part
    codes_by_feature: Mapping[str, frozenset[str]]  # each code as "system|code"

    @property
    def codes(self) -> frozenset[str]:
        return frozenset().union(*self.codes_by_feature.values())

    def by_category(self, category: str | None = None) -> str:
        return query(
            "Observation", patient=self.patient_id, category=category or CATEGORIES[self.part]
        )

    def by_codes(
        self, codes: frozenset[str] | None = None, more: Parameters | None = None
    ) -> list[str]:
        return [
            query("Observation", patient=self.patient_id, code=",".join(group), **(more or {}))
            for group in _groups(self.codes if codes is None else codes)
        ]


def observation_searches(patient_id: str, mapping: SiteMapping) -> list[ObservationSearch]:
    return [
        ObservationSearch(patient_id, part, observation_codes(part, mapping)) for part in CATEGORIES
    ]


def read_observations(
    reading: Reading, search: ObservationSearch, at: datetime, encounters: Future[None]
) -> None:
    part = search.part
    attempts = [reading.start(reading.first_page, part, each) for each in search.by_codes()]
    try:
        sample = reading.first_page(part, search.by_category())
    finally:
        wait(attempts)
    try:
        pages = [attempt.result() for attempt in attempts]
    except EhrError as error:
        _read_by_category(reading, search, sample)
        if error.is_refusal:
            return
        raise
    if not _codes_are_honored(search.codes, sample, pages):
        _read_by_category(reading, search, sample)
    elif part is Part.VITALS and _worth_narrowing(pages):
        _read_days_that_matter(reading, search, at, encounters)
    else:
        reading.side_by_side(reading.later_pages, part, [page for page in pages if page.next_url])


def _read_by_category(reading: Reading, search: ObservationSearch, first: Page) -> None:
    reading.later_pages(search.part, first)
    if search.part is not Part.LABS:
        with unless_refused():
            reading.every_page(search.part, search.by_category(SPARE_CATEGORY))


def _codes_are_honored(wanted: frozenset[str], sample: Page, pages: list[Page]) -> bool:
    """Whether the search by code finds what the category shows to be there, and nothing else."""
    bare = {token.rpartition("|")[2] for token in wanted}
    found = [resource for page in pages for resource in page.resources]
    if (sample.next_url and not found) or not all(_mentions(each, bare) for each in found):
        return False
    useful = [resource for resource in sample.resources if _mentions(resource, bare)]
    if any(page.next_url for page in pages):
        return all(not wanted.isdisjoint(_tokens(resource)) for resource in useful)
    return {str(each.get("id")) for each in useful} <= {str(each.get("id")) for each in found}


def _worth_narrowing(pages: list[Page]) -> bool:
    """A search by date misses a record with only `issued`, and may misplace one with no hour."""
    return any(page.next_url for page in pages) and all(
        "T" in str(resource.get("effectiveDateTime", ""))
        for page in pages
        for resource in page.resources
    )


def _read_days_that_matter(
    reading: Reading, search: ObservationSearch, at: datetime, encounters: Future[None]
) -> None:
    """Reads the last day and the day of arrival, then the whole history of what they lack.

    A long stay holds thousands of vital signs, of which only the latest and the first are used.
    The day before each is read too, for the oxygen that an SpO2 was measured on.
    """
    days = [reading.start(_read_day, reading, search, start) for start in (at - DAY, at - 2 * DAY)]
    days.append(reading.start(_read_undated, reading, search))
    wait([encounters])
    arrived = snapshot(reading.chart_so_far(), at).situation.arrived
    if arrived and arrived < at - DAY:
        days += [reading.start(_read_day, reading, search, day) for day in (arrived, arrived - DAY)]
    wait(days)
    settled: set[str] = set()
    with unless_refused():
        for day in days:
            day.result()
        settled = _settled(reading.chart_so_far(), search.codes_by_feature, at)
    unsettled = [codes for name, codes in search.codes_by_feature.items() if name not in settled]
    histories = {each for codes in unsettled for each in search.by_codes(codes)}
    reading.side_by_side(reading.every_page, search.part, histories)


def _read_day(reading: Reading, search: ObservationSearch, start: datetime) -> None:
    # The server is told whole seconds, so the end is rounded up.
    dates = [f"ge{_instant(start)}", f"le{_instant(start + DAY + timedelta(seconds=1))}"]
    reading.side_by_side(reading.every_page, search.part, search.by_codes(more={"date": dates}))


def _read_undated(reading: Reading, search: ObservationSearch) -> None:
    """A search by date misses a record with only `issued`. HAPI can list those; others need not."""
    for each in search.by_codes(more={"date:missing": "true"}):
        with unless_refused():
            page = reading.first_page(search.part, each)
            if not any("effectiveDateTime" in resource for resource in page.resources):
                reading.later_pages(search.part, page)


def _settled(chart: Chart, features: Iterable[str], at: datetime) -> set[str]:
    """The features whose values, now and on admission, come from the days that were read."""
    now, admission = snapshot(chart, at), snapshot(chart, at, "admission")
    earliest = min(now.situation.arrived or at, at - DAY)
    return {
        name
        for name in features
        if (CATALOGUE[name].window or timedelta.max) <= DAY
        and _recorded_since(now[name], at - DAY)
        and _recorded_since(admission[name], earliest)
    }


def _recorded_since(value: FeatureValue, start: datetime) -> bool:
    return value.status is Status.RECORDED and value.time is not None and value.time >= start


def _instant(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _tokens(coded: Json) -> set[str]:
    return {f"{coding.get('system')}|{coding.get('code')}" for coding in _codings(coded)}


def _codings(coded: Json) -> Iterable[Json]:
    concept = coded.get("code")
    return objects(concept.get("coding")) if isinstance(concept, dict) else ()


def _mentions(observation: Json, bare_codes: set[str]) -> bool:
    """Whether it or a component has one of the codes, under any spelling of the system."""
    return any(
        str(coding.get("code")) in bare_codes
        for coded in (observation, *objects(observation.get("component")))
        for coding in _codings(coded)
    )


@lru_cache(maxsize=256)
def _groups(codes: frozenset[str]) -> list[list[str]]:
    """As few lists as fit in an address, dealt evenly so that their pages are even too."""
    ordered = sorted(codes)
    for count in range(1, len(ordered)):
        groups = [ordered[start::count] for start in range(count)]
        if all(len(query("", code=",".join(group))) <= MAX_CODES_LENGTH for group in groups):
            return groups
    return [[code] for code in ordered]
