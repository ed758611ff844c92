"""What is stored of a launch. The chart is kept apart, so that an edit does not rewrite it."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from pydantic import ConfigDict, Field

from feature_catalogue import Value
from fhir_mapping.chart import Chart
from webapp.config import Ehr
from webapp.current import current_secret, current_site, current_store
from webapp.errors import Refusal
from webapp.smart.handshake import Grant
from webapp.smart.scopes import allows


class EndedError(Refusal):
    def __init__(self) -> None:
        super().__init__(
            410,
            "This review has ended",
            "It was idle for too long, or your sign-in ran out, and Bedside no longer holds its "
            "data. Open Bedside again from the patient's chart.",
        )


class Launch(Grant):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    id: str
    at: datetime
    at_is_fixed: bool = False
    entries: dict[str, Value | None] = Field(default_factory=dict)
    choices: dict[str, Any] = Field(default_factory=dict)

    @property
    def user(self) -> str | None:
        return self.identity.user

    @property
    def subject(self) -> str | None:
        return self.identity.subject

    @property
    def ehr(self) -> Ehr | None:
        """None on an open server."""
        return current_site().find_ehr(self.issuer) if self.access else None

    @property
    def csrf_token(self) -> str:
        return current_secret().sign("csrf", self.id)

    @cached_property
    def chart(self) -> Chart:
        return Chart.from_bytes(_present(current_store().get(f"chart:{self.id}")))

    def allows(self, resource: str, letters: str) -> bool:
        """Whether the EHR granted these permissions, out of "cruds", on a resource type."""
        return self.access is not None and allows(self.access.scopes, resource, letters)

    @classmethod
    def load(cls, launch_id: str) -> Self:
        return cls.model_validate_json(_present(current_store().get(f"launch:{launch_id}")))

    def create(self, chart: Chart) -> None:
        current_store().put(f"launch:{self.id}", self._as_bytes(), self._life())
        current_store().put(f"chart:{self.id}", chart.to_bytes(), self._life())

    def change(self, changes: Callable[["Launch"], dict[str, Any]]) -> "Launch":
        """Applies `changes` to the launch as it is stored now, atomically."""

        def changed(stored: bytes) -> bytes:
            launch = Launch.model_validate_json(stored)
            return launch.model_copy(update=changes(launch))._as_bytes()

        stored = current_store().update(f"launch:{self.id}", changed)
        return Launch.model_validate_json(_present(stored))

    def replace_chart(self, chart: Chart, at: datetime) -> "Launch":
        # An update, not a put: a launch that ended during the read must not get its chart back.
        _present(current_store().update(f"chart:{self.id}", lambda _: chart.to_bytes()))
        return self.change(lambda _: {"at": at})

    def keep(self) -> None:
        """Starts the idle time again, or ends a launch that may not go on."""
        if self._life() <= 0:
            self.delete()
            raise EndedError
        current_store().keep(self._keys(), self._life())

    def delete(self) -> None:
        current_store().delete(*self._keys())

    def _life(self) -> float:
        idle = current_site().idle_minutes * 60
        if self.access is None:
            return idle
        if self.ehr is None:  # taken off the list since the launch began
            return 0
        return idle if self.access.refresh_token else min(idle, self.access.seconds_left)

    def _keys(self) -> list[str]:
        return [f"launch:{self.id}", f"chart:{self.id}"]

    def _as_bytes(self) -> bytes:
        return self.model_dump_json().encode()


def _present(stored: bytes | None) -> bytes:
    if stored is None:
        raise EndedError
    return stored
