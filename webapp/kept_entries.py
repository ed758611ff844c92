"""How a launch keeps its entries, and which of them each model sees.

During a stay, today's SpO2 and the first one after arrival are two facts. So an entry of anything
that changes with time belongs to the timing that it was typed for. With no stay the two are one.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from feature_catalogue import CATALOGUE, Entries, Snapshot, Status, Timing, Value

# Stands for "the chart's value, although it is stale". A fresh one in the chart then replaces it.
USE_STALE = "<stale>"
FIRST = "admission:"
CHANGING_KINDS = ("vital", "lab", "symptom")
SUPPORT = ("supplemental_oxygen", "ventilated")


@dataclass(frozen=True)
class KeptEntries:
    stored: Entries
    timing: Timing

    def seen(self) -> Entries:
        return {name: self.stored[key] for name, key in self._keys().items()}

    def to_store(self, entries: Entries) -> Entries:
        return {self._key(name): value for name, value in entries.items()}

    def to_forget(self, names: Iterable[str]) -> list[str]:
        keys = self._keys()
        return [keys.get(name, self._key(name)) for name in names]

    def _key(self, name: str) -> str:
        return FIRST + name if self.timing == "admission" and _changes(name) else name

    def _keys(self) -> Mapping[str, str]:
        # As in the chart, a ventilator today also rules out a model of admission.
        carried = {"ventilated": "ventilated"} if self.stored.get("ventilated") else {}
        names = (key.removeprefix(FIRST) for key in self.stored)
        return carried | {name: self._key(name) for name in names if self._key(name) in self.stored}


def timing_in_effect(timing: Timing, charted: Snapshot) -> Timing:
    return timing if charted.situation.arrived else "now"


def in_force(entries: Entries, charted: Snapshot) -> dict[str, Value | None]:
    """Without any choice of a stale value that the chart has since replaced."""
    return {
        name: value
        for name, value in entries.items()
        if value != USE_STALE or charted[name].stale_value is not None
    }


def entered(charted: Snapshot, entries: Entries) -> Snapshot:
    """The chart under the entries. A stale value that is used keeps its date and its source."""
    entries = in_force(entries, charted)
    stale = {
        name: replace(charted[name], value=charted[name].stale_value, status=Status.ENTERED)
        for name, value in entries.items()
        if value == USE_STALE
    }
    return replace(charted, values={**charted.with_entries(entries).values, **stale})


def _changes(name: str) -> bool:
    """An input from outside the catalogue may."""
    return name not in CATALOGUE or CATALOGUE[name].kind in CHANGING_KINDS or name in SUPPORT
