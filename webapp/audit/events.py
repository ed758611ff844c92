"""One line of the audit log. Logs outlive releases, so a change here needs a new `format`."""

from typing import Final, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

from feature_catalogue import Status, Value

FORMAT: Final = 1

# `confirm` is written before anything is sent to the chart, and `save` once the result is known.
Action = Literal["card", "view", "change", "confirm", "save"]
# A charted value that was marked unknown counts as corrected.
Edit = Literal["filled", "corrected"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Input(Part):
    """How one of the model's inputs stood: in the chart, and after the clinician's entries."""

    chart: Status
    missing: bool = False  # the chart gave no value
    edit: Edit | None = None


class Change(Part):
    """What a feature was changed to. A status other than entered or unknown is the chart's own."""

    status: Status
    value: Value | None = None

    def __str__(self) -> str:
        if self.status is Status.ENTERED:
            return str(self.value).lower()
        return "unknown" if self.status is Status.UNKNOWN else "as in the chart"


class Event(Part):
    format: Literal[1]
    id: str
    time: AwareDatetime
    action: Action
    ehr: str  # its FHIR base address
    user: str | None = None  # a FHIR reference
    subject: str | None = None  # the EHR's own id for the user, from the id_token
    patient: str
    review: str | None = None  # the same for all events of one launch
    model: str
    version: str
    risk: float | None = None  # None where the model did not apply
    inputs: dict[str, Input] = {}
    changes: dict[str, Change] = {}
    saved: list[str] = []  # references to what is now in the chart
    problems: list[str] = []  # why something was not saved

    def as_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)
