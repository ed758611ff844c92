"""What the page asks for when a clinician changes something, and which of it can be accepted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeVar

from flask import request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from feature_catalogue import BadValueError, BedsideError, Feature, Value
from webapp.kept_entries import USE_STALE


class Body(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Typed(Body):
    """A value as it was typed or chosen. No text marks it unknown."""

    text: str
    unit: str | None = None


class UseStale(Body):
    stale: Literal[True]


class Edit(Body):
    model: str | None = None
    typed_for: str | None = None  # the model on screen when the changes were made, if another
    changes: dict[str, Typed | UseStale | None] = {}  # None goes back to the chart's value
    units: dict[str, str] = {}  # the unit that each measurement is shown in
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    reread: bool = False


@dataclass(frozen=True)
class Refused:
    text: str
    reason: str


@dataclass(frozen=True)
class Changes:
    entries: dict[str, Value | None] = field(default_factory=dict)
    undone: list[str] = field(default_factory=list)
    refused: dict[str, Refused] = field(default_factory=dict)


B = TypeVar("B", bound=Body)


def read_body(shape: type[B]) -> B:
    try:
        return shape.model_validate(request.get_json())
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(step)[:40] for step in first["loc"][:2])
        problem = f"{where}: {first['msg']}." if where else "The body must be a JSON object."
        raise BedsideError(problem) from None


def parse_changes(edit: Edit, features: Mapping[str, Feature]) -> Changes:
    """Each change stands alone: one that is refused leaves the others to be made."""
    if strays := {*edit.changes, *edit.units} - features.keys():
        raise BedsideError(f"There is no input named {min(strays)[:40]!r}.")
    for name, unit in edit.units.items():
        features[name].conversion(unit)  # an unknown unit must be refused before anything is stored
    changes = Changes()
    for name, typed in edit.changes.items():
        if typed is None:
            changes.undone.append(name)
        elif isinstance(typed, UseStale):
            changes.entries[name] = USE_STALE
        else:
            try:
                changes.entries[name] = _parse(features[name], typed)
            except BadValueError as error:
                changes.refused[name] = Refused(typed.text, str(error))
    return changes


def _parse(feature: Feature, typed: Typed) -> Value | None:
    return feature.parse(typed.text, typed.unit) if typed.text.strip() else None
