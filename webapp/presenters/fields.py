"""The rows in which a clinician checks and corrects values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from urllib.parse import quote

from feature_catalogue import Feature, FeatureValue, Snapshot, Status, Value
from modeling.rules import on_oxygen
from webapp.edits import Refused
from webapp.presenters.evidence import evidence, is_stale_in_use, recorded_when, status_word
from webapp.reviewing import Review


@dataclass(frozen=True)
class Field:
    feature: Feature
    found: FeatureValue  # what the assessment used
    charted: FeatureValue
    at: datetime
    edited: bool = False
    unit: str | None = None  # the unit that it is shown in
    refused: Refused | None = None
    on_oxygen: bool | None = None
    problems: tuple[str, ...] = ()  # said once at the top of the page, and not again in each row

    @cached_property
    def id(self) -> str:
        return field_id(self.feature)

    @cached_property
    def status(self) -> str:
        """Empty where there is nothing to add to the control's own "Unknown"."""
        if self.refused:
            return "Not accepted"
        if self.found.status == Status.UNKNOWN:
            return "Marked unknown" if self.edited and self.in_chart else ""
        return status_word(self.found)

    @property
    def state(self) -> str:
        """For the style sheet and the script. A stale value in use is still the chart's."""
        if self.refused:
            return "refused"
        return Status.STALE if self.stale_in_use else self.found.status

    @property
    def stale_in_use(self) -> bool:
        return is_stale_in_use(self.found)

    @property
    def in_chart(self) -> bool:
        """Whether a chart was asked for it."""
        return self.charted.status != Status.UNKNOWN

    @property
    def is_unknown_condition(self) -> bool:
        return self.feature.kind in ("history", "symptom") and self.found.value is None

    @property
    def fits_in_a_row(self) -> bool:
        return len(self.options) <= 2 and max(map(len, self.options)) <= 10

    @property
    def shown(self) -> str:
        return "Unknown" if self.found.value is None else self.feature.format(self.found.value)

    @cached_property
    def text(self) -> str:
        """What its control holds."""
        if self.refused:
            return self.refused.text
        return "" if self.found.value is None else self._as_typed(self.found.value)

    @cached_property
    def options(self) -> dict[str, str]:
        """For a feature that is chosen and not typed: each option's text, with its label."""
        values: list[Value] = list(self.feature.choices) or [True, False]
        return {self._as_typed(value): self.feature.format(value) for value in values}

    @property
    def evidence(self) -> list[str]:
        if self.stale_in_use:
            return evidence(self.feature, self.found, self.at)
        if self.edited:
            return [f"Chart: {self._chart_says}"] if self.in_chart else []
        stale = [self.feature.format(old)] if (old := self.found.stale_value) is not None else []
        parts = evidence(self.feature, self.found, self.at)
        return stale + [part for part in parts if part not in self.problems]

    @property
    def stale_change(self) -> dict[str, dict[str, bool]] | None:
        """The change that takes the chart's stale value as current."""
        return None if self.found.stale_value is None else {self.feature.name: {"stale": True}}

    @property
    def _chart_says(self) -> str:
        charted = self.charted
        value = charted.stale_value if charted.value is None else charted.value
        if value is None or charted.status == Status.NOT_RECORDED:
            return status_word(charted).lower()
        when = recorded_when(self.feature, charted, self.at)
        return ", ".join(filter(None, [self.feature.format(value), when]))

    def _as_typed(self, value: Value) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, str):
            return value
        factor, offset = self.feature.conversion(self.unit) if self.unit else (1, 0)
        return replace(self.feature, unit=None).format((value - offset) / factor)


def field_id(feature: Feature) -> str:
    return f"field-{quote(feature.name, safe='')}"


def shown_field(feature: Feature, snapshot: Snapshot) -> Field:
    """A row that cannot be edited."""
    found, oxygen = snapshot[feature.name], _measured_on_oxygen(feature, snapshot)
    return Field(feature, found, found, snapshot.at, on_oxygen=oxygen)


def _measured_on_oxygen(feature: Feature, snapshot: Snapshot) -> bool | None:
    measured = feature.name == "spo2" and snapshot["spo2"].value is not None
    return on_oxygen(snapshot) if measured else None


def fields(
    review: Review,
    features: Iterable[Feature],
    units: Mapping[str, str],
    refused: Mapping[str, Refused],
) -> list[Field]:
    snapshot = review.snapshot
    return [
        Field(
            feature,
            snapshot[feature.name],
            review.charted[feature.name],
            snapshot.at,
            edited=feature.name in review.entries,
            unit=units.get(feature.name, feature.unit),
            refused=refused.get(feature.name),
            on_oxygen=_measured_on_oxygen(feature, snapshot),
            problems=snapshot.situation.problems,
        )
        for feature in features
    ]
