"""Which events of a log are wanted."""

from dataclasses import dataclass
from datetime import datetime

from webapp.audit.events import Event


@dataclass(frozen=True)
class Filter:
    patient: str | None = None
    user: str | None = None
    action: str | None = None
    model: str | None = None
    since: datetime | None = None
    before: datetime | None = None

    def __call__(self, event: Event) -> bool:
        return (
            self.patient in (None, event.patient, f"Patient/{event.patient}")
            and (self.user is None or _is_user(event, self.user))
            and self.action in (None, event.action)
            and self.model in (None, event.model)
            and (self.since is None or event.time >= self.since)
            and (self.before is None or event.time < self.before)
        )


def _is_user(event: Event, user: str) -> bool:
    """By bare id, by reference whether relative or absolute, or by the EHR's login id."""
    return user == event.subject or f"{event.ehr}/{event.user}".endswith(f"/{user}")
