"""The one review that the page, the card, the note, the API and the commands all show."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from feature_catalogue import BadValueError, Feature, Snapshot, Status, Value
from feature_catalogue.features import DAYS_SINCE_ONSET
from feature_catalogue.phrases import in_sentence, listed
from feature_catalogue.studies.interactions import Interactions, shipped_interactions
from feature_catalogue.values import UNKNOWN
from modeling.assess.assessor import Assessment, assess
from modeling.assess.notices import Notice
from modeling.assess.standing import model_notices
from modeling.bundle import Bundle
from modeling.bundle.card import Card
from modeling.scores import FOUR_C
from modeling.scores import state as states
from modeling.scores.state import State
from patient_review.comparators import FourC, four_c
from patient_review.entries import Entries, Entry, Refused, Values, changes_with_time
from patient_review.evidence import stale_notices
from patient_review.now import Now
from patient_review.summary import ChartSummary
from patient_review.treatment import Treatment


@dataclass(frozen=True)
class Review:
    bundle: Bundle
    chart: ChartSummary
    entries: Entries = field(default_factory=Entries)
    site_threshold: float | None = None
    site_interactions: Mapping[str, Interactions] = field(default_factory=dict)

    @property
    def card(self) -> Card:
        return self.bundle.card

    @property
    def model(self) -> str:
        return self.card.name

    @property
    def has_disease(self) -> bool | None:
        """Whether the patient has the model's disease, by the chart and the entries.

        None if that is not known. A model of every adult's stay needs none, so it is true.
        """
        disease = self.card.study.disease
        found = self.snapshot[disease.name].value if disease else True
        return None if found is None else bool(found)

    @property
    def has_four_c(self) -> bool:
        disease = self.card.study.disease
        return bool(disease and "four_c" in disease.scores and self.card.timing == "admission")

    @property
    def in_stay(self) -> bool:
        return (
            self.chart.latest.situation.arrived is not None
            or self.chart.first_values.timing != "now"
        )

    @cached_property
    def takes_first_values(self) -> bool:
        return self.chart.snapshot(self.card).timing == "admission"

    @property
    def default_threshold(self) -> float:
        return self.site_threshold or self.card.performance.thresholds.presets.balanced

    @property
    def threshold(self) -> float:
        return self.entries.thresholds.get(self.model, self.default_threshold)

    @cached_property
    def inputs(self) -> Values:
        """The values as the model takes them, with the clinician's entries."""
        entries = self.entries.of(self.card.timing, self.in_stay)
        own = {each.name: each for each in self.bundle.features if each.kind == "other"}
        fitting = {name: entry for name, entry in entries.items() if _fits(own.get(name), entry)}
        return Values(self.chart.snapshot(self.card), fitting, self.bundle.features)

    @cached_property
    def present(self) -> Values:
        """The values as they are now, which a model of admission does not see."""
        return Values(self.chart.latest, self.entries.of("now", self.in_stay))

    @cached_property
    def state(self) -> State:
        """Marking a worrying reading unknown does not hide it."""
        latest, entries = self.chart.latest, {**self._carried(), **self.present.entries}
        for name in entries.keys() & states.READINGS:
            unknown = entries[name] is None or isinstance(entries[name], Refused)
            if unknown and states.is_concerning(name, latest[name]):
                del entries[name]
        return State(Values(latest, entries).snapshot, self.entries.usual, self.entries.scale_2)

    @cached_property
    def now(self) -> Now:
        return Now(self.state, self.chart.course)

    @property
    def snapshot(self) -> Snapshot:
        return self.inputs.snapshot

    @cached_property
    def features(self) -> dict[str, Feature]:
        """All that decide what this review says, the model's inputs first."""
        ruled = [each.fact for rule in self.bundle.rules for each in rule.when]
        scored = FOUR_C.features if self.has_four_c else []
        known = self.card.study.catalogue
        names = [name for name in (*ruled, *states.FEATURES, *scored) if name in known]
        inputs = {each.name: each for each in self.bundle.features}
        return inputs | {name: known[name] for name in names if name not in inputs}

    @cached_property
    def refused(self) -> list[Feature]:
        """An entry that only another model takes does not hold this one back."""
        present = {n: entry for n, entry in self.present.entries.items() if n in states.FEATURES}
        entries = [*self.inputs.entries.items(), *present.items()]
        names = {name for name, entry in entries if isinstance(entry, Refused)}
        return [feature for name, feature in self.features.items() if name in names]

    @cached_property
    def assessment(self) -> Assessment:
        if self.refused:
            labels = listed([in_sentence(each.label) for each in self.refused])
            reason = Notice("excluded", f"No result until the entry for {labels} is corrected.")
            notices = [reason, *model_notices(self.card)]
            return Assessment(self.card, self.bundle.features, self.snapshot, self.state, notices)
        result = assess(self.bundle, self.snapshot, self.state)
        stale = stale_notices(self.snapshot, self.features)
        return replace(result, notices=result.notices + stale)

    @cached_property
    def four_c(self) -> FourC | None:
        """A second opinion, so there is none without a first."""
        is_given = self.has_four_c and self.assessment.risk is not None
        return four_c(self.snapshot) if is_given else None

    @cached_property
    def treatment(self) -> Treatment | None:
        """Of the present, whatever the model's timing. None unless its disease has such facts."""
        disease, latest = self.card.study.disease, self.chart.latest
        if disease is None or disease.treatment is None:
            return None
        name = disease.treatment["interactions"]
        onset = {DAYS_SINCE_ONSET.name: self.chart.days_ill.get(disease.name, UNKNOWN)}
        charted = replace(latest, values={**latest.values, **onset})
        typed = self.entries.advanced_to(latest.at.date()).of("now", self.in_stay)
        entries = {**self._carried(), **typed}
        if not _fits(DAYS_SINCE_ONSET, entries.get(DAYS_SINCE_ONSET.name)):
            del entries[DAYS_SINCE_ONSET.name]
        interactions = self.site_interactions.get(name) or shipped_interactions(name)
        return Treatment(disease, disease.treatment, interactions, Values(charted, entries))

    def as_json(self) -> dict[str, Any]:
        facts = self.treatment
        return self.assessment.as_json() | {
            "treatment": facts and facts.as_json(),
            "treatment_details": facts and facts.details_json(),
        }

    def _carried(self) -> dict[str, Entry]:
        """A corrected first value is the latest too, while the chart holds no later one."""
        first, latest = self.chart.first_values, self.chart.latest
        arrived = latest.situation.arrived
        just_arrived = arrived is not None and latest.at - arrived <= states.RECENT

        def is_latest(name: str) -> bool:
            name = "spo2" if name == "spo2_on_oxygen" else name
            still_current = just_arrived or latest[name].status is Status.RECORDED
            return latest[name].time == first[name].time and still_current

        if first.timing != "admission":
            return {}
        entries = self.entries.of("admission", in_stay=True)
        carried = {
            n: entry for n, entry in entries.items() if changes_with_time(n) and is_latest(n)
        }
        if "spo2" in carried and first["spo2_on_oxygen"].value is False:
            carried.setdefault("spo2_on_oxygen", False)
        return carried


def _fits(feature: Feature | None, entry: Entry) -> bool:
    """Two of a site's models may each have an input of one name, with different values."""
    try:
        return feature is None or not isinstance(entry, Value) or feature.parse(entry) == entry
    except BadValueError:
        return False
