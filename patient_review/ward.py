"""A review as one row of a ward's list, and whom to see first."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import IntEnum, auto
from typing import Any, Literal, Self

from feature_catalogue import Feature
from feature_catalogue.phrases import capitalised, in_sentence, ordinal
from fhir_mapping.chart import Part
from fhir_mapping.sources.ward import Member
from modeling.assess import wording
from modeling.assess.assessor import Assessment
from modeling.assess.notices import Notice, state_notices
from modeling.scores.points import span
from modeling.scores.state import VITALS, State
from patient_review import now
from patient_review.course import PLOTTED, OxygenDirection, oxygen_direction, oxygen_text
from patient_review.entries import changes_with_time
from patient_review.review import Review

Group = Literal["severe", "unassessed", "assessed"]
GROUPS: dict[Group, str] = {
    "severe": "Severely ill now",
    "unassessed": "Not assessed, or not read",
    "assessed": "The rest, by NEWS2 and risk",
}
ORDER = (
    "First the severely ill, by NEWS2. Then those not assessed or not read. "
    "Then the rest, by NEWS2 and then risk."
)
NO_STAY = "The chart shows no current hospital stay."
STAY_UNREAD = "It could not be read whether this patient is in hospital."
# A sign of severe illness with no score, as in pregnancy, must not sort under every score.
_ABOVE_EVERY_SCORE = 21
_ABOUT_THE_RISK = ("too_low", "caution")
_ABOUT_THE_ROW = ("synthetic", "unreadable")


class Doubt(IntEnum):
    """Why a patient was not assessed, the most pressing first."""

    WAS_SEVERE = auto()  # when last measured
    UNKNOWN = auto()
    UNSCORED = auto()  # there are recent vital signs, but NEWS2 is not used
    DIED = auto()


@dataclass(frozen=True)
class WardRow:
    patient_id: str | None
    name: str | None
    bed: str | None
    headline: str  # the patient's state, or why the chart was not read
    group: Group = "unassessed"
    doubt: Doubt = Doubt.UNKNOWN  # orders those who were not assessed
    error: str | None = None
    mrn: str | None = None
    age: int | None = None
    day_of_stay: int | None = None  # 1 on the date of arrival
    news2: tuple[int, int] | None = None
    lacks_vitals: bool = False  # one or more, which the headline then names
    unscored_vitals: str | None = None  # the readings themselves, where NEWS2 is not used
    trend: list[tuple[float, int, int]] = field(default_factory=list)  # hours ago, and NEWS2's ends
    oxygen: str | None = None
    on_oxygen: bool = False
    oxygen_direction: OxygenDirection | None = None
    model: str | None = None
    risk: float | None = None
    risk_text: str | None = None  # as "92nd percentile" or "15%"
    outcome: str | None = None  # of what, and by when
    risk_terms: str = ""  # what it is never given without: its range, and what it supposes
    risk_note: str = ""  # the rate behind a rank, and as of when
    risk_cautions: list[str] = field(default_factory=list)
    no_risk: str | None = None  # why there is none
    reasons: list[str] = field(default_factory=list)
    vitals_age: str | None = None
    vitals_at: datetime | None = None
    cautions: list[str] = field(default_factory=list)  # about the chart, or the patient's state
    has_entries: bool = False

    @classmethod
    def unread(cls, member: Member, reason: str) -> Self:
        return cls(member.patient_id, member.name, member.bed, f"Not read. {reason}", error=reason)

    @classmethod
    def of(cls, member: Member, review: Review) -> Self:
        state, chart, assessment = review.state, review.chart, ward_assessment(review)
        at, situation, age = chart.latest.at, chart.latest.situation, chart.latest["age"].value
        arrived = situation.arrived and situation.arrived.astimezone(at.tzinfo).date()
        no_stay = STAY_UNREAD if situation.admitted is None else NO_STAY
        cautions = [] if arrived else [no_stay]
        cautions += [each.text for each in state_notices(state, chart.latest)]
        cautions += [each.text for each in assessment.notices if each.kind in _ABOUT_THE_ROW]
        return cls(
            member.patient_id,
            (chart.patient and chart.patient.name) or member.name,
            chart.bed or member.bed,
            review.now.headline,
            _group(review),
            _doubt(state),
            mrn=chart.patient.mrn if chart.patient else None,
            age=None if age is None else int(age),
            day_of_stay=(at.date() - arrived).days + 1 if arrived else None,
            news2=state.severity.news2,
            lacks_vitals=any(state.readings[name].value is None for name in VITALS),
            unscored_vitals=_unscored_vitals(review),
            trend=_trend(review),
            oxygen=oxygen_text(state.facts),
            on_oxygen=bool(now.oxygen_need(state)),
            oxygen_direction=oxygen_direction(chart.course, state),
            model=review.model,
            no_risk=assessment.reason,
            cautions=list(dict.fromkeys([*cautions, *situation.problems])),
            has_entries=bool(review.entries.values),
            **_vitals(state),
            **_risk(assessment, cautions),
        )

    @property
    def is_read(self) -> bool:
        return self.error is None

    @property
    def news2_text(self) -> str | None:
        return self.news2 and span(*self.news2, "–")

    @property
    def may_be_too_low(self) -> bool:
        return any("too low" in text for text in self.risk_cautions)

    @property
    def urgency(self) -> tuple[float, ...]:
        """Ascending, so the most urgent is first. NEWS2 counts the points that are certain."""
        low, high = self.news2 or (_ABOVE_EVERY_SCORE, _ABOVE_EVERY_SCORE)
        doubt = self.doubt if self.group == "unassessed" else 0
        return list(GROUPS).index(self.group), doubt, -low, -(self.risk or 0), -high


def ward_assessment(review: Review) -> Assessment:
    """A review supposes that the patient has the model's disease. A list supposes nothing."""
    assessment = review.assessment
    supposed = [each for each in assessment.rules if each.kind == "conditional"]
    if not (lacking := [each for each in supposed if each.when[0].fact != "admitted"]):
        return assessment
    found = review.snapshot[lacking[0].when[0].fact]
    doubt = "it could not be read whether" if found.status == "unreadable" else "nothing shows that"
    reason = f"The model does not apply: {doubt} this patient {lacking[0].text}."
    notices = [Notice("excluded", reason)]
    if warning := review.state.severity.warning:
        notices.append(Notice("state", warning))
    notices += [Notice("unreadable", text) for text in review.snapshot.situation.problems]
    return Assessment(review.card, assessment.features, review.snapshot, review.state, notices)


def _group(review: Review) -> Group:
    """A reading that may not be the latest cannot show that a patient is well."""
    severity, chart = review.state.severity, review.chart
    if severity.severe:
        return "severe"
    failures = chart.patient.failures if chart.patient else ()
    unread = any(each.part is Part.VITALS and not each.withheld for each in failures)
    return "unassessed" if severity.news2 is None or unread or chart.outdated else "assessed"


def _doubt(state: State) -> Doubt:
    if state.latest.situation.deceased:
        return Doubt.DIED
    if state.last_signs:
        return Doubt.WAS_SEVERE
    is_unscored = state.severity.unscored and state.severity.severe is False
    return Doubt.UNSCORED if is_unscored else Doubt.UNKNOWN


def _unscored_vitals(review: Review) -> str | None:
    """Without them, a child with a pulse of 190 would look like one who is well."""
    if not review.state.severity.unscored:
        return None
    known = (each for each in review.now.items if each.text and each.feature in VITALS)
    readings = ", ".join(f"{in_sentence(each.label)} {each.text}" for each in known)
    return _sentences(readings) or None


def _trend(review: Review) -> list[tuple[float, int, int]]:
    state, at = review.state, review.chart.latest.at
    if state.severity.unscored:
        return []
    *earlier, latest = zip(review.now.times, *review.now.totals, strict=True)
    shown = [each for each in earlier if each[0] >= at - PLOTTED]
    shown += [latest] if state.severity.news2 else []
    return [((at - time) / timedelta(hours=1), int(low), int(high)) for time, low, high in shown]


def _vitals(state: State) -> dict[str, Any]:
    """Those that are too old to score are dated too."""
    if time := now.last_measured(state):
        return {"vitals_at": time, "vitals_age": now.readings_age(state)}
    time = max(filter(None, (state.latest[name].time for name in VITALS)), default=None)
    return {"vitals_at": time, "vitals_age": time and f"{now.age(state.latest.at - time)} old"}


def _risk(assessment: Assessment, said: list[str]) -> dict[str, Any]:
    if assessment.risk is None:
        return {}
    card, text, shares = assessment.card, assessment.risk_text, assessment.contributions
    spread = assessment.range_text and f"range {assessment.range_text}"
    terms, rate = [f"if this patient {each}" for each in assessment.suppositions], None
    if card.leads_with_rank:
        rate = "; ".join(filter(None, [f"{wording.rate_label(card)} was {text}", spread]))
        text = f"{ordinal(assessment.rank or 1)} percentile"
    elif spread:
        terms.insert(0, spread)
    known = [each for each in assessment.features if abs(shares[each.name]) > 1e-6]
    known.sort(key=lambda each: -abs(shares[each.name]))
    about = (each.text for each in assessment.notices if each.kind in _ABOUT_THE_RISK)
    return {
        "risk": assessment.risk,
        "risk_text": text,
        "outcome": wording.outcome(card),
        "risk_terms": _sentences(*terms),
        "risk_note": _sentences(rate, assessment.heading),
        "risk_cautions": [text for text in about if text not in said],
        "reasons": [_reason(assessment, each) for each in known[:2]],
    }


def _reason(assessment: Assessment, feature: Feature) -> str:
    """A value from arrival must not pass for a present one, beside which it stands."""
    snapshot, name = assessment.snapshot, feature.name
    finding, is_flag = wording.finding(feature, snapshot), isinstance(snapshot[name].value, bool)
    if snapshot.timing == "admission" and changes_with_time(name):
        finding = f"{finding} on arrival" if is_flag else f"first {finding}"
    return f"{'raised' if assessment.contributions[name] > 0 else 'lowered'} by {finding}"


def _sentences(*clauses: str | None) -> str:
    return " ".join(f"{capitalised(clause)}." for clause in clauses if clause)
