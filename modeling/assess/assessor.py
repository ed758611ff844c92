"""The one assessor: behind the page, the API, the CDS card, the note and the commands."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from feature_catalogue import CATALOGUE, Feature, Snapshot
from modeling.assess import wording
from modeling.assess.notices import (
    REFUSING,
    Notice,
    cautions,
    inexact_notices,
    missing_notice,
    reading_notices,
    refusals,
    state_notices,
    suggestion_notices,
)
from modeling.assess.standing import model_notices
from modeling.bundle import Bundle
from modeling.bundle.card import Card
from modeling.bundle.rules import Rule
from modeling.prediction.encoding import as_number
from modeling.prediction.explanation import explain
from modeling.prediction.facts import (
    ABOUT_OXYGEN,
    FIO2,
    Facts,
    caps_spo2,
    count_patient,
    fact,
    facts_of,
)
from modeling.scores.state import READINGS, State, as_signs


@dataclass(frozen=True)
class Assessment:
    """Where the model does not apply, `reason` says why, and there are no numbers."""

    card: Card
    features: list[Feature]
    snapshot: Snapshot
    state: State
    notices: list[Notice]
    rules: Sequence[Rule] = ()  # those that hold
    risk: float | None = None
    range: tuple[float, float] | None = None
    baseline: float | None = None
    contributions: Mapping[str, float] = field(default_factory=dict)
    most_useful: Feature | None = None  # the missing input that would narrow the range most

    @property
    def suppositions(self) -> list[str]:
        """As in "If this patient has influenza"."""
        return [rule.text for rule in self.rules if rule.kind == "conditional"]

    @property
    def reason(self) -> str | None:
        return self._first(*REFUSING)

    @property
    def heading(self) -> str | None:
        """As in "As of admission on 3 May 2026, not updated"."""
        text = self._first("as_of")
        return text and text.removesuffix(".")

    @property
    def missing(self) -> list[Feature]:
        return [each for each in self._inexact if not self.snapshot[each.name].bounds]

    @property
    def _inexact(self) -> list[Feature]:
        return [each for each in self.features if self.snapshot[each.name].value is None]

    @property
    def rank(self) -> int | None:
        """The percentage of the model's population whose risk was lower, from 0 to 99."""
        return None if self.risk is None else bisect_left(self.card.percentiles, self.risk)

    @property
    def risk_text(self) -> str | None:
        return None if self.risk is None else wording.percent(self.risk)

    @property
    def range_text(self) -> str | None:
        """None if every input has a value."""
        return wording.percent_range(*self.range) if self.range and self._inexact else None

    @cached_property
    def sentence(self) -> str:
        """The result by itself: severe illness first, then the date of the risk, then the risk."""
        lead = [self._first("state"), self._first("as_of")]
        if self.risk is None and self.reason != self._first("severe"):
            lead = [self.state.severity.warning]
        return " ".join(filter(None, [*lead, self.risk_sentence]))

    @property
    def risk_sentence(self) -> str:
        """Of what, by when, among whom and in which years; or why there is no number."""
        if self.risk is None:
            return str(self.reason)
        if not self.card.leads_with_rank:
            return wording.risk_sentence(self.card, self.risk, self.suppositions)
        return f"{self.rank_sentence} {wording.rate_sentence(self.card, self.risk)}"

    @property
    def rank_sentence(self) -> str | None:
        rank = self.rank
        return None if rank is None else wording.rank_sentence(self.card, rank, self.suppositions)

    @property
    def why(self) -> str | None:
        if self.risk is None:
            return None
        return wording.reasons_sentence(self.features, self.snapshot, self.contributions)

    @property
    def other_notices(self) -> list[Notice]:
        """Those that the sentence does not hold."""
        return [each for each in self.notices if each.text not in self.sentence]

    def as_json(self) -> dict[str, Any]:
        """What `bedside assess --json` prints."""
        return self.snapshot.as_json(self.card.input_names) | {
            "now": self.state.severity.as_json(),
            "model": self.card.name,
            "model_version": self.card.version,
            "risk": self.risk,
            "range": self.range and list(self.range),
            "baseline": self.baseline,
            "contributions": dict(self.contributions),
            "average": self.card.average,
            "rank": self.rank,
            "most_useful": self.most_useful and self.most_useful.name,
            "sentence": self.sentence,
            "notices": [notice.text for notice in self.notices],
        }

    def _first(self, *kinds: str) -> str | None:
        return next((notice.text for notice in self.notices if notice.kind in kinds), None)


def assess(bundle: Bundle, snapshot: Snapshot, state: State | None = None) -> Assessment:
    """`state` is needed where the snapshot is not of the present, as on admission."""
    card, features, state = bundle.card, bundle.features, state or State(snapshot)
    rules = holding_rules(bundle, snapshot, state)
    snapshot = as_taken(features, snapshot)
    closing = reading_notices(card, features, snapshot, state) + model_notices(card)
    if refused := refusals(card, rules, state.severity):
        return Assessment(card, features, snapshot, state, refused + closing, rules)

    (patient,), far, _ = count_patient(snapshot, features, card.spo2_on_oxygen_at_most)
    capped = bool(is_capped(features, facts_of(snapshot, ("spo2", *ABOUT_OXYGEN))))
    notices = cautions(card, rules, state.severity, capped, snapshot)
    notices += state_notices(state, snapshot) + inexact_notices(features, snapshot)
    notices += suggestion_notices(card, features, snapshot)
    risk, low, high = (float(each[0]) for each in bundle.model.risks_and_ranges(patient[None], far))
    baseline, contributions = explain(bundle.model, patient, risk, None if far is None else far[0])
    contributions = contributions.round(15) + 0.0  # what rounding left becomes 0, and never -0
    gap = bundle.model.most_telling_gap(patient)
    if gap is not None:
        missing = [features[place] for place in np.flatnonzero(np.isnan(patient))]
        notices.append(missing_notice(missing, features[gap]))
    return Assessment(
        card,
        features,
        snapshot,
        state,
        notices + closing,
        rules,
        risk=risk,
        range=(low, high),
        baseline=baseline,
        contributions=dict(zip(card.input_names, contributions.tolist(), strict=True)),
        most_useful=None if gap is None else features[gap],
    )


def as_taken(features: Sequence[Feature], snapshot: Snapshot) -> Snapshot:
    return snapshot.with_fio2_at_spo2() if FIO2 in features else snapshot


def holding_rules(bundle: Bundle, snapshot: Snapshot, state: State) -> list[Rule]:
    facts = dict(facts_of(snapshot))
    if disease := bundle.card.study.disease:
        facts[disease.name] = as_number(disease.feature, snapshot[disease.name].value)
    # Signs of severity are judged on the present, and on a model's own values only for lack of it.
    present = {name: state.facts[name] for name in READINGS if not isnan(fact(state.facts, name))}
    # Support that has stopped still rules a model out, for as long as its window.
    stopped = [name for name in present if snapshot[name].stopped and not present[name]]
    present = {name: value for name, value in present.items() if name not in stopped}
    signs = as_signs({**facts, **present, **state.choices})
    facts = {**facts, "ventilated": np.fmax(fact(facts, "ventilated"), fact(signs, "ventilated"))}
    return [
        rule.model_copy(update={"text": f"{rule.text} until recently"})
        if rule.kind == "severe" and rule.when[0].fact in stopped
        else rule
        for rule in bundle.rules
        if rule.holds(signs if rule.kind == "severe" else facts) or _is_another(rule, snapshot)
    ]


def is_capped(features: Sequence[Feature], facts: Facts) -> np.ndarray:
    on_oxygen = (fact(facts, "spo2_on_oxygen") == 1) & ~np.isnan(fact(facts, "spo2"))
    return on_oxygen & caps_spo2(features)


def _is_another(rule: Rule, snapshot: Snapshot) -> bool:
    """A broad condition is named beside a narrower one if it rests on another record."""
    name = rule.when[0].fact
    if rule.kind != "too_low" or not (snapshot[name].value and snapshot[name].source):
        return False
    present = [each.fact for each in rule.when[1:] if snapshot[each.fact].value]
    if not {*present} <= {*CATALOGUE[name].covers}:
        return False  # a broader input counts it
    narrower = [snapshot[each].source for each in present]
    return bool(narrower) and all(narrower) and snapshot[name].source not in narrower
