"""The rows of a ward list, each made from its patient's review as that stands now."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import sha256

import msgspec

from patient_review.ward import WardRow
from webapp.launch.record import EndedError, Launch, Ward
from webapp.launch.reviews import review_launch
from webapp.review.recording import Assessed, as_listed
from webapp.runtime.current import current_store, services
from webapp.ward.board import Board, Place

log = logging.getLogger(__name__)

# What a refresh marks, if it has changed.
COMPARED = ("bed", "news2_text", "oxygen", "risk_text", "group")
WAITING = "The chart is being read."
FAULT = "Bedside could not read this chart."

Reviewed = tuple[WardRow, Assessed | None]
_REVIEWED = msgspec.json.Decoder(Reviewed)


@dataclass(frozen=True)
class Shown:
    place: Place
    row: WardRow
    assessed: Assessed | None  # for the audit log
    is_waiting: bool

    @property
    def group(self) -> str:
        return "waiting" if self.is_waiting and not self.row.is_read else self.row.group

    @property
    def compared(self) -> dict[str, str | None]:
        return {name: getattr(self.row, name) for name in COMPARED}

    @property
    def changes(self) -> dict[str, str | None]:
        """What the row said before the last refresh, where that differs."""
        now = self.compared
        return {name: was for name, was in self.place.before.items() if was != now[name]}

    @property
    def sort_keys(self) -> dict[str, object]:
        """Ascending, so that each order begins with what matters most. None comes last."""
        row = self.row
        return {
            "number": self.place.number,
            "urgency": row.urgency,
            "bed": row.bed,
            "name": row.name,
            "day": row.day_of_stay,
            "news2": row.news2 and [-points for points in row.news2],
            "risk": row.risk and -row.risk,
            "vitals": row.vitals_at.timestamp() if row.vitals_at else 0,
        }

    @property
    def filters(self) -> list[str]:
        passes = {
            self.group: True,
            "oxygen": self.row.on_oxygen,
            "risk": self.row.risk is not None,
            "changed": self.changes or self.place.is_new,
        }
        return [name for name, passed in passes.items() if passed]


def shown(ward: Ward, place: Place, is_waiting: bool = False) -> Shown:
    """Until its chart is read again, a row gives the earlier reading."""
    try:
        row, assessed = _reviewed(ward, place)
        if place.error and row.group == "assessed":  # but only by an earlier reading
            row = replace(row, group="unassessed")
        return Shown(place, row, assessed, is_waiting)
    except EndedError:  # its chart is not stored
        pass
    except Exception:  # one chart must not take the others' rows with it
        log.exception("A chart on a ward list could not be assessed")
        place = msgspec.structs.replace(place, error=FAULT)
    return Shown(place, WardRow.unread(place.member, place.error or WAITING), None, is_waiting)


def _reviewed(ward: Ward, place: Place) -> Reviewed:
    """Kept under a digest of all that it is made from, so that a reload assesses no one again."""
    store, key = current_store(), ward.row_key(place.number)
    launch = Launch.load(ward.row_id(place.number))
    made_from = msgspec.json.encode([services().start_id, place.member]) + launch.content
    digest = sha256(made_from).digest()
    if (kept := store.get(key) or b"").startswith(digest):
        return _REVIEWED.decode(kept.removeprefix(digest))
    review = review_launch(launch)
    reviewed = WardRow.of(place.member, review), as_listed(review)
    # An update, not a put: a list that has ended meanwhile must not get its row back.
    store.update(key, lambda _: digest + msgspec.json.encode(reviewed))
    return reviewed


def in_order(ward: Ward, board: Board, numbers: Iterable[int]) -> list[Shown]:
    finished = set(board.finished)
    rows = [shown(ward, board.places[number], number not in finished) for number in numbers]
    return sorted(rows, key=lambda each: (each.row.urgency, each.place.number))
