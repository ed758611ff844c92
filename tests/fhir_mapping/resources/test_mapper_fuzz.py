import json
import pickle
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from feature_catalogue import CATALOGUE
from feature_catalogue.studies import SHIPPED, load_study
from fhir_mapping.bulk.cohort import Criteria
from fhir_mapping.mapper import ChartBuilder, build_chart
from fhir_mapping.snapshot import snapshot
from tests.fhir_mapping.chart_records import (
    INTUBATION,
    LOINC,
    NOW,
    ago,
    concept,
    condition,
    covid_test,
    during,
    encounter,
    observation,
    patient,
    procedure,
    quantity,
    read,
    spo2,
    stored,
)
from tests.paths import ROOT

STAY = encounter("IMP", ago(1), hospitalization={"dischargeDisposition": concept("home")})
STUDIES = [*map(load_study, [*SHIPPED, ROOT / "examples/readmission.toml"])]
RECORDS = [
    patient(
        name=[{"given": ["Ada"], "family": "Synthetic"}],
        identifier=[{"type": concept("MR"), "value": "1"}],
        deceasedDateTime=ago(-9),
        extension=[{"url": "http://hl7.org/fhir/us/core/StructureDefinition/us-core-sex"}],
    ),
    STAY,
    encounter("EMER", ago(40), ago(39)),
    condition("E11.9", clinical="active", onsetDateTime="2019", abatementDateTime=ago(-2)),
    condition("U07.1", None, encounter=during(STAY)),
    procedure(INTUBATION, None, performedPeriod={"start": ago(40), "end": ago(39)}),
    covid_test(ago(2), interpretation=[concept("POS")]),
    spo2(92, component=[{"code": concept("3151-8", LOINC), "valueQuantity": quantity(2, "L/min")}]),
    observation("736-9", 10, "%"),
    observation("6690-2", 8, "10*3/uL"),
    observation("29463-7", 80, "kg"),
    observation("8302-2", 170, "cm"),
    observation("72166-2", "449868002"),
]


def places(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


PLACES = list(places(RECORDS))
LEAVES = st.one_of(
    st.sampled_from([None, True, 0, -1, 1e308, 10**400, "", "\ud800", "IMP"]),
    st.sampled_from(["2022", "2022-06-15", "2022-06-15T11:00:00", "0001-01-01"]),
    st.sampled_from(["9999-12-31T23:59:59-14:00", "1850-01-01T00:00:00+14:00"]),
    st.floats(),
    st.text(max_size=5),
)
JUNK = st.one_of(
    LEAVES,
    st.lists(LEAVES, max_size=2),
    st.dictionaries(st.sampled_from(["code", "coding", "start", "value"]), LEAVES, max_size=2),
)


DAMAGE = st.lists(st.tuples(st.sampled_from(PLACES), JUNK), max_size=12)


def damaged(damage):
    records = deepcopy(RECORDS)
    for path, junk in sorted(damage, key=lambda each: -len(each[0])):
        node = records
        for key in path[:-1]:
            node = node[key]
        node[path[-1]] = junk
    return records


def builder_of(records):
    builder = ChartBuilder("p")
    for record in records:
        builder.add(record)
    return builder


@settings(max_examples=300)
@given(DAMAGE)
def test_no_damage_gives_a_traceback_or_an_impossible_value(damage):
    chart = stored(build_chart("p", damaged(damage)))
    for study in STUDIES:
        assert Criteria(study, NOW + timedelta(days=200)).rows(chart)
        found = snapshot(chart, NOW, study.timing)
        json.dumps(found.as_json(), allow_nan=False)
        for name, feature in CATALOGUE.items():
            value = found[name]
            assert value.value is None or feature.parse(value.value) == value.value
            assert value.time is None or value.time <= NOW


@settings(derandomize=True)
@given(DAMAGE, st.lists(st.sampled_from(RECORDS), max_size=3))
def test_pickling_loses_nothing_that_was_gathered(damage, revised):
    revisions = [each | {"meta": {"versionId": "2"}} for each in revised]
    gathered = builder_of(damaged(damage) + revisions).gathered
    assert repr(pickle.loads(pickle.dumps(gathered))) == repr(gathered)


@settings(derandomize=True)
@given(DAMAGE, st.sets(st.sampled_from(range(len(RECORDS)))))
def test_records_that_a_study_does_not_need_change_no_reason_for_leaving_out(damage, kept):
    builder = builder_of(each for place, each in enumerate(damaged(damage)) if place in kept)
    chart = builder.build()
    for study in STUDIES:
        criteria = Criteria(study, NOW + timedelta(days=200))
        if not criteria.needs_records(builder.gathered.current()):
            assert criteria.rows(replace(chart, series={}, visits=[])) == criteria.rows(chart)


@given(st.permutations(RECORDS))
def test_order_and_repeats_do_not_matter(shuffled):
    assert build_chart("p", shuffled + shuffled[:3]) == build_chart("p", RECORDS)


@given(st.integers(0, 24 * 45))
def test_later_records_change_nothing(hours):
    at = NOW - timedelta(hours=hours)
    soon = (at + timedelta(seconds=1)).isoformat()
    later = [
        spo2(70, soon),
        covid_test(soon),
        condition("I50.9", soon, onsetDateTime=ago(999)),
        procedure(INTUBATION, soon),
        encounter("EMER", soon),
    ]
    for timing in ("now", "admission"):
        assert read(*RECORDS, *later, at=at, timing=timing) == read(*RECORDS, at=at, timing=timing)
